/* export --to perf: a perf.data with no template, and its code beside it. */
#include <stdio.h>

#include "common/say.h"
#include "common/staging.h"
#include "decode/export/perf/symfs.h"
#include "decode/export/perf/threads.h"
#include "decode/export/perf/trace.h"
#include "decode/job/views.h"
#include "decode/program/code/threads.h"
#include "snapshot/perf/perf.h"

enum {
    PMU_TYPE = 8 /* any number above the fixed types */
};

/* A mapping that belongs to no process. perf knows such code only at kernel addresses. */
struct shared {
    const struct cst_mapping *mapping;
    bool ran;
};

struct exporting {
    struct cst_input *input;
    struct cst_survey survey;
    struct cst_perf_layout layout;
    struct cst_perf_writer writer;
    struct cst_symfs *symfs;
    CST_LIST(struct shared) shared;                /* the later outranks the earlier */
    CST_LIST(const struct cst_mapping *) repeated; /* in every process */
    const struct cst_mapping *kernel;
};

static bool same_part(const struct cst_mapping *a, const struct cst_mapping *b)
{
    return a->image->path == b->image->path && (a->image->path || a->image == b->image) &&
           a->offset == b->offset;
}

/* `places` holds, for each range of addresses, where in the list its last mapping is. */
static void add_shared(struct exporting *exporting, const struct cst_space *space,
                       struct cst_table *places)
{
    if (!space || cst_table_get(places, (uintptr_t)space, 0))
        return;
    cst_table_obtain(places, (uintptr_t)space, 0, 1);
    CST_EACH (mapping, space->mappings) {
        size_t *count = cst_table_obtain(places, mapping->start, mapping->end, sizeof *count);
        bool ran = cst_survey_ran_in(&exporting->survey, mapping);

        if (*count && same_part(exporting->shared.at[*count - 1].mapping, mapping)) {
            exporting->shared.at[*count - 1].ran |= ran;
        } else if (ran || mapping->image->path || !strcmp(mapping->image->name, CST_PERF_KERNEL)) {
            CST_APPEND(exporting->shared, (struct shared){ mapping, ran });
            *count = exporting->shared.count;
        }
    }
}

static uint64_t rank_as_kernel(const struct exporting *exporting, const struct shared *shared)
{
    const struct cst_mapping *mapping = shared->mapping;
    uint64_t size = cst_mapping_bytes(exporting->input->program, mapping).size;

    if (mapping->start < CST_PERF_KERNEL_HALF)
        return 0;
    if (!size)
        return !strcmp(mapping->image->name, CST_PERF_KERNEL);
    return size + 1 + (shared->ran ? 1ULL << 62 : 0);
}

static void gather_shared(struct exporting *exporting)
{
    const struct cst_recording *rec = exporting->input->recording;
    struct cst_table places = { 0 };
    uint64_t best = 0;

    add_shared(exporting, rec->kernel, &places);
    CST_EACH (source, exporting->layout.sources)
        add_shared(exporting, (*source)->dumps, &places);
    add_shared(exporting, rec->supplied, &places);
    cst_table_free_all(&places);
    CST_EACH (shared, exporting->shared) {
        if (rank_as_kernel(exporting, shared) >= CST_MAX(best, 1)) {
            best = rank_as_kernel(exporting, shared);
            exporting->kernel = shared->mapping;
        }
    }
}

static int by_start(const void *left, const void *right)
{
    const struct cst_mapping *const *a = left, *const *b = right;

    return CST_COMPARE((*a)->start, (*b)->start);
}

static bool differ_where_they_overlap(struct cst_program *program, const struct cst_mapping *low,
                                      const struct cst_mapping *high)
{
    struct cst_bytes a = cst_mapping_bytes(program, low), b = cst_mapping_bytes(program, high);
    uint64_t apart = high->start - low->start;

    return apart < a.size && b.size &&
           memcmp(a.at + apart, b.at, (size_t)CST_MIN(a.size - apart, b.size)) != 0;
}

/* perf has one view of memory for all cores and all exception levels. */
static int check_one_view(const struct exporting *exporting, struct cst_error *err)
{
    CST_LIST(const struct cst_mapping *) ran = { 0 };
    const struct cst_mapping *widest = NULL;
    int result = 0;

    CST_EACH (shared, exporting->shared)
        if (shared->ran && !shared->mapping->life.from &&
            !exporting->input->recording->threads.count)
            CST_APPEND(ran, shared->mapping);
    CST_SORT(ran, by_start);
    CST_EACH (next, ran) {
        if (widest && differ_where_they_overlap(exporting->input->program, widest, *next))
            result = cst_fail(err,
                              "%s and %s put different code at 0x%llx, and both ran; perf's format "
                              "cannot hold that. Export one core at a time, with --cpu",
                              widest->image->name, (*next)->image->name,
                              (unsigned long long)(*next)->start);
        widest = !widest || (*next)->end > widest->end ? *next : widest;
    }
    free(ran.at);
    return result;
}

static void write_map(void *context, const struct cst_perf_who *who,
                      const struct cst_mapping *mapping)
{
    cst_symfs_map(((struct exporting *)context)->symfs, who, mapping);
}

static void repeat_shared(void *context, const struct cst_perf_who *who)
{
    struct exporting *exporting = context;

    CST_EACH (mapping, exporting->repeated)
        cst_symfs_map(exporting->symfs, who, *mapping);
}

/*
 * Once perf has loaded the kernel, it looks for all lower addresses in the running process. It
 * crashes if one file is mapped both there and as a module.
 */
static void write_shared(struct exporting *exporting, const struct cst_perf_who *usual)
{
    const struct cst_mapping *kernel = exporting->kernel;
    bool loads_kernel = kernel && kernel->image->path;

    if (kernel)
        cst_symfs_map_kernel(exporting->symfs, kernel);
    CST_EACH (shared, exporting->shared) {
        const struct cst_mapping *mapping = shared->mapping;
        bool needed = shared->ran && mapping->image->path;
        bool below = loads_kernel && mapping->start < kernel->start;
        bool within = loads_kernel && mapping->start < kernel->end && mapping->end > kernel->start;

        if (mapping == kernel || (within && !needed))
            continue;
        if (mapping->start >= CST_PERF_KERNEL_HALF && !(below && needed))
            cst_symfs_map(exporting->symfs, &(struct cst_perf_who){ .pid = -1, .cpu = -1 },
                          mapping);
        else if (shared->ran)
            CST_APPEND(exporting->repeated, mapping);
        else if (usual->tid >= 0)
            cst_symfs_map(exporting->symfs, usual, mapping);
    }
}

static void write_code(struct exporting *exporting)
{
    const struct cst_perf_layout *layout = &exporting->layout;
    struct cst_program *program = exporting->input->program;
    struct cst_perf_who usual = { layout->pid, layout->tid, -1, 0 };
    struct cst_perf_threads threads = { .writer = &exporting->writer,
                                        .context = exporting,
                                        .write_map = write_map,
                                        .finish_process = repeat_shared };
    struct cst_thread unknown = { .name = "trace" };

    write_shared(exporting, &usual);
    cst_perf_write_threads(&threads, &exporting->survey);
    if (usual.tid >= 0 && !cst_lives_of(program, usual.tid).count)
        cst_perf_write_thread(&threads, &unknown, usual, true);
    CST_EACH (entry, exporting->survey.ids) {
        const struct cst_traced_id *traced = entry->value;

        if (traced && traced->id != -1 && traced->id != usual.tid && layout->names_threads &&
            !traced->thread && !cst_lives_of(program, traced->id).count)
            repeat_shared(exporting, &(struct cst_perf_who){ traced->id, traced->id, -1, 0 });
    }
    cst_perf_threads_free(&threads);
}

static int open_writer(struct exporting *exporting, const char *path, struct cst_error *err)
{
    static const uint64_t id = 1;
    struct cst_perf_attr attr = {
        .type = PMU_TYPE,
        .config = cst_perf_event_config(&exporting->layout, 0),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER |
                       (exporting->layout.timed ? PERF_SAMPLE_TIME : 0),
        .flags = CST_PERF_SAMPLE_ID_ALL,
        .ids = { (const uint8_t *)&id, sizeof id },
    };

    return cst_perf_writer_open(&exporting->writer, path, &(struct cst_perf_attr *){ &attr }, 1,
                                &attr, err);
}

static int write_all(struct exporting *exporting, const char *dir, struct cst_error *err)
{
    static const uint8_t aarch64[12] = "\10\0\0\0aarch64", arm[12] = "\10\0\0\0armv7l";
    bool is_64_bit = cst_speaks_etm4(exporting->layout.sources.at[0]->protocol);

    exporting->writer.features[CST_PERF_FEATURE_ARCH] =
        (struct cst_bytes){ is_64_bit ? aarch64 : arm, sizeof arm };
    cst_perf_write_units(&exporting->writer, &exporting->layout, PMU_TYPE);
    exporting->symfs = cst_symfs_open(dir, &exporting->writer, &exporting->survey,
                                      exporting->input->symbols, is_64_bit);
    write_code(exporting);
    if (cst_symfs_close(exporting->symfs, err) < 0)
        return -1;
    return cst_perf_write_trace(&exporting->writer, &exporting->layout, err);
}

static int write_files(struct exporting *exporting, const char *path, const char *symfs,
                       struct cst_error *err)
{
    struct cst_staging *staging = NULL;
    char *kept = NULL;

    if (open_writer(exporting, path, err) < 0 ||
        !(staging = cst_staging_begin(symfs, CST_SYMFS_MARKER, err)) ||
        write_all(exporting, staging->path, err) < 0 ||
        cst_perf_writer_commit(&exporting->writer, err) < 0) {
        cst_perf_writer_abandon(&exporting->writer);
        if (staging)
            cst_staging_explain(staging, err);
        cst_staging_abandon(staging);
        return -1;
    }

    int result = cst_staging_commit(staging, &kept, err);

    if (kept)
        cst_say("the earlier %s is kept as %s", symfs, kept);
    free(kept);
    return result;
}

static void warn_of_code(const struct cst_survey *survey)
{
    const struct cst_gap_sum *gaps = survey->counts.gaps;

    cst_survey_warn(survey);
    if (gaps[CST_GAP_NO_CODE].size * 100 > survey->counts.ranges)
        cst_say("there is no code for %s of the traced branches, so perf will not show them; "
                "cs-decode info names what is missing",
                cst_show_count(gaps[CST_GAP_NO_CODE].size).text);
}

static int print_command(const char *path, const char *symfs, struct cst_error *err)
{
    struct cst_output *out = cst_output_open(NULL, err);

    if (!out)
        return -1;

    char *file = cst_shell_word(path), *folder = cst_shell_word(symfs);

    cst_put_format(out, "perf script -i %s --symfs %s --itrace=i1i -F cpu,event,ip,sym,symoff\n",
                   file, folder);
    free(file);
    free(folder);
    return cst_output_commit(out, err);
}

static int run(struct exporting *exporting, const struct cst_job_request *request,
               const char *symfs, struct cst_error *err)
{
    if (cst_survey_trace(&exporting->survey, exporting->input->program, request, err) < 0 ||
        cst_perf_lay_out(&exporting->layout, &exporting->survey, err) < 0)
        return -1;
    gather_shared(exporting);
    if (check_one_view(exporting, err) < 0 ||
        write_files(exporting, request->output, symfs, err) < 0)
        return -1;
    warn_of_code(&exporting->survey);
    return print_command(request->output, symfs, err);
}

int cst_export_perf(struct cst_job *job, struct cst_error *err)
{
    struct exporting exporting = { .input = cst_job_open(job, 0, err) };
    char *symfs = cst_format("%s.symfs", job->request->output);
    int result = exporting.input ? run(&exporting, job->request, symfs, err) : -1;

    cst_survey_free(&exporting.survey);
    cst_perf_layout_free(&exporting.layout);
    free(exporting.shared.at);
    free(exporting.repeated.at);
    free(symfs);
    return result;
}

/* Trace from another run has other thread IDs and addresses than the perf.data that takes it. */
#include "common/say.h"
#include "decode/export/perf/splice.h"
#include "decode/export/perf/symfs.h"
#include "decode/export/perf/threads.h"
#include "decode/program/code/spaces.h"
#include "decode/program/code/threads.h"
#include "snapshot/elf.h"
#include "snapshot/perf/perf.h"
#include "snapshot/symbol_list.h"

/* A branch must reach across it. Some recorders map the kernel up to the end of memory. */
#define LARGEST_KERNEL (128ULL << 20)

static const struct cst_thread *last_life(struct cst_program *program, int32_t tid)
{
    struct cst_lives lives = cst_lives_of(program, tid);

    return lives.count ? lives.at[lives.count - 1] : NULL;
}

static const struct cst_thread *find_main_thread(const struct cst_splice *splice)
{
    const struct cst_thread *thread = NULL;

    if (cst_perf_follows_threads(&splice->into))
        thread = last_life(splice->into_program, splice->into.payloads.at[0].tid);
    CST_EACH (life, splice->into.rec->threads)
        if (!thread && (*life)->by_exec)
            thread = last_life(splice->into_program, (*life)->tid);
    return thread;
}

static bool is_mapped(const struct cst_splice *splice, const struct cst_thread *thread,
                      uint64_t page)
{
    struct cst_viewpoint from = { .process = thread ? thread->space : NULL, .seen_in = CST_IN_ANY };
    struct cst_span at_the_end = { CST_FOREVER - 1, CST_FOREVER };

    return cst_find_code(splice->into_program, &from, page, at_the_end).mapping != NULL;
}

static int check_builds(const struct cst_splice *splice, struct cst_error *err)
{
    struct cst_table theirs = { 0 };
    int result = 0;

    CST_EACH (image, splice->into.rec->images)
        if ((*image)->build_id)
            cst_table_put(&theirs, (uintptr_t)cst_keep(splice->rec, (*image)->name), 0, *image);
    CST_EACH (entry, splice->survey.mappings) {
        const struct cst_mapping *mapping = entry->value;
        const struct cst_image *ours = mapping ? mapping->image : NULL;
        const struct cst_image *other =
            ours ? cst_table_get(&theirs, (uintptr_t)ours->name, 0) : NULL;

        if (other && ours->build_id && !cst_same_build_id(ours->build_id, other->build_id))
            result = cst_fail(err,
                              "the trace ran %s with build ID %s, but the perf.data has build ID "
                              "%s for it; export --to perf needs no perf.data",
                              ours->name, ours->build_id, other->build_id);
    }
    cst_table_free(&theirs);
    return result;
}

static void locate_kernel(struct cst_splice *splice)
{
    static const char *const anchors[] = { "_stext", "_text" };

    splice->kernel_anchor = cst_fact(splice->rec, CST_PERF_ANCHOR_FACT);
    CST_EACH (mapping, splice->rec->kernel->mappings)
        if (splice->kernel_anchor && !mapping->image->path &&
            !strcmp(mapping->image->name, CST_PERF_KERNEL))
            splice->kernel_start = mapping->start;
    for (size_t i = 0; i < CST_LENGTH(anchors); i++) {
        const struct cst_listed_symbol *listed = cst_listed_symbol(splice->rec, anchors[i]);

        if (listed) {
            splice->kernel_anchor = anchors[i];
            splice->kernel_start = listed->address;
        }
    }
    if (splice->kernel_start)
        return;
    splice->kernel_anchor = "_text";
    CST_EACH (entry, splice->survey.mappings) {
        const struct cst_mapping *mapping = entry->value;

        if (mapping && mapping->start >= CST_PERF_KERNEL_HALF && !splice->kernel_start)
            splice->kernel_start = cst_text_address(mapping);
    }
}

static void match_kernel(struct cst_splice *splice)
{
    uint64_t start = 0, size = 0;
    bool in_kernel = false, covered = false;

    CST_EACH (mapping, splice->into.rec->kernel->mappings) {
        if (!strcmp(mapping->image->name, CST_PERF_KERNEL)) {
            start = mapping->start;
            size = CST_MIN(mapping->end - start, LARGEST_KERNEL);
        }
    }
    CST_EACH (page, splice->survey.pages) {
        if (page->value && page->b >= CST_PERF_KERNEL_HALF) {
            in_kernel = true;
            covered |= page->b - start < size;
        }
    }
    if (!in_kernel)
        return;
    locate_kernel(splice);
    if (splice->kernel_start ? splice->kernel_start == start : covered)
        splice->kernel_anchor = NULL;
    if (splice->kernel_anchor && !splice->kernel_start)
        cst_say("the perf.data maps no kernel where this trace ran, so the kernel is taken to be "
                "where it was linked; if KASLR moved it, splice with -k vmlinux or --kallsyms");
}

static void match_threads(struct cst_splice *splice)
{
    struct cst_perf_layout *layout = &splice->layout;
    const struct cst_thread *usual = last_life(splice->into_program, layout->tid);

    CST_EACH (entry, splice->survey.ids) {
        const struct cst_traced_id *traced = entry->value;

        if (traced && traced->thread)
            cst_table_put(&splice->redefined, (uint32_t)traced->thread->pid, 0, splice);
    }
    layout->names_threads |= splice->survey.ids.used > 1;
    if (splice->redefined.used)
        return;
    if (!usual || !cst_survey_id(&splice->survey, layout->tid))
        usual = splice->main_thread;
    layout->timed = false;
    layout->pid = usual ? usual->pid : -1;
    layout->tid = usual ? usual->tid : -1;
}

int cst_splice_match_code(struct cst_splice *splice, struct cst_error *err)
{
    if (check_builds(splice, err) < 0)
        return -1;
    splice->main_thread = find_main_thread(splice);
    match_kernel(splice);
    match_threads(splice);
    return 0;
}

bool cst_splice_keeps(const struct cst_splice *splice, const struct cst_perf_record *record)
{
    int32_t pid = cst_perf_s32(record, 8);

    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return pid == -1 ? !splice->kernel_anchor
                         : !cst_table_get(&splice->redefined, (uint32_t)pid, 0);
    default:
        return true;
    }
}

/* Raw memory has no file that perf could look for. */
static void write_named_map(void *context, const struct cst_perf_who *who,
                            const struct cst_mapping *mapping)
{
    const char *name = mapping->image->name;

    if (name[0] == '/' || name[0] == '[')
        cst_perf_write_map(context, who, name, mapping->start, mapping->end, mapping->offset);
}

/* A thread that neither side knows is taken for the recorded one, if it runs in that one's code. */
static void adopt_threads(struct cst_splice *splice, struct cst_perf_threads *threads)
{
    const struct cst_perf_layout *layout = &splice->layout;
    struct cst_table adopted = { 0 };
    size_t pages = 0, mapped = 0;

    CST_EACH (page, splice->survey.pages) {
        int32_t id = (int32_t)page->a, tid = layout->names_threads && id != -1 ? id : layout->tid;

        if (!page->value || page->b >= CST_PERF_KERNEL_HALF || splice->redefined.used)
            continue;

        const struct cst_thread *known = last_life(splice->into_program, tid);
        bool fits = is_mapped(splice, known ? known : splice->main_thread, page->b);

        pages++;
        mapped += fits;
        if (fits && !known && splice->main_thread && !cst_table_get(&adopted, page->a, 0)) {
            cst_table_put(&adopted, page->a, 0, splice);
            cst_perf_write_thread(threads, splice->main_thread,
                                  (struct cst_perf_who){ tid, tid, -1, 0 }, true);
        }
    }
    if (adopted.used > 1)
        cst_say("%zu threads of the trace are unknown to the perf.data, and ran at addresses of "
                "its thread %d; all are given that one's code",
                adopted.used, splice->main_thread->tid);
    if (pages && !mapped)
        cst_say("the perf.data maps none of the user addresses in this trace, so perf will show no "
                "user code; export --to perf writes a file with the trace's own code");
    cst_table_free(&adopted);
}

/* perf takes the first build ID that it meets for a name as the truth, so each is given once. */
static void add_build_ids(struct cst_splice *splice, const struct cst_space *space,
                          const struct cst_recording *rec, struct cst_table *given)
{
    CST_EACH (mapping, space->mappings) {
        const struct cst_image *image = mapping->image;
        uintptr_t name = (uintptr_t)cst_keep(splice->rec, image->name);

        if (image->build_id && !cst_table_get(given, name, 0)) {
            cst_table_put(given, name, 0, splice);
            cst_perf_add_build_id(&splice->writer, image->name, image->build_id,
                                  space == rec->kernel);
        }
    }
}

static void write_kernel(struct cst_splice *splice)
{
    struct cst_perf_who who = { .pid = -1, .cpu = -1 };
    char *name = cst_format(CST_PERF_KERNEL "%s", splice->kernel_anchor);

    cst_perf_write_map(&splice->writer, &who, name,
                       splice->kernel_start ? splice->kernel_start : CST_PERF_KERNEL_HALF,
                       UINT64_MAX, splice->kernel_start);
    free(name);
}

void cst_splice_write_code(struct cst_splice *splice)
{
    const struct cst_recording *into = splice->into.rec;
    struct cst_perf_threads threads = { .writer = &splice->writer,
                                        .context = &splice->writer,
                                        .write_map = write_named_map };
    struct cst_table given = { 0 };

    if (splice->kernel_anchor)
        write_kernel(splice);
    if (splice->redefined.used)
        cst_perf_write_threads(&threads, &splice->survey);
    adopt_threads(splice, &threads);
    cst_perf_threads_free(&threads);

    CST_EACH (space, splice->rec->spaces)
        if (*space == splice->rec->kernel ? splice->kernel_anchor != NULL : splice->redefined.used)
            add_build_ids(splice, *space, splice->rec, &given);
    CST_EACH (space, into->spaces)
        if (*space != into->kernel || !splice->kernel_anchor)
            add_build_ids(splice, *space, into, &given);
    cst_table_free(&given);
}

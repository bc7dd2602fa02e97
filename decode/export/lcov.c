/* Line, function and branch coverage as an lcov tracefile, for each binary with DWARF that ran. */
#include "common/say.h"
#include "decode/analysis/coverage/binary_coverage.h"
#include "decode/analysis/coverage/consistency.h"
#include "decode/job/counting.h"
#include "decode/job/views.h"
#include "decode/program/code/binary.h"

struct gathering {
    const struct cst_job_request *request;
    struct cst_coverage coverage; /* of the input in hand */
    const char *limit;            /* see struct cst_visibility */
    char *doubt;                  /* why --partial was needed, or NULL */
};

static int add_binary(void *user, const struct cst_decoded *decoded,
                      const struct cst_binary *binary, struct cst_spots spots,
                      struct cst_error *err)
{
    struct gathering *gathering = user;

    if (!cst_elf_has_section(cst_dwarf_holder(binary), ".debug_line") &&
        !cst_elf_has_section(cst_dwarf_holder(binary), ".zdebug_line"))
        return 0;
    if (!gathering->doubt)
        gathering->doubt = cst_why_incomplete(decoded, spots);
    if (gathering->doubt && !gathering->request->partial)
        return cst_fail(err,
                        "%s: %s, so a line that ran could be reported as never run; cs-decode "
                        "info gives the cause and the cure. --partial writes the coverage anyway",
                        decoded->rec->path, gathering->doubt);

    struct cst_visibility visibility = cst_visibility_of(decoded, spots);

    cst_cover_binary(&gathering->coverage, decoded->symbols, binary, spots, &visibility,
                     gathering->request->options->engine.threads);
    if (visibility.limit)
        gathering->limit = visibility.limit;
    cst_visibility_free(&visibility);
    return 0;
}

static void put_totals(struct cst_output *out, const char *kind, size_t found, size_t hit)
{
    if (found)
        cst_put_format(out, "%sF:%zu\n%sH:%zu\n", kind, found, kind, hit);
}

static void put_function(struct cst_output *out, const char *key, uint64_t number, const char *name)
{
    cst_put_labelled(out, key, number);
    cst_put_text(out, ",");
    cst_put_text(out, name);
    cst_put_text(out, "\n");
}

static void put_functions(struct cst_output *out, const struct cst_covered_points *functions)
{
    size_t hit = 0;

    CST_EACH (function, functions->list)
        put_function(out, "FN:", function->line, function->name);
    CST_EACH (function, functions->list) {
        put_function(out, "FNDA:", function->count, function->name);
        hit += function->count > 0;
    }
    put_totals(out, "FN", functions->list.count, hit);
}

/* As with gcov, a branch's first outcome is to fall through; "-" says that it never ran. */
static void put_branches(struct cst_output *out, const struct cst_covered_points *branches)
{
    size_t found = 0, hit = 0, outcome = 0;

    CST_EACH (branch, branches->list) {
        const uint64_t counts[] = { branch->count - branch->taken, branch->taken };

        if (branch > branches->list.at && branch[-1].line != branch->line)
            outcome = 0;
        for (size_t i = 0; i < CST_LENGTH(counts); i++, outcome++) {
            if (branch->hidden && !counts[i])
                continue;
            cst_put_labelled(out, "BRDA:", branch->line);
            cst_put_labelled(out, ",0,", outcome);
            if (branch->count)
                cst_put_labelled(out, ",", counts[i]);
            else
                cst_put_text(out, ",-");
            cst_put_text(out, "\n");
            found++;
            hit += counts[i] > 0;
        }
    }
    put_totals(out, "BR", found, hit);
}

static void put_lines(struct cst_output *out, const struct cst_covered_file *file)
{
    size_t found = 0, hit = 0;

    CST_EACH (group, file->groups)
        for (unsigned left = (*group)->with_code; left; left &= left - 1) {
            unsigned i = (unsigned)__builtin_ctz(left);

            cst_put_labelled(out, "DA:", (*group)->first + i);
            cst_put_labelled(out, ",", (*group)->counts[i]);
            cst_put_text(out, "\n");
            found++;
            hit += (*group)->counts[i] > 0;
        }
    put_totals(out, "L", found, hit);
}

static bool has_lines(const struct cst_covered_file *file)
{
    CST_EACH (group, file->groups)
        if ((*group)->with_code)
            return true;
    return false;
}

static void put_file(struct cst_output *out, const struct cst_covered_file *file)
{
    if (!has_lines(file))
        return;
    cst_put_text(out, "TN:\nSF:");
    cst_put_printable(out, file->path);
    cst_put_text(out, "\n");
    put_functions(out, &file->functions);
    put_branches(out, &file->branches);
    put_lines(out, file);
    cst_put_text(out, "end_of_record\n");
}

int cst_export_lcov(struct cst_job *job, struct cst_error *err)
{
    struct cst_coverage coverage = { 0 };
    struct gathering gathering = { .request = job->request };
    int result = 0;

    for (size_t i = 0; !result && i < job->request->inputs.count; i++) {
        result = cst_count_binaries(job, i, false, add_binary, &gathering, err);
        cst_coverage_drop_hidden(&gathering.coverage);
        cst_coverage_move(&coverage, &gathering.coverage);
        cst_coverage_settle(&coverage);
    }

    size_t stray = cst_coverage_make_consistent(&coverage);

    for (size_t i = 0; !result && i < coverage.files.count; i++)
        put_file(job->out, coverage.files.at[i]);
    if (!result && !coverage.files.count && cst_job_is_fruitful(job))
        result = cst_fail(err,
                          "none of the code that ran%s has DWARF line tables; build it with -g, or "
                          "give its debug file with --elf or --symfs",
                          job->request->image ? " and that --image names" : "");
    if (!result && gathering.limit)
        cst_say("lines that may have run unseen, because of %s, are left out", gathering.limit);
    if (!result && stray)
        cst_say("branches that the compiler moved away from their lines are left out: %zu", stray);
    if (!result && gathering.doubt)
        cst_say("%s, so a line with a count of 0 may have run", gathering.doubt);
    free(gathering.doubt);
    cst_coverage_free(&coverage);
    return result;
}

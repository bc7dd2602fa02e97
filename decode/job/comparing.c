#include "decode/job/comparing.h"

#include <unistd.h>

#include "common/say.h"
#include "decode/analysis/diff/findings.h"
#include "decode/library/handles.h"

static bool names_two_calls(const struct cst_selection *selection)
{
    return selection->within.count == 2 && cst_call_number_in(selection->within.at[0]) &&
           cst_call_number_in(selection->within.at[1]);
}

/* The two runs are decoded at once, so each gets half of the threads. */
static void share_threads(struct cstrace_options *options)
{
    long all =
        options->engine.threads ? (long)options->engine.threads : sysconf(_SC_NPROCESSORS_ONLN);
    char *half = cst_format("%ld", CST_MAX(all / 2, 1));
    struct cstrace_error never;

    cstrace_options_set(options, "jobs", half, &never);
    free(half);
}

int cst_job_decode_both(struct cst_job *job, struct cst_error *err)
{
    for (size_t i = 0; i < 2; i++) {
        struct cst_input *input = cst_job_open(job, i, err);

        if (!input)
            return -1;
        if (names_two_calls(&job->request->options->selection))
            cst_drop_within(input->trace->options, !i);
        share_threads(input->trace->options);
        if (i) /* the two are read at once, and one bar is enough */
            cstrace_options_set_progress(input->trace->options, NULL, NULL);
        if (!cst_job_decode(job, i, err))
            return -1;
    }
    return 0;
}

static int fail_as_empty(const struct cst_recording *rec, struct cst_error *err)
{
    const struct cst_problem *cause = rec->problems.count ? rec->problems.at : NULL;

    CST_EACH (problem, rec->problems)
        if (problem->code == CST_PROBLEM_NO_INSTRUCTIONS)
            cause = problem;
    return cst_fail(err, "%s has nothing to compare: %s", rec->path,
                    cause ? cause->message : "it has no instructions");
}

/* A total that lacks some of the run must not let a regression through. */
static void apply_limit(struct cst_job *job, const struct cst_diff *diff)
{
    double limit = job->request->fail_above, a = (double)diff->totals[0];
    double growth = 100 * ((double)diff->totals[1] - a) / a;

    if (growth > limit) {
        cst_say("B runs %.2f%% more instructions than A, which is above the limit of %g%%", growth,
                limit);
        job->status = CST_EXIT_ABOVE_LIMIT;
        return;
    }
    CST_EACH (input, job->inputs) {
        if (!cst_input_losses(job, *input))
            continue;
        cst_say("%s has lost trace, so its total is too low for --fail-above to judge; capture it "
                "again with --lossless",
                (*input)->recording->path);
        job->status = CST_EXIT_UNSOUND;
    }
}

struct cst_diff *cst_job_compare(struct cst_job *job, struct cst_error *err)
{
    const struct cstrace_options *options = job->request->options;
    struct cst_flow *flows[] = { job->inputs.at[0]->flow, job->inputs.at[1]->flow };
    struct cst_diff *diff =
        cst_diff_runs(flows, &options->selection, options->engine.threads != 1, err);

    for (size_t i = 0; diff && i < 2; i++) {
        if (diff->totals[i])
            continue;
        fail_as_empty(job->inputs.at[i]->recording, err);
        cst_diff_free(diff);
        return NULL;
    }
    if (diff && job->request->has_limit)
        apply_limit(job, diff);
    return diff;
}

json_t *cst_job_diff_json(const struct cst_job *job, const struct cst_diff *diff)
{
    json_t *found = cst_diff_json(diff), *inputs = json_array();

    CST_EACH (input, job->inputs) {
        char *path = cst_printable((*input)->recording->path);
        char *typed = cst_describe_selection((*input)->trace->options);
        char *selection = typed ? cst_printable(typed) : NULL;

        json_array_append_new(
            inputs,
            json_pack("{ss ss* sf sI}", "path", path, "selection", selection, "undecoded_share",
                      cst_undecoded_share(&cst_flow_totals((*input)->flow)->total), "losses",
                      (json_int_t)cst_input_losses(job, *input)));
        free(selection);
        free(typed);
        free(path);
    }
    json_object_set_new(found, "inputs", inputs);
    return found;
}

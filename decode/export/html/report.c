#include "decode/export/html/report.h"

#include <inttypes.h>

#include "decode/export/html/redaction.h"

/* With the limits of the timeline and the code, these keep the page well under 10 MB. */
enum {
    MOST_FUNCTIONS = 5000,
    LONGEST_FILE = 60,
    DEEPEST_CALL = 200, /* in the timeline */
    MOST_GAPS = 5000,
};

static void take_span(struct cst_spans *spans, struct cst_call_span *span)
{
    struct cst_report *report = (struct cst_report *)spans;

    if (span->instructions)
        cst_keep_call(&report->calls, span);
    else if (!span->routine && report->gaps.count < MOST_GAPS)
        CST_APPEND(report->gaps, *span);
    else if (!span->routine)
        report->gaps_left_out++;
}

static int hottest_first(const void *a, const void *b)
{
    const struct cst_routine_cost *one = a, *other = b;
    int order = CST_COMPARE(other->self.instructions, one->self.instructions);

    return order ? order : cst_compare_routines(one->routine, other->routine);
}

int cst_report_gather(struct cst_report *report, struct cst_job *job, struct cst_input *input,
                      struct cst_error *err)
{
    struct cst_stacks *stacks = cst_flow_stacks(input->flow);

    *report = (struct cst_report){ .out = job->out,
                                   .input = input,
                                   .decoded = cst_input_decoded(job, input),
                                   .keeps_private = job->request->keep_private };
    report->counter = cst_counter_open(input->program, input->symbols, true);
    cst_costs_start_with_cycles(&report->costs, stacks);
    cst_tree_start(&report->tree, stacks);
    cst_latency_start(&report->latency, stacks,
                      (struct cst_latency_request){
                          .subject = CST_OF_FUNCTIONS,
                          .whole_calls_only = !report->decoded.selection->functions.count });
    cst_crash_watch_start(&report->crashes, stacks);
    cst_spans_start(&report->spans, stacks);
    report->spans.take = take_span;
    report->spans.takes_listed = true;
    report->calls.shared = &stacks->shared;
    report->spans.depth_limit = job->request->depth ? job->request->depth : DEEPEST_CALL;

    int result = cst_flow_drain(input->flow, report->counter, NULL, err);

    cst_spans_finish(&report->spans, stacks);
    cst_kept_calls_finish(&report->calls);
    cst_latency_finish(&report->latency);
    cst_tree_finish(&report->tree);
    CST_EACH (cost, report->costs.routines)
        if (cost->self.instructions)
            CST_APPEND(report->hottest, *cost);
    CST_SORT(report->hottest, hottest_first);
    return result;
}

void cst_report_free(struct cst_report *report)
{
    cst_counter_close(report->counter);
    cst_costs_free(&report->costs);
    cst_latency_free(&report->latency);
    cst_crash_watch_free(&report->crashes);
    cst_tree_free(&report->tree);
    cst_spans_free(&report->spans);
    cst_report_free_text(report);
    free(report->hottest.at);
    cst_kept_calls_free(&report->calls);
    free(report->gaps.at);
}

static void write_functions(struct cst_report *report)
{
    size_t count = report->hottest.count;
    struct cst_output *out = report->out;

    cst_put_format(out, "\"function_count\":%zu,\"functions\":[", count);
    for (size_t i = 0; i < CST_MIN(count, MOST_FUNCTIONS); i++) {
        const struct cst_routine_cost *cost = &report->hottest.at[i];

        cst_put_format(
            out,
            "%s{\"name\":%zu,\"self\":%" PRIu64 ",\"inclusive\":%" PRIu64 ",\"calls\":%" PRIu64
            ",\"longest\":%" PRIu64 ",\"cycles\":%" PRIu64 ",\"file\":",
            i ? ",\n" : "", cst_report_name(report, cost->routine), cost->self.instructions,
            cost->inclusive.instructions, cost->calls, cost->longest, cost->self.cycles);
        cst_report_text(report, basename(cst_image_name(cost->routine)), LONGEST_FILE);
        cst_put_text(out, "}");
    }
    cst_put_text(out, "],\n");
    if (count > MOST_FUNCTIONS)
        cst_report_omit(report, "Functions: the %s coldest. `cs-decode profile` lists them.",
                        cst_show_count(count - MOST_FUNCTIONS).text);
}

void cst_report_write(struct cst_report *report, const struct cst_job *job)
{
    report->kernel_is_32_bit =
        cst_may_have_32_bit_kernel(report->decoded.rec, report->decoded.totals);
    cst_put_text(report->out, "{");
    write_functions(report);
    cst_report_write_flame(report);
    cst_report_write_timeline(report);
    cst_report_write_findings(report);
    cst_report_write_code(report);
    cst_report_write_summary(report, job); /* last, since quoting the source can find problems */
    if (!report->keeps_private)
        cst_report_omit(
            report,
            "The command's arguments, and kernel addresses. `--keep-private` includes them.");
    cst_report_write_ending(report);
}

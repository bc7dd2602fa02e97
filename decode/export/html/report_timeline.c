/* The report's threads, and the calls of each. */
#include <inttypes.h>

#include "decode/export/html/report.h"

enum {
    MOST_THREADS = 2000,
    MOST_LANES = 64,
    LONGEST_TITLE = 100,
    CUT = 1, /* the flags of a call, as timeline.js reads them */
    TYPICAL = 2,
    SLOWEST = 4,
};

struct placed_call {
    const struct cst_kept_call *call;
    size_t depth;
    uint64_t kept_callees; /* their instructions */
};

/*
 * Depths come from how the calls nest, and not from the stack as it was known at the time: a return
 * can reveal a caller of all that ran before. The caller frees the result.
 */
static struct placed_call *place(const cst_track_calls *calls)
{
    struct placed_call *placed = cst_alloc(calls->count, sizeof *placed);
    CST_LIST(struct placed_call *) callers = { 0 };

    for (size_t i = calls->count; i--;) {
        const struct cst_kept_call *call = &calls->at[i];

        while (callers.count && callers.at[callers.count - 1]->call->position > call->position)
            callers.count--;
        if (callers.count)
            callers.at[callers.count - 1]->kept_callees += call->instructions;
        placed[i] = (struct placed_call){ call, callers.count, 0 };
        CST_APPEND(callers, &placed[i]);
    }
    free(callers.at);
    return placed;
}

/* Six numbers for each. To be short, each end is given from the one before. */
static void write_calls(struct cst_report *report, const cst_track_calls *calls)
{
    struct placed_call *placed = place(calls);
    struct cst_output *out = report->out;
    uint64_t end = 0;

    for (size_t i = 0; i < calls->count; i++) {
        const struct cst_kept_call *call = placed[i].call;
        unsigned flags = (placed[i].kept_callees < call->callees ? CUT : 0) |
                         (cst_is_example(&report->calls, call, CST_TYPICAL_CALL) ? TYPICAL : 0) |
                         (cst_is_example(&report->calls, call, CST_SLOWEST_CALL) ? SLOWEST : 0);

        uint64_t rest[] = { call->end - call->start, placed[i].depth,
                            cst_report_name(report, call->routine), call->instructions, flags };

        cst_put_text(out, i ? "," : "");
        cst_put_text(out, call->end < end ? "-" : "");
        cst_put_decimal(out, CST_MAX(call->end, end) - CST_MIN(call->end, end));
        for (size_t n = 0; n < CST_LENGTH(rest); n++) {
            cst_put_text(out, ",");
            cst_put_decimal(out, rest[n]);
        }
        end = call->end;
    }
    free(placed);
}

static void write_lane(struct cst_report *report, const struct cst_track *track)
{
    const char *separator = "";

    cst_put_text(report->out, ",\"calls\":[");
    write_calls(report, CST_SLOT(report->calls.tracks, track->index));
    cst_put_text(report->out, "],\"gaps\":[");
    CST_EACH (gap, report->gaps) {
        if (gap->track != track)
            continue;
        cst_put_format(report->out, "%s%" PRIu64, separator, gap->start);
        separator = ",";
    }
    cst_put_text(report->out, "]");
}

static void write_thread(struct cst_report *report, const struct cst_stack *stack, bool with_lane)
{
    char *title = cst_track_title(stack->track);

    cst_put_text(report->out, "{\"title\":");
    cst_report_text(report, title, LONGEST_TITLE);
    cst_put_format(report->out, ",\"instructions\":%" PRIu64 ",\"cycles\":%" PRIu64,
                   stack->spent.instructions, stack->spent.cycles);
    if (with_lane)
        write_lane(report, stack->track);
    cst_put_text(report->out, "}");
    free(title);
}

static int busiest_first(const void *a, const void *b)
{
    const struct cst_stack *one = *(struct cst_stack *const *)a;
    const struct cst_stack *other = *(struct cst_stack *const *)b;
    int order = CST_COMPARE(other->spent.instructions, one->spent.instructions);

    return order ? order : CST_COMPARE(one->track->index, other->track->index);
}

static void note_omissions(struct cst_report *report, size_t threads)
{
    const struct cst_kept_calls *calls = &report->calls;

    if (calls->count < calls->recent.seen)
        cst_report_omit(report,
                        "Timeline: %s calls of under %s instructions. A dashed edge marks their "
                        "callers. `cs-decode export --to timeline` has them.",
                        cst_show_count(calls->recent.seen - calls->count).text,
                        cst_show_count(calls->shortest).text);
    if (report->spans.left_out)
        cst_report_omit(report, "Timeline: %s calls more than %zu frames deep.",
                        cst_show_count(report->spans.left_out).text, report->spans.depth_limit);
    if (report->gaps_left_out)
        cst_report_omit(report, "Timeline: the marks of the last %s gaps.",
                        cst_show_count(report->gaps_left_out).text);
    if (threads > MOST_LANES)
        cst_report_omit(report, "Timeline: the %s least busy threads. Choose some with --tid.",
                        cst_show_count(threads - MOST_LANES).text);
    if (threads > MOST_THREADS)
        cst_report_omit(report, "Threads: the %s least busy. `cs-decode info` lists them.",
                        cst_show_count(threads - MOST_THREADS).text);
}

void cst_report_write_timeline(struct cst_report *report)
{
    const struct cst_spans *spans = &report->spans;
    CST_LIST(const struct cst_stack *) threads = { 0 };
    const char *unit = spans->clock->frequency ? "ns" : "ticks";

    CST_EACH (stack, cst_flow_stacks(report->input->flow)->list)
        if (*stack && (*stack)->spent.instructions)
            CST_APPEND(threads, *stack);
    CST_SORT(threads, busiest_first);
    cst_put_format(report->out, "\"unit\":\"%s\",\"axis\":", spans->timed ? unit : "instructions");
    cst_put_json_string(report->out, cst_spans_axis(spans));
    cst_put_format(report->out, ",\"thread_count\":%zu,\"threads\":[", threads.count);
    for (size_t i = 0; i < CST_MIN(threads.count, MOST_THREADS); i++) {
        cst_put_text(report->out, i ? ",\n" : "");
        write_thread(report, threads.at[i], i < MOST_LANES);
    }
    cst_put_text(report->out, "],\n");
    note_omissions(report, threads.count);
    free(threads.at);
}

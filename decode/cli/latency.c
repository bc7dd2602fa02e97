/* latency: how long each function's calls took, and why the slowest were slow. */
#include <strings.h>

#include "decode/analysis/latency/document.h"
#include "decode/analysis/latency/latency.h"
#include "decode/cli/json.h"
#include "decode/cli/times.h"
#include "decode/job/caveats.h"
#include "decode/job/views.h"

enum {
    SHOWN_CALLS = 5,
    LONGEST_BAR = 40,
};

static const char *const subjects[] = { "function", "interrupt", "syscall" };

/* How to show the values of one distribution. */
struct unit {
    const char *title;
    const struct cst_clock *clock; /* for times; else NULL */
    bool estimated;
};

static const struct unit instructions = { "instructions", NULL, false };
static const struct unit cycles = { "cycles", NULL, true };

static struct cst_shown show(struct unit unit, uint64_t value)
{
    struct cst_shown shown =
        unit.clock ? cst_show_estimate(unit.clock, value) : cst_show_count(value);

    if (unit.estimated && !unit.clock) {
        memmove(shown.text + 1, shown.text, sizeof shown.text - 1);
        shown.text[0] = '~';
    }
    return shown;
}

static struct unit time_unit(const struct cst_latency *latency)
{
    return (struct unit){ "time", latency->calls.clock, true };
}

static void put_title(struct cst_output *out, const struct cst_latency_row *row)
{
    cst_put_text(out, row->name);
    if (row->routine && row->routine->name != row->name) {
        cst_put_format(out, " (%s)", row->routine->name);
    } else if (row->routine && *cst_image_name(row->routine)) {
        cst_put_text(out, "  (");
        cst_put_printable(out, basename(cst_image_name(row->routine)));
        cst_put_text(out, ")");
    }
}

static void put_percentiles(struct cst_output *out, const struct cst_distribution *distribution,
                            struct unit unit)
{
    cst_put_format(out, " %9s %9s %9s %11s", show(unit, distribution->min).text,
                   show(unit, cst_percentile(distribution, 50)).text,
                   show(unit, cst_percentile(distribution, 99)).text,
                   show(unit, distribution->max).text);
}

/* ---- One line for each row ---- */

/* Where handlers are not traced, their time takes the place of their instructions. */
static void put_table(struct cst_output *out, const struct cst_latency *latency)
{
    struct unit time = time_unit(latency);
    bool timed = false, counted = false;

    CST_EACH (row, latency->rows) {
        timed |= (*row)->time.count > 0;
        counted |= (*row)->instructions.max > 0;
    }
    counted |= !timed;
    cst_put_format(out, "#%11s %-50s%s\n", "",
                   counted ? "instructions:" : "time:", timed && counted ? "   time:" : "");
    cst_put_format(out, "#%10s %9s %9s %9s %11s %9s", "calls", "min", "median", "99%", "max",
                   "in call");
    if (timed && counted)
        cst_put_format(out, " %8s %8s", "median", "max");
    cst_put_format(out, "  %s\n", subjects[latency->request.subject]);
    CST_EACH (each, latency->rows) {
        const struct cst_latency_row *row = *each;
        const cst_ranking *slowest = counted ? &row->slowest : &row->slowest_time;
        char number[24];

        if (!slowest->count)
            continue;
        *cst_write_decimal(stpcpy(number, "#"), slowest->at->number) = '\0';
        cst_put_format(out, "%11s", cst_show_count(row->instructions.count).text);
        put_percentiles(out, counted ? &row->instructions : &row->time,
                        counted ? instructions : time);
        cst_put_format(out, " %9s", number);
        if (timed && counted)
            cst_put_format(out, " %8s %8s",
                           row->time.count ? show(time, cst_percentile(&row->time, 50)).text : "-",
                           row->time.count ? show(time, row->time.max).text : "-");
        cst_put_text(out, "  ");
        put_title(out, row);
        cst_put_text(out, "\n");
    }
    cst_put_text(out, "# add a name, to see its histogram and why its slowest calls were slow\n");
}

/* ---- A row in full ---- */

static void put_histogram(struct cst_output *out, const struct cst_distribution *distribution,
                          struct unit unit)
{
    struct cst_histogram histogram;

    cst_draw_histogram(distribution, &histogram);
    cst_put_format(out, "\n  calls by %s:\n", unit.title);
    for (const struct cst_bar *bar = histogram.at; bar < histogram.at + histogram.count; bar++) {
        cst_put_format(out, "  %11s .. %-11s %11s ", show(unit, bar->from).text,
                       show(unit, bar->to).text, cst_show_count(bar->count).text);
        for (uint64_t i = 0; i * distribution->count < bar->count * LONGEST_BAR; i++)
            cst_put_text(out, bar->count * LONGEST_BAR < distribution->count ? "▏" : "█");
        cst_put_text(out, "\n");
    }
}

static void put_part(struct cst_output *out, const struct cst_latency *latency,
                     const struct cst_measured_call *call, const struct cst_part *part)
{
    static const char *const prefixes[] = {
        [CST_PART_FUNCTION] = "in ",
        [CST_PART_HANDLER] = "in ",
        [CST_PART_INTERRUPT] = "in interrupt ",
        [CST_PART_EXCEPTION] = "in the kernel, for ",
        [CST_PART_OFF_CPU] = "off the CPU, from ",
        [CST_PART_OTHER] = "in ",
        [CST_PART_UNEXPLAINED] = "",
    };

    cst_put_text(out, "      ");
    if (part->instructions)
        cst_put_format(out, "+%s instructions ", cst_show_count(part->instructions).text);
    if (part->time)
        cst_put_format(out, part->instructions ? "(%s) " : "+%s ",
                       show(time_unit(latency), part->time).text);
    cst_put_text(out, part->name == cst_off_the_cpu ? "" : prefixes[part->kind]);
    cst_put_text(out, part->name);
    if (part->kind == CST_PART_UNEXPLAINED)
        cst_put_text(out, call->cost.instructions
                              ? ": code that is not traced ran, or instructions took longer"
                              : ": its handler is not traced");
    if (part->caller)
        cst_put_format(out, " (under %s)", part->caller);
    if (part->count > 1)
        cst_put_format(out, ", %s more times", cst_show_count(part->count).text);
    cst_put_text(out, "\n");
}

static void put_call(struct cst_output *out, const struct cst_latency *latency,
                     const struct cst_measured_call *call)
{
    const struct cst_clock *clock = latency->calls.clock;
    char bounds[64], *thread = cst_track_title(call->track);

    cst_put_format(out, "    #%llu", (unsigned long long)call->number);
    if (call->start != CST_NO_TIME)
        cst_put_format(out, " at %s%s", cst_show_time(clock, call->start).text,
                       clock->frequency ? " s" : "");
    cst_put_format(out, " in %s", thread);
    if (call->cost.instructions)
        cst_put_format(out, ": %s instructions", cst_show_count(call->cost.instructions).text);
    if (call->cost.cycles)
        cst_put_format(out, ", %s cycles", show(cycles, call->cost.cycles).text);
    if (call->duration.estimate != CST_NO_TIME) {
        *cst_write_bounds(bounds, clock, call->duration) = '\0';
        cst_put_format(out, ", %s (%s)", cst_show_estimate(clock, call->duration.estimate).text,
                       bounds);
    }
    cst_put_text(out, "\n");
    CST_EACH (part, call->parts)
        put_part(out, latency, call, part);
    free(thread);
}

static void put_slowest(struct cst_output *out, const struct cst_latency *latency,
                        const cst_ranking *ranking, const char *title, uint64_t typical)
{
    cst_put_format(out, "\n  %s, and what they have more of than the typical #%llu:\n", title,
                   (unsigned long long)typical);
    for (size_t i = 0; i < CST_MIN(ranking->count, SHOWN_CALLS); i++)
        put_call(out, latency, &ranking->at[i]);
}

static void put_distribution(struct cst_output *out, const struct cst_distribution *distribution,
                             struct unit unit)
{
    if (!distribution->max)
        return;
    cst_put_format(out, "  %-12s", unit.title);
    put_percentiles(out, distribution, unit);
    cst_put_text(out, "\n");
}

static void put_row(struct cst_output *out, const struct cst_latency *latency,
                    const struct cst_latency_row *row)
{
    uint64_t count = row->instructions.count;

    cst_put_text(out, "\n");
    put_title(out, row);
    cst_put_format(out, ": %s call%s", cst_show_count(count).text, cst_plural(count));
    if (row->unfinished)
        cst_put_format(out, ", and %s whose end is not seen", cst_show_count(row->unfinished).text);
    cst_put_text(out, "\n");
    if (!row->instructions.max && !row->time.max)
        return;
    cst_put_format(out, "  %-12s %9s %9s %9s %11s\n", "", "min", "median", "99%", "max");
    put_distribution(out, &row->instructions, instructions);
    put_distribution(out, &row->cycles, cycles);
    put_distribution(out, &row->time, time_unit(latency));
    if (row->instructions.max) {
        put_histogram(out, &row->instructions, instructions);
        put_slowest(out, latency, &row->slowest, "most instructions", row->typical);
    }
    if (row->time.max) {
        put_histogram(out, &row->time, time_unit(latency));
        put_slowest(out, latency, &row->slowest_time, "most time", row->typical);
    }
}

/* ---- The command ---- */

static void put_text(struct cst_output *out, const struct cst_latency *latency,
                     const struct cst_counts *counts)
{
    char *decoded = cst_describe_decoded(counts);

    cst_put_format(out, "# %s instructions; %s\n", cst_show_count(counts->instructions).text,
                   decoded);
    free(decoded);
    if (latency->calls.last_ticks || counts->cycles)
        cst_put_text(out, "# ~ marks an estimate: only timestamps and cycle counts are measured\n");
    if (!latency->rows.count)
        cst_put_format(out, "# no %s begins in the selection\n",
                       subjects[latency->request.subject]);
    else if (!latency->request.name_count)
        put_table(out, latency);
    else
        CST_EACH (row, latency->rows)
            put_row(out, latency, *row);
}

static void put_json(struct cst_output *out, const struct cst_latency *latency,
                     const struct cst_counts *counts)
{
    cst_put_text(out, "{");
    cst_put_json_counts(out, counts);
    cst_put_format(out, ",\"by\":\"%s\",\"time_unit\":\"%s\",\"rows\":[",
                   subjects[latency->request.subject],
                   latency->calls.clock->frequency ? "ns" : "ticks");
    CST_EACH (row, latency->rows) {
        json_t *document = cst_latency_row_json(*row);

        cst_put_text(out, row == latency->rows.at ? "\n" : ",\n");
        cst_put_document(out, document, JSON_COMPACT);
        json_decref(document);
    }
    cst_put_text(out, "\n]}\n");
}

static int check_names(struct cst_latency *latency, struct cst_recording *rec,
                       struct cst_error *err)
{
    const struct cst_latency_request *request = &latency->request;

    CST_EACH (name, latency->names) {
        if (!cst_name_was_met(*name)) {
            char *why = cst_name_explain_absence(*name);

            cst_fail(err, "%s", why);
            free(why);
            return -1;
        }
        cst_name_say_which(*name, rec);
    }
    if (request->name_count && !latency->rows.count)
        return cst_fail(
            err,
            "no %s of that name begins in the selection; `latency --by %s` lists those that do",
            subjects[request->subject], subjects[request->subject]);
    return 0;
}

int cst_view_latency(struct cst_job *job, struct cst_error *err)
{
    const struct cst_job_request *asked = job->request;
    struct cst_selection *selection = &asked->options->selection;
    struct cst_latency_request request = { .names = asked->names.at,
                                           .name_count = asked->names.count,
                                           .with_cycles = asked->json || asked->names.count,
                                           .whole_calls_only = !selection->functions.count };
    struct cst_latency latency;

    while (asked->by && strcasecmp(asked->by, subjects[request.subject]) != 0) {
        if (++request.subject == CST_LENGTH(subjects)) {
            cst_fail(err, "--by %s: use function, interrupt or syscall", asked->by);
            return CST_VIEW_MISUSED;
        }
    }
    selection->from_start = true; /* calls are numbered from there */

    struct cst_input *input = cst_job_decode(job, 0, err);

    if (!input)
        return -1;
    cst_latency_start(&latency, cst_flow_stacks(input->flow), request);

    int result = cst_flow_drain(input->flow, NULL, NULL, err);
    struct cst_counts counts = cst_job_counts(job);

    if (!result)
        cst_latency_finish(&latency);
    if (!result && counts.instructions)
        result = check_names(&latency, input->recording, err);
    if (!result && (counts.instructions || asked->json))
        (asked->json ? put_json : put_text)(job->out, &latency, &counts);
    cst_latency_free(&latency);
    return result;
}

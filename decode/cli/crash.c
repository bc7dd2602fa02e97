/* crash: what ended the run, in which thread, and what the other CPUs were doing. */
#include "decode/analysis/crash/document.h"
#include "decode/cli/backtrace.h"
#include "decode/cli/json.h"
#include "decode/cli/times.h"
#include "decode/job/caveats.h"
#include "decode/job/views.h"

static void put_time(struct cst_output *out, const struct cst_clock *clock, const json_t *object)
{
    const json_t *time = json_object_get(object, clock->frequency ? "time_ns" : "time_ticks");

    if (time)
        cst_put_format(out, ", at %s %s",
                       cst_show_time(clock, (uint64_t)json_integer_value(time)).text,
                       clock->frequency ? "s" : "ticks");
}

static void put_last_lines(struct cst_output *out, const json_t *lines)
{
    if (json_array_size(lines))
        cst_put_text(out, "\n── its last lines ──\n");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        const char *source = cst_text_of(line, "source");

        if (*source)
            cst_put_format(out, "  %-24s  %s\n", cst_text_of(line, "place"), source);
        else
            cst_put_format(out, "  %s\n", cst_text_of(line, "place"));
    }
}

static void put_cpu(struct cst_output *out, const struct cst_clock *clock, const json_t *cpu)
{
    const char *state = cst_text_of(cpu, "state"), *thread = cst_text_of(cpu, "thread");

    cst_put_format(out, "  %s: ", cst_text_of(cpu, "name"));
    if (!*cst_text_of(cpu, "place")) {
        cst_put_text(out, !strcmp(state, "unknown") ? "not known, without timestamps\n"
                                                    : "has run nothing that is traced\n");
        return;
    }
    cst_put_format(out, "%s%sin %s", thread, *thread ? " " : "", cst_text_of(cpu, "place"));
    put_time(out, clock, cpu);
    if (*cst_text_of(cpu, "until"))
        cst_put_format(out, "; then %s", cst_text_of(cpu, "until"));
    cst_put_text(out, "\n");
}

static void put_callers(struct cst_output *out, const json_t *stack)
{
    for (size_t i = 1; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);

        if (*cst_text_of(frame, "exception"))
            cst_put_format(out, "          <%s>\n", cst_text_of(frame, "exception"));
        if (*cst_text_of(frame, "place"))
            cst_put_format(out, "      #%-2zu %s\n", i, cst_text_of(frame, "place"));
    }
}

static void put_text(struct cst_output *out, const struct cst_input *input, struct cst_dwarf *dwarf,
                     const struct cst_crash *crash, const json_t *document)
{
    const struct cst_clock *clock = &input->recording->clock;
    const json_t *cpus = json_object_get(document, "other_cpus");

    cst_put_format(out, "%s\n", cst_text_of(document, "summary"));
    if (!crash->incident) {
        if (!crash->cause && crash->exit_status)
            cst_put_format(out, "the command's exit status: %s\n",
                           cst_text_of(document, "exit_status"));
        return;
    }

    cst_put_format(out, "\n── %s of %s", crash->stray ? "last sound call stack" : "call stack",
                   cst_text_of(document, "thread"));
    if (crash->incident->stack->track->tid >= 0 && crash->incident->source->cpu >= 0)
        cst_put_format(out, ", on cpu %d", crash->incident->source->cpu);
    put_time(out, clock, document);
    cst_put_text(out, " ──\n");
    cst_print_frames(out, input->symbols, dwarf, cst_crash_frames(crash));
    put_last_lines(out, json_object_get(document, "last_lines"));
    if (json_array_size(cpus))
        cst_put_text(out, "\n── the other CPUs ──\n");
    for (size_t i = 0; i < json_array_size(cpus); i++) {
        put_cpu(out, clock, json_array_get(cpus, i));
        put_callers(out, json_object_get(json_array_get(cpus, i), "stack"));
    }
}

static void report(struct cst_job *job, const struct cst_input *input,
                   const struct cst_crash *crash)
{
    struct cst_counts counts = cst_job_counts(job);
    struct cst_dwarf *dwarf = cst_dwarf_open(input->symbols);
    json_t *document = cst_crash_json(crash, input->recording, input->symbols, dwarf);

    if (job->request->json) {
        cst_put_text(job->out, "{");
        cst_put_json_counts(job->out, &counts);
        cst_put_text(job->out, ",");
        cst_put_document(job->out, document, JSON_COMPACT | JSON_EMBED);
        cst_put_text(job->out, "}\n");
    } else if (counts.instructions || crash->cause) {
        char *decoded = cst_describe_decoded(&counts);

        put_text(job->out, input, dwarf, crash, document);
        if (counts.losses || cst_undecoded_share(&counts) > 0)
            cst_put_format(job->out, "\n# %s\n", decoded);
        free(decoded);
    }
    json_decref(document);
    cst_dwarf_close(dwarf);
}

int cst_view_crash(struct cst_job *job, struct cst_error *err)
{
    const struct cst_selection asked = job->request->options->selection;
    struct cst_crash_watch watch;

    /* As an option, since each pass makes its selection anew from those. */
    if (cst_crash_selection(&asked).all && !asked.all)
        cstrace_options_set(job->request->options, "all", NULL, NULL);

    struct cst_input *input = cst_job_decode(job, 0, err);

    if (!input)
        return -1;
    cst_crash_watch_start(&watch, cst_flow_stacks(input->flow));

    int result = cst_flow_drain(input->flow, NULL, NULL, err);

    if (!result) {
        struct cst_crash crash = cst_find_crash(&watch, &asked);

        report(job, input, &crash);
    }
    cst_crash_watch_free(&watch);
    return result;
}

/* calls: the calls and returns of each thread, in order. */
#include "decode/analysis/stacks/brief_calls.h"
#include "decode/cli/backtrace.h"
#include "decode/cli/times.h"
#include "decode/job/caveats.h"
#include "decode/job/views.h"

enum {
    DEEPEST_INDENT = 120, /* deeper calls show their depth as a number */
    LONGEST_COLUMNS = 200,

    /* Where each column ends, in a trace that has timestamps. */
    COUNT_END = 14,
    DURATION_END = 23,
    BOUNDS_END = 39,
    START_END = 56,
    NUMBER_WIDTH = 9,
};

struct thread_lines {
    char *label;                   /* the thread's column */
    const struct cst_thread *life; /* the one last introduced */
    int last_gap;                  /* 1 + its code, if the last line was a gap; or else 0 */
    uint64_t start;                /* the time last shown, and its text */
    struct cst_shown start_text;
};

struct calls {
    struct cst_timed_calls timed;
    struct cst_output *out;
    bool json, has_times;
    CST_LIST(struct thread_lines) threads; /* by track index */
    const char *separator;                 /* before the next JSON record */

    /* The bounds last shown, and their text. All calls between two timestamps have the same. */
    struct cst_duration bounded;
    char bounds[64], *bounds_end;

    /* A call is held back in case it makes no other, and so fits on one line. */
    struct cst_call_event held; /* its `track` is NULL if there is none */
};

static const struct {
    const char *json, *remark;
} origins[] = {
    [CST_BY_CALL] = { "call", NULL },
    [CST_BY_JUMP] = { "tail-call", "tail call" },
    [CST_BY_EXCEPTION] = { "exception", "exception" },
    [CST_BY_SIGNAL] = { "signal", "signal handler" },
    [CST_BY_SIGRETURN] = { "sigreturn", "return from signal" },
    [CST_BY_START] = { "start", NULL },
    [CST_FOUND] = { "found", "already running" },
    [CST_REVEALED] = { "revealed", "caller of the above" },
};

static struct thread_lines *lines_of(struct calls *calls, const struct cst_call_event *event)
{
    return CST_SLOT(calls->threads, event->track->index);
}

/* ---- Text ---- */

static char *make_label(const struct calls *calls, const struct cst_track *track)
{
    char *where = track->source ? cst_source_title(track->source) : NULL;
    char *name = track->tid < 0 ? cst_copy(where)
                 : where        ? cst_format("%d, %s", track->tid, where)
                                : cst_format("%d", track->tid);
    char *label = cst_format(" %*s | ", calls->has_times ? 7 : 14, name);

    free(name);
    free(where);
    return label;
}

static void introduce_thread(struct calls *calls, const struct cst_call_event *event)
{
    struct cst_track then = *event->track; /* it may have run another program since */

    then.name = event->life->name;

    char *title = cst_track_title(&then);

    cst_put_format(calls->out, "# %s\n", title);
    free(title);
}

/* Adds the text from `text` to `text_end`, so that it ends at `column_end` if it fits. */
static char *write_column(char *at, char *column_end, const char *text, const char *text_end)
{
    size_t length = (size_t)(text_end - text);

    return mempcpy(CST_MAX(at + 1, column_end - length), text, length);
}

/* `line` is blank. A call's `begins`, its `ends` or both may be NULL. */
static char *write_figures(struct calls *calls, char *line, const struct cst_call_event *begins,
                           const struct cst_call_event *ends, const struct cst_moment *start)
{
    const struct cst_clock *clock = calls->timed.clock;
    char text[64], *at = line;

    if (ends && ends->routine)
        at = write_column(at, line + COUNT_END, text,
                          cst_write_decimal(text, ends->total.instructions));
    if (ends && ends->at.estimate != CST_NO_TIME && start->estimate != CST_NO_TIME) {
        struct cst_duration duration = cst_duration_between(start, &ends->at);

        at = write_column(at, line + DURATION_END, text,
                          cst_write_estimate(text, clock, duration.estimate));
        if (!calls->bounds_end || duration.at_least != calls->bounded.at_least ||
            duration.at_most != calls->bounded.at_most)
            calls->bounds_end = cst_write_bounds(calls->bounds, clock, calls->bounded = duration);
        at = write_column(at, line + BOUNDS_END, calls->bounds, calls->bounds_end);
    }
    if (begins && begins->at.earliest != CST_NO_TIME) {
        struct thread_lines *lines = lines_of(calls, begins);
        char *shown = lines->start_text.text;

        if (!*shown || lines->start != begins->at.earliest)
            lines->start_text = cst_show_time(clock, lines->start = begins->at.earliest);
        at = write_column(at, line + START_END, shown, shown + strlen(shown));
    }

    char *end = line + (calls->has_times ? START_END : COUNT_END) + NUMBER_WIDTH;

    if (begins && begins->number)
        at = write_column(at, end, text, cst_write_decimal(stpcpy(text, "#"), begins->number));
    return CST_MAX(at, end);
}

/* `event` gives the thread and the level. */
static void begin_line(struct calls *calls, const struct cst_call_event *event,
                       const struct cst_call_event *begins, const struct cst_moment *start)
{
    struct thread_lines *lines = lines_of(calls, event);
    struct cst_output *out = calls->out;
    size_t indent = 2 * (size_t)(CST_MIN(event->level, DEEPEST_INDENT) - 1);

    if (!lines->label)
        lines->label = make_label(calls, event->track);
    if (event->life && lines->life != event->life) {
        introduce_thread(calls, event);
        lines->life = event->life;
    }
    out->at =
        write_figures(calls, memset(cst_output_room(out, LONGEST_COLUMNS), ' ', LONGEST_COLUMNS),
                      begins, start ? event : NULL, start);
    cst_put_text(out, lines->label);
    out->at = (char *)memset(cst_output_room(out, indent), ' ', indent) + indent;
    if (event->level > DEEPEST_INDENT)
        cst_put_format(out, "<%u> ", event->level - 1);
}

static void put_exception(struct cst_output *out, const struct cst_call_event *event)
{
    cst_put_text(out, event->exception);
    if (event->system_call) {
        cst_put_text(out, ": ");
        cst_put_text(out, event->system_call);
    }
    if (event->tail_chained)
        cst_put_text(out, ", tail-chained");
}

/* Overloads would look alike without their parameters. */
static void put_call(struct cst_output *out, const struct cst_call_event *call, const char *ending,
                     bool returned)
{
    const struct cst_routine *routine = call->routine;
    bool plain = !routine->function || (call->code == CST_FOUND && call->entered);
    const char *remark = plain ? NULL : origins[call->code].remark;

    cst_put_text(out, routine->name);
    if (routine->function && !strchr(routine->name, '('))
        cst_put_text(out, "()");
    cst_put_text(out, ending);
    if (call->exception || remark || !returned) {
        cst_put_text(out, " /* ");
        if (call->exception)
            put_exception(out, call);
        else if (remark)
            cst_put_text(out, remark);
        if (!returned)
            cst_put_text(out, call->exception || remark ? ", no return seen" : "no return seen");
        cst_put_text(out, " */");
    }
    cst_put_text(out, "\n");
}

static void release_held(struct calls *calls)
{
    if (!calls->held.track)
        return;
    begin_line(calls, &calls->held, &calls->held, NULL);
    put_call(calls->out, &calls->held, " {", true);
    calls->held.track = NULL;
}

static void print_event(struct calls *calls, const struct cst_call_event *event,
                        const struct cst_moment *start)
{
    struct cst_output *out = calls->out;

    if (event->type == CST_CALL_ENDS && calls->held.track == event->track) {
        begin_line(calls, event, &calls->held, start);
        put_call(out, &calls->held, ";", event->returned);
        calls->held.track = NULL;
        return;
    }
    release_held(calls);
    if (event->type == CST_CALL_BEGINS) {
        calls->held = *event;
    } else if (event->type == CST_CALL_ENDS) {
        begin_line(calls, event, NULL, start);
        cst_put_text(out, "} /* ");
        cst_put_text(out, cst_brief_name(event->routine));
        cst_put_text(out, event->returned ? " */\n" : ", no return seen */\n");
    } else if (event->type == CST_EXCEPTION_ENDS) {
        struct cst_call_event begins = { .track = event->track, .at = *start };

        begin_line(calls, event, &begins, event->returned ? start : NULL);
        cst_put_text(out, "/* ");
        put_exception(out, event);
        cst_put_text(out, event->returned ? " */\n" : ", no return seen */\n");
    } else {
        begin_line(calls, event, NULL, NULL);
        cst_put_format(out, "/* gap: %s */\n", cst_gap_name(event->code));
    }
}

/* ---- JSON ---- */

/* `value` needs no escapes, and may be NULL. */
static void put_word(struct cst_output *out, const char *key, const char *value)
{
    if (!value)
        return;
    cst_put_text(out, key);
    cst_put_text(out, "\"");
    cst_put_text(out, value);
    cst_put_text(out, "\"");
}

/* `key` lacks the unit. */
static void put_time(struct calls *calls, const char *key, uint64_t time)
{
    if (time == CST_NO_TIME)
        return;
    cst_put_text(calls->out, key);
    cst_put_labelled(calls->out, calls->timed.clock->frequency ? "ns\":" : "ticks\":", time);
}

static void begin_record(struct calls *calls, const struct cst_call_event *event, const char *type)
{
    struct cst_output *out = calls->out;

    put_word(out, calls->separator, type);
    calls->separator = ",\n{\"type\":";
    cst_put_labelled(out, ",\"track\":", event->track->index);

    int32_t pid = event->life ? event->life->pid : event->track->pid;

    if (pid >= 0)
        cst_put_labelled(out, ",\"pid\":", (uint64_t)pid);
    if (event->track->tid >= 0)
        cst_put_labelled(out, ",\"tid\":", (uint64_t)event->track->tid);
    if (event->source->cpu >= 0)
        cst_put_labelled(out, ",\"cpu\":", (uint64_t)event->source->cpu);
    cst_put_labelled(out, ",\"depth\":", event->level - 1);
    if (event->routine) {
        cst_put_text(out, ",\"name\":");
        cst_put_text(out, event->routine->quoted);
    }
    if (event->number)
        cst_put_labelled(out, ",\"number\":", event->number);
    put_word(out, ",\"exception\":", event->exception);
    put_word(out, ",\"system_call\":", event->system_call);
    if (event->tail_chained)
        cst_put_text(out, ",\"tail_chained\":true");
}

static void put_duration(struct calls *calls, const struct cst_call_event *end,
                         const struct cst_moment *start)
{
    struct cst_duration duration = cst_duration_between(start, &end->at);

    put_time(calls, ",\"estimated_", duration.estimate);
    if (duration.at_least)
        put_time(calls, ",\"at_least_", duration.at_least);
    put_time(calls, ",\"at_most_", duration.at_most);
}

static void record_event(struct calls *calls, const struct cst_call_event *event,
                         const struct cst_moment *start)
{
    struct cst_output *out = calls->out;

    if (event->type == CST_CALL_BEGINS) {
        begin_record(calls, event, "call");
        cst_put_labelled(out, ",\"position\":", event->position);
        put_time(calls, ",\"start_", event->at.earliest);
        put_word(out, ",\"by\":", origins[event->code].json);
    } else if (event->type == CST_CALL_ENDS) {
        begin_record(calls, event, "return");
        cst_put_labelled(out, ",\"instructions\":", event->total.instructions);
        if (event->total.cycles) {
            cst_put_labelled(out, ",\"cycles\":", event->total.cycles);
            cst_put_text(out, ",\"cycles_estimated\":true");
        }
        put_duration(calls, event, start);
    } else if (event->type == CST_EXCEPTION_ENDS) {
        begin_record(calls, event, "system-call");
        put_time(calls, ",\"start_", start->earliest);
        if (event->returned)
            put_duration(calls, event, start);
    } else {
        begin_record(calls, event, "gap");
        put_word(out, ",\"reason\":", cst_gap_name(event->code));
    }
    cst_put_text(out, start && !event->returned ? ",\"unfinished\":true}" : "}");
}

/* ---- The command ---- */

/* A system call whose handler is shown needs no line of its own. */
static bool has_line(const struct cst_call_event *event)
{
    if (event->type == CST_EXCEPTION_ENDS)
        return event->code == CST_EXCEPTION_CALL && !event->total.instructions;
    return event->routine || event->type == CST_TRACE_GAP;
}

static void take(struct cst_timed_calls *timed, const struct cst_call_event *event,
                 const struct cst_moment *start)
{
    struct calls *calls = (struct calls *)timed;
    struct thread_lines *lines = lines_of(calls, event);
    int gap = event->type == CST_TRACE_GAP ? 1 + event->code : 0;

    if (!has_line(event) || (gap && gap == lines->last_gap))
        return;
    lines->last_gap = gap;
    (calls->json ? record_event : print_event)(calls, event, start);
}

static void put_ending(struct cst_job *job, struct cst_input *input)
{
    struct cst_counts counts = cst_job_counts(job);
    bool unordered = cst_flow_is_unordered(input->flow);
    char *decoded = cst_describe_decoded(&counts);

    if (job->request->json) {
        cst_put_text(job->out, "\n],");
        cst_put_json_counts(job->out, &counts);
        cst_put_format(job->out, ",\"ordered\":%s}\n", unordered ? "false" : "true");
    } else {
        cst_put_format(job->out, "# %s instructions; %s\n",
                       cst_show_count(counts.instructions).text, decoded);
        if (unordered)
            cst_put_text(job->out, "# without timestamps, there is no order between the CPUs\n");
        cst_print_stacks(job, input);
    }
    free(decoded);
}

int cst_view_calls(struct cst_job *job, struct cst_error *err)
{
    struct cst_input *input = cst_job_decode(job, 0, err);
    struct calls calls = { .out = job->out,
                           .json = job->request->json,
                           .separator = "\n{\"type\":" };

    if (!input)
        return -1;
    CST_EACH (source, input->recording->sources)
        calls.has_times |= cst_has_timestamps(*source);
    cst_timed_calls_start(&calls.timed, cst_flow_stacks(input->flow));
    cst_flow_stacks(input->flow)->shared.keeps_trail = true; /* it names system calls */
    calls.timed.take = take;
    calls.timed.take_brief = cst_unfold_brief_calls;
    calls.timed.depth_limit = job->request->depth;
    if (calls.json)
        cst_put_text(job->out, "{\"calls\":[");
    else if (calls.has_times)
        cst_put_text(job->out, "# instructions    ~time          bounds            start     call"
                               "  thread | function\n");
    else
        cst_put_text(job->out, "# instructions     call         thread | function\n");

    int result = cst_flow_drain(input->flow, NULL, &job->out->failure, err);

    if (!result) {
        cst_timed_calls_finish(&calls.timed);
        put_ending(job, input);
    }
    CST_EACH (lines, calls.threads)
        free(lines->label);
    free(calls.threads.at);
    cst_timed_calls_free(&calls.timed);
    return result;
}

#include "decode/analysis/latency/latency.h"

#include <fnmatch.h>

struct cst_routine_row {
    bool judged;
    struct cst_latency_row *row; /* NULL if it is not asked for */
};

/* ---- Rows ---- */

static struct cst_latency_row *add_row(struct cst_latency *latency, const char *name,
                                       const struct cst_routine *routine)
{
    struct cst_latency_row *row = cst_latency_row_new(name);

    row->routine = routine;
    return CST_APPEND(latency->rows, row);
}

static struct cst_latency_row *judge(struct cst_latency *latency, const struct cst_routine *routine)
{
    struct cst_routine_row *slot = CST_SLOT(latency->by_routine, routine->id);

    if (routine->function && latency->request.subject == CST_OF_FUNCTIONS) {
        bool wanted = !latency->names.count;

        CST_EACH (name, latency->names)
            wanted |= cst_name_fits(*name, routine->function, routine->entry);
        slot->row = wanted ? add_row(latency, routine->name, routine) : NULL;
    }
    slot->judged = true;
    return slot->row;
}

static inline struct cst_latency_row *row_of_function(struct cst_latency *latency, uint32_t id)
{
    if (id < latency->by_routine.count && latency->by_routine.at[id].judged)
        return latency->by_routine.at[id].row;
    return judge(latency, latency->calls.shared->routines->list.at[id]);
}

static bool is_asked_for(const struct cst_latency_request *request,
                         const struct cst_open_span *span)
{
    for (size_t i = 0; i < request->name_count; i++)
        if (!fnmatch(request->names[i], span->name, FNM_CASEFOLD) ||
            (span->handler && !fnmatch(request->names[i], span->handler->name, 0)))
            return true;
    return !request->name_count;
}

/* NULL if it is not asked for. */
static struct cst_latency_row *row_of_exception(struct cst_latency *latency,
                                                const struct cst_open_span *span)
{
    enum cst_latency_subject subject = latency->request.subject;

    if (subject == CST_OF_FUNCTIONS ||
        span->kind !=
            (subject == CST_OF_INTERRUPTS ? CST_EXCEPTION_INTERRUPT : CST_EXCEPTION_CALL) ||
        !is_asked_for(&latency->request, span))
        return NULL;
    for (uint64_t hash = cst_hash_text(span->name), n = 0;; n++) {
        struct cst_latency_row *row = cst_table_get(&latency->by_name, hash, n);

        if (!row) {
            row = add_row(latency, span->name, NULL);
            cst_table_put(&latency->by_name, hash, n, row);
        }
        if (!strcmp(row->name, span->name)) {
            if (!row->routine && subject == CST_OF_INTERRUPTS)
                row->routine = span->handler;
            return row;
        }
    }
}

/* ---- Measuring ---- */

/* `parts` is NULL if none are kept. */
static inline void measure(struct cst_latency *latency, struct cst_latency_row *row,
                           const struct cst_call_event *end, const struct cst_moment *start,
                           const cst_parts *parts)
{
    bool of_functions = latency->request.subject == CST_OF_FUNCTIONS;

    if (of_functions && !end->entered)
        return;
    if (!end->returned || (end->cut_short && latency->request.whole_calls_only)) {
        row->unfinished++;
        return;
    }

    struct cst_duration duration = cst_duration_between(start, &end->at);

    if (latency->request.with_cycles)
        cst_distribution_add(&row->cycles, end->total.cycles, CST_ESTIMATE_BITS);
    if (!cst_latency_row_count(row, end->total.instructions, duration.estimate) && !parts)
        return;

    struct cst_measured_call call = {
        .number = of_functions ? end->number : row->with_parts + row->unfinished + 1,
        .track = end->track,
        .source = end->source,
        .start = start->earliest,
        .cost = end->total,
        .duration = duration,
    };

    if (parts)
        call.parts = *parts;
    cst_latency_row_rank(row, &call, parts);
}

/* Likewise. */
static void rank_brief(struct cst_latency_row *row, const struct cst_call_event *event,
                       const struct cst_brief_calls *brief, const struct cst_leg_call *call,
                       uint64_t time, const cst_parts *parts)
{
    struct cst_measured_call measured = {
        .number = call->number,
        .track = event->track,
        .source = event->source,
        .start = event->at.earliest,
        .cost = { call->end - call->start, brief->cycles ? brief->cycles[call - brief->at] : 0 },
        .duration = cst_duration_between(&event->at, &event->at), /* the bounds are shared */
    };

    measured.duration.estimate = time;
    if (parts)
        measured.parts = *parts;
    cst_latency_row_rank(row, &measured, parts);
}

static inline uint64_t time_of_brief(const struct cst_pace *pace, const struct cst_leg_call *call)
{
    return pace ? cst_estimate_at(pace, call->end) - cst_estimate_at(pace, call->start)
                : CST_NO_TIME;
}

static void count_cycles_of_brief(struct cst_latency *latency, const struct cst_brief_calls *brief)
{
    for (size_t i = 0; latency->request.with_cycles && i < brief->count; i++) {
        struct cst_latency_row *row =
            brief->at[i].entered ? row_of_function(latency, brief->at[i].routine) : NULL;

        if (row)
            cst_distribution_add(&row->cycles, brief->cycles[i], CST_ESTIMATE_BITS);
    }
}

/* ---- All functions, without parts: a ledger would take a callee once for each caller ---- */

static void take_without_parts(struct cst_timed_calls *calls, const struct cst_call_event *event,
                               const struct cst_moment *start)
{
    struct cst_latency *latency = (struct cst_latency *)calls;

    if (event->type == CST_CALL_ENDS && event->entered)
        measure(latency, row_of_function(latency, event->routine->id), event, start, NULL);
}

static inline __attribute__((always_inline)) void
measure_brief(struct cst_latency *latency, const struct cst_call_event *event,
              const struct cst_brief_calls *brief, const struct cst_leg_call *call, uint64_t time)
{
    if (!call->entered)
        return;

    struct cst_latency_row *row = latency->by_routine.at[call->routine].row;

    if (!row)
        row = row_of_function(latency, call->routine);
    if (cst_latency_row_count(row, call->end - call->start, time))
        rank_brief(row, event, brief, call, time, NULL);
}

/* Most calls of a trace pass through here, so the usual case has a loop of its own. */
static void take_brief(struct cst_timed_calls *calls, const struct cst_call_event *event,
                       const struct cst_brief_calls *brief)
{
    struct cst_latency *latency = (struct cst_latency *)calls;
    const struct cst_leg_call *call = brief->at, *end = call + brief->count;

    (void)CST_SLOT(latency->by_routine, latency->calls.shared->routines->list.count);
    count_cycles_of_brief(latency, brief);
    if (brief->pace && cst_keeps_within_bounds(brief->pace, call->start, event->own)) {
        const struct cst_pace pace = *brief->pace;

        for (; call < end; call++)
            measure_brief(latency, event, brief, call,
                          cst_time_passed(&pace, call->end) - cst_time_passed(&pace, call->start));
    }
    for (; call < end; call++)
        measure_brief(latency, event, brief, call, time_of_brief(brief->pace, call));
}

/* ---- With parts ---- */

static void end_span(struct cst_latency *latency, struct cst_open_calls *open,
                     const struct cst_call_event *end, const struct cst_moment *start)
{
    const struct cst_open_span *span = cst_innermost_span(open);
    struct cst_latency_row *row = span->is_exception ? row_of_exception(latency, span)
                                                     : row_of_function(latency, end->routine->id);
    cst_parts parts = cst_parts_of_span(open);

    if (row)
        measure(latency, row, end, start, &parts);
    cst_end_span(open, end->total.instructions, cst_duration_between(start, &end->at).estimate);
}

static void take_with_parts(struct cst_timed_calls *calls, const struct cst_call_event *event,
                            const struct cst_moment *start)
{
    struct cst_latency *latency = (struct cst_latency *)calls;
    struct cst_open_calls *open = CST_SLOT(latency->threads, event->track->index);

    switch (event->type) {
    case CST_CALL_BEGINS:
        /* Where user code is not traced or not selected, neither are the exceptions that leave it.
         */
        if (event->routine->kernel_part == CST_VECTORS && !open->exceptions &&
            latency->request.subject != CST_OF_FUNCTIONS)
            cst_begin_span(open, (struct cst_open_span){ .is_exception = true });
        cst_begin_call(open, event, row_of_function(latency, event->routine->id));
        break;
    case CST_CALL_ENDS:
        if (cst_end_call(open, event))
            end_span(latency, open, event, start);
        break;
    case CST_EXCEPTION_BEGINS:
        cst_begin_span(open, (struct cst_open_span){ .is_exception = true,
                                                     .is_traced_exception = true,
                                                     .kind = event->code,
                                                     .name = event->system_call ? event->system_call
                                                                                : event->exception,
                                                     .identified = event->system_call });
        break;
    case CST_EXCEPTION_ENDS:
        end_span(latency, open, event, start);
        break;
    case CST_LEAVES_CPU:
    case CST_TAKES_CPU:
        cst_switch_cpu(open, event);
        break;
    default:
        break;
    }
}

/* Few calls are kept, so only those get an account of their own. Its callees follow `call`. */
static void keep_brief(struct cst_latency *latency, struct cst_latency_row *row,
                       const struct cst_call_event *event, const struct cst_brief_calls *brief,
                       const struct cst_leg_call *call, uint64_t time)
{
    struct cst_open_calls *alone = &latency->alone;
    const struct cst_leg_call *after = call + 1, *end = brief->at + brief->count;

    while (after < end && after->depth > call->depth)
        after++;
    cst_begin_span(alone, (struct cst_open_span){ 0 });
    cst_add_brief_calls(alone, latency->calls.shared, call, after);

    cst_parts parts = cst_parts_of_span(alone);

    rank_brief(row, event, brief, call, time, &parts);
    cst_end_span(alone, 0, CST_NO_TIME);
}

static void take_brief_with_parts(struct cst_timed_calls *calls, const struct cst_call_event *event,
                                  const struct cst_brief_calls *brief)
{
    struct cst_latency *latency = (struct cst_latency *)calls;
    struct cst_open_calls *open = CST_SLOT(latency->threads, event->track->index);
    const struct cst_leg_call *call = brief->at, *end = call + brief->count;

    if (open->spans.count)
        cst_add_brief_calls(open, latency->calls.shared, call, end);
    if (latency->request.subject != CST_OF_FUNCTIONS)
        return;
    count_cycles_of_brief(latency, brief);
    for (; call < end; call++) {
        struct cst_latency_row *row = row_of_function(latency, call->routine);

        if (!row || !call->entered)
            continue;

        uint64_t time = time_of_brief(brief->pace, call);

        if (cst_latency_row_count(row, call->end - call->start, time) || !call->number ||
            cst_lot_of(call->number) >= row->to_sample)
            keep_brief(latency, row, event, brief, call, time);
    }
}

/* ---- The whole ---- */

void cst_latency_start(struct cst_latency *latency, struct cst_stacks *stacks,
                       struct cst_latency_request request)
{
    bool of_functions = request.subject == CST_OF_FUNCTIONS;

    request.with_cycles &= stacks->shared.has_cycles;
    *latency = (struct cst_latency){ .request = request };
    for (size_t i = 0; of_functions && i < request.name_count; i++)
        CST_APPEND(latency->names, cst_name_open(stacks->routines->symbols, request.names[i]));
    cst_timed_calls_start(&latency->calls, stacks);
    if (of_functions && !request.name_count) {
        latency->calls.take = take_without_parts;
        latency->calls.take_brief = take_brief;
    } else {
        latency->calls.take = take_with_parts;
        latency->calls.take_brief = take_brief_with_parts;
        stacks->shared.keeps_trail = true; /* it names system calls */
    }
}

static int widest_first(const void *a, const void *b)
{
    const struct cst_latency_row *one = *(struct cst_latency_row *const *)a;
    const struct cst_latency_row *other = *(struct cst_latency_row *const *)b;
    int order = CST_COMPARE(other->spread, one->spread);

    if (!order)
        order = strverscmp(one->name, other->name);
    return order || !one->routine || !other->routine
               ? order
               : cst_compare_routines(one->routine, other->routine);
}

void cst_latency_finish(struct cst_latency *latency)
{
    cst_timed_calls_finish(&latency->calls);
    CST_EACH (row, latency->rows)
        cst_latency_row_finish(*row);
    CST_SORT(latency->rows, widest_first);
}

void cst_latency_free(struct cst_latency *latency)
{
    CST_EACH (name, latency->names)
        cst_name_close(*name);
    CST_EACH (row, latency->rows)
        cst_latency_row_free(*row);
    CST_EACH (open, latency->threads)
        cst_open_calls_free(open);
    cst_open_calls_free(&latency->alone);
    free(latency->names.at);
    free(latency->rows.at);
    free(latency->threads.at);
    free(latency->by_routine.at);
    cst_table_free(&latency->by_name);
    cst_timed_calls_free(&latency->calls);
}

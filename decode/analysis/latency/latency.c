#include "decode/analysis/latency/latency.h"

#include <fnmatch.h>

struct cst_routine_row {
    bool judged;
    struct cst_latency_row *row; /* NULL if it is not asked for */
};

/* A call or an exception that has an account of its own in the ledger. */
struct span {
    size_t account;
    size_t depth;      /* of the callers beneath it */
    bool is_exception; /* or the kernel's vectors, where the trace shows none */
    bool is_traced_exception;
    enum cst_exception_kind kind;      /* CST_EXCEPTION_OTHER until it is known */
    const char *name;                  /* of an exception; may be NULL */
    const struct cst_routine *handler; /* may be NULL */
    bool identified;                   /* `name` says which interrupt or system call it is */
};

struct cst_open_calls {
    CST_LIST(const struct cst_routine *) callers;
    CST_LIST(struct span) spans;
    size_t exceptions; /* among the spans */
    struct cst_ledger ledger;
    bool off_cpu;
    uint64_t off_since;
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
    return judge(latency, latency->shared->routines->list.at[id]);
}

static bool is_asked_for(const struct cst_latency_request *request, const struct span *span)
{
    for (size_t i = 0; i < request->name_count; i++)
        if (!fnmatch(request->names[i], span->name, FNM_CASEFOLD) ||
            (span->handler && !fnmatch(request->names[i], span->handler->name, 0)))
            return true;
    return !request->name_count;
}

/* NULL if it is not asked for. */
static struct cst_latency_row *row_of_exception(struct cst_latency *latency,
                                                const struct span *span)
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

    if (latency->shared->has_cycles)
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

/* For all functions: a ledger would take each callee once for every one of its callers. */
static void take_without_parts(struct cst_timed_calls *calls, const struct cst_call_event *event,
                               const struct cst_moment *start)
{
    struct cst_latency *latency = (struct cst_latency *)calls;

    if (event->type == CST_CALL_ENDS && event->entered)
        measure(latency, row_of_function(latency, event->routine->id), event, start, NULL);
}

static void rank_brief(struct cst_latency_row *row, const struct cst_call_event *event,
                       const struct cst_leg_call *call, uint64_t time)
{
    struct cst_measured_call measured = {
        .number = call->number,
        .track = event->track,
        .source = event->source,
        .start = event->at.earliest,
        .cost.instructions = call->end - call->start,
        .duration = cst_duration_between(&event->at, &event->at), /* the bounds are shared */
    };

    measured.duration.estimate = time;
    cst_latency_row_rank(row, &measured, false);
}

static inline __attribute__((always_inline)) void measure_brief(struct cst_latency *latency,
                                                                const struct cst_call_event *event,
                                                                const struct cst_leg_call *call,
                                                                uint64_t time)
{
    if (!call->entered)
        return;

    struct cst_latency_row *row = latency->by_routine.at[call->routine].row;

    if (!row)
        row = row_of_function(latency, call->routine);
    if (cst_latency_row_count(row, call->end - call->start, time))
        rank_brief(row, event, call, time);
}

/* Most calls of a trace pass through here, so each case has a loop of its own. */
static void take_brief(struct cst_timed_calls *calls, const struct cst_call_event *event,
                       const struct cst_leg_call *call, const struct cst_pace *given)
{
    struct cst_latency *latency = (struct cst_latency *)calls;
    const struct cst_leg_call *end = call + event->number;

    (void)CST_SLOT(latency->by_routine, latency->shared->routines->list.count);
    if (!given) {
        for (; call < end; call++)
            measure_brief(latency, event, call, CST_NO_TIME);
        return;
    }

    const struct cst_pace pace = *given;

    if (cst_keeps_within_bounds(&pace, call->start, event->own))
        for (; call < end; call++)
            measure_brief(latency, event, call,
                          cst_time_passed(&pace, call->end) - cst_time_passed(&pace, call->start));
    else
        for (; call < end; call++)
            measure_brief(latency, event, call,
                          cst_estimate_at(&pace, call->end) - cst_estimate_at(&pace, call->start));
}

/* ---- Spans ---- */

static struct span *innermost(const struct cst_open_calls *open)
{
    return open->spans.count ? &open->spans.at[open->spans.count - 1] : NULL;
}

static void add_part(struct cst_open_calls *open, struct cst_part part)
{
    if (open->spans.count)
        cst_ledger_add(&open->ledger, innermost(open)->account, part);
}

static void begin_span(struct cst_open_calls *open, struct span span)
{
    span.account = open->ledger.parts.count;
    span.depth = open->callers.count;
    open->exceptions += span.is_exception;
    CST_APPEND(open->spans, span);
}

static void end_span(struct cst_latency *latency, struct cst_open_calls *open,
                     const struct cst_call_event *end, const struct cst_moment *start)
{
    struct span span = open->spans.at[--open->spans.count];
    struct cst_latency_row *row = span.is_exception ? row_of_exception(latency, &span)
                                                    : row_of_function(latency, end->routine->id);
    cst_parts parts = { .count = open->ledger.parts.count - span.account };
    bool is_interrupt = span.kind == CST_EXCEPTION_INTERRUPT;
    uint64_t time = cst_duration_between(start, &end->at).estimate;

    parts.at = parts.count ? open->ledger.parts.at + span.account : NULL;
    if (row)
        measure(latency, row, end, start, &parts);
    cst_ledger_close(&open->ledger, span.account,
                     is_interrupt || !open->spans.count ? SIZE_MAX : innermost(open)->account);
    open->exceptions -= span.is_exception;
    if (span.name)
        add_part(open,
                 (struct cst_part){ .kind = is_interrupt ? CST_PART_INTERRUPT : CST_PART_EXCEPTION,
                                    .name = span.name,
                                    .count = 1,
                                    .instructions = is_interrupt ? end->total.instructions : 0,
                                    .time = time == CST_NO_TIME ? 0 : time });
}

/* The trace says only "IRQ" or "system call", but the functions that Linux runs for it say which.
 */
static void identify_exception(struct cst_open_calls *open, const struct cst_call_event *call)
{
    const struct cst_routine *routine = call->routine;
    const struct cst_routine *caller =
        open->callers.count ? open->callers.at[open->callers.count - 1] : NULL;
    bool handles_irq = call->indirect && caller && caller->kernel_part == CST_CALLS_IRQ_HANDLER &&
                       !routine->kernel_part && routine->function;

    if (!handles_irq && routine->kernel_part != CST_SERVES_SYSTEM_CALL && !call->exception)
        return;

    struct span *span = innermost(open);

    while (!span->is_exception)
        span--;
    if (call->exception) {
        span->handler = routine->function && !routine->kernel_part ? routine : NULL;
    } else if (handles_irq && !span->identified && span->kind != CST_EXCEPTION_CALL) {
        span->kind = CST_EXCEPTION_INTERRUPT;
        span->name = routine->name;
        span->handler = routine;
        span->identified = true;
    } else if (!handles_irq && !span->identified && span->kind != CST_EXCEPTION_INTERRUPT) {
        span->kind = CST_EXCEPTION_CALL;
        span->name = strstr(routine->name, "sys_") + strlen("sys_");
        span->identified = true;
    }
}

/* A call that faults on its first instruction is reported after the fault, which it holds. */
static void move_beneath_exceptions(struct cst_open_calls *open, size_t count)
{
    struct span *end = open->spans.at + open->spans.count, call = end[-1];
    bool has_span = !call.is_traced_exception;
    struct span *first = end - has_span - count;

    for (struct span *span = first; span < first + count; span++)
        span->depth = open->callers.count;
    if (has_span) {
        call.account = first->account;
        memmove(first + 1, first, count * sizeof call);
        *first = call;
    }
}

static void begin_call(struct cst_latency *latency, struct cst_open_calls *open,
                       const struct cst_call_event *call)
{
    /* Where user code is not traced or not selected, neither are the exceptions that leave it. */
    if (call->routine->kernel_part == CST_VECTORS && !open->exceptions &&
        latency->request.subject != CST_OF_FUNCTIONS)
        begin_span(open, (struct span){ .is_exception = true });
    else if (open->exceptions)
        identify_exception(open, call);
    if (row_of_function(latency, call->routine->id))
        begin_span(open, (struct span){ 0 });
    CST_APPEND(open->callers, call->routine);
    if (call->interrupted)
        move_beneath_exceptions(open, call->interrupted);
}

static void end_call(struct cst_latency *latency, struct cst_open_calls *open,
                     const struct cst_call_event *call, const struct cst_moment *start)
{
    size_t depth = --open->callers.count;
    const struct span *span = innermost(open);

    if (!span)
        return;
    add_part(open, (struct cst_part){
                       .name = call->routine->name,
                       .caller = depth > span->depth ? open->callers.at[depth - 1]->name : NULL,
                       .count = call->entered,
                       .instructions = call->own });
    if (span->depth == depth && !span->is_traced_exception)
        end_span(latency, open, call, start);
}

static void take(struct cst_timed_calls *calls, const struct cst_call_event *event,
                 const struct cst_moment *start)
{
    struct cst_latency *latency = (struct cst_latency *)calls;
    struct cst_open_calls *open = CST_SLOT(latency->threads, event->track->index);

    switch (event->type) {
    case CST_CALL_BEGINS:
        begin_call(latency, open, event);
        break;
    case CST_CALL_ENDS:
        end_call(latency, open, event, start);
        break;
    case CST_EXCEPTION_BEGINS:
        begin_span(
            open, (struct span){ .is_exception = true,
                                 .is_traced_exception = true,
                                 .kind = event->code,
                                 .name = event->system_call ? event->system_call : event->exception,
                                 .identified = event->system_call });
        break;
    case CST_EXCEPTION_ENDS:
        end_span(latency, open, event, start);
        break;
    case CST_LEAVES_CPU:
        open->off_cpu = true;
        open->off_since = event->at.estimate;
        break;
    case CST_TAKES_CPU:
        if (open->off_cpu)
            add_part(open, (struct cst_part){ .kind = CST_PART_OFF_CPU,
                                              .name = "off the CPU",
                                              .count = 1,
                                              .time = event->at.estimate - open->off_since });
        open->off_cpu = false;
        break;
    default:
        break;
    }
}

/* ---- The whole ---- */

void cst_latency_start(struct cst_latency *latency, struct cst_stacks *stacks,
                       struct cst_latency_request request)
{
    bool of_functions = request.subject == CST_OF_FUNCTIONS;

    *latency = (struct cst_latency){ .request = request, .shared = &stacks->shared };
    for (size_t i = 0; of_functions && i < request.name_count; i++)
        CST_APPEND(latency->names, cst_name_open(stacks->routines->symbols, request.names[i]));
    cst_timed_calls_start(&latency->calls, stacks);
    if (of_functions && !request.name_count) {
        latency->calls.take = take_without_parts;
        latency->calls.take_brief = take_brief;
    } else {
        latency->calls.take = take;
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
    CST_EACH (open, latency->threads) {
        free(open->callers.at);
        free(open->spans.at);
        cst_ledger_free(&open->ledger);
    }
    free(latency->names.at);
    free(latency->rows.at);
    free(latency->threads.at);
    free(latency->by_routine.at);
    cst_table_free(&latency->by_name);
    cst_timed_calls_free(&latency->calls);
}

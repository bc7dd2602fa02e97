#include "decode/analysis/latency/open_calls.h"

/* ---- Spans ---- */

cst_parts cst_parts_of_span(const struct cst_open_calls *open)
{
    size_t account = cst_innermost_span(open)->account, count = open->ledger.parts.count - account;

    return (cst_parts){ .at = count ? open->ledger.parts.at + account : NULL, .count = count };
}

static void add_part(struct cst_open_calls *open, struct cst_part part)
{
    if (open->spans.count)
        cst_ledger_add(&open->ledger, cst_innermost_span(open)->account, part);
}

void cst_begin_span(struct cst_open_calls *open, struct cst_open_span span)
{
    span.account = open->ledger.parts.count;
    span.depth = open->callers.count;
    open->exceptions += span.is_exception;
    CST_APPEND(open->spans, span);
}

/* The parts of a call must not overlap, or they would not add up. */
void cst_end_span(struct cst_open_calls *open, uint64_t instructions, uint64_t time)
{
    cst_parts parts = cst_parts_of_span(open);
    struct cst_open_span span = open->spans.at[--open->spans.count];
    bool is_interrupt = span.kind == CST_EXCEPTION_INTERRUPT;
    struct cst_part own = { .kind = is_interrupt ? CST_PART_INTERRUPT : CST_PART_EXCEPTION,
                            .name = span.name,
                            .count = 1,
                            .instructions = is_interrupt ? instructions : 0,
                            .time = time == CST_NO_TIME ? 0 : time };

    open->exceptions -= span.is_exception;
    cst_ledger_close(&open->ledger, span.account);
    for (size_t i = 0; i < parts.count && open->spans.count; i++) {
        struct cst_part part = parts.at[i];

        if (is_interrupt && part.kind != CST_PART_OFF_CPU)
            continue;
        if (span.name && part.kind == CST_PART_FUNCTION)
            part.kind = CST_PART_HANDLER;
        own.time -= CST_MIN(own.time, part.time);
        add_part(open, part);
    }
    if (span.name)
        add_part(open, own);
}

/* ---- Exceptions ---- */

/* There is one. */
static struct cst_open_span *innermost_exception(const struct cst_open_calls *open)
{
    struct cst_open_span *span = cst_innermost_span(open);

    while (!span->is_exception)
        span--;
    return span;
}

/* The trace says only "IRQ" or "system call", but the functions that Linux runs for it say which.
 */
static inline void identify_exception(struct cst_open_calls *open,
                                      const struct cst_routine *routine,
                                      const struct cst_routine *caller, bool indirect)
{
    bool handles_irq = indirect && caller && caller->kernel_part == CST_CALLS_IRQ_HANDLER &&
                       !routine->kernel_part && routine->function;

    if (!handles_irq && routine->kernel_part != CST_SERVES_SYSTEM_CALL)
        return;

    struct cst_open_span *span = innermost_exception(open);

    if (handles_irq && !span->identified && span->kind != CST_EXCEPTION_CALL) {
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
    struct cst_open_span *end = open->spans.at + open->spans.count, call = end[-1];
    bool has_span = !call.is_traced_exception;
    struct cst_open_span *first = end - has_span - count;

    for (struct cst_open_span *span = first; span < first + count; span++)
        span->depth = open->callers.count;
    if (has_span) {
        call.account = first->account;
        memmove(first + 1, first, count * sizeof call);
        *first = call;
    }
}

void cst_switch_cpu(struct cst_open_calls *open, const struct cst_call_event *event)
{
    if (event->type == CST_TAKES_CPU && open->off_cpu) {
        const char *cause = open->exceptions ? innermost_exception(open)->name : NULL;

        add_part(open, (struct cst_part){ .kind = CST_PART_OFF_CPU,
                                          .name = cause ? cause : cst_off_the_cpu,
                                          .count = 1,
                                          .time = event->at.estimate - open->off_since });
    }
    open->off_cpu = event->type == CST_LEAVES_CPU;
    open->off_since = event->at.estimate;
}

/* ---- Calls ---- */

static const struct cst_routine *top_of(const struct cst_open_calls *open)
{
    return open->callers.count ? open->callers.at[open->callers.count - 1] : NULL;
}

/* For a call that the top one makes: its name, if that lies in the innermost span. */
static const char *caller_in_span(const struct cst_open_calls *open)
{
    return open->callers.count > cst_innermost_span(open)->depth ? top_of(open)->name : NULL;
}

void cst_begin_call(struct cst_open_calls *open, const struct cst_call_event *call, bool has_span)
{
    const struct cst_routine *routine = call->routine;

    if (open->exceptions && call->exception)
        innermost_exception(open)->handler =
            routine->function && !routine->kernel_part ? routine : NULL;
    else if (open->exceptions)
        identify_exception(open, routine, top_of(open), call->indirect);
    if (has_span)
        cst_begin_span(open, (struct cst_open_span){ 0 });
    /* A part names the caller of its first call to begin. */
    if (open->spans.count && !call->interrupted)
        add_part(open, (struct cst_part){ .name = routine->name, .caller = caller_in_span(open) });
    CST_APPEND(open->callers, routine);
    if (call->interrupted)
        move_beneath_exceptions(open, call->interrupted);
}

bool cst_end_call(struct cst_open_calls *open, const struct cst_call_event *call)
{
    const struct cst_open_span *span = cst_innermost_span(open);

    open->callers.count--;
    if (!span)
        return false;
    add_part(open, (struct cst_part){ .name = call->routine->name,
                                      .caller = caller_in_span(open),
                                      .count = call->entered,
                                      .instructions = call->own });
    return span->depth == open->callers.count && !span->is_traced_exception;
}

void cst_add_brief_calls(struct cst_open_calls *open, const struct cst_stack_shared *shared,
                         const struct cst_leg_call *call, const struct cst_leg_call *end)
{
    struct {
        const struct cst_routine *routine;
        size_t part; /* its index in the ledger */
    } callers[CST_DEEPEST_LEG];
    struct cst_ledger *ledger = &open->ledger;
    size_t account = cst_innermost_span(open)->account;
    unsigned first_depth = call->depth;

    callers[first_depth - 1].routine = top_of(open);
    for (; call < end; call++) {
        const struct cst_routine *routine = cst_routine_called(shared, call);
        const struct cst_routine *caller = callers[call->depth - 1].routine;
        bool is_inner = call->depth > first_depth;
        uint32_t instructions = call->end - call->start;
        struct cst_part *part = cst_ledger_obtain(ledger, account, routine->name, CST_PART_FUNCTION,
                                                  is_inner ? caller->name : caller_in_span(open));

        part->count += call->entered;
        part->instructions += instructions;
        if (is_inner)
            ledger->parts.at[callers[call->depth - 1].part].instructions -= instructions;
        callers[call->depth].routine = routine;
        callers[call->depth].part = (size_t)(part - ledger->parts.at);
        if (open->exceptions)
            identify_exception(open, routine, caller, call->indirect);
    }
}

void cst_open_calls_free(struct cst_open_calls *open)
{
    free(open->callers.at);
    free(open->spans.at);
    cst_ledger_free(&open->ledger);
}

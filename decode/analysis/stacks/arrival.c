#include "decode/analysis/stacks/arrival.h"

#include "decode/analysis/stacks/transfer.h"
#include "decode/program/code/spaces.h"

enum {
    LONGEST_INSTRUCTION = 4,
};

/* NULL if there is none. */
static struct cst_interruption *last_interruption(const struct cst_stack *stack)
{
    size_t count = stack->interruptions.count;

    return count ? &stack->interruptions.at[count - 1] : NULL;
}

/* Linux resumes one instruction early to restart a system call, and one late after emulating it. */
static bool resumes_at(uint64_t expected, uint64_t address)
{
    return expected != CST_NO_ADDRESS &&
           expected + LONGEST_INSTRUCTION - address <= 2 * LONGEST_INSTRUCTION;
}

static void push_unknown(struct cst_stack *stack, enum cst_origin origin, uint64_t return_address)
{
    cst_stack_push(stack, stack->shared->routines->unknown, origin, return_address, false);
}

/* ---- Returns from exceptions ---- */

/*
 * A signal trampoline's system call goes back to what the signal interrupted. Pops its frames if
 * that is what has happened, and returns the address that is then expected.
 */
static uint64_t follow_sigreturn(struct cst_stack *stack, struct cst_arrival to,
                                 const struct cst_interruption *ended)
{
    enum cst_exception_kind kind = ended->exception.kind;

    if (resumes_at(ended->address, to.address) || kind == CST_EXCEPTION_INTERRUPT ||
        kind == CST_EXCEPTION_FAULT)
        return ended->address;

    size_t depth = cst_tail_call_base(stack);
    const struct cst_frame *frame = &stack->frames.at[depth];

    /* Any function that unknown code has called may be the trampoline. */
    if (frame->origin != CST_BY_SIGRETURN && !cst_has_unknown_caller(stack, depth))
        return ended->address;

    uint64_t expected = frame->return_address;

    cst_stack_cut(stack, depth, true);
    return expected;
}

/* The exception returned to code that is filtered out, or a signal handler there was run. */
static void resume_unseen(struct cst_stack *stack, struct cst_arrival to,
                          const struct cst_interruption *ended)
{
    struct cst_place nowhere = { 0 };

    if (ended->at_entry)
        cst_follow_jump(stack, (struct cst_arrival){ &nowhere, NULL, ended->address });
    else if (!cst_is_unknown(cst_top_of(stack)))
        push_unknown(stack, CST_FOUND, ended->address);
    cst_leave_unknown(stack, to);
}

/* Back from an exception, but perhaps not to the instruction that it interrupted. */
static void resume_at(struct cst_stack *stack, struct cst_arrival to,
                      const struct cst_interruption *ended)
{
    uint64_t expected = cst_is_at_floor(stack) ? 0 : follow_sigreturn(stack, to, ended);

    if (cst_is_at_floor(stack)) {
        cst_stack_restart(stack, to);
        return;
    }

    const struct cst_frame *top = cst_top_of(stack);
    bool in_place = resumes_at(expected, to.address);
    bool known = expected != CST_NO_ADDRESS;

    if (ended->at_entry && stack->silence && top->return_address == to.address)
        stack->blind_spot = CST_MAX(stack->blind_spot, CST_FILTERED_CODE);

    enum cst_blind_spot blind_spot = stack->silence ? stack->blind_spot : CST_ONLY_OTHER_LEVELS;

    if (!in_place && blind_spot == CST_ANY_CODE)
        cst_stack_restart(stack, to); /* NOLINT(bugprone-branch-clone): the order decides */
    else if (cst_is_unknown(top) && (in_place || !known))
        cst_leave_unknown(stack, to);
    else if (!in_place && blind_spot == CST_FILTERED_CODE)
        resume_unseen(stack, to, ended);
    else if (!in_place && known && cst_may_be_entry(to.place) && stack->level == 0 &&
             stack->track->tid >= 0)
        cst_stack_enter(stack, to, CST_BY_SIGNAL, expected);
    else if (in_place || (cst_frame_holds(top, to) && !cst_may_be_entry(to.place)))
        cst_follow_jump(stack, to);
    else
        cst_stack_restart(stack, to);
}

/* Whether the frames beneath the handler's may not be the ones that now go on. */
static bool has_lost_sight(const struct cst_stack *stack, int8_t level)
{
    const struct cst_interruption *last = last_interruption(stack);

    if (!last)
        return false;
    /* The handler has switched tasks, and the trace has no thread IDs to show it. */
    if (!cst_is_at_floor(stack) && cst_top_of(stack)->doubts & CST_REPLACED_SP)
        return true;
    if (!stack->silence)
        return false;
    /* It went to a level that is not traced, so this is a new exception from an unknown place. */
    if (level >= stack->level && last->level < stack->level)
        return true;
    /* It may have slept, run elsewhere, and come back in another call from the same place. */
    return stack->on_unseen_cpus && last->exception.kind == CST_EXCEPTION_CALL;
}

static void follow_resumption(struct cst_stack *stack, struct cst_arrival to, int8_t level)
{
    /* One return can end several exceptions, as when a hypervisor goes straight to user code. */
    while (stack->interruptions.count > 1 && level >= 0 && last_interruption(stack)->level > level)
        cst_stack_resume(stack);
    if (has_lost_sight(stack, level))
        cst_stack_forget(stack);

    const struct cst_interruption *last = last_interruption(stack);

    cst_stack_cut(stack, cst_floor_of(stack), true);
    if (!last || (last->level >= 0 && last->level < level)) {
        stack->level = level;
        cst_stack_restart(stack, to);
        return;
    }
    cst_stack_resume(stack);
    stack->level = level >= 0 ? level : last->level;
    resume_at(stack, to, last);
}

/* ---- Exceptions ---- */

void cst_stack_interrupt(struct cst_stack *stack, struct cst_interruption interruption)
{
    interruption.depth = stack->frames.count;
    interruption.level = stack->level;
    interruption.start = stack->spent;
    interruption.frame_level = cst_announced_level(stack);
    CST_APPEND(stack->interruptions, interruption);
    stack->transfer = CST_TRAPPING;
    CST_TELL_OBSERVERS(stack, interrupt, last_interruption(stack));
}

void cst_stack_tail_chain(struct cst_stack *stack, struct cst_exception exception, bool selected)
{
    struct cst_interruption next = { .address = CST_NO_ADDRESS, .level = -1 };
    int8_t level = stack->level;

    if (!cst_is_at_floor(stack) && cst_top_of(stack)->doubts & CST_REPLACED_SP)
        cst_stack_forget(stack);
    if (stack->interruptions.count) {
        next = *last_interruption(stack);
        cst_stack_resume(stack);
    } else { /* the trace began in the first handler, so what that interrupted is unknown */
        cst_stack_cut(stack, 0, true);
        push_unknown(stack, CST_FOUND, CST_NO_ADDRESS);
        level = -1;
    }
    next.exception = exception;
    next.selected = selected;
    next.tail_chained = true;
    stack->level = next.level;
    cst_stack_interrupt(stack, next);
    stack->level = level;
    stack->silence = CST_TRACED;
}

static void follow_exception(struct cst_stack *stack, struct cst_arrival to, int8_t level)
{
    bool raised = stack->level >= 0 && level > stack->level;

    if (!raised &&
        (level == 0 || stack->silence || to.address == last_interruption(stack)->address)) {
        follow_resumption(stack, to, level); /* the handler was not traced */
        return;
    }
    stack->level = level;
    if (stack->silence == CST_TRACE_WAS_OFF) { /* the vector is filtered out */
        push_unknown(stack, CST_BY_EXCEPTION, CST_NO_ADDRESS);
        cst_leave_unknown(stack, to);
    } else {
        cst_stack_enter(stack, to, CST_BY_EXCEPTION, CST_NO_ADDRESS);
    }
}

/* Where the trace has not marked an exception or its return, the level or the address shows it. */
static void infer_exception(struct cst_stack *stack, struct cst_arrival to, int8_t level)
{
    const struct cst_interruption *last = last_interruption(stack);
    bool levels_known = level >= 0 && stack->level >= 0;

    if (levels_known && level > stack->level) {
        if (stack->transfer != CST_TRAPPING)
            cst_stack_interrupt(stack, (struct cst_interruption){
                                           .address = stack->next,
                                           .exception = { "exception", CST_EXCEPTION_OTHER } });
    } else if ((levels_known && level < stack->level) ||
               (stack->transfer == CST_EMERGING && last && last->address == to.address)) {
        stack->transfer = CST_RESUMING;
    }
}

/* ---- Trace that was off ---- */

/* Whether the last instruction may have led out of an address filter's range. */
static bool left_function(const struct cst_stack *stack)
{
    if (stack->transfer != CST_GOING_ON)
        return true;
    if (!cst_has_jumped(stack))
        return false;

    struct cst_place next =
        cst_place_at(stack->shared->routines, stack->last.load->mapping, stack->next);

    return !cst_is_named(&next) || next.function != cst_top_of(stack)->routine->function;
}

/* Completes the last branch, whose target was not traced, with an unknown frame. */
static void enter_filtered_code(struct cst_stack *stack)
{
    struct cst_routines *routines = stack->shared->routines;
    struct cst_place nowhere = { 0 }, callee = { 0 };

    if (stack->next != CST_NO_ADDRESS)
        callee = cst_place_at(routines, stack->last.load->mapping, stack->next);
    stack->blind_spot = CST_FILTERED_CODE;
    cst_follow_branch(stack, (struct cst_arrival){ &nowhere, NULL, CST_UNSEEN_ADDRESS });
    if (cst_routine_of(routines, &callee)->role == CST_NEVER_RETURNS)
        cst_top_of(stack)->doubts |= CST_NEVER_RETURN;
    stack->transfer = CST_EMERGING;
    stack->next = CST_NO_ADDRESS;
}

/* Trace went off after a branch or in mid-function, not at an exception, and resumes at `to`. */
static void follow_silence(struct cst_stack *stack, struct cst_arrival to)
{
    bool by_filter = stack->blind_spot == CST_FILTERED_CODE ||
                     (stack->blind_spot < CST_FILTERED_CODE && stack->silence == CST_TRACE_WAS_OFF);

    if (stack->blind_spot == CST_ANY_CODE && stack->silence == CST_TRACE_WAS_OFF) {
        cst_stack_forget(stack);
    } else if (stack->transfer == CST_EMERGING || to.address == stack->next ||
               (stack->transfer == CST_RETURNING &&
                to.address == cst_top_of(stack)->return_address)) {
        return;
    } else if (by_filter && left_function(stack)) {
        enter_filtered_code(stack);
    } else {
        /* An address filter does not do that, and the recording need not tell of its settings. */
        if (stack->silence == CST_TRACE_WAS_OFF && !stack->shared->knows_ranges)
            stack->blind_spot = CST_ANY_CODE;
        cst_stack_forget(stack);
    }
}

/* ---- Arriving ---- */

/* A stripped glibc has no name for its clone3, so it is known by the instructions before `to`. */
static bool follows_clone3(struct cst_program *program, struct cst_arrival to)
{
    /* mov x8, #435; svc #0 */
    static const uint8_t call[] = { 0x68, 0x36, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 };

    if (!to.mapping)
        return false;

    struct cst_bytes code = cst_mapping_bytes(program, to.mapping);
    uint64_t offset = to.address - to.mapping->start;

    return offset >= sizeof call && offset <= code.size &&
           !memcmp(code.at + offset - sizeof call, call, sizeof call);
}

/* Whether `to` is the first instruction of the thread or its program. */
static bool is_start(const struct cst_stack *stack, struct cst_arrival to)
{
    const struct cst_thread *life = stack->life;
    bool sees_all = !stack->losses && !stack->blind_spot;

    if (life->space && life->space->entry == to.address)
        return true;
    if (life->by_exec)
        return sees_all;
    /* A forked process, unlike a new thread, starts with its parent's callers. */
    return life->tid != life->pid && life->born && !stack->losses &&
           (cst_routine_of(stack->shared->routines, to.place)->role == CST_STARTS_THREAD ||
            follows_clone3(stack->shared->routines->program, to));
}

void cst_stack_arrive(struct cst_stack *stack, struct cst_arrival to, int8_t level)
{
    if (stack->new_program && level == 0) {
        stack->new_program = false;
        cst_stack_cut(stack, 0, true);
        stack->transfer = CST_GOING_ON;
        cst_stack_forget(stack);
        if (is_start(stack, to))
            stack->transfer = CST_STARTING;
    }
    if (stack->frames.count >= CST_MAX_DEPTH)
        cst_stack_forget(stack);
    if (stack->silence && stack->transfer != CST_TRAPPING && stack->transfer != CST_RESUMING &&
        !cst_is_at_floor(stack))
        follow_silence(stack, to);
    infer_exception(stack, to, level);
    if (stack->transfer == CST_TRAPPING) {
        follow_exception(stack, to, level);
    } else if (stack->transfer == CST_RESUMING) {
        follow_resumption(stack, to, level);
    } else {
        if (level >= 0)
            stack->level = level;
        cst_follow_branch(stack, to);
    }
    stack->transfer = to.place->function ? CST_GOING_ON : CST_EMERGING;
    stack->silence = CST_TRACED;
}

#include "decode/flow/transfer.h"

#include "decode/flow/stacks.h"

enum {
    /* A search that finds nothing unwinds nothing, so a deep stack must not make it slow. */
    SEARCH_LIMIT = 256,
    /* To restart a system call, Linux resumes one instruction early. */
    LONGEST_INSTRUCTION = 4,
};

/* Where execution has come to. */
struct target {
    struct cst_place *place;
    uint64_t address;
};

/* The frame that called setjmp. */
struct jump_buffer {
    size_t depth;
    uint64_t serial;
};

static struct cst_frame *push(struct cst_stack *stack, struct target to, enum cst_origin origin,
                              uint64_t return_address)
{
    const struct cst_routine *routine = cst_routine_of(stack->stacks->routines, to.place);

    return cst_stack_push(stack, routine, origin, return_address);
}

/* Only an exception's return reaches the frames beneath this depth. */
static size_t floor_of(const struct cst_stack *stack)
{
    size_t count = stack->interruptions.count;

    return count ? stack->interruptions.at[count - 1].depth : 0;
}

static bool is_bare(const struct cst_stack *stack)
{
    return stack->frames.count == floor_of(stack);
}

static bool is_unknown(const struct cst_frame *frame)
{
    return !frame->routine->function;
}

static bool runs(const struct cst_frame *frame, struct target to)
{
    return frame->routine->function == to.place->function;
}

/* The depth of the frame that the top one was reached from by tail calls, or else its own. */
static size_t chain_base(const struct cst_stack *stack)
{
    size_t depth = stack->frames.count - 1;

    while (stack->frames.at[depth].origin == CST_BY_JUMP)
        depth--;
    return depth;
}

/* Starts again at `to`, with unknown callers. */
static void restart(struct cst_stack *stack, struct target to)
{
    cst_stack_cut(stack, floor_of(stack), false);
    cst_stack_push(stack, stack->stacks->routines->unknown, CST_FOUND, CST_NO_ADDRESS);
    if (to.place->function)
        push(stack, to, CST_FOUND, CST_NO_ADDRESS)->entered = cst_is_entry(to.place);
}

void cst_stack_forget(struct cst_stack *stack)
{
    cst_stack_cut(stack, 0, false);
    stack->interruptions.count = 0;
    stack->last.block = NULL;
    stack->next = CST_NO_ADDRESS;
    stack->transfer = CST_GOING_ON;
    stack->level = -1;
}

static void note_setjmp(struct cst_stack *stack)
{
    size_t depth = chain_base(stack);

    if (depth) {
        struct jump_buffer *buffer = cst_table_obtain(
            &stack->jump_buffers, cst_top_of(stack)->return_address, 0, sizeof *buffer);

        *buffer = (struct jump_buffer){ depth, stack->frames.at[depth - 1].serial };
    }
}

/* How many frames are left if `to` is where a setjmp returned, in a frame still there; else 0. */
static size_t depth_at_setjmp(const struct cst_stack *stack, struct target to)
{
    const struct jump_buffer *buffer = cst_table_get(&stack->jump_buffers, to.address, 0);
    bool alive = buffer && buffer->depth <= stack->frames.count &&
                 buffer->depth > floor_of(stack) &&
                 stack->frames.at[buffer->depth - 1].serial == buffer->serial;

    return alive ? buffer->depth : 0;
}

/* How many frames are left if `to` lies in one of the lowest `count`; 0 if it is in none. */
static size_t depth_holding(const struct cst_stack *stack, size_t count, struct target to,
                            size_t limit)
{
    size_t depth = depth_at_setjmp(stack, to), floor = floor_of(stack);
    bool named = to.place->function && !to.place->function->unnamed && to.place->offset;

    if (depth)
        return depth;
    for (depth = count; depth > floor && count - depth < limit; depth--) {
        const struct cst_frame *frame = &stack->frames.at[depth - 1];

        if (named && runs(frame, to))
            return depth;
        if (frame->return_address == to.address && frame->origin == CST_BY_CALL)
            return depth - 1;
    }
    return 0;
}

static void follow_call(struct cst_stack *stack, struct target to)
{
    const struct cst_function *function = to.place->function;

    if (cst_call_only_skips(stack, to.address) && function && !function->unnamed &&
        runs(cst_top_of(stack), to))
        return;
    if (push(stack, to, CST_BY_CALL, cst_address_after(stack->last))->routine->saves_stack)
        note_setjmp(stack);
}

/* A jump, or a fall, from one function into another. */
static void follow_tail_call(struct cst_stack *stack, struct target to)
{
    const struct cst_routine *routine = cst_routine_of(stack->stacks->routines, to.place);
    struct cst_frame *top = cst_top_of(stack);
    struct cst_frame *replaced = top->routine->passes_on ? top : NULL;
    bool at_entry = !routine->function || routine->function->unnamed || !to.place->offset;

    /* The loader's resolver has no symbol where the loader is stripped. */
    if (top->routine->binds_lazily && routine->function)
        stack->stacks->routines->list.at[routine->id]->passes_on = true;

    /* Functions that jump to one another in a loop must not deepen the stack. */
    for (struct cst_frame *frame = top; top - frame < SEARCH_LIMIT; frame--) {
        if (frame->routine == routine && !at_entry) {
            cst_stack_cut(stack, cst_depth_of(stack, frame) + 1, true);
            return;
        }
        if (frame->routine == routine || top - frame == SEARCH_LIMIT - 1) {
            replaced = frame;
            break;
        }
        if (frame->origin != CST_BY_JUMP)
            break;
    }

    struct cst_frame old = replaced ? *replaced : *top;

    if (replaced)
        cst_stack_cut(stack, cst_depth_of(stack, replaced), true);
    if (!replaced)
        old.origin = CST_BY_JUMP;
    top = push(stack, to, old.origin == CST_REVEALED ? CST_FOUND : old.origin, old.return_address);
    top->entered = at_entry && routine->function;
    if (replaced)
        top->from = old.from;
    if (routine->saves_stack)
        note_setjmp(stack);
}

/* Makes the top frame the one for `to`, which no call or return explains. */
static void settle(struct cst_stack *stack, struct target to)
{
    if (is_bare(stack))
        restart(stack, to);
    else if (!runs(cst_top_of(stack), to))
        follow_tail_call(stack, to);
}

static void unwind(struct cst_stack *stack, size_t depth, struct target to)
{
    cst_stack_cut(stack, depth, true);
    settle(stack, to);
}

/* The top frame is unknown, and has called or returned to code that is not. */
static void leave_unknown(struct cst_stack *stack, struct target to, bool by_return)
{
    struct cst_frame *top = cst_top_of(stack);

    if (!to.place->function)
        return;
    if (top->return_address == to.address) {
        unwind(stack, chain_base(stack), to);
    } else if (cst_is_entry(to.place)) {
        push(stack, to, CST_BY_CALL, CST_NO_ADDRESS)->from.block = NULL;
    } else if (depth_at_setjmp(stack, to)) {
        unwind(stack, depth_at_setjmp(stack, to), to);
    } else if (depth_holding(stack, stack->frames.count, to, SEARCH_LIMIT)) {
        restart(stack, to); /* it may be that frame, or another call of its function */
    } else if (by_return && stack->frames.count == 1) {
        top = push(stack, to, CST_REVEALED, CST_NO_ADDRESS);
        top->start = top[-1].start;
        top->callees = top[-1].callees;
        top[-1].callees = (struct cst_cost){ 0 };
        if (stack->announced)
            cst_stack_announce(stack);
    } else {
        push(stack, to, CST_FOUND, CST_NO_ADDRESS);
    }
}

static void follow_return(struct cst_stack *stack, struct target to)
{
    size_t base = chain_base(stack);
    const struct cst_frame *frame = &stack->frames.at[base];
    uint64_t return_address = frame->return_address;
    bool switches = cst_top_of(stack)->routine->switches_stack;

    if (return_address == to.address) {
        unwind(stack, base, to);
    } else if (frame->origin == CST_BY_SIGNAL && !switches) {
        cst_stack_cut(stack, base, true);
        push(stack, to, CST_BY_SIGRETURN, return_address);
    } else if (return_address == CST_NO_ADDRESS && base > floor_of(stack) && !switches &&
               is_unknown(frame - 1)) {
        cst_stack_cut(stack, base, true);
        leave_unknown(stack, to, true);
    } else {
        /* The search is long, but either way it is paid for by the frames that go. */
        size_t depth = depth_holding(stack, stack->frames.count - 1, to, SIZE_MAX);

        if (depth)
            unwind(stack, depth, to);
        else if (!switches && frame->origin == CST_BY_EXCEPTION)
            settle(stack, to); /* the kernel's entry trampoline jumps by a return */
        else
            restart(stack, to);
    }
}

static void follow_indirect_jump(struct cst_stack *stack, struct target to)
{
    const struct cst_frame *top = cst_top_of(stack);
    bool switches = top->routine->switches_stack;

    if (top->return_address == to.address) {
        unwind(stack, chain_base(stack), to);
        return;
    }
    if (cst_is_entry(to.place) && !switches) {
        settle(stack, to);
        return;
    }

    size_t depth = depth_at_setjmp(stack, to);

    if (!depth && !runs(top, to))
        depth = depth_holding(stack, stack->frames.count, to, switches ? SIZE_MAX : SEARCH_LIMIT);
    if (depth)
        unwind(stack, depth, to);
    else if (switches && !runs(top, to))
        restart(stack, to);
    else
        settle(stack, to);
}

static bool resumes_at(uint64_t expected, uint64_t address)
{
    return expected != CST_NO_ADDRESS && expected - address <= LONGEST_INSTRUCTION;
}

/* Back from an exception, but perhaps not to the instruction that it interrupted. */
static void resume_at(struct cst_stack *stack, struct target to,
                      const struct cst_interruption *ended)
{
    enum cst_exception_kind kind = ended->exception.kind;
    uint64_t expected = ended->address;

    /* A trampoline's system call goes back to what the signal interrupted. */
    if (!is_bare(stack) && !resumes_at(expected, to.address) && kind != CST_EXCEPTION_INTERRUPT &&
        kind != CST_EXCEPTION_FAULT &&
        stack->frames.at[chain_base(stack)].origin == CST_BY_SIGRETURN) {
        expected = cst_top_of(stack)->return_address;
        cst_stack_cut(stack, chain_base(stack), true);
    }
    if (is_bare(stack)) {
        restart(stack, to);
        return;
    }

    const struct cst_function *function = to.place->function;
    bool may_be_entry = !function || function->unnamed || !to.place->offset;
    bool in_place = resumes_at(expected, to.address);

    if (!in_place && may_be_entry && expected != CST_NO_ADDRESS && stack->level == 0 &&
        stack->track->tid >= 0)
        push(stack, to, CST_BY_SIGNAL, expected);
    else if (is_unknown(cst_top_of(stack)) && (in_place || expected == CST_NO_ADDRESS))
        leave_unknown(stack, to, false);
    else if (in_place || (runs(cst_top_of(stack), to) && !may_be_entry))
        settle(stack, to);
    else
        restart(stack, to);
}

static void follow_resumption(struct cst_stack *stack, struct target to, int8_t level)
{
    /* One return can end several exceptions, as when a hypervisor goes straight to user code. */
    while (stack->interruptions.count > 1 && level >= 0 &&
           stack->interruptions.at[stack->interruptions.count - 1].level > level)
        stack->interruptions.count--;

    /* If it went to a level that is not traced, this is a new exception from who knows where. */
    if (stack->untraced && level >= stack->level && stack->interruptions.count &&
        stack->interruptions.at[stack->interruptions.count - 1].level < stack->level)
        cst_stack_forget(stack);

    const struct cst_interruption *last =
        stack->interruptions.count ? &stack->interruptions.at[stack->interruptions.count - 1]
                                   : NULL;

    cst_stack_cut(stack, floor_of(stack), true);
    if (!last || (last->level >= 0 && last->level < level)) {
        stack->level = level;
        restart(stack, to);
        return;
    }
    stack->interruptions.count--;
    stack->level = level >= 0 ? level : last->level;
    resume_at(stack, to, last);
}

void cst_stack_interrupt(struct cst_stack *stack, struct cst_exception exception, uint64_t address,
                         const struct cst_mapping *mapping)
{
    CST_APPEND(stack->interruptions, (struct cst_interruption){ stack->frames.count, address,
                                                                mapping, exception, stack->level });
    stack->transfer = CST_TRAPPING;
    stack->untraced = false;
}

static void follow_exception(struct cst_stack *stack, struct target to, int8_t level)
{
    uint64_t expected = stack->interruptions.at[stack->interruptions.count - 1].address;
    bool raised = stack->level >= 0 && level > stack->level;

    if (raised || (level != 0 && !stack->untraced && to.address != expected)) {
        stack->level = level;
        push(stack, to, CST_BY_EXCEPTION, CST_NO_ADDRESS);
    } else {
        follow_resumption(stack, to, level); /* the handler was not traced */
    }
}

/* Trace was off. The stack stands only if it resumes where the code says that it must. */
static void follow_silence(struct cst_stack *stack, struct target to)
{
    bool calling = stack->transfer == CST_CALLING;

    if (calling && to.address == stack->next)
        follow_call(stack, to);
    else if (to.address == (calling ? cst_address_after(stack->last) : stack->next))
        settle(stack, to);
    else if (to.address == cst_top_of(stack)->return_address)
        unwind(stack, chain_base(stack), to);
    else
        restart(stack, to);
}

/* A change of level shows an exception or its return, where the trace has not marked one. */
static void infer_transfer(struct cst_stack *stack, int8_t level)
{
    if (level < 0 || stack->level < 0 || level == stack->level)
        return;
    if (level < stack->level)
        stack->transfer = CST_RESUMING;
    else if (stack->transfer != CST_TRAPPING)
        cst_stack_interrupt(stack, (struct cst_exception){ "exception", CST_EXCEPTION_OTHER },
                            stack->next, NULL);
}

static void follow(struct cst_stack *stack, struct target to, int8_t level)
{
    if (stack->transfer == CST_TRAPPING) {
        follow_exception(stack, to, level);
        return;
    }
    if (stack->transfer == CST_RESUMING) {
        follow_resumption(stack, to, level);
        return;
    }
    if (level >= 0)
        stack->level = level;
    if (stack->transfer == CST_STARTING)
        push(stack, to, CST_BY_START, CST_NO_ADDRESS)->entered = cst_is_entry(to.place);
    else if (is_bare(stack))
        restart(stack, to);
    else if (stack->untraced)
        follow_silence(stack, to);
    else if (stack->transfer == CST_CALLING)
        follow_call(stack, to);
    else if (stack->transfer == CST_RETURNING)
        follow_return(stack, to);
    else if (stack->transfer == CST_JUMPING)
        follow_indirect_jump(stack, to);
    else if (stack->transfer == CST_EMERGING)
        leave_unknown(stack, to, false);
    else
        settle(stack, to);
}

void cst_stack_arrive(struct cst_stack *stack, struct cst_place *place, uint64_t address,
                      int8_t level)
{
    if (stack->frames.count >= CST_MAX_DEPTH)
        cst_stack_forget(stack);
    infer_transfer(stack, level);
    follow(stack, (struct target){ place, address }, level);
    stack->transfer = place->function ? CST_GOING_ON : CST_EMERGING;
    stack->untraced = false;
}

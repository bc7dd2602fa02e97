#include "decode/flow/stacks.h"

struct cst_frame *cst_stack_push(struct cst_stack *stack, const struct cst_routine *routine,
                                 enum cst_origin origin, uint64_t return_address)
{
    CST_RESERVE(stack->frames, stack->frames.count + 1);

    struct cst_frame *frame = &stack->frames.at[stack->frames.count++];

    frame->routine = routine;
    frame->return_address = return_address;
    frame->from = origin < CST_BY_SIGRETURN ? stack->last : (struct cst_run){ 0 };
    frame->serial = ++stack->serial;
    frame->start = stack->spent;
    frame->callees = (struct cst_cost){ 0 };
    frame->origin = (uint8_t)origin;
    frame->entered = origin < CST_FOUND && routine->function;
    return frame;
}

static void report_leaving(struct cst_stack *stack, size_t depth, bool returned)
{
    struct cst_stacks *stacks = stack->stacks;

    while (stack->announced > depth) {
        struct cst_frame *frame = &stack->frames.at[--stack->announced];

        for (unsigned i = 0; i < stacks->observer_count; i++)
            if (stacks->observers[i]->leave)
                stacks->observers[i]->leave(stacks->observers[i], stack, frame, returned);
        if (stack->announced) {
            struct cst_cost total = cst_total_of(stack, frame);

            frame[-1].callees.instructions += total.instructions;
            frame[-1].callees.cycles += total.cycles;
        }
    }
}

void cst_stack_cut(struct cst_stack *stack, size_t depth, bool returned)
{
    report_leaving(stack, depth, returned);
    stack->frames.count = depth;
}

void cst_stack_announce(struct cst_stack *stack)
{
    struct cst_stacks *stacks = stack->stacks;

    while (stack->announced < stack->frames.count) {
        struct cst_frame *frame = &stack->frames.at[stack->announced++];

        for (unsigned i = 0; i < stacks->observer_count; i++)
            if (stacks->observers[i]->enter)
                stacks->observers[i]->enter(stacks->observers[i], stack, frame);
    }
}

void cst_stack_finish(struct cst_stack *stack)
{
    report_leaving(stack, 0, false);
}

/* The rules by which calls, returns, jumps and exceptions move a call stack. */
#ifndef CST_FLOW_TRANSFER_H
#define CST_FLOW_TRANSFER_H

#include "decode/flow/stack.h"

/*
 * Execution has come to `address`, at `place` and exception `level` (-1 if unknown), by the
 * stack's `transfer`. Afterwards the top frame is the one that runs there.
 */
void cst_stack_arrive(struct cst_stack *stack, struct cst_place *place, uint64_t address,
                      int8_t level);

/* Such a call may only be there to read the PC, or to prime the return predictor. */
static inline bool cst_call_only_skips(const struct cst_stack *stack, uint64_t address)
{
    return address - cst_address_after(stack->last) <= sizeof(uint32_t);
}

/* A short cut for cst_stack_arrive at an unchanged level: plain calls and returns, or else false.
 */
static inline bool cst_stack_step(struct cst_stack *stack, const struct cst_place *place,
                                  uint64_t address)
{
    size_t depth = stack->frames.count;

    if (stack->untraced || stack->new_program || depth - 1 >= CST_MAX_DEPTH - 1)
        return false;

    const struct cst_frame *top = cst_top_of(stack);

    if (stack->transfer == CST_CALLING && place->routine && !place->routine->saves_stack &&
        !cst_call_only_skips(stack, address))
        cst_stack_push(stack, place->routine, CST_BY_CALL, cst_address_after(stack->last));
    else if (stack->transfer == CST_RETURNING && top->origin == CST_BY_CALL &&
             top->return_address == address && top[-1].routine->function == place->function)
        cst_stack_cut(stack, depth - 1, true);
    else
        return false;
    return true;
}

/* The top frame is interrupted. */
void cst_stack_interrupt(struct cst_stack *stack, struct cst_exception exception, uint64_t address,
                         const struct cst_mapping *mapping);

/* Trace was lost: nothing is known of the stack any more. */
void cst_stack_forget(struct cst_stack *stack);

#endif

#include "decode/analysis/stacks/exceptions.h"

#include "decode/analysis/stacks/arrival.h"

void cst_walk_exception(struct cst_stack *stack, const struct cst_batch *batch,
                        const struct cst_event *event, bool selected)
{
    bool has_address = event->code & CST_EXCEPTION_HAS_ADDRESS;
    struct cst_interruption interruption = {
        .address = has_address ? event->address : stack->next,
        .mapping = event->mapping,
        .exception = cst_exception_of(batch->source, event->number),
        .selected = selected,
    };

    if (event->code & CST_EXCEPTION_TAIL_CHAINED) {
        cst_stack_tail_chain(stack, interruption.exception, selected);
        return;
    }
    /*
     * The address completes the branch before it: a call may fault on its first instruction. That
     * of a system call tells nothing new, and may lie past the end of the function.
     */
    bool tells_nothing =
        stack->transfer == CST_EMERGING || (stack->transfer == CST_GOING_ON && stack->last.block &&
                                            interruption.exception.kind == CST_EXCEPTION_CALL);

    if (has_address && (!tells_nothing || stack->silence)) {
        struct cst_place place = { 0 };
        struct cst_arrival to = { &place, event->mapping, event->address };
        uint64_t serial = stack->serial;
        /* Straight after an exception return, the context is still the handler's. */
        bool stale = stack->transfer == CST_RESUMING && batch->context.level == stack->level;

        /* A caller that a filter leaves out would be named, and never seen to return. */
        if (stack->blind_spot != CST_FILTERED_CODE || stack->transfer != CST_RETURNING ||
            stack->silence || cst_top_of(stack)->return_address == event->address)
            place = cst_place_at(stack->shared->routines, event->mapping, event->address);
        cst_stack_arrive(stack, to, stale ? -1 : batch->context.level);
        interruption.at_entry = stack->serial != serial;
    }
    if (stack->interruptions.count >= CST_MAX_DEPTH)
        cst_stack_forget(stack);
    if (interruption.exception.kind == CST_EXCEPTION_CALL &&
        !stack->shared->traits[batch->source->index].m_profile)
        interruption.system_call =
            batch->context.level > 0 ? "[hvc or smc]" : cst_trail_system_call(stack->trails);
    stack->silence = CST_TRACED;
    cst_stack_interrupt(stack, interruption);
}

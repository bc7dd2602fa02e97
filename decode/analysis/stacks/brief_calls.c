#include "decode/analysis/stacks/brief_calls.h"

#include "decode/analysis/stacks/call_order.h"

void cst_unfold_brief_calls(struct cst_timed_calls *calls, const struct cst_call_event *event,
                            const struct cst_brief_calls *brief)
{
    struct cst_call_event one = *event;
    struct cst_moment start = event->at;
    struct cst_call_order order;

    cst_order_calls(&order, brief->at, brief->count);
    for (const struct cst_leg_call *call; (call = cst_next_in_order(&order));) {
        one.level = event->level + (uint32_t)order.depth;
        if (!cst_level_is_shown(one.level, calls->depth_limit))
            continue;
        one.type = order.begins ? CST_CALL_BEGINS : CST_CALL_ENDS;
        one.routine = cst_routine_called(calls->shared, call);
        one.number = call->number;
        one.position = event->position + call->start - event->total.instructions;
        one.code = call->origin;
        one.entered = call->entered;
        one.indirect = order.begins && call->indirect;
        one.returned = !order.begins;
        one.total.instructions = order.begins ? 0 : call->end - call->start;
        one.total.cycles = order.begins || !brief->cycles ? 0 : brief->cycles[call - brief->at];
        one.own = order.begins ? 0 : one.total.instructions - order.callees;
        if (brief->pace) {
            start.estimate = cst_estimate_at(brief->pace, call->start);
            one.at.estimate =
                order.begins ? start.estimate : cst_estimate_at(brief->pace, call->end);
        }
        calls->take(calls, &one, order.begins ? NULL : &start);
    }
}

/* Goes through listed calls as they ran: to each one's start, and later to its end. */
#ifndef CST_ANALYSIS_STACKS_CALL_ORDER_H
#define CST_ANALYSIS_STACKS_CALL_ORDER_H

#include "decode/analysis/stacks/leg.h"

struct cst_call_order {
    /* Of the call that cst_next_in_order gave last. */
    bool begins;
    size_t depth;     /* how many of the listed calls are open beneath it */
    uint32_t callees; /* at its end: their instructions */

    const struct cst_leg_call *next, *end;
    size_t open_count;
    struct {
        const struct cst_leg_call *call;
        uint32_t callees;
    } open[CST_DEEPEST_LEG];
};

static inline void cst_order_calls(struct cst_call_order *order, const struct cst_leg_call *calls,
                                   size_t count)
{
    order->next = calls;
    order->end = calls + count;
    order->open_count = 0;
}

/* NULL after the last end. */
static inline const struct cst_leg_call *cst_next_in_order(struct cst_call_order *order)
{
    size_t count = order->open_count;
    const struct cst_leg_call *top = count ? order->open[count - 1].call : NULL;

    order->begins = order->next < order->end && (!top || order->next->depth > top->depth);
    if (order->begins) {
        order->depth = order->open_count++;
        order->open[count].callees = 0;
        return order->open[count].call = order->next++;
    }
    if (!top)
        return NULL;
    order->depth = --order->open_count;
    order->callees = order->open[count - 1].callees;
    if (count > 1)
        order->open[count - 2].callees += top->end - top->start;
    return top;
}

#endif

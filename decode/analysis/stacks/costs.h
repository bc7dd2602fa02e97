/* What each routine cost, by itself and with its callees. */
#ifndef CST_ANALYSIS_STACKS_COSTS_H
#define CST_ANALYSIS_STACKS_COSTS_H

#include "decode/analysis/stacks/stacks.h"

struct cst_routine_cost {
    const struct cst_routine *routine; /* NULL if it never ran */
    struct cst_cost self;
    struct cst_cost inclusive; /* what ran under a recursive routine counts once */
    uint64_t calls;
    uint64_t longest; /* instructions in its longest call */

    const struct cst_stack *stack; /* of its latest call */
    struct cst_share *share;       /* that stack's */
};

struct cst_costs {
    struct cst_observer observer;
    CST_LIST(struct cst_routine_cost) routines; /* by routine ID */
    struct cst_table shares;                    /* by stack and routine */
};

/* The sums of instructions are whole once the flow has ended. */
void cst_costs_start(struct cst_costs *costs, struct cst_stacks *stacks);

/* The same, but the cycles are whole too. That needs each call, so it takes longer. */
void cst_costs_start_with_cycles(struct cst_costs *costs, struct cst_stacks *stacks);
void cst_costs_free(struct cst_costs *costs);

#endif

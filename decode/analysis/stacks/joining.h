/* The calling thread's part in a leg: it takes the turns, and passes on the sums and the calls. */
#ifndef CST_ANALYSIS_STACKS_JOINING_H
#define CST_ANALYSIS_STACKS_JOINING_H

#include "decode/analysis/stacks/stack.h"

/* The stack has walked the range ahead of the leg. It goes on to the first pause, or to the end. */
void cst_join_leg(struct cst_stack *stack, const struct cst_leg *leg, bool selected);

/* Goes on to the next pause, or to the end. Does nothing if the stack's leg has ended already. */
void cst_resume_leg(struct cst_stack *stack);

#endif

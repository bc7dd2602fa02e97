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

/* The top frame is interrupted. */
void cst_stack_interrupt(struct cst_stack *stack, struct cst_exception exception, uint64_t address,
                         const struct cst_mapping *mapping);

/* Trace was lost: nothing is known of the stack any more. */
void cst_stack_forget(struct cst_stack *stack);

#endif

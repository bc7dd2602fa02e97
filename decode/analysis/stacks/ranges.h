/* Moves a call stack through ranges of instructions. This is where the time goes. */
#ifndef CST_ANALYSIS_STACKS_RANGES_H
#define CST_ANALYSIS_STACKS_RANGES_H

#include "decode/analysis/stacks/stack.h"

/* Takes `range` and some of the events that follow it, before `end`. Returns the next one. */
const struct cst_event *cst_walk_ranges(struct cst_stack *stack, const struct cst_event *range,
                                        const struct cst_event *end, int8_t level, bool selected);

/* Notes how the last range that ran has ended, for the next to complete. */
void cst_depart(struct cst_stack *stack, const struct cst_event *range);

/* As cst_trail_add, but it also takes the trails of legs. */
void cst_remember_ranges(struct cst_trail *trail, const struct cst_event *first,
                         const struct cst_event *end);

#endif

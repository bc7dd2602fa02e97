/*
 * How a cycle count is shared among the ranges that it covers. A trace unit gives a count only
 * after so many cycles, so only their sum is measured.
 */
#ifndef CST_ANALYSIS_STACKS_CYCLE_SHARES_H
#define CST_ANALYSIS_STACKS_CYCLE_SHARES_H

#include "decode/engine/events.h"

/* What one source's counts and gaps have shown so far. Empty when zeroed. */
struct cst_cycle_history {
    uint64_t threshold;            /* its lowest count so far, or 0 */
    uint64_t cycles, instructions; /* of the counts that covered nothing but ranges */

    /* Since its last count. */
    uint64_t carried; /* cycles that were counted ahead of any range */
    bool began_untraced, has_missing_code;
    bool in_missing_code; /* the caller clears this at each range */
};

struct cst_cycle_share {
    uint64_t cycles; /* of the ranges together */
    double each;     /* of an instruction ahead of the last range, which has the rest */
    uint64_t unseen; /* spent in code that is missing */
};

/* The ranges that it covers have so many `instructions`, and `last` of those are the last one's. */
struct cst_cycle_share cst_share_count(struct cst_cycle_history *history, uint64_t count,
                                       uint64_t instructions, uint64_t last);

/* Returns false if the next count does not cover the ranges before the gap. */
bool cst_count_spans_gap(struct cst_cycle_history *history, enum cst_gap gap);

/* The cycles of its first so many instructions, which are not the last range's. */
static inline uint64_t cst_cycles_of_first(const struct cst_cycle_share *share,
                                           uint64_t instructions)
{
    return (uint64_t)(int64_t)(share->each * (double)(int64_t)instructions + 0.5);
}

#endif

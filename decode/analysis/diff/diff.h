/*
 * Compares two runs: where their paths part, and what each function cost. The runs are read side
 * by side, and only the steps that one has taken ahead of the other are held.
 */
#ifndef CST_ANALYSIS_DIFF_DIFF_H
#define CST_ANALYSIS_DIFF_DIFF_H

#include "decode/analysis/diff/pairing.h"
#include "decode/analysis/stacks/costs.h"

/* A function, with the compiler's copies of it. The arrays are by run. */
struct cst_diff_row {
    const char *name;
    uint64_t own[2], inclusive[2], calls[2];
};

struct cst_diff {
    struct cst_side sides[2];
    struct cst_costs costs[2];
    struct cst_pairing pairing;
    struct cst_comparison comparison;     /* its partings end up in order */
    CST_LIST(struct cst_diff_row *) rows; /* the largest change first */
    struct cst_table rows_by_name;
    uint64_t totals[2];
};

/*
 * Reads both flows, which have given no batch yet, to their ends. Other observers may watch their
 * stacks; with `in_parallel`, they are called on a thread for each run. Returns NULL on
 * failure. The flows must outlive the result.
 */
struct cst_diff *cst_diff_runs(struct cst_flow *const flows[2],
                               const struct cst_selection *selection, bool in_parallel,
                               struct cst_error *err);

/* Accepts NULL. */
void cst_diff_free(struct cst_diff *diff);

#endif

/* Reads one run's flow into a queue of steps for each thread. */
#ifndef CST_ANALYSIS_DIFF_PATHS_H
#define CST_ANALYSIS_DIFF_PATHS_H

#include "decode/analysis/diff/noise.h"
#include "decode/analysis/diff/steps.h"
#include "decode/select/flow.h"

/* A change of the stack, or a leg's steps. It waits until the ranges ahead of it have been read. */
struct cst_stack_change {
    uint64_t position;          /* the thread's instructions before it */
    struct cst_taken_step step; /* index 0 for none */
    bool is_compared;           /* the frame that runs next */
    bool is_doubtful;           /* the frame was not seen to return: the trace may have ended */
    struct cst_step_span span;  /* if it has steps, it is all of the change */
};

struct cst_path {
    const struct cst_track *track;
    CST_LIST(struct cst_taken_step) steps; /* the reader appends, and a comparison takes */
    size_t head;                           /* the first that it has not taken */
    bool is_abandoned;                     /* it takes no more */

    /* The rest is the reader's own. */
    CST_LIST(struct cst_stack_change) changes;
    CST_LIST(struct cst_taken_step) doubtful_steps;
    uint64_t position,
        counted; /* instructions that have been read, and up to the last CST_STEP_COUNT */
    uint64_t losses;
    const struct cst_routine *stub; /* that has just forwarded a call */
    bool is_compared, jumped, has_begun, is_listed;
};

struct cst_paths {
    struct cst_observer observer;
    struct cst_step_reader reader;
    struct cst_flow *flow;
    struct cst_stacks *stacks;
    struct cst_diff_steps steps;
    struct cst_noise noise;
    CST_LIST(struct cst_routine_steps) routines; /* by ID */
    CST_LIST(uint8_t) parts;                     /* scratch: a stack of enum cst_path_part */
    CST_LIST(struct cst_path *) by_track;        /* NULL for one that has not run */
    CST_LIST(struct cst_path *) list; /* those that have steps, in the order of their first */
    const struct cst_path *current;
    uint32_t switches; /* the `amount` of a CST_STEP_SWITCH */
    size_t added;      /* steps, in this call of cst_read_paths */
    bool ended;
};

/* `flow` has given no batch yet. `run` is 0 or 1. */
void cst_paths_start(struct cst_paths *paths, struct cst_flow *flow,
                     const struct cst_selection *selection, unsigned run);
void cst_paths_free(struct cst_paths *paths);

/* The workers add steps too, so hold this to use `steps`, `noise` or the symbols. */
void cst_lock_paths(const struct cst_paths *paths, bool locked);

/* Reads on until about `count` steps have been added, or it has `ended`. */
int cst_read_paths(struct cst_paths *paths, size_t count, struct cst_error *err);

#endif

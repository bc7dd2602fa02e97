/* Follows the stacks of one run, to tell which of each thread's steps are part of its path. */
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
    bool jumped;                /* as for the span */
    uint32_t count;             /* of a span's steps, which take the place of `step` */
    const struct cst_taken_step *steps;
};

struct cst_path {
    const struct cst_track *track;
    CST_LIST(struct cst_stack_change) changes;
    CST_LIST(struct cst_taken_step) doubtful_steps;
    uint64_t position; /* instructions that have been read */
    uint64_t counted;  /* the position of its last CST_STEP_COUNT */
    uint64_t losses;
    size_t spans;            /* among `changes` */
    CST_LIST(uint8_t) parts; /* of the frames of the present leg, if it is read step by step */
    enum cst_path_part part; /* of the top one */
    const struct cst_routine *stub; /* that has just forwarded a call */
    bool is_compared, jumped, has_begun;
};

/* Whoever adds to `steps` or `noise` holds the lock of the stacks. */
struct cst_paths {
    struct cst_observer observer;
    struct cst_step_reader reader;
    struct cst_flow *flow;
    struct cst_stacks *stacks;
    struct cst_diff_steps steps;
    struct cst_noise noise;
    CST_LIST(struct cst_routine_steps) routines; /* by ID */
    CST_LIST(struct cst_path *) by_track;        /* NULL for one that has not run */
    pthread_mutex_t lock;                        /* that one, unless the workers bring their own */
};

/* `flow` has given no batch yet. `run` is 0 or 1. */
void cst_paths_start(struct cst_paths *paths, struct cst_flow *flow,
                     const struct cst_selection *selection, unsigned run);
void cst_paths_free(struct cst_paths *paths);

struct cst_path *cst_path_of(struct cst_paths *paths, const struct cst_track *track);

#endif

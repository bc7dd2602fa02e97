/* What each CPU was last seen to do. */
#ifndef CST_ANALYSIS_STACKS_ACTIVITY_H
#define CST_ANALYSIS_STACKS_ACTIVITY_H

#include "decode/analysis/stacks/trail.h"

/* The last instructions of a source, of any thread. It is kept along with the trails. */
struct cst_activity {
    struct cst_stack_run run;
    struct cst_context context;
    uint64_t ticks;
    const char *until; /* the exception or the gap that has come since; else NULL */
};

/* `ticks` is the source's time at the batch's end. */
void cst_note_activity(struct cst_activity *activity, const struct cst_batch *batch,
                       uint64_t ticks);

#endif

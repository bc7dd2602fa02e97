/*
 * What two builds do not share: the branches of a function whose code has other branches in each,
 * and the calls that one of them has inlined or optimised away.
 */
#ifndef CST_ANALYSIS_DIFF_BUILDS_H
#define CST_ANALYSIS_DIFF_BUILDS_H

#include "decode/analysis/diff/walk.h"

/* Empty when zeroed. */
struct cst_builds {
    struct cst_table families;
    struct cst_table verdicts;      /* on calls */
    size_t marks;                   /* so many times has a family been found to differ */
    bool lacks_names[2];            /* the run has a file of its own that has no symbols */
    CST_LIST(const char *) changed; /* the names of those functions */
};

void cst_builds_free(struct cst_builds *builds);

/* Whether the step has no like in the other build. A branch may yet be compared by its line. */
bool cst_is_build_difference(const struct cst_builds *builds, const struct cst_diff_step *step);

enum cst_call_verdict {
    CST_IN_BOTH = 1,
    CST_INLINED_IN_OTHER, /* from now on, its entries and returns are build differences */
    CST_OPTIMISED_AWAY,   /* the other has other compiler options, and has no such call there */
};

/*
 * The walks come to the `next` steps, which differ, and that of `run` is an entry. `last` are their
 * latest steps with a place before that. Any but the entry may be NULL.
 */
enum cst_call_verdict cst_judge_call(struct cst_builds *builds, const struct cst_walk walks[2],
                                     unsigned run, const struct cst_diff_step *const next[2],
                                     const struct cst_diff_step *const last[2]);

/* True once for each changed function that both walks are in, with its `outlines`. */
bool cst_is_newly_changed(struct cst_builds *builds, const struct cst_walk walks[2],
                          const struct cst_outline *outlines[2]);

/* The next steps differ. Returns whether that has shown another function to have changed. */
bool cst_notice_change(struct cst_builds *builds, const struct cst_walk walks[2]);

/* How many frames there are up to the innermost one that both builds have. */
size_t cst_shared_depth(const struct cst_builds *builds, const struct cst_walk *walk);

#endif

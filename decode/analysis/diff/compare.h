/* Follows one thread of each run side by side, and notes where they part and meet again. */
#ifndef CST_ANALYSIS_DIFF_COMPARE_H
#define CST_ANALYSIS_DIFF_COMPARE_H

#include "decode/analysis/diff/passage.h"

/* One run's side of a parting. Steps are given by index, and 0 is none. */
struct cst_way {
    uint32_t fork;         /* the last step that both took, or the branch itself */
    uint32_t step;         /* what it did next; none if its trace ends there */
    uint32_t meeting;      /* its first step after they met again */
    uint64_t instructions; /* that the thread ran up to there */
    uint64_t apart;        /* that it then ran until they met, in all `times` */
    CST_LIST(struct cst_walk_frame) frames;
};

/* All the times that two threads parted at one place. The rest is of the first time. */
struct cst_parting {
    struct cst_way ways[2];
    uint64_t times;
    uint32_t order; /* among the partings of all threads, with `ways[0].instructions` */
    const struct cst_pair *pair;
    uint64_t meeting_site; /* where they meet, or 0 for the function's return */
    bool met;
    bool is_by_line; /* the builds have other branches there */
};

enum cst_pair_state {
    CST_TOGETHER,
    CST_APART,
    /* The rest are final. */
    CST_COMPARED_WHOLE,
    CST_ENDED_APART,
    CST_CUT_BY_GAP,  /* in run `cut_run` */
    CST_OUT_OF_STEP, /* the runs came to its steps at too different times to hold them all */
    CST_TOO_UNLIKE,  /* they part so often that the search was given up */
    CST_UNPAIRED,
};

struct cst_pair {
    struct cst_walk walks[2];
    enum cst_pair_state state;
    unsigned cut_run;
    uint64_t partings; /* at any place */
    size_t awaited; /* steps ahead of both, before it is worth looking for a passage's end again */
    bool is_in_cut_passage;

    /* While they are apart, each goes on to a site, or to the end of a frame. */
    struct cst_parting *parting;
    uint64_t site;
    struct {
        size_t depth, steps;
        uint64_t since;
        bool arrived;
    } goals[2];
    bool by_count;   /* each takes its `steps` instead */
    bool dispatches; /* a pointer led to two functions, and they meet as those return */
};

/* What all pairs share. Empty when zeroed. */
struct cst_comparison {
    struct cst_builds builds;
    struct cst_passages passages;
    CST_LIST(struct cst_parting *) partings;
    struct cst_table by_place;
};

void cst_comparison_free(struct cst_comparison *comparison);

/* Takes as many of the pair's steps as can be compared yet. Both walks have a path. */
void cst_compare(struct cst_comparison *comparison, struct cst_pair *pair);

#endif

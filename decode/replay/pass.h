/*
 * One pass over the trace, from a bookmark on. The first pass over each part leaves bookmarks: what
 * it takes to read that part again, and to know the call stacks there.
 */
#ifndef CST_REPLAY_PASS_H
#define CST_REPLAY_PASS_H

#include "decode/analysis/stacks/summing.h"
#include "decode/select/filter.h"
#include "decode/select/progress.h"

enum {
    CST_PAGE_EVENTS = 1 << 17
};

/*
 * Instructions are numbered from 0, in the order of the listing. Only selected ones count. Events
 * are counted alike in every kind of pass: a summary as its ranges, and a cycle count as none.
 */
struct cst_trace_place {
    uint64_t events, instruction;
    uint64_t ticks; /* the highest timestamp so far */
};

/* Instructions ran, or may have run, that the trace does not show. */
struct cst_page_gap {
    uint64_t instruction; /* the next that it does show */
    const struct cst_track *track;
    const struct cst_source *source;
    struct cst_event event;
};

/* What a source last did. It tells whether anything was missed while its trace was off. */
struct cst_source_trail {
    uint64_t next;   /* the address that must follow its last range, or CST_NO_ADDRESS */
    bool may_pause;  /* an exception or its return has led to a level that may not be traced */
    uint8_t silence; /* the enum cst_gap with which trace went off since; or 0 */
};

struct cst_bookmark {
    struct cst_trace_place place;
    struct cst_checkpoint *checkpoint; /* NULL for the first */
    double progress;                   /* through the trace, from 0 to 1 */
    struct cst_source_trail *trails;   /* by source index */
    struct cst_stacks *stacks;         /* NULL if they were too large to keep */
};

/* What the passes so far have found. */
struct cst_replay_survey {
    struct cst_criteria *criteria;
    const struct cst_engine_options *options;
    CST_LIST(struct cst_bookmark) bookmarks;
    size_t stack_bytes;
    CST_LIST(bool) has_gap; /* by page */
    struct cst_trace_place reached;
    bool ended; /* the trace does, there */
};

/* Both pointers must outlive it. */
void cst_replay_survey_start(struct cst_replay_survey *survey, struct cst_criteria *criteria,
                             const struct cst_engine_options *options);
void cst_replay_survey_free(struct cst_replay_survey *survey);

/* Stacks that have seen nothing. The caller closes them. */
struct cst_stacks *cst_new_replay_stacks(const struct cst_replay_survey *survey);

/* The index of the last bookmark that has at most so many events ahead of it. */
size_t cst_bookmark_before(const struct cst_replay_survey *survey, uint64_t events,
                           bool with_stacks);

enum cst_pass_kind {
    CST_PASS_RANGES,    /* every event */
    CST_PASS_LEGS,      /* about as quick as `profile` */
    CST_PASS_SUMMARIES, /* as quick as `info`; but it keeps no stacks, and counts only events */
};

/* The caller sets the members up to `watch`, and zeroes the rest. */
struct cst_pass {
    struct cst_replay_survey *survey;
    enum cst_pass_kind kind;
    struct cst_stacks *stacks;    /* they stand as at its bookmark; NULL for summaries */
    struct cst_block_watch watch; /* it is asked with `lock` held */

    struct cst_event_filter *filter; /* NULL once it has ended, or failed */
    struct cst_summing *summing;
    struct cst_digester summer;
    pthread_mutex_t *lock, own_lock; /* of the symbols, which the workers use */
    bool shortened;
    struct cst_progress progress;
    double first_progress;
    struct cst_piece rest;
    struct cst_source_trail *trails;
    struct cst_trace_place here;

    /* Its last piece. */
    struct cst_piece piece;
    const struct cst_track *track;
    struct cst_trace_place before;
    CST_LIST(struct cst_page_gap) gaps;
    bool met_watched; /* a watched block may have run in it */
};

/* Close the pass even if this fails. */
int cst_pass_open(struct cst_pass *pass, size_t bookmark, struct cst_error *err);
void cst_pass_close(struct cst_pass *pass);

/*
 * Returns 1 with a piece, 0 at event number `end` or at the trace's end, or -1. Unless it gives
 * every range, it may pass an `end` that is no bookmark's.
 */
int cst_pass_next(struct cst_pass *pass, uint64_t end, struct cst_error *err);

static inline void cst_walk_piece(struct cst_stacks *stacks, const struct cst_piece *piece)
{
    if (piece->of_chosen_thread)
        cst_stacks_walk(stacks, &piece->batch, true);
    else
        cst_stacks_pass(stacks, &piece->batch);
}

#endif

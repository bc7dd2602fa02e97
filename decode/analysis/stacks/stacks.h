/* Follows the events of a flow, and keeps a call stack for each track. */
#ifndef CST_ANALYSIS_STACKS_STACKS_H
#define CST_ANALYSIS_STACKS_STACKS_H

#include <pthread.h>

#include "decode/analysis/stacks/activity.h"
#include "decode/analysis/stacks/stack.h"
#include "decode/select/criteria.h"

struct cst_source_stacks {
    struct cst_activity activity;
    struct cst_stack *running;
    CST_LIST(struct cst_stack *) awaiting_time;
    uint64_t ticks;
    bool timed;
    enum cst_silence silence; /* since its last instruction */
};

/* How far the walk of a batch has come. */
struct cst_batch_walk {
    const struct cst_event *first, *event; /* `event` is NULL between batches */
    const struct cst_event *unremembered;  /* the first that `trail` lacks */
    struct cst_trail *trail;
};

struct cst_stacks {
    struct cst_stack_shared shared;
    struct cst_routines *routines;
    pthread_mutex_t *lock; /* of `routines` and their symbols, while workers use them; else NULL */
    struct cst_tracks *tracks;
    CST_LIST(struct cst_stack *) list; /* by track index; NULL for a track that it has not met */
    struct cst_source_stacks *sources; /* by source index */
    struct cst_batch_walk walk;
    uint64_t events;       /* in the batches so far */
    uint64_t losses;       /* stretches of lost trace, in which any thread may have run */
    bool leaves_out_a_cpu; /* the recording has one that is not decoded */
};

/* `options` are those of the engine whose batches it will be given. */
struct cst_stacks *cst_stacks_open(struct cst_criteria *criteria,
                                   const struct cst_engine_options *options);

/* Accepts NULL. */
void cst_stacks_close(struct cst_stacks *stacks);

/* Before the first batch. `observer` must last until cst_stacks_finish. */
void cst_stacks_watch(struct cst_stacks *stacks, struct cst_observer *observer);

/* Events that are not `selected` move the stack but cost nothing. Returns the batch's stack. */
struct cst_stack *cst_stacks_walk(struct cst_stacks *stacks, const struct cst_batch *batch,
                                  bool selected);

/* For a batch whose stack is of no interest: only its time and its losses count. */
void cst_stacks_pass(struct cst_stacks *stacks, const struct cst_batch *batch);

/*
 * For an observer: brings the trail up to the event that is being walked, and returns how many
 * events of the pass came before that.
 */
uint64_t cst_stacks_catch_up(struct cst_stacks *stacks);

void cst_stacks_finish(struct cst_stacks *stacks);

#endif

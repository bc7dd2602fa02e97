/*
 * One of the two runs, as the comparison sees it: a queue of steps for each thread. Another thread
 * may read ahead, but what the comparison is given, and when, does not depend on that.
 */
#ifndef CST_ANALYSIS_DIFF_SIDE_H
#define CST_ANALYSIS_DIFF_SIDE_H

#include "decode/analysis/diff/chunks.h"
#include "decode/analysis/diff/outline.h"

enum {
    CST_CHUNKS_AHEAD = 8 /* enough for the steps of a stretch, which come all at once */
};

struct cst_step_queue {
    const struct cst_track *track;
    const char *name; /* as for its first piece */
    CST_LIST(struct cst_taken_step) steps;
    size_t head; /* the first that has not been compared; there is room to unpack it before it */
    bool is_abandoned; /* no more will be */
};

struct cst_side {
    struct cst_paths paths;
    CST_LIST(struct cst_step_queue *) by_track; /* NULL for one that has had no step */
    CST_LIST(struct cst_step_queue *) queues;   /* in the order of their first steps */
    const struct cst_step_queue *current;
    uint32_t switches; /* the `amount` of its last CST_STEP_SWITCH */
    bool ended;
    struct cst_outlines outlines;

    struct cst_chunk ring[CST_CHUNKS_AHEAD];
    size_t read, taken; /* chunks */
    bool has_thread, stops;
    pthread_t thread;
    pthread_mutex_t lock; /* of `read`, `taken` and `stops` */
    pthread_cond_t changed;
};

/* As cst_paths_start. Its stacks may get more observers until cst_side_begin. */
void cst_side_start(struct cst_side *side, struct cst_flow *flow,
                    const struct cst_selection *selection, unsigned run);
void cst_side_begin(struct cst_side *side, bool in_parallel);

/* If it has not `ended`, its flow is not to be read after this. */
void cst_side_free(struct cst_side *side);

/* Adds the next chunk to the queues. */
int cst_take_chunk(struct cst_side *side, struct cst_error *err);

/* Frees the room of the steps that were compared, when that pays. Returns how many are left. */
size_t cst_trim_queue(struct cst_step_queue *queue);

#endif

/* A place in one thread's path, with the call stack there. */
#ifndef CST_ANALYSIS_DIFF_WALK_H
#define CST_ANALYSIS_DIFF_WALK_H

#include "decode/analysis/diff/side.h"

/* Steps are given by index, and 0 is none. */
struct cst_walk_frame {
    uint32_t entering, number;
    uint32_t last; /* its latest step that has a place */
};

struct cst_walk {
    struct cst_side *side;
    struct cst_step_queue *queue; /* NULL if the run has shown no such thread */
    CST_LIST(struct cst_walk_frame) frames;
    uint64_t instructions; /* that the thread has run */
    uint32_t switches;     /* that the run has made: it puts the places in all threads in order */
};

static inline const struct cst_diff_step *cst_step_of(const struct cst_walk *walk, uint32_t index)
{
    return cst_step_at(&walk->side->paths.steps, index);
}

static inline size_t cst_steps_ahead(const struct cst_walk *walk)
{
    return walk->queue ? walk->queue->steps.count - walk->queue->head : 0;
}

/* So many entries of the queue on; NULL if that has not been read. Of packed steps, the first. */
static inline const struct cst_diff_step *cst_peek(const struct cst_walk *walk, size_t ahead)
{
    if (ahead >= cst_steps_ahead(walk))
        return NULL;
    return cst_step_of(walk,
                       cst_first_member(&walk->side->paths.steps,
                                        walk->queue->steps.at[walk->queue->head + ahead].index));
}

static inline uint64_t cst_key_ahead(const struct cst_walk *walk, size_t ahead)
{
    return walk->side->paths.steps.keys.at[cst_peek(walk, ahead)->index];
}

/* That of the step's function; NULL if none of its code is known, which is so only for an entry. */
static inline const struct cst_outline *cst_outline_of(const struct cst_walk *walk,
                                                       const struct cst_diff_step *step)
{
    const struct cst_function_code *code =
        step->code ? step->code : walk->side->paths.steps.functions.at[step->function->id].code;

    return code ? cst_outline_at(&walk->side->outlines, code, code->start + step->offset) : NULL;
}

/* It only keeps count, and is no part of the path. */
static inline bool cst_is_count(const struct cst_diff_step *step)
{
    return step->kind == CST_STEP_SWITCH || step->kind == CST_STEP_COUNT;
}

/* With those up to the next step, if that is where it stands. */
uint64_t cst_instructions_of(const struct cst_walk *walk);

/* Makes the next entry of the queue, which has one, a single step. */
void cst_unpack_step(struct cst_walk *walk);

/* Takes the next entry of the queue, which has one. */
void cst_take_step(struct cst_walk *walk);

/* Takes steps while both have the same, and those that are known to be passed over. */
void cst_take_same_steps(struct cst_walk walks[2]);

/* Takes steps until it has `depth` frames, or has none ahead, or comes to one that has no function.
 */
void cst_leave_frames(struct cst_walk *walk, size_t depth);

#endif

/*
 * For a comparison of two runs, a leg also lists its steps: each branch, and each entry into a
 * routine and return from it, as a number that the reader has given it. All the branches of a
 * stride share one number.
 */
#ifndef CST_ANALYSIS_STACKS_LEG_STEPS_H
#define CST_ANALYSIS_STACKS_LEG_STEPS_H

#include <pthread.h>

#include "common/arena.h"
#include "decode/analysis/stacks/stack.h"

/*
 * Index 0 is no step. An entry's `amount` is the call's number. That of other steps counts the
 * instructions up to there, modulo 2^32.
 */
struct cst_taken_step {
    uint32_t index, amount;
};

struct cst_block_steps {
    uint32_t ending[2]; /* by whether it was taken */
    uint32_t arrival;   /* for a jump through a register to it; 0 until that is needed */
    uint32_t family;    /* as for its routine */
    bool known, jumps;  /* it ends in a jump through a register */
};

enum {
    CST_MOST_PACKED = 8 /* ranges in a stride, so that a loop cannot have many kinds of them */
};

struct cst_stride_step {
    uint32_t index;
    uint16_t instructions; /* of the stride, up to its last branch that is a step */
    bool jumps;            /* as for its last block */
};

struct cst_routine_steps {
    uint32_t entering; /* the next index leaves it */
    uint32_t family;   /* another function of its caller's family only goes on with that call */
    bool known;
    bool is_left_out; /* with its callees; for a stub, what it leads to is */
    bool is_unusual;  /* only the reader can tell which of its steps it wants */
};

/* Only the calling thread can give a call its number. */
struct cst_listed_entry {
    uint32_t routine; /* its ID, or CST_NO_NUMBER if it did not begin at its first instruction */
    int32_t step;     /* where it is among the steps, or CST_NO_STEP */
};

/* A leg's steps between two timestamps, at which other CPUs' calls may need their numbers. */
struct cst_step_span {
    struct cst_taken_step *at; /* the reader may change them */
    const struct cst_listed_entry *entries;
    uint32_t count, entry_count;
    uint64_t start; /* the thread's instructions before the leg; add it to each amount */
    /* These two are set only in a leg's first span, and are of its end. */
    uint32_t open_frames, left_out; /* above its first; and how many of them are left out */
    bool begins_leg;
    bool jumped;     /* it ends in a jump through a register */
    bool is_unusual; /* the leg has entered such a routine */
};

/* All are called with the stacks' lock held, the first four on any thread. */
struct cst_step_reader {
    struct cst_block_steps (*block)(struct cst_step_reader *, const struct cst_block *);
    struct cst_stride_step (*stride)(struct cst_step_reader *, const struct cst_event *ranges,
                                     size_t count);
    uint32_t (*arrival)(struct cst_step_reader *, const struct cst_block *);
    struct cst_routine_steps (*routine)(struct cst_step_reader *, const struct cst_routine *);
    /*
     * The span lasts as long as the batch, and the stack is as at the leg's end. The steps include
     * the entries of the frames that are still open, of which observers have been told too.
     */
    void (*take)(struct cst_step_reader *, const struct cst_stack *, const struct cst_step_span *);
};

/* For a summary that has a `code`. Numbers the calls of its span, and gives that to the reader. */
void cst_join_span(struct cst_stack *stack, const struct cst_event *summary);

/* ---- On a worker ---- */

enum {
    CST_NO_STEP = -1,
    CST_NO_NUMBER = INT32_MAX,
};

struct cst_lister_frame {
    uint32_t entering, family;
};

struct cst_step_lister {
    struct cst_step_reader *reader;
    pthread_mutex_t *lock;
    CST_LIST(struct cst_block_steps) blocks;     /* by ID */
    CST_LIST(struct cst_routine_steps) routines; /* by ID */
    CST_LIST(struct cst_stride_step) strides;    /* by the stride's index */

    /* Of its present leg. The two lists are of its `span`. */
    struct cst_step_span *first_span, *span; /* the latter is NULL in a pause */
    CST_LIST(struct cst_taken_step) steps;
    CST_LIST(struct cst_listed_entry) entries;
    const struct cst_routine *stub; /* that has just been left */
    unsigned left_out;              /* how many of the top frames are */
    bool jumped, is_unusual;
    struct cst_lister_frame *top, frames[];
};

/* Returns NULL if `reader` is. A leg has at most so many `frames`. */
struct cst_step_lister *cst_lister_open(struct cst_step_reader *reader, pthread_mutex_t *lock,
                                        size_t frames);

/* Accepts NULL. */
void cst_lister_close(struct cst_step_lister *lister);

/* A leg may begin after `range`. */
void cst_lister_start(struct cst_step_lister *lister, const struct cst_event *range);

/* For the leg's first summary, or the first after a pause. */
void cst_lister_begin_span(struct cst_step_lister *lister, struct cst_arena *memory,
                           struct cst_leg *leg, struct cst_event *summary);

/* At a timestamp, and at the leg's end. */
void cst_lister_pause(struct cst_step_lister *lister, struct cst_arena *memory);

/* For a new stride, by its index. */
void cst_lister_learn(struct cst_step_lister *lister, size_t stride, const struct cst_event *ranges,
                      size_t count);

/* From here on, `now` counts the leg's instructions before it. The ranges stay in one frame. */
void cst_list_ranges(struct cst_step_lister *lister, const struct cst_event *range,
                     const struct cst_event *end, uint64_t now);
void cst_list_arrival(struct cst_step_lister *lister, const struct cst_block *block, uint64_t now);
void cst_lister_ask_of_routine(struct cst_step_lister *lister, const struct cst_routine *routine);

static inline void cst_list_stride(struct cst_step_lister *lister, size_t stride,
                                   const struct cst_block *first, uint64_t now)
{
    if (lister->left_out)
        return;
    if (lister->jumped)
        cst_list_arrival(lister, first, now);

    struct cst_stride_step own = lister->strides.at[stride];

    CST_APPEND(lister->steps,
               (struct cst_taken_step){ own.index, (uint32_t)now + own.instructions });
    lister->steps.count -= !own.index;
    lister->jumped = own.jumps;
}

/* A frame has been pushed. It `recurs` if its function is that of the frame beneath. */
static inline __attribute__((always_inline)) void cst_list_entry(struct cst_step_lister *lister,
                                                                 const struct cst_routine *routine,
                                                                 bool entered, bool recurs)
{
    uint32_t id = routine->id;

    if (id >= lister->routines.count || !lister->routines.at[id].known)
        cst_lister_ask_of_routine(lister, routine);

    struct cst_routine_steps own = lister->routines.at[id];
    struct cst_listed_entry entry = { entered ? id : CST_NO_NUMBER, CST_NO_STEP };

    if (lister->left_out || (own.is_left_out && own.entering) ||
        (lister->stub && own.entering && lister->routines.at[lister->stub->id].is_left_out)) {
        lister->left_out++;
        own.entering = 0;
    } else if (own.family == lister->top->family && !recurs) {
        own.entering = 0;
    } else if (own.entering) {
        entry.step = (int32_t)lister->steps.count;
        CST_APPEND(lister->steps, (struct cst_taken_step){ own.entering, 0 });
        lister->jumped = false;
        lister->is_unusual |= own.is_unusual;
    }
    CST_APPEND(lister->entries, entry);
    lister->stub = NULL;
    *++lister->top = (struct cst_lister_frame){ own.entering, own.family };
}

/* The frame of `routine` has been popped. */
static inline void cst_list_return(struct cst_step_lister *lister,
                                   const struct cst_routine *routine, uint64_t now)
{
    uint32_t entering = lister->top--->entering;

    if (entering) {
        CST_APPEND(lister->steps, (struct cst_taken_step){ entering + 1, (uint32_t)now });
        lister->jumped = false;
    } else if (lister->left_out) {
        lister->left_out--;
    } else if (routine->forwards) {
        lister->stub = routine;
    }
}

#endif

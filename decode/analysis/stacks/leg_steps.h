/*
 * For a comparison of two runs, a leg also lists its steps: each branch, and each entry into a
 * routine and return from it, as a number that the reader has given it. A worker keeps the steps of
 * each stride, so listing them is mostly one copy.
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

/* Adds `more` to each amount. */
static inline void cst_copy_steps(struct cst_taken_step *out, const struct cst_taken_step *steps,
                                  size_t count, uint32_t more)
{
    typedef uint32_t two_steps __attribute__((vector_size(16), aligned(4), may_alias));
    size_t i = 0;

#pragma GCC unroll 4
    for (; i + 1 < count; i += 2)
        *(two_steps *)&out[i] = *(const two_steps *)&steps[i] + (two_steps){ 0, more, 0, more };
    if (i < count)
        out[i] = (struct cst_taken_step){ steps[i].index, steps[i].amount + more };
}

struct cst_block_steps {
    uint32_t ending[2]; /* by whether it was taken */
    uint32_t arrival;   /* for a jump through a register to it; 0 until that is needed */
    uint32_t family;    /* as for its routine */
    bool known, jumps;  /* it ends in a jump through a register */
};

struct cst_routine_steps {
    uint32_t entering; /* the next index leaves it */
    uint32_t family;   /* another function of its caller's family only goes on with that call */
    bool known;
    bool is_left_out; /* with its callees; for a stub, what it leads to is */
    bool is_unusual;  /* only the reader can tell which of its steps it wants */
};

/* What one of a leg's frames ran until the next one began. Every call in it has ended. */
struct cst_step_span {
    struct cst_taken_step *at; /* the reader may change them; they last as long as the batch */
    size_t count;
    uint32_t earlier; /* to be added to each amount, which until then is the leg's own */
    const struct cst_routine *stub; /* that led to the next frame, or NULL */
    bool jumped;                    /* it ends in a jump through a register */
    bool is_unusual;                /* it may enter such a routine */
};

/* All are called with the stacks' lock held, the first three on any thread. */
struct cst_step_reader {
    struct cst_block_steps (*block)(struct cst_step_reader *, const struct cst_block *);
    uint32_t (*arrival)(struct cst_step_reader *, const struct cst_block *);
    struct cst_routine_steps (*routine)(struct cst_step_reader *, const struct cst_routine *);
    /* The span is the top frame's. */
    void (*take)(struct cst_step_reader *, const struct cst_stack *, struct cst_step_span);
};

/* Hands on the span of the top frame, in the leg that is being joined. */
void cst_join_steps(struct cst_stack *stack);

/* ---- On a worker ---- */

enum {
    CST_STRIDE_STEPS = 7,
    CST_NO_STEP = -1,
    CST_NO_NUMBER = INT32_MAX,
};

/* It fills a cache line. Amounts count from the start of the stride. */
struct cst_stride_steps {
    struct cst_taken_step at[CST_STRIDE_STEPS];
    uint32_t count;
    bool jumps;
};

/* Only the calling thread can give a call its number. */
struct cst_listed_entry {
    uint32_t routine; /* its ID, or CST_NO_NUMBER if it did not begin at its first instruction */
    int32_t step;     /* where it is among the steps, or CST_NO_STEP */
};

struct cst_lister_frame {
    uint32_t first_step, first_entry;
    uint32_t entering, family;
    /* These four are as they were when it made its latest call, or when the leg ended. */
    uint32_t end_step, end_entry;
    const struct cst_routine *stub;
    bool jumped;
};

struct cst_step_lister {
    struct cst_step_reader *reader;
    pthread_mutex_t *lock;
    CST_LIST(struct cst_block_steps) blocks;     /* by ID */
    CST_LIST(struct cst_routine_steps) routines; /* by ID */
    CST_LIST(struct cst_stride_steps) strides;   /* by the stride's index */

    /* Of its present leg. */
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
const struct cst_leg_steps *cst_lister_finish(struct cst_step_lister *lister,
                                              struct cst_arena *memory);

/*
 * Notes a range of a new stride, which has run so many `instructions` before it. Returns whether
 * the stride has room for another.
 */
bool cst_lister_learn(struct cst_step_lister *lister, size_t stride, const struct cst_event *range,
                      unsigned instructions);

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

    const struct cst_stride_steps *own = &lister->strides.at[stride];
    size_t count = lister->steps.count;

    /* Copying them all is quicker than a loop whose end is mispredicted. */
    cst_copy_steps(CST_RESERVE(lister->steps, count + CST_STRIDE_STEPS) + count, own->at,
                   CST_STRIDE_STEPS, (uint32_t)now);
    lister->steps.count = count + own->count;
    lister->jumped = own->jumps;
}

static inline void cst_lister_end_span(struct cst_step_lister *lister)
{
    lister->top->end_step = (uint32_t)lister->steps.count;
    lister->top->end_entry = (uint32_t)lister->entries.count;
    lister->top->stub = lister->stub;
    lister->top->jumped = lister->jumped;
}

/* A frame has been pushed. It `recurs` if its function is that of the frame beneath. */
static inline void cst_list_entry(struct cst_step_lister *lister, const struct cst_routine *routine,
                                  bool entered, bool recurs)
{
    uint32_t id = routine->id;

    if (id >= lister->routines.count || !lister->routines.at[id].known)
        cst_lister_ask_of_routine(lister, routine);

    struct cst_routine_steps own = lister->routines.at[id];
    struct cst_listed_entry entry = { entered ? id : CST_NO_NUMBER, CST_NO_STEP };

    cst_lister_end_span(lister);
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
    lister->top++;
    lister->top->first_step = (uint32_t)lister->steps.count;
    lister->top->first_entry = (uint32_t)lister->entries.count;
    lister->top->entering = own.entering;
    lister->top->family = own.family;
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

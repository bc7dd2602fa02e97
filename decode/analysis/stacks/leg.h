/*
 * A leg is a run of ranges that a worker has summed up without knowing the stack beneath it. It
 * starts in the top frame, and ends before anything that needs more: a return from that frame, an
 * exception, a gap, a longjmp. The calling thread joins it to the stack in a few turns.
 */
#ifndef CST_ANALYSIS_STACKS_LEG_H
#define CST_ANALYSIS_STACKS_LEG_H

#include "decode/analysis/stacks/routines.h"
#include "decode/analysis/stacks/trail.h"

enum {
    CST_DEEPEST_LEG = 256
};

/*
 * Calls that began and ended in a leg, on one path from its first frame. Sum 0 stands for that
 * frame, and a caller's sum comes before its callees'. One path may have several sums.
 */
struct cst_call_sum {
    const struct cst_routine *routine;
    uint32_t caller; /* the index of its sum */
    uint16_t depth;  /* above the first frame */
    bool recursive;  /* its routine is on its path already */
    uint64_t calls;  /* that entered it at its first instruction */
    uint64_t own, total,
        longest; /* instructions: without callees, with them, and in one of `calls` */
};

/* A call that began and ended between two turns. It is small, since it must cross to another core.
 */
struct cst_leg_call {
    uint64_t number;     /* set by the calling thread: see struct cst_frame */
    uint32_t routine;    /* its ID */
    uint32_t start, end; /* the leg's instructions before it, and up to its end */
    uint8_t depth;       /* above the first frame */
    uint8_t origin;      /* enum cst_origin */
    bool entered, indirect;
};

/* How a frame of a leg began. */
struct cst_leg_entry {
    const struct cst_routine *routine;
    uint64_t return_address;
    struct cst_stack_run from;
    uint8_t origin; /* enum cst_origin */
    bool entered;
};

enum cst_turn_kind {
    CST_TURN_CALL,   /* a frame begins that is still open at the next pause, or at the leg's end */
    CST_TURN_RETURN, /* one of those ends */
    CST_TURN_PAUSE,  /* for a timestamp, which the observers of listed calls must get in order */
    CST_TURN_END,
};

/* Something that the calling thread must do to the stack, and what ran since the turn before. */
struct cst_turn {
    struct cst_turn *next;
    struct cst_leg_call *calls; /* in the order of their starts, if each is wanted */
    uint32_t call_count;
    uint8_t kind;               /* enum cst_turn_kind */
    bool is_summed;             /* its frame ends within the leg, so the sums have it */
    uint64_t at;                /* the leg's instructions before it */
    uint64_t callees;           /* instructions in the calls since the turn before */
    struct cst_leg_entry entry; /* of a call */
};

/* A summary's `code`. A leg's first has the leg as its `digest`; the rest have their last block. */
enum {
    CST_BEGINS_LEG = 1,
    CST_RESUMES_LEG,   /* the first after a pause */
    CST_RESUMES_STEPS, /* the first after a timestamp; its `digest` is the next span of steps */
};

struct cst_leg {
    struct cst_turn *turns;
    uint64_t place;                /* where it begins, for cycle_map.h */
    struct cst_event last;         /* its last range */
    const struct cst_block *early; /* the last block of its first summary */
    bool restores_sp;              /* in its first frame */
    const struct cst_call_sum *sums;
    size_t sum_count;
    const struct cst_trail *trail; /* of its own ranges; NULL if none are kept */
    struct cst_step_span *steps;   /* its first; see leg_steps.h. NULL if none are listed */
};

#endif

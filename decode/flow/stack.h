/* One track's call stack, and those who watch it change. */
#ifndef CST_FLOW_STACK_H
#define CST_FLOW_STACK_H

#include "decode/flow/routines.h"
#include "decode/flow/tracks.h"

enum {
    CST_MAX_OBSERVERS = 3,
    CST_MAX_DEPTH = 1 << 20, /* a stack that grows past this is forgotten */
};

#define CST_NO_ADDRESS UINT64_MAX

/* How a frame began. */
enum cst_origin {
    CST_BY_CALL,
    CST_BY_JUMP,      /* a tail call: it returns for the frame beneath it too */
    CST_BY_EXCEPTION, /* a handler at a higher level, or on top of interrupted kernel code */
    CST_BY_SIGNAL,
    CST_BY_SIGRETURN, /* the trampoline that a signal handler returns to */
    CST_BY_START,     /* the thread's outermost frame */
    CST_FOUND,        /* it was already running when the trace met it */
    CST_REVEALED,     /* found by a return: it was the caller of all the track has run so far */
};

/* Counts take in only what is selected. */
struct cst_cost {
    uint64_t instructions, cycles;
};

/* A block, where it ran. */
struct cst_run {
    const struct cst_block *block; /* NULL if unknown */
    const struct cst_load *load;
};

static inline uint64_t cst_address_after(struct cst_run run)
{
    return run.block->end + run.load->slide;
}

struct cst_frame {
    const struct cst_routine *routine;
    uint64_t return_address; /* CST_NO_ADDRESS if unknown */
    struct cst_run from;     /* the caller's last */
    uint64_t serial;
    struct cst_cost start;   /* the stack's `spent` when it began */
    struct cst_cost callees; /* spent in the frames above it that have ended */
    uint8_t origin;          /* enum cst_origin */
    bool entered;            /* its first instruction is selected, so it counts as a call */
    union {
        uint64_t number;
        void *pointer;
    } notes[CST_MAX_OBSERVERS]; /* each observer's own, by its `slot` */
};

/* An exception that has not returned yet. */
struct cst_interruption {
    size_t depth;     /* of the interrupted stack */
    uint64_t address; /* where it should resume; CST_NO_ADDRESS if unknown */
    const struct cst_mapping *mapping;
    struct cst_exception exception;
    int8_t level; /* of the interrupted code */
};

/* What the next address will complete. */
enum cst_transfer {
    CST_GOING_ON,
    CST_JUMPING, /* through a register */
    CST_CALLING,
    CST_RETURNING,
    CST_TRAPPING,
    CST_RESUMING,
    CST_EMERGING, /* from code that could not be followed */
    CST_STARTING, /* a thread or program, whose first user frame has no caller */
};

struct cst_stack {
    struct cst_stacks *stacks;
    const struct cst_track *track;
    const struct cst_thread *life;     /* the final life of what runs on it; may be NULL */
    const struct cst_source *source;   /* where it last ran */
    CST_LIST(struct cst_frame) frames; /* outermost first */
    CST_LIST(struct cst_interruption) interruptions;
    size_t announced; /* so many frames have run something selected, and observers know of them */
    struct cst_cost spent;
    uint64_t ticks; /* the last timestamp that it passed. It never goes back */

    struct cst_run last; /* unknown after a loss */
    uint64_t next;       /* the address that must follow, or CST_NO_ADDRESS */
    enum cst_transfer transfer;
    int8_t level;
    bool untraced;                 /* trace has been off since `last` */
    bool new_program;              /* its next user instruction is in a new life */
    bool awaits_time;              /* it has run since its source's last timestamp */
    uint64_t serial;               /* of the newest frame */
    uint64_t losses;               /* those of all sources, when it last ran */
    struct cst_table jump_buffers; /* by the address that setjmp returns to */
};

/*
 * Frames in which nothing selected runs are never reported. `frame` is stack->frames.at[depth],
 * so the one beneath it is frame - 1. Any function may be NULL.
 */
struct cst_observer {
    void (*enter)(struct cst_observer *, const struct cst_stack *, struct cst_frame *frame);
    /* `returned` is false if the trace ended, or lost sight of the frame. */
    void (*leave)(struct cst_observer *, const struct cst_stack *, struct cst_frame *frame,
                  bool returned);
    void (*gap)(struct cst_observer *, const struct cst_stack *, const struct cst_event *gap);
    /* `ticks` was set: to a timestamp if `measured`, or else to a time that is past. */
    void (*time)(struct cst_observer *, const struct cst_stack *, bool measured);
    unsigned slot; /* set by cst_stacks_watch */
};

static inline size_t cst_depth_of(const struct cst_stack *stack, const struct cst_frame *frame)
{
    return (size_t)(frame - stack->frames.at);
}

/* What a frame has spent so far, with its callees. */
static inline struct cst_cost cst_total_of(const struct cst_stack *stack,
                                           const struct cst_frame *frame)
{
    return (struct cst_cost){ stack->spent.instructions - frame->start.instructions,
                              stack->spent.cycles - frame->start.cycles };
}

/* The stack is not empty. */
static inline struct cst_frame *cst_top_of(const struct cst_stack *stack)
{
    return &stack->frames.at[stack->frames.count - 1];
}

/* The rest is for the files that build stacks. The new frame is valid until the next push. */
struct cst_frame *cst_stack_push(struct cst_stack *stack, const struct cst_routine *routine,
                                 enum cst_origin origin, uint64_t return_address);
void cst_stack_cut(struct cst_stack *stack, size_t depth, bool returned);
void cst_stack_announce(struct cst_stack *stack);

/* Tells the observers that every frame is left unfinished, but keeps the frames to be shown. */
void cst_stack_finish(struct cst_stack *stack);

#endif

/* One track's call stack, and the observers that are told how it changes. */
#ifndef CST_ANALYSIS_STACKS_STACK_H
#define CST_ANALYSIS_STACKS_STACK_H

#include "decode/analysis/stacks/cycle_map.h"
#include "decode/analysis/stacks/leg.h"
#include "decode/engine/traits.h"
#include "decode/select/name_set.h"
#include "decode/select/tracks.h"

enum {
    CST_MAX_DEPTH = 1 << 20, /* a stack that grows past this is forgotten */
    /* A search that finds nothing pops nothing, so it looks at no more frames than this. */
    CST_SEARCH_LIMIT = 256,
};

#define CST_NO_ADDRESS UINT64_MAX

/* For an arrival at an address that the trace does not give. It is no frame's return address. */
#define CST_UNSEEN_ADDRESS (CST_NO_ADDRESS - 1)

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

/* Reasons why a frame may end in another way than by returning to its caller. */
enum {
    CST_REPLACED_SP = 1,   /* it has loaded SP, and not restored it */
    CST_NEVER_RETURN = 2,  /* it is, or was tail-called by, a routine that CST_NEVER_RETURNS */
    CST_HIDES_RETURNS = 4, /* it is unknown, and the frames beneath it may have returned unseen */
};

/* Of what is selected. Cycles are estimates: see cycles.h. */
struct cst_cost {
    uint64_t instructions, cycles;
};

/* A frame of the unknown routine stands for any number of frames, or none. */
struct cst_frame {
    const struct cst_routine *routine;
    uint64_t return_address;   /* CST_NO_ADDRESS if unknown */
    struct cst_stack_run from; /* the caller's last block */
    uint64_t serial;
    /* Which call of its routine it is, from 1, selected or not. 0 if its entry was not seen. */
    uint64_t number;
    struct cst_cost start;   /* the stack's `spent` when it began */
    struct cst_cost callees; /* spent in the frames above it that have ended */
    /* What --depth counts, from 1; 0 outside the functions of --within. Set when it is announced.
     */
    uint32_t level;
    uint8_t origin; /* enum cst_origin */
    uint8_t doubts; /* CST_REPLACED_SP and so on */
    bool indirect;  /* for a listed call, which has no `from`: it came through a register */
    bool entered;   /* its first instruction is selected, so it counts as a call */
};

/* An exception that has not returned yet. */
struct cst_interruption {
    size_t depth;     /* of the interrupted stack */
    uint64_t address; /* where it should resume; CST_NO_ADDRESS if unknown */
    const struct cst_mapping *mapping;
    struct cst_exception exception;
    const char *system_call; /* its name, where trails are kept and show it; else NULL */
    struct cst_cost start;   /* the stack's `spent` when it came */
    uint32_t frame_level;    /* the `level` of the innermost frame that was announced then */
    int8_t level;            /* of the interrupted code */
    bool at_entry;           /* nothing has run in the interrupted frame yet */
    bool selected, tail_chained;
};

/* What the next address will complete. */
enum cst_transfer {
    CST_GOING_ON,
    CST_JUMPING, /* through a register */
    CST_CALLING,
    CST_RETURNING,
    CST_TRAPPING,
    CST_RESUMING,
    CST_EMERGING, /* from code that is missing or filtered out */
    CST_STARTING, /* a thread or program, whose first user frame has no caller */
};

/* Whether trace has been off since a thread's last instruction. The later ones say more. */
enum cst_silence {
    CST_TRACED,
    CST_PAUSED, /* the thread was off the CPU, or a sink was drained */
    CST_TRACE_WAS_OFF,
};

/* What a thread may have run while its trace was off. The later ones hide more. */
enum cst_blind_spot {
    CST_ONLY_OTHER_LEVELS,
    CST_FILTERED_CODE, /* code at other addresses, so every entry into traced code is seen */
    CST_ANY_CODE, /* trace goes on and off, or the thread also runs on CPUs that are not seen */
};

/* What an observer keeps for a frame. */
union cst_note {
    uint64_t number;
    void *pointer;
};

typedef CST_LIST(struct cst_observer *) cst_observers;

/* What the stacks of one pass over the trace have in common. */
struct cst_stack_shared {
    struct cst_routines *routines;
    struct cst_name_set *within;
    struct cst_traits *traits;           /* by source index */
    struct cst_step_reader *step_reader; /* see leg_steps.h; an observer may set it at the start */
    cst_observers observers;
    cst_observers listers;    /* those that have `take_calls` */
    cst_observers asking;     /* those of them that want the present listed calls one by one */
    cst_observers told;       /* one of these three lists */
    CST_LIST(uint64_t) calls; /* by routine ID: how many have begun */
    CST_LIST(uint64_t) call_cycles;   /* scratch, for listed calls */
    struct cst_cycle_maps cycle_maps; /* empty, unless the workers sum up ranges that have cycles */
    bool keeps_trail;                 /* an observer may set this before the first batch */
    bool unnumbered;   /* the pass does not see every call, so they have no numbers */
    bool has_cycles;   /* they are estimated, by cycles.h or by `cycle_maps` */
    bool knows_ranges; /* the recording lists an address filter */
};

/* How far a stack has come in a leg. */
struct cst_joining {
    const struct cst_leg *leg; /* NULL, unless it is being joined or has paused */
    const struct cst_turn *next;
    uint64_t now; /* the leg's instructions that the stack has spent */
    bool selected;
};

struct cst_stack {
    struct cst_stack_shared *shared;
    const struct cst_track *track;
    const struct cst_thread *life;     /* the final life of what runs on it; may be NULL */
    const struct cst_source *source;   /* where it last ran */
    CST_LIST(struct cst_frame) frames; /* outermost first */
    CST_LIST(union cst_note) notes;    /* for each announced frame, one for each observer */
    CST_LIST(struct cst_interruption) interruptions;
    size_t announced; /* so many frames have run something selected, and observers know of them */
    struct cst_cost spent;
    uint64_t unselected; /* instructions that `spent` leaves out */
    uint64_t pauses;     /* how often it has been off the CPU, or in code that is not seen */
    uint64_t ticks;      /* the last timestamp that it passed. It never goes back */

    struct cst_stack_run last; /* unknown after a loss */
    uint64_t next;             /* the address that must follow, or CST_NO_ADDRESS */
    enum cst_transfer transfer;
    enum cst_silence silence;
    enum cst_blind_spot blind_spot;
    int8_t level;
    bool has_timestamps; /* its source does */
    bool left_selection; /* its last instruction was not selected */
    bool new_program;    /* its next user instruction is in a new life */
    bool awaits_time;    /* it has run since its source's last timestamp */
    bool on_unseen_cpus; /* between two stays on this track, the thread may run elsewhere */
    uint64_t serial;     /* of the newest frame */
    uint64_t losses;     /* the count of all sources' losses when it last ran */
    struct cst_joining joining;
    struct cst_cycle_map *cycle_map; /* that of `source`; NULL if there are none */
    struct cst_table jump_buffers;   /* by the address that setjmp returns to */
    struct cst_trail trails[2];      /* of user code, and of the rest */
};

/* The calls of a turn, in the order of their starts. So the first is one that the top frame made.
 */
struct cst_listed_calls {
    const struct cst_leg_call *at;
    const uint64_t *cycles; /* of each, with its callees; NULL without cycle counts */
    size_t count;
    uint64_t until; /* the leg's instructions by which all have ended */
    uint64_t shift; /* from the leg's instructions to the track's: see cst_position_of */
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
    /* An exception has come, selected or not. It is the last of the stack's `interruptions`. */
    void (*interrupt)(struct cst_observer *, const struct cst_stack *,
                      const struct cst_interruption *);
    /* It has ended, after its handler's frames. `returned` is as for `leave`. */
    void (*resume)(struct cst_observer *, const struct cst_stack *, const struct cst_interruption *,
                   bool returned);
    /* The top frame has returned to `address`, where no frame can go on. It is still there. */
    void (*stray)(struct cst_observer *, const struct cst_stack *, const struct cst_mapping *,
                  uint64_t address);
    /* The kernel's own trace has switched to the thread, or from it. */
    void (*switch_cpu)(struct cst_observer *, const struct cst_stack *, bool on);
    /*
     * Calls that have begun and ended above the top frame, and get no `enter` and no `leave`. They
     * are summed, without their cycles, only if every observer has this function, the next, or
     * `ignores_sums`.
     */
    void (*sum)(struct cst_observer *, const struct cst_stack *, const struct cst_call_sum *sums,
                size_t count);
    /*
     * Listed calls above the top frame, which has run nothing since its last `enter` or `leave`.
     * Returns false, with nothing changed, to get an `enter` and a `leave` for each instead. Those
     * frames have no `return_address` or `from`, and the trail is ahead of them.
     */
    bool (*take_calls)(struct cst_observer *, const struct cst_stack *,
                       const struct cst_listed_calls *);
    void (*gap)(struct cst_observer *, const struct cst_stack *, const struct cst_event *gap);
    /* `ticks` was set: to a timestamp if `measured`, or else to a time that is past. */
    void (*time)(struct cst_observer *, const struct cst_stack *, bool measured);
    bool ignores_sums; /* of ordinary calls that return, it need not be told */
    size_t index;      /* set by cst_stacks_watch */
};

/* Calls one of these functions for each observer that has it. */
#define CST_TELL_OBSERVERS(stack, function, ...)                                                   \
    CST_EACH (observer_, (stack)->shared->told)                                                    \
        if ((*observer_)->function)                                                                \
    (*observer_)->function(*observer_, stack, __VA_ARGS__)

static inline size_t cst_depth_of(const struct cst_stack *stack, const struct cst_frame *frame)
{
    return (size_t)(frame - stack->frames.at);
}

/* The observer's own, from `enter` until `leave`. */
static inline union cst_note *cst_note_of(const struct cst_observer *observer,
                                          const struct cst_stack *stack,
                                          const struct cst_frame *frame)
{
    return &stack->notes
                .at[cst_depth_of(stack, frame) * stack->shared->observers.count + observer->index];
}

/* The `level` of call `number` of `routine`, or of CST_ANY_CALL, whose caller's is `beneath`. */
static inline uint32_t cst_level_above(struct cst_name_set *within, uint32_t beneath,
                                       const struct cst_routine *routine, uint64_t number)
{
    return beneath +
           (beneath || !within->names.count || cst_name_set_has_call(within, routine, number));
}

/* Whether a frame's `level` passes --within, and a --depth of `limit` (0 for none). */
static inline bool cst_level_is_shown(size_t level, size_t limit)
{
    return level && (!limit || level <= limit);
}

/* That of the innermost frame that observers know of, or 0. */
static inline uint32_t cst_announced_level(const struct cst_stack *stack)
{
    return stack->announced ? stack->frames.at[stack->announced - 1].level : 0;
}

/* How many instructions the track has run, selected or not. */
static inline uint64_t cst_position_of(const struct cst_stack *stack)
{
    return stack->spent.instructions + stack->unselected;
}

static inline const struct cst_routine *cst_routine_called(const struct cst_stack_shared *shared,
                                                           const struct cst_leg_call *call)
{
    return shared->routines->list.at[call->routine];
}

static inline struct cst_cost cst_spent_since(const struct cst_stack *stack, struct cst_cost start)
{
    return (struct cst_cost){ stack->spent.instructions - start.instructions,
                              stack->spent.cycles - start.cycles };
}

/* What a frame has spent so far, with its callees. */
static inline struct cst_cost cst_total_of(const struct cst_stack *stack,
                                           const struct cst_frame *frame)
{
    return cst_spent_since(stack, frame->start);
}

/* The stack is not empty. */
static inline struct cst_frame *cst_top_of(const struct cst_stack *stack)
{
    return &stack->frames.at[stack->frames.count - 1];
}

static inline bool cst_is_unknown(const struct cst_frame *frame)
{
    return !frame->routine->function;
}

/* ---- For the files that build stacks ---- */

/* Where execution has come to. */
struct cst_arrival {
    struct cst_place *place;
    const struct cst_mapping *mapping; /* may be NULL */
    uint64_t address;
};

/* Only an exception's return reaches the frames beneath this depth. */
static inline size_t cst_floor_of(const struct cst_stack *stack)
{
    size_t count = stack->interruptions.count;

    return count ? stack->interruptions.at[count - 1].depth : 0;
}

static inline bool cst_is_at_floor(const struct cst_stack *stack)
{
    return stack->frames.count == cst_floor_of(stack);
}

static inline bool cst_frame_holds(const struct cst_frame *frame, struct cst_arrival to)
{
    return frame->routine->function == to.place->function;
}

/* The depth of the frame that reached the top one by tail calls, or else of the top one. */
size_t cst_tail_call_base(const struct cst_stack *stack);

/* `entered` says that it begins at its first instruction. It is valid until the next push. */
struct cst_frame *cst_stack_push(struct cst_stack *stack, const struct cst_routine *routine,
                                 enum cst_origin origin, uint64_t return_address, bool entered);

/* The same, for the routine at `to`. */
struct cst_frame *cst_stack_enter(struct cst_stack *stack, struct cst_arrival to,
                                  enum cst_origin origin, uint64_t return_address);

/* Leaves `depth` frames. */
void cst_stack_cut(struct cst_stack *stack, size_t depth, bool returned);

/* Ends the last interruption. Its record stays valid until the next one comes. */
void cst_stack_resume(struct cst_stack *stack);

/* Tells the observers of the frames that they do not know yet. */
void cst_stack_announce(struct cst_stack *stack);

/* Adds to the top frame's cost. */
static inline void cst_stack_spend(struct cst_stack *stack, struct cst_cost cost, bool selected)
{
    bool unannounced = stack->announced < stack->frames.count;

    stack->left_selection = !selected;
    if (!selected) {
        stack->unselected += cost.instructions;
        if (unannounced)
            cst_top_of(stack)->entered = false;
        return;
    }
    if (unannounced)
        cst_stack_announce(stack);
    stack->spent.instructions += cost.instructions;
    stack->spent.cycles += stack->shared->has_cycles ? cost.cycles : 0;
}

/* Starts again at `to`, with unknown callers. Interrupted frames stay. */
void cst_stack_restart(struct cst_stack *stack, struct cst_arrival to);

/* Trace was lost: nothing is known of the stack any more. */
void cst_stack_forget(struct cst_stack *stack);

/* Tells the observers that every frame has ended, but keeps the frames to be shown. */
void cst_stack_finish(struct cst_stack *stack);

/* Accepts NULL. */
void cst_stack_free(struct cst_stack *stack);

#endif

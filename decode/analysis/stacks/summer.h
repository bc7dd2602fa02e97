/*
 * One worker's stack while it sums up a leg. Each step here does what ranges.c and transfer.c would
 * do with a frame that has no doubts. They are inline for the loops in summing.c.
 */
#ifndef CST_ANALYSIS_STACKS_SUMMER_H
#define CST_ANALYSIS_STACKS_SUMMER_H

#include "common/arena.h"
#include "decode/analysis/stacks/leg.h"
#include "decode/analysis/stacks/strides.h"
#include "decode/analysis/stacks/transfer.h"

/* Left to itself, gcc makes calls of these, and profile takes a fifth longer. */
#define CST_LEG_STEP static inline __attribute__((always_inline))

enum {
    CST_LONGEST_LEG_CHAIN = 16,
    CST_SUM_HASH_BITS = 13,
    CST_CALL_ENDINGS = 1 << CST_ENDS_CALL | 1 << CST_ENDS_INDIRECT_CALL,
};

struct cst_leg_frame {
    struct cst_leg_entry entry; /* not set for the first */
    uint64_t start;             /* the leg's instructions before it */
    uint64_t callees;           /* instructions in the frames above it that have ended */
    uint32_t sum;               /* the index of its path's */
    uint32_t function;          /* the worker's key for it */
    uint32_t call;              /* its place in `calls`, while it has no turn */

    /* These two are set once it has had its turn. */
    struct cst_turn *turn;
    uint64_t known_callees; /* as many of `callees` as the turns so far account for */
};

struct cst_summer {
    const struct cst_summing *summing;
    struct cst_block_facts facts;
    bool keeps_sums, keeps_calls, keeps_trail, maps_cycles;
    struct cst_arena *memory;          /* of its present stretch */
    struct cst_leg *leg;               /* NULL between legs */
    const struct cst_event *first_out; /* of its present batch */

    /* The last range, if a leg could begin or go on after it; else its block is NULL. */
    struct cst_event last;
    bool restores_sp;
    uint64_t place, instructions;
    struct cst_turn *last_turn; /* NULL before the first */
    bool is_paused;
    CST_LIST(struct cst_call_sum) sums;
    CST_LIST(struct cst_leg_call) calls; /* since the last turn */
    struct cst_leg_frame *top, frames[CST_DEEPEST_LEG];
    struct cst_leg_frame *known; /* the highest frame that has had its turn, or the first */
    size_t recent_count;         /* of the leg's ranges and paths; the ring has the last of them */
    struct cst_event recent[CST_TRAIL_LENGTH];
    uint32_t recent_sums[1 << CST_SUM_HASH_BITS]; /* the sums that were last used, by a hash */
    struct cst_strides strides;
};

/* ---- Frames ---- */

/* `index` may be stale. */
static inline bool cst_leg_is_sum_of(const struct cst_summer *worker, uint32_t index,
                                     const struct cst_routine *routine)
{
    return index < worker->sums.count && worker->sums.at[index].routine == routine &&
           worker->sums.at[index].caller == worker->top->sum;
}

/* The index of the sum for calls of `routine` from the top frame. */
uint32_t cst_leg_sum_of(struct cst_summer *worker, const struct cst_routine *routine);

/* Gives a turn to each open frame that has had none, and then adds a pause or the end. */
void cst_leg_add_turns(struct cst_summer *worker, enum cst_turn_kind last);

/* For the top frame, which has had its turn. */
void cst_leg_add_return(struct cst_summer *worker, uint64_t now);

/* The caller sets the rest of the result. */
CST_LEG_STEP struct cst_leg_entry *
cst_leg_push(struct cst_summer *worker, struct cst_target *target, uint32_t function, uint64_t now)
{
    if (worker->keeps_sums && !cst_leg_is_sum_of(worker, target->sum, target->routine))
        target->sum = cst_leg_sum_of(worker, target->routine);

    struct cst_leg_frame *frame = ++worker->top;

    frame->entry.routine = target->routine;
    frame->start = now;
    frame->callees = 0;
    frame->sum = target->sum;
    frame->function = function;
    if (worker->keeps_calls) {
        CST_RESERVE(worker->calls, worker->calls.count + 1);
        frame->call = (uint32_t)worker->calls.count++;
    }
    return &frame->entry;
}

static inline void cst_leg_list_call(struct cst_summer *worker, uint64_t now)
{
    const struct cst_leg_frame *frame = worker->top;
    struct cst_leg_call *call = &worker->calls.at[frame->call];

    call->routine = frame->entry.routine->id;
    call->start = (uint32_t)frame->start;
    call->end = (uint32_t)now;
    call->depth = (uint8_t)(frame - worker->frames);
    call->origin = frame->entry.origin;
    call->entered = frame->entry.entered;
    call->indirect = frame->entry.from.block->ending == CST_ENDS_INDIRECT_CALL;
}

/* Once the top frame's `entry` is set. */
static inline void cst_leg_list_entry(struct cst_summer *worker)
{
    const struct cst_leg_frame *top = worker->top;

    if (worker->strides.lister)
        cst_list_entry(worker->strides.lister, top->entry.routine, top->entry.entered,
                       top->function == top[-1].function);
}

CST_LEG_STEP void cst_leg_pop(struct cst_summer *worker, uint64_t now)
{
    if (worker->strides.lister)
        cst_list_return(worker->strides.lister, worker->top->entry.routine, now);

    if (worker->keeps_calls && worker->top == worker->known)
        cst_leg_add_return(worker, now);
    else if (worker->keeps_calls)
        cst_leg_list_call(worker, now);

    const struct cst_leg_frame *frame = worker->top--;
    uint64_t total = now - frame->start;

    worker->top->callees += total;
    if (!worker->keeps_sums)
        return;

    struct cst_call_sum *sum = &worker->sums.at[frame->sum];

    sum->calls += frame->entry.entered;
    sum->own += total - frame->callees;
    sum->total += total;
    sum->longest = CST_MAX(sum->longest, frame->entry.entered ? total : 0);
}

/* ---- From one range to the next. Where a leg must end, these change nothing and fail ---- */

/* `now` counts the leg's instructions before `to`. */
struct cst_leg_move {
    struct cst_stack_run from, to;
    uint32_t function;
    uint64_t now;
};

static inline struct cst_stack_run cst_run_of(const struct cst_event *range)
{
    return (struct cst_stack_run){ range->block, range->load };
}

static inline uint64_t cst_start_of_run(struct cst_stack_run run)
{
    return run.block->start + run.load->slide;
}

CST_LEG_STEP bool cst_leg_follow_call(struct cst_summer *worker, struct cst_leg_move move)
{
    struct cst_target *target = cst_target_of(&worker->facts, move.to.block);

    if (target->is_special || worker->top == &worker->frames[CST_DEEPEST_LEG - 1] ||
        cst_call_only_skips(move.from, cst_start_of_run(move.to)))
        return false;

    struct cst_leg_entry *entry = cst_leg_push(worker, target, move.function, move.now);

    entry->return_address = cst_address_after(move.from);
    entry->from = move.from;
    entry->origin = CST_BY_CALL;
    entry->entered = true;
    cst_leg_list_entry(worker);
    return true;
}

CST_LEG_STEP bool cst_leg_follow_return(struct cst_summer *worker, struct cst_leg_move move)
{
    const struct cst_leg_frame *base = worker->top;

    while (base->entry.origin == CST_BY_JUMP)
        base--;
    if (base == worker->frames || base->entry.return_address != cst_start_of_run(move.to) ||
        base[-1].function != move.function || move.now > UINT32_MAX)
        return false;
    while (worker->top >= base)
        cst_leg_pop(worker, move.now);
    return true;
}

static inline bool cst_leg_follow_tail_call(struct cst_summer *worker, struct cst_leg_move move,
                                            struct cst_target *target)
{
    const struct cst_leg_frame *top = worker->top;
    struct cst_leg_entry entry = top->entry;

    if (target->is_special || top == worker->frames ||
        top == &worker->frames[CST_DEEPEST_LEG - 1] || move.now > UINT32_MAX)
        return false;
    for (const struct cst_leg_frame *link = top;; link--) {
        if (link->function == move.function || top - link == CST_LONGEST_LEG_CHAIN)
            return false;
        if (link->entry.origin != CST_BY_JUMP)
            break;
    }
    if (top->entry.routine->function->stub) {
        cst_leg_pop(worker, move.now);
    } else {
        entry.origin = CST_BY_JUMP;
        entry.from = move.from;
    }
    entry.routine = target->routine;
    entry.entered = target->is_entry || !target->named;
    *cst_leg_push(worker, target, move.function, move.now) = entry;
    cst_leg_list_entry(worker);
    return true;
}

static inline bool cst_leg_follow_jump(struct cst_summer *worker, struct cst_leg_move move,
                                       bool is_indirect)
{
    const struct cst_leg_frame *top = worker->top;
    struct cst_target *target = cst_target_of(&worker->facts, move.to.block);
    bool is_first = top == worker->frames;

    if (is_indirect && !is_first && top->entry.return_address == cst_start_of_run(move.to))
        return false;
    if (move.function == top->function)
        return target->named || (target->is_no_pad && !is_first);
    if (is_indirect && !target->is_entry &&
        !(target->is_no_pad && !is_first && top->entry.routine->function->stub))
        return false;
    return cst_leg_follow_tail_call(worker, move, target);
}

/* `ending` is that of `from`, and `key` that of `to`. */
CST_LEG_STEP bool cst_leg_follow(struct cst_summer *worker, struct cst_stack_run from,
                                 enum cst_ending ending, struct cst_stack_run to, uint32_t key,
                                 uint64_t now)
{
    struct cst_leg_move move = { from, to, key & ~(uint32_t)CST_KEY_FLAGS, now };
    bool followed;

    if (key & CST_KEY_UNUSUAL)
        return false;
    if (ending == CST_ENDS_RETURN)
        followed = cst_leg_follow_return(worker, move);
    else if (1U << ending & CST_CALL_ENDINGS)
        followed = cst_leg_follow_call(worker, move);
    else if (ending == CST_ENDS_PLAIN)
        followed =
            move.function == worker->top->function || cst_leg_follow_jump(worker, move, false);
    else
        followed = ending == CST_ENDS_INDIRECT_JUMP && cst_leg_follow_jump(worker, move, true);
    if (key & CST_KEY_RESTORES_SP && followed && worker->top == worker->frames)
        worker->restores_sp = true;
    return followed;
}

#endif

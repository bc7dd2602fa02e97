/*
 * Calls, returns and exceptions, in order and with their times. Only timestamps are measured, so
 * each event waits for the next one of its thread, and lies between that and the one before.
 */
#ifndef CST_ANALYSIS_STACKS_TIMED_CALLS_H
#define CST_ANALYSIS_STACKS_TIMED_CALLS_H

#include "decode/analysis/stacks/stacks.h"

#define CST_NO_TIME UINT64_MAX

/* Nanoseconds on the listing's clock, or ticks if its frequency is unknown. */
struct cst_moment {
    uint64_t earliest; /* the time that the listing shows; CST_NO_TIME ahead of any timestamp */
    uint64_t estimate; /* CST_NO_TIME if the source has no timestamps */
    uint64_t latest;   /* CST_NO_TIME if no timestamp follows */
};

/* All are CST_NO_TIME without timestamps; `at_most` is, where one end has no bound. */
struct cst_duration {
    uint64_t at_least, estimate, at_most;
};

static inline struct cst_duration cst_duration_between(const struct cst_moment *start,
                                                       const struct cst_moment *end)
{
    if (start->estimate == CST_NO_TIME || end->estimate == CST_NO_TIME)
        return (struct cst_duration){ CST_NO_TIME, CST_NO_TIME, CST_NO_TIME };

    bool bounded = start->earliest != CST_NO_TIME && end->latest != CST_NO_TIME;
    bool apart = end->earliest != CST_NO_TIME && end->earliest > start->latest;

    return (struct cst_duration){ apart ? end->earliest - start->latest : 0,
                                  end->estimate - CST_MIN(start->estimate, end->estimate),
                                  bounded ? end->latest - start->earliest : CST_NO_TIME };
}

/* How a track's instructions turn into time, between two of its timestamps or pauses. */
struct cst_pace {
    uint64_t instructions, start; /* the track's, selected or not, and the time at the first */
    double each_instruction, paused;
    uint64_t lowest, latest; /* bounds of an estimate */
};

/* Since the pace's `start`, whatever its bounds. */
static inline uint64_t cst_time_passed(const struct cst_pace *pace, uint64_t instructions)
{
    return (uint64_t)(int64_t)(pace->each_instruction *
                                   (double)(int64_t)(instructions - pace->instructions) +
                               pace->paused);
}

static inline bool cst_keeps_within_bounds(const struct cst_pace *pace, uint64_t from, uint64_t to)
{
    return pace->start + cst_time_passed(pace, from) >= pace->lowest &&
           pace->start + cst_time_passed(pace, to) <= pace->latest;
}

static inline uint64_t cst_estimate_at(const struct cst_pace *pace, uint64_t instructions)
{
    uint64_t estimate = CST_MAX(pace->start + cst_time_passed(pace, instructions), pace->lowest);

    return CST_MIN(estimate, pace->latest);
}

/* As struct cst_listed_calls. They began and returned between two timestamps. */
struct cst_brief_calls {
    const struct cst_leg_call *at;
    const uint64_t *cycles;
    size_t count;
    const struct cst_pace *pace; /* it counts their leg's instructions; NULL without timestamps */
};

/* They nest in pairs, the first of each beginning what the second ends. */
enum cst_call_event_type {
    CST_CALL_BEGINS,
    CST_CALL_ENDS,
    CST_EXCEPTION_BEGINS, /* whether or not its handler is traced */
    CST_EXCEPTION_ENDS,

    /* These need not come in pairs. The first two come only where the kernel is traced. */
    CST_LEAVES_CPU,
    CST_TAKES_CPU,
    CST_TRACE_GAP,

    /*
     * Only for `take_brief`: `number` of them. `position` is their `shift`, `own` their `until`,
     * and `total` what the track has run that is not selected.
     */
    CST_BRIEF_CALLS,
};

struct cst_call_event {
    const struct cst_track *track;
    const struct cst_source *source;
    const struct cst_thread
        *life; /* NULL if unknown, and until a new program's first instruction */
    const struct cst_routine *routine; /* of a call */
    const char *exception;             /* its name, also for the call of its handler; else NULL */
    const char *system_call;           /* likewise, where the code shows which it is */
    uint64_t number;                   /* of a call: see struct cst_frame */
    uint64_t position;                 /* the track's selected instructions before it began */
    struct cst_cost total;             /* where it ends: with its callees */
    uint64_t own;                      /* where a call ends: instructions without its callees' */
    struct cst_moment at;
    uint32_t level;       /* of the call, or of one that would begin here: see struct cst_frame */
    uint32_t interrupted; /* where a call begins: the exceptions that came before any of it ran */
    uint8_t type;         /* enum cst_call_event_type */
    uint8_t code;         /* enum cst_origin, cst_exception_kind or cst_gap, by its type */
    bool entered, indirect, tail_chained;
    bool returned;  /* its end was seen */
    bool cut_short; /* its end is not selected */
};

struct cst_timed_calls {
    struct cst_observer observer;
    /* The caller sets these. `start` is when it began, for an event that ends something. */
    void (*take)(struct cst_timed_calls *, const struct cst_call_event *,
                 const struct cst_moment *start);
    /* If this is set too, brief calls may come in bulk instead, whatever their depth. */
    void (*take_brief)(struct cst_timed_calls *, const struct cst_call_event *,
                       const struct cst_brief_calls *);
    size_t depth_limit; /* as --depth: what lies deeper is left out, as is all outside --within */

    const struct cst_stack_shared *shared;
    const struct cst_clock *clock;
    CST_LIST(struct cst_track_times) tracks; /* by index */
    CST_LIST(struct cst_call_event) waiting; /* oldest first */
    size_t given;                            /* of those */
    CST_LIST(struct cst_leg_call) brief;     /* of the waiting events */
    CST_LIST(uint64_t) brief_cycles;         /* of those; empty without cycle counts */
    size_t brief_given;
    size_t weight, weight_given; /* of the events, with two for each brief call */
    uint64_t last_ticks, step,
        differences; /* the greatest divisor of so many, between timestamps */
    bool is_coarse;  /* `step` is to be believed: they are many, or the clock has stood still */
    uint64_t running_time, timed_instructions; /* between timestamps with no pause between */
};

/* Events have a `system_call` only if the caller also sets the stacks' `keeps_trail`. */
void cst_timed_calls_start(struct cst_timed_calls *calls, struct cst_stacks *stacks);

/* After the flow's end: gives out what follows each track's last timestamp. */
void cst_timed_calls_finish(struct cst_timed_calls *calls);
void cst_timed_calls_free(struct cst_timed_calls *calls);

#endif

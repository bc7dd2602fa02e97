#include "decode/analysis/stacks/timed_calls.h"

enum {
    LONGEST_WAIT = 1 << 17, /* events; it bounds memory where timestamps are scarce */
    ENOUGH_FOR_STEP = 8,    /* differences between timestamps */
};

/* How far a track has come: its instructions, selected or not, and the times it was not traced. */
struct progress {
    uint64_t instructions, pauses;
};

/* From one timestamp of a track to the next. */
struct interval {
    size_t events; /* that still wait in it */
    struct progress from;
    uint64_t start, latest;
    double each_instruction, each_pause;
};

struct cst_track_times {
    const struct cst_stack *stack;
    bool timed;        /* `earliest` is set */
    uint64_t earliest; /* the last timestamp that it has passed */
    struct interval open;
    CST_LIST(struct interval) closed;              /* oldest first */
    size_t emptied;                                /* of those */
    uint64_t estimate;                             /* of the last event given out */
    CST_LIST(struct cst_moment) calls, exceptions; /* the starts of those that are open */
};

static struct progress progress_of(const struct cst_stack *stack)
{
    return (struct progress){ cst_position_of(stack), stack->pauses };
}

static struct cst_track_times *times_of(struct cst_timed_calls *calls,
                                        const struct cst_stack *stack)
{
    struct cst_track_times *times = CST_SLOT(calls->tracks, stack->track->index);

    times->stack = stack;
    return times;
}

/* ---- Estimating ---- */

/* Until it has been measured, an instruction is taken to last a nanosecond. */
static double usual_pace(const struct cst_timed_calls *calls)
{
    return calls->timed_instructions
               ? (double)calls->running_time / (double)calls->timed_instructions
               : 1;
}

/* A clock that counts in coarse steps gives timestamps that are up to a step early. */
static void measure_step(struct cst_timed_calls *calls, uint64_t ticks)
{
    uint64_t difference = CST_MAX(ticks, calls->last_ticks) - CST_MIN(ticks, calls->last_ticks);

    if (calls->last_ticks && difference && calls->step != 1) {
        calls->differences++;
        for (uint64_t rest = calls->step; rest;) {
            uint64_t divisor = rest;

            rest = difference % divisor;
            difference = divisor;
        }
        calls->step = difference;
    }
    calls->last_ticks = ticks;
}

/*
 * Ends the open interval at a time from `end` to `latest`; both may be CST_NO_TIME. Instructions
 * share its length evenly, unless the thread paused: they then run at the usual pace, and the
 * pauses take the rest.
 */
static void close_interval(struct cst_timed_calls *calls, struct cst_track_times *times,
                           uint64_t end, uint64_t latest)
{
    struct interval *interval = &times->open;
    struct progress to = progress_of(times->stack);
    uint64_t instructions = to.instructions - interval->from.instructions;
    uint64_t pauses = to.pauses - interval->from.pauses;
    uint64_t running = (uint64_t)(usual_pace(calls) * (double)instructions);

    if (end != CST_NO_TIME && !times->timed)
        interval->start = end - CST_MIN(end, running);

    if (end <= interval->start) /* the clock has not stepped on */
        end = CST_MIN(interval->start + running, latest);

    uint64_t length = end == CST_NO_TIME ? running : end - CST_MIN(end, interval->start);

    running = pauses ? CST_MIN(running, length) : length;
    if (end != CST_NO_TIME && times->timed && instructions && !pauses) {
        calls->running_time += running;
        calls->timed_instructions += instructions;
    }
    interval->latest = latest;
    interval->each_instruction = instructions ? (double)running / (double)instructions : 0;
    interval->each_pause = pauses ? (double)(length - running) / (double)pauses : 0;
    if (interval->events)
        CST_APPEND(times->closed, *interval);
    *interval = (struct interval){ .from = to, .start = end };
    if (end == CST_NO_TIME)
        interval->start = times->earliest; /* it is only the time that is sure to be past */
}

/* While an event waits, its `estimate` and `latest` hold its track's progress. */
static inline struct cst_pace place(struct cst_track_times *times, struct cst_moment *at)
{
    struct interval *interval = &times->closed.at[times->emptied];
    struct cst_pace pace = {
        .instructions = interval->from.instructions,
        .start = interval->start,
        .each_instruction = interval->each_instruction,
        .paused = interval->each_pause * (double)(int64_t)(at->latest - interval->from.pauses),
        .lowest =
            at->earliest == CST_NO_TIME ? times->estimate : CST_MAX(times->estimate, at->earliest),
        .latest = interval->latest,
    };

    at->latest = interval->latest;
    at->estimate = times->estimate = cst_estimate_at(&pace, at->estimate);
    if (!--interval->events && ++times->emptied == times->closed.count)
        times->emptied = times->closed.count = 0;
    return pace;
}

/* ---- Giving events out ---- */

static void give(struct cst_timed_calls *calls, struct cst_track_times *times,
                 struct cst_call_event *event)
{
    const struct cst_moment *start = NULL;

    if (event->type == CST_CALL_BEGINS) {
        /* A revealed caller has been running for as long as the unknown frame beneath it. */
        if (event->code == CST_REVEALED && times->calls.count)
            event->at = times->calls.at[times->calls.count - 1];
        CST_APPEND(times->calls, event->at);
    } else if (event->type == CST_CALL_ENDS) {
        start = &times->calls.at[--times->calls.count];
    } else if (event->type == CST_EXCEPTION_BEGINS) {
        CST_APPEND(times->exceptions, event->at);
    } else if (event->type == CST_EXCEPTION_ENDS) {
        start = &times->exceptions.at[--times->exceptions.count];
    }
    calls->take(calls, event, start);
}

static void give_brief(struct cst_timed_calls *calls, struct cst_track_times *times,
                       struct cst_call_event *event)
{
    struct cst_brief_calls brief = {
        .at = calls->brief.at + calls->brief_given,
        .cycles = calls->brief_cycles.count ? calls->brief_cycles.at + calls->brief_given : NULL,
        .count = event->number,
    };
    struct cst_pace pace;

    if (event->at.estimate != CST_NO_TIME) {
        pace = place(times, &event->at);
        pace.instructions -= event->position;
        brief.pace = &pace;
    }
    calls->take_brief(calls, event, &brief);
    calls->brief_given += event->number;
    calls->weight_given += 2 * event->number;
}

static void drop_given(struct cst_timed_calls *calls)
{
    CST_DROP_FIRST(calls->waiting, calls->given);
    CST_DROP_FIRST(calls->brief, calls->brief_given);
    CST_DROP_FIRST(calls->brief_cycles, calls->brief_given);
    calls->weight -= calls->weight_given;
    calls->given = calls->brief_given = calls->weight_given = 0;
}

/* Gives out the events that can be placed, and in any case the oldest up to a weight `forced`. */
static void give_waiting(struct cst_timed_calls *calls, size_t forced)
{
    for (; calls->given < calls->waiting.count; calls->given++) {
        struct cst_call_event *event = &calls->waiting.at[calls->given];
        struct cst_track_times *times = &calls->tracks.at[event->track->index];
        bool timed = event->at.estimate != CST_NO_TIME;

        if (timed && !times->closed.count) {
            if (calls->weight_given >= forced)
                break;
            close_interval(calls, times, CST_NO_TIME, CST_NO_TIME);
        }
        if (event->type == CST_BRIEF_CALLS) {
            give_brief(calls, times, event);
            continue;
        }
        if (timed)
            place(times, &event->at);
        give(calls, times, event);
        calls->weight_given++;
    }
    if (calls->given && calls->weight <= 2 * calls->weight_given)
        drop_given(calls);
}

/* The caller fills in the rest. */
static inline struct cst_call_event *add(struct cst_timed_calls *calls,
                                         const struct cst_stack *stack,
                                         enum cst_call_event_type type, uint32_t level)
{
    struct cst_track_times *times = times_of(calls, stack);
    struct progress progress = progress_of(stack);

    if (!stack->has_timestamps || calls->weight >= LONGEST_WAIT)
        give_waiting(calls, calls->weight >= LONGEST_WAIT ? LONGEST_WAIT / 2 : 0);
    CST_RESERVE(calls->waiting, calls->waiting.count + 1);
    calls->weight++;

    struct cst_call_event *event = &calls->waiting.at[calls->waiting.count++];

    /* Field by field: gcc clears a large struct with an instruction that is slow to start. */
    event->track = stack->track;
    event->source = stack->source;
    event->life = stack->new_program ? NULL : stack->life;
    event->routine = NULL;
    event->exception = event->system_call = NULL;
    event->number = event->position = event->own = 0;
    event->total = (struct cst_cost){ 0 };
    event->level = level;
    event->interrupted = 0;
    event->type = (uint8_t)type;
    event->code = 0;
    event->entered = event->indirect = event->tail_chained = false;
    event->returned = event->cut_short = false;
    if (stack->has_timestamps) {
        event->at = (struct cst_moment){ times->timed ? times->earliest : CST_NO_TIME,
                                         progress.instructions, progress.pauses };
        times->open.events++;
    } else {
        event->at = (struct cst_moment){ CST_NO_TIME, CST_NO_TIME, CST_NO_TIME };
    }
    return event;
}

/* ---- Observing ---- */

static void name_exception(struct cst_call_event *event,
                           const struct cst_interruption *interruption)
{
    event->exception = interruption->exception.name;
    event->system_call = interruption->system_call;
    event->tail_chained = interruption->tail_chained;
}

static struct cst_call_event *add_call(struct cst_observer *observer, const struct cst_stack *stack,
                                       const struct cst_frame *frame, enum cst_call_event_type type)
{
    struct cst_timed_calls *calls = (struct cst_timed_calls *)observer;

    if (!cst_level_is_shown(frame->level, calls->depth_limit))
        return NULL;

    struct cst_call_event *event = add(calls, stack, type, frame->level);

    event->routine = frame->routine;
    event->number = frame->number;
    event->position = frame->start.instructions;
    event->code = frame->origin;
    event->entered = frame->entered;
    return event;
}

static void enter(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame)
{
    struct cst_call_event *event = add_call(observer, stack, frame, CST_CALL_BEGINS);
    size_t open = stack->interruptions.count;

    if (!event)
        return;
    event->indirect =
        frame->from.block ? frame->from.block->ending == CST_ENDS_INDIRECT_CALL : frame->indirect;
    for (; open && stack->interruptions.at[open - 1].depth > cst_depth_of(stack, frame); open--)
        event->interrupted += stack->interruptions.at[open - 1].selected;
    if (open && frame->origin == CST_BY_EXCEPTION)
        name_exception(event, &stack->interruptions.at[open - 1]);
}

static void leave(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame, bool returned)
{
    struct cst_call_event *event = add_call(observer, stack, frame, CST_CALL_ENDS);

    if (!event)
        return;
    event->total = cst_total_of(stack, frame);
    event->own = event->total.instructions - frame->callees.instructions;
    event->returned = returned;
    event->cut_short = stack->left_selection;
}

static bool take_calls(struct cst_observer *observer, const struct cst_stack *stack,
                       const struct cst_listed_calls *listed)
{
    struct cst_timed_calls *calls = (struct cst_timed_calls *)observer;

    /* Where the wait would end among them, they must come one by one to get the same times. */
    if (!calls->take_brief || calls->weight + 2 * listed->count > LONGEST_WAIT)
        return false;

    struct cst_call_event *event =
        add(calls, stack, CST_BRIEF_CALLS, cst_announced_level(stack) + 1);

    CST_EXTEND(calls->brief, listed->at, listed->count);
    if (listed->cycles)
        CST_EXTEND(calls->brief_cycles, listed->cycles, listed->count);
    calls->weight += 2 * listed->count - 1;
    event->number = listed->count;
    event->position = listed->shift;
    event->own = listed->until;
    event->total.instructions = stack->unselected;
    if (!stack->has_timestamps)
        give_waiting(calls, 0);
    return true;
}

/* NULL if the exception is not selected, or interrupts a frame that is left out. */
static struct cst_call_event *add_exception(struct cst_observer *observer,
                                            const struct cst_stack *stack,
                                            const struct cst_interruption *interruption,
                                            enum cst_call_event_type type)
{
    struct cst_timed_calls *calls = (struct cst_timed_calls *)observer;

    if (!interruption->selected ||
        (calls->depth_limit && interruption->frame_level >= calls->depth_limit))
        return NULL;

    struct cst_call_event *event = add(calls, stack, type, interruption->frame_level + 1);

    name_exception(event, interruption);
    event->code = (uint8_t)interruption->exception.kind;
    event->position = interruption->start.instructions;
    return event;
}

static void interrupt(struct cst_observer *observer, const struct cst_stack *stack,
                      const struct cst_interruption *interruption)
{
    add_exception(observer, stack, interruption, CST_EXCEPTION_BEGINS);
}

static void resume(struct cst_observer *observer, const struct cst_stack *stack,
                   const struct cst_interruption *interruption, bool returned)
{
    struct cst_call_event *event = add_exception(observer, stack, interruption, CST_EXCEPTION_ENDS);

    if (!event)
        return;
    event->total = cst_spent_since(stack, interruption->start);
    event->returned = returned;
}

static void switch_cpu(struct cst_observer *observer, const struct cst_stack *stack, bool on)
{
    add((struct cst_timed_calls *)observer, stack, on ? CST_TAKES_CPU : CST_LEAVES_CPU,
        1 + cst_announced_level(stack));
}

static void gap(struct cst_observer *observer, const struct cst_stack *stack,
                const struct cst_event *event)
{
    struct cst_timed_calls *calls = (struct cst_timed_calls *)observer;
    uint32_t level = 1 + cst_announced_level(stack);

    if (cst_level_is_shown(level, calls->depth_limit))
        add(calls, stack, CST_TRACE_GAP, level)->code = event->code;
}

static void pass_time(struct cst_observer *observer, const struct cst_stack *stack, bool measured)
{
    struct cst_timed_calls *calls = (struct cst_timed_calls *)observer;
    struct cst_track_times *times = times_of(calls, stack);
    uint64_t time = cst_time_or_ticks(calls->clock, stack->ticks);

    if (measured) {
        bool stands_still = times->timed && time == times->earliest &&
                            cst_position_of(stack) > times->open.from.instructions;

        measure_step(calls, stack->ticks);
        calls->is_coarse |= stands_still || calls->differences >= ENOUGH_FOR_STEP;
        if (stands_still && !calls->step)
            return; /* nothing bounds what has run until the clock first moves */

        uint64_t slack = calls->is_coarse && calls->step ? calls->step - 1 : 0;

        close_interval(calls, times, time,
                       slack ? cst_time_or_ticks(calls->clock, stack->ticks + slack) : time);
    } else if (!times->timed) {
        times->open.start = time;
    }
    times->timed = true;
    times->earliest = time;
    if (measured)
        give_waiting(calls, 0);
}

void cst_timed_calls_start(struct cst_timed_calls *calls, struct cst_stacks *stacks)
{
    *calls = (struct cst_timed_calls){
        .observer = { .enter = enter,
                      .leave = leave,
                      .interrupt = interrupt,
                      .resume = resume,
                      .switch_cpu = switch_cpu,
                      .gap = gap,
                      .time = pass_time,
                      .take_calls = take_calls },
        .shared = &stacks->shared,
        .clock = &stacks->tracks->rec->clock,
    };
    cst_stacks_watch(stacks, &calls->observer);
}

void cst_timed_calls_finish(struct cst_timed_calls *calls)
{
    give_waiting(calls, SIZE_MAX);
}

void cst_timed_calls_free(struct cst_timed_calls *calls)
{
    CST_EACH (times, calls->tracks) {
        free(times->closed.at);
        free(times->calls.at);
        free(times->exceptions.at);
    }
    free(calls->tracks.at);
    free(calls->waiting.at);
    free(calls->brief.at);
    free(calls->brief_cycles.at);
}

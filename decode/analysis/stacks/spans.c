#include "decode/analysis/stacks/spans.h"

#include "decode/analysis/stacks/call_order.h"

enum {
    LONGEST_WAIT = 1 << 18, /* calls; it bounds memory where timestamps are scarce */
    TICK_WITHOUT_FREQUENCY = 1000,
};

static inline struct cst_track_spans *track_of(struct cst_spans *spans,
                                               const struct cst_stack *stack)
{
    return CST_SLOT(spans->tracks, stack->track->index);
}

/* The time of `position`, on the way from the track's last point to (`until`, `time`). */
static uint64_t interpolate(const struct cst_track_spans *track, uint64_t position, uint64_t until,
                            uint64_t time)
{
    if (position <= track->position)
        return track->time;
    if (position >= until)
        return time;
    return track->time +
           (uint64_t)((double)(time - track->time) * (double)(position - track->position) /
                      (double)(until - track->position));
}

/* Places all that the track has run since its last point, given that it is now `time`. */
static void advance(struct cst_spans *spans, const struct cst_stack *stack, uint64_t time)
{
    struct cst_track_spans *track = track_of(spans, stack);
    uint64_t until = cst_position_of(stack);
    size_t listed = 0;

    CST_EACH (waiting, track->waiting) {
        struct cst_call_span *span = &waiting->span;

        if (!waiting->started)
            span->start = interpolate(track, span->start, until, time);
        span->end = CST_MAX(span->start, interpolate(track, span->end, until, time));
        if (span->listed_count)
            span->listed = track->listed.at + listed;
        listed += span->listed_count;
        (waiting->begins ? spans->take_beginning : spans->take)(spans, span);
    }
    track->waiting.count = track->listed.count = track->ended = 0;
    while (track->starts.count < stack->announced) {
        const struct cst_frame *frame = &stack->frames.at[track->starts.count];
        uint64_t position = cst_note_of(&spans->observer, stack, frame)->number;

        CST_APPEND(track->starts, interpolate(track, position, until, time));
    }
    track->position = until;
    track->time = time;
}

static void advance_untimed(struct cst_spans *spans, const struct cst_stack *stack)
{
    const struct cst_track_spans *track = track_of(spans, stack);

    advance(spans, stack, track->time + (cst_position_of(stack) - track->position));
}

/* Field by field: gcc clears a struct of this size with an instruction that is slow to start. */
static inline void clear(struct cst_call_span *span, const struct cst_stack *stack,
                         const struct cst_routine *routine, uint64_t number)
{
    span->track = stack->track;
    span->routine = routine;
    span->number = number;
    span->position = span->instructions = span->callees = 0;
    span->depth = span->listed_count = 0;
    span->gap = 0;
    span->is_revealed = span->tail_chained = false;
    span->exception = NULL;
}

/* The caller fills in the rest of its span. */
static inline struct cst_waiting_span *add(struct cst_track_spans *track, bool begins)
{
    CST_RESERVE(track->waiting, track->waiting.count + 1);

    struct cst_waiting_span *waiting = &track->waiting.at[track->waiting.count++];

    waiting->begins = begins;
    waiting->started = false;
    track->ended += !begins;
    return waiting;
}

/* It starts and ends here, until the caller says otherwise. */
static inline struct cst_waiting_span *add_here(struct cst_spans *spans,
                                                const struct cst_stack *stack,
                                                const struct cst_frame *frame, bool begins)
{
    struct cst_waiting_span *waiting = add(track_of(spans, stack), begins);

    clear(&waiting->span, stack, frame ? frame->routine : NULL, frame ? frame->number : 0);
    waiting->span.start = waiting->span.end = cst_position_of(stack);
    return waiting;
}

static inline void bound_wait(struct cst_spans *spans, const struct cst_stack *stack)
{
    if (track_of(spans, stack)->ended >= (cst_has_timestamps(stack->source) ? LONGEST_WAIT : 1))
        advance_untimed(spans, stack);
}

/* A frame's note is the position at which it began. */
static void enter(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame)
{
    struct cst_spans *spans = (struct cst_spans *)observer;
    union cst_note *note = cst_note_of(observer, stack, frame);

    if (spans->take_beginning && cst_level_is_shown(frame->level, spans->depth_limit))
        add_here(spans, stack, frame, true)->span.is_revealed = frame->origin == CST_REVEALED;
    if (frame->origin != CST_REVEALED) {
        note->number = cst_position_of(stack);
        return;
    }

    struct cst_track_spans *track = track_of(spans, stack);
    uint64_t start = track->starts.count ? track->starts.at[0] : 0;

    *note = *cst_note_of(observer, stack, frame - 1);
    if (track->starts.count)
        CST_APPEND(track->starts, start);
}

static void leave(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame, bool returned)
{
    struct cst_spans *spans = (struct cst_spans *)observer;
    struct cst_track_spans *track = track_of(spans, stack);
    size_t depth = cst_depth_of(stack, frame);
    uint64_t instructions = cst_total_of(stack, frame).instructions;
    bool started = depth < track->starts.count;

    (void)returned;
    if (started)
        track->starts.count = depth;
    if (!cst_level_is_shown(frame->level, spans->depth_limit)) {
        spans->left_out += frame->level > 0;
        return;
    }

    struct cst_waiting_span *waiting = add_here(spans, stack, frame, false);
    struct cst_call_span *span = &waiting->span;

    waiting->started = started;
    span->position = cst_note_of(observer, stack, frame)->number;
    span->start = started ? track->starts.at[depth] : span->position;
    span->instructions = instructions;
    span->callees = frame->callees.instructions;
    span->depth = frame->level - 1;
    for (size_t i = stack->interruptions.count; frame->origin == CST_BY_EXCEPTION && i--;) {
        if (stack->interruptions.at[i].depth > depth)
            continue;
        span->exception = stack->interruptions.at[i].exception.name;
        span->tail_chained = stack->interruptions.at[i].tail_chained;
        break;
    }
    bound_wait(spans, stack);
}

/* `level` is that of the first. */
static bool shows_all(const struct cst_spans *spans, const struct cst_listed_calls *calls,
                      uint32_t level)
{
    unsigned deepest = 0;

    if (cst_level_is_shown(level + calls->count, spans->depth_limit))
        return true;
    for (size_t i = 0; i < calls->count; i++)
        deepest = CST_MAX(deepest, calls->at[i].depth);
    return cst_level_is_shown(level + deepest - calls->at->depth, spans->depth_limit);
}

/* `shift` leads from their leg's instructions to the span's `start` and `end`. */
static void take_together(struct cst_spans *spans, const struct cst_stack *stack,
                          const struct cst_listed_calls *calls, uint64_t shift)
{
    struct cst_track_spans *track = track_of(spans, stack);
    struct cst_call_span own, *span = stack->has_timestamps ? &add(track, false)->span : &own;

    clear(span, stack, NULL, 0);
    span->start = calls->at->start + shift;
    span->end = calls->until + shift;
    span->position = calls->at->start + calls->shift;
    span->instructions = calls->until - calls->at->start;
    span->listed = calls->at;
    span->listed_count = (uint32_t)calls->count;
    if (stack->has_timestamps) {
        CST_EXTEND(track->listed, calls->at, calls->count);
        track->ended += calls->count - 1;
    } else {
        spans->take(spans, span);
    }
}

/* Listed calls go straight out where there are no timestamps to wait for. */
static bool take_calls(struct cst_observer *observer, const struct cst_stack *stack,
                       const struct cst_listed_calls *calls)
{
    struct cst_spans *spans = (struct cst_spans *)observer;
    struct cst_track_spans *track = track_of(spans, stack);
    uint32_t first_level = cst_announced_level(stack) + 1;
    bool waits = stack->has_timestamps;
    struct cst_call_order order;

    /* Where a wait would end among them, they must come one by one to get the same times. */
    if (waits ? track->ended + calls->count >= LONGEST_WAIT : track->timed)
        return false;
    if (!waits)
        advance_untimed(spans, stack);

    uint64_t shift = calls->shift + (waits ? 0 : track->time - track->position);

    if (spans->takes_listed && shows_all(spans, calls, first_level)) {
        take_together(spans, stack, calls, shift);
        return true;
    }
    cst_order_calls(&order, calls->at, calls->count);
    for (const struct cst_leg_call *call; (call = cst_next_in_order(&order));) {
        uint32_t level = first_level + (uint32_t)order.depth;

        if (order.begins && !spans->take_beginning)
            continue;
        if (!cst_level_is_shown(level, spans->depth_limit)) {
            spans->left_out += !order.begins;
            continue;
        }

        struct cst_call_span own, *span = waits ? &add(track, order.begins)->span : &own;

        clear(span, stack, cst_routine_called(stack->shared, call), call->number);
        span->start = span->end = call->start + shift;
        if (!order.begins) {
            span->end = call->end + shift;
            span->position = call->start + calls->shift;
            span->instructions = call->end - call->start;
            span->callees = order.callees;
            span->depth = level - 1;
        }
        if (!waits)
            (order.begins ? spans->take_beginning : spans->take)(spans, span);
    }
    return true;
}

static void gap(struct cst_observer *observer, const struct cst_stack *stack,
                const struct cst_event *event)
{
    struct cst_spans *spans = (struct cst_spans *)observer;

    add_here(spans, stack, NULL, false)->span.gap = event->code;
    bound_wait(spans, stack);
}

static void pass_time(struct cst_observer *observer, const struct cst_stack *stack, bool measured)
{
    struct cst_spans *spans = (struct cst_spans *)observer;
    struct cst_track_spans *track = track_of(spans, stack);
    uint64_t unplaced = cst_position_of(stack) - track->position;
    uint64_t time = spans->clock->frequency ? cst_clock_time(spans->clock, stack->ticks)
                                            : stack->ticks * TICK_WITHOUT_FREQUENCY;

    (void)measured;
    if (!track->timed && time > track->time + unplaced)
        track->time = time - unplaced;
    spans->timed = track->timed = true;
    advance(spans, stack, CST_MAX(time, track->time));
}

void cst_spans_start(struct cst_spans *spans, struct cst_stacks *stacks)
{
    *spans = (struct cst_spans){
        .observer = { .enter = enter,
                      .leave = leave,
                      .gap = gap,
                      .time = pass_time,
                      .take_calls = take_calls },
        .clock = &stacks->tracks->rec->clock,
    };
    cst_stacks_watch(stacks, &spans->observer);
}

void cst_spans_finish(struct cst_spans *spans, const struct cst_stacks *stacks)
{
    for (size_t i = 0; i < spans->tracks.count; i++)
        if (spans->tracks.at[i].waiting.count)
            advance_untimed(spans, stacks->list.at[i]);
}

void cst_spans_free(struct cst_spans *spans)
{
    CST_EACH (track, spans->tracks) {
        free(track->starts.at);
        free(track->listed.at);
        free(track->waiting.at);
    }
    free(spans->tracks.at);
}

const char *cst_spans_axis(const struct cst_spans *spans)
{
    if (!spans->timed)
        return "Not time: the trace has no timestamps. The axis counts each thread's own "
               "instructions (1 ns each in a viewer), and there is no order between threads or "
               "CPUs.";
    if (!spans->clock->frequency)
        return "Estimated: calls are spread by instruction count between timestamps. The "
               "timestamp frequency is unknown, so the axis counts ticks (1 us each in a viewer).";
    return "Estimated: calls are spread by instruction count between timestamps, which alone are "
           "measured.";
}

#include "decode/flow/spans.h"

enum {
    LONGEST_WAIT = 1 << 18, /* spans; it bounds memory where timestamps are scarce */
    TICK_WITHOUT_FREQUENCY = 1000,
};

/* The time of `position`, on the way from the lane's last point to (`until`, `time`). */
static uint64_t place(const struct cst_lane *lane, uint64_t position, uint64_t until, uint64_t time)
{
    if (position <= lane->position)
        return lane->time;
    if (position >= until)
        return time;
    return lane->time +
           (uint64_t)((double)(time - lane->time) * (double)(position - lane->position) /
                      (double)(until - lane->position));
}

static void advance(struct cst_spans *spans, struct cst_lane *lane, const struct cst_stack *stack,
                    uint64_t time)
{
    uint64_t until = stack->spent.instructions;

    CST_EACH (waiting, lane->waiting) {
        struct cst_call_span *span = &waiting->span;

        if (!waiting->started)
            span->start = place(lane, span->start, until, time);
        span->end = CST_MAX(span->start, place(lane, span->end, until, time));
        spans->take(spans, span);
    }
    lane->waiting.count = 0;
    while (lane->starts.count < stack->announced) {
        uint64_t position = stack->frames.at[lane->starts.count].start.instructions;

        CST_APPEND(lane->starts, place(lane, position, until, time));
    }
    lane->position = until;
    lane->time = time;
}

static void advance_untimed(struct cst_spans *spans, struct cst_lane *lane,
                            const struct cst_stack *stack)
{
    advance(spans, lane, stack, lane->time + (stack->spent.instructions - lane->position));
}

static void add(struct cst_spans *spans, const struct cst_stack *stack,
                struct cst_waiting_span waiting)
{
    struct cst_lane *lane = CST_SLOT(spans->lanes, stack->track->index);

    waiting.span.track = stack->track;
    waiting.span.end = stack->spent.instructions;
    CST_APPEND(lane->waiting, waiting);
    if (lane->waiting.count >= (cst_has_timestamps(stack->source) ? LONGEST_WAIT : 1))
        advance_untimed(spans, lane, stack);
}

static void enter(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame)
{
    if (frame->origin != CST_REVEALED)
        return;

    struct cst_lane *lane = CST_SLOT(((struct cst_spans *)observer)->lanes, stack->track->index);
    uint64_t start = lane->starts.count ? lane->starts.at[0] : 0;

    if (lane->starts.count)
        CST_APPEND(lane->starts, start);
}

static void leave(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame, bool returned)
{
    struct cst_spans *spans = (struct cst_spans *)observer;
    struct cst_lane *lane = CST_SLOT(spans->lanes, stack->track->index);
    size_t depth = cst_depth_of(stack, frame);
    uint64_t instructions = cst_total_of(stack, frame).instructions;
    bool started = depth < lane->starts.count;

    (void)returned;
    if (started)
        lane->starts.count = depth;
    if (instructions < spans->shortest || (spans->depth_limit && depth >= spans->depth_limit)) {
        spans->left_out++;
        return;
    }

    struct cst_call_span span = { .routine = frame->routine,
                                  .start =
                                      started ? lane->starts.at[depth] : frame->start.instructions,
                                  .instructions = instructions,
                                  .depth = (uint32_t)depth };

    add(spans, stack, (struct cst_waiting_span){ span, started });
}

static void gap(struct cst_observer *observer, const struct cst_stack *stack,
                const struct cst_event *event)
{
    struct cst_call_span span = { .start = stack->spent.instructions, .gap = event->code };

    add((struct cst_spans *)observer, stack, (struct cst_waiting_span){ span, false });
}

static void pass_time(struct cst_observer *observer, const struct cst_stack *stack, bool measured)
{
    struct cst_spans *spans = (struct cst_spans *)observer;
    struct cst_lane *lane = CST_SLOT(spans->lanes, stack->track->index);
    uint64_t unplaced = stack->spent.instructions - lane->position;

    (void)measured;
    if (!spans->timed) {
        spans->timed = true;
        spans->first_ticks = stack->ticks;
        spans->lead = stack->spent.instructions;
    }

    struct cst_clock clock = { .frequency = spans->clock->frequency };
    uint64_t ticks = stack->ticks - CST_MIN(stack->ticks, spans->first_ticks);
    uint64_t time = spans->lead + (clock.frequency ? cst_clock_time(&clock, ticks)
                                                   : ticks * TICK_WITHOUT_FREQUENCY);

    if (!lane->timed && time > lane->time + unplaced)
        lane->time = time - unplaced;
    lane->timed = true;
    advance(spans, lane, stack, CST_MAX(time, lane->time));
}

void cst_spans_start(struct cst_spans *spans, struct cst_stacks *stacks)
{
    *spans = (struct cst_spans){
        .observer = { .enter = enter, .leave = leave, .gap = gap, .time = pass_time },
        .clock = &stacks->tracks->rec->clock,
    };
    cst_stacks_watch(stacks, &spans->observer);
}

void cst_spans_finish(struct cst_spans *spans, const struct cst_stacks *stacks)
{
    for (size_t i = 0; i < spans->lanes.count; i++)
        if (spans->lanes.at[i].waiting.count)
            advance_untimed(spans, &spans->lanes.at[i], stacks->list.at[i]);
}

void cst_spans_free(struct cst_spans *spans)
{
    CST_EACH (lane, spans->lanes) {
        free(lane->starts.at);
        free(lane->waiting.at);
    }
    free(spans->lanes.at);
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

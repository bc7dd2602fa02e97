#include "decode/analysis/stacks/stacks.h"

#include "decode/analysis/stacks/arrival.h"
#include "decode/analysis/stacks/exceptions.h"
#include "decode/analysis/stacks/joining.h"
#include "decode/analysis/stacks/leg_steps.h"
#include "decode/analysis/stacks/ranges.h"
#include "decode/analysis/stacks/transfer.h"

static bool lacks_start(const struct cst_recording *rec)
{
    CST_EACH (buffer, rec->buffers)
        if ((*buffer)->segments.count && (*buffer)->segments.at[0].wrapped)
            return true;
    return false;
}

static bool leaves_out_a_cpu(const struct cst_recording *rec,
                             const struct cst_engine_options *options)
{
    CST_EACH (source, rec->sources)
        if ((*source)->cpu >= 0 && !cst_engine_decodes(options, *source))
            return true;
    return false;
}

struct cst_stacks *cst_stacks_open(struct cst_criteria *criteria,
                                   const struct cst_engine_options *options)
{
    const struct cst_recording *rec = criteria->tracks.rec;
    struct cst_stacks *stacks = cst_alloc(1, sizeof *stacks);

    stacks->shared = (struct cst_stack_shared){
        .routines = &criteria->routines,
        .within = &criteria->within,
        .keeps_trail = cst_selects_last(criteria->selection),
        .unnumbered = options->tail_bytes || options->from_ticks,
        .knows_ranges = rec->filter.ranges.count,
    };
    stacks->shared.traits = cst_alloc(rec->sources.count, sizeof *stacks->shared.traits);
    CST_EACH (source, rec->sources)
        stacks->shared.traits[(*source)->index] = cst_traits_of(*source);
    stacks->routines = &criteria->routines;
    stacks->tracks = &criteria->tracks;
    stacks->sources = cst_alloc(rec->sources.count, sizeof *stacks->sources);
    stacks->losses = options->tail_bytes || options->from_ticks || lacks_start(rec);
    stacks->leaves_out_a_cpu = leaves_out_a_cpu(rec, options);
    return stacks;
}

void cst_stacks_close(struct cst_stacks *stacks)
{
    if (!stacks)
        return;
    CST_EACH (stack, stacks->list)
        cst_stack_free(*stack);
    for (size_t i = 0; i < stacks->tracks->rec->sources.count; i++)
        free(stacks->sources[i].awaiting_time.at);
    free(stacks->sources);
    free(stacks->shared.traits);
    free(stacks->shared.observers.at);
    free(stacks->shared.calls.at);
    free(stacks->shared.call_cycles.at);
    cst_cycle_maps_free(&stacks->shared.cycle_maps);
    free(stacks->shared.asking.at);
    free(stacks->shared.listers.at);
    free(stacks->list.at);
    free(stacks);
}

void cst_stacks_watch(struct cst_stacks *stacks, struct cst_observer *observer)
{
    observer->index = stacks->shared.observers.count;
    if (observer->take_calls)
        CST_APPEND(stacks->shared.listers, observer);
    CST_APPEND(stacks->shared.observers, observer);
    stacks->shared.told = stacks->shared.observers;
}

/* ---- Time ---- */

static void set_time(struct cst_stack *stack, uint64_t ticks, bool measured)
{
    stack->ticks = CST_MAX(stack->ticks, ticks);
    CST_TELL_OBSERVERS(stack, time, measured);
}

static void await_time(struct cst_source_stacks *state, struct cst_stack *stack)
{
    if (stack && !stack->awaits_time) {
        CST_APPEND(state->awaiting_time, stack);
        stack->awaits_time = true;
    }
}

/* A timestamp also bounds the threads that have left the CPU since the one before. */
static void walk_time(struct cst_stacks *stacks, const struct cst_source *source, uint64_t ticks)
{
    struct cst_source_stacks *state = &stacks->sources[source->index];

    state->ticks = ticks;
    state->timed = true;
    await_time(state, state->running);
    CST_EACH (stack, state->awaiting_time) {
        if ((*stack)->awaits_time && (*stack)->source == source) {
            set_time(*stack, ticks, true);
            (*stack)->awaits_time = false;
        }
    }
    state->awaiting_time.count = 0;
    await_time(state, state->running);
}

/* What a count adds to the top frame, beyond the shares of the ranges. */
static uint64_t cycles_left_in(const struct cst_stack *stack, const struct cst_event *count)
{
    if (stack->cycle_map)
        return cst_unseen_cycles(stack->cycle_map, count);
    /* Registers that deny the counts leave each with the function that it came in. */
    return stack->shared->has_cycles ? count->cycles : count->value;
}

/* ---- Gaps ---- */

static struct cst_trail *trail_of(struct cst_stack *stack, const struct cst_batch *batch)
{
    return &stack->trails[batch->context.level > 0];
}

/* Whether any thread may have run any code in the gap. */
static bool hides_threads(const struct cst_stacks *stacks, const struct cst_event *event)
{
    const struct cst_trace_filter *filter = &stacks->tracks->rec->filter;

    if (event->type == CST_EVENT_GAP && event->code == CST_GAP_TRACE_OFF)
        return filter->strobed || (filter->intermittent && !filter->no_kernel);
    return cst_tells_of_loss(event);
}

static enum cst_silence silence_of(const struct cst_event *gap)
{
    return gap->code == CST_GAP_TRACE_OFF ? CST_TRACE_WAS_OFF : CST_PAUSED;
}

static void walk_missing_code(struct cst_stack *stack, const struct cst_batch *batch,
                              const struct cst_event *gap, bool selected)
{
    struct cst_place nowhere = { 0 };
    uint64_t address = gap->channel & CST_GAP_HAS_ADDRESS ? gap->address : CST_UNSEEN_ADDRESS;

    cst_stack_arrive(stack, (struct cst_arrival){ &nowhere, NULL, address }, batch->context.level);
    /* A return that the trace unit predicts has no address, so it does not end the gap. */
    if (stack->shared->traits[batch->source->index].return_stack)
        cst_top_of(stack)->doubts |= CST_HIDES_RETURNS;
    stack->last.block = NULL;
    stack->next = CST_NO_ADDRESS;
    cst_stack_spend(stack, (struct cst_cost){ 0 }, selected);
}

static void walk_gap(struct cst_stacks *stacks, struct cst_stack *stack,
                     const struct cst_batch *batch, const struct cst_event *gap, bool selected)
{
    bool only_handler = gap->code == CST_GAP_TRACE_OFF &&
                        (stack->transfer == CST_TRAPPING || stack->transfer == CST_RESUMING);

    stack->pauses++;
    if (!only_handler && gap->code != CST_GAP_BREAK)
        trail_of(stack, batch)->count = 0;
    if (cst_runs_code(gap)) {
        walk_missing_code(stack, batch, gap, selected);
    } else if (gap->code == CST_GAP_NO_ADDRESS || gap->code == CST_GAP_PATHLESS) {
        cst_stack_forget(stack);
    } else if (hides_threads(stacks, gap)) {
        cst_stack_forget(stack);
        stack->losses = ++stacks->losses;
    } else {
        stack->silence = CST_MAX(stack->silence, silence_of(gap));
        stacks->sources[batch->source->index].silence = stack->silence;
        if (gap->code == CST_GAP_TRACE_OFF)
            cst_finish_return(stack);
        return;
    }
    if (selected)
        CST_TELL_OBSERVERS(stack, gap, gap);
}

/* ---- Threads ---- */

static void run_on_unseen_cpus(struct cst_stack *stack)
{
    stack->on_unseen_cpus = true;
    stack->blind_spot = CST_ANY_CODE;
}

/* Without timestamps a thread has a track on each CPU, and each is blind to the others. */
static void meet_other_tracks(struct cst_stacks *stacks, struct cst_stack *stack)
{
    CST_EACH (source, stacks->tracks->rec->sources) {
        const struct cst_track *other = cst_find_track(stacks->tracks, stack->track->tid, *source);

        if (other && other != stack->track && other->index < stacks->list.count &&
            stacks->list.at[other->index]) {
            run_on_unseen_cpus(stacks->list.at[other->index]);
            run_on_unseen_cpus(stack);
        }
    }
}

static struct cst_stack *new_stack(struct cst_stacks *stacks, const struct cst_track *track)
{
    const struct cst_trace_filter *filter = &stacks->tracks->rec->filter;
    struct cst_stack *stack = cst_alloc(1, sizeof *stack);

    stack->shared = &stacks->shared;
    stack->track = track;
    stack->blind_spot = filter->intermittent   ? CST_ANY_CODE
                        : filter->ranges.count ? CST_FILTERED_CODE
                                               : CST_ONLY_OTHER_LEVELS;
    cst_stack_forget(stack);
    if (track->tid > 0 && stacks->leaves_out_a_cpu)
        run_on_unseen_cpus(stack);
    if (track->tid > 0 && track->source)
        meet_other_tracks(stacks, stack);
    return stack;
}

static struct cst_stack *stack_of(struct cst_stacks *stacks, const struct cst_batch *batch)
{
    const struct cst_track *track = cst_track_of(stacks->tracks, batch);

    if (!*CST_SLOT(stacks->list, track->index))
        stacks->list.at[track->index] = new_stack(stacks, track);
    return stacks->list.at[track->index];
}

static void take_life(struct cst_stacks *stacks, struct cst_stack *stack,
                      const struct cst_thread *life)
{
    const struct cst_recording *rec = stacks->tracks->rec;

    if (!life || life == stack->life)
        return;
    if (stack->life && !life->by_exec)
        cst_stack_forget(stack); /* the ID has passed to another thread */
    /* A capture keeps only its command on the traced CPUs. */
    if (rec->filter.some_cpus && life->tid > 0 && !life->targeted && !stack->life)
        run_on_unseen_cpus(stack);
    stack->life = life;
    stack->new_program = true;
}

/*
 * A CPU's context names its last thread until another comes. So a timestamp there, or a pause in
 * its trace, says nothing of a thread that has moved to another CPU.
 */
static bool was_left_behind(const struct cst_stack *stack, const struct cst_batch *batch)
{
    if (!stack->source || stack->source == batch->source)
        return false;
    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++)
        if (event->type == CST_EVENT_RANGE || event->type == CST_EVENT_EXCEPTION ||
            (event->type == CST_EVENT_GAP && event->code <= CST_GAP_PATHLESS) ||
            cst_tells_of_loss(event))
            return false;
    return true;
}

static void leave_cpu(struct cst_source_stacks *state, const struct cst_batch *batch)
{
    struct cst_stack *stack = state->running;

    state->running = NULL;
    if (stack && stack->source == batch->source && stack->level > 0) {
        CST_TELL_OBSERVERS(stack, switch_cpu, false);
        stack->pauses++;
    }
}

static void switch_to(struct cst_stacks *stacks, struct cst_stack *stack,
                      const struct cst_batch *batch)
{
    struct cst_source_stacks *state = &stacks->sources[batch->source->index];

    leave_cpu(state, batch);
    if (stack->losses != stacks->losses || stack->on_unseen_cpus)
        cst_stack_forget(stack); /* it may have run where it was not seen */
    /* The kernel's own switch is traced, and leaves off where the new thread left off. */
    stack->silence = CST_MAX(stack->silence, state->silence);
    if (batch->context.level <= 0)
        stack->silence = CST_MAX(stack->silence, CST_PAUSED);
    if (stack->source != batch->source)
        stack->awaits_time = false;
    stack->source = batch->source;
    if (stacks->shared.cycle_maps.sources.count)
        stack->cycle_map = &stacks->shared.cycle_maps.sources.at[batch->source->index];
    state->running = stack;
    if (state->timed && !stack->awaits_time)
        set_time(stack, state->ticks, false);
    stack->has_timestamps = cst_has_timestamps(batch->source);
    if (stack->has_timestamps)
        await_time(state, stack);
    stack->pauses++;
    if (stack->level > 0)
        CST_TELL_OBSERVERS(stack, switch_cpu, true);
}

/* ---- Batches ---- */

uint64_t cst_stacks_catch_up(struct cst_stacks *stacks)
{
    struct cst_batch_walk *walk = &stacks->walk;

    if (!walk->event)
        return stacks->events;
    if (stacks->shared.keeps_trail)
        cst_remember_ranges(walk->trail, walk->unremembered, walk->event);
    walk->unremembered = walk->event;
    return stacks->events + (size_t)(walk->event - walk->first);
}

/* Whether it was walked or passed. */
static void end_batch(struct cst_stacks *stacks, const struct cst_batch *batch)
{
    struct cst_source_stacks *state = &stacks->sources[batch->source->index];

    stacks->events += batch->count;
    if (stacks->shared.keeps_trail)
        cst_note_activity(&state->activity, batch, state->ticks);
}

static void walk_batch(struct cst_stacks *stacks, struct cst_stack *stack,
                       const struct cst_batch *batch, bool selected)
{
    struct cst_source_stacks *state = &stacks->sources[batch->source->index];
    const struct cst_event *end = batch->events + batch->count;

    /* The thread seems to run on two CPUs at once. Its leg on the other needs the stack as it is.
     */
    while (stack->joining.leg && stack->source != batch->source)
        cst_resume_leg(stack);
    take_life(stacks, stack, cst_final_life(stacks->tracks, batch->context.thread));
    if (state->running != stack || stack->source != batch->source)
        switch_to(stacks, stack, batch);
    stack->losses = stacks->losses;
    stacks->walk =
        (struct cst_batch_walk){ batch->events, NULL, batch->events, trail_of(stack, batch) };
    for (const struct cst_event *next = batch->events; next < end;) {
        const struct cst_event *event = next++;

        stacks->walk.event = event;
        switch (event->type) {
        case CST_EVENT_RANGE:
            state->silence = CST_TRACED;
            next = cst_walk_ranges(stack, event, end, batch->context.level, selected);
            break;
        case CST_EVENT_SUMMARY:
            if (event->code == CST_BEGINS_LEG)
                cst_join_leg(stack, event->digest, selected);
            else if (event->code == CST_RESUMES_LEG)
                cst_resume_leg(stack);
            if (stacks->shared.step_reader && event->code && selected)
                cst_join_span(stack, event);
            break;
        case CST_EVENT_EXCEPTION:
            cst_stacks_catch_up(stacks);
            cst_walk_exception(stack, batch, event, selected);
            break;
        case CST_EVENT_EXCEPTION_RETURN:
            if (stack->transfer != CST_TRAPPING)
                stack->transfer = CST_RESUMING;
            break;
        case CST_EVENT_TIME:
            walk_time(stacks, batch->source, event->value);
            break;
        case CST_EVENT_CYCLES:
            if (selected && stack->announced)
                stack->spent.cycles += cycles_left_in(stack, event);
            break;
        case CST_EVENT_GAP:
            cst_stacks_catch_up(stacks);
            walk_gap(stacks, stack, batch, event, selected);
            break;
        default:
            break;
        }
    }
    stacks->walk.event = end;
    cst_stacks_catch_up(stacks);
    stacks->walk.event = NULL;
    end_batch(stacks, batch);
}

static void pass_batch(struct cst_stacks *stacks, const struct cst_batch *batch)
{
    struct cst_source_stacks *state = &stacks->sources[batch->source->index];

    leave_cpu(state, batch);
    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        if (event->type == CST_EVENT_RANGE)
            state->silence = CST_TRACED;
        else if (event->type == CST_EVENT_TIME)
            walk_time(stacks, batch->source, event->value);
        else if (hides_threads(stacks, event))
            stacks->losses++;
        else if (event->type == CST_EVENT_GAP && event->code >= CST_GAP_TRACE_OFF)
            state->silence = silence_of(event);
    }
    end_batch(stacks, batch);
}

/* Observers may use the symbols whenever they are told something, so all of a walk is locked. */
static void set_locked(struct cst_stacks *stacks, bool locked)
{
    if (stacks->lock)
        (locked ? pthread_mutex_lock : pthread_mutex_unlock)(stacks->lock);
}

struct cst_stack *cst_stacks_walk(struct cst_stacks *stacks, const struct cst_batch *batch,
                                  bool selected)
{
    struct cst_stack *stack = stack_of(stacks, batch);

    set_locked(stacks, true);
    if (was_left_behind(stack, batch))
        pass_batch(stacks, batch);
    else
        walk_batch(stacks, stack, batch, selected);
    set_locked(stacks, false);
    return stack;
}

void cst_stacks_pass(struct cst_stacks *stacks, const struct cst_batch *batch)
{
    set_locked(stacks, true);
    pass_batch(stacks, batch);
    set_locked(stacks, false);
}

void cst_stacks_finish(struct cst_stacks *stacks)
{
    CST_EACH (stack, stacks->list)
        if (*stack)
            cst_stack_finish(*stack);
}

/*
 * The flow moves the stacks over a whole batch before it gives the batch out. So changes of the
 * stack are noted with their positions, and then merged with the batch's branches. Most steps
 * come ready made, in the spans of the workers' legs.
 */
#include "decode/analysis/diff/paths.h"

static struct cst_path *path_of(struct cst_paths *paths, const struct cst_track *track)
{
    struct cst_path **path = CST_SLOT(paths->by_track, track->index);

    if (!*path) {
        *path = cst_alloc(1, sizeof **path);
        (*path)->track = track;
    }
    return *path;
}

/* ---- Observing the stacks ---- */

/* A frame's note has its enum cst_path_part, and above that the index of the step that entered it.
 */
static enum cst_path_part part_in(uint64_t note)
{
    return (enum cst_path_part)(note & 0xff);
}

static enum cst_path_part part_beneath(const struct cst_observer *observer,
                                       const struct cst_stack *stack, const struct cst_frame *frame)
{
    return cst_depth_of(stack, frame) ? part_in(cst_note_of(observer, stack, frame - 1)->number)
                                      : CST_PASSED_OVER;
}

static void note_gap(struct cst_path *path, const struct cst_stack *stack)
{
    CST_APPEND(path->changes, (struct cst_stack_change){ .position = stack->spent.instructions,
                                                         .step.index = CST_STEP_GAP });
}

static struct cst_routine_steps steps_of_routine(struct cst_paths *paths,
                                                 const struct cst_routine *routine)
{
    struct cst_routine_steps *own = CST_SLOT(paths->routines, routine->id);

    if (!own->known) {
        uint32_t entering = cst_add_routine_steps(&paths->steps, routine);

        *own = (struct cst_routine_steps){
            .entering = entering,
            .family = (uint32_t)paths->steps.list.at[entering].family,
            .known = true,
            .is_left_out = cst_is_unsteady(&paths->noise, routine),
            .is_unusual = cst_is_in_loader(&paths->noise, routine),
        };
    }
    return *own;
}

/* "name.cold" and "name.part.0" go on with a call of "name". */
static bool is_part_of_caller(struct cst_paths *paths, const struct cst_frame *frame)
{
    const struct cst_routine *caller = frame[-1].routine;

    return caller->function != frame->routine->function &&
           steps_of_routine(paths, caller).family == steps_of_routine(paths, frame->routine).family;
}

static void enter(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame)
{
    struct cst_paths *paths = (struct cst_paths *)observer;
    struct cst_path *path = path_of(paths, stack->track);
    const struct cst_routine *routine = frame->routine;
    enum cst_path_part beneath = part_beneath(observer, stack, frame);
    enum cst_path_part part = cst_part_of(&paths->noise, stack, frame, beneath, path->stub);
    uint32_t step = 0;

    /* A call that --within names is whole, whatever was lost before it. */
    if (frame->origin == CST_FOUND && (path->has_begun || !paths->noise.has_within) &&
        (stack->losses != path->losses || (stack->on_unseen_cpus && path->has_begun)))
        note_gap(path, stack);
    path->losses = stack->losses;
    if (part == CST_COMPARED) {
        if (beneath != CST_COMPARED || !is_part_of_caller(paths, frame))
            step = steps_of_routine(paths, routine).entering;
        path->has_begun = true;
    }
    if (beneath <= CST_PASSED_OVER && !routine->forwards && frame->origin != CST_BY_EXCEPTION)
        path->stub = NULL;
    cst_note_of(observer, stack, frame)->number = (uint64_t)step << 8 | part;
    if (part == CST_COMPARED || beneath == CST_COMPARED)
        CST_APPEND(path->changes,
                   (struct cst_stack_change){
                       .position = stack->spent.instructions,
                       .step = { step, frame->number > UINT32_MAX ? 0 : (uint32_t)frame->number },
                       .is_compared = part == CST_COMPARED });
}

static void leave(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame, bool returned)
{
    struct cst_path *path = ((struct cst_paths *)observer)->by_track.at[stack->track->index];
    const struct cst_routine *routine = frame->routine;
    uint64_t note = cst_note_of(observer, stack, frame)->number;
    uint32_t entering = (uint32_t)(note >> 8);
    bool beneath_is_compared = part_beneath(observer, stack, frame) == CST_COMPARED;

    if (routine->forwards && part_in(note) == CST_PASSED_OVER && routine->role != CST_BINDS_LAZILY)
        path->stub = routine;
    if (part_in(note) == CST_COMPARED || beneath_is_compared)
        CST_APPEND(path->changes,
                   (struct cst_stack_change){
                       .position = stack->spent.instructions,
                       .step = { entering ? entering + 1 : 0, (uint32_t)stack->spent.instructions },
                       .is_compared = beneath_is_compared,
                       .is_doubtful = !returned });
}

static void gap(struct cst_observer *observer, const struct cst_stack *stack,
                const struct cst_event *event)
{
    struct cst_path *path = path_of((struct cst_paths *)observer, stack->track);

    if (!cst_runs_code(event) && path->has_begun)
        note_gap(path, stack);
}

/* ---- Legs ---- */

static struct cst_paths *paths_of(struct cst_step_reader *reader)
{
    return (struct cst_paths *)((char *)reader - offsetof(struct cst_paths, reader));
}

static struct cst_block_steps name_block(struct cst_step_reader *reader,
                                         const struct cst_block *block)
{
    return *cst_steps_of(&paths_of(reader)->steps, block);
}

static uint32_t name_arrival(struct cst_step_reader *reader, const struct cst_block *block)
{
    return cst_arrival_step(&paths_of(reader)->steps, block);
}

static struct cst_routine_steps name_routine(struct cst_step_reader *reader,
                                             const struct cst_routine *routine)
{
    struct cst_routine_steps own = steps_of_routine(paths_of(reader), routine);

    if (routine->forwards)
        own.entering = 0;
    return own;
}

/* A worker takes its first frame to be compared. This drops the steps of the frames that are not.
 */
static void keep_compared(struct cst_paths *paths, struct cst_path *path,
                          struct cst_step_span *span, enum cst_path_part part)
{
    size_t kept = 0;

    for (const struct cst_taken_step *taken = span->at; taken < span->at + span->count; taken++) {
        const struct cst_diff_step *step = &paths->steps.list.at[taken->index];

        if (step->kind == CST_STEP_ENTER) {
            CST_APPEND(paths->parts, (uint8_t)part);
            part = cst_part_of_call(&paths->noise, path->track, step->routine, part, NULL);
        }
        if (part == CST_COMPARED)
            span->at[kept++] = *taken;
        if (step->kind == CST_STEP_LEAVE)
            part = paths->parts.at[--paths->parts.count];
    }
    span->count = kept;
    span->jumped &= part == CST_COMPARED;
    path->has_begun |= kept > 0;
}

static void take_span(struct cst_step_reader *reader, const struct cst_stack *stack,
                      struct cst_step_span span)
{
    struct cst_paths *paths = paths_of(reader);
    struct cst_path *path = paths->by_track.at[stack->track->index];
    enum cst_path_part part =
        part_in(cst_note_of(&paths->observer, stack, cst_top_of(stack))->number);

    if (part == CST_LEFT_OUT || path->is_abandoned)
        return;
    if (span.stub && part <= CST_PASSED_OVER)
        path->stub = span.stub;
    if (span.count && (part != CST_COMPARED || span.is_unusual))
        keep_compared(paths, path, &span, part);
    if (span.count)
        CST_APPEND(path->changes, (struct cst_stack_change){ .position = stack->spent.instructions,
                                                             .span = span });
}

void cst_lock_paths(const struct cst_paths *paths, bool locked)
{
    if (paths->stacks->lock)
        (locked ? pthread_mutex_lock : pthread_mutex_unlock)(paths->stacks->lock);
}

void cst_paths_start(struct cst_paths *paths, struct cst_flow *flow,
                     const struct cst_selection *selection, unsigned run)
{
    struct cst_stacks *stacks = cst_flow_stacks(flow);

    *paths = (struct cst_paths){
        .observer = { .enter = enter, .leave = leave, .gap = gap, .ignores_sums = true },
        .reader = { name_block, name_arrival, name_routine, take_span },
        .flow = flow,
        .stacks = stacks,
        .noise = cst_noise_of(stacks->routines->program, selection),
    };
    cst_steps_start(&paths->steps, stacks->routines, run);
    cst_stacks_watch(stacks, &paths->observer);
    stacks->shared.step_reader = &paths->reader;
}

void cst_paths_free(struct cst_paths *paths)
{
    CST_EACH (path, paths->by_track) {
        if (!*path)
            continue;
        free((*path)->steps.at);
        free((*path)->changes.at);
        free((*path)->doubtful_steps.at);
        free(*path);
    }
    cst_steps_free(&paths->steps);
    free(paths->noise.natures.at);
    free(paths->routines.at);
    free(paths->parts.at);
    free(paths->by_track.at);
    free(paths->list.at);
}

/* ---- Reading the branches ---- */

/* What must come ahead of the thread's next step. */
static void prepare(struct cst_paths *paths, struct cst_path *path)
{
    if (!path->is_listed)
        CST_APPEND(paths->list, path);
    path->is_listed = true;
    if (paths->current != path)
        CST_APPEND(path->steps, (struct cst_taken_step){ CST_STEP_SWITCH, ++paths->switches });
    paths->current = path;
    CST_EACH (step, path->doubtful_steps)
        CST_APPEND(path->steps, *step);
    path->doubtful_steps.count = 0;
}

static inline void add(struct cst_paths *paths, struct cst_path *path, uint32_t index,
                       uint32_t amount)
{
    if (paths->current != path || path->doubtful_steps.count)
        prepare(paths, path);
    CST_APPEND(path->steps, (struct cst_taken_step){ index, amount });
}

static void add_span(struct cst_paths *paths, struct cst_path *path,
                     const struct cst_step_span *span)
{
    prepare(paths, path);

    struct cst_taken_step *out =
        CST_RESERVE(path->steps, path->steps.count + span->count) + path->steps.count;

    cst_copy_steps(out, span->at, span->count, span->earlier);
    path->steps.count += span->count;
    path->jumped = span->jumped;
}

static inline void apply(struct cst_paths *paths, struct cst_path *path,
                         const struct cst_stack_change *change)
{
    if (change->span.count) {
        add_span(paths, path, &change->span);
        return;
    }
    path->is_compared = change->is_compared;
    if (!change->step.index)
        return;
    path->jumped = false;
    if (change->step.index == CST_STEP_GAP)
        path->doubtful_steps.count = 0;
    if (change->is_doubtful)
        CST_APPEND(path->doubtful_steps, change->step);
    else
        add(paths, path, change->step.index, change->step.amount);
}

/*
 * A short cut for the ranges that need nothing but a step for their branch, if they have one.
 * Returns the next event. No branch here depends on whether theirs was taken.
 */
static const struct cst_event *read_plain_ranges(struct cst_paths *paths, struct cst_path *path,
                                                 const struct cst_event *range,
                                                 const struct cst_event *end, uint64_t until)
{
    const struct cst_block_steps *blocks = paths->steps.blocks.at;
    size_t known = paths->steps.blocks.count;
    uint64_t position = path->position;
    struct cst_taken_step *step =
        CST_RESERVE(path->steps, path->steps.count + (size_t)(end - range) + 1) + path->steps.count;

    for (; range < end && range->type == CST_EVENT_RANGE; range++) {
        const struct cst_block *block = range->block;

        if (position + block->count > until || block->id >= known || !blocks[block->id].known ||
            blocks[block->id].jumps)
            break;

        uint32_t index = blocks[block->id].ending[range->code];

        position += block->count;
        *step = (struct cst_taken_step){ index, (uint32_t)position };
        step += index != 0;
    }
    path->position = position;
    path->steps.count = (size_t)(step - path->steps.at);
    return range;
}

static void read_batch(struct cst_paths *paths, const struct cst_batch *batch)
{
    struct cst_path *path = path_of(paths, cst_track_of(paths->stacks->tracks, batch));
    size_t applied = 0, before = path->steps.count;

    for (const struct cst_event *range = batch->events, *end = range + batch->count; range < end;
         range++) {
        if (path->is_compared && !path->jumped && paths->current == path &&
            !path->doubtful_steps.count)
            range = read_plain_ranges(
                paths, path, range, end,
                applied < path->changes.count ? path->changes.at[applied].position : UINT64_MAX);
        if (range == end)
            break;
        if (range->type != CST_EVENT_RANGE && range->type != CST_EVENT_SUMMARY)
            continue;
        path->position +=
            range->type == CST_EVENT_RANGE ? range->block->count : range->instructions;
        while (applied < path->changes.count && path->changes.at[applied].position < path->position)
            apply(paths, path, &path->changes.at[applied++]);
        if (!path->is_compared || range->type != CST_EVENT_RANGE)
            continue;
        if (path->jumped && cst_arrival_step(&paths->steps, range->block))
            add(paths, path, cst_arrival_step(&paths->steps, range->block),
                (uint32_t)(path->position - range->block->count));

        const struct cst_block_steps *own = cst_steps_of(&paths->steps, range->block);
        uint32_t index = own->ending[range->code];

        path->jumped = own->jumps && range->code;
        if (index)
            add(paths, path, index, (uint32_t)path->position);
    }
    if (path->position - path->counted > INT32_MAX / 2 && path->is_listed)
        add(paths, path, CST_STEP_COUNT, (uint32_t)(path->counted = path->position));
    path->changes.count -= applied;
    if (applied)
        memmove(path->changes.at, path->changes.at + applied,
                path->changes.count * sizeof *path->changes.at);
    paths->added += path->steps.count - before;
}

int cst_read_paths(struct cst_paths *paths, size_t count, struct cst_error *err)
{
    struct cst_batch batch;
    int more = 1;

    for (paths->added = 0;
         paths->added < count && (more = cst_flow_next(paths->flow, &batch, err)) > 0;) {
        cst_lock_paths(paths, true);
        read_batch(paths, &batch);
        cst_lock_paths(paths, false);
    }
    paths->ended = more <= 0;
    for (size_t i = 0; !more && i < paths->by_track.count; i++)
        if (paths->by_track.at[i])
            CST_EACH (change, paths->by_track.at[i]->changes)
                apply(paths, paths->by_track.at[i], change);
    return more < 0 ? -1 : 0;
}

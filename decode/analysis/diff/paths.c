/*
 * The flow moves the stacks over a whole batch before it gives the batch out. So changes of the
 * stack are noted with their positions, and then merged with the batch's branches. Most steps
 * come ready made, in the spans of the workers' legs.
 */
#include "decode/analysis/diff/paths.h"

struct cst_path *cst_path_of(struct cst_paths *paths, const struct cst_track *track)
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
            .family = (uint32_t)cst_step_at(&paths->steps, entering)->family,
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
    struct cst_path *path = cst_path_of(paths, stack->track);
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
    if ((part == CST_COMPARED || beneath == CST_COMPARED) && !stack->joining.leg)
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
    struct cst_path *path = cst_path_of((struct cst_paths *)observer, stack->track);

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

static struct cst_stride_step name_stride(struct cst_step_reader *reader,
                                          const struct cst_event *ranges, size_t count)
{
    return cst_pack_steps(&paths_of(reader)->steps, ranges, count);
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

/*
 * A worker takes its first frame to be compared. This drops the steps of the frames that are not,
 * and returns how many are left.
 */
static uint32_t keep_compared(struct cst_paths *paths, struct cst_path *path,
                              const struct cst_step_span *span)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < span->count; i++) {
        const struct cst_diff_step *step = cst_step_at(&paths->steps, span->at[i].index);

        if (step->kind == CST_STEP_ENTER) {
            CST_APPEND(path->parts, (uint8_t)path->part);
            path->part =
                cst_part_of_call(&paths->noise, path->track, step->routine, path->part, NULL);
        }
        if (path->part == CST_COMPARED)
            span->at[kept++] = span->at[i];
        if (step->kind == CST_STEP_LEAVE && path->parts.count)
            path->part = path->parts.at[--path->parts.count];
    }
    path->has_begun |= kept > 0;
    return kept;
}

static void take_span(struct cst_step_reader *reader, const struct cst_stack *stack,
                      const struct cst_step_span *span)
{
    struct cst_paths *paths = paths_of(reader);
    struct cst_path *path = paths->by_track.at[stack->track->index];

    if (!stack->announced)
        return;

    const struct cst_frame *top = &stack->frames.at[stack->announced - 1];

    if (span->begins_leg) {
        path->part = part_in(cst_note_of(&paths->observer, stack, top - span->open_frames)->number);
        path->parts.count = 0;
        for (size_t i = 0; i < span->left_out; i++) /* only the worker has seen their stub */
            cst_note_of(&paths->observer, stack, top - i)->number = CST_LEFT_OUT;
    }
    if (path->part == CST_LEFT_OUT && !path->parts.count)
        return;

    bool is_plain = path->part == CST_COMPARED && !path->parts.count && !span->is_unusual;
    struct cst_stack_change change = {
        .position = span->start,
        .is_compared = part_in(cst_note_of(&paths->observer, stack, top)->number) == CST_COMPARED,
        .count = is_plain ? span->count : keep_compared(paths, path, span),
        .steps = span->at,
    };

    change.jumped = span->jumped && path->part == CST_COMPARED;
    path->spans += change.count > 0;
    CST_APPEND(path->changes, change);
}

void cst_paths_start(struct cst_paths *paths, struct cst_flow *flow,
                     const struct cst_selection *selection, unsigned run)
{
    struct cst_stacks *stacks = cst_flow_stacks(flow);

    *paths = (struct cst_paths){
        .observer = { .enter = enter, .leave = leave, .gap = gap, .ignores_sums = true },
        .reader = { name_block, name_stride, name_arrival, name_routine, take_span },
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .flow = flow,
        .stacks = stacks,
        .noise = cst_noise_of(stacks->routines->program, selection),
    };
    cst_steps_start(&paths->steps, stacks->routines, run);
    cst_stacks_watch(stacks, &paths->observer);
    stacks->shared.step_reader = &paths->reader;
    stacks->lock = &paths->lock;
}

void cst_paths_free(struct cst_paths *paths)
{
    CST_EACH (path, paths->by_track) {
        if (!*path)
            continue;
        free((*path)->changes.at);
        free((*path)->parts.at);
        free((*path)->doubtful_steps.at);
        free(*path);
    }
    cst_steps_free(&paths->steps);
    free(paths->noise.natures.at);
    free(paths->routines.at);
    free(paths->by_track.at);
}

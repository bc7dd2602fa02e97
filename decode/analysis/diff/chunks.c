#include "decode/analysis/diff/chunks.h"

/* What must come ahead of the thread's next step. */
static void prepare(struct cst_chunk *chunk, struct cst_path *path)
{
    if (chunk->last != path)
        CST_APPEND(chunk->pieces,
                   (struct cst_chunk_piece){ path->track, NULL, chunk->steps.count });
    chunk->last = path;
    CST_EACH (step, path->doubtful_steps)
        CST_APPEND(chunk->steps, *step);
    path->doubtful_steps.count = 0;
}

static inline void add(struct cst_chunk *chunk, struct cst_path *path, uint32_t index,
                       uint32_t amount)
{
    if (chunk->last != path || path->doubtful_steps.count)
        prepare(chunk, path);
    CST_APPEND(chunk->steps, (struct cst_taken_step){ index, amount });
}

static void add_span(struct cst_chunk *chunk, struct cst_path *path,
                     const struct cst_stack_change *span)
{
    prepare(chunk, path);

    struct cst_taken_step *out =
        CST_RESERVE(chunk->steps, chunk->steps.count + span->count) + chunk->steps.count;
    const struct cst_taken_step *step = span->steps, *end = step + span->count;

    for (uint32_t start = (uint32_t)span->position; step < end; step++)
        *out++ = (struct cst_taken_step){ step->index, start + step->amount };
    chunk->steps.count += span->count;
    path->jumped = span->jumped;
    path->spans--;
}

static inline void apply(struct cst_chunk *chunk, struct cst_path *path,
                         const struct cst_stack_change *change)
{
    path->is_compared = change->is_compared;
    if (change->count)
        add_span(chunk, path, change);
    if (!change->step.index)
        return;
    path->jumped = false;
    if (change->step.index == CST_STEP_GAP)
        path->doubtful_steps.count = 0;
    if (change->is_doubtful)
        CST_APPEND(path->doubtful_steps, change->step);
    else
        add(chunk, path, change->step.index, change->step.amount);
}

/*
 * A short cut for the ranges that need nothing but a step for their branch, if they have one.
 * Returns the next event. No branch here depends on whether theirs was taken.
 */
static const struct cst_event *read_plain_ranges(const struct cst_paths *paths,
                                                 struct cst_chunk *chunk, struct cst_path *path,
                                                 const struct cst_event *range,
                                                 const struct cst_event *end, uint64_t until)
{
    const struct cst_block_steps *blocks = paths->steps.blocks.at;
    size_t known = paths->steps.blocks.count;
    uint64_t position = path->position;
    struct cst_taken_step *step =
        CST_RESERVE(chunk->steps, chunk->steps.count + (size_t)(end - range) + 1) +
        chunk->steps.count;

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
    chunk->steps.count = (size_t)(step - chunk->steps.at);
    return range;
}

static void read_batch(struct cst_paths *paths, struct cst_chunk *chunk,
                       const struct cst_batch *batch)
{
    struct cst_path *path = cst_path_of(paths, cst_track_of(paths->stacks->tracks, batch));
    uint64_t before = path->position;
    size_t applied = 0;

    for (const struct cst_event *range = batch->events, *end = range + batch->count; range < end;
         range++) {
        if (range->type == CST_EVENT_RANGE && path->is_compared && !path->jumped &&
            chunk->last == path && !path->doubtful_steps.count)
            range = read_plain_ranges(
                paths, chunk, path, range, end,
                applied < path->changes.count ? path->changes.at[applied].position : UINT64_MAX);
        if (range == end)
            break;
        if (range->type != CST_EVENT_RANGE && range->type != CST_EVENT_SUMMARY)
            continue;
        path->position +=
            range->type == CST_EVENT_RANGE ? range->block->count : range->instructions;
        while (applied < path->changes.count && path->changes.at[applied].position < path->position)
            apply(chunk, path, &path->changes.at[applied++]);
        if (!path->is_compared || range->type != CST_EVENT_RANGE)
            continue;
        if (path->jumped && cst_arrival_step(&paths->steps, range->block))
            add(chunk, path, cst_arrival_step(&paths->steps, range->block),
                (uint32_t)(path->position - range->block->count));

        const struct cst_block_steps *own = cst_steps_of(&paths->steps, range->block);
        uint32_t index = own->ending[range->code];

        path->jumped = own->jumps && range->code;
        if (index)
            add(chunk, path, index, (uint32_t)path->position);
    }
    /*
     * Spans do not outlast their batch, even if a CPU's time is wrong. A batch with no instructions
     * may be the flow's preface to one that the stacks have walked already.
     */
    while (path->spans && path->position > before)
        apply(chunk, path, &path->changes.at[applied++]);
    if (path->position - path->counted > INT32_MAX / 2 && path->has_begun)
        add(chunk, path, CST_STEP_COUNT, (uint32_t)(path->counted = path->position));
    if (applied)
        CST_DROP_FIRST(path->changes, applied);
}

void cst_read_chunk(struct cst_paths *paths, struct cst_chunk *chunk)
{
    struct cst_batch batch;
    int more = 1;

    CST_RESERVE(chunk->steps, 2 * CST_CHUNK_STEPS);
    chunk->steps.count = chunk->pieces.count = 0;
    chunk->last = NULL;
    while (chunk->steps.count < CST_CHUNK_STEPS &&
           (more = cst_flow_next(paths->flow, &batch, &chunk->err)) > 0) {
        pthread_mutex_lock(paths->stacks->lock);
        read_batch(paths, chunk, &batch);
        pthread_mutex_unlock(paths->stacks->lock);
    }
    chunk->ends_run = more <= 0;
    chunk->failed = more < 0;
    for (size_t i = 0; !more && i < paths->by_track.count; i++)
        if (paths->by_track.at[i])
            CST_EACH (change, paths->by_track.at[i]->changes)
                apply(chunk, paths->by_track.at[i], change);
    CST_EACH (piece, chunk->pieces)
        piece->name = piece->track->name;
}

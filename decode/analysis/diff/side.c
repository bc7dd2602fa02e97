#include "decode/analysis/diff/side.h"

void cst_side_start(struct cst_side *side, struct cst_flow *flow,
                    const struct cst_selection *selection, unsigned run)
{
    *side =
        (struct cst_side){ .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };
    cst_paths_start(&side->paths, flow, selection, run);
    cst_outlines_start(&side->outlines, side->paths.steps.routines->program);
}

/* ---- Reading ahead ---- */

static void count_one(struct cst_side *side, size_t *counter)
{
    pthread_mutex_lock(&side->lock);
    ++*counter;
    pthread_cond_signal(&side->changed);
    pthread_mutex_unlock(&side->lock);
}

static bool wait_for_room(struct cst_side *side)
{
    pthread_mutex_lock(&side->lock);
    while (side->read - side->taken == CST_CHUNKS_AHEAD && !side->stops)
        pthread_cond_wait(&side->changed, &side->lock);

    bool goes_on = !side->stops;

    pthread_mutex_unlock(&side->lock);
    return goes_on;
}

static void *read_ahead(void *context)
{
    struct cst_side *side = context;

    for (bool ended = false; !ended && wait_for_room(side); count_one(side, &side->read)) {
        struct cst_chunk *chunk = &side->ring[side->read % CST_CHUNKS_AHEAD];

        cst_read_chunk(&side->paths, chunk);
        ended = chunk->ends_run;
    }
    return NULL;
}

void cst_side_begin(struct cst_side *side, bool in_parallel)
{
    cst_flow_shorten(side->paths.flow);
    side->has_thread = in_parallel && !pthread_create(&side->thread, NULL, read_ahead, side);
}

static const struct cst_chunk *next_chunk(struct cst_side *side)
{
    if (!side->has_thread) {
        cst_read_chunk(&side->paths, side->ring);
        return side->ring;
    }
    pthread_mutex_lock(&side->lock);
    while (side->read == side->taken)
        pthread_cond_wait(&side->changed, &side->lock);
    pthread_mutex_unlock(&side->lock);
    return &side->ring[side->taken % CST_CHUNKS_AHEAD];
}

void cst_side_free(struct cst_side *side)
{
    pthread_mutex_lock(&side->lock);
    side->stops = true;
    pthread_cond_signal(&side->changed);
    pthread_mutex_unlock(&side->lock);
    if (side->has_thread)
        pthread_join(side->thread, NULL);
    /* Its workers must not outlive the paths. */
    cst_engine_stop((struct cst_engine *)cst_flow_engine(side->paths.flow));
    for (size_t i = 0; i < CST_CHUNKS_AHEAD; i++) {
        free(side->ring[i].steps.at);
        free(side->ring[i].pieces.at);
    }
    CST_EACH (queue, side->queues) {
        free((*queue)->steps.at);
        free(*queue);
    }
    free(side->queues.at);
    free(side->by_track.at);
    cst_outlines_free(&side->outlines);
    cst_paths_free(&side->paths);
}

/* ---- Queues ---- */

static void enqueue(struct cst_side *side, const struct cst_chunk_piece *piece,
                    const struct cst_taken_step *steps, size_t count)
{
    struct cst_step_queue **slot = CST_SLOT(side->by_track, piece->track->index);

    if (!*slot) {
        *slot = CST_APPEND(side->queues, cst_alloc(1, sizeof **slot));
        **slot = (struct cst_step_queue){ .track = piece->track, .name = piece->name };
    }

    struct cst_step_queue *queue = *slot;

    if (queue->is_abandoned)
        return;
    if (!queue->head) {
        queue->head = queue->steps.count = CST_MOST_PACKED;
        CST_RESERVE(queue->steps, queue->head + count + 1);
    }
    if (side->current != queue)
        CST_APPEND(queue->steps, (struct cst_taken_step){ CST_STEP_SWITCH, ++side->switches });
    side->current = queue;
    CST_EXTEND(queue->steps, steps, count);
}

int cst_take_chunk(struct cst_side *side, struct cst_error *err)
{
    const struct cst_chunk *chunk = next_chunk(side);

    if (chunk->failed)
        return cst_fail(err, "%s", chunk->err.message);
    for (size_t i = 0; i < chunk->pieces.count; i++) {
        const struct cst_chunk_piece *piece = &chunk->pieces.at[i];
        size_t end = i + 1 < chunk->pieces.count ? piece[1].first : chunk->steps.count;

        enqueue(side, piece, chunk->steps.at + piece->first, end - piece->first);
    }
    side->ended = chunk->ends_run;
    count_one(side, &side->taken);
    return 0;
}

/* Moving the steps that wait is paid for by those that were taken. */
size_t cst_trim_queue(struct cst_step_queue *queue)
{
    size_t left = queue->is_abandoned ? 0 : queue->steps.count - queue->head;

    if (!left && (queue->is_abandoned ||
                  queue->steps.capacity > (size_t)CST_CHUNKS_AHEAD * CST_CHUNK_STEPS)) {
        free(queue->steps.at);
        memset(&queue->steps, 0, sizeof queue->steps);
        queue->head = 0;
    } else if (queue->head > CST_MOST_PACKED + left) {
        memmove(queue->steps.at + CST_MOST_PACKED, queue->steps.at + queue->head,
                left * sizeof *queue->steps.at);
        queue->head = CST_MOST_PACKED;
        queue->steps.count = queue->head + left;
    }
    return left;
}

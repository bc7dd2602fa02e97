#include "decode/engine/merge.h"

enum {
    /* Events wait for this many later windows, which hold their neighbours in time. */
    WINDOWS_AHEAD = 1,
    /* Trace that has waited for so many windows goes next whatever its time: memory is bounded. */
    WINDOWS_OVERDUE = 4,

    LONGEST_BATCH = 1024, /* events; they stay in the first-level cache */
};

static void add_stats(struct cst_buffer_stats *sum, const struct cst_buffer_stats *part)
{
    sum->bytes_read += part->bytes_read;
    sum->has_nonzero |= part->has_nonzero;
    for (size_t id = 0; id < CST_TRACE_IDS; id++)
        sum->bytes_by_id[id] += part->bytes_by_id[id];
}

static int take_window(struct cst_merge *merge, struct cst_buffer_input *input,
                       struct cst_error *err)
{
    struct cst_window_stretches window;

    if (cst_read_ahead_next(input->read_ahead, &window, err) < 0)
        return -1;
    for (struct cst_stretch *stretch = window.first, *next; stretch; stretch = next) {
        next = stretch->next;
        cst_source_decoder_add(&merge->decoders[stretch->source->index], stretch);
    }
    add_stats(&input->stats, &window.stats);
    merge->bytes_read += window.stats.bytes_read;
    merge->knows_live = false;
    input->next = window.next;
    input->exhausted = window.last;
    return 0;
}

/* Takes windows in until each buffer has events ready, and lists the decoders that have them. */
static int find_live_decoders(struct cst_merge *merge, struct cst_error *err)
{
    merge->live.count = 0;
    for (size_t i = 0; i < merge->recording->buffers.count; i++) {
        struct cst_buffer_input *input = &merge->inputs[i];

        while (!input->exhausted && input->next.number < input->windows_due)
            if (take_window(merge, input, err) < 0)
                return -1;
        for (size_t before = merge->live.count;;) {
            CST_EACH (decoder, input->decoders)
                if (cst_source_decoder_advance(*decoder))
                    CST_APPEND(merge->live, *decoder);
            if (merge->live.count > before || input->exhausted)
                break;
            if (take_window(merge, input, err) < 0)
                return -1;
        }
    }
    merge->knows_live = true;
    return 0;
}

/* Lower goes first. */
struct rank {
    uint64_t order;
    const struct cst_trace_origin *origin;
    bool overdue;
};

static struct rank rank_of(const struct cst_merge *merge, const struct cst_source_decoder *decoder)
{
    const struct cst_event_queue *queue = &decoder->current->queue;
    const struct cst_event_group *group = &queue->groups.at[queue->group];
    uint64_t windows = merge->inputs[decoder->source->buffer->index].next.number;

    return (struct rank){ group->order, group->origin,
                          windows > group->origin->window + WINDOWS_OVERDUE };
}

static bool goes_before(const struct rank *a, const struct rank *b, bool same_buffer)
{
    if (a->overdue != b->overdue)
        return a->overdue;
    if (a->order != b->order)
        return a->order < b->order;
    if (!same_buffer)
        return a->origin->made_until < b->origin->made_until;
    return a->origin->window != b->origin->window ? a->origin->window < b->origin->window
                                                  : a->origin->section < b->origin->section;
}

/* The decoder that goes next, and in `limit` the order below which it may go on. */
static struct cst_source_decoder *choose(const struct cst_merge *merge, uint64_t *limit)
{
    struct cst_source_decoder *best = NULL;
    struct rank best_rank = { .order = UINT64_MAX };

    *limit = UINT64_MAX;
    if (merge->live.count == 1)
        return merge->live.at[0];
    CST_EACH (decoder, merge->live) {
        struct rank rank = rank_of(merge, *decoder);

        if (!best ||
            goes_before(&rank, &best_rank, (*decoder)->source->buffer == best->source->buffer)) {
            *limit = CST_MIN(*limit, best_rank.order);
            best = *decoder;
            best_rank = rank;
        } else {
            *limit = CST_MIN(*limit, rank.order);
        }
    }
    return best;
}

int cst_merge_next(struct cst_merge *merge, struct cst_batch *batch, struct cst_error *err)
{
    for (;;) {
        uint64_t limit;

        if (!merge->knows_live && find_live_decoders(merge, err) < 0)
            return -1;

        struct cst_source_decoder *decoder = choose(merge, &limit);

        if (!decoder) {
            cst_workers_stop(&merge->workers);
            return 0;
        }

        struct cst_buffer_input *input = &merge->inputs[decoder->source->buffer->index];
        struct cst_stretch *stretch = decoder->current;

        if (input->exhausted || input->decoders.count == 1 ||
            input->next.number > stretch->window.number + WINDOWS_AHEAD) {
            batch->source = decoder->source;
            merge->met_watched = stretch->met_watched;
            cst_event_queue_take(&stretch->queue, limit,
                                 merge->workers.summarizes ? SIZE_MAX : LONGEST_BATCH, batch);
            merge->knows_live = cst_event_queue_ready(&stretch->queue);
            return 1;
        }
        if (take_window(merge, input, err) < 0)
            return -1;
    }
}

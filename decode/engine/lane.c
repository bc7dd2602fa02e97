#include "decode/engine/lane.h"

void cst_lane_start(struct cst_lane *lane, const struct cst_source *source, struct cst_pool *pool)
{
    *lane = (struct cst_lane){ .source = source,
                               .pool = pool,
                               .traits = cst_traits_of(source),
                               .speculation.traits = &lane->traits };
}

void cst_lane_free(struct cst_lane *lane)
{
    CST_EACH (parcel, lane->parcels)
        cst_chunk_free(parcel->chunk);
    cst_parser_close(lane->seams);
    cst_chunker_free(&lane->chunker);
    cst_follower_free(&lane->follower);
    free(lane->speculation.pending.at);
    free(lane->unresolved.at);
    free(lane->queue.at);
    free(lane->parcels.at);
}

struct cst_ahead cst_lane_ahead(const struct cst_lane *lane)
{
    if (!lane->queue.at)
        return (struct cst_ahead){ 0 };
    return (struct cst_ahead){ lane->queue.at + lane->next, lane->queue.at + lane->queue.count,
                               lane->serial };
}

static uint64_t end_serial(const struct cst_lane *lane)
{
    return lane->serial + (lane->queue.count - lane->next);
}

/* Moves the lists down once most of each is done with. */
static void drop_followed(struct cst_lane *lane)
{
    if (lane->next > 2 * (lane->queue.count - lane->next)) {
        lane->queue.count -= lane->next;
        memmove(lane->queue.at, lane->queue.at + lane->next,
                lane->queue.count * sizeof *lane->queue.at);
        lane->next = 0;
    }
    if (2 * lane->next_parcel > lane->parcels.count) {
        lane->parcels.count -= lane->next_parcel;
        memmove(lane->parcels.at, lane->parcels.at + lane->next_parcel,
                lane->parcels.count * sizeof *lane->parcels.at);
        lane->next_parcel = 0;
    }
}

static cst_elements *intake(struct cst_lane *lane)
{
    return lane->traits.speculation ? &lane->unresolved : &lane->queue;
}

static void close_parcel(struct cst_lane *lane, struct cst_origin origin)
{
    cst_resolve_speculation(&lane->speculation, lane->unresolved.at, lane->unresolved.count,
                            &lane->queue);
    lane->unresolved.count = 0;
    CST_APPEND(lane->parcels, (struct cst_parcel){ .origin = origin, .end = end_serial(lane) });
}

static void add_edge(struct cst_lane *lane, struct cst_element edge, struct cst_origin origin)
{
    if (lane->traits.fully_decoded)
        CST_APPEND(lane->parcels, (struct cst_parcel){ .origin = origin, .edge = edge });
    else
        CST_APPEND(*intake(lane), edge);
    lane->open = edge.kind == CST_ELEMENT_BEGIN;
}

static void submit_chunks(struct cst_lane *lane, const struct cst_section *section, bool ending,
                          struct cst_origin origin)
{
    const struct cst_segment *segment = &lane->source->buffer->segments.at[section->segment];

    for (struct cst_chunk *chunk; (chunk = cst_chunker_cut(&lane->chunker, segment, ending));) {
        CST_APPEND(lane->parcels, (struct cst_parcel){ .origin = origin, .chunk = chunk });
        cst_pool_submit(lane->pool, &chunk->task);
    }
}

static void feed_seam(struct cst_lane *lane, const struct cst_portion *portion, size_t from,
                      size_t to)
{
    if (from == to)
        return;
    if (!lane->seams)
        lane->seams = cst_parser_open(lane->source, NULL);
    cst_parser_feed(lane->seams, portion, from, to, intake(lane));
}

static void cut_seam(struct cst_lane *lane, bool sync_follows)
{
    if (lane->seams)
        lane->census.syncs += cst_parser_cut(lane->seams, sync_follows, intake(lane));
}

static void count_syncs(struct cst_lane *lane, const struct cst_portion *portion)
{
    const uint8_t *at = portion->bytes, *end = at + portion->size;

    for (; (at = cst_first_sync(lane->source->protocol, at, end)); at++)
        lane->census.syncs++;
}

void cst_lane_add(struct cst_lane *lane, const struct cst_parsed_window *parsed,
                  const struct cst_section *section, size_t index, struct cst_origin origin)
{
    const struct cst_portion *portion = &parsed->window.portions.at[index];
    const struct cst_body *body = &parsed->bodies.at[index];

    drop_followed(lane);
    lane->census.bytes += portion->size;
    if (!lane->open)
        add_edge(lane,
                 (struct cst_element){ .kind = CST_ELEMENT_BEGIN,
                                       .number = (uint32_t)section->segment,
                                       .value = section->offset },
                 origin);
    if (lane->traits.fully_decoded) {
        count_syncs(lane, portion);
        cst_chunker_add(&lane->chunker, portion);
        submit_chunks(lane, section, false, origin);
        return;
    }
    if (lane->traits.unsupported) {
        count_syncs(lane, portion);
        CST_APPEND(*intake(lane), (struct cst_element){ .kind = CST_ELEMENT_LOST,
                                                        .detail = CST_GAP_UNSUPPORTED,
                                                        .number = (uint32_t)portion->size,
                                                        .value = cst_portion_offset(portion, 0) });
    } else if (body->to) {
        feed_seam(lane, portion, 0, body->from);
        cut_seam(lane, true);
        cst_elements_add(intake(lane), parsed->elements.at + body->first_element,
                         body->element_count);
        lane->census.syncs += body->syncs;
        feed_seam(lane, portion, body->to, portion->size);
    } else {
        feed_seam(lane, portion, 0, portion->size);
    }
    close_parcel(lane, origin);
}

void cst_lane_end(struct cst_lane *lane, const struct cst_section *section,
                  struct cst_origin origin)
{
    bool chunked = lane->traits.fully_decoded;

    if (chunked)
        submit_chunks(lane, section, true, origin);
    else
        cut_seam(lane, false);
    add_edge(lane,
             (struct cst_element){ .kind = CST_ELEMENT_END,
                                   .detail = section->cut_frame != UINT64_MAX,
                                   .value = section->cut_frame },
             origin);
    if (!chunked)
        close_parcel(lane, origin);
}

/* A parcel that was waiting adds its elements to the queue. */
static void unpack(struct cst_lane *lane, struct cst_parcel *parcel)
{
    if (parcel->chunk) {
        cst_pool_wait(lane->pool, &parcel->chunk->task);
        cst_elements_add(&lane->queue, parcel->chunk->elements.at, parcel->chunk->elements.count);
        cst_chunk_free(parcel->chunk);
    } else {
        CST_APPEND(lane->queue, parcel->edge);
    }
    *parcel = (struct cst_parcel){ .origin = parcel->origin, .end = end_serial(lane) };
}

void cst_lane_step(struct cst_lane *lane)
{
    drop_followed(lane);

    struct cst_parcel *parcel = &lane->parcels.at[lane->next_parcel];

    /* Two at a time, so that the follower has something to look ahead at. */
    for (size_t i = 0; i < 2 && lane->next_parcel + i < lane->parcels.count; i++)
        if (parcel[i].chunk || parcel[i].edge.kind)
            unpack(lane, &parcel[i]);

    struct cst_ahead ahead = cst_lane_ahead(lane);
    size_t count = cst_follow(&lane->follower, &ahead, (size_t)(parcel->end - lane->serial));

    lane->origin = parcel->origin;
    lane->next += count;
    lane->serial += count;
    lane->next_parcel += lane->serial == parcel->end;
}

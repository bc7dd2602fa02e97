#include "decode/analysis/stacks/cycle_map.h"

/* A cycle count or a gap. */
struct mark {
    uint64_t place, count;
    uint32_t last; /* the instructions of the last range before it */
    uint8_t gap;   /* enum cst_gap */
    bool is_gap;
};

struct part {
    struct cst_cycle_maps *maps;
    const struct cst_source *source; /* NULL before its first batch */
    CST_LIST(struct mark) marks;
    uint32_t counts; /* among those */
    uint64_t place;
    uint32_t last;
    uint64_t last_gap;            /* its place, or 0 */
    void *then;                   /* that digester's part */
    void (*release_then)(void *); /* `maps` may be gone by then */
};

void cst_cycle_maps_free(struct cst_cycle_maps *maps)
{
    CST_EACH (map, maps->sources)
        free(map->counts.at);
    free(maps->sources.at);
}

/* ---- On a worker ---- */

static void *begin(void *user, unsigned worker)
{
    struct part *part = cst_alloc(1, sizeof *part);

    part->maps = user;
    part->then = part->maps->then.begin(part->maps->then.user, worker);
    part->release_then = part->maps->then.release;
    return part;
}

/* Returns whether the event stays where it is. */
static bool add_mark(struct part *part, struct cst_event *event)
{
    bool is_gap = event->type == CST_EVENT_GAP;

    CST_APPEND(part->marks, (struct mark){ part->place, is_gap ? 0 : event->value, part->last,
                                           is_gap ? event->code : 0, is_gap });
    if (is_gap)
        part->last_gap = part->place;
    else
        event->number = ++part->counts;
    return part->place == part->last_gap; /* only then may code be missing */
}

static size_t digest(void *opaque, const struct cst_batch *batch, struct cst_event *events)
{
    struct part *part = opaque;
    struct cst_event *out = events, sum = { .type = CST_EVENT_CYCLES };
    struct cst_batch placed = *batch;

    part->source = batch->source;
    for (struct cst_event *event = events, *end = events + batch->count; event < end;) {
        if (event->type == CST_EVENT_RANGE) {
            uint64_t place = part->place;

            for (; event < end && event->type == CST_EVENT_RANGE; event++, out++) {
                *out = *event;
                out->cycles = place;
                place += event->block->count;
            }
            part->last = (uint32_t)(place - out[-1].cycles);
            part->place = place;
        } else if ((event->type != CST_EVENT_CYCLES && event->type != CST_EVENT_GAP) ||
                   add_mark(part, event)) {
            *out++ = *event++;
        } else {
            sum.value += event++->value;
        }
    }
    if (out < events + batch->count)
        *out++ = sum;
    placed.count = (size_t)(out - events);
    return part->maps->then.digest(part->then, &placed, events);
}

static void end(void *opaque)
{
    const struct part *part = opaque;

    part->maps->then.end(part->then);
}

/* ---- On the calling thread ---- */

static void draw_map(struct cst_cycle_map *map, const struct part *part)
{
    struct cst_mapped_count *next = CST_RESERVE(map->counts, (size_t)part->counts + 1);
    uint64_t start = 0, before = 0, place = 0;

    CST_EACH (mark, part->marks) {
        map->history.in_missing_code &= mark->place == place;
        place = mark->place;
        if (mark->is_gap) {
            start = cst_count_spans_gap(&map->history, mark->gap) ? start : place;
            continue;
        }
        *next = (struct cst_mapped_count){ start, place, before,
                                           cst_share_count(&map->history, mark->count,
                                                           place - start, mark->last) };
        before += next++->share.cycles;
        start = place;
    }
    map->history.in_missing_code &= part->place == place;
    *next = (struct cst_mapped_count){ start, UINT64_MAX, before, { 0 } };
    map->reached = map->counts.at;
}

static void accept(void *opaque)
{
    const struct part *part = opaque;

    if (part->source)
        draw_map(&part->maps->sources.at[part->source->index], part);
    if (part->maps->then.accept)
        part->maps->then.accept(part->then);
}

static void release(void *opaque)
{
    struct part *part = opaque;

    part->release_then(part->then);
    free(part->marks.at);
    free(part);
}

struct cst_digester cst_cycle_mapping_digester(struct cst_cycle_maps *maps, size_t sources,
                                               struct cst_digester then)
{
    maps->then = then;
    CST_RESERVE(maps->sources, maps->sources.count = sources);
    return (struct cst_digester){ maps, begin, digest, end, accept, release, false };
}

#include "decode/analysis/stacks/cycles.h"

#include "common/search.h"
#include "decode/analysis/stacks/cycle_shares.h"
#include "decode/engine/traits.h"

enum {
    /* A CPU that goes idle gives no count, and must not hold up the others for longer. */
    MOST_HELD_EVENTS = 8192,
};

/* A copy of a batch, held back until counts have come for its ranges. */
struct held_batch {
    struct held_batch *next;
    struct cst_batch batch;
    struct cst_event events[];
};

struct source {
    CST_LIST(struct cst_event *) ranges; /* since its last count, and still held */
    struct cst_cycle_history history;
};

struct cst_cycles {
    struct cst_engine *engine;
    struct source *sources; /* by index */
    size_t source_count;
    struct held_batch *oldest, *newest, *given;
    size_t held_events;
    bool ended;
};

struct cst_cycles *cst_cycles_open(struct cst_engine *engine, const struct cst_recording *rec)
{
    bool any = false;

    CST_EACH (source, rec->sources)
        any |= cst_traits_of(*source).counts_cycles;
    if (!any)
        return NULL;

    struct cst_cycles *cycles = cst_alloc(1, sizeof *cycles);

    cycles->engine = engine;
    cycles->source_count = rec->sources.count;
    cycles->sources = cst_alloc(cycles->source_count, sizeof *cycles->sources);
    return cycles;
}

void cst_cycles_close(struct cst_cycles *cycles)
{
    if (!cycles)
        return;
    for (struct held_batch *held = cycles->oldest, *next; held; held = next) {
        next = held->next;
        free(held);
    }
    for (size_t i = 0; i < cycles->source_count; i++)
        free(cycles->sources[i].ranges.at);
    free(cycles->given);
    free(cycles->sources);
    free(cycles);
}

static void take_count(struct source *source, struct cst_event *event)
{
    size_t count = source->ranges.count;
    struct cst_event **ranges = source->ranges.at;
    uint64_t instructions = 0, passed = 0, given = 0;

    for (size_t i = 0; i < count; i++)
        instructions += ranges[i]->block->count;

    struct cst_cycle_share share = cst_share_count(&source->history, event->value, instructions,
                                                   count ? ranges[count - 1]->block->count : 0);

    for (size_t i = 0; i < count; i++) {
        passed += ranges[i]->block->count;
        ranges[i]->cycles =
            (i + 1 < count ? cst_cycles_of_first(&share, passed) : share.cycles) - given;
        given += ranges[i]->cycles;
    }
    event->cycles = share.unseen;
    source->ranges.count = 0;
}

static void hold(struct cst_cycles *cycles, const struct cst_batch *batch)
{
    struct source *source = &cycles->sources[batch->source->index];
    struct held_batch *held =
        cst_resize(NULL, 1, sizeof *held + batch->count * sizeof *held->events);

    held->next = NULL;
    held->batch = *batch;
    held->batch.events = memcpy(held->events, batch->events, batch->count * sizeof *held->events);
    *(cycles->oldest ? &cycles->newest->next : &cycles->oldest) = held;
    cycles->newest = held;
    cycles->held_events += batch->count;
    CST_RESERVE(source->ranges, source->ranges.count + batch->count);
    for (struct cst_event *event = held->events; event < held->events + batch->count; event++) {
        if (event->type == CST_EVENT_RANGE) {
            event->cycles = 0;
            source->ranges.at[source->ranges.count++] = event;
            source->history.in_missing_code = false;
        } else if (event->type == CST_EVENT_CYCLES) {
            take_count(source, event);
        } else if (event->type == CST_EVENT_GAP &&
                   !cst_count_spans_gap(&source->history, event->code)) {
            source->ranges.count = 0;
        }
    }
}

/* How many ranges of the oldest batch still wait for a count. */
static size_t count_waiting(const struct cst_cycles *cycles)
{
    const struct held_batch *held = cycles->oldest;
    const struct source *source = &cycles->sources[held->batch.source->index];

    return CST_COUNT_LEADING(source->ranges.count, i,
                             (uintptr_t)source->ranges.at[i] - (uintptr_t)held->events <
                                 held->batch.count * sizeof *held->events);
}

int cst_cycles_next(struct cst_cycles *cycles, struct cst_batch *batch, struct cst_error *err)
{
    free(cycles->given);
    cycles->given = NULL;
    while (!cycles->ended &&
           (!cycles->oldest || (cycles->held_events < MOST_HELD_EVENTS && count_waiting(cycles)))) {
        int more = cst_engine_next(cycles->engine, batch, err);

        if (more < 0)
            return -1;
        if (more)
            hold(cycles, batch);
        cycles->ended = !more;
    }
    if (!cycles->oldest)
        return 0;

    struct source *source = &cycles->sources[cycles->oldest->batch.source->index];
    size_t uncovered = count_waiting(cycles);

    if (uncovered) {
        source->ranges.count -= uncovered;
        memmove(source->ranges.at, source->ranges.at + uncovered,
                source->ranges.count * sizeof(struct cst_event *));
    }
    cycles->given = cycles->oldest;
    cycles->oldest = cycles->given->next;
    cycles->held_events -= cycles->given->batch.count;
    *batch = cycles->given->batch;
    return 1;
}

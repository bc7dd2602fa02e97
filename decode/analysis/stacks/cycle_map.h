/*
 * Estimates cycles as cycles.h does, but where the workers sum up the ranges. They note the place
 * of each count in their stretch, and the calling thread then maps any place there to cycles. A
 * count covers no range of the stretch before its own.
 */
#ifndef CST_ANALYSIS_STACKS_CYCLE_MAP_H
#define CST_ANALYSIS_STACKS_CYCLE_MAP_H

#include "decode/analysis/stacks/cycle_shares.h"
#include "decode/engine/digest.h"

/* A place is a number of instructions from the start of the stretch. */
struct cst_mapped_count {
    uint64_t start, end; /* the places that it covers */
    uint64_t before;     /* the cycles of the counts before it */
    struct cst_cycle_share share;
};

/* Of one source's present stretch. */
struct cst_cycle_map {
    CST_LIST(struct cst_mapped_count) counts; /* the last stands for all that none covers */
    const struct cst_mapped_count *reached;   /* for cst_cycles_up_to */
    struct cst_cycle_history history;
};

/* Zeroed at first. */
struct cst_cycle_maps {
    CST_LIST(struct cst_cycle_map) sources; /* by index */
    struct cst_digester then;
};

/*
 * In the batches that it passes on to `then`, a range's `cycles` is its place. Most counts become
 * one at the batch's end; see cst_unseen_cycles for the others. It takes no paths.
 */
struct cst_digester cst_cycle_mapping_digester(struct cst_cycle_maps *maps, size_t sources,
                                               struct cst_digester then);
void cst_cycle_maps_free(struct cst_cycle_maps *maps);

/* The cycles ahead of a place between two ranges. It moves `*reached` on, and cannot go back. */
static inline uint64_t cst_cycles_up_to(const struct cst_mapped_count **reached, uint64_t place)
{
    const struct cst_mapped_count *count = *reached;

    while (count->end <= place)
        count++;
    *reached = count;
    return count->before + cst_cycles_of_first(&count->share, place - CST_MIN(place, count->start));
}

static inline uint64_t cst_cycles_from(struct cst_cycle_map *map, uint64_t place,
                                       uint64_t instructions)
{
    uint64_t before = cst_cycles_up_to(&map->reached, place);

    return cst_cycles_up_to(&map->reached, place + instructions) - before;
}

/* What a CST_EVENT_CYCLES says was spent in code that is missing. */
static inline uint64_t cst_unseen_cycles(const struct cst_cycle_map *map,
                                         const struct cst_event *count)
{
    return count->number ? map->counts.at[count->number - 1].share.unseen : 0;
}

#endif

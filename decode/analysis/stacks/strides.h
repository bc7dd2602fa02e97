/* A worker's memory of paths, each cut into strides: runs of ranges that cannot move the stack. */
#ifndef CST_ANALYSIS_STACKS_STRIDES_H
#define CST_ANALYSIS_STACKS_STRIDES_H

#include "decode/analysis/stacks/block_facts.h"
#include "decode/analysis/stacks/leg_steps.h"
#include "decode/engine/follow/path.h"

struct cst_stride {
    const struct cst_block *first, *last;
    uint32_t key; /* of the first block; the others have no flags, and the same function */
    uint16_t instructions;
    uint8_t ending; /* as cst_ending_of its last range */
    bool ends_path;
};

/* A path's note is the serial of its first stride. Empty when zeroed. */
struct cst_strides {
    struct cst_stride *at;
    size_t count;
    uint64_t first;                 /* the serial of at[0]; earlier ones are forgotten */
    struct cst_step_lister *lister; /* NULL unless legs list their steps */
};

/* The ending of a range that can move the stack; else CST_ENDS_PLAIN. */
static inline enum cst_ending cst_ending_of(const struct cst_event *range)
{
    return range->block->ending > CST_ENDS_JUMP && range->code ? range->block->ending
                                                               : CST_ENDS_PLAIN;
}

const struct cst_stride *cst_cut_path(struct cst_strides *strides, struct cst_block_facts *facts,
                                      const struct cst_event *event);

/* The first stride of the event's path. Valid until the next call. */
static inline const struct cst_stride *cst_strides_of(struct cst_strides *strides,
                                                      struct cst_block_facts *facts,
                                                      const struct cst_event *event)
{
    uint64_t index = event->path->note - strides->first;

    if (index < strides->count && cst_is_path(event->path, event->node, event->number, event->code))
        return &strides->at[index];
    return cst_cut_path(strides, facts, event);
}

static inline __attribute__((always_inline)) void
cst_fetch_strides(const struct cst_strides *strides, const struct cst_event *event)
{
    uint64_t index =
        event->type == CST_EVENT_PATH ? event->path->note - strides->first : UINT64_MAX;

    if (index < strides->count) {
        __builtin_prefetch(&strides->at[index]);
        __builtin_prefetch(&strides->at[index + 2]);
        if (strides->lister)
            __builtin_prefetch(&strides->lister->strides.at[index]);
    }
}

#endif

#include "decode/analysis/stacks/strides.h"

#include "decode/engine/packets/element.h"

enum {
    MOST_STRIDES = 1 << 18, /* then all are forgotten */
    SPARE_STRIDES = 2,      /* for cst_fetch_strides to point at */
};

/* The ranges are those of the newest stride. */
static void list_steps(struct cst_strides *strides, const struct cst_event *first,
                       const struct cst_event *end)
{
    if (strides->lister && first < end)
        cst_lister_learn(strides->lister, strides->count - 1, first, (size_t)(end - first));
}

const struct cst_stride *cst_cut_path(struct cst_strides *strides, struct cst_block_facts *facts,
                                      const struct cst_event *event)
{
    struct cst_event ranges[CST_MOST_ATOMS], *end = cst_unfold_path(*event, ranges);
    struct cst_stride *stride = NULL;
    const struct cst_event *begun = ranges; /* the stride's first */

    if (!strides->at || strides->count + CST_MOST_ATOMS > MOST_STRIDES) {
        if (!strides->at)
            strides->at = cst_resize(NULL, MOST_STRIDES + SPARE_STRIDES, sizeof *strides->at);
        strides->first += strides->count + 1;
        strides->count = 0;
    }

    size_t first = strides->count;

    if (cst_is_path(event->path, event->node, event->number, event->code))
        event->path->note = strides->first + first;
    for (const struct cst_event *range = ranges; range < end; range++) {
        uint32_t key = cst_key_of(facts, range->block);

        if (!stride || stride->ending || key != (stride->key & ~(uint32_t)CST_KEY_FLAGS) ||
            (strides->lister && range - begun == CST_MOST_PACKED)) {
            list_steps(strides, begun, range);
            begun = range;
            stride = &strides->at[strides->count++];
            *stride = (struct cst_stride){ .first = range->block, .key = key };
        }
        stride->last = range->block;
        stride->instructions += range->block->count;
        stride->ending = (uint8_t)cst_ending_of(range);
        stride->ends_path = range + 1 == end;
    }
    list_steps(strides, begun, end);
    return &strides->at[first];
}

#include "decode/analysis/stacks/strides.h"

#include "decode/engine/packets/element.h"

enum {
    MOST_STRIDES = 1 << 18, /* then all are forgotten */
    SPARE_STRIDES = 2,      /* for cst_fetch_strides to point at */
};

const struct cst_stride *cst_cut_path(struct cst_strides *strides, struct cst_block_facts *facts,
                                      const struct cst_event *event)
{
    struct cst_event ranges[CST_MOST_ATOMS], *end = cst_unfold_path(*event, ranges);
    struct cst_stride *stride = NULL;
    bool has_room = false;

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

        if (!has_room || stride->ending || key != (stride->key & ~(uint32_t)CST_KEY_FLAGS)) {
            stride = &strides->at[strides->count++];
            *stride = (struct cst_stride){ .first = range->block, .key = key };
        }
        has_room = !strides->lister || cst_lister_learn(strides->lister, strides->count - 1, range,
                                                        stride->instructions);
        stride->last = range->block;
        stride->instructions += range->block->count;
        stride->ending = (uint8_t)cst_ending_of(range);
        stride->ends_path = range + 1 == end;
    }
    return &strides->at[first];
}

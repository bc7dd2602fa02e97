/* Decides which window to take in, and which source's events go next. */
#ifndef CST_ENGINE_MERGE_H
#define CST_ENGINE_MERGE_H

#include "decode/engine/source_decoder.h"

struct cst_buffer_input {
    struct cst_read_ahead *read_ahead; /* NULL if the buffer is not read */
    CST_LIST(struct cst_source_decoder *) decoders;
    struct cst_buffer_stats stats;
    struct cst_window_place next; /* the first window that is not taken in */
    uint64_t windows_due;         /* a checkpoint had taken so many in */
    bool exhausted;
};

struct cst_merge {
    const struct cst_recording *recording;
    struct cst_workers workers;
    struct cst_buffer_input *inputs;     /* by buffer index */
    struct cst_source_decoder *decoders; /* by source index */
    uint64_t bytes_read;

    CST_LIST(struct cst_source_decoder *) live; /* those with events ready */
    bool knows_live;
    bool met_watched; /* the stretch of the last batch did */
};

/* As cst_engine_next. */
int cst_merge_next(struct cst_merge *merge, struct cst_batch *batch, struct cst_error *err);

#endif

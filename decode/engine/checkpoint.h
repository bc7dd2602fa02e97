/* Where a decode is to begin: what it takes to go on from a place in another. */
#ifndef CST_ENGINE_CHECKPOINT_H
#define CST_ENGINE_CHECKPOINT_H

#include "decode/engine/merge.h"

struct cst_buffer_checkpoint {
    struct cst_window_place window; /* the oldest that has events left */
    uint64_t windows_taken;
    bool finished;
};

/* Of the stretch that a source starts with. */
struct cst_stretch_checkpoint {
    uint32_t edition; /* 0 if none of it was delivered */
    struct cst_stretch_place place;
};

struct cst_image_checkpoint {
    size_t index;
    struct cst_evidence evidence;
    uint32_t set_aside_in;
};

struct cst_checkpoint {
    struct cst_buffer_checkpoint *buffers;    /* by buffer index */
    struct cst_source_start *starts;          /* by source index */
    struct cst_stretch_checkpoint *stretches; /* likewise */
    size_t source_count;
    CST_LIST(struct cst_image_checkpoint) images; /* those that have been judged or contradicted */
    uint32_t edition;
};

/* As cst_engine_is_between_groups, and cst_engine_checkpoint. */
bool cst_merge_is_between_groups(const struct cst_merge *merge);
struct cst_checkpoint *cst_checkpoint_take(const struct cst_merge *merge);

/* For a merge whose readers are at the checkpoint's windows, and whose sources have its starts. */
void cst_checkpoint_apply(const struct cst_checkpoint *checkpoint, struct cst_merge *merge);

#endif

/* What the files behind a cursor share. */
#ifndef CST_LIBRARY_CURSOR_H
#define CST_LIBRARY_CURSOR_H

#include "decode/library/handles.h"
#include "decode/select/filter.h"

/* With no jump, which could not be predicted. */
static inline uint16_t cst_range_flags(const struct cst_block *block, unsigned taken)
{
    return (uint16_t)(CSTRACE_HAS_ADDRESS | (block->ending > CST_ENDS_BARRIER) *
                                                (CSTRACE_BRANCH + taken * CSTRACE_TAKEN));
}

/* Fails if the cursor is in another state than that, or than new. */
int cst_enter_state(struct cstrace_cursor *cursor, enum cst_cursor_state state,
                    struct cstrace_error *err);

/* Reads a batch into `rest` if that is empty. Returns as cst_flow_next. */
int cst_fill_cursor(struct cstrace_cursor *cursor, struct cstrace_error *err);

#endif

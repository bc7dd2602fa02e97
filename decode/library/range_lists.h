/*
 * A digester that keeps every range, in four bytes: its block's ID, doubled, plus 1 if its end was
 * taken. Most come as summaries, whose `digest` is a list of those.
 */
#ifndef CST_LIBRARY_RANGE_LISTS_H
#define CST_LIBRARY_RANGE_LISTS_H

#include "decode/engine/engine.h"

static inline uint32_t cst_listed_range(const struct cst_event *range)
{
    return range->block->id * 2 + range->code;
}

struct cst_range_lists;

/* Before the engine's first batch. Close the result after the engine. */
struct cst_range_lists *cst_range_lists_open(struct cst_engine *engine);

/* Accepts NULL. */
void cst_range_lists_close(struct cst_range_lists *lists);

#endif

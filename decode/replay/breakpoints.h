/* gdb's breakpoints. One in a file holds in every process, wherever that has the file. */
#ifndef CST_REPLAY_BREAKPOINTS_H
#define CST_REPLAY_BREAKPOINTS_H

#include "decode/engine/events.h"
#include "decode/replay/layout.h"

enum {
    CST_BREAKPOINT_PAGE = 4096,
    CST_MOST_BREAKPOINTS = 1 << 16,
};

/* Empty when zeroed, but for `layout`. Free addresses.at. */
struct cst_breakpoints {
    const struct cst_memory_layout *layout;
    CST_LIST(uint64_t) addresses; /* sorted */

    /* Code moves by whole pages. From each offset in a page, the bytes to the next breakpoint's. */
    uint16_t distances[CST_BREAKPOINT_PAGE];
};

/* Returns false if there are too many. */
bool cst_set_breakpoint(struct cst_breakpoints *breakpoints, uint64_t address, bool wanted);

bool cst_has_breakpoint(const struct cst_breakpoints *breakpoints, uint64_t address);

/* Brings `distances` up to date, as the functions below need. */
void cst_prepare_breakpoints(struct cst_breakpoints *breakpoints);

/* The first of a range's instructions, from `first` to `last` either way, that has one; or -1. */
int cst_find_breakpoint(const struct cst_breakpoints *breakpoints, const struct cst_event *range,
                        unsigned first, unsigned last);

/* Quick, and false for nearly all the ranges that have none. */
static inline bool cst_may_have_breakpoint(const struct cst_breakpoints *breakpoints,
                                           const struct cst_block *block)
{
    return breakpoints->distances[block->start % CST_BREAKPOINT_PAGE] < block->end - block->start;
}

/* False if no range of the block has one, in any process. */
bool cst_is_near_breakpoint(const struct cst_breakpoints *breakpoints,
                            const struct cst_block *block);

/* The address of a range's instruction `index`. */
uint64_t cst_address_in(const struct cst_event *range, unsigned index);

#endif

/*
 * QEMU 7.2 ignores `ic`, and relies on a store to drop the translations of the code that it
 * changes. A CPU that translates during the store keeps the old code for good, so a static key can
 * be half on. Here each A64 block is compared with memory when it first runs, and after each `ic
 * ivau`.
 */
#ifndef CST_BOARD_INSTRUCTION_CACHE_H
#define CST_BOARD_INSTRUCTION_CACHE_H

#include <stdatomic.h>

#include "execution.h"

struct cached_code {
    uint32_t *memory;                /* the host's copy; NULL if it is never compared */
    _Atomic uint64_t compared_after; /* so many invalidations; 0 if never */
};

extern _Atomic uint64_t cache_invalidations;

/* QEMU's callback for an `ic` instruction. */
void cache_invalidate(unsigned cpu, void *unused);

static inline bool cache_is_current(const struct cached_code *cached)
{
    return cached->compared_after == cache_invalidations;
}

/* At the start of a block. If its code is stale, this does not return: the CPU fetches it anew. */
void cache_compare(unsigned cpu, struct cached_code *cached, const struct instruction *code,
                   unsigned count);

#endif

/*
 * QEMU 7.2 ignores `ic`, and relies on a store to drop the translations of the code that it
 * changes. A CPU that translates during the store keeps the old code for good, so a static key can
 * be half on. Here each A64 block is compared with memory once QEMU has it, and again at each CPU's
 * next `ic ivau`, by which time any store that it raced with is done.
 */
#ifndef CST_BOARD_INSTRUCTION_CACHE_H
#define CST_BOARD_INSTRUCTION_CACHE_H

#include "execution.h"

/* A block, and where in the host's `memory` QEMU fetched it. It is never freed. */
struct cached_code {
    const struct instruction *code;
    unsigned count;
    uint32_t *memory;
    struct cached_code *older;
};

/* Call it after the translation has ended, when a store would drop it. */
void cache_add(struct cached_code *cached);

/* QEMU's callback for `ic ivau`. */
void cache_invalidate(unsigned cpu, void *unused);

#endif

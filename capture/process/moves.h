/* Follows code that mremap moves, or madvise drops. perf has no side-band record of those. */
#ifndef CST_CAPTURE_PROCESS_MOVES_H
#define CST_CAPTURE_PROCESS_MOVES_H

#include "capture/process/memory.h"

/* An mremap that has succeeded. The sizes are in bytes. */
struct cst_move {
    uint64_t began, ended;
    uint64_t from, old_size, to, new_size;
};

/* These return whether code may have changed, in which case the process needs a look. */
bool cst_memory_move(struct cst_memory *memory, struct cst_move move);
bool cst_memory_discard(struct cst_memory *memory, uint64_t start, uint64_t size, uint64_t time);

#endif

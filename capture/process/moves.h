/* Follows code that mremap moves. perf has no side-band record of that. */
#ifndef CST_CAPTURE_PROCESS_MOVES_H
#define CST_CAPTURE_PROCESS_MOVES_H

#include "capture/process/memory.h"

/* An mremap that has succeeded. The sizes are in bytes. */
struct cst_move {
    uint64_t began, ended;
    uint64_t from, old_size, to, new_size;
};

/* Returns whether it may have moved code, in which case the process needs a look. */
bool cst_memory_move(struct cst_memory *memory, struct cst_move move);

#endif

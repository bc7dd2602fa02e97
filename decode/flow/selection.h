/* Which part of the trace the user asked for. It means the same in every command. */
#ifndef CST_FLOW_SELECTION_H
#define CST_FLOW_SELECTION_H

#include <stdbool.h>
#include <stdint.h>

#include "common/memory.h"

struct cst_selection {
    CST_LIST(int32_t) pids, tids;
    CST_LIST(const char *) functions;
    bool user, kernel;
    bool all;          /* also the threads outside the captured process tree */
    uint64_t last;     /* 0 for everything */
    const char *until; /* a symbol, "exception" or "fault"; or NULL */
};

#endif

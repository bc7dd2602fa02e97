/*
 * The system calls that change code, or are about to, and of which perf has no side-band record.
 * Their tracepoints report them without stopping the caller.
 */
#ifndef CST_CAPTURE_PROCESS_TRACEPOINTS_H
#define CST_CAPTURE_PROCESS_TRACEPOINTS_H

#include <stdbool.h>

#include "capture/process/perf_ring.h"

enum cst_tracepoint {
    CST_ENTER_MREMAP,
    CST_EXIT_MREMAP,
    CST_ENTER_POKE,    /* ptrace, to write memory */
    CST_ENTER_DISCARD, /* madvise, to drop pages */
    CST_ENTER_EXEC,    /* the only one that wakes the reader */
    CST_TRACEPOINTS,
};

struct cst_reported_call {
    uint64_t time;
    enum cst_tracepoint tracepoint;
    int32_t pid, tid;
    uint64_t arguments[5]; /* at an exit, the first is the result */
};

struct cst_tracepoints {
    bool found; /* the kernel has them all, though not for a 32-bit process on arm64 */
    uint64_t ids[CST_TRACEPOINTS];
};

struct cst_tracepoints cst_tracepoints_find(void);

/* A disabled event that sends one CPU's reports to its ring. Returns -1 and errno on failure. */
int cst_tracepoint_open(const struct cst_tracepoints *tracepoints, enum cst_tracepoint which,
                        int cpu, const struct cst_perf_ring *ring);

/*
 * To close a tracepoint's last event takes some 30 ms. Close the descriptor that this returns, if
 * any, after all events, and the kernel does that waiting in a thread of its own.
 */
int cst_tracepoints_hold(const int fds[CST_TRACEPOINTS]);

/* Reads a whole PERF_RECORD_SAMPLE. Returns false if it is not of those events. */
bool cst_tracepoint_parse(const struct cst_tracepoints *tracepoints, const uint8_t *bytes,
                          size_t size, struct cst_reported_call *call);

#endif

/*
 * Notices writes to /proc/PID/mem, of which perf has no record. fanotify sees all of /proc from the
 * start. A kernel without it has each thread watched through inotify, once the thread is known.
 */
#ifndef CST_CAPTURE_PROCESS_MEMORY_WRITES_H
#define CST_CAPTURE_PROCESS_MEMORY_WRITES_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/memory.h"
#include "common/table.h"

/* Stands for a process that was written, but cannot be named. */
#define CST_ANY_PROCESS 0

struct cst_memory_writes {
    int inotify, fanotify;             /* one of them is -1 */
    dev_t proc;                        /* the /proc whose IDs are ours */
    struct cst_table watches, watched; /* pid -> inotify's descriptor, and back */
    struct cst_table times;            /* pid -> when one was last told of */
    CST_LIST(int32_t) written;         /* processes, until the caller empties it */
};

/* Their wake-ups go to `epoll`. */
void cst_memory_writes_open(struct cst_memory_writes *writes, int epoll);

/* For each thread, as it is found and as it exits. */
void cst_memory_writes_watch(struct cst_memory_writes *writes, int32_t pid, int32_t tid);
void cst_memory_writes_unwatch(struct cst_memory_writes *writes, int32_t tid);

/* Also watches the /proc that this process sees, as in a container. */
void cst_memory_writes_watch_mount(const struct cst_memory_writes *writes, int32_t pid);

/* Adds to `written`. */
void cst_memory_writes_take(struct cst_memory_writes *writes);

/* Whether a process that was forked at `time` may have been written before it was known. */
bool cst_memory_writes_since(const struct cst_memory_writes *writes, int32_t pid, uint64_t time);

void cst_memory_writes_close(struct cst_memory_writes *writes);

#endif

/*
 * Keeps each thread's incidents for as long as they may prove to be a crash. Most faults are page
 * faults, and are dropped when their instruction runs again.
 */
#ifndef CST_ANALYSIS_CRASH_WATCH_H
#define CST_ANALYSIS_CRASH_WATCH_H

#include "decode/analysis/crash/incident.h"

enum {
    CST_OPEN_INCIDENTS = 4
};

struct cst_suspect {
    struct cst_incident
        open[CST_OPEN_INCIDENTS]; /* exceptions that have not returned, outermost first */
    size_t open_count;
    bool signalled;    /* Linux has raised a signal for open[0] */
    bool lost;         /* the stack was forgotten with those open, or the trace has ended */
    uint64_t lost_at;  /* its instructions then */
    bool sent_signal;  /* in its last system call, or before those that unblock it */
    bool ends_process; /* its last system call ends every thread */

    struct cst_incident caught; /* a fault after which a signal handler may be running, */
    size_t handler_depth;       /* as this frame */
    uint64_t handler_serial;
    struct cst_incident stray;
};

struct cst_crash_watch {
    struct cst_observer observer;
    struct cst_stacks *stacks;
    CST_LIST(struct cst_suspect *) suspects; /* by track index; may be NULL */
    bool sees_linux;                         /* its exception vectors are traced, and named */

    /* What needs no more proof: an oops, a panic, or a fault that ended in a reset. */
    struct cst_incident fatal;
    const char *fatal_cause;
    bool panicked;
    uint64_t died_at; /* where the kernel dies: its thread's instructions by then */
};

void cst_crash_watch_start(struct cst_crash_watch *watch, struct cst_stacks *stacks);
void cst_crash_watch_free(struct cst_crash_watch *watch);

/* Whether the thread is still in the signal handler that its `caught` fault led to. */
bool cst_is_handling_fault(const struct cst_suspect *suspect);

#endif

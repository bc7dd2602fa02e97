/* What ended a run, from the incidents in its trace and the exit status that was recorded. */
#ifndef CST_ANALYSIS_CRASH_CRASH_H
#define CST_ANALYSIS_CRASH_CRASH_H

#include "decode/analysis/crash/watch.h"
#include "decode/select/selection.h"

/* It points into the watch, and into the recording. */
struct cst_crash {
    const char *cause; /* such as "SIGSEGV", "panic" or "HardFault"; NULL if there was no crash */
    const struct cst_incident *incident; /* NULL if the trace has none of the threads that died */
    const struct cst_incident *stray;    /* the return that led to it, or NULL */
    bool certain;            /* else the trace ends in a fault that might yet have been handled */
    bool in_handler;         /* a signal handler ran for the fault, and did not recover */
    const char *exit_status; /* as it was recorded, or NULL */
};

/* What to watch for the crash that was `asked` for: the kernel may die outside the command. */
struct cst_selection cst_crash_selection(const struct cst_selection *asked);

/*
 * After the stacks have finished. Processes outside the command count only if they are `asked`
 * for; the kernel always does.
 */
struct cst_crash cst_find_crash(struct cst_crash_watch *watch, const struct cst_selection *asked);

/* The outermost frame of abort(), raise(), panic() or the like; NULL if there is none. */
const struct cst_listed_frame *cst_find_last_resort(const struct cst_incident *incident);

#endif

/* Gets the trace of an armed capture from wherever it is, into files in DIR/armed. */
#ifndef CST_CAPTURE_ARMED_FETCH_H
#define CST_CAPTURE_ARMED_FETCH_H

#include "capture/armed/arming.h"
#include "capture/kernel/vmcore.h"

struct cst_recovery {
    const struct cst_topology *topology;
    char *armed; /* the path of DIR/armed */
    struct cst_arming arming;
    struct cst_recording *rec; /* as --arm saved it, with a buffer for each sink of `arming` */
    bool same_boot;
    struct cst_vmcore vmcore; /* open only in the crash kernel of the boot that was armed */

    /* Set by cst_fetch_trace, unless an earlier run had fetched it all */
    const char *found_in;
    bool triggered; /* known only within the same boot */
};

/*
 * Gives each buffer of `rec` its trace. That is on the disk when this returns, so a later failure
 * loses nothing. It fails, and changes nothing, unless the trace is this capture's own.
 */
int cst_fetch_trace(struct cst_recovery *recovery, struct cst_error *err);

/* Lets the ETRs' reserved memory be armed again. */
void cst_forget_reserved_trace(const struct cst_recovery *recovery);

/* Returns a descriptor of /dev/crash_SINK, or -1 if that has no trace. */
int cst_open_crash_node(const struct cst_topology *topology, const struct cst_device *sink);

#endif

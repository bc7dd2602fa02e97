/* Whether, and how, the trace in a sink can be read after a panic. */
#ifndef CST_CAPTURE_HARDWARE_SURVIVAL_H
#define CST_CAPTURE_HARDWARE_SURVIVAL_H

#include "capture/hardware/topology.h"

enum cst_survival {
    CST_LOST_IN_PANIC,
    CST_KEPT_IN_VMCORE,   /* a crash kernel reads the ETR's registers, and its buffer as a file */
    CST_KEPT_IN_RESERVED, /* from Linux 6.15: the next kernel offers /dev/crash_SINK */
};

/* If the trace would be lost, `why` says why, and what to change. */
enum cst_survival cst_survival_of(const struct cst_topology *topology,
                                  const struct cst_device *sink, struct cst_error *why);

/* Where --recover will find the trace, in words. */
const char *cst_survival_words(enum cst_survival survival);

#endif

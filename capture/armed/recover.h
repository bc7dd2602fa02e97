/* --recover: makes a snapshot of what --arm saved and the trace, in the same folder. */
#ifndef CST_CAPTURE_ARMED_RECOVER_H
#define CST_CAPTURE_ARMED_RECOVER_H

#include "capture/hardware/topology.h"

/* It needs the journal's lock. After a failure it can be run again, with nothing lost. */
int cst_recover(const char *dir, const struct cst_topology *topology, struct cst_error *err);

#endif

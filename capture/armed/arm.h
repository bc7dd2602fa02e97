/* --arm: saves all of a snapshot but its trace, and leaves the trace units running. */
#ifndef CST_CAPTURE_ARMED_ARM_H
#define CST_CAPTURE_ARMED_ARM_H

#include "capture/hardware/topology.h"
#include "capture/plan/request.h"

/* It needs the journal's lock. After a failure the devices are as they were. */
int cst_arm(struct cst_request *request, const struct cst_topology *topology,
            struct cst_error *err);

#endif

/* The drivers let one user take another's trace, or wedge a sink. These checks come first. */
#ifndef CST_CAPTURE_HARDWARE_GUARD_H
#define CST_CAPTURE_HARDWARE_GUARD_H

#include "capture/hardware/route.h"

#define CST_CONFIGURATIONS "/sys/kernel/config/cs-syscfg/configurations"
#define CST_PANICSTOP "panicstop" /* the one of them that a plan can get round */

/* Fails if a device on the routes is in use, by a script or, as far as can be seen, by perf. */
int cst_guard_idle(const struct cst_topology *topology, const struct cst_routes *routes,
                   struct cst_error *err);

/* Fails if a process has a TMC open: stopping a source now would leave it on until reboot. */
int cst_guard_no_reader(const char *root, struct cst_error *err);

#endif

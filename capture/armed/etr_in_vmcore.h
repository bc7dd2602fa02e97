/* An ETR's trace after kdump: the crash kernel leaves its registers alone, and has its buffer. */
#ifndef CST_CAPTURE_ARMED_ETR_IN_VMCORE_H
#define CST_CAPTURE_ARMED_ETR_IN_VMCORE_H

#include "capture/armed/arming.h"
#include "capture/kernel/vmcore.h"

/* Writes it to `file` as the driver would give it: oldest first, and after a wrap with a barrier.
 */
int cst_copy_etr_from_vmcore(const struct cst_topology *topology, const struct cst_device *etr,
                             const struct cst_armed_sink *armed, const struct cst_vmcore *vmcore,
                             int file, struct cst_error *err);

#endif

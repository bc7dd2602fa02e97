/* Holds the kernel code that --arm saved against the kernel's memory at the end of the trace. */
#ifndef CST_CAPTURE_ARMED_RECHECK_H
#define CST_CAPTURE_ARMED_RECHECK_H

#include "capture/armed/fetch.h"

/*
 * Nothing watched the code meanwhile, so each word that differs becomes unsettled. A changed image
 * gets its last copy, as a file in `dir`. If that memory is gone, the recording gains a problem.
 */
int cst_recheck_kernel_code(struct cst_recovery *recovery, const char *dir, struct cst_error *err);

#endif

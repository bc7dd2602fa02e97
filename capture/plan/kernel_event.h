/* --stop-on oops, warning and panic: the kernel's own events, by whichever functions it has. */
#ifndef CST_CAPTURE_PLAN_KERNEL_EVENT_H
#define CST_CAPTURE_PLAN_KERNEL_EVENT_H

#include "capture/plan/request.h"
#include "snapshot/recording.h"

#define CST_PANIC "panic"

bool cst_is_kernel_event(const struct cst_filter *filter);

/* The function to look for in the kernel: that of the filter's event, or else its own symbol. */
const char *cst_kernel_function_for(const struct cst_filter *filter,
                                    const struct cst_recording *symbols);

/*
 * Once the filters are placed. It adds the other ways into an event as further --stop-on filters,
 * and under --arm those into a panic. It fails if a capture that is not armed could not outlive its
 * event. `symbols` are the kernel's, and are read if they are needed and empty.
 */
int cst_complete_stop_on(struct cst_request *request, struct cst_recording *symbols,
                         struct cst_error *err);

#endif

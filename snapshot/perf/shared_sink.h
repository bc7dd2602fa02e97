/*
 * The last CPU to stop tracing into a sink collects its trace. Linux decides who is last before it
 * lets go of the sink, and sets no flag when that goes wrong:
 *
 * - Two CPUs that stop together each leave the trace to the other, and it is lost.
 * - A CPU that starts while another collects finds the sink stopped. Its own trace is lost, and the
 *   other's trace is collected a second time.
 */
#ifndef CST_SNAPSHOT_PERF_SHARED_SINK_H
#define CST_SNAPSHOT_PERF_SHARED_SINK_H

#include "snapshot/perf/fragments.h"

/* Drops the second copies, marks the losses, and adds the problem if there are any. */
void cst_perf_check_shared_sink(const struct cst_perf_contents *contents,
                                struct cst_perf_fragments *fragments);

#endif

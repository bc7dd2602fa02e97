/*
 * Between two threads with the same inherited events, Linux swaps the events and leaves the trace
 * unit running. No ITRACE_START then says that another thread is traced; only SWITCH records do.
 */
#ifndef CST_SNAPSHOT_PERF_HANDOVERS_H
#define CST_SNAPSHOT_PERF_HANDOVERS_H

#include "snapshot/perf/contents.h"

/* Turns the SWITCH to each such thread into an ITRACE_START that is `handed_over`. */
void cst_perf_find_handovers(struct cst_perf_contents *contents);

#endif

/* The list of what code was where and when, as the recording will have it. */
#ifndef CST_CAPTURE_PROCESS_CONCLUSIONS_H
#define CST_CAPTURE_PROCESS_CONCLUSIONS_H

#include "capture/process/memory.h"

/* The process has `mapping` from `time` on. If that is `unsettled`, it may have other code. */
void cst_conclude(struct cst_memory *memory, struct cst_happening mapping, uint64_t time,
                  bool unsettled);

/* Takes back what a range was to hold after `time`, which would hide the code that came then. */
void cst_retract(struct cst_memory *memory, uint64_t start, uint64_t end, uint64_t time);

#endif

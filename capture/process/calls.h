/* What system calls tell of a process's code, whether it stops at them or they are reported. */
#ifndef CST_CAPTURE_PROCESS_CALLS_H
#define CST_CAPTURE_PROCESS_CALLS_H

#include "capture/process/processes.h"
#include "capture/process/registers.h"
#include "capture/process/tracepoints.h"

/* Thread memory.tid is stopped at a system call's entry or return. */
void cst_process_at_call(struct cst_processes *processes, struct cst_process *process,
                         const struct cst_thread_registers *registers);

/* In time order with the records of its batch. That batch holds what came after `since`. */
void cst_processes_take_call(struct cst_processes *processes, const struct cst_reported_call *call,
                             uint64_t since);

#endif

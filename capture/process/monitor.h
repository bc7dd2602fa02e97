/* What the kernel tells of all processes: side-band records, some system calls, and writes. */
#ifndef CST_CAPTURE_PROCESS_MONITOR_H
#define CST_CAPTURE_PROCESS_MONITOR_H

#include <sys/types.h>

#include "capture/process/memory_writes.h"
#include "capture/process/registers.h"
#include "capture/process/tracepoints.h"
#include "common/text.h"
#include "snapshot/sideband.h"

struct cst_monitor;

/* What has come in one pump. It is valid until the next. */
struct cst_news {
    uint64_t since;                               /* the pump before */
    CST_LIST(struct cst_sideband_record) records; /* in time order */
    CST_LIST(struct cst_reported_call) calls;     /* likewise */
    struct cst_set returned; /* CPUs that have come online, and briefly ran with no records */
    uint64_t lost_since;     /* records are missing from this time on; 0 if none are */
};

struct cst_monitor_needs {
    bool code;   /* the calls that change it */
    bool sleeps; /* cst_monitor_last_sleep */
    bool execs;  /* cst_monitor_wake_at_exec */
};

/* Returns NULL on failure. */
struct cst_monitor *cst_monitor_open(const struct cst_set *online, struct cst_monitor_needs needs,
                                     struct cst_error *err);

/* It is readable when there is news that should not wait. */
int cst_monitor_fd(const struct cst_monitor *monitor);

/* Without `switches`, context switches are left for a later pump, which makes this one quicker. */
const struct cst_news *cst_monitor_pump(struct cst_monitor *monitor, bool switches);

/* Makes the next pump look for CPUs that left and came back unannounced, as in a suspend. */
void cst_monitor_verify(struct cst_monitor *monitor);

/* When the thread last left a CPU, other than on its way out of an interrupted system call. */
struct cst_kernel_entry cst_monitor_last_sleep(const struct cst_monitor *monitor, int32_t tid);

/* Its `written` is of the last pump. */
struct cst_memory_writes *cst_monitor_writes(struct cst_monitor *monitor);

/* Whether the kernel has the tracepoints for `calls`. */
bool cst_monitor_reports_calls(const struct cst_monitor *monitor);

/* From now on, each call of execve is news that does not wait. */
void cst_monitor_wake_at_exec(struct cst_monitor *monitor);

/* Accepts NULL. */
void cst_monitor_close(struct cst_monitor *monitor);

#endif

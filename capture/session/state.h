/* What the parts of a capture share while it runs. */
#ifndef CST_CAPTURE_SESSION_STATE_H
#define CST_CAPTURE_SESSION_STATE_H

#include "capture/kernel/kernel.h"
#include "capture/output/audit.h"
#include "capture/output/sender.h"
#include "capture/plan/runner.h"
#include "capture/process/history.h"
#include "capture/process/monitor.h"
#include "capture/session/stop_marks.h"
#include "common/staging.h"

struct cst_session {
    struct cst_request *request;
    const struct cst_topology *topology;
    struct cst_runner runner;
    struct cst_staging *staging;
    struct cst_sender sender; /* for --host */
    struct cst_calibration calibration;
    struct cst_audit audit; /* of the last snapshot */

    /* There is no monitor under --root, since the processes are not the board's. */
    struct cst_monitor *monitor;
    struct cst_process_history history;
    struct cst_workload workload;
    struct cst_account account; /* of --run-as */
    struct cst_kernel *kernel;  /* NULL unless the kernel is traced */

    /* Nameless files that hold disk space: one is given up for the code, then one for the index. */
    int code_reserve, index_reserve;

    int signals;
    int ready_folder;         /* that of --ready-file, or -1 */
    bool filters_moved;       /* since the trace units were programmed */
    bool restart_due;         /* a CPU has returned, and its trace unit is off */
    struct cst_set unwatched; /* CPUs that have run with neither trace nor records */
    bool triggered;
    struct cst_stop_outcome stop;
    const char *ending; /* why the capture is over; NULL until it is */
    char *outcome;      /* how the workload ended, or NULL */
};

#endif

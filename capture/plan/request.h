/* What the user asked for. */
#ifndef CST_CAPTURE_PLAN_REQUEST_H
#define CST_CAPTURE_PLAN_REQUEST_H

#include "capture/plan/call_edges.h"
#include "common/memory.h"
#include "common/text.h"

enum cst_capture_task {
    CST_TASK_CAPTURE,
    CST_TASK_LIST,
    CST_TASK_AS_BOARD,
    CST_TASK_CHECK,
    CST_TASK_DRY_RUN,
    CST_TASK_RESTORE,
};

/* Bits 0-2 and 4-7 lie as in an ETMv4's non-secure and secure masks. */
enum {
    CST_LEVEL_USER = 1 << 0,
    CST_LEVEL_EL1 = 1 << 1,
    CST_LEVEL_EL2 = 1 << 2,
    CST_LEVEL_SECURE_EL0 = 1 << 4,
    CST_LEVEL_SECURE_EL1 = 1 << 5,
    CST_LEVEL_SECURE_EL2 = 1 << 6,
    CST_LEVEL_EL3 = 1 << 7,
    CST_LEVEL_KERNEL = 1 << 8, /* whichever level Linux runs at */
    CST_LEVELS_DEFAULT = CST_LEVEL_USER | CST_LEVEL_KERNEL,
    CST_LEVELS_WITH_KERNEL = CST_LEVEL_KERNEL | CST_LEVEL_EL1 | CST_LEVEL_EL2,
};

enum {
    CST_DEFAULT_CYCLE_THRESHOLD = 256
};

enum cst_filter_role {
    CST_FILTER_RANGE,
    CST_FILTER_EXCLUDE,
    CST_FILTER_START,
    CST_FILTER_STOP,
    CST_FILTER_STOP_ON,
};

/* An address filter. capture/plan/filter.h works out all but its first two fields. */
struct cst_filter {
    enum cst_filter_role role;
    const char *text;    /* WHAT, as it was typed */
    char *symbol, *file; /* either may be NULL */
    bool placed;         /* its addresses are known; until then they are 0, which nothing matches */
    bool in_process;     /* they are a program's or a library's */
    int owner;           /* the process that they were taken from, or 0 */
    bool warned;
    bool implied;         /* not typed: a further address at which --stop-on stops */
    uint64_t first, last; /* inclusive */
    bool timed;           /* under --slower-than; it then has `edges` too */
    struct cst_call_edges edges;
};

/* FILE[@ADDRESS] of --elf and --dump. */
struct cst_extra_code {
    char *path;
    uint64_t address;
    bool has_address, is_elf;
};

struct cst_request {
    enum cst_capture_task task;
    const char *root; /* "" on the board itself */
    const char *board, *output, *ready_file;
    const char *host; /* the board to capture on, through ssh; NULL for this machine */
    int tar_stream;   /* with -o -, what was standard output; else -1 */
    int link;         /* on the board of a --host capture, the way to the workstation; else -1 */

    bool arm;            /* the trace goes on when cs-capture has exited */
    const char *recover; /* the folder of an armed capture; NULL without --recover */

    char **command;    /* NULL-terminated; NULL if there is none */
    int pid;           /* 0 if there is none */
    uint64_t duration; /* ns; 0 for no limit */
    const char *run_as;
    bool no_ptrace, exit_status;
    bool all;  /* keep the private code of processes outside the workload too */
    bool json; /* for --check */

    struct cst_set cpus; /* empty for all */
    CST_LIST(const char *) sinks;
    uint64_t buffer_size, max_size; /* 0 if not given */
    bool lossless;
    bool stm, stm_only;

    unsigned levels;
    CST_LIST(struct cst_filter) filters;
    CST_LIST(struct cst_extra_code) extra_code;
    uint32_t strobe_window, strobe_periods; /* cycles, and windows in a period; 0 for none */
    uint64_t slower_than;                   /* cycles; 0 if --stop-on is for any run of WHAT */
    uint32_t cycle_threshold;               /* 0 for no cycle counts */
    int timestamp_period;                   /* cycles; 0 for none, -1 for the default */
    bool branch_broadcast;

    uint32_t own_context_id; /* cs-capture's, once a trace has shown it; else 0 */
};

/* Why its options cannot go together, or NULL. */
const char *cst_request_conflict(const struct cst_request *request);

void cst_request_free(struct cst_request *request);

/* Such as "--range". */
const char *cst_filter_option(enum cst_filter_role role);

static inline bool cst_filter_is_range(const struct cst_filter *filter)
{
    return filter->role == CST_FILTER_RANGE || filter->role == CST_FILTER_EXCLUDE;
}

size_t cst_request_count(const struct cst_request *request, enum cst_filter_role role);

/* The one that was typed, or NULL. */
const struct cst_filter *cst_request_stop_on(const struct cst_request *request);

/* Whether sinks are drained while the capture goes on. */
static inline bool cst_request_streams(const struct cst_request *request)
{
    return request->lossless || request->max_size;
}

/* Whether the trace units remember something that restarting them would lose. */
static inline bool cst_request_has_state(const struct cst_request *request)
{
    return cst_request_count(request, CST_FILTER_START) ||
           cst_request_count(request, CST_FILTER_STOP);
}

#endif

#include "capture/armed/options.h"

#include "capture/hardware/sysfs.h"
#include "capture/output/destination.h"
#include "capture/plan/kernel_event.h"
#include "common/table.h"

enum {
    SIGNATURES = 2048 /* the upper half of the thresholds, whose cycle counts take little room */
};

static const char *conflict_with_recover(const struct cst_request *request)
{
    if (request->arm || request->task != CST_TASK_CAPTURE || request->command || request->pid ||
        request->duration || request->filters.count || request->sinks.count ||
        request->extra_code.count || request->ready_file)
        return "--recover takes only the folder that --arm made, which has the rest";
    if (strcmp(request->output, "snapshot") != 0)
        return "--recover adds the trace to its own folder, so -o cannot go with it; pack the "
               "folder with tar afterwards";
    return NULL;
}

static const char *conflict_with_arm(const struct cst_request *request)
{
    if (request->task != CST_TASK_CAPTURE && request->task != CST_TASK_DRY_RUN)
        return "--arm cannot go with --list, --check or --restore";
    if (!cst_destination_is_folder(request->output))
        return "--arm needs a directory as -o, since --recover adds to it; pack it with tar "
               "afterwards";
    if (request->command || request->pid || request->duration || request->ready_file)
        return "--arm exits once the trace is on, so it takes no COMMAND, --pid, --duration or "
               "--ready-file; run the workload afterwards";
    if (cst_request_streams(request) || cst_request_has_state(request) || request->stm_only)
        return "--arm lets the buffer wrap until the kernel panics, so --lossless, --max-size, "
               "--start, --stop and --stm=only cannot go with it";
    if (request->levels & CST_LEVEL_USER && request->levels != CST_LEVELS_DEFAULT)
        return "--arm cannot trace user code, since nothing stays behind to note what processes "
               "run";
    if (request->slower_than)
        return "--slower-than needs cs-capture to stay, so --arm cannot go with it";
    if (request->cycle_threshold)
        return "--arm counts cycles anyway, and needs to choose the threshold; leave --cycles out";
    return NULL;
}

const char *cst_settle_arming_options(struct cst_request *request)
{
    if (request->host)
        return "--arm and --recover need their folder on the board's own disk, so --host cannot go "
               "with them; run them on the board, and then copy the folder";
    if (request->recover)
        return conflict_with_recover(request);

    const char *conflict = conflict_with_arm(request);
    /* The kernel makes a new UUID at each read, and does not wait for entropy. */
    uint64_t random = cst_hash_text(cst_sysfs_text("", "/proc/sys/kernel/random/uuid").text);

    request->cycle_threshold = SIGNATURES + (uint32_t)(random % SIGNATURES);
    request->levels &= ~(unsigned)CST_LEVEL_USER;
    if (!cst_request_count(request, CST_FILTER_STOP_ON))
        CST_APPEND(request->filters, (struct cst_filter){ CST_FILTER_STOP_ON, .text = CST_PANIC });
    return conflict;
}

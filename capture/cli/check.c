/* --check: what a capture needs, a test trace from each CPU, and then a real capture. */
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/armed/arming.h"
#include "capture/cli/check_report.h"
#include "capture/cli/list.h"
#include "capture/hardware/discover.h"
#include "capture/hardware/guard.h"
#include "capture/kernel/kernel.h"
#include "capture/plan/journal.h"
#include "capture/session/session.h"
#include "common/file.h"
#include "snapshot/directory.h"
#include "snapshot/symbol_list.h"

enum {
    CAPTURE_BUFFER = 1 << 20,
    OPEN_DIRECTORIES = 8,
};

struct check {
    const struct cst_request *request;
    const struct cst_topology *topology;
    struct cst_check_report *report;
    struct cst_runner runner; /* it is planned, but never started */
    struct cst_calibration calibration;
};

/* A signal takes effect between tests, when the devices are as they were. */
static sigset_t block_signals(void)
{
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

static void try_cpu(struct check *check, const struct cst_route *route)
{
    char *subject = cst_format("CPU %d", route->source->cpu);
    sigset_t before = block_signals();
    struct cst_error err;

    if (cst_calibrate_on(&check->calibration, &check->runner, route, &err) == CST_TEST_TRACED)
        cst_check_says(check->report, CST_CHECK_OK, subject, "trace from %s reaches %s",
                       route->source->name, route->sink->name);
    else
        cst_check_says(check->report, CST_CHECK_FIX, subject, "%s", err.message);
    sigprocmask(SIG_SETMASK, &before, NULL);
    free(subject);
}

/* Captures "cs-capture --version" on a CPU that gave trace, and says on `messages` what it would.
 */
static _Noreturn void capture_self(const struct check *check, const char *output, int messages)
{
    char *command[] = { "/proc/self/exe", "--version", NULL };
    struct cst_request request =
        cst_request_for(check->topology, check->calibration.route, CAPTURE_BUFFER);

    request.output = output;
    request.command = command;
    request.levels = CST_LEVELS_DEFAULT;
    request.timestamp_period = -1;
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(messages, STDERR_FILENO);
    _exit((int)cst_capture(&request, check->topology));
}

/* Returns NULL, with what the capture said in `err`, if it left no snapshot. */
static struct cst_recording *capture_for_real(const struct check *check, const char *output,
                                              struct cst_error *err)
{
    int messages = memfd_create("messages", MFD_CLOEXEC);
    pid_t child = messages < 0 ? -1 : fork();

    if (child == 0)
        capture_self(check, output, messages);
    if (child > 0)
        waitpid(child, NULL, 0);

    struct cst_recording *rec = cst_snapshot_read(output, err);
    char said[1024] = "";

    if (!rec && pread(messages, said, sizeof said - 1, 0) > 0) {
        for (char *end = said; (end = strchr(end, '\n'));)
            *end = ' ';
        cst_fail(err, "a test capture left no snapshot. %s", said);
    }
    cst_close_once(&messages);
    return rec;
}

/* Whether the snapshot has an instruction at the address. Zeros are none. */
static bool has_code(const struct cst_space *space, uint64_t address)
{
    bool found = false;

    CST_EACH (mapping, space->mappings) {
        uint64_t offset = mapping->offset + (address - mapping->start);
        struct cst_bytes file;
        struct cst_error ignored;

        if (address < mapping->start || address >= mapping->end || !mapping->image->path ||
            cst_file_map(mapping->image->path, &file, &ignored) < 0)
            continue;
        found |= offset + 4 <= file.size && memcmp(file.at + offset, "\0\0\0", 4) != 0;
        cst_file_unmap(&file);
    }
    return found;
}

static void judge_kernel_code(struct cst_check_report *report, const struct cst_recording *rec)
{
    const struct cst_listed_symbol *function = cst_listed_symbol(rec, "schedule");

    if (function && has_code(rec->kernel, function->address))
        cst_check_says(report, CST_CHECK_OK, "kernel code", "a capture saved it, with its symbols");
    else
        cst_check_says(report, CST_CHECK_WARNING, "kernel code",
                       "a capture could not save it; use --user, or \"cs-decode -k vmlinux\"");
    CST_EACH (problem, rec->problems)
        cst_check_says(report, CST_CHECK_WARNING, "capture", "%s", problem->message);
}

static void judge_user_code(struct cst_check_report *report, const struct cst_recording *rec)
{
    bool saved = false;

    CST_EACH (thread, rec->threads)
        if ((*thread)->targeted && (*thread)->space)
            CST_EACH (mapping, (*thread)->space->mappings)
                saved |= mapping->image->name[0] == '/' && mapping->image->path;
    cst_check_says(report, saved ? CST_CHECK_OK : CST_CHECK_FIX, "processes", "%s",
                   saved ? "a capture saw a command's mappings, and saved its code"
                         : "a capture did not save a command's code");
}

static void judge_time_and_threads(const struct check *check, const struct cst_recording *rec)
{
    struct cst_check_report *report = check->report;
    bool named = check->calibration.carrier != CST_TID_NOT_TRACED, tied = rec->clock.tied;
    char *words = cst_timebase_words(&check->calibration.timebase, &rec->clock);

    cst_check_says(report, tied ? CST_CHECK_OK : CST_CHECK_WARNING, "timestamps", "%s%s%s", words,
                   tied ? "" : ", so ", tied ? "" : cst_limits_without_time(true));
    if (named)
        cst_check_says(report, CST_CHECK_OK, "threads", "the trace carries their IDs");
    else if (tied && rec->switches.count)
        cst_check_says(report, CST_CHECK_OK, "threads",
                       "the trace lacks their IDs, but context switches and timestamps tell them "
                       "apart, except in the kernel near a switch");
    else
        cst_check_says(report, cst_in_pid_namespace() ? CST_CHECK_FIX : CST_CHECK_WARNING,
                       "threads", "without timestamps, %s", cst_limits_without_time(false));
    cst_check_add_timebase(report, &check->calibration, &rec->clock);
    free(words);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void try_capture(const struct check *check)
{
    const char *output = CST_STATE_DIRECTORY "/check";
    sigset_t before = block_signals();
    struct cst_error err;

    nftw(output, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);

    struct cst_recording *rec = capture_for_real(check, output, &err);

    if (rec) {
        judge_time_and_threads(check, rec);
        judge_user_code(check->report, rec);
        judge_kernel_code(check->report, rec);
    } else {
        cst_check_says(check->report, CST_CHECK_FIX, "capture", "%s", err.message);
    }
    cst_recording_free(rec);
    nftw(output, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void judge_idle_states(struct cst_check_report *report, const struct cst_topology *topology)
{
    if (topology->idle_hold >= 0)
        cst_check_says(report, CST_CHECK_OK, "idle states",
                       "they are held off through /dev/cpu_dma_latency");
    else if (cst_sysfs_exists(topology->root, "/sys/devices/system/cpu/cpu0/cpuidle/state1"))
        cst_check_says(report, CST_CHECK_WARNING, "idle states",
                       "nothing holds them off, and a core that powers down stops tracing; boot "
                       "with cpuidle.off=1");
    else
        cst_check_says(report, CST_CHECK_OK, "idle states",
                       "there are none that power a core down");
}

/* Returns whether there are devices to try. */
static bool judge_devices(struct check *check)
{
    const struct cst_topology *topology = check->topology;
    struct cst_check_report *report = check->report;
    struct cst_error err;
    bool fit = cst_runner_plan(&check->runner, topology, check->request, &err) == 0;

    cst_check_says(report, CST_CHECK_OK, "board", "%s",
                   topology->board ? topology->board->description : "unknown; sysfs will do");
    CST_EACH (note, check->runner.routes.notes.list)
        cst_check_says(report, CST_CHECK_WARNING, "sources", "%s", *note);
    CST_EACH (device, topology->devices)
        if ((*device)->in_loop && cst_is_sink(*device))
            cst_check_says(report, CST_CHECK_WARNING, (*device)->name,
                           "the device tree puts it in a loop, so it is not used; its input is "
                           "declared in out-ports, and belongs in in-ports");
    fit = fit && cst_guard_idle(topology, &check->runner.routes, &err) == 0;
    return cst_check_says(report, fit ? CST_CHECK_OK : CST_CHECK_FIX, "devices", "%s",
                          fit ? "each source has a path to an idle sink" : err.message);
}

static void check_board(struct check *check)
{
    bool is_copy = *check->request->root;
    struct cst_error err;
    int lock = is_copy ? -1 : cst_journal_lock("", &err);
    bool may_write =
        lock >= 0 && cst_guard_not_armed("", false, &err) == 0 && cst_journal_replay("", &err) >= 0;

    if (!is_copy)
        cst_check_says(check->report, may_write ? CST_CHECK_OK : CST_CHECK_FIX, "access", "%s",
                       may_write ? "root, and no other capture runs" : err.message);

    bool may_try = judge_devices(check) && may_write;

    if (is_copy)
        cst_check_says(check->report, CST_CHECK_WARNING, "trace",
                       "not tried, since this is a copy of the board's tree");
    else
        judge_idle_states(check->report, check->topology);
    CST_EACH (route, check->runner.routes.list)
        if (may_try && route->source->cpu >= 0)
            try_cpu(check, route);
    if (check->calibration.route)
        try_capture(check);
    cst_check_add_board(check->report, check->topology);
    cst_close_once(&lock);
}

bool cst_check_board(const struct cst_request *request)
{
    struct cst_error err;
    struct cst_topology *topology = cst_topology_read(request->root, request->board, &err);
    struct check check = { request, topology, .report = cst_check_report_open(request->json) };

    if (topology) {
        check_board(&check);
        cst_calibration_free(&check.calibration);
        cst_runner_free(&check.runner);
    } else {
        cst_check_says(check.report, CST_CHECK_FIX, "drivers", "%s", err.message);
    }
    cst_topology_free(topology);
    return cst_check_report_close(check.report);
}

#include "capture/armed/arm.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/armed/arming.h"
#include "capture/armed/fetch.h"
#include "capture/clock/clock.h"
#include "capture/hardware/guard.h"
#include "capture/output/collect.h"
#include "capture/output/describe.h"
#include "capture/output/destination.h"
#include "capture/plan/filter.h"
#include "capture/plan/journal.h"
#include "common/say.h"
#include "snapshot/directory.h"
#include "snapshot/symbol_list.h"

/* ---- Before anything is touched ---- */

static int check_output(const char *output, struct cst_error *err)
{
    if (!cst_sysfs_exists("", "%s/" CST_ARMED_FOLDER, output))
        return 0;
    return cst_fail(err,
                    "%s was armed before, and its trace may still be there; run --recover on it, "
                    "or remove it",
                    output);
}

/* The driver forgets an earlier panic's trace as soon as an ETR is given its reserved memory. */
static int check_no_earlier_trace(const struct cst_topology *topology,
                                  const struct cst_armed_sink *armed, struct cst_error *err)
{
    const struct cst_device *sink = cst_device_named(topology, armed->name);
    int fd = armed->survival == CST_KEPT_IN_RESERVED && sink->kind == CST_DEVICE_ETR
                 ? cst_open_crash_node(topology, sink)
                 : -1;

    if (fd < 0)
        return 0;
    close(fd);
    return cst_fail(err,
                    "%s still has the trace of an earlier panic, which --arm would erase. Run "
                    "--recover on that capture's folder; to give it up, write resrv to " CST_DEVICES
                    "/%s/buf_mode_preferred",
                    sink->name, sink->name);
}

static int list_sinks(struct cst_arming *arming, const struct cst_runner *runner,
                      struct cst_error *err)
{
    CST_EACH (sink, runner->routes.sinks) {
        struct cst_error why;
        struct cst_armed_sink armed = { (*sink)->name, (*sink)->address,
                                        .survival =
                                            cst_survival_of(runner->topology, *sink, &why) };

        if (check_no_earlier_trace(runner->topology, &armed, err) < 0)
            return -1;
        if (!armed.survival)
            cst_say("%s", why.message);
        CST_APPEND(arming->sinks, armed);
    }
    return 0;
}

static enum cst_survival least_survival(const struct cst_arming *arming)
{
    enum cst_survival least = CST_KEPT_IN_RESERVED;

    CST_EACH (sink, arming->sinks)
        least = CST_MIN(least, sink->survival);
    return least;
}

static int check_on_disk(const struct cst_session *session, struct cst_error *err)
{
    struct statfs system;

    if (*session->request->root || fstatfs(session->staging->directory, &system) < 0 ||
        (system.f_type != TMPFS_MAGIC && (uint32_t)system.f_type != RAMFS_MAGIC))
        return 0;
    return cst_fail(err, "%s is in memory, so a panic would lose it; give -o a place on a disk",
                    session->request->output);
}

static int prepare(struct cst_session *session, struct cst_arming *arming, struct cst_error *err)
{
    struct cst_request *request = session->request;

    if (cst_runner_plan(&session->runner, session->topology, request, err) < 0 ||
        cst_guard_idle(session->topology, &session->runner.routes, err) < 0 ||
        check_output(request->output, err) < 0 || cst_collect_check(request, err) < 0 ||
        cst_filters_prepare(request, err) < 0 || list_sinks(arming, &session->runner, err) < 0 ||
        !(session->staging = cst_destination_begin(request, err)) ||
        (least_survival(arming) && check_on_disk(session, err) < 0))
        return -1;
    cst_journal_note_unfinished(request->root, session->staging->shown);
    CST_EACH (note, session->runner.routes.notes.list)
        cst_say("%s", *note);
    return 0;
}

/* ---- The devices ---- */

static bool has_running_catu(const struct cst_topology *topology)
{
    CST_EACH (device, topology->devices)
        if (cst_device_has(topology, *device, "mgmt/sladdr") &&
            cst_device_number(topology, *device, "mgmt/control", 0) & 1)
            return true;
    return false;
}

/* The driver takes whatever kind of memory it can get, and does not say which. */
static int check_buffer(const struct cst_topology *topology, const struct cst_sink *sink,
                        enum cst_survival survival, struct cst_error *err)
{
    if (survival == CST_KEPT_IN_VMCORE && has_running_catu(topology))
        return cst_fail(err,
                        "the buffer of %s is scattered behind a CATU, where a crash kernel cannot "
                        "find it; give a smaller --buffer-size",
                        sink->device->name);
    if (survival == CST_KEPT_IN_RESERVED && sink->device->kind == CST_DEVICE_ETR &&
        sink->size == (uint64_t)getpagesize())
        return cst_fail(err,
                        "%s cannot use its reserved memory, so a panic would lose the trace; the "
                        "region needs \"no-map\" in the device tree, and dmesg may say more",
                        sink->device->name);
    return 0;
}

/* The two calibrations lie apart, so that they measure the rate of an independent clock. */
static int start(struct cst_session *session, struct cst_arming *arming, struct cst_error *err)
{
    struct cst_runner *runner = &session->runner;

    if (cst_runner_prepare(runner, err) < 0)
        return -1;
    cst_calibrate(&session->calibration, runner);
    if (session->request->levels & CST_LEVELS_WITH_KERNEL)
        session->kernel = cst_kernel_begin(session->topology);
    if (session->calibration.timebase.kind == CST_TIMEBASE_INDEPENDENT)
        cst_calibrate(&session->calibration, runner);
    if (cst_runner_start(runner, session->staging->path, err) < 0)
        return -1;
    arming->since = runner->since;
    CST_EACH (armed, arming->sinks) {
        const struct cst_sink *sink = &runner->sinks.at[armed - arming->sinks.at];

        armed->buffer = sink->base;
        armed->size = sink->size;
        if (check_buffer(session->topology, sink, armed->survival, err) < 0)
            return -1;
    }
    return 0;
}

/* ---- The folder ---- */

static void add_threads(struct cst_recording *rec, const char *root)
{
    struct cst_names pids = cst_sysfs_list(root, "/proc");

    cst_add_thread(rec, 0, 0, "swapper");
    CST_EACH (pid, pids.list) {
        struct cst_names tids = cst_sysfs_list(root, "/proc/%s/task", *pid);
        uint64_t process, thread;

        CST_EACH (tid, tids.list)
            if (cst_parse_number(*pid, &process) && cst_parse_number(*tid, &thread))
                cst_add_thread(rec, (int32_t)process, (int32_t)thread,
                               cst_sysfs_text(root, "/proc/%s/task/%s/comm", *pid, *tid).text);
        cst_names_free(&tids);
    }
    cst_names_free(&pids);
}

/* How fast a clock that is measured only now becomes less sure. */
static uint64_t drift_of(const struct cst_timebase *timebase)
{
    uint64_t now = cst_now(), seconds = 1000;
    struct cst_span ahead = { now, now + seconds * CST_SECOND };

    return timebase->kind == CST_TIMEBASE_INDEPENDENT
               ? cst_timebase_clock(timebase, ahead, 0).slack / seconds + 1
               : 0;
}

/* Nothing will note the context switches from now on. */
static void settle_without_records(struct cst_recording *rec, const struct cst_session *session)
{
    add_threads(rec, session->request->root);
    cst_settle_clock_and_threads(rec, &session->runner, &session->calibration);
    CST_EACH (source, rec->sources)
        if ((*source)->cpu >= 0 && (*source)->tid_carrier == CST_TID_NOT_TRACED)
            CST_APPEND(rec->switches, (struct cst_switch){ .cpu = (*source)->cpu, .tid = -1 });
    cst_set_fact(rec, "threads",
                 session->calibration.carrier == CST_TID_NOT_TRACED
                     ? "not known"
                     : "named in the trace; their names are as of --arm");
}

/* Each buffer is an empty file, which --recover replaces. */
static int add_empty_trace(struct cst_runner *runner, const char *dir, struct cst_error *err)
{
    CST_EACH (sink, runner->sinks) {
        sink->path = cst_format("%s/%s.bin", dir, sink->device->name);
        sink->file = open(sink->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (sink->file < 0)
            return cst_fail_errno(err, "%s", sink->path);
        cst_close_once(&sink->file);
        CST_APPEND(sink->segments, (struct cst_segment){ sink->path, .tid = -1,
                                                         .made = { runner->since, cst_now() } });
    }
    return 0;
}

static int describe(struct cst_session *session, struct cst_arming *arming, const char *dir,
                    struct cst_error *err)
{
    if (mkdir(dir, 0700) < 0)
        return cst_fail_errno(err, "%s", dir);
    if (add_empty_trace(&session->runner, dir, err) < 0)
        return -1;

    struct cst_recording *rec = cst_describe(session, dir, false);
    const struct cst_listed_symbol *boot_id = cst_listed_symbol(rec, "sysctl_bootid");

    arming->boot_id_address = boot_id ? boot_id->address : 0;
    arming->drift = drift_of(&session->calibration.timebase);
    settle_without_records(rec, session);
    CST_EACH (problem, rec->problems)
        cst_say("%s", problem->message);
    cst_add_problem(rec, CST_PROBLEM_INCOMPLETE_CAPTURE, CST_NOT_RECOVERED);

    int result = cst_snapshot_write(rec, dir, err) < 0 ? -1 : cst_arming_write(arming, dir, err);

    cst_recording_free(rec);
    return result;
}

static int save(struct cst_session *session, struct cst_arming *arming, struct cst_error *err)
{
    const struct cst_request *request = session->request;
    struct cst_staging *staging = session->staging;
    char *dir = cst_format("%s/" CST_ARMED_FOLDER, staging->path);
    int result = describe(session, arming, dir, err);

    free(dir);
    if (result < 0 || cst_arming_take_devices(arming, request->root, err) < 0) {
        cst_staging_explain(staging, err);
        return -1;
    }

    int disk = dup(staging->directory);
    char *name = cst_destination_deliver(request, staging, false, err);

    session->staging = NULL;
    if (name && syncfs(disk) < 0)
        result = cst_fail_errno(err, "cannot write %s to its disk", name);
    close(disk);
    free(name);
    return name ? result : -1;
}

static void report(const struct cst_session *session, const struct cst_arming *arming)
{
    const struct cst_trigger *trigger = &session->runner.plan.trigger;
    char *sinks = NULL, *folder = cst_shell_word(arming->folder);

    CST_EACH (sink, arming->sinks)
        cst_extend(&sinks, " and ", "%s of %s", cst_show_size(sink->size).text, sink->name);
    if (!trigger->freezes_all && session->runner.routes.list.count > 1)
        cst_say("without cross triggers, only the CPU that gets there stops tracing at once, and "
                "the others may overwrite its trace; one --cpu prevents that");
    if (!trigger->by_cti && !trigger->by_bus)
        cst_say("no trigger reaches the sink to flush it, so its last few instructions may be "
                "missing after a panic");
    cst_say("armed: the kernel is traced into %s. \"cs-capture --recover %s\" takes the trace, %s",
            sinks, folder, cst_survival_words(least_survival(arming)));
    free(folder);
    free(sinks);
}

int cst_arm(struct cst_request *request, const struct cst_topology *topology, struct cst_error *err)
{
    struct cst_session session = { .request = request, .topology = topology };
    struct cst_value boot_id = cst_boot_id(request->root);
    struct cst_arming arming = { .boot_id = boot_id.text, .signature = request->cycle_threshold };
    struct cst_error also;
    int result = prepare(&session, &arming, err);
    char *folder = result < 0 ? NULL : cst_copy(session.staging->target);

    arming.folder = folder;
    if (result == 0 && (start(&session, &arming, err) < 0 || save(&session, &arming, err) < 0))
        result = -1;
    if (result == 0) {
        report(&session, &arming);
    } else {
        cst_arming_release_devices(request->root);
        if (cst_runner_undo(&session.runner, &also) < 0)
            cst_say("%s", also.message);
    }
    cst_kernel_end(session.kernel);
    cst_calibration_free(&session.calibration);
    cst_runner_free(&session.runner);
    cst_staging_abandon(session.staging);
    cst_journal_note_unfinished(request->root, NULL);
    cst_arming_free(&arming);
    free(folder);
    return result;
}

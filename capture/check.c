/* --check: each thing that a capture needs, and then a short capture from each CPU. */
#include <signal.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/guard.h"
#include "capture/journal.h"
#include "capture/kernel.h"
#include "capture/monitor.h"
#include "capture/probe.h"
#include "capture/rig.h"
#include "capture/survey.h"
#include "capture/workload.h"

enum {
    TRIAL_BUFFER = 128 << 10,
    TRIAL_ROUNDS = 200,
};

/* A fault stops captures. A warning is of something that they will lack. */
enum verdict {
    FINE,
    WARNING,
    FAULT,
};

static bool judge(enum verdict verdict, const char *subject, const char *text)
{
    static const char *const words[] = { "ok", "warning", "FIX" };

    cst_print_line("%-8s %s: %s", words[verdict], subject, text);
    return verdict != FAULT;
}

static void exercise(int cpu)
{
    struct cst_set only = { 0 }, before = cst_cpus_of(0);

    cst_set_add(&only, cpu);
    cst_run_on(0, &only);
    for (int i = 0; i < TRIAL_ROUNDS; i++)
        cst_now();
    cst_run_on(0, &before);
}

static int trace_briefly(struct cst_rig *rig, const char *dir, struct cst_error *err)
{
    const struct cst_route *route = &rig->routes.list.at[0];
    const struct cst_sink *sink = &rig->sinks.at[0];
    struct cst_probe probe = { 0 };

    if (cst_rig_start(rig, dir, err) < 0)
        return -1;
    exercise(route->source->cpu);
    if (cst_rig_drain(rig, CST_THEN_STOP, err) < 0)
        return -1;
    if (sink->segments.count)
        probe = cst_probe_segment(&sink->segments.at[0]);
    free(probe.timestamps.at);
    if (cst_set_has(&probe.ids, route->trace_id))
        return 0;
    return cst_fail(err,
                    "%s starts, but none of its trace reaches %s. Firmware may not have enabled "
                    "trace (NIDEN), or the device tree may have a funnel's ports wrong; try "
                    "another --sink",
                    route->source->name, sink->device->name);
}

/* One CPU at a time, so that a small sink is not overwritten, and a dead path shows. */
static bool try_cpu(const struct cst_topology *topology, const struct cst_request *asked,
                    const struct cst_route *route, const char *dir)
{
    struct cst_request request = { .root = asked->root, .levels = CST_LEVEL_USER };
    const char *sink = route->sink->name;
    struct cst_error err, undo_err;
    struct cst_rig rig;

    request.sinks.at = &sink;
    request.sinks.count = 1;
    cst_set_add(&request.cpus, route->source->cpu);
    if (cst_device_has(topology, route->sink, "buffer_size") && route->sink->kind == CST_DEVICE_ETR)
        request.buffer_size = TRIAL_BUFFER;

    bool works =
        cst_rig_plan(&rig, topology, &request, &err) == 0 && trace_briefly(&rig, dir, &err) == 0;
    char *subject = cst_format("CPU %d", route->source->cpu);
    char *path = cst_format("trace from %s reaches %s", route->source->name, sink);

    judge(works ? FINE : FAULT, subject, works ? path : err.message);
    if (cst_rig_undo(&rig, &undo_err) < 0)
        works = judge(FAULT, subject, undo_err.message);
    CST_EACH (used, rig.sinks)
        cst_sink_forget(used);
    cst_rig_free(&rig);
    free(subject);
    free(path);
    return works;
}

static bool try_cpus(const struct cst_topology *topology, const struct cst_request *request,
                     const struct cst_routes *routes)
{
    char *dir = cst_format("%s" CST_STATE_DIRECTORY "/check-XXXXXX", request->root);
    bool fit = mkdtemp(dir) || judge(FAULT, "scratch space", dir), go_on = fit;
    sigset_t all, before;

    sigfillset(&all);
    CST_EACH (route, routes->list) {
        /* A signal takes effect between trials, when the devices are as they were. */
        sigprocmask(SIG_BLOCK, &all, &before);
        if (go_on && route->source->cpu >= 0)
            fit &= try_cpu(topology, request, route, dir);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    rmdir(dir);
    free(dir);
    return fit;
}

static void check_kernel(const struct cst_topology *topology, const struct cst_routes *routes)
{
    struct cst_error err;
    bool readable = cst_kernel_check(topology->root, &err) == 0;

    judge(readable ? FINE : WARNING, "kernel code",
          readable ? "/proc/kcore and /proc/kallsyms can be read" : err.message);
    if (cst_kernel_names_threads(topology, routes->list.at[0].source))
        judge(FINE, "threads", "the trace carries their IDs");
    else
        judge(WARNING, "threads",
              "the trace may not carry their IDs, so context switches and timestamps have to tell "
              "them apart; the IDs need CONFIG_PID_IN_CONTEXTIDR, a 64-bit kernel at EL1, and "
              "the first PID namespace");
    if (cst_sysfs_exists(topology->root, "/dev/cpu_dma_latency"))
        judge(FINE, "idle states", "a capture holds them off through /dev/cpu_dma_latency");
    else if (cst_sysfs_exists(topology->root, "/sys/devices/system/cpu/cpu0/cpuidle/state1"))
        judge(WARNING, "idle states",
              "there is no /dev/cpu_dma_latency to hold them off, and a core that powers down "
              "stops tracing; boot with cpuidle.off=1");
    else
        judge(FINE, "idle states", "there are none that power a core down");
}

static bool check_side_band(const struct cst_topology *topology)
{
    struct cst_error err;
    struct cst_monitor *monitor = cst_monitor_open(&topology->online, &topology->online, &err);
    bool works = monitor;

    cst_monitor_close(monitor);
    return judge(works ? FINE : FAULT, "processes",
                 works ? "perf events report their mappings" : err.message);
}

static bool check_devices(const struct cst_topology *topology, const struct cst_request *request,
                          bool may_write)
{
    struct cst_error err;
    struct cst_rig rig;
    bool fit = cst_rig_plan(&rig, topology, request, &err) == 0;

    judge(FINE, "board", topology->board ? topology->board->description : "unknown; sysfs will do");
    CST_EACH (note, rig.routes.notes.list)
        judge(WARNING, "sources", *note);
    CST_EACH (device, topology->devices)
        if ((*device)->in_loop && cst_is_sink(*device))
            judge(WARNING, (*device)->name,
                  "the device tree puts it in a loop, so it is not used; its input is declared in "
                  "out-ports, and belongs in in-ports");
    fit = fit && cst_guard_idle(topology, &rig.routes, &err) == 0;
    judge(fit ? FINE : FAULT, "devices",
          fit ? "each source has a path to an idle sink" : err.message);
    if (rig.routes.list.count)
        check_kernel(topology, &rig.routes);
    if (*request->root)
        judge(WARNING, "trace", "not tried, since this is a copy of the board's tree");
    else if (fit && may_write)
        fit = check_side_band(topology) && try_cpus(topology, request, &rig.routes);
    cst_rig_free(&rig);
    return fit;
}

bool cst_check_board(const struct cst_request *request)
{
    struct cst_error err;
    struct cst_topology *topology = cst_topology_read(request->root, request->board, &err);

    if (!topology)
        return judge(FAULT, "drivers", err.message);

    int lock = *request->root ? -1 : cst_journal_lock("", &err);
    bool may_write = lock >= 0 && cst_journal_replay("", &err) >= 0;
    bool fit = *request->root || judge(may_write ? FINE : FAULT, "access",
                                       may_write ? "root, and no other capture runs" : err.message);

    fit &= check_devices(topology, request, may_write);
    puts(fit ? "The board is ready." : "The board is not ready: see the lines marked FIX.");
    if (lock >= 0)
        close(lock);
    cst_topology_free(topology);
    return fit;
}

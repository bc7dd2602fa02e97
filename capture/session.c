#include "capture/session.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/anonymous.h"
#include "capture/clock.h"
#include "capture/collect.h"
#include "capture/filter.h"
#include "capture/guard.h"
#include "capture/kernel.h"
#include "capture/probe.h"
#include "snapshot/directory.h"

enum {
    /* After a process maps code that it can rewrite, it stops at this many system calls' edges. */
    SYSCALLS_WATCHED = 2000
};

static void take_record(void *context, const struct cst_sideband_record *record)
{
    struct cst_session *session = context;
    struct cst_tracees *tracees = &session->workload.tracees;

    /* From inside a PID namespace, all processes outside it are number 0. */
    if (!record->pid && record->kind != CST_SIDEBAND_SWITCH && record->kind != CST_SIDEBAND_LOST)
        return;

    const struct cst_code *code =
        cst_history_add(&session->history, record, record->pid == session->held);

    if (!code || !cst_tracees_has(tracees, record->pid))
        return;
    if (code->fd >= 0 && session->request->filters.count && !session->ending) {
        char *path = cst_code_path(code);

        session->filters_moved |= cst_filters_place(session->request, record, path);
        tracees->all_syscalls = cst_filters_waiting(session->request);
        free(path);
    }
    if (code->bytes && cst_anonymous_may_change(&session->history, record->pid))
        cst_tracees_watch(tracees, record->pid, SYSCALLS_WATCHED);
}

void cst_session_pump(struct cst_session *session)
{
    if (!session->monitor)
        return;
    cst_monitor_pump(session->monitor, take_record, session);
    cst_history_settle(&session->history);
}

void cst_session_notice(void *context, pid_t pid, enum cst_stop stop, int detail)
{
    struct cst_session *session = context;

    cst_workload_notice(&session->workload, pid, stop, detail);
    /* At the end, whatever is done before the drain overwrites trace. */
    if (stop == CST_STOP_GONE || session->workload.ended)
        return;
    session->held = pid;
    cst_session_pump(session);
    session->held = 0;
    if (stop != CST_STOP_MAPPED && stop != CST_STOP_EXEC)
        cst_anonymous_refresh(&session->history, pid, stop != CST_STOP_SYSCALL);
}

/* From here on a signal cannot end the tool with the devices changed, or a node open. */
static int take_signals(struct cst_session *session, sigset_t *before, struct cst_error *err)
{
    static const int taken[] = { SIGINT,  SIGTERM, SIGQUIT, SIGHUP,  SIGUSR1, SIGUSR2,
                                 SIGALRM, SIGXCPU, SIGCHLD, SIGPIPE, SIGXFSZ, SIGTTOU };
    struct sigaction hangup;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < CST_LENGTH(taken); i++)
        sigaddset(&set, taken[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&set, SIGHUP); /* as under nohup */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, before);
    session->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return session->signals < 0 ? cst_fail_errno(err, "signalfd") : 0;
}

/* A file from an earlier run would tell a script that tracing is on too soon. */
static int clear_ready_file(const char *path, struct cst_error *err)
{
    struct stat status;

    if (!path || lstat(path, &status) < 0)
        return 0;
    if (!S_ISREG(status.st_mode) || status.st_size)
        return cst_fail(err, "--ready-file %s exists, and is not an empty file; name a new one",
                        path);
    return unlink(path) < 0 ? cst_fail_errno(err, "--ready-file %s", path) : 0;
}

static int make_ready_file(const char *path, struct cst_error *err)
{
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644) : 0;

    if (fd < 0)
        return cst_fail_errno(err, "--ready-file %s", path);
    return path ? close(fd) : 0;
}

static bool has_filter_in_process(const struct cst_request *request)
{
    CST_EACH (filter, request->filters)
        if (filter->in_process || !filter->placed)
            return true;
    return false;
}

static int open_monitor(struct cst_session *session, struct cst_error *err)
{
    const struct cst_request *request = session->request;
    struct cst_set switching = { 0 };

    CST_EACH (route, session->rig.routes.list)
        if (route->source->cpu >= 0)
            cst_set_add(cst_kernel_names_threads(session->topology, route->source)
                            ? &session->named_in_trace
                            : &switching,
                        route->source->cpu);
    if (*request->root || request->stm_only)
        return 0;
    if (cst_sysfs_field(0, "Pid", 10, "", "/proc/self/status") != (uint64_t)getpid())
        return cst_fail(err, "/proc is missing, or is another PID namespace's; run "
                             "\"mount -t proc proc /proc\"");
    session->monitor = cst_monitor_open(&session->topology->online, &switching, err);
    if (!session->monitor)
        return -1;
    cst_history_begin(&session->history,
                      request->levels & CST_LEVEL_USER || has_filter_in_process(request),
                      &session->workload);
    session->modules = cst_kernel_modules("");
    session->clock = cst_clock_read();
    return 0;
}

static int take_workload(struct cst_session *session, const sigset_t *mask, struct cst_error *err)
{
    const struct cst_request *request = session->request;
    struct cst_workload *workload = &session->workload;
    bool waiting = cst_filters_waiting(request),
         may_follow = !request->no_ptrace && !*request->root;

    workload->tracees.all_syscalls = waiting;
    workload->tracees.ring_on_map = session->history.with_code;
    if (request->command &&
        cst_workload_launch(workload, request->command, mask, may_follow, err) < 0)
        return -1;
    if (request->pid && may_follow && (waiting || cst_request_streams(request)) &&
        cst_workload_follow(workload, err) < 0)
        return -1;
    if (may_follow && !workload->followed && (waiting || request->lossless))
        return cst_fail(err, "this capture has to pause the command, and ptrace is not allowed; "
                             "see kernel.yama.ptrace_scope, and run it outside any debugger");
    /* A thread takes up stopping at system calls, and gets its doorbell, only at a stop. */
    if (request->pid && workload->followed)
        cst_tracees_pause(&workload->tracees);
    return 0;
}

/* Why a command is best kept on one CPU, or NULL. */
static const char *reason_for_one_cpu(const struct cst_session *session)
{
    CST_EACH (filter, session->request->filters) {
        if (cst_filter_is_range(filter) || (filter->placed && !filter->in_process))
            continue;
        if (filter->role != CST_FILTER_STOP_ON)
            return "--start and --stop act on one CPU, not on a thread";
        if (!session->rig.plan.trigger.freezes_all)
            return "--stop-on stops only the CPU that runs it at once";
    }
    return NULL;
}

static int confine_command(const struct cst_session *session, const struct cst_set *traced,
                           struct cst_error *err)
{
    const char *reason = session->request->cpus.any ? NULL : reason_for_one_cpu(session);
    struct cst_set allowed = cst_cpus_of(session->workload.pid), chosen = { 0 };
    int first = -1, count = 0;

    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(traced, cpu) &&
            (session->request->cpus.any || cst_set_has(&allowed, cpu))) {
            first = count++ ? first : cpu;
            if (cpu == first || !reason)
                cst_set_add(&chosen, cpu);
        }
    if (reason && count > 1)
        cst_say("the command runs on CPU %d alone, since %s; --cpu overrides that", first, reason);
    if (cst_run_on(session->workload.pid, chosen.any ? &chosen : traced) < 0)
        return cst_fail_errno(err, "cannot run the command on the traced CPUs");
    return 0;
}

static void note_untraced_cpus(pid_t pid, const struct cst_set *traced)
{
    struct cst_set allowed = cst_cpus_of(pid);

    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&allowed, cpu) && !cst_set_has(traced, cpu)) {
            cst_say("process %d may also run on CPU %d, which is not traced; \"taskset -ap\" can "
                    "keep it to the others",
                    pid, cpu);
            return;
        }
}

/* The tool's own work fills the sink too, so it keeps to untraced CPUs where there are any. */
static int place_processes(const struct cst_session *session, struct cst_error *err)
{
    struct cst_set traced = cst_rig_cpus(&session->rig), others = { 0 };
    struct sched_param urgent = { 1 };

    if (*session->request->root || !traced.any)
        return 0;
    if (session->workload.is_child && confine_command(session, &traced, err) < 0)
        return -1;
    if (session->request->pid)
        note_untraced_cpus(session->workload.pid, &traced);
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&session->topology->online, cpu) && !cst_set_has(&traced, cpu))
            cst_set_add(&others, cpu);
    if (others.any)
        cst_run_on(0, &others);
    /* A drain that waits its turn comes too late. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &urgent);
    return 0;
}

static void explain_filters(const struct cst_session *session)
{
    const struct cst_request *request = session->request;

    CST_EACH (filter, request->filters) {
        const char *option = cst_filter_option(filter->role);

        if (!filter->placed && !filter->in_process)
            cst_say("%s %s waits for the workload to load that code", option, filter->text);
        else if (!filter->in_process && filter->symbol && !filter->file && session->workload.pid)
            cst_say("%s %s is not the workload's own, but at %#llx; write SYMBOL@FILE for another",
                    option, filter->text, (unsigned long long)filter->first);
        if (filter->role == CST_FILTER_STOP_ON)
            cst_say("--stop-on uses %s", cst_trigger_description(&session->rig.plan.trigger));
    }
}

/* Each file that is mapped, and each thread's doorbell, takes a descriptor. */
static void allow_more_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static int prepare(struct cst_session *session, struct cst_error *err)
{
    struct cst_request *request = session->request;

    if (cst_rig_plan(&session->rig, session->topology, request, err) < 0 ||
        cst_guard_idle(session->topology, &session->rig.routes, err) < 0 ||
        cst_collect_check(request, err) < 0 ||
        (request->pid && cst_workload_find(&session->workload, request->pid, err) < 0) ||
        cst_filters_prepare(request, err) < 0 || clear_ready_file(request->ready_file, err) < 0)
        return -1;
    CST_EACH (note, session->rig.routes.notes.list)
        cst_say("%s", *note);
    return 0;
}

static int begin(struct cst_session *session, struct cst_error *err)
{
    const struct cst_request *request = session->request;
    sigset_t mask;

    if (prepare(session, err) < 0 || take_signals(session, &mask, err) < 0 ||
        !(session->staging = cst_staging_begin(request->output, CST_SNAPSHOT_ROOT, err)) ||
        cst_collect_reserve(session, err) < 0 || open_monitor(session, err) < 0 ||
        take_workload(session, &mask, err) < 0)
        return -1;
    allow_more_files();
    explain_filters(session);
    session->filters_moved = false;
    if (place_processes(session, err) < 0 ||
        cst_rig_start(&session->rig, session->staging->path, err) < 0)
        return -1;

    bool lost_a_cpu = false;

    CST_EACH (route, session->rig.routes.list)
        lost_a_cpu |= route->failed;
    if ((lost_a_cpu && place_processes(session, err) < 0) ||
        make_ready_file(request->ready_file, err) < 0)
        return -1;
    return cst_workload_go(&session->workload, request->command, err);
}

static bool say_if_failed(int result, const struct cst_error *err)
{
    if (result < 0)
        cst_say("%s", err->message);
    return result < 0;
}

/* Stops the trace and lets everything go. Returns whether all of that went well. */
static bool wind_up(struct cst_session *session)
{
    struct cst_error err;
    struct sched_param usual = { 0 };
    bool failed = say_if_failed(cst_rig_undo(&session->rig, &err), &err);

    sched_setscheduler(0, SCHED_OTHER, &usual);
    CST_EACH (sink, session->rig.sinks)
        session->triggered |= sink->triggered;
    cst_session_pump(session);
    cst_anonymous_refresh(&session->history, 0, true);
    cst_tracees_release(&session->workload.tracees);
    session->outcome = cst_workload_finish(&session->workload);
    return !failed;
}

static const char *outcome_of_trigger(const struct cst_session *session)
{
    bool others_ran_on =
        !session->rig.plan.trigger.freezes_all && session->rig.routes.list.count > 1;

    if (!session->triggered)
        return "was not seen to run before the capture ended";
    CST_EACH (sink, session->rig.sinks) {
        const struct cst_segment *last =
            sink->segments.count ? &sink->segments.at[sink->segments.count - 1] : NULL;

        if (others_ran_on && sink->triggered && last && last->wrapped &&
            !cst_probe_has_trigger(last))
            return "ran, but other CPUs seem to have overwritten that part before they could be "
                   "stopped; trace one --cpu";
    }
    return "ran, and the trace ends there";
}

/* Returns whether a filter has had no effect, for want of its code. */
static bool report_filters(const struct cst_session *session)
{
    const struct cst_trigger *trigger = &session->rig.plan.trigger;

    CST_EACH (filter, session->request->filters)
        if (!filter->placed)
            cst_say("%s %s: the workload never loaded such code; check the name",
                    cst_filter_option(filter->role), filter->text);
        else if (filter->role == CST_FILTER_STOP_ON && (trigger->by_cti || trigger->by_bus))
            cst_say("%s %s", filter->text, outcome_of_trigger(session));
    return cst_filters_waiting(session->request);
}

/* A trace unit whose filters let nothing in still sends a sync point. */
static bool caught_nothing(const struct cst_session *session)
{
    CST_EACH (sink, session->rig.sinks)
        CST_EACH (segment, sink->segments) {
            struct cst_probe probe = cst_probe_segment(segment);

            free(probe.timestamps.at);
            if (probe.has_content || segment->size > CST_PROBE_WINDOW)
                return false;
        }
    return true;
}

static const char *advice_on_nothing(const struct cst_session *session)
{
    if (!cst_rig_stored(&session->rig) && !session->request->stm_only)
        return "\"cs-capture --check\" tests the board";
    if (session->request->filters.count)
        return "the code that the filters name did not run on a traced CPU";
    return session->request->stm_only ? "nothing wrote to the STM"
                                      : "nothing ran at the traced levels on the traced CPUs";
}

static enum cst_exit run(struct cst_session *session)
{
    struct cst_error err;
    bool failed = say_if_failed(cst_session_watch(session, &err), &err), lost = false;

    session->ending = failed ? "a failure" : session->ending;
    failed |= !wind_up(session);
    if (session->outcome)
        cst_say(session->workload.is_child ? "the command's exit status: %s" : "the process: %s",
                session->outcome);
    failed |= report_filters(session);
    if (caught_nothing(session)) {
        cst_say("nothing was captured%s%s", failed ? "" : ": ",
                failed ? "" : advice_on_nothing(session));
        return CST_EXIT_FAILED;
    }

    struct cst_staging *staging = session->staging;

    session->staging = NULL;
    failed |= say_if_failed(cst_collect(session, staging, &lost, &err), &err);
    return lost ? CST_EXIT_UNSOUND : failed ? CST_EXIT_FAILED : CST_EXIT_DONE;
}

enum cst_exit cst_capture(struct cst_request *request, const struct cst_topology *topology)
{
    struct cst_session session = { request, topology, .code_reserve = -1, .index_reserve = -1,
                                   .signals = -1 };
    enum cst_exit status = CST_EXIT_FAILED;
    struct cst_error err;

    session.workload = (struct cst_workload){ .gate = -1, .report = -1 };
    session.workload.tracees.notice = cst_session_notice;
    session.workload.tracees.context = &session;

    bool began = !say_if_failed(begin(&session, &err), &err);

    if (began)
        status = run(&session);
    else
        say_if_failed(cst_rig_undo(&session.rig, &err), &err);
    cst_workload_free(&session.workload, began);
    cst_staging_abandon(session.staging);
    cst_monitor_close(session.monitor);
    cst_history_free(&session.history);
    cst_rig_free(&session.rig);
    cst_close_once(&session.code_reserve);
    cst_close_once(&session.index_reserve);
    cst_close_once(&session.signals);
    free(session.modules);
    free(session.outcome);
    return status;
}

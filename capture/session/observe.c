#include "capture/session/observe.h"

#include <sched.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/plan/filter.h"
#include "capture/process/calls.h"
#include "capture/process/doorbell.h"

enum {
    /* With no doorbell, the command itself stops at this many system calls' edges after an exec. */
    CALLS_WATCHED_FROM_START = 2000,
    /* Our work at each makes about 3 KiB of trace, which must not push out the command's own. */
    SINK_BYTES_PER_STOP = 8 << 10,
    SINK_BYTES_SPARED = 256 << 10,
    /* After this many children that map no code, a process's next ones are taken to be alike. */
    PLAIN_CHILDREN_FOLLOWED = 2,
};

static void take_record(struct cst_session *session, const struct cst_sideband_record *record)
{
    struct cst_workload *workload = &session->workload;

    session->history.command = workload->is_child ? workload->pid : 0;

    const struct cst_saved_code *file = cst_history_add(&session->history, record);

    if (file && file->fd >= 0 && session->request->filters.count && !session->ending &&
        cst_tracees_has(&workload->tracees, record->pid)) {
        char *path = cst_code_path(file);

        session->filters_moved |= cst_filters_place(session->request, record, path);
        workload->tracees.all_syscalls = cst_filters_waiting(session->request);
        free(path);
    }
}

static void take_call(struct cst_session *session, const struct cst_reported_call *call,
                      uint64_t since)
{
    struct cst_processes *processes = &session->history.processes;
    const struct cst_process *process = cst_process_find(processes, call->pid);

    cst_processes_take_call(processes, call, since);
    if (call->tracepoint == CST_ENTER_EXEC && process && process->in_workload &&
        !cst_tracees_has(&session->workload.tracees, call->pid) && !session->ending &&
        !session->workload.ended)
        cst_workload_take_back(&session->workload, call->pid);
}

/* Most kernels restart a trace unit with its CPU, but not one that has since failed to start. */
static void note_returns(struct cst_session *session, const struct cst_set *returned)
{
    CST_EACH (route, session->runner.routes.list) {
        if (!cst_set_has(returned, route->source->cpu))
            continue;
        cst_runner_note_return(&session->runner, route);
        if (route->lapse.until)
            cst_set_add(&session->unwatched, route->source->cpu);
        session->restart_due |= route->failed && session->workload.followed;
    }
}

/* Process `held`, if any, has been stopped since its last record. */
static void pump(struct cst_session *session, pid_t held, bool switches)
{
    struct cst_process_history *history = &session->history;
    const struct cst_news *news = cst_monitor_pump(session->monitor, switches);
    uint64_t since = news->since;
    size_t taken = 0;

    history->processes.findings.taken_until = since;
    CST_EACH (pid, cst_monitor_writes(session->monitor)->written)
        cst_process_note_write(&history->processes, *pid, since);
    if (news->returned.any)
        cst_processes_note_hole(&history->processes, since);
    CST_EACH (record, news->records) {
        while (taken < news->calls.count && news->calls.at[taken].time < record->time)
            take_call(session, &news->calls.at[taken++], since);
        take_record(session, record);
    }
    while (taken < news->calls.count)
        take_call(session, &news->calls.at[taken++], since);
    cst_processes_settle(&history->processes, held);
    note_returns(session, &news->returned);
    cst_kernel_watch_again(session->kernel, &news->returned);
    if (news->lost_since) {
        cst_history_recover(history, news->lost_since);
    } else if (news->returned.any) {
        struct cst_names pids = cst_sysfs_list("", "/proc");

        /* So that none of them is unknown merely because its record is still on its way. */
        pump(session, held, switches);
        cst_history_compare(history, &pids, since);
        cst_names_free(&pids);
    }
}

void cst_session_pump(struct cst_session *session)
{
    if (session->monitor)
        pump(session, 0, true);
}

void cst_session_pump_code(struct cst_session *session)
{
    if (session->monitor)
        pump(session, 0, false);
}

bool cst_session_polls_code(const struct cst_session *session)
{
    return session->history.processes.dynamic.count ||
           (session->workload.tracees.has_let_go && session->history.with_code);
}

void cst_session_watch_first_calls(struct cst_session *session)
{
    struct cst_workload *workload = &session->workload;

    if (!session->runner.first_start || !workload->is_child || !session->history.with_code ||
        workload->tracees.ring_on_map)
        return;

    const struct cst_request *request = session->request;
    uint64_t size =
        request->max_size ? request->max_size : cst_runner_smallest_sink(&session->runner);
    uint64_t affordable = (size - CST_MIN(size, SINK_BYTES_SPARED)) / SINK_BYTES_PER_STOP;
    struct cst_set traced = cst_runner_cpus(&session->runner);

    if ((request->lossless && !request->max_size) || !cst_set_has(&traced, sched_getcpu()))
        affordable = CALLS_WATCHED_FROM_START;
    cst_tracees_watch(&workload->tracees, workload->pid,
                      (unsigned)CST_MIN(affordable, CALLS_WATCHED_FROM_START));
}

void cst_session_notice(void *context, const struct cst_notice *notice)
{
    struct cst_session *session = context;
    struct cst_processes *processes = &session->history.processes;
    struct cst_process *process = cst_process_find(processes, notice->pid);

    cst_workload_notice(&session->workload, notice);
    if (notice->stop == CST_STOP_GONE || !session->monitor || !session->history.with_code)
        return;
    if (process)
        process->memory.tid = notice->tid;
    /* At the end, whatever is done before the drain overwrites trace. */
    if (session->workload.ended || session->ending)
        return;
    pump(session, notice->pid, false);
    process = cst_process_find(processes, notice->pid);
    if (!process)
        process = cst_history_adopt(&session->history, notice->pid, cst_now());
    process->followed = process->has_stopped = true;
    process->memory.tid = notice->tid;
    if (notice->stop == CST_STOP_SYSCALL)
        cst_process_at_call(processes, process, notice->registers);
    else if (notice->stop == CST_STOP_LAST_EXIT)
        cst_process_finish(processes, process);
    else if (notice->stop == CST_STOP_FORK)
        cst_regions_look(&process->memory, CST_LOOK_QUICKLY);
    else if (notice->stop == CST_STOP_EXEC && notice->pid == session->workload.pid)
        cst_session_watch_first_calls(session);
    cst_tracees_watch(&session->workload.tracees, notice->pid, process->calls_to_watch);
    process->calls_to_watch = 0;
}

static struct cst_kernel_entry last_sleep(void *context, pid_t tid)
{
    struct cst_session *session = context;

    cst_session_pump(session);
    return session->monitor ? cst_monitor_last_sleep(session->monitor, tid)
                            : (struct cst_kernel_entry){ 0 };
}

/* A filter or a stream may have to pause all of the workload. */
static bool may_let_go(const struct cst_request *request)
{
    return !request->filters.count && !cst_request_streams(request);
}

static bool has_only_plain_children(const struct cst_process *process)
{
    return process && process->plain_children >= PLAIN_CHILDREN_FOLLOWED &&
           !process->has_busy_child && !process->is_dynamic;
}

/* Following a child takes more time than its fork and exit. One that calls exec is taken back. */
static bool lets_children_go(void *context, pid_t pid)
{
    struct cst_session *session = context;
    struct cst_process *process = cst_process_find(&session->history.processes, pid);

    if (!session->history.with_code)
        return true;
    if (!has_only_plain_children(process) || !cst_monitor_reports_calls(session->monitor) ||
        process->is_32_bit)
        return false;
    cst_monitor_wake_at_exec(session->monitor);
    return process->has_let_go = true;
}

static bool has_filter_in_process(const struct cst_request *request)
{
    CST_EACH (filter, request->filters)
        if (filter->in_process || !filter->placed)
            return true;
    return false;
}

/* Whether the workload is to run under ptrace. */
static bool follows(const struct cst_request *request)
{
    return !request->no_ptrace && !*request->root &&
           (request->command ||
            (request->pid && (cst_filters_waiting(request) || cst_request_streams(request))));
}

int cst_session_open_monitor(struct cst_session *session, struct cst_error *err)
{
    const struct cst_request *request = session->request;

    if (*request->root || request->stm_only)
        return 0;
    if (cst_sysfs_field(0, "Pid", 10, "", "/proc/self/status") != (uint64_t)getpid())
        return cst_fail(err, "/proc is missing, or is another PID namespace's; run "
                             "\"mount -t proc proc /proc\"");

    bool with_code = request->levels & CST_LEVEL_USER || has_filter_in_process(request);
    struct cst_monitor_needs needs = { with_code, .sleeps = follows(request),
                                       .execs = follows(request) && may_let_go(request) };

    session->monitor = cst_monitor_open(&session->topology->online, needs, err);
    if (!session->monitor)
        return -1;
    session->history =
        (struct cst_process_history){ session->monitor, with_code,
                                      .keeps_all =
                                          request->all || (!request->command && !request->pid),
                                      .keeps_the_end = !cst_request_streams(request) };
    cst_history_begin(&session->history, &session->workload);
    return 0;
}

int cst_session_take_workload(struct cst_session *session, const sigset_t *mask,
                              struct cst_error *err)
{
    const struct cst_request *request = session->request;
    struct cst_workload *workload = &session->workload;
    bool waiting = cst_filters_waiting(request), follow = follows(request);

    workload->tracees.last_sleep = last_sleep;
    workload->tracees.lets_children_go = may_let_go(request) ? lets_children_go : NULL;
    workload->tracees.all_syscalls = waiting;
    workload->tracees.ring_on_map = session->history.with_code && cst_doorbells_work();
    if (request->command &&
        cst_workload_launch(workload, request->command, request->run_as ? &session->account : NULL,
                            mask, follow, err) < 0)
        return -1;
    /* So that the command's memory is watched before it runs. */
    if (request->command && !workload->followed)
        cst_session_pump(session);
    if (request->pid && follow && cst_workload_follow(workload, err) < 0)
        return -1;
    if (follow && !workload->followed && (waiting || request->lossless))
        return cst_fail(err, "this capture has to pause the command, and ptrace is not allowed; "
                             "see kernel.yama.ptrace_scope, and run it outside any debugger");
    /* A thread takes up stopping at system calls, and gets its doorbell, only at a stop. */
    if (request->pid && workload->followed)
        cst_tracees_pause(&workload->tracees);
    return 0;
}

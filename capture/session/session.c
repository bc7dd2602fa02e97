#include "capture/session/session.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/clock/probe.h"
#include "capture/hardware/guard.h"
#include "capture/link/link.h"
#include "capture/output/collect.h"
#include "capture/output/destination.h"
#include "capture/output/ready_file.h"
#include "capture/plan/filter.h"
#include "capture/plan/journal.h"
#include "capture/plan/kernel_event.h"
#include "capture/process/affinity.h"
#include "capture/session/observe.h"
#include "capture/session/trigger.h"
#include "capture/session/watch.h"
#include "common/say.h"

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

static int clear_ready_file(struct cst_session *session, struct cst_error *err)
{
    const struct cst_request *request = session->request;

    return request->link >= 0
               ? 0
               : cst_ready_file_clear(request->ready_file, &session->ready_folder, err);
}

static int make_ready_file(const struct cst_session *session, struct cst_error *err)
{
    const struct cst_request *request = session->request;

    if (request->link < 0)
        return cst_ready_file_make(request->ready_file, session->ready_folder, err);
    if (request->ready_file && cst_link_send(request->link, CST_LINK_READY, NULL, 0) < 0)
        return cst_fail(err, "the link to the workstation has dropped");
    return 0;
}

static void explain_filters(const struct cst_session *session)
{
    const struct cst_request *request = session->request;

    CST_EACH (filter, request->filters) {
        const char *option = cst_filter_option(filter->role);

        if (filter->implied)
            continue;
        if (!filter->placed && !filter->in_process)
            cst_say("%s %s waits for the workload to load that code", option, filter->text);
        else if (!filter->in_process && filter->symbol && !filter->file && session->workload.pid &&
                 !cst_is_kernel_event(filter))
            cst_say("%s %s is not the workload's own, but at %#llx; write SYMBOL@FILE for another",
                    option, filter->text, (unsigned long long)filter->first);
        if (filter->role == CST_FILTER_STOP_ON)
            cst_say("--stop-on uses %s", cst_trigger_description(&session->runner.plan.trigger));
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

    if (cst_runner_plan(&session->runner, session->topology, request, err) < 0 ||
        cst_guard_idle(session->topology, &session->runner.routes, err) < 0 ||
        cst_collect_check(request, err) < 0 ||
        (request->run_as && cst_account_find(&session->account, request->run_as, err) < 0) ||
        (request->pid && cst_workload_find(&session->workload, request->pid, err) < 0) ||
        cst_filters_prepare(request, err) < 0 || clear_ready_file(session, err) < 0)
        return -1;
    CST_EACH (note, session->runner.routes.notes.list)
        cst_say("%s", *note);
    return 0;
}

static int calibrate(struct cst_session *session, struct cst_error *err)
{
    if (cst_runner_prepare(&session->runner, err) < 0)
        return -1;
    cst_calibrate(&session->calibration, &session->runner);
    cst_say_limits(&session->calibration);
    if (session->calibration.carrier == CST_TID_IN_CONTEXT_ID)
        session->request->own_context_id = (uint32_t)gettid();
    return 0;
}

static int begin(struct cst_session *session, struct cst_error *err)
{
    const struct cst_request *request = session->request;
    sigset_t mask;

    if (prepare(session, err) < 0 || take_signals(session, &mask, err) < 0 ||
        !(session->staging = cst_destination_begin(request, err)))
        return -1;
    cst_journal_note_unfinished(request->root, session->staging->shown);
    if (request->levels & CST_LEVELS_WITH_KERNEL && !request->stm_only)
        session->kernel = cst_kernel_begin(session->topology);
    if (cst_collect_reserve(session, err) < 0 || cst_session_open_monitor(session, err) < 0 ||
        cst_session_take_workload(session, &mask, err) < 0)
        return -1;
    allow_more_files();
    explain_filters(session);
    cst_trigger_explain_timing(session);
    session->filters_moved = false;
    if (calibrate(session, err) < 0 || cst_place_processes(session, err) < 0)
        return -1;
    cst_trigger_begin(session);
    /* Those leave hundreds of records. Read while traced, they would fill a sink on chip. */
    cst_session_pump(session);
    if (cst_runner_start(&session->runner, session->staging->path, err) < 0)
        return -1;

    bool lost_a_cpu = false;

    CST_EACH (route, session->runner.routes.list)
        lost_a_cpu |= route->failed;
    if ((lost_a_cpu && cst_place_processes(session, err) < 0) || make_ready_file(session, err) < 0)
        return -1;
    cst_session_watch_first_calls(session);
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
    bool failed = say_if_failed(
        cst_calibrate_again(&session->calibration, &session->runner, false, &err), &err);

    failed |= say_if_failed(cst_runner_undo(&session->runner, &err), &err);
    sched_setscheduler(0, SCHED_OTHER, &usual);
    CST_EACH (sink, session->runner.sinks)
        session->triggered |= sink->triggered;
    cst_session_pump(session);
    cst_history_look(&session->history);
    cst_tracees_release(&session->workload.tracees);
    session->outcome = cst_workload_finish(&session->workload);
    return !failed;
}

/* Returns whether a filter has had no effect, for want of its code. */
static bool report_filters(struct cst_session *session)
{
    CST_EACH (filter, session->request->filters)
        if (!filter->placed)
            cst_say("%s %s: the workload never loaded such code; check the name",
                    cst_filter_option(filter->role), filter->text);
    cst_trigger_report(session);
    return cst_filters_waiting(session->request);
}

static const char *advice_on_nothing(const struct cst_session *session)
{
    if (!cst_runner_stored(&session->runner) && !session->request->stm_only)
        return "\"cs-capture --check\" tests the board";
    if (session->request->filters.count)
        return "the code that the filters name did not run on a traced CPU";
    return session->request->stm_only ? "nothing wrote to the STM"
                                      : "nothing ran at the traced levels on the traced CPUs";
}

static enum cst_exit run(struct cst_session *session)
{
    struct cst_error err;
    bool failed = cst_session_watch(session, &err) < 0, lost = false;

    if (failed) {
        cst_staging_explain(session->staging, &err);
        cst_say("%s", err.message);
    }
    session->ending = failed ? "a failure" : session->ending;
    failed |= !wind_up(session);
    if (session->outcome)
        cst_say(session->workload.is_child ? "the command's exit status: %s" : "the process: %s",
                session->outcome);
    failed |= report_filters(session);
    if (!cst_probe_has_content(&session->runner)) {
        cst_say("nothing was captured%s%s", failed ? "" : ": ",
                failed ? "" : advice_on_nothing(session));
        return CST_EXIT_FAILED;
    }

    struct cst_staging *staging = session->staging;

    session->staging = NULL;
    failed |= say_if_failed(cst_collect(session, staging, &lost, &err), &err);
    failed |= session->audit.nothing_decodes;
    return lost ? CST_EXIT_UNSOUND : failed ? CST_EXIT_FAILED : CST_EXIT_DONE;
}

static int status_for(const struct cst_session *session, enum cst_exit own)
{
    struct cst_command_end end = cst_workload_end(&session->workload);
    int status = end.signal ? 128 + end.signal : end.status; /* as a shell has it */

    return session->request->exit_status && status ? status : (int)own;
}

int cst_capture(struct cst_request *request, const struct cst_topology *topology)
{
    struct cst_session session = {
        request,       topology,          .code_reserve = -1, .index_reserve = -1,
        .signals = -1, .ready_folder = -1
    };
    int status = CST_EXIT_FAILED;
    struct cst_error err;

    session.workload = (struct cst_workload){ .gate = -1, .report = -1 };
    session.workload.tracees.notice = cst_session_notice;
    session.workload.tracees.context = &session;

    bool began = !say_if_failed(begin(&session, &err), &err);

    if (began)
        status = status_for(&session, run(&session));
    else
        say_if_failed(cst_runner_undo(&session.runner, &err), &err);
    cst_workload_free(&session.workload, began);
    cst_monitor_close(session.monitor);
    cst_kernel_end(session.kernel);
    cst_account_free(&session.account);
    cst_sender_free(&session.sender);
    cst_history_free(&session.history);
    cst_calibration_free(&session.calibration);
    cst_runner_free(&session.runner);
    cst_close_once(&session.code_reserve);
    cst_close_once(&session.index_reserve);
    cst_close_once(&session.ready_folder);
    /* Last, since NFS keeps a file that is still open, and with it the directory. */
    cst_staging_abandon(session.staging);
    cst_journal_note_unfinished(request->root, NULL);
    cst_close_once(&session.signals);
    free(session.outcome);
    return status;
}

#include "capture/session/watch.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/output/collect.h"
#include "capture/output/destination.h"
#include "capture/session/observe.h"
#include "capture/session/trigger.h"
#include "common/say.h"

#define PROGRESS_INTERVAL (500 * CST_MILLISECOND)
#define PUMP_INTERVAL (100 * CST_MILLISECOND)
#define TRIGGER_INTERVAL CST_MILLISECOND
#define SHORTEST_INTERVAL (100 * CST_MICROSECOND)
#define LONGEST_INTERVAL (10 * CST_MILLISECOND)

enum {
    /* A core of 2 GHz makes about this many bytes a microsecond. */
    FASTEST_RATE = 400
};

struct watch {
    struct cst_session *session;
    uint64_t deadline, interval; /* 0 for none */
    uint64_t next_look, next_progress;
    uint64_t next_copy; /* of code that can change with no record */
    uint64_t stopped;   /* when the trace was, or 0 */
    bool shows_progress;
};

/* How long the smallest sink takes to fill, at worst. */
static uint64_t fill_time(const struct cst_runner *runner)
{
    return cst_runner_smallest_sink(runner) * CST_MICROSECOND / FASTEST_RATE;
}

static uint64_t look_interval(const struct cst_session *session)
{
    const struct cst_trigger *trigger = &session->runner.plan.trigger;
    uint64_t in_time = CST_MAX(SHORTEST_INTERVAL, fill_time(&session->runner) / 2);
    bool signals = trigger->by_cti || trigger->by_bus;

    if (signals && trigger->freezes_all)
        return LONGEST_INTERVAL;
    /* With the kernel traced, looking more often would itself push the history out. */
    if (signals)
        return session->request->levels & CST_LEVELS_WITH_KERNEL
                   ? TRIGGER_INTERVAL
                   : CST_MIN(in_time, TRIGGER_INTERVAL);
    if (cst_request_streams(session->request))
        return CST_MIN(in_time, LONGEST_INTERVAL);

    /* What is not followed does not announce its end, nor its new code without a doorbell. */
    bool announces = session->workload.tracees.ring_on_map || !session->history.with_code;

    return session->workload.followed && announces ? 0 : PUMP_INTERVAL;
}

static int drain_paused(struct cst_session *session, enum cst_sequel sequel, struct cst_error *err)
{
    if (session->workload.followed)
        cst_tracees_pause(&session->workload.tracees);
    if (session->filters_moved)
        sequel = CST_THEN_REPROGRAM;
    else if (cst_request_has_state(session->request))
        sequel = CST_THEN_RUN_ON;
    session->filters_moved = session->restart_due = false;
    return cst_runner_drain(&session->runner, sequel, err);
}

static int stop_trace(struct watch *watch, struct cst_error *err)
{
    watch->stopped = cst_now();
    return cst_runner_drain(&watch->session->runner, CST_THEN_STOP, err);
}

/* Under --slower-than, only the trace can tell whether the trigger was for a slow call. */
static int take_trigger(struct watch *watch, struct cst_error *err)
{
    struct cst_session *session = watch->session;
    int ends = 1;

    if (session->request->slower_than) {
        /* So that no call passes untimed. Until all CPUs are frozen, that would overwrite trace. */
        if (session->workload.followed && session->runner.plan.trigger.freezes_all)
            cst_tracees_pause(&session->workload.tracees);
        ends = stop_trace(watch, err) < 0 ? -1 : cst_trigger_confirm(session, err);
    }
    if (ends > 0)
        session->ending = "--stop-on";
    else if (ends == 0)
        watch->stopped = 0;
    return CST_MIN(ends, 0);
}

/* A restart would undo what a trigger has frozen, and one may have come since the last look. */
static int look_before_restart(struct watch *watch, struct cst_error *err)
{
    struct cst_session *session = watch->session;

    if (!cst_request_stop_on(session->request))
        return 0;
    if (session->workload.followed)
        cst_tracees_pause(&session->workload.tracees);
    CST_EACH (sink, session->runner.sinks)
        cst_sink_look(sink);
    return cst_trigger_has_come(session) ? take_trigger(watch, err) : 0;
}

/* Nothing watches the sinks meanwhile, so the workload stays paused. */
static int send_interim(struct cst_session *session, struct cst_error *err)
{
    if (cst_calibrate_again(&session->calibration, &session->runner, true, err) < 0)
        return -1;
    cst_session_pump(session);
    cst_history_look(&session->history);
    return cst_collect_interim(session, err) < 0 ? -1 : cst_runner_restart(&session->runner, err);
}

static int look_at_sinks(struct watch *watch, struct cst_error *err)
{
    struct cst_session *session = watch->session;
    const struct cst_request *request = session->request;
    struct cst_runner *runner = &session->runner;
    uint64_t total = cst_runner_stored(runner), rest = request->max_size - total;
    bool due = false, rest_fits = true;

    CST_EACH (sink, runner->sinks) {
        struct cst_sink_state state = cst_sink_look(sink);

        total += state.fill;
        rest_fits &= sink->fill_known && rest <= sink->size / 2;
        /* Early, since the workload runs on until it is paused. */
        due |= sink->fill_known ? state.fill >= sink->size / 4
                                : cst_now() - runner->since >= fill_time(runner) / 2;
    }
    if (cst_trigger_has_come(session))
        return take_trigger(watch, err);
    if (request->max_size && total >= request->max_size)
        session->ending = "--max-size";
    due &= !rest_fits || request->lossless;
    /* So that a dropped link costs a slow workload no more than a fast one. */
    due |= request->link >= 0 && session->workload.followed && total > cst_runner_stored(runner) &&
           cst_sender_is_late(&session->sender, runner->first_start);
    if (!due || session->ending || !cst_request_streams(request))
        return 0;

    int result = drain_paused(session, CST_THEN_RESTART, err);

    /* With nothing to pause, what runs during a drain is not traced. */
    CST_EACH (sink, runner->sinks)
        if (!session->workload.followed && sink->segments.count)
            sink->segments.at[sink->segments.count - 1].truncated = true;
    if (result == 0 && request->link >= 0 &&
        cst_sender_is_due(&session->sender, cst_runner_stored(runner)))
        result = send_interim(session, err);
    return result;
}

/* From the background, a progress line would write over the shell's prompt. */
static bool owns_terminal(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return isatty(STDERR_FILENO) && (foreground <= 0 || foreground == getpgrp());
}

static void erase_progress(const struct watch *watch)
{
    if (watch->shows_progress)
        fputs("\r\033[K", stderr);
}

static void show_progress(const struct watch *watch)
{
    struct cst_runner *runner = &watch->session->runner;
    uint64_t total = cst_runner_stored(runner);
    char *fills = NULL;

    CST_EACH (sink, runner->sinks) {
        struct cst_sink_state state = cst_sink_look(sink);

        total += state.fill;
        if (state.wrapped || !sink->fill_known)
            cst_extend(&fills, ", ", "%s %s", sink->device->name,
                       state.wrapped ? "has wrapped" : "is not full");
        else
            cst_extend(&fills, ", ", "%s is %u%% full", sink->device->name,
                       (unsigned)(100 * state.fill / sink->size));
    }

    char *safe = cst_printable(fills ? fills : "");

    fprintf(stderr, "\r\033[Ktracing for %.1f s: %s; %s\r",
            (double)(cst_now() - runner->first_start) / (double)CST_SECOND,
            cst_show_size(total).text, safe);
    free(safe);
    free(fills);
}

/* A failure to write it does not end the capture, whose own snapshot may yet fit. */
static int write_numbered(const struct watch *watch, struct cst_error *err)
{
    struct cst_session *session = watch->session;
    struct cst_error why;

    if (cst_check_numbering(session->request, &why) < 0) {
        cst_say("%s", why.message);
        return 0;
    }
    if (drain_paused(session, CST_THEN_RESTART, err) < 0 ||
        cst_calibrate_again(&session->calibration, &session->runner, true, err) < 0)
        return -1;

    /* Nothing watches the sinks meanwhile, so a stream's workload stays paused. */
    bool streams = cst_request_streams(session->request);

    if (!streams)
        cst_tracees_resume(&session->workload.tracees);
    erase_progress(watch);
    cst_session_pump(session);
    cst_history_look(&session->history);
    if (cst_collect_numbered(session, &why) < 0)
        cst_say("%s", why.message);
    else if (!streams)
        CST_EACH (sink, session->runner.sinks)
            cst_sink_forget(sink);
    return streams ? cst_runner_restart(&session->runner, err) : 0;
}

static int take_signals(struct watch *watch, struct cst_error *err)
{
    struct cst_session *session = watch->session;
    struct signalfd_siginfo signal;

    while (!session->ending && read(session->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGUSR1) {
            if (look_before_restart(watch, err) < 0 ||
                (!session->ending && write_numbered(watch, err) < 0))
                return -1;
        } else if (signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGPIPE &&
                   signal.ssi_signo != SIGXFSZ && signal.ssi_signo != SIGTTOU) {
            session->ending = signal.ssi_signo == SIGINT ? "Ctrl-C" : "a signal";
        }
    }
    return 0;
}

/* Returns whether side-band records are waiting. */
static bool sleep_until_needed(const struct watch *watch)
{
    const struct cst_session *session = watch->session;
    struct pollfd sources[] = { { session->signals, POLLIN, 0 },
                                { session->monitor ? cst_monitor_fd(session->monitor) : -1, POLLIN,
                                  0 },
                                { cst_kernel_fd(session->kernel), POLLIN, 0 } };
    uint64_t now = cst_now(), until = now + 3600 * CST_SECOND;

    until = watch->deadline ? CST_MIN(until, watch->deadline) : until;
    until = watch->interval ? CST_MIN(until, watch->next_look) : until;
    until = cst_session_polls_code(session) ? CST_MIN(until, watch->next_copy) : until;
    until = watch->shows_progress ? CST_MIN(until, watch->next_progress) : until;

    struct timespec timeout = cst_timespec(until - CST_MIN(until, now));

    ppoll(sources, CST_LENGTH(sources), &timeout, NULL);
    if (sources[2].revents)
        cst_kernel_attend(session->kernel);
    return sources[1].revents;
}

static int attend(struct watch *watch, bool has_records, struct cst_error *err)
{
    struct cst_session *session = watch->session;
    uint64_t now = cst_now();
    bool looks = watch->interval && now >= watch->next_look;

    if (take_signals(watch, err) < 0)
        return -1;
    cst_workload_poll(&session->workload);
    if (watch->deadline && now >= watch->deadline && !session->ending)
        session->ending = "--duration";
    if (session->ending || session->workload.ended)
        return 0;
    if (looks && watch->interval < PUMP_INTERVAL && look_at_sinks(watch, err) < 0)
        return -1;
    if (looks)
        watch->next_look = cst_now() + watch->interval;
    if (session->ending)
        return 0;

    bool copies = cst_session_polls_code(session) && now >= watch->next_copy;

    if (has_records)
        cst_session_pump(session);
    else if (looks || copies)
        cst_session_pump_code(session);
    if (copies) {
        cst_processes_look_again(&session->history.processes);
        watch->next_copy = cst_now() + PUMP_INTERVAL;
    }
    if (watch->shows_progress && now >= watch->next_progress) {
        show_progress(watch);
        watch->next_progress = now + PROGRESS_INTERVAL;
    }
    if (!session->restart_due && !session->filters_moved)
        return 0;
    cst_trigger_explain_timing(session);
    if (look_before_restart(watch, err) < 0)
        return -1;
    return session->ending ? 0 : drain_paused(session, CST_THEN_RESTART, err);
}

int cst_session_watch(struct cst_session *session, struct cst_error *err)
{
    uint64_t duration = session->request->duration, now = cst_now();
    struct watch watch = { session, duration ? now + duration : 0, look_interval(session),
                           .next_progress = now + PROGRESS_INTERVAL,
                           .shows_progress = owns_terminal() };
    int result = 0;

    while (result == 0 && !session->ending && !session->workload.ended) {
        cst_tracees_resume(&session->workload.tracees);
        result = attend(&watch, sleep_until_needed(&watch), err);
    }

    bool ran_out = !session->ending;

    if (ran_out)
        session->ending = session->workload.crash ? "a crash" : "the workload's end";
    /* Before anything is printed, since that too would overwrite trace. */
    if (result == 0 && !watch.stopped)
        result = stop_trace(&watch, err);
    session->history.trace_ended = watch.stopped ? watch.stopped : cst_now();
    if (session->monitor)
        cst_monitor_verify(session->monitor);
    /* The trigger may have come since the last look. */
    if (ran_out && cst_trigger_has_come(session))
        session->ending = "--stop-on";
    erase_progress(&watch);
    return result;
}

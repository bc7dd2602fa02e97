#include "capture/session/trigger.h"

#include <sched.h>

#include "common/say.h"

static struct cst_timing timing_of(const struct cst_session *session)
{
    const struct cst_runner *runner = &session->runner;

    return cst_timing_choose(session->request, &runner->routes, runner->plan.trigger.freezes_all);
}

void cst_trigger_explain_timing(struct cst_session *session)
{
    if (!session->request->slower_than || session->stop.explained ||
        !cst_request_stop_on(session->request)->edges.sought)
        return;

    struct cst_timing timing = timing_of(session);
    struct cst_names lines = cst_timing_description(&timing);

    CST_EACH (line, lines.list)
        cst_say("%s", *line);
    cst_names_free(&lines);
    session->stop.explained = true;
}

/* A look at the sinks that preempted a thread would slow its call, or push it to another CPU. */
static void keep_out_of_the_way(const struct cst_session *session, const struct cst_set *busy)
{
    struct cst_set own = cst_cpus_of(0), spare = { 0 };

    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&own, cpu) && !cst_set_has(busy, cpu))
            cst_set_add(&spare, cpu);
    if (spare.any)
        cst_run_on(0, &spare);
    else if (session->runner.plan.trigger.freezes_all) /* no hurry; it then wakes on an idle CPU */
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
}

void cst_trigger_begin(struct cst_session *session)
{
    const struct cst_request *request = session->request;
    const struct cst_filter *filter = cst_request_stop_on(request);

    if (!filter || *request->root)
        return;

    bool in_workload = session->workload.pid && (filter->in_process || !filter->placed);
    struct cst_set cpus =
        in_workload ? cst_cpus_of(session->workload.pid) : session->topology->online;
    struct cst_set traced = cst_runner_cpus(&session->runner);
    struct cst_call_sight *sight = &session->stop.sight;
    unsigned count = 0;

    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&cpus, cpu) && cst_set_has(&session->topology->online, cpu)) {
            count++;
            sight->may_hide |= !cst_set_has(&traced, cpu);
        }
    sight->may_move = count > 1;
    if (in_workload || request->slower_than)
        keep_out_of_the_way(session, &cpus);
}

bool cst_trigger_has_come(const struct cst_session *session)
{
    CST_EACH (sink, session->runner.sinks)
        if (sink->triggered)
            return cst_request_stop_on(session->request);
    return false;
}

static enum cst_stop_verdict judge(struct cst_session *session)
{
    const struct cst_request *request = session->request;
    const struct cst_filter *filter = cst_request_stop_on(request);
    struct cst_call_sight *sight = &session->stop.sight;
    bool is_traced =
        request->filters.count == 1 && (!filter->in_process || request->levels & CST_LEVEL_USER);

    sight->method = timing_of(session).method;
    sight->carrier = is_traced ? session->calibration.carrier : CST_TID_NOT_TRACED;
    /* The kernel can switch threads with no exception. */
    sight->sees_interruptions =
        is_traced && (filter->in_process || sight->carrier != CST_TID_NOT_TRACED);
    return cst_judge_stop(&session->runner, sight);
}

int cst_trigger_confirm(struct cst_session *session, struct cst_error *err)
{
    struct cst_runner *runner = &session->runner;
    enum cst_stop_verdict verdict = judge(session);

    /* With all CPUs frozen, a mark is unseen only where a thread has just come to its CPU. */
    if (verdict != CST_STOP_MISTIMED &&
        (verdict != CST_STOP_UNSEEN || !runner->plan.trigger.freezes_all)) {
        session->stop.verdict = verdict;
        session->stop.judged = true;
        return 1;
    }
    session->stop.passed_over++;
    CST_EACH (sink, runner->sinks) {
        cst_sink_forget(sink);
        sink->triggered = false;
    }
    return cst_runner_start(runner, runner->dir, err);
}

static const char *advice_on_room(const struct cst_session *session)
{
    CST_EACH (sink, session->runner.sinks)
        if (sink->device->kind != CST_DEVICE_ETR)
            return "a larger --sink";
    return "a larger --buffer-size";
}

static void report_stop(const struct cst_session *session, const char *name)
{
    const struct cst_trigger *trigger = &session->runner.plan.trigger;

    if (session->stop.verdict == CST_STOP_KEPT)
        cst_say("%s ran, and the trace ends there", name);
    else if (cst_trigger_has_come(session))
        cst_say("%s ran, but the trace that led to it is lost: other CPUs have overwritten it, or "
                "the sync point that decoding it needs; trace one --cpu, or use %s",
                name, advice_on_room(session));
    else if (trigger->by_cti || trigger->by_bus)
        cst_say("%s was not seen to run before the capture ended", name);
    else
        cst_say("%s is not in the trace: it did not run, or other CPUs have overwritten it", name);
}

static void report_slow_call(const struct cst_session *session, const char *name)
{
    const struct cst_stop_outcome *stop = &session->stop;
    struct cst_shown limit = cst_show_count(session->request->slower_than);
    bool has_come = cst_trigger_has_come(session);

    if (stop->verdict == CST_STOP_KEPT)
        cst_say("a call of %s took more than %s cycles, and the trace holds it from its start; "
                "\"cs-decode latency\" shows it",
                name, limit.text);
    else if (stop->verdict == CST_STOP_UNSURE)
        cst_say("a call of %s seemed to take more than %s cycles, but the trace cannot show that "
                "it began on the CPU where it ended; \"cs-decode latency\" shows the calls",
                name, limit.text);
    else if (stop->verdict == CST_STOP_NO_START)
        cst_say("a call of %s took more than %s cycles%s, but its start did not fit in the buffer; "
                "use %s",
                name, limit.text, stop->sight.may_move ? " (unless it came from another CPU)" : "",
                advice_on_room(session));
    else if (stop->verdict == CST_STOP_OVERWRITTEN ||
             (stop->verdict == CST_STOP_UNSEEN && has_come))
        cst_say("a call of %s seemed to take more than %s cycles, but was overwritten before the "
                "trace could be stopped; use %s",
                name, limit.text, advice_on_room(session));
    else if (has_come)
        cst_say("no call of %s was seen to take more than %s cycles, but one that changed CPU "
                "stopped the trace just before the capture ended; one --cpu prevents that",
                name, limit.text);
    else
        cst_say("no call of %s was seen to take more than %s cycles", name, limit.text);
    if (stop->passed_over)
        cst_say("calls that changed CPU, and so could not be timed, made the trace start afresh %u "
                "time%s; one --cpu prevents that",
                stop->passed_over, cst_plural(stop->passed_over));
}

void cst_trigger_report(struct cst_session *session)
{
    const struct cst_filter *filter = cst_request_stop_on(session->request);
    bool signals = session->runner.plan.trigger.by_cti || session->runner.plan.trigger.by_bus;

    if (!filter || !filter->placed)
        return;
    /* A sink that could have signalled, and did not, need not be read through. */
    if (!session->stop.judged &&
        (cst_trigger_has_come(session) || !signals ||
         (session->request->slower_than && timing_of(session).method == CST_BY_BODY)))
        session->stop.verdict = judge(session);
    (session->request->slower_than ? report_slow_call : report_stop)(session, filter->text);
}

#include "capture/process/affinity.h"

#include <sched.h>

#include "capture/clock/clock.h"
#include "common/say.h"

/* Why a command is best kept on one CPU, or NULL. */
static const char *reason_for_one_cpu(const struct cst_session *session)
{
    CST_EACH (filter, session->request->filters) {
        if (cst_filter_is_range(filter) || (filter->placed && !filter->in_process))
            continue;
        if (filter->role != CST_FILTER_STOP_ON)
            return "--start and --stop act on one CPU, not on a thread";
        if (!session->runner.plan.trigger.freezes_all)
            return "--stop-on stops only the CPU that runs it at once";
        if (filter->timed && session->calibration.carrier == CST_TID_NOT_TRACED)
            return "with no thread IDs, calls that change CPU could pass for a slow one";
    }
    if (session->calibration.timebase.kind == CST_TIMEBASE_STOPPED)
        return "nothing else keeps its trace in order";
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

/* A thread that is already running is known only from the next context switch to it. */
static void force_switches(const struct cst_set *online)
{
    struct cst_set before = cst_cpus_of(0);
    struct sched_param foremost = { sched_get_priority_max(SCHED_FIFO) };

    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &foremost);
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++) {
        if (!cst_set_has(online, cpu))
            continue;

        struct cst_set only = { 0 };

        cst_set_add(&only, cpu);
        cst_run_on(0, &only);
    }
    /* Its own CPU too, where it may have been all along. */
    nanosleep(&(struct timespec){ 0, 100 * CST_MICROSECOND }, NULL);
    cst_run_on(0, &before);
}

int cst_place_processes(const struct cst_session *session, struct cst_error *err)
{
    struct cst_set traced = cst_runner_cpus(&session->runner), others = { 0 };
    struct sched_param urgent = { 1 };

    if (*session->request->root || !traced.any)
        return 0;
    if (session->workload.is_child && confine_command(session, &traced, err) < 0)
        return -1;
    if (session->request->pid)
        note_untraced_cpus(session->workload.pid, &traced);
    if (!session->runner.first_start)
        force_switches(&session->topology->online);
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&session->topology->online, cpu) && !cst_set_has(&traced, cpu))
            cst_set_add(&others, cpu);
    if (others.any)
        cst_run_on(0, &others);
    /* A drain that waits its turn comes too late. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &urgent);
    return 0;
}

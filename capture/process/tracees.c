#include "capture/process/tracees.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"
#include "capture/process/restart.h"
#include "capture/process/signals.h"

enum {
    MOST_SPENT = 16,
    SYSCALL_STOP = SIGTRAP | 0x80,
    OPTIONS_BUT_FORK = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK |
                       PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
    OPTIONS = OPTIONS_BUT_FORK | PTRACE_O_TRACEFORK,
};

struct process {
    size_t staying; /* threads that have not begun to exit */
    unsigned watch;
};

struct cst_tracee {
    pid_t tid, pid;
    struct process *process;
    bool alive, leaving, held, has_stopped;
    bool interrupted; /* we have asked it to stop */
    bool in_call;     /* it stopped at a system call's entry, and so will at the return */
    bool job_stopped; /* by SIGSTOP or the like, and so it must stay */
    int signal;       /* to deliver when it goes on */
    unsigned options; /* as we last set them; 0 for those that it inherited */
    struct cst_doorbell doorbell;
    struct cst_restart restart;
};

static long trace(int request, pid_t tid, uintptr_t data)
{
    return syscall(SYS_ptrace, request, tid, 0, data);
}

static struct cst_tracee *find(const struct cst_tracees *tracees, pid_t tid)
{
    struct cst_tracee *tracee = cst_table_get(&tracees->threads, (uint32_t)tid, 0);

    return tracee && tracee->alive ? tracee : NULL;
}

static bool is_ours(pid_t tid)
{
    return (pid_t)cst_sysfs_field(0, "TracerPid", 10, "", "/proc/%d/status", tid) == getpid();
}

/* 0 if it is gone. Most are their process's first thread, which is far cheaper to find out. */
static pid_t process_of(pid_t tid)
{
    return tgkill(tid, tid, 0) == 0
               ? tid
               : (pid_t)cst_sysfs_field(0, "Tgid", 10, "", "/proc/%d/status", tid);
}

/* For a thread that is ours. NULL if it is gone already. */
static struct cst_tracee *obtain(struct cst_tracees *tracees, pid_t tid)
{
    struct cst_tracee *tracee = find(tracees, tid);
    pid_t pid = tracee ? 0 : process_of(tid);

    if (!pid)
        return tracee;
    tracee = cst_table_obtain(&tracees->threads, (uint32_t)tid, 0, sizeof *tracee);
    *tracee = (struct cst_tracee){ tid, pid, .alive = true };
    tracee->process =
        cst_table_obtain(&tracees->processes, (uint32_t)pid, 0, sizeof(struct process));
    if (!tracee->process->staying++)
        tracee->process->watch = 0;
    return tracee;
}

static void begin_to_leave(struct cst_tracee *tracee)
{
    tracee->process->staying -= !tracee->leaving;
    tracee->leaving = true;
}

static void forget(struct cst_tracees *tracees, struct cst_tracee *tracee)
{
    if (!tracee)
        return;
    begin_to_leave(tracee);
    CST_APPEND(tracees->spent, tracee->doorbell);
    tracee->doorbell.ring = NULL;
    tracee->alive = tracee->held = false;
}

static void fit_doorbell(const struct cst_tracees *tracees, struct cst_tracee *tracee)
{
    if (tracees->ring_on_map && !tracees->releasing && !tracee->leaving && !tracee->doorbell.ring)
        tracee->doorbell = cst_doorbell_open(tracee->tid);
}

int cst_tracees_seize(struct cst_tracees *tracees, pid_t tid)
{
    /* A thread that a tracee has just started is ours already. */
    if (trace(PTRACE_SEIZE, tid, OPTIONS) < 0 && !is_ours(tid))
        return -1;
    obtain(tracees, tid);
    return 0;
}

bool cst_tracees_has(const struct cst_tracees *tracees, pid_t pid)
{
    const struct process *process = cst_table_get(&tracees->processes, (uint32_t)pid, 0);

    return process && process->staying;
}

void cst_tracees_watch(struct cst_tracees *tracees, pid_t pid, unsigned count)
{
    struct process *process = cst_table_get(&tracees->processes, (uint32_t)pid, 0);

    if (process)
        process->watch = CST_MAX(process->watch, count);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;

    trace(PTRACE_GETEVENTMSG, tid, (uintptr_t)&message);
    return (pid_t)message;
}

static void notify(const struct cst_tracees *tracees, const struct cst_tracee *tracee,
                   enum cst_stop stop, int detail)
{
    tracees->notice(tracees->context,
                    &(struct cst_notice){ tracee->pid, tracee->tid, stop, detail, NULL });
}

/* Hides a stop from the system call that it cut short, unless it is for a signal that counts. */
static void hide_stop(const struct cst_tracees *tracees, struct cst_tracee *tracee, int signal)
{
    struct cst_restart *restart = &tracee->restart;
    struct cst_thread_registers registers;
    pid_t tid = tracee->tid;

    if (!cst_registers_read(tid, &registers))
        return;
    cst_restart_cancel(tid, restart, &registers);
    if (!cst_restart_is_cut_short(tid, restart, &registers))
        return;
    if (tracee->job_stopped || (signal && !cst_signal_is_ignored(tid, signal))) {
        cst_restart_let_be(restart, &registers);
        return;
    }
    if (!restart->entry.time)
        restart->entry = tracees->last_sleep(tracees->context, tid);
    cst_restart_rewind(tid, restart, &registers, tracees->releasing);
}

static void on_system_call(const struct cst_tracees *tracees, struct cst_tracee *tracee)
{
    struct cst_thread_registers registers;

    tracee->process->watch -= tracee->process->watch > 0;
    if (!cst_registers_read(tracee->tid, &registers))
        return;
    tracee->in_call = registers.entering;
    cst_restart_at_call(tracee->tid, &tracee->restart, &registers);
    tracees->notice(tracees->context, &(struct cst_notice){ tracee->pid, tracee->tid,
                                                            CST_STOP_SYSCALL, 0, &registers });
    /* This stop has taken the place of the one that we asked for. */
    if (tracee->interrupted && !registers.entering)
        hide_stop(tracees, tracee, 0);
}

static void on_signal(const struct cst_tracees *tracees, struct cst_tracee *tracee, int signal)
{
    siginfo_t info;

    if (signal == SIGSTOP && trace(PTRACE_GETSIGINFO, tracee->tid, (uintptr_t)&info) == 0 &&
        cst_is_doorbell(&info)) {
        notify(tracees, tracee, CST_STOP_MAPPED, 0);
    } else {
        tracee->signal = signal;
        if (cst_signal_is_crash(tracee->tid, signal))
            notify(tracees, tracee, CST_STOP_CRASH, signal);
    }
    hide_stop(tracees, tracee, tracee->signal);
}

/* The thread that called exec now has the leader's ID, and the leader is gone. */
static void on_exec(struct cst_tracees *tracees, pid_t tid)
{
    struct cst_tracee *leader = find(tracees, tid);
    pid_t caller = event_message(tid);

    if (caller != tid) {
        forget(tracees, find(tracees, caller));
        forget(tracees, leader);
    } else if (leader) {
        leader->process->watch = 0;
        leader->in_call = false;
        leader->restart = (struct cst_restart){ 0 };
        if (cst_doorbell_is_gone(&leader->doorbell))
            cst_doorbell_close(&leader->doorbell);
    }
}

static void on_event(struct cst_tracees *tracees, struct cst_tracee *tracee, int event)
{
    if (event == PTRACE_EVENT_EXIT) {
        begin_to_leave(tracee);
        if (!tracee->process->staying)
            notify(tracees, tracee, CST_STOP_LAST_EXIT, 0);
    } else if (event == PTRACE_EVENT_EXEC) {
        notify(tracees, tracee, CST_STOP_EXEC, 0);
    } else if (event == PTRACE_EVENT_STOP) {
        if (!tracee->has_stopped)
            notify(tracees, tracee, CST_STOP_FIRST, 0);
        hide_stop(tracees, tracee, 0);
    } else {
        pid_t child = event_message(tracee->tid);

        /* It may have stopped first, and been let go. */
        if (!tracees->releasing || is_ours(child))
            obtain(tracees, child);
        if (event != PTRACE_EVENT_CLONE)
            notify(tracees, tracee, CST_STOP_FORK, 0);
    }
}

static void on_stop(struct cst_tracees *tracees, pid_t tid, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);

    if (event == PTRACE_EVENT_EXEC)
        on_exec(tracees, tid);

    struct cst_tracee *tracee = obtain(tracees, tid);

    if (!tracee)
        return;
    if (!tracee->held)
        CST_APPEND(tracees->held, tracee);
    tracee->held = true;
    tracee->signal = 0;
    tracee->job_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    if (event)
        on_event(tracees, tracee, event);
    else if (signal == SYSCALL_STOP)
        on_system_call(tracees, tracee);
    else
        on_signal(tracees, tracee, signal);
    tracee->has_stopped = true;
    tracee->interrupted = false;
    fit_doorbell(tracees, tracee);
}

void cst_tracees_service(struct cst_tracees *tracees, bool wait_for_one)
{
    int status = 0;

    for (pid_t tid; (tid = waitpid(-1, &status, __WALL | (wait_for_one ? 0 : WNOHANG))) > 0;) {
        wait_for_one = false;
        if (WIFSTOPPED(status)) {
            on_stop(tracees, tid, status);
        } else {
            forget(tracees, find(tracees, tid));
            tracees->notice(tracees->context,
                            &(struct cst_notice){ tid, tid, CST_STOP_GONE, status, NULL });
        }
    }
}

void cst_await_child(uint64_t ns)
{
    struct timespec timeout = cst_timespec(ns);
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigtimedwait(&child, NULL, &timeout);
}

/*
 * One that sleeps where no signal wakes it, as in vfork, may take any time to stop. It need not be
 * waited for, as it will stop before it leaves the kernel.
 */
static bool may_be_running(const struct cst_tracee *tracee)
{
    if (!tracee || !tracee->alive || tracee->held || tracee->leaving)
        return false;

    struct cst_value stat = cst_sysfs_text("", "/proc/%d/stat", tracee->tid);
    const char *after_name = strrchr(stat.text, ')');

    return after_name && after_name[1] && after_name[2] == 'R';
}

void cst_tracees_interrupt(const struct cst_tracees *tracees, pid_t pid)
{
    CST_EACH (entry, tracees->threads) {
        struct cst_tracee *tracee = entry->value;

        if (tracee && tracee->alive && !tracee->held && (!pid || tracee->pid == pid))
            tracee->interrupted = trace(PTRACE_INTERRUPT, tracee->tid, 0) == 0;
    }
}

void cst_tracees_pause(struct cst_tracees *tracees)
{
    uint64_t deadline = cst_now() + 5 * CST_SECOND;

    cst_tracees_interrupt(tracees, 0);
    for (bool running = true; running && cst_now() < deadline;) {
        cst_tracees_service(tracees, false);
        running = false;
        CST_EACH (entry, tracees->threads)
            running = running || may_be_running(entry->value);
        if (running)
            cst_await_child(CST_MILLISECOND);
    }
}

static bool has_doorbell_pending(pid_t tid)
{
    struct __ptrace_peeksiginfo_args next = { .nr = 1 };
    siginfo_t info;

    for (; syscall(SYS_ptrace, PTRACE_PEEKSIGINFO, tid, &next, &info) == 1; next.off++)
        if (cst_is_doorbell(&info))
            return true;
    return false;
}

/* Returns false if it must first go on to another stop. */
static bool detach(struct cst_tracees *tracees, struct cst_tracee *tracee)
{
    bool ends_now = tracee->leaving || tracee->job_stopped;

    /* A call whose arguments we have changed must return to us. */
    if (!ends_now && tracee->restart.state == CST_RESTART_RUNNING) {
        tracee->interrupted = trace(PTRACE_INTERRUPT, tracee->tid, 0) == 0;
        return false;
    }
    if (!ends_now && has_doorbell_pending(tracee->tid))
        return false;
    if (tracee->restart.state == CST_RESTART_REWOUND)
        hide_stop(tracees, tracee, 0);
    if (trace(PTRACE_DETACH, tracee->tid, (uintptr_t)tracee->signal) == 0)
        forget(tracees, tracee);
    return true;
}

static void close_spent(struct cst_tracees *tracees)
{
    CST_EACH (doorbell, tracees->spent)
        cst_doorbell_close(doorbell);
    tracees->spent.count = 0;
}

static void choose_options(struct cst_tracees *tracees, struct cst_tracee *tracee)
{
    /* Each thread has its own, and they can be set only while it is stopped. */
    bool lets_go = tracee->process->staying == 1 && !tracee->leaving && tracees->lets_children_go &&
                   tracees->lets_children_go(tracees->context, tracee->pid);
    unsigned options = lets_go ? OPTIONS_BUT_FORK : OPTIONS;

    tracees->has_let_go |= lets_go;
    if (tracees->has_let_go && options != tracee->options &&
        trace(PTRACE_SETOPTIONS, tracee->tid, options) == 0)
        tracee->options = options;
}

void cst_tracees_resume(struct cst_tracees *tracees)
{
    bool has_time = tracees->releasing || tracees->spent.count > MOST_SPENT;

    CST_EACH (at, tracees->held) {
        struct cst_tracee *tracee = *at;
        bool watched = tracees->all_syscalls || tracee->process->watch || tracee->in_call ||
                       cst_restart_needs_stops(&tracee->restart);
        int request = tracee->job_stopped ? PTRACE_LISTEN : watched ? PTRACE_SYSCALL : PTRACE_CONT;

        if (!tracee->held)
            continue;
        tracee->held = false;
        has_time |= tracee->leaving; /* its exit takes longer than our tidying up */
        choose_options(tracees, tracee);
        if (!tracees->releasing || !detach(tracees, tracee))
            trace(request, tracee->tid, (uintptr_t)tracee->signal);
    }
    tracees->held.count = 0;
    if (has_time)
        close_spent(tracees);
}

static void close_doorbells(const struct cst_tracees *tracees)
{
    CST_EACH (entry, tracees->threads)
        if (entry->value)
            cst_doorbell_close(&((struct cst_tracee *)entry->value)->doorbell);
}

static bool any_staying(const struct cst_tracees *tracees)
{
    CST_EACH (entry, tracees->processes)
        if (entry->value && ((const struct process *)entry->value)->staying)
            return true;
    return false;
}

void cst_tracees_release(struct cst_tracees *tracees)
{
    uint64_t deadline = cst_now() + CST_SECOND;

    tracees->releasing = true;
    close_doorbells(tracees);
    cst_tracees_interrupt(tracees, 0);
    for (;;) {
        cst_tracees_service(tracees, false);
        cst_tracees_resume(tracees);
        if (!any_staying(tracees) || cst_now() > deadline)
            return;
        cst_await_child(10 * CST_MILLISECOND);
    }
}

void cst_tracees_free(struct cst_tracees *tracees)
{
    close_doorbells(tracees);
    close_spent(tracees);
    free(tracees->spent.at);
    cst_table_free_all(&tracees->threads);
    cst_table_free_all(&tracees->processes);
    free(tracees->held.at);
}

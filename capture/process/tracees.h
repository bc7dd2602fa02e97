/*
 * The threads of a process tree, under ptrace. That is what stops a program at its first
 * instruction and at a crash, and what pauses it: the kernel lets tracees go when their tracer
 * dies, so none can be left stopped.
 */
#ifndef CST_CAPTURE_PROCESS_TRACEES_H
#define CST_CAPTURE_PROCESS_TRACEES_H

#include <stdbool.h>
#include <sys/types.h>

#include "capture/process/doorbell.h"
#include "capture/process/registers.h"
#include "common/memory.h"
#include "common/table.h"

enum cst_stop {
    CST_STOP_SYSCALL,
    CST_STOP_MAPPED, /* it has mapped code */
    CST_STOP_FORK,   /* it has just started a process */
    CST_STOP_FIRST,  /* it is new, or has just been seized */
    CST_STOP_EXEC,
    CST_STOP_CRASH,     /* a signal is about to kill the process */
    CST_STOP_LAST_EXIT, /* its last thread is leaving; the memory is still there */
    CST_STOP_GONE,
};

struct cst_notice {
    pid_t pid, tid;
    enum cst_stop stop;
    int detail; /* a wait status for CST_STOP_GONE, or a crash's signal */
    const struct cst_thread_registers *registers; /* for CST_STOP_SYSCALL */
};

struct cst_tracee;

struct cst_tracees {
    /* Set these first. */
    void (*notice)(void *context, const struct cst_notice *notice);
    struct cst_kernel_entry (*last_sleep)(void *context, pid_t tid);
    bool (*lets_children_go)(void *context, pid_t pid); /* its next forks are not to be followed */
    void *context;
    bool ring_on_map; /* CST_STOP_MAPPED is wanted */

    bool all_syscalls; /* every thread stops at each system call; may change at any time */
    bool releasing, has_let_go;
    struct cst_table threads, processes;
    CST_LIST(struct cst_tracee *) held;
    CST_LIST(struct cst_doorbell) spent; /* closing one is slow, so it waits for a quiet moment */
};

/* Takes one thread, and later all that it starts. Returns 0, or -1 and errno. */
int cst_tracees_seize(struct cst_tracees *tracees, pid_t tid);

bool cst_tracees_has(const struct cst_tracees *tracees, pid_t pid);

/* Makes a process stop at least at its next `count` entries to and returns from system calls. */
void cst_tracees_watch(struct cst_tracees *tracees, pid_t pid, unsigned count);

/* Takes in what children and tracees have done. Those that stopped are held until resumed. */
void cst_tracees_service(struct cst_tracees *tracees, bool wait_for_one);

/* Asks the threads of a process, or with 0 of all, to stop. */
void cst_tracees_interrupt(const struct cst_tracees *tracees, pid_t pid);

/* On return no thread can run user code. SIGCHLD must be blocked. */
void cst_tracees_pause(struct cst_tracees *tracees);

void cst_tracees_resume(struct cst_tracees *tracees);

/* Lets all go for good. */
void cst_tracees_release(struct cst_tracees *tracees);

/* Sleeps until a child or tracee has news, for at most `ns`. SIGCHLD must be blocked. */
void cst_await_child(uint64_t ns);

void cst_tracees_free(struct cst_tracees *tracees);

#endif

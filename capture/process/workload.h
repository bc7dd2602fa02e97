/* The command or process that a capture is of. */
#ifndef CST_CAPTURE_PROCESS_WORKLOAD_H
#define CST_CAPTURE_PROCESS_WORKLOAD_H

#include <signal.h>

#include "capture/plan/request.h"
#include "capture/process/account.h"
#include "capture/process/tracees.h"
#include "snapshot/recording.h"

struct cst_workload {
    pid_t pid; /* 0 if there is none */
    bool is_child;
    bool followed; /* its threads are in `tracees` */
    struct cst_tracees tracees;
    CST_LIST(pid_t) tree; /* with --pid: it and the descendants that it had at the start */

    int gate, report; /* pipes to and from a child that has yet to exec, or -1 */
    bool began;       /* the child has reached the command's first instruction */
    bool ended;       /* it has done all that it will, and may be held just short of being gone */
    bool gone;
    bool outlived; /* the capture, and so was sent SIGTERM */
    int status;    /* of wait, once it is gone */
    int crash;     /* the signal, or 0 */
};

/* Where execvp would find a command, or NULL. The caller frees it. */
char *cst_command_path(const char *name);

/*
 * Starts the command with the signal mask `mask`, as `account` unless that is NULL, and holds it:
 * at its first instruction if `follow`, and else before exec. Fill in workload->tracees' callback
 * first, and have it call cst_workload_notice.
 */
int cst_workload_launch(struct cst_workload *workload, char **command,
                        const struct cst_account *account, const sigset_t *mask, bool follow,
                        struct cst_error *err);

/* Finds a running process and its descendants. Following them is a step of its own. */
int cst_workload_find(struct cst_workload *workload, pid_t pid, struct cst_error *err);
int cst_workload_follow(struct cst_workload *workload, struct cst_error *err);

/* Follows a descendant that was let go, if it can. */
void cst_workload_take_back(struct cst_workload *workload, pid_t pid);

void cst_workload_notice(struct cst_workload *workload, const struct cst_notice *notice);

/* Lets it run. Fails if a command that was held before exec cannot be run. */
int cst_workload_go(struct cst_workload *workload, char **command, struct cst_error *err);

/* Takes in what it has done since the last call. */
void cst_workload_poll(struct cst_workload *workload);

/* The CPUs that a process may run on. */
struct cst_set cst_cpus_of(pid_t pid);

/* Keeps process `pid`, or with 0 the caller, on these CPUs. Returns 0, or -1 and errno. */
int cst_run_on(pid_t pid, const struct cst_set *cpus);

/*
 * Waits for a command to be gone; one that is still at work is first sent SIGTERM. Returns how the
 * workload ended, in words, to be freed; NULL if there is none or it is not a command and lives.
 */
char *cst_workload_finish(struct cst_workload *workload);

/* Nothing, if it is not gone, or if it was the capture's end that killed it. */
struct cst_command_end cst_workload_end(const struct cst_workload *workload);

/* Kills a command that was never let go. */
void cst_workload_free(struct cst_workload *workload, bool ran);

#endif

#include "capture/process/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"

enum {
    CANNOT_RUN = 127,
    SEIZE_PASSES = 3,
};

static bool is_runnable(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *cst_command_path(const char *name)
{
    const char *variable = getenv("PATH");

    if (strchr(name, '/'))
        return is_runnable(name) ? cst_copy(name) : NULL;

    char *list = cst_copy(variable ? variable : "/bin:/usr/bin"), *rest = list, *found = NULL;

    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        found = cst_format("%s/%s", *folder ? folder : ".", name);
        if (!is_runnable(found)) {
            free(found);
            found = NULL;
        }
    }
    free(list);
    return found;
}

static _Noreturn void become(char **command, const struct cst_account *account,
                             const sigset_t *mask, int gate, int report)
{
    char go;

    /* If the tool dies first, the gate closes with nothing in it, and the command never runs. */
    if (read(gate, &go, 1) == 1) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        if (!account || cst_account_become(account) == 0)
            execvp(command[0], command);

        int cause = errno;

        cst_write_all(report, &cause, sizeof cause);
    }
    _exit(CANNOT_RUN);
}

static int open_gate(struct cst_workload *workload, char **command, struct cst_error *err)
{
    int cause = 0;

    cst_write_all(workload->gate, "", 1);
    close(workload->gate);
    while (workload->followed && !workload->began && !workload->gone) {
        cst_tracees_resume(&workload->tracees);
        cst_tracees_service(&workload->tracees, true);
    }
    if (read(workload->report, &cause, sizeof cause) != sizeof cause)
        cause = 0;
    close(workload->report);
    workload->gate = workload->report = -1;
    if (cause == ENOENT && is_runnable(command[0]))
        return cst_fail(err, "cannot run %s: %s", command[0],
                        strchr(command[0], '/') ? "its loader or interpreter is missing"
                                                : "it is not on PATH; put ./ before it");
    errno = cause;
    return cause ? cst_fail_errno(err, "cannot run %s", command[0]) : 0;
}

int cst_workload_launch(struct cst_workload *workload, char **command,
                        const struct cst_account *account, const sigset_t *mask, bool follow,
                        struct cst_error *err)
{
    int gate[2], report[2];

    if (pipe2(gate, O_CLOEXEC) < 0 || pipe2(report, O_CLOEXEC) < 0)
        return cst_fail_errno(err, "cannot start %s", command[0]);

    pid_t child = fork();

    if (child == 0) {
        close(gate[1]);
        become(command, account, mask, gate[0], report[1]);
    }
    close(gate[0]);
    close(report[1]);
    workload->gate = gate[1];
    workload->report = report[0];
    if (child < 0)
        return cst_fail_errno(err, "cannot start %s", command[0]);
    workload->pid = child;
    workload->is_child = true;
    workload->followed = follow && cst_tracees_seize(&workload->tracees, child) == 0;
    return workload->followed ? open_gate(workload, command, err) : 0;
}

static pid_t number_in(const char *name)
{
    return (pid_t)strtol(name, NULL, 10);
}

struct kinship {
    pid_t parent, child;
};

int cst_workload_find(struct cst_workload *workload, pid_t pid, struct cst_error *err)
{
    struct cst_names names = cst_sysfs_list("", "/proc");
    CST_LIST(struct kinship) family = { 0 };
    struct cst_table in_tree = { 0 };

    workload->pid = (pid_t)cst_sysfs_field(0, "Tgid", 10, "", "/proc/%d/status", pid);
    CST_EACH (name, names.list)
        if (number_in(*name) && number_in(*name) != getpid())
            CST_APPEND(family, (struct kinship){ (pid_t)cst_sysfs_field(0, "PPid", 10, "",
                                                                        "/proc/%s/status", *name),
                                                 number_in(*name) });
    CST_APPEND(workload->tree, workload->pid);
    cst_table_put(&in_tree, (uint32_t)workload->pid, 0, workload);
    /* Children mostly have higher IDs than their parents, so this takes few passes. */
    for (size_t known = 0; workload->pid && known < workload->tree.count;) {
        known = workload->tree.count;
        CST_EACH (link, family)
            if (cst_table_get(&in_tree, (uint32_t)link->parent, 0) &&
                !cst_table_get(&in_tree, (uint32_t)link->child, 0)) {
                cst_table_put(&in_tree, (uint32_t)link->child, 0, workload);
                CST_APPEND(workload->tree, link->child);
            }
    }
    cst_table_free(&in_tree);
    free(family.at);
    cst_names_free(&names);
    return workload->pid ? 0 : cst_fail(err, "there is no process %d", pid);
}

/* Returns a thread that cannot be had, or 0. */
static pid_t seize_process(struct cst_workload *workload, pid_t pid)
{
    pid_t refused = 0;

    /* A thread that is not yet ours may start another meanwhile. */
    for (int pass = 0; pass < SEIZE_PASSES; pass++) {
        struct cst_names tids = cst_sysfs_list("", "/proc/%d/task", pid);

        CST_EACH (tid, tids.list)
            if (cst_tracees_seize(&workload->tracees, number_in(*tid)) < 0 &&
                cst_sysfs_field(0, "VmSize", 10, "", "/proc/%s/status", *tid))
                refused = number_in(*tid);
        cst_names_free(&tids);
    }
    return refused;
}

int cst_workload_follow(struct cst_workload *workload, struct cst_error *err)
{
    workload->followed = true;
    CST_EACH (pid, workload->tree) {
        pid_t refused = seize_process(workload, *pid);

        if (refused)
            return cst_fail(err,
                            "this capture has to pause thread %d, but cannot attach to it; is a "
                            "debugger attached?",
                            refused);
    }
    return 0;
}

void cst_workload_take_back(struct cst_workload *workload, pid_t pid)
{
    seize_process(workload, pid);
    cst_tracees_interrupt(&workload->tracees, pid);
}

void cst_workload_notice(struct cst_workload *workload, const struct cst_notice *notice)
{
    if (notice->pid != workload->pid)
        return;
    workload->began |= notice->stop == CST_STOP_EXEC;
    workload->ended |= notice->stop >= CST_STOP_CRASH;
    if (notice->stop == CST_STOP_CRASH)
        workload->crash = notice->detail;
    if (notice->stop == CST_STOP_GONE) {
        workload->gone = true;
        workload->status = notice->detail;
    }
}

int cst_workload_go(struct cst_workload *workload, char **command, struct cst_error *err)
{
    cst_tracees_resume(&workload->tracees);
    return workload->gate >= 0 ? open_gate(workload, command, err) : 0;
}

void cst_workload_poll(struct cst_workload *workload)
{
    if (workload->is_child || workload->followed) {
        cst_tracees_service(&workload->tracees, false);
    } else if (workload->pid) {
        struct cst_value stat = cst_sysfs_text("", "/proc/%d/stat", workload->pid);

        /* A leader is a zombie from its own exit on, while its other threads may still run. */
        workload->ended = !stat.present || (strstr(stat.text, ") Z ") &&
                                            cst_sysfs_field(0, "Threads", 10, "", "/proc/%d/status",
                                                            workload->pid) <= 1);
    }
}

struct cst_set cst_cpus_of(pid_t pid)
{
    cpu_set_t mask[CST_SET_LIMIT / CPU_SETSIZE];
    struct cst_set cpus = { 0 };

    if (sched_getaffinity(pid, sizeof mask, mask) == 0)
        for (size_t cpu = 0; cpu < CST_SET_LIMIT; cpu++)
            if (CPU_ISSET_S(cpu, sizeof mask, mask))
                cst_set_add(&cpus, (int)cpu);
    return cpus;
}

int cst_run_on(pid_t pid, const struct cst_set *cpus)
{
    cpu_set_t mask[CST_SET_LIMIT / CPU_SETSIZE];

    CPU_ZERO_S(sizeof mask, mask);
    for (size_t cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(cpus, (int64_t)cpu))
            CPU_SET_S(cpu, sizeof mask, mask);
    return sched_setaffinity(pid, sizeof mask, mask);
}

static void wait_until_gone(struct cst_workload *workload, uint64_t patience)
{
    for (uint64_t deadline = cst_now() + patience;;) {
        cst_tracees_service(&workload->tracees, false);
        cst_tracees_resume(&workload->tracees);
        if (workload->gone || cst_now() > deadline)
            return;
        cst_await_child(20 * CST_MILLISECOND);
    }
}

static char *signal_words(const char *how, int signal)
{
    const char *name = sigabbrev_np(signal);

    return name ? cst_format("%s SIG%s", how, name) : cst_format("%s signal %d", how, signal);
}

char *cst_workload_finish(struct cst_workload *workload)
{
    if (!workload->is_child)
        return workload->crash   ? signal_words("killed by", workload->crash)
               : workload->ended ? cst_copy("ended")
                                 : NULL;
    /* A core dump can take long. Ctrl-C reaches the command too, which may be tidying up. */
    wait_until_gone(workload, workload->ended ? 60 * CST_SECOND : 300 * CST_MILLISECOND);
    workload->outlived = !workload->gone;
    if (workload->outlived) {
        kill(workload->pid, SIGTERM);
        wait_until_gone(workload, 2 * CST_SECOND);
    }
    if (!workload->gone)
        return cst_format("still running as process %d, though it was sent SIGTERM", workload->pid);
    if (WIFEXITED(workload->status))
        return cst_format("%d", WEXITSTATUS(workload->status));
    return signal_words(workload->outlived ? "none; it outlived the capture, and was ended by"
                                           : "killed by",
                        WTERMSIG(workload->status));
}

struct cst_command_end cst_workload_end(const struct cst_workload *workload)
{
    int status = workload->status;

    if (!workload->is_child || !workload->gone)
        return (struct cst_command_end){ .signal = workload->crash };
    if (WIFEXITED(status))
        return (struct cst_command_end){ true, WEXITSTATUS(status), 0 };
    return (struct cst_command_end){ .signal = workload->outlived && WTERMSIG(status) == SIGTERM
                                                   ? 0
                                                   : WTERMSIG(status) };
}

void cst_workload_free(struct cst_workload *workload, bool ran)
{
    if (workload->is_child && !ran && !workload->gone) {
        kill(workload->pid, SIGKILL);
        wait_until_gone(workload, CST_SECOND);
    }
    if (workload->gate >= 0) {
        close(workload->gate);
        close(workload->report);
    }
    cst_tracees_free(&workload->tracees);
    free(workload->tree.at);
}

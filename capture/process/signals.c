#include "capture/process/signals.h"

#include <signal.h>

#include "capture/hardware/sysfs.h"

enum {
    STAT_IGNORED = 33, /* fields of /proc/PID/stat that are sets of signals */
    STAT_CAUGHT = 34,
};

/* Whether it is in the set that is field `number` of /proc/TID/stat, a cheaper file than status. */
static bool is_in_set(const struct cst_value *stat, int number, int signal)
{
    const char *field = strrchr(stat->text, ')');

    for (int passed = 2; field && passed < number; passed++)
        field = strchr(field + 1, ' ');
    return field && strtoull(field, NULL, 10) >> (signal - 1) & 1;
}

bool cst_signal_is_crash(pid_t tid, int signal)
{
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE &&
        signal != SIGABRT && signal != SIGTRAP && signal != SIGSYS)
        return false;

    struct cst_value stat = cst_sysfs_text("", "/proc/%d/stat", tid);

    return !is_in_set(&stat, STAT_IGNORED, signal) && !is_in_set(&stat, STAT_CAUGHT, signal);
}

bool cst_signal_is_ignored(pid_t tid, int signal)
{
    uint64_t bit = 1ULL << (signal - 1);

    if (signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG || signal == SIGCONT)
        return !(cst_sysfs_field(0, "SigCgt", 16, "", "/proc/%d/status", tid) & bit);
    return cst_sysfs_field(0, "SigIgn", 16, "", "/proc/%d/status", tid) & bit;
}

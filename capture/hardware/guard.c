#include "capture/hardware/guard.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

/* Looks among a process's descriptors for one whose target `matches`, and copies that target. */
static bool has_open(const char *root, const char *pid, bool (*matches)(const char *, const char *),
                     char target[PATH_MAX])
{
    struct cst_names fds = cst_sysfs_list(root, "/proc/%s/fd", pid);
    bool found = false;

    for (size_t i = 0; i < fds.list.count && !found; i++) {
        char *link = cst_format("%s/proc/%s/fd/%s", root, pid, fds.list.at[i]);
        ssize_t length = readlink(link, target, PATH_MAX - 1);

        target[length < 0 ? 0 : length] = '\0';
        found = matches(root, target);
        free(link);
    }
    cst_names_free(&fds);
    return found;
}

static bool is_tmc_node(const char *root, const char *path)
{
    return !strncmp(path, "/dev/", 5) &&
           cst_sysfs_exists(root, CST_DEVICES "/%s/mgmt/rsz", path + 5);
}

static bool is_perf_event(const char *root, const char *path)
{
    (void)root;
    return !strcmp(path, "anon_inode:[perf_event]");
}

int cst_guard_no_reader(const char *root, struct cst_error *err)
{
    struct cst_names pids = cst_sysfs_list(root, "/proc");
    char node[PATH_MAX];
    int result = 0;

    CST_EACH (pid, pids.list)
        if (result == 0 && isdigit((unsigned char)**pid) && has_open(root, *pid, is_tmc_node, node))
            result = cst_fail(err,
                              "process %s has %s open, and stopping a source now would leave that "
                              "sink on until reboot; end it, then run \"cs-capture --restore\"",
                              *pid, node);
    cst_names_free(&pids);
    return result;
}

/* A recording of one thread leaves no mark in sysfs while that thread sleeps. */
static int check_perf(const char *root, struct cst_error *err)
{
    struct cst_names pids = cst_sysfs_list(root, "/proc");
    char target[PATH_MAX];
    int result = 0;

    CST_EACH (pid, pids.list) {
        if (result < 0 || !isdigit((unsigned char)**pid))
            continue;

        struct cst_value line = cst_sysfs_text(root, "/proc/%s/cmdline", *pid);
        bool traces =
            memmem(line.text, line.size, "cs_etm", 6) || memmem(line.text, line.size, "cs-etm", 6);

        if (traces && strtol(*pid, NULL, 10) != getpid() &&
            has_open(root, *pid, is_perf_event, target))
            result = cst_fail(err,
                              "perf (process %s) is using the trace devices, so they are left "
                              "alone; wait for it to end",
                              *pid);
    }
    cst_names_free(&pids);
    return result;
}

static int check_configurations(const char *root, struct cst_error *err)
{
    struct cst_names names = cst_sysfs_list(root, CST_CONFIGURATIONS);
    int result = 0;

    CST_EACH (name, names.list)
        if (strcmp(*name, CST_PANICSTOP) != 0 &&
            cst_sysfs_number(0, root, CST_CONFIGURATIONS "/%s/enable", *name))
            result = cst_fail(err,
                              "the kernel's trace configuration \"%s\" would override this "
                              "capture; write 0 to " CST_CONFIGURATIONS "/%s/enable",
                              *name, *name);
    cst_names_free(&names);
    return result;
}

static int report_enabled(const struct cst_device *source, struct cst_error *err)
{
    return cst_fail(err,
                    "%s is already in use, so it is left alone; if nothing needs it, write 0 "
                    "to " CST_DEVICES "/%s/enable_source",
                    source->name, source->name);
}

static int report_busy_sink(const struct cst_topology *topology, const struct cst_device *sink,
                            struct cst_error *err)
{
    CST_EACH (device, topology->devices)
        if (cst_is_source(*device) && cst_device_number(topology, *device, "enable_source", 0)) {
            report_enabled(*device, err);
            return cst_wrap(err, "%s is busy", sink->name);
        }
    return cst_fail(err,
                    "%s is busy, though no source is enabled, so it is left alone. Either perf or "
                    "a debugger is using it, or a source was stopped while /dev/%s was open, "
                    "which only a reboot mends",
                    sink->name, sink->name);
}

int cst_guard_idle(const struct cst_topology *topology, const struct cst_routes *routes,
                   struct cst_error *err)
{
    if (check_configurations(topology->root, err) < 0 || check_perf(topology->root, err) < 0)
        return -1;
    CST_EACH (route, routes->list) {
        if (cst_device_number(topology, route->source, "enable_source", 0))
            return report_enabled(route->source, err);
        CST_EACH (device, route->path.devices)
            if ((cst_is_tmc(*device) || (*device)->kind == CST_DEVICE_ETB10) &&
                cst_device_number(topology, *device, "mgmt/ctl", 0) & 1)
                return report_busy_sink(topology, *device, err);
    }
    return 0;
}

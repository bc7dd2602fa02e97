#include "capture/hardware/survival.h"

#define POST_NOTIFIERS "/sys/module/kernel/parameters/crash_kexec_post_notifiers"

static bool names_region(const struct cst_value *names, const char *name)
{
    return memmem(names->text, CST_MIN(names->size, sizeof names->text), name, strlen(name));
}

/* stop_on_flush came in the same release as the driver's use of these regions. */
static bool has_reserved_memory(const struct cst_topology *topology, const struct cst_device *sink)
{
    struct cst_value names = cst_sysfs_text(
        topology->root, CST_DEVICES "/%s/../of_node/memory-region-names", sink->name);

    return (sink->kind == CST_DEVICE_ETR || sink->kind == CST_DEVICE_ETF) &&
           cst_device_has(topology, sink, "stop_on_flush") && names_region(&names, "tracedata") &&
           names_region(&names, "metadata");
}

static bool is_behind_smmu(const struct cst_topology *topology, const struct cst_device *sink)
{
    struct cst_value type =
        cst_sysfs_text(topology->root, CST_DEVICES "/%s/../iommu_group/type", sink->name);

    return cst_device_has(topology, sink, "../iommu_group") && strcmp(type.text, "identity") != 0;
}

/* Why a crash kernel could not find the trace by itself, or NULL. */
static const char *obstacle_to_kdump(const struct cst_topology *topology,
                                     const struct cst_device *sink, bool has_crash_kernel)
{
    if (sink->kind != CST_DEVICE_ETR)
        return "it is on the chip, where a crash kernel cannot read it. Use an ETR with kdump";
    if (is_behind_smmu(topology, sink))
        return "it is behind an SMMU, so a crash kernel cannot find its buffer. Boot with "
               "iommu.passthrough=1 for kdump";
    if (!has_crash_kernel)
        return "no crash kernel is loaded. Boot with crashkernel=, and load one with \"kexec -p\"";
    return NULL;
}

enum cst_survival cst_survival_of(const struct cst_topology *topology,
                                  const struct cst_device *sink, struct cst_error *why)
{
    const char *root = topology->root;
    bool has_crash_kernel = cst_sysfs_number(0, root, "/sys/kernel/kexec_crash_loaded") ||
                            cst_sysfs_number(0, root, "/sys/kernel/kexec/crash_loaded");
    bool is_reserved = has_reserved_memory(topology, sink);
    const char *obstacle = obstacle_to_kdump(topology, sink, has_crash_kernel);

    /* The driver saves the trace in a panic notifier, which a crash kernel otherwise forestalls. */
    if (is_reserved && (!has_crash_kernel || *cst_sysfs_text(root, POST_NOTIFIERS).text == 'Y'))
        return CST_KEPT_IN_RESERVED;
    if (!obstacle)
        return CST_KEPT_IN_VMCORE;
    if (is_reserved)
        cst_fail(why,
                 "a panic would lose the trace in %s: the crash kernel would start before the "
                 "driver has saved it. Write Y to " POST_NOTIFIERS,
                 sink->name);
    else
        cst_fail(why,
                 "a panic would lose the trace in %s: %s; or, from Linux 6.15, give an ETR or ETF "
                 "the memory regions \"tracedata\" and \"metadata\" in the device tree",
                 sink->name, obstacle);
    return CST_LOST_IN_PANIC;
}

const char *cst_survival_words(enum cst_survival survival)
{
    static const char *const words[] = {
        [CST_LOST_IN_PANIC] = "only until the next panic or reboot",
        [CST_KEPT_IN_VMCORE] = "after a panic, only in the crash kernel",
        [CST_KEPT_IN_RESERVED] = "after a panic, in a crash kernel or after a warm reboot",
    };

    return words[survival];
}

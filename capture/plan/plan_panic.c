#include "capture/plan/plan_panic.h"

#include <unistd.h>

#include "capture/hardware/guard.h"
#include "capture/hardware/survival.h"
#include "capture/plan/kernel_event.h"

#define PANICSTOP CST_CONFIGURATIONS "/" CST_PANICSTOP "/enable"
#define IDLE_STATE "/sys/devices/system/cpu/cpu%d/cpuidle/state%u/disable"

static struct cst_step *add_write(struct cst_planner *planner, enum cst_phase phase,
                                  const char *path, const char *value)
{
    cst_plan_for(planner, phase, NULL);

    struct cst_step *step = cst_plan_step(planner, CST_WRITE, cst_copy(path));

    step->value = cst_copy(value);
    return step;
}

/*
 * It takes over comparator 0, selector 2 and event 0 of each trace unit that starts while it is on.
 * An armed capture raises the same event at a panic, and starts only once.
 */
static void get_round_panicstop(struct cst_planner *planner)
{
    if (!cst_sysfs_number(0, planner->topology->root, PANICSTOP))
        return;
    add_write(planner, CST_PREPARE, PANICSTOP, "0");
    if (planner->request->arm)
        add_write(planner, CST_START, PANICSTOP, "1");
    /* The kernel refuses the value that it has already. */
    add_write(planner, CST_UNDO, PANICSTOP, "0")->optional = true;
    add_write(planner, CST_UNDO, PANICSTOP, "1");
}

/* The usual hold on idle ends with our process. State 0 is WFI, which powers nothing down. */
static void keep_cores_awake(struct cst_planner *planner)
{
    const char *root = planner->topology->root;

    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        for (unsigned state = 1; cst_set_has(&planner->topology->online, cpu) &&
                                 cst_sysfs_exists(root, IDLE_STATE, cpu, state);
             state++) {
            char *path = cst_format(IDLE_STATE, cpu, state);

            if (!cst_sysfs_number(0, root, "%s", path)) {
                add_write(planner, CST_PREPARE, path, "1");
                add_write(planner, CST_UNDO, path, "0");
            }
            free(path);
        }
}

static bool awaits_panic(const struct cst_request *request)
{
    CST_EACH (filter, request->filters)
        if (filter->role == CST_FILTER_STOP_ON && !strcmp(filter->text, CST_PANIC))
            return true;
    return false;
}

static void refuse_sink(struct cst_planner *planner, const struct cst_error *why)
{
    const struct cst_topology *topology = planner->topology;
    struct cst_error ignored;

    CST_EACH (other, topology->devices)
        if (cst_is_tmc(*other) && cst_survival_of(topology, *other, &ignored))
            cst_plan_refuse(planner, "%s. It would last in --sink %s", why->message,
                            (*other)->name);
    cst_plan_refuse(planner, "%s", why->message);
}

/* The undo list already has the present values of these files. */
static void plan_sink(struct cst_planner *planner, const struct cst_device *sink)
{
    struct cst_error why;
    enum cst_survival survival = cst_survival_of(planner->topology, sink, &why);

    if (!survival && awaits_panic(planner->request))
        refuse_sink(planner, &why);
    if (!cst_is_tmc(sink))
        cst_plan_refuse(planner, "--arm needs a TMC as its sink, and %s is none", sink->name);
    cst_plan_for(planner, CST_PREPARE, sink);
    /* So that the trigger stops the sink, and nothing that comes later overwrites the trace. */
    cst_plan_offer(planner, "stop_on_flush", "1", false);
    if (survival != CST_KEPT_IN_RESERVED || sink->kind != CST_DEVICE_ETR)
        return;
    if (planner->request->buffer_size)
        cst_plan_refuse(planner,
                        "--buffer-size cannot be met: %s writes to the memory that the device tree "
                        "reserves for it; leave it out",
                        sink->name);
    cst_plan_write(planner, "buf_mode_preferred", "resrv");
    /* This size holds only if the driver falls back on other memory, and so shows that it has. */
    cst_plan_hex(planner, "buffer_size", (uint64_t)getpagesize());
}

void cst_plan_for_panic(struct cst_planner *planner)
{
    get_round_panicstop(planner);
    if (!planner->request->arm)
        return;
    keep_cores_awake(planner);
    CST_EACH (sink, planner->routes->sinks)
        plan_sink(planner, *sink);
}

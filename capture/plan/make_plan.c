#include "capture/plan/make_plan.h"

#include <inttypes.h>
#include <unistd.h>

#include "capture/plan/plan_panic.h"
#include "capture/plan/planner.h"

#define POLICIES "/sys/kernel/config/stp-policy"

enum {
    DEFAULT_BUFFER = 32 << 20,
    LEAST_DEFAULT_BUFFER = 1 << 20,
};

static void add_node_step(struct cst_planner *planner, enum cst_action action)
{
    cst_plan_step(planner, action, cst_format("/dev/%s", planner->device->name));
}

/* Changes a setting for the capture, and puts its present value back afterwards. */
static void change(struct cst_planner *planner, const struct cst_device *device, const char *file,
                   const char *value, bool optional)
{
    struct cst_value now =
        cst_sysfs_text(planner->topology->root, CST_DEVICES "/%s/%s", device->name, file);

    cst_plan_for(planner, CST_PREPARE, device);
    cst_plan_offer(planner, file, value, optional);
    cst_plan_for(planner, CST_UNDO, device);
    if (*now.text)
        cst_plan_offer(planner, file, now.text, false);
}

static uint64_t available_memory(const char *root)
{
    uint64_t unused = cst_sysfs_field(UINT64_MAX >> 10, "MemFree", 10, root, "/proc/meminfo");

    return cst_sysfs_field(unused, "MemAvailable", 10, root, "/proc/meminfo") << 10;
}

static void choose_buffer_size(struct cst_planner *planner, uint64_t limit)
{
    uint64_t asked = planner->request->buffer_size, page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t available = available_memory(planner->topology->root), size = DEFAULT_BUFFER;
    size_t count = 0;

    CST_EACH (sink, planner->routes->sinks)
        count += (*sink)->kind == CST_DEVICE_ETR &&
                 cst_device_has(planner->topology, *sink, "buffer_size");
    if (!count) {
        const struct cst_device *sink = planner->routes->sinks.at[0];

        if (asked && asked != sink->size)
            cst_plan_refuse(planner,
                            "--buffer-size cannot be met: the size of %s is fixed %s; leave it "
                            "out, and use a filter to make the trace fit",
                            sink->name,
                            sink->kind == CST_DEVICE_ETR ? "by the device tree on this kernel"
                                                         : "in hardware");
        return;
    }
    while (size > LEAST_DEFAULT_BUFFER && size * count > available / 8)
        size /= 2;
    size = asked ? asked : limit ? CST_MIN(size, limit) : size;
    /* The driver does not fail such a request: it lets the OOM killer make room. */
    if (size > available / 2 / count)
        cst_plan_refuse(planner,
                        "a buffer of %s would take over half of the %s of memory that is "
                        "available; give a smaller --buffer-size, or use --lossless",
                        cst_show_size(size).text, cst_show_size(available).text);
    if (size > UINT32_MAX - page)
        cst_plan_refuse(planner, "--buffer-size must be below 4 GiB; --lossless has no such limit");
    planner->plan->buffer_size = (size + page - 1) / page * page;
}

static void plan_sink_settings(struct cst_planner *planner)
{
    char size[24];

    snprintf(size, sizeof size, "%#" PRIx64, planner->plan->buffer_size);
    CST_EACH (sink, planner->routes->sinks)
        if ((*sink)->kind == CST_DEVICE_ETR) {
            cst_plan_for(planner, CST_UNDO, *sink);
            add_node_step(planner, CST_RELEASE);
            change(planner, *sink, "buffer_size", size, false);
            /* Only in a flat buffer does the write pointer tell how full it is. */
            change(planner, *sink, "buf_mode_preferred", "flat", true);
        }
    /* An earlier user's settings could delay a trigger for ever, or stop a sink at a flush. */
    CST_EACH (sink, planner->routes->sinks) {
        if (cst_request_count(planner->request, CST_FILTER_STOP_ON))
            change(planner, *sink, "trigger_cntr", "0", false);
        change(planner, *sink, "stop_on_flush", "0", false);
        /* The timestamps' counter may share its clock, and must not pause while all is stopped. */
        change(planner, *sink, CST_POWER_CONTROL, "on", false);
    }
    /* The kernel takes the first flagged sink that it meets, so a stale flag steals the trace. */
    CST_EACH (device, planner->topology->devices)
        if (cst_device_has(planner->topology, *device, "enable_sink"))
            change(planner, *device, "enable_sink", "0", false);
}

/* Programs can write to an STM only under a policy. One that the user made is left to serve. */
static void plan_stm_policy(struct cst_planner *planner, const struct cst_device *stm)
{
    struct cst_names policies = cst_sysfs_list(planner->topology->root, POLICIES);
    size_t length = strlen(stm->name);
    bool needed = cst_sysfs_exists(planner->topology->root, POLICIES);

    CST_EACH (name, policies.list)
        needed &= strncmp(*name, stm->name, length) != 0 || !strchr(".:", (*name)[length]);
    cst_names_free(&policies);
    for (int i = 0; needed && i < 4; i++) {
        bool making = i < 2, inner = i == 1 || i == 2;

        cst_plan_for(planner, making ? CST_PREPARE : CST_UNDO, stm);
        cst_plan_step(planner, making ? CST_MAKE_DIRECTORY : CST_REMOVE_DIRECTORY,
                      cst_format(POLICIES "/%s.cs-capture%s", stm->name, inner ? "/default" : ""))
            ->optional = true;
    }
}

static void plan_stms(struct cst_planner *planner)
{
    unsigned id = CST_LAST_TRACE_ID;

    CST_EACH (route, planner->routes->list) {
        char text[8];

        if (route->source->kind != CST_DEVICE_STM)
            continue;
        change(planner, route->source, "port_enable", "0xffffffff", false);
        change(planner, route->source, "port_select", "0", false);
        change(planner, route->source, "hwevent_enable", "0", false);
        /* On these kernels, resetting CPU 0's trace unit gives it the STM's ID. */
        snprintf(text, sizeof text, "%#x", id--);
        if (!cst_allocates_trace_ids(planner->topology) && !planner->request->stm_only)
            change(planner, route->source, "traceid", text, false);
        plan_stm_policy(planner, route->source);
    }
}

/* One sink is flagged at a time, which suits each way that kernels have had of finding it. */
static void plan_start(struct cst_planner *planner)
{
    CST_EACH (route, planner->routes->list) {
        cst_plan_for(planner, CST_START, route->source);
        cst_plan_etm_restart(planner);
    }
    CST_EACH (sink, planner->routes->sinks) {
        cst_plan_for(planner, CST_START, *sink);
        cst_plan_write(planner, "enable_sink", "1");
        CST_EACH (route, planner->routes->list)
            if (route->sink == *sink) {
                cst_plan_for(planner, CST_START, route->source);
                cst_plan_write(planner, "enable_source", "1");
            }
        cst_plan_for(planner, CST_START, *sink);
        cst_plan_write(planner, "enable_sink", "0");
    }
}

static void plan_stop(struct cst_planner *planner, enum cst_phase phase)
{
    CST_EACH (route, planner->routes->list) {
        cst_plan_for(planner, phase, route->source);
        cst_plan_write(planner, "enable_source", "0");
    }
}

/* Opening a TMC halts it, so all are opened first: reading one would overwrite the others. */
static void plan_reads(struct cst_planner *planner)
{
    for (enum cst_action action = CST_OPEN; action <= CST_CLOSE; action++)
        CST_EACH (sink, planner->routes->sinks) {
            cst_plan_for(planner, cst_is_tmc(*sink) ? CST_READ_RUNNING : CST_READ_STOPPED, *sink);
            add_node_step(planner, action);
        }
}

static void plan_units(struct cst_planner *planner, enum cst_phase phase)
{
    CST_EACH (route, planner->routes->list) {
        cst_plan_for(planner, phase, route->source);
        if (cst_is_cpu_source(route->source))
            (phase == CST_UNDO ? cst_plan_etm_base : cst_plan_etm)(planner);
    }
}

int cst_plan_make(struct cst_plan *plan, const struct cst_topology *topology,
                  const struct cst_routes *routes, const struct cst_request *request,
                  uint64_t size_limit, struct cst_error *err)
{
    struct cst_planner planner = { plan, topology, routes, request, err, false, 0, NULL };

    *plan = (struct cst_plan){ 0 };
    choose_buffer_size(&planner, size_limit);
    plan_stop(&planner, CST_UNDO);
    plan_sink_settings(&planner);
    plan_stms(&planner);
    cst_plan_trigger(&planner);
    plan_units(&planner, CST_PROGRAM);
    plan_start(&planner);
    plan_reads(&planner);
    plan_stop(&planner, CST_STOP);
    plan_units(&planner, CST_UNDO);
    cst_plan_for_panic(&planner);
    return planner.refused ? -1 : 0;
}

int cst_plan_update(struct cst_plan *plan, const struct cst_topology *topology,
                    const struct cst_routes *routes, const struct cst_request *request,
                    struct cst_error *err)
{
    struct cst_planner planner = { plan, topology, routes, request, err, false, 0, NULL };

    cst_steps_free(&plan->phases[CST_PROGRAM]);
    plan_units(&planner, CST_PROGRAM);
    return planner.refused ? -1 : 0;
}

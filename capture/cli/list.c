#include "capture/cli/list.h"

#include <inttypes.h>
#include <stdarg.h>

#include "capture/hardware/guard.h"
#include "capture/plan/filter.h"
#include "capture/plan/make_plan.h"
#include "capture/plan/runner.h"
#include "capture/plan/timing.h"
#include "common/say.h"

static void print_device(const struct cst_device *device)
{
    char *details = NULL, address[24] = "-";

    if (device->address)
        snprintf(address, sizeof address, "0x%" PRIx64, device->address);
    if (cst_is_cpu_source(device) && device->cpu >= 0)
        cst_extend(&details, ", ", "CPU %d", device->cpu);
    if (device->core_type)
        cst_extend(&details, ", ", "%s", device->core_type);
    if (cst_is_cpu_source(device) && !device->fault)
        cst_extend(&details, ", ", "%u comparators, %u counters", device->can.comparators,
                   device->can.counters);
    if (device->kind == CST_DEVICE_ETR)
        cst_extend(&details, ", ", "in main memory");
    else if (device->size)
        cst_extend(&details, ", ", "%s", cst_show_size(device->size).text);
    if (device->listed)
        cst_extend(&details, ", ", "also called %s", device->listed->name);
    if (device->kind == CST_DEVICE_TPIU || device->kind == CST_DEVICE_TRBE)
        cst_extend(&details, ", ",
                   device->kind == CST_DEVICE_TPIU ? "leads off chip" : "for perf only");
    if (device->wiring.cti)
        cst_extend(&details, ", ", "triggers on %s", device->wiring.cti->name);
    if (device->in_loop)
        cst_extend(&details, "; ", "not usable: the device tree puts it in a loop");
    if (device->fault)
        cst_extend(&details, "; ", "not usable: %s", device->fault);
    cst_print_line("  %-16s %-12s %-*s%s", device->name, address, details ? 7 : 0,
                   cst_device_type(device), details ? details : "");
    free(details);
}

static void print_group(const struct cst_topology *topology, const char *heading,
                        enum cst_device_kind first, enum cst_device_kind last)
{
    CST_EACH (device, topology->devices)
        if ((*device)->kind >= first && (*device)->kind <= last) {
            if (heading)
                printf("\n%s:\n", heading);
            heading = NULL;
            print_device(*device);
        }
}

static void print_paths(const struct cst_topology *topology, const struct cst_request *request)
{
    struct cst_request with_stm = *request;
    struct cst_routes routes;
    struct cst_error err;

    CST_EACH (device, topology->devices)
        with_stm.stm |= (*device)->kind == CST_DEVICE_STM;
    puts("\nPaths that a capture would use:");
    if (cst_routes_choose(&routes, topology, &with_stm, &err) < 0)
        cst_print_line("  none: %s", err.message);
    CST_EACH (route, routes.list) {
        char *path = NULL;

        CST_EACH (device, route->path.devices)
            cst_extend(&path, " -> ", "%s", (*device)->name);
        cst_print_line("  %s%s", path,
                       route->source->kind == CST_DEVICE_STM ? " (with --stm)" : "");
        free(path);
    }
    CST_EACH (note, routes.notes.list)
        cst_print_line("  %s", *note);
    cst_routes_free(&routes);
}

void cst_print_devices(const struct cst_topology *topology, const struct cst_request *request)
{
    if (topology->board)
        cst_print_line("Board: %s (%s)", topology->board->name, topology->board->description);
    else
        puts("Board: not a known one; sysfs alone is used");
    print_group(topology, "Sources", CST_DEVICE_ETM4, CST_DEVICE_STM);
    print_group(topology, "Sinks", CST_DEVICE_ETB10, CST_DEVICE_TRBE);
    print_group(topology, "Links", CST_DEVICE_LINK, CST_DEVICE_LINK);
    print_group(topology, "Cross triggers", CST_DEVICE_CTI, CST_DEVICE_CTI);
    print_paths(topology, request);
}

/* Text from the board, with what would end a value or a section's name made harmless. */
static struct cst_value as_value(const char *text)
{
    struct cst_value value = { 0 };

    snprintf(value.text, sizeof value.text, "%s", text);
    for (char *at = value.text; (at = strpbrk(at, ";#[]=\"'\\"));)
        *at = '_';
    return value;
}

static const char *core_word(const struct cst_device *source)
{
    return source->core_type ? source->core_type : cst_device_type(source);
}

static void print_core(const struct cst_topology *topology, const struct cst_device *source)
{
    static const enum cst_register fixed[] = {
        CST_TRCIDR0,  CST_TRCIDR1,  CST_TRCIDR2,  CST_TRCIDR8,    CST_TRCIDR9, CST_TRCIDR10,
        CST_TRCIDR11, CST_TRCIDR12, CST_TRCIDR13, CST_TRCDEVARCH, CST_ETMIDR,  CST_ETMCCER,
    };
    uint32_t regs[CST_REGISTER_COUNT] = { 0 };

    for (struct cst_device **earlier = topology->devices.at; *earlier != source; earlier++)
        if (cst_is_cpu_source(*earlier) && !(*earlier)->fault &&
            !strcmp(core_word(*earlier), core_word(source)))
            return;
    cst_device_registers(topology, source, false, regs);
    putchar('\n');
    cst_print_line("[core %s]", core_word(source));
    printf("protocol = %s\n", cst_protocol_name(source->protocol));
    for (size_t i = 0; i < CST_LENGTH(fixed); i++)
        if (regs[fixed[i]])
            printf("%s = %#x\n", cst_register_name(fixed[i]), regs[fixed[i]]);
}

static void print_sources(const struct cst_topology *topology)
{
    struct cst_set taken = { 0 };

    puts("\n[sources]\n; address = core, CPU, trace ID");
    CST_EACH (at, topology->devices) {
        const struct cst_device *source = *at;
        /* Linux's choice. Reading it from sysfs would make the kernel allocate one. */
        int id = source->cpu < 0 || 0x10 + 2 * source->cpu >= 0x70 ? 1 : 0x10 + 2 * source->cpu;

        while (cst_set_has(&taken, id))
            id++;
        if (!cst_is_source(source) || id >= 0x70)
            continue;

        char *key = source->address ? cst_format("%#" PRIx64, source->address)
                                    : cst_format("unit-%zu", source->index);

        cst_set_add(&taken, id);
        if (source->fault)
            cst_print_line("; %s is left out: %s", key, source->fault);
        else if (source->cpu < 0)
            printf("%s = STM, none, 0x%02x\n", key, id);
        else
            cst_print_line("%s = %s, %d, 0x%02x", key, core_word(source), source->cpu, id);
        free(key);
    }
}

void cst_print_board_draft(const struct cst_topology *topology)
{
    struct cst_value model = cst_sysfs_text(topology->root, "/proc/device-tree/model");
    struct cst_value compatible = cst_sysfs_text(topology->root, "/proc/device-tree/compatible");
    const char *comma = strrchr(compatible.text, ',');

    printf("[board]\nversion = %d\n", CST_BOARD_VERSION);
    cst_print_line("name = %s", as_value(topology->board     ? topology->board->name
                                         : comma && comma[1] ? comma + 1
                                                             : "my-board")
                                    .text);
    if (*model.text)
        cst_print_line("description = %s", as_value(model.text).text);
    if (*compatible.text)
        cst_print_line("compatible = %s", as_value(compatible.text).text);
    print_sources(topology);
    CST_EACH (device, topology->devices)
        if (cst_is_cpu_source(*device) && !(*device)->fault)
            print_core(topology, *device);
    CST_EACH (at, topology->devices) {
        const struct cst_device *sink = *at;

        if (!cst_is_sink(sink) || !sink->address)
            continue;
        putchar('\n');
        cst_print_line("[sink %s]", as_value(sink->listed ? sink->listed->name : sink->name).text);
        printf("address = %#" PRIx64 "\n", sink->address);
        if (sink->listed && sink->listed->needs)
            printf("needs = %#" PRIx64 "\n", sink->listed->needs);
    }
}

static void print_timing(const struct cst_runner *runner)
{
    struct cst_timing timing =
        cst_timing_choose(runner->request, &runner->routes, runner->plan.trigger.freezes_all);
    struct cst_names lines = cst_timing_description(&timing);

    CST_EACH (line, lines.list)
        cst_print_line("# %s", *line);
    cst_names_free(&lines);
}

int cst_print_plan(const struct cst_topology *topology, struct cst_request *request,
                   struct cst_error *err)
{
    struct cst_runner runner;
    struct cst_error busy;

    if (cst_runner_plan(&runner, topology, request, err) < 0 ||
        cst_filters_prepare(request, err) < 0 ||
        cst_plan_update(&runner.plan, topology, &runner.routes, request, err) < 0) {
        cst_runner_free(&runner);
        return -1;
    }
    CST_EACH (note, runner.routes.notes.list)
        cst_say("%s", *note);
    if (cst_guard_idle(topology, &runner.routes, &busy) < 0)
        cst_say("a capture would be refused now: %s", busy.message);
    CST_EACH (filter, request->filters) {
        if (!filter->placed)
            cst_print_line("# %s %s: 0 stands for its address, which is known once it is loaded",
                           cst_filter_option(filter->role), filter->text);
        if (filter->role == CST_FILTER_STOP_ON && !filter->implied)
            cst_print_line("# --stop-on uses %s", cst_trigger_description(&runner.plan.trigger));
    }
    if (request->slower_than && cst_request_stop_on(request)->edges.sought)
        print_timing(&runner);
    cst_plan_print(&runner.plan, stdout);
    cst_runner_free(&runner);
    return 0;
}

#include "capture/cli/check_report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>

#include "capture/kernel/kernel.h"
#include "common/json_text.h"
#include "common/say.h"

struct cst_check_report {
    json_t *json; /* NULL for text */
    bool ready;
};

static json_t *hex_value(uint64_t number)
{
    return json_sprintf("0x%" PRIx64, number);
}

struct cst_check_report *cst_check_report_open(bool json)
{
    struct cst_check_report *report = cst_alloc(1, sizeof *report);

    report->ready = true;
    if (json)
        report->json = json_pack("{sssbs[]}", "version", CST_VERSION, "ready", true, "checks");
    return report;
}

bool cst_check_says(struct cst_check_report *report, enum cst_check_verdict verdict,
                    const char *subject, const char *format, ...)
{
    static const char *const words[] = { "ok", "warning", "FIX" };
    static const char *const keywords[] = { "ok", "warning", "fix" };
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (report->json)
        json_array_append_new(json_object_get(report->json, "checks"),
                              json_pack("{sossso}", "subject", cst_json_text(subject), "verdict",
                                        keywords[verdict], "text", cst_json_text(text)));
    else
        cst_print_line("%-8s %s: %s", words[verdict], subject, text);
    report->ready &= verdict != CST_CHECK_FIX;
    return verdict != CST_CHECK_FIX;
}

static json_t *id_registers(const struct cst_topology *topology, const struct cst_device *source)
{
    uint32_t regs[CST_REGISTER_COUNT] = { 0 };
    json_t *registers = json_object();

    cst_device_registers(topology, source, false, regs);
    for (enum cst_register reg = 0; reg < CST_REGISTER_COUNT; reg++)
        if (regs[reg])
            json_object_set_new(registers, cst_register_name(reg), hex_value(regs[reg]));
    return registers;
}

static json_t *device_value(const struct cst_topology *topology, const struct cst_device *device)
{
    json_t *outputs = json_array();
    json_t *value = json_pack("{sosssososo}", "name", cst_json_text(device->name), "type",
                              cst_device_type(device), "address",
                              device->address ? hex_value(device->address) : json_null(), "outputs",
                              outputs, "fault", cst_json_text(device->fault));

    CST_EACH (output, device->outputs)
        json_array_append_new(outputs, cst_json_text((*output)->name));
    if (cst_is_sink(device))
        json_object_set_new(value, "size", json_integer((json_int_t)device->size));
    if (cst_is_cpu_source(device))
        json_object_update_new(value, json_pack("{siso}", "cpu", device->cpu, "core",
                                                cst_json_text(device->core_type)));
    if (cst_is_cpu_source(device) && !device->fault)
        json_object_set_new(value, "registers", id_registers(topology, device));
    return value;
}

void cst_check_add_board(struct cst_check_report *report, const struct cst_topology *topology)
{
    static const char *const levels[] = { "EL1", "EL2", NULL };

    if (!report->json)
        return;

    struct cst_value release = cst_sysfs_text(topology->root, "/proc/sys/kernel/osrelease");
    json_t *devices = json_array();

    CST_EACH (device, topology->devices)
        json_array_append_new(devices, device_value(topology, *device));
    json_object_update_new(report->json,
                           json_pack("{sosososbso}", "board",
                                     cst_json_text(topology->board ? topology->board->name : NULL),
                                     "kernel", cst_json_text(release.present ? release.text : NULL),
                                     "kernel_level", cst_json_text(levels[topology->kernel_level]),
                                     "pid_namespace", !*topology->root && cst_in_pid_namespace(),
                                     "devices", devices));
}

void cst_check_add_timebase(struct cst_check_report *report,
                            const struct cst_calibration *calibration,
                            const struct cst_clock *clock)
{
    static const char *const kinds[] = { "unknown", "stopped", "system", "independent" };
    static const char *const carriers[] = { NULL, "context-id", "vmid" };

    if (report->json)
        json_object_update_new(
            report->json,
            json_pack("{s{sssbsIsIsI}so}", "clock", "source", kinds[calibration->timebase.kind],
                      "tied", clock->tied, "frequency", (json_int_t)clock->frequency, "step",
                      (json_int_t)calibration->timebase.step, "slack", (json_int_t)clock->slack,
                      "tid_in", cst_json_text(carriers[calibration->carrier])));
}

bool cst_check_report_close(struct cst_check_report *report)
{
    bool ready = report->ready;

    if (report->json) {
        json_object_set_new(report->json, "ready", json_boolean(ready));
        json_dumpf(report->json, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        puts(ready ? "The board is ready." : "The board is not ready: see the lines marked FIX.");
    }
    json_decref(report->json);
    free(report);
    return ready;
}

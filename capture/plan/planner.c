#include "capture/plan/planner.h"

#include <inttypes.h>
#include <stdarg.h>

struct cst_step *cst_plan_step(struct cst_planner *planner, enum cst_action action, char *path)
{
    struct cst_steps *steps = &planner->plan->phases[planner->phase];

    CST_APPEND(steps->list,
               (struct cst_step){ .action = action, .device = planner->device, .path = path });
    return &steps->list.at[steps->list.count - 1];
}

void cst_plan_refuse(struct cst_planner *planner, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!planner->refused)
        vsnprintf(planner->err->message, sizeof planner->err->message, format, args);
    va_end(args);
    planner->refused = true;
}

void cst_plan_offer(struct cst_planner *planner, const char *file, const char *value, bool optional)
{
    if (!cst_device_has(planner->topology, planner->device, file))
        return;

    struct cst_step *step = cst_plan_step(
        planner, CST_WRITE, cst_format(CST_DEVICES "/%s/%s", planner->device->name, file));

    step->value = cst_copy(value);
    step->optional = optional;
}

void cst_plan_write(struct cst_planner *planner, const char *file, const char *format, ...)
{
    char value[64];
    va_list args;

    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    if (!cst_device_has(planner->topology, planner->device, file))
        cst_plan_refuse(planner, "this capture needs %s/%s, which this kernel's driver lacks",
                        planner->device->name, file);
    cst_plan_offer(planner, file, value, false);
}

void cst_plan_hex(struct cst_planner *planner, const char *file, uint64_t value)
{
    cst_plan_write(planner, file, "%#" PRIx64, value);
}

void cst_plan_selector(struct cst_planner *planner, unsigned selector, uint32_t resource)
{
    cst_plan_hex(planner, "res_idx", selector);
    cst_plan_hex(planner, "res_ctrl", resource);
}

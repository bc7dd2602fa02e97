/* What the parts of the planner share. */
#ifndef CST_CAPTURE_PLAN_PLANNER_H
#define CST_CAPTURE_PLAN_PLANNER_H

#include "capture/plan/plan.h"

struct cst_planner {
    struct cst_plan *plan;
    const struct cst_topology *topology;
    const struct cst_routes *routes;
    const struct cst_request *request;
    struct cst_error *err;
    bool refused; /* `err` holds the first reason; planning may go on harmlessly */

    /* Where the next writes go */
    enum cst_phase phase;
    const struct cst_device *device;
};

static inline void cst_plan_for(struct cst_planner *planner, enum cst_phase phase,
                                const struct cst_device *device)
{
    planner->phase = phase;
    planner->device = device;
}

/* Takes `path`. The result is valid until the next step is added. */
struct cst_step *cst_plan_step(struct cst_planner *planner, enum cst_action action, char *path);

/* A write that is needed: the plan is refused if this kernel lacks the file. */
void cst_plan_write(struct cst_planner *planner, const char *file, const char *format, ...)
    CST_PRINTF(3);
void cst_plan_hex(struct cst_planner *planner, const char *file, uint64_t value);

/* Sets one of an ETMv4's resource selectors. */
void cst_plan_selector(struct cst_planner *planner, unsigned selector, uint32_t resource);

/* A write that is left out if the file is absent. With `optional`, the device may reject it. */
void cst_plan_offer(struct cst_planner *planner, const char *file, const char *value,
                    bool optional);

void cst_plan_refuse(struct cst_planner *planner, const char *format, ...) CST_PRINTF(2);

/* Decides plan->trigger, and adds the CTIs' writes. */
void cst_plan_trigger(struct cst_planner *planner);

/* For planner->device, a CPU's trace unit: as it is asked for, and with no options. */
void cst_plan_etm(struct cst_planner *planner);
void cst_plan_etm_base(struct cst_planner *planner);

/* What has to be written again before each start. */
void cst_plan_etm_restart(struct cst_planner *planner);

/* Their parts for --slower-than. Comparators from `comparator` on, which is even, are free. */
void cst_plan_timing(struct cst_planner *planner, unsigned comparator);
void cst_plan_timing_restart(struct cst_planner *planner);

#endif

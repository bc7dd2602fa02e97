/* The writes that program one CPU's trace unit. Their order matters, above all on Linux 4.9. */
#include "capture/plan/planner.h"

#include <inttypes.h>

#include "capture/plan/resources.h"

enum {
    SYNC_EVERY_KIB = 10,
    SYNC_EVERY_4_KIB = 12,
};

/* Bits of the ETMv4 driver's `mode` */
enum {
    MODE_EXCLUDE = 1 << 0,
    MODE_BRANCH_BROADCAST = 1 << 4,
    MODE_CYCLES = 1 << 5,
    MODE_CONTEXT_ID = 1 << 6,
    MODE_VMID = 1 << 7,
    MODE_TIMESTAMPS = 1 << 11,
    MODE_BUS_TRIGGER = 1 << 19,
    MODE_STALL = 1 << 21,
    MODE_NO_OVERFLOW = 1 << 24,
    MODE_STARTED = 1 << 27,
};

/* And of the ETMv3 driver's */
enum {
    MODE3_CYCLES = 1 << 1,
    MODE3_TIMESTAMPS = 1 << 3,
    MODE3_CONTEXT_ID = 1 << 4,
    MODE3_BRANCH_BROADCAST = 1 << 5,
    MODE3_NO_KERNEL = 1 << 30,
    ACCESS3_EXECUTE = 0x19,
};
#define MODE3_NO_USER 0x80000000U

/* Our use of the resource selectors, but under --slower-than. */
enum {
    COUNTER_0_SELECTOR = 2,
    COUNTER_1_SELECTOR = 3,
    STOP_ON_SELECTOR = 4,
    UNFROZEN_SELECTOR = 5,
    INPUT_SELECTOR = 6,
    OTHER_THREADS_SELECTOR = 7,
    BOTH_COUNTERS = CST_PAIR_OF_SELECTORS | COUNTER_0_SELECTOR / 2,
    FIRST_STOP_ON = CST_PAIR_OF_SELECTORS | STOP_ON_SELECTOR / 2,
};

enum {
    DEFAULT_TIMESTAMP_PERIOD = 4096,
};

static unsigned levels_of(const struct cst_planner *planner, unsigned asked)
{
    unsigned kernel = CST_LEVEL_EL1;

    if (planner->topology->kernel_level != CST_KERNEL_AT_EL1)
        kernel |= CST_LEVEL_EL2;
    return (asked & ~(unsigned)CST_LEVEL_KERNEL) | (asked & CST_LEVEL_KERNEL ? kernel : 0);
}

static void check_abilities(struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    const struct cst_abilities *can = &planner->device->can;
    const char *name = planner->device->name;
    unsigned comparators = 0;
    unsigned barred = request->levels & ~(unsigned)CST_LEVELS_DEFAULT & ~can->levels;

    CST_EACH (filter, request->filters)
        comparators += cst_filter_is_range(filter) ? 2 : 1;
    if (comparators > can->comparators)
        cst_plan_refuse(planner,
                        "the filters need %u address comparators (two for a range, one for a "
                        "point), and %s has %u that this kernel can set; use fewer, or one range "
                        "that covers several",
                        comparators, name, can->comparators);
    if (request->strobe_window && (can->counters < 2 || can->selectors <= COUNTER_1_SELECTOR))
        cst_plan_refuse(planner, "--strobe needs two ETMv4 counters, and %s has %u", name,
                        can->counters);
    if (request->timestamp_period > 0 && (request->strobe_window || !can->counters ||
                                          can->selectors <= COUNTER_0_SELECTOR || !can->timestamps))
        cst_plan_refuse(planner,
                        "--timestamp-period needs timestamps and a counter, and %s has none to "
                        "spare%s",
                        name, request->strobe_window ? " beside --strobe" : "");
    if (request->cycle_threshold && !can->cycles)
        cst_plan_refuse(planner, "--cycles cannot be met: %s does not count cycles", name);
    if (request->branch_broadcast && !can->branch_broadcast)
        cst_plan_refuse(planner, "--branch-broadcast cannot be met: %s lacks it", name);
    if (barred)
        cst_plan_refuse(planner,
                        "--el cannot be met: %s may not trace %sEL%d; its core lacks that level, "
                        "or the board's firmware has not enabled trace of it",
                        name, barred & 7 ? "" : "secure ", __builtin_ctz(barred) % 4);
}

static int compare_addresses(const void *a, const void *b)
{
    return CST_COMPARE((*(const struct cst_filter *const *)a)->first,
                       (*(const struct cst_filter *const *)b)->first);
}

/*
 * The comparators that stop this CPU also raise event 0, for the sinks and the other CPUs. The
 * sequencer then leaves its first state, so that later runs of WHAT add nothing to the trace.
 */
static void plan_stop_on(struct cst_planner *planner, uint32_t comparators)
{
    const struct cst_abilities *can = &planner->device->can;
    bool freezes_all = planner->plan->trigger.freezes_all;
    bool once = can->sequencer_states && can->selectors > UNFROZEN_SELECTOR;

    if (can->selectors <= STOP_ON_SELECTOR)
        return;
    cst_plan_selector(planner, STOP_ON_SELECTOR, CST_SELECT_ADDRESSES | comparators);
    cst_plan_hex(planner, "event", once ? FIRST_STOP_ON : STOP_ON_SELECTOR);
    cst_plan_hex(planner, "event_instren", CST_MARK_STOP);
    if (once) {
        cst_plan_selector(planner, UNFROZEN_SELECTOR, CST_SELECT_STATE_0);
        cst_plan_hex(planner, "seq_idx", 0);
        cst_plan_hex(planner, "seq_event", freezes_all ? INPUT_SELECTOR : STOP_ON_SELECTOR);
    }
    if (freezes_all) {
        cst_plan_selector(planner, INPUT_SELECTOR, CST_SELECT_INPUT_0);
        cst_plan_hex(planner, "event_vinst", UNFROZEN_SELECTOR);
    }
}

static void plan_range(struct cst_planner *planner, const struct cst_filter *filter, unsigned index)
{
    bool is_etm4 = planner->device->kind == CST_DEVICE_ETM4;

    cst_plan_hex(planner, "addr_idx", index);
    if (is_etm4)
        cst_plan_hex(planner, "mode", filter->role == CST_FILTER_EXCLUDE ? MODE_EXCLUDE : 0);
    cst_plan_write(planner, "addr_range", "%#" PRIx64 " %#" PRIx64, filter->first, filter->last);
    if (!is_etm4) {
        cst_plan_hex(planner, "addr_acctype", ACCESS3_EXECUTE);
        cst_plan_hex(planner, "addr_idx", index + 1);
        cst_plan_hex(planner, "addr_acctype", ACCESS3_EXECUTE);
    }
}

/* Ranges take pairs from 0 up. Points follow in address order, as the architecture requires. */
static void plan_filters(struct cst_planner *planner)
{
    CST_LIST(const struct cst_filter *) points = { 0 };
    unsigned index = 0;
    uint32_t stop_on = 0;

    CST_EACH (filter, planner->request->filters) {
        if (filter->timed)
            continue;
        if (!cst_filter_is_range(filter)) {
            CST_APPEND(points, filter);
            continue;
        }
        plan_range(planner, filter, index);
        index += 2;
    }
    CST_SORT(points, compare_addresses);
    CST_EACH (point, points) {
        cst_plan_hex(planner, "addr_idx", index);
        cst_plan_hex(planner, (*point)->role == CST_FILTER_START ? "addr_start" : "addr_stop",
                     (*point)->first);
        if (planner->device->kind == CST_DEVICE_ETM3)
            cst_plan_hex(planner, "addr_acctype", ACCESS3_EXECUTE);
        else if ((*point)->role == CST_FILTER_STOP_ON)
            stop_on |= 1U << index % 16;
        index++;
    }
    if (stop_on)
        plan_stop_on(planner, stop_on);
    if (planner->request->slower_than && planner->device->kind == CST_DEVICE_ETM4)
        cst_plan_timing(planner, index);
    free(points.at);
}

static void plan_counter(struct cst_planner *planner, unsigned index, uint32_t reload,
                         uint32_t control)
{
    cst_plan_selector(planner, COUNTER_0_SELECTOR + index,
                      index ? CST_SELECT_COUNTER_1_AT_ZERO : CST_SELECT_COUNTER_0_AT_ZERO);
    cst_plan_hex(planner, "cntr_idx", index);
    cst_plan_hex(planner, "cntrldvr", reload);
    cst_plan_hex(planner, "cntr_ctrl", control);
}

/* Timestamps flow while a filter hides the instructions, and would flush those that it kept. */
static uint32_t timestamp_period(const struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    const struct cst_abilities *can = &planner->device->can;

    if (request->timestamp_period >= 0)
        return (uint32_t)request->timestamp_period;
    if (request->filters.count || request->strobe_window || !can->timestamps || !can->counters ||
        can->selectors <= COUNTER_0_SELECTOR ||
        !cst_device_has(planner->topology, planner->device, "event_ts"))
        return 0;
    return DEFAULT_TIMESTAMP_PERIOD;
}

static void plan_counters(struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    uint32_t period = timestamp_period(planner);

    if (request->strobe_window) {
        /* Counter 0 measures windows. Counter 1 counts them, and is at zero for one a period. */
        plan_counter(planner, 0, request->strobe_window,
                     CST_COUNTER_RELOADS_ITSELF | CST_EVERY_CYCLE);
        plan_counter(planner, 1, request->strobe_periods - 1,
                     BOTH_COUNTERS << 8 | COUNTER_0_SELECTOR);
        cst_plan_hex(planner, "event_vinst", COUNTER_1_SELECTOR);
    } else if (period) {
        plan_counter(planner, 0, period, CST_COUNTER_RELOADS_ITSELF | CST_EVERY_CYCLE);
        cst_plan_hex(planner, "cntr_val", period);
        cst_plan_hex(planner, "event_ts", COUNTER_0_SELECTOR);
    }
}

void cst_plan_etm_restart(struct cst_planner *planner)
{
    /* Stopping a unit leaves its counters wherever they were. */
    if (planner->device->kind == CST_DEVICE_ETM4 && planner->request->slower_than)
        cst_plan_timing_restart(planner);
    for (unsigned index = 0; index < 2; index++)
        if (planner->device->kind == CST_DEVICE_ETM4 && planner->request->strobe_window) {
            cst_plan_hex(planner, "cntr_idx", index);
            cst_plan_hex(planner, "cntr_val", index ? 0 : planner->request->strobe_window);
        }
}

/* `reset` leaves these as they were, on one kernel or another. */
static void begin_etm4(struct cst_planner *planner, unsigned asked, unsigned sync_period)
{
    unsigned excluded = ~levels_of(planner, asked);
    char secure[8], other[8], sync[16];

    snprintf(secure, sizeof secure, "%#x", excluded >> 4 & 0xf);
    snprintf(other, sizeof other, "%#x", excluded & 7);
    snprintf(sync, sizeof sync, "%#x", sync_period);
    cst_plan_write(planner, "reset", "1");
    cst_plan_offer(planner, "event_vinst", "0x1", false);
    cst_plan_offer(planner, "syncfreq", sync, true);
    cst_plan_offer(planner, "bb_ctrl", "0", true);
    if (asked == CST_LEVELS_DEFAULT) {
        cst_plan_offer(planner, "s_exlevel_vinst", secure, false);
        cst_plan_offer(planner, "ns_exlevel_vinst", other, false);
    } else {
        cst_plan_write(planner, "s_exlevel_vinst", "%s", secure);
        cst_plan_write(planner, "ns_exlevel_vinst", "%s", other);
    }
}

/* On 4.9 a write to `mode` edits the range at an even addr_idx, so that is made odd first. */
static void end_etm4(struct cst_planner *planner, uint32_t mode)
{
    if (planner->device->can.comparators)
        cst_plan_offer(planner, "addr_idx", "0x1", false);
    cst_plan_hex(planner, "mode", mode);
}

static bool has_small_sink(const struct cst_planner *planner)
{
    CST_EACH (route, planner->routes->list)
        if (route->source == planner->device)
            return route->sink->kind != CST_DEVICE_ETR;
    return false;
}

/* Where room is short, cs-capture's own work would take most of it from the workload. */
static void leave_out_own_thread(struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    const struct cst_filter *stop_on = cst_request_stop_on(request);
    /* An interrupt may run a kernel's WHAT in any thread. The others need the same event. */
    bool is_barred = request->strobe_window || request->slower_than ||
                     planner->plan->trigger.freezes_all || (stop_on && !stop_on->in_process);

    if (!request->own_context_id || is_barred || (!request->command && !request->pid) ||
        (!request->max_size && !has_small_sink(planner)) ||
        planner->device->can.selectors <= OTHER_THREADS_SELECTOR ||
        !cst_device_number(planner->topology, planner->device, "numcidc", 0))
        return;
    cst_plan_hex(planner, "ctxid_idx", 0);
    cst_plan_hex(planner, "ctxid_pid", request->own_context_id);
    cst_plan_selector(planner, OTHER_THREADS_SELECTOR, CST_SELECT_CONTEXT_ID_0 | CST_INVERT);
    cst_plan_hex(planner, "event_vinst", OTHER_THREADS_SELECTOR);
}

/*
 * As a power of two. A wrap costs each CPU its trace up to the next sync point, which in a sink on
 * chip is much. And the CPU that ends a flight recording may have been too quiet to send one.
 */
static unsigned sync_period(const struct cst_planner *planner)
{
    unsigned period = has_small_sink(planner) ? SYNC_EVERY_KIB : SYNC_EVERY_4_KIB;

    if (cst_request_stop_on(planner->request) && planner->routes->list.count > 1)
        period -= 2;
    return period;
}

/* A call can be slow with no more instructions than any other, so its cycles are traced. */
static uint32_t cycle_threshold(const struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    bool implied = request->slower_than && planner->device->can.cycles;

    return request->cycle_threshold ? request->cycle_threshold
           : implied                ? CST_DEFAULT_CYCLE_THRESHOLD
                                    : 0;
}

static void plan_etm4(struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    uint32_t mode = MODE_CONTEXT_ID | MODE_TIMESTAMPS, threshold = cycle_threshold(planner);

    mode |= cst_request_count(request, CST_FILTER_START) ? 0 : MODE_STARTED;
    mode |= planner->topology->kernel_level == CST_KERNEL_AT_EL2 ? MODE_VMID : 0;
    mode |= request->branch_broadcast ? MODE_BRANCH_BROADCAST : 0;
    mode |= threshold ? MODE_CYCLES : 0;
    mode |= request->lossless ? MODE_STALL | MODE_NO_OVERFLOW : 0;
    mode |= planner->plan->trigger.by_bus ? MODE_BUS_TRIGGER : 0;
    begin_etm4(planner, request->levels, sync_period(planner));
    if (threshold)
        cst_plan_hex(planner, "cyc_threshold",
                     CST_MAX(threshold, planner->device->can.least_cycle_threshold));
    plan_counters(planner);
    plan_filters(planner);
    leave_out_own_thread(planner);
    end_etm4(planner, mode);
}

/* Returns why the ETMv3 driver cannot do what is asked, or NULL. */
static const char *beyond_etm3(const struct cst_request *request, bool one_level)
{
    if (request->slower_than)
        return "--slower-than; capture with --lossless --cycles instead, and find the call with "
               "\"cs-decode latency\"";
    if (cst_request_count(request, CST_FILTER_STOP_ON))
        return "--stop-on; end the capture with a signal instead";
    if (cst_request_count(request, CST_FILTER_RANGE) &&
        cst_request_count(request, CST_FILTER_EXCLUDE))
        return "--range together with --exclude";
    if (cst_request_count(request, CST_FILTER_STOP) &&
        !cst_request_count(request, CST_FILTER_START))
        return "--stop without --start";
    if (one_level && request->filters.count && !cst_request_count(request, CST_FILTER_RANGE))
        return "--user or --kernel together with --exclude, --start or --stop";
    return NULL;
}

static void plan_etm3(struct cst_planner *planner)
{
    const struct cst_request *request = planner->request;
    bool user = request->levels & CST_LEVEL_USER, kernel = request->levels & CST_LEVELS_WITH_KERNEL;
    const char *beyond = beyond_etm3(request, user != kernel);
    uint32_t mode = MODE3_CONTEXT_ID;

    if (beyond)
        cst_plan_refuse(planner, "%s is an ETMv3 or PTM, whose driver cannot do %s",
                        planner->device->name, beyond);
    mode |= planner->device->can.timestamps ? MODE3_TIMESTAMPS : 0;
    mode |= request->cycle_threshold ? MODE3_CYCLES : 0;
    mode |= request->branch_broadcast ? MODE3_BRANCH_BROADCAST : 0;
    /* A level is itself an include range to this driver. To trace all is to exclude nothing. */
    if (!cst_request_count(request, CST_FILTER_RANGE))
        mode |= user == kernel ? MODE_EXCLUDE : user ? MODE3_NO_KERNEL : MODE3_NO_USER;
    cst_plan_write(planner, "reset", "1");
    cst_plan_hex(planner, "mode", mode);
    plan_filters(planner);
}

void cst_plan_etm(struct cst_planner *planner)
{
    check_abilities(planner);
    (planner->device->kind == CST_DEVICE_ETM4 ? plan_etm4 : plan_etm3)(planner);
}

void cst_plan_etm_base(struct cst_planner *planner)
{
    if (planner->device->kind == CST_DEVICE_ETM4) {
        begin_etm4(planner, CST_LEVELS_DEFAULT, SYNC_EVERY_4_KIB);
        end_etm4(planner, MODE_STARTED);
    } else {
        cst_plan_write(planner, "reset", "1");
        cst_plan_hex(planner, "mode", MODE_EXCLUDE);
    }
}

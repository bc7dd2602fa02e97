/*
 * --slower-than on one trace unit. A call's start reloads the counters, and it is late once they
 * have run down. Trace is on in all of the sequencer's states but the first, to which it is reset.
 */
#include "capture/plan/planner.h"
#include "capture/plan/resources.h"
#include "capture/plan/timing.h"

#define LAST_USER_ADDRESS 0xffffffffffffULL

enum state {
    FROZEN,
    FIRST_STATE,

    RESTING = FIRST_STATE,
    IN_CALL,

    /* Under CST_BY_BODY, where a call's end may pass unseen */
    COUNTING = FIRST_STATE,
    LATE,
    PROVEN_SLOW,
};

enum {
    SECOND_INSTRUCTION = 4,
    EVENTS_NEEDED = 3,
};

/* What the selectors can select, and the next that is free. Pairs have to be taken first. */
struct program {
    struct cst_planner *planner;
    unsigned comparator, selector;
    uint32_t starts, ends, body, user_code, late;
};

/* Events */
struct wiring {
    uint32_t running, counts, reloads;
    uint32_t call, slow, stop;
    uint32_t steps[PROVEN_SLOW]; /* from each state to the next; above that, the step back */
};

/* The counters that time a call, from `first` on. Two count in rounds of the first. */
struct counters {
    unsigned first, count;
    uint32_t reloads[2];
};

static struct counters counters_for(const struct cst_request *request)
{
    uint64_t limit = request->slower_than, rounds = limit / (CST_COUNTER_LIMIT + 1) + 1;

    if (rounds == 1)
        return (struct counters){ request->timestamp_period > 0, 1, { (uint32_t)limit } };
    rounds = CST_MIN(rounds, CST_COUNTER_LIMIT);
    return (struct counters){ request->timestamp_period > 0,
                              2,
                              { (uint32_t)((limit - 1) / rounds), (uint32_t)rounds } };
}

static uint32_t states(unsigned first, unsigned last)
{
    return CST_SELECT_STATES | ((2U << last) - (1U << first)) << 4;
}

/* Returns a bit for each comparator. */
static uint32_t compare_with(struct program *program, const uint64_t *addresses, unsigned count)
{
    uint32_t comparators = 0;

    for (unsigned i = 0; i < count; i++) {
        comparators |= 1U << program->comparator;
        cst_plan_hex(program->planner, "addr_idx", program->comparator++);
        cst_plan_hex(program->planner, "addr_single", addresses[i]);
    }
    return comparators;
}

/* As two single addresses, since the driver makes an addr_range filter the trace. */
static uint32_t range(struct program *program, uint64_t first, uint64_t last)
{
    uint32_t resource = CST_SELECT_RANGES | 1U << program->comparator / 2;

    compare_with(program, (uint64_t[]){ first, last }, 2);
    return resource;
}

static uint32_t when(struct program *program, uint32_t resource)
{
    cst_plan_selector(program->planner, program->selector, resource);
    return program->selector++;
}

static uint32_t when_both(struct program *program, uint32_t one, uint32_t other)
{
    uint32_t first = when(program, one);

    when(program, other);
    return CST_PAIR_OF_SELECTORS | first / 2;
}

static uint32_t member(uint32_t pair, unsigned which)
{
    return 2 * (pair - CST_PAIR_OF_SELECTORS) + which;
}

static struct wiring wire_to_ends(struct program *program, const struct cst_timing *timing)
{
    uint32_t running = states(RESTING, IN_CALL);
    uint32_t in_call = timing->rests ? states(IN_CALL, IN_CALL) : running;
    struct wiring wiring = { .call = when_both(program, program->starts, running) };

    wiring.slow = wiring.stop = when_both(program, program->ends, program->late);
    wiring.running = member(wiring.call, 1);
    wiring.reloads = member(wiring.call, 0); /* when frozen too, so that no more marks are made */
    wiring.counts = timing->user_cycles ? when_both(program, in_call, program->user_code)
                    : timing->rests     ? when(program, in_call)
                                        : wiring.running;
    if (timing->rests)
        wiring.steps[RESTING] = member(wiring.stop, 0) << 8 | wiring.call;
    return wiring;
}

/* A core may match a whole block in one cycle, so the body counts only apart from the entry. */
static struct wiring wire_to_body(struct program *program, const struct cst_timing *timing)
{
    uint32_t not_start = program->starts | CST_INVERT;
    struct wiring wiring = { .call = when_both(program, program->starts,
                                               states(COUNTING, PROVEN_SLOW)) };

    wiring.running = member(wiring.call, 1);
    wiring.steps[COUNTING] = wiring.call << 8 | when_both(program, program->late, not_start);
    wiring.steps[LATE] = when_both(program, program->body, not_start);
    wiring.slow = when_both(program, program->body, program->late);
    wiring.stop =
        when_both(program, program->starts | program->ends, states(PROVEN_SLOW, PROVEN_SLOW));
    /* Also once the call is proven slow, so that its mark is made only once. */
    wiring.reloads = when_both(program, not_start | CST_INVERT_PAIR, states(COUNTING, LATE));
    wiring.counts = timing->user_cycles ? when(program, program->user_code) : CST_EVERY_CYCLE;
    return wiring;
}

static void check_abilities(struct cst_planner *planner, const struct cst_timing *timing,
                            struct counters counters)
{
    const struct cst_device *unit = planner->device;
    uint64_t events =
        (cst_device_number(planner->topology, unit, "trcidr/trcidr0", 0) >> 10 & 3) + 1;

    if (!unit->can.counters || unit->can.sequencer_states <= PROVEN_SLOW || events < EVENTS_NEEDED)
        cst_plan_refuse(planner,
                        "--slower-than needs a counter, a sequencer and three events, "
                        "and %s lacks some; capture with --lossless instead, and find the "
                        "call with \"cs-decode latency\"",
                        unit->name);
    if (counters.first + counters.count > unit->can.counters)
        cst_plan_refuse(planner,
                        "--slower-than needs a counter, and two above 65535 cycles; %s "
                        "has %u%s",
                        unit->name, unit->can.counters,
                        counters.first ? ", of which --timestamp-period takes one" : "");
    if (timing->filter->edges.sought && timing->method == CST_BY_EXITS && !timing->end_count)
        cst_plan_refuse(planner,
                        "--slower-than cannot see where a call of %s ends: %s, and %s has too few "
                        "comparators or selectors that this kernel can set to do without",
                        timing->filter->text,
                        timing->filter->edges.exits.count ? "other options take what it needs"
                        : timing->filter->edges.readable  ? "it has no return"
                                                         : "its code is not A64, or cannot be read",
                        unit->name);
}

static void plan_wiring(struct cst_planner *planner, const struct wiring *wiring,
                        struct counters counters)
{
    for (unsigned i = 0; i < counters.count; i++) {
        uint32_t counts = counters.count == 1 ? wiring->counts
                          : i                 ? CST_COUNTER_IS_CHAINED
                                              : CST_COUNTER_RELOADS_ITSELF | wiring->counts;

        cst_plan_hex(planner, "cntr_idx", counters.first + i);
        cst_plan_hex(planner, "cntrldvr", counters.reloads[i]);
        cst_plan_hex(planner, "cntr_ctrl", wiring->reloads << 8 | counts);
    }
    for (unsigned state = FIRST_STATE; state < PROVEN_SLOW; state++)
        if (wiring->steps[state]) {
            cst_plan_hex(planner, "seq_idx", state);
            cst_plan_hex(planner, "seq_event", wiring->steps[state]);
        }
    cst_plan_hex(planner, "event_vinst", wiring->running);
    cst_plan_hex(planner, "event", wiring->slow << 16 | wiring->call << 8 | wiring->stop);
    cst_plan_hex(planner, "event_instren", CST_MARK_STOP | CST_MARK_CALL | CST_MARK_SLOW);
}

void cst_plan_timing(struct cst_planner *planner, unsigned comparator)
{
    bool freezes_all = planner->plan->trigger.freezes_all;
    struct cst_timing timing = cst_timing_choose(planner->request, planner->routes, freezes_all);
    struct counters counters = counters_for(planner->request);
    struct program program = { planner, comparator, .selector = counters.first ? 4 : 2 };
    const struct cst_filter *filter = timing.filter;

    check_abilities(planner, &timing, counters);
    if (timing.user_cycles)
        program.user_code = range(&program, 0, LAST_USER_ADDRESS);
    if (timing.method == CST_BY_BODY)
        program.body = range(&program, filter->first + SECOND_INSTRUCTION,
                             CST_MAX(filter->last, filter->first + SECOND_INSTRUCTION));
    program.starts =
        CST_SELECT_ADDRESSES | compare_with(&program, timing.starts, timing.start_count);
    program.ends = CST_SELECT_ADDRESSES | compare_with(&program, timing.ends, timing.end_count);
    program.late = counters.first + counters.count == 1 ? CST_SELECT_COUNTER_0_AT_ZERO
                                                        : CST_SELECT_COUNTER_1_AT_ZERO;

    struct wiring wiring =
        (timing.method == CST_BY_BODY ? wire_to_body : wire_to_ends)(&program, &timing);

    plan_wiring(planner, &wiring, counters);
    /* A CTI also returns a unit's own signal to it. */
    cst_plan_hex(planner, "seq_reset_event",
                 freezes_all ? when(&program, CST_SELECT_INPUT_0) : wiring.stop);
}

void cst_plan_timing_restart(struct cst_planner *planner)
{
    struct counters counters = counters_for(planner->request);

    cst_plan_hex(planner, "seq_state", FIRST_STATE);
    for (unsigned i = 0; i < counters.count; i++) {
        cst_plan_hex(planner, "cntr_idx", counters.first + i);
        cst_plan_hex(planner, "cntr_val", counters.reloads[i]);
    }
}

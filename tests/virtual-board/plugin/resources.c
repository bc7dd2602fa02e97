#include "resources.h"

#include "common/memory.h"
#include "packets.h"

enum {
    CONFIGR = 0x010,
    EVENTCTL0R = 0x020,
    TSCTLR = 0x030,
    BBCTLR = 0x03c,
    VICTLR = 0x080,
    VIIECTLR = 0x084,
    VISSCTLR = 0x088,
    SEQEVR = 0x100,
    SEQRSTEVR = 0x118,
    SEQSTR = 0x11c,
    EXTINSELR = 0x120,
    CNTRLDVR = 0x140,
    CNTCTLR = 0x150,
    CNTVR = 0x160,
    RSCTLR = 0x200,
    SSCCR = 0x280,
    SSCSR = 0x2a0,
    ACVR = 0x400,
    ACATR = 0x480,
    CIDCVR = 0x600,
    VMIDCVR = 0x640,
    CIDCCTLR = 0x680,
};

enum {
    COMPARATORS = 8,
    COUNTERS = 2,
    SELECTORS = 16,
    LAST_STATE = 3,
    INPUTS = 4,
    EVENTS = 4
};

enum {
    STARTED = BIT(9),
    SELF_RELOAD = BIT(16),
    CHAINED = BIT(17),
    BROADCAST_INCLUDES = BIT(8)
};

enum {
    INVERT = BIT(20),
    INVERT_PAIR = BIT(21),
    IS_PAIR = BIT(7),
    REARM = BIT(24)
};
#define SHOT_FIRED BIT(31)

enum group {
    EXTERNAL_INPUTS = 0,
    COUNTERS_AND_STATES = 2,
    SINGLE_SHOTS = 3,
    ADDRESSES = 4,
    RANGES = 5,
    CONTEXT_ID = 6,
    VMID = 7,
    GROUPS = 16,
};

/* The resources that are active in one cycle. */
struct cycle {
    struct device *unit;
    uint32_t active[GROUPS];
};

static bool selected(const struct cycle *cycle, unsigned selector)
{
    uint32_t control = REG(cycle->unit, RSCTLR + 4 * selector);

    if (selector < 2)
        return selector == 1;
    return !!(cycle->active[control >> 16 & 0xf] & control & 0xffff) != !!(control & INVERT);
}

/* The low byte of `event` names a selector, or a pair of them. */
static bool occurs(const struct cycle *cycle, uint32_t event)
{
    unsigned first = 2 * (event & 0xf);

    if (!(event & IS_PAIR))
        return selected(cycle, event & 0x1f);
    return (selected(cycle, first) && selected(cycle, first + 1)) !=
           !!(REG(cycle->unit, RSCTLR + 4 * first) & INVERT_PAIR);
}

static bool context_id_matches(const struct device *unit, uint32_t id)
{
    uint32_t differs = id ^ REG(unit, CIDCVR);

    for (unsigned byte = 0; byte < 4; byte++)
        if (REG(unit, CIDCCTLR) & BIT(byte))
            differs &= ~(0xffU << 8 * byte);
    return differs == 0;
}

static bool comparator_applies(const struct cycle *cycle, unsigned comparator, unsigned level)
{
    enum {
        DATA_ADDRESS = 3,
        NEEDS_CONTEXT_ID = BIT(2),
        NEEDS_VMID = BIT(3),
        NON_SECURE = 12
    };
    uint32_t access = REG(cycle->unit, ACATR + 8 * comparator);

    return !(access & (DATA_ADDRESS | BIT(NON_SECURE + level))) &&
           (!(access & NEEDS_CONTEXT_ID) || cycle->active[CONTEXT_ID]) &&
           (!(access & NEEDS_VMID) || cycle->active[VMID]);
}

static void compare(struct cycle *cycle, uint64_t address, struct context context)
{
    const struct device *unit = cycle->unit;
    struct traced_context seen = trace_context(context, REG(unit, CONFIGR));

    cycle->active[CONTEXT_ID] = context_id_matches(unit, seen.id);
    cycle->active[VMID] = REG(unit, VMIDCVR) == seen.vmid;
    for (unsigned i = 0; i < COMPARATORS; i++) {
        uint64_t value = REG64(unit, ACVR + 8 * i);

        if (address < value || !comparator_applies(cycle, i, context.level))
            continue;
        if (address == value)
            cycle->active[ADDRESSES] |= BIT(i);
        if (i % 2 == 0 && address <= REG64(unit, ACVR + 8 * (i + 1)))
            cycle->active[RANGES] |= BIT(i / 2);
    }
}

/* The resources that follow from the comparators' results and from the unit's state. */
static void derive(struct cycle *cycle)
{
    const struct device *unit = cycle->unit;
    uint32_t shot = REG(unit, SSCCR);

    cycle->active[SINGLE_SHOTS] =
        (shot & REARM || !(REG(unit, SSCSR) & SHOT_FIRED)) &&
        (cycle->active[ADDRESSES] & shot || cycle->active[RANGES] & shot >> 16);
    cycle->active[COUNTERS_AND_STATES] = BIT(4 + (REG(unit, SEQSTR) & LAST_STATE));
    for (unsigned i = 0; i < COUNTERS; i++) {
        uint32_t control = REG(unit, CNTCTLR + 4 * i);

        /* A counter that reloads itself is at zero only in the cycle in which it does. */
        if (REG(unit, CNTVR + 4 * i) == 0 && (!(control & SELF_RELOAD) || occurs(cycle, control)))
            cycle->active[COUNTERS_AND_STATES] |= BIT(i);
    }
}

static struct cycle observe(struct device *unit, uint64_t address, struct context context,
                            unsigned inputs)
{
    struct cycle cycle = { .unit = unit };

    compare(&cycle, address, context);
    for (unsigned i = 0; inputs && i < INPUTS; i++) {
        unsigned input = REG(unit, EXTINSELR) >> 8 * i & 0xff;

        if (input < INPUTS && inputs & BIT(input))
            cycle.active[EXTERNAL_INPUTS] |= BIT(i);
    }
    derive(&cycle);
    return cycle;
}

/* The instruction at a start point or a stop point is itself traced. */
static bool views(const struct cycle *cycle, unsigned level)
{
    enum {
        NON_SECURE = 20
    };
    uint32_t control = REG(cycle->unit, VICTLR), ranges = cycle->active[RANGES];
    uint32_t include = REG(cycle->unit, VIIECTLR) & 0xff;
    uint32_t exclude = REG(cycle->unit, VIIECTLR) >> 16;
    bool started = control & STARTED || cycle->active[ADDRESSES] & REG(cycle->unit, VISSCTLR);
    bool allowed = REG(cycle->unit, AUTHSTATUS) & BIT(2); /* NSNID, which firmware sets */

    return allowed && started && !(control & BIT(NON_SECURE + level)) && occurs(cycle, control) &&
           (!include || ranges & include) && !(ranges & exclude);
}

static struct verdict judge(const struct cycle *cycle, unsigned level)
{
    uint32_t region = REG(cycle->unit, BBCTLR);
    struct verdict verdict = {
        .view = views(cycle, level),
        .broadcast = !!(cycle->active[RANGES] & region) == !!(region & BROADCAST_INCLUDES),
        .timestamp = occurs(cycle, REG(cycle->unit, TSCTLR)),
    };

    for (unsigned i = 0; i < EVENTS; i++)
        if (occurs(cycle, REG(cycle->unit, EVENTCTL0R) >> 8 * i))
            verdict.events |= (uint8_t)BIT(i);
    return verdict;
}

static void change(struct resources *resources, unsigned offset, uint32_t value)
{
    if (REG(resources->unit, offset) != value)
        resources->steady_cycles = 0;
    REG(resources->unit, offset) = value;
}

static void clock_counters(struct resources *resources, const struct cycle *cycle)
{
    struct device *unit = resources->unit;
    bool carry = false;

    resources->counting = 0;
    for (unsigned i = 0; i < COUNTERS; i++) {
        uint32_t control = REG(unit, CNTCTLR + 4 * i), *value = &REG(unit, CNTVR + 4 * i);
        bool counts = occurs(cycle, control) || (control & CHAINED && carry);

        carry = occurs(cycle, control >> 8) || (control & SELF_RELOAD && counts && *value == 0);
        if (carry) {
            change(resources, CNTVR + 4 * i, REG(unit, CNTRLDVR + 4 * i) & 0xffff);
        } else if (counts && *value) {
            --*value;
            resources->counting |= BIT(i);
            resources->steady_cycles = CST_MIN(resources->steady_cycles, *value);
        }
    }
}

/* A reset outranks a step forward, which outranks a step back. */
static uint32_t next_state(const struct cycle *cycle)
{
    uint32_t from = REG(cycle->unit, SEQSTR) & LAST_STATE, state = from;

    if (occurs(cycle, REG(cycle->unit, SEQRSTEVR)))
        return 0;
    while (state < LAST_STATE && occurs(cycle, REG(cycle->unit, SEQEVR + 4 * state)))
        state++;
    while (state <= from && state > 0) {
        uint32_t events = REG(cycle->unit, SEQEVR + 4 * (state - 1));

        if (!occurs(cycle, events >> 8) || occurs(cycle, events))
            break;
        state--;
    }
    return state;
}

static void clock_state(struct resources *resources, const struct cycle *cycle)
{
    const struct device *unit = resources->unit;

    clock_counters(resources, cycle);
    change(resources, SEQSTR, next_state(cycle));
    if (cycle->active[SINGLE_SHOTS])
        change(resources, SSCSR, REG(unit, SSCSR) | SHOT_FIRED);
    if (cycle->active[ADDRESSES] & REG(unit, VISSCTLR) >> 16)
        change(resources, VICTLR, REG(unit, VICTLR) & ~(uint32_t)STARTED);
    else if (cycle->active[ADDRESSES] & REG(unit, VISSCTLR))
        change(resources, VICTLR, REG(unit, VICTLR) | STARTED);
}

/* The addresses around `address` that no comparator tells from it. */
static void find_steady_addresses(struct resources *resources, uint64_t address)
{
    resources->lowest = 0;
    resources->highest = UINT64_MAX;
    for (unsigned i = 0; i < COMPARATORS; i++) {
        uint64_t edge = REG64(resources->unit, ACVR + 8 * i);

        if (!(resources->comparators_in_use & BIT(i)))
            continue;
        if (edge <= address)
            resources->lowest = CST_MAX(resources->lowest, edge + (edge < address));
        if (edge >= address)
            resources->highest = CST_MIN(resources->highest, edge - (edge > address));
    }
}

static void clock_instruction(struct resources *resources, uint64_t address, unsigned cycles,
                              struct context context)
{
    unsigned inputs = atomic_load(&resources->inputs) ? atomic_exchange(&resources->inputs, 0) : 0;
    struct cycle cycle = observe(resources->unit, address, context, inputs);

    resources->verdict = judge(&cycle, context.level);
    resources->context = context;
    resources->steady_cycles = inputs || cycle.active[ADDRESSES] ? 0 : UINT64_MAX;
    clock_state(resources, &cycle);
    cycle.active[ADDRESSES] = cycle.active[EXTERNAL_INPUTS] = 0;
    while (--cycles) {
        derive(&cycle);

        struct verdict later = judge(&cycle, context.level);

        resources->verdict.timestamp |= later.timestamp;
        resources->verdict.events |= later.events;
        clock_state(resources, &cycle);
    }
    find_steady_addresses(resources, address);
}

static unsigned cycles_of(const struct instruction *code, unsigned count)
{
    return (unsigned)(code[count].cycles - code->cycles);
}

unsigned resources_advance(struct resources *resources, const struct run *run, unsigned first)
{
    const struct instruction *code = run->code + first;
    uint64_t address = address_in(run, first) & ~THUMB;

    if (cycles_of(code, 1) > resources->steady_cycles || address < resources->lowest ||
        address > resources->highest || !same_context(run->context, resources->context) ||
        atomic_load(&resources->inputs)) {
        clock_instruction(resources, address, cycles_of(code, 1), run->context);
        return 1;
    }

    unsigned count = (unsigned)CST_MIN(run->count - first, (resources->highest - address) / 4 + 1);

    while (cycles_of(code, count) > resources->steady_cycles)
        count--;
    resources->steady_cycles -= cycles_of(code, count);
    for (unsigned i = 0; i < COUNTERS; i++)
        if (resources->counting & BIT(i))
            REG(resources->unit, CNTVR + 4 * i) -= cycles_of(code, count);
    return count;
}

bool resources_would_view(const struct resources *resources, uint64_t address,
                          struct context context)
{
    struct cycle cycle = observe(resources->unit, address, context, 0);

    return views(&cycle, context.level);
}

static unsigned comparators_in_use(const struct device *unit)
{
    uint32_t singles = REG(unit, VISSCTLR) | REG(unit, VISSCTLR) >> 16 | REG(unit, SSCCR);
    uint32_t pairs = REG(unit, VIIECTLR) | REG(unit, VIIECTLR) >> 16 | REG(unit, SSCCR) >> 16 |
                     REG(unit, BBCTLR);

    for (unsigned i = 2; i < SELECTORS; i++) {
        uint32_t control = REG(unit, RSCTLR + 4 * i);

        singles |= (control >> 16 & 0xf) == ADDRESSES ? control : 0;
        pairs |= (control >> 16 & 0xf) == RANGES ? control : 0;
    }
    for (unsigned i = 0; i < COMPARATORS / 2; i++)
        singles |= pairs & BIT(i) ? 3U << 2 * i : 0;
    return singles;
}

void resources_start(struct resources *resources, struct device *unit)
{
    resources->unit = unit;
    resources->comparators_in_use = comparators_in_use(unit);
    resources->steady_cycles = 0;
    resources->verdict = (struct verdict){ 0 };
    atomic_store(&resources->inputs, 0);
}

#include "etm.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "cores.h"
#include "packets.h"
#include "qemu.h"
#include "resources.h"
#include "timestamp.h"

enum {
    PRGCTLR = 0x004,
    STATR = 0x00c,
    CONFIGR = 0x010,
    EVENTCTL1R = 0x024,
    SYNCPR = 0x034,
    CCCTLR = 0x038,
    TRACEIDR = 0x040,
    IDR0 = 0x1e0,
    IDR2 = 0x1e8,
    IDR3 = 0x1ec,
    OSLSR = 0x304,
    PDSR = 0x314,
    MANAGEMENT = 0xf00,
};

enum {
    STATR_IDLE = 3,
    CAN_STALL = BIT(26) | BIT(27),
    TRIGGER_ON_EVENT_0 = BIT(11),
    EVENTS = 4,
    RETURN_STACK_DEPTH = 8
};

/* perf asks for a timestamp every other cycle. The architecture lets a trace unit delay them. */
enum {
    CYCLES_BETWEEN_REQUESTED_TIMESTAMPS = 64
};

/* Under settings.overflow: bytes of trace between overflows, and instructions that one loses. */
enum {
    FEWEST_BYTES_BETWEEN_OVERFLOWS = 1000,
    MOST_BYTES_BETWEEN_OVERFLOWS = 6000,
    MOST_LOST_INSTRUCTIONS = 500
};

/* The parts of a periodic sync. Under settings.quirks, a waypoint passes between each two. */
enum sync_step {
    SYNCED,
    TRACE_INFO_DUE,
    CONTEXT_DUE
};

/* What a decoder must be told before the next instruction. */
enum owed {
    NOTHING,
    ADDRESS_UNLESS_PREDICTED,
    ADDRESS,
    ADDRESS_WITH_CONTEXT
};

struct etm {
    struct device *device;
    struct resources resources;
    struct packets packets;
    bool enabled;
    bool viewing;    /* the last instruction or exception was traced */
    bool unreported; /* instructions were traced that no packet has yet implied */
    bool time_owed, time_requested, cycles_known;
    enum owed owed;
    enum sync_step sync_step;
    struct traced_context context; /* as last sent */
    uint64_t next_overflow;        /* in bytes sent */
    unsigned still_to_lose, seed;  /* instructions */
    bool overflowed;
    uint64_t clock, last_cycle_count, last_timestamp;
    uint8_t events, unsignalled; /* those that are active; those that have yet to leave the unit */
    uint64_t returns[RETURN_STACK_DEPTH]; /* the newest first */
    unsigned return_count;
};

static struct etm *units[MAX_CPUS];
static atomic_uint enabled_units;

struct etm *etm_of_cpu(unsigned cpu)
{
    return units[cpu];
}

bool etm_is_enabled(const struct etm *etm)
{
    return etm->enabled;
}

bool etm_any_enabled(void)
{
    return atomic_load(&enabled_units) != 0;
}

static void push_return(struct etm *etm, uint64_t address)
{
    memmove(etm->returns + 1, etm->returns, sizeof etm->returns - sizeof *etm->returns);
    etm->returns[0] = address;
    etm->return_count = CST_MIN(etm->return_count + 1, RETURN_STACK_DEPTH);
}

static bool pop_return(struct etm *etm, uint64_t address)
{
    if (!etm->return_count || etm->returns[0] != address)
        return false;
    memmove(etm->returns, etm->returns + 1, sizeof etm->returns - sizeof *etm->returns);
    etm->return_count--;
    return true;
}

static void send_time(struct etm *etm)
{
    if (etm->packets.options & TIMESTAMPS)
        packet_timestamp(&etm->packets, timestamp_now(),
                         etm->cycles_known ? (uint32_t)(etm->clock - etm->last_cycle_count) : 0);
    etm->time_owed = etm->time_requested = false;
    etm->last_timestamp = etm->clock;
}

static void count_cycles(struct etm *etm)
{
    uint32_t cycles = (uint32_t)(etm->clock - etm->last_cycle_count);

    if (!(etm->packets.options & CYCLE_COUNTS))
        return;
    if (!etm->cycles_known)
        packet_unknown_cycles(&etm->packets);
    else if (cycles >= etm->packets.cycle_threshold)
        packet_cycles(&etm->packets, cycles);
    else
        return;
    etm->cycles_known = true;
    etm->last_cycle_count = etm->clock;
}

static void send_position(struct etm *etm, uint64_t address, struct context context)
{
    struct traced_context traced = trace_context(context, etm->packets.options);

    if (!(etm->packets.options & CONTEXT_IDS))
        traced.id = 0;
    if (!(etm->packets.options & VMIDS))
        traced.vmid = 0;
    if (etm->owed == ADDRESS_WITH_CONTEXT || memcmp(&traced, &etm->context, sizeof traced) != 0)
        packet_address_with_context(&etm->packets, address, traced);
    else if (etm->owed == ADDRESS || (etm->owed != NOTHING && !pop_return(etm, address)))
        packet_address(&etm->packets, address);
    etm->context = traced;
    etm->owed = NOTHING;
}

/* After Trace Info or Trace On, a decoder knows nothing. */
static void start_afresh(struct etm *etm)
{
    etm->owed = ADDRESS_WITH_CONTEXT;
    etm->time_owed = true;
    etm->return_count = 0;
}

static void sync_at_once(struct etm *etm)
{
    packet_async(&etm->packets);
    packet_trace_info(&etm->packets);
    start_afresh(etm);
    etm->sync_step = SYNCED;
}

static void sync_if_due(struct etm *etm, uint64_t address, struct context context)
{
    unsigned period = REG(etm->device, SYNCPR) & 0x1f;
    bool due = period && etm->packets.since_sync >> period;

    if (etm->sync_step == CONTEXT_DUE) {
        start_afresh(etm);
        etm->sync_step = SYNCED;
    } else if (etm->sync_step == TRACE_INFO_DUE) {
        if (etm->viewing)
            send_position(etm, address, context);
        packet_trace_info(&etm->packets);
        etm->return_count = 0;
        etm->sync_step = etm->viewing ? CONTEXT_DUE : SYNCED;
    } else if (due && settings.quirks && etm->viewing) {
        packet_async(&etm->packets);
        etm->sync_step = TRACE_INFO_DUE;
    } else if (due) {
        if (etm->viewing)
            send_position(etm, address, context);
        sync_at_once(etm);
    }
}

static unsigned random_between(struct etm *etm, unsigned least, unsigned most)
{
    return least + (unsigned)rand_r(&etm->seed) % (most - least);
}

static void plan_overflow(struct etm *etm)
{
    etm->next_overflow = etm->packets.sent + random_between(etm, FEWEST_BYTES_BETWEEN_OVERFLOWS,
                                                            MOST_BYTES_BETWEEN_OVERFLOWS);
}

/* Whether instructions that would begin to be traced now are lost instead. */
static bool overflows(struct etm *etm, unsigned instructions)
{
    if (!etm->still_to_lose && settings.overflow && etm->packets.sent >= etm->next_overflow) {
        packet_overflow(&etm->packets);
        etm->still_to_lose = random_between(etm, 1, MOST_LOST_INSTRUCTIONS);
        etm->overflowed = true;
        plan_overflow(etm);
    }
    if (!etm->still_to_lose)
        return false;
    etm->still_to_lose -= CST_MIN(etm->still_to_lose, instructions);
    return true;
}

/* Tracing starts at `address`, or goes on there after a waypoint or an exception. */
static void arrive(struct etm *etm, uint64_t address, struct context context)
{
    if (etm->overflowed)
        sync_at_once(etm);
    etm->overflowed = false;
    sync_if_due(etm, address, context);
    if (!etm->viewing) {
        packet_trace_on(&etm->packets);
        start_afresh(etm);
        etm->viewing = true;
        etm->cycles_known = false;
    }
    send_position(etm, address, context);
    if (etm->time_owed || (etm->time_requested &&
                           etm->clock - etm->last_timestamp >= CYCLES_BETWEEN_REQUESTED_TIMESTAMPS))
        send_time(etm);
}

void etm_lose_sight(struct etm *etm)
{
    if (etm->viewing)
        packets_flush(&etm->packets);
    etm->viewing = etm->unreported = false;
}

static void pass_waypoint(struct etm *etm, const struct run *run)
{
    enum waypoint kind = run->last;
    bool broadcast = etm->packets.options & BRANCH_BROADCAST && etm->resources.verdict.broadcast;

    packet_atom(&etm->packets, kind != BRANCH_NOT_TAKEN);
    count_cycles(etm);
    if (kind == EXCEPTION_RETURN)
        packet_exception_return(&etm->packets);
    if (kind == EXCEPTION_RETURN || kind == BARRIER)
        etm->time_owed = true;
    if (kind == BRANCH_NOT_TAKEN || kind == BARRIER)
        return;
    if (broadcast || kind == EXCEPTION_RETURN || kind == INDIRECT_CALL)
        etm->owed = ADDRESS;
    else if (kind == INDIRECT_BRANCH)
        etm->owed = ADDRESS_UNLESS_PREDICTED;
    if (broadcast)
        etm->return_count = 0;
    else if (etm->packets.options & RETURN_STACK && (kind == CALL || kind == INDIRECT_CALL))
        push_return(etm, address_in(run, run->count));
}

static void raise_events(struct etm *etm, uint8_t events)
{
    unsigned rising = events & ~etm->events & 0xfU;
    unsigned traced = rising & REG(etm->device, EVENTCTL1R);

    etm->events = events;
    etm->unsignalled |= (uint8_t)rising;
    if (traced)
        packet_events(&etm->packets, traced);
}

/*
 * A real core ends its block long before software can see a trigger, and a sink's flush empties the
 * trace unit. Here the host may hold up this thread at any point, so the block's trace goes first.
 */
static void signal_events(struct etm *etm)
{
    unsigned events = etm->unsignalled;

    if (!events || etm->unreported)
        return;
    etm->unsignalled = 0;
    packets_flush(&etm->packets);
    if (events & 1 && REG(etm->device, EVENTCTL1R) & TRIGGER_ON_EVENT_0)
        device_send(etm->device, 0, TRIGGER_ID, (struct bytes){ &etm->packets.id, 1 });
    for (unsigned i = 0; i < EVENTS; i++)
        if (events & BIT(i))
            device_signal(etm->device, i);
}

unsigned etm_execute(struct etm *etm, const struct run *run)
{
    const struct verdict *verdict = &etm->resources.verdict;
    unsigned untraced = 0;

    if (!etm->enabled)
        return run->count;
    for (unsigned done = 0, step; done < run->count; done += step) {
        uint64_t address = address_in(run, done);

        step = resources_advance(&etm->resources, run, done);
        if (!etm->unreported && verdict->view && !overflows(etm, step)) {
            arrive(etm, address, run->context);
            etm->unreported = true;
        } else if (!etm->unreported) {
            etm_lose_sight(etm);
            untraced += step;
        }
        etm->clock += (unsigned)(run->code[done + step].cycles - run->code[done].cycles);
        etm->time_requested |= verdict->timestamp;
        if (verdict->events != etm->events)
            raise_events(etm, verdict->events);
    }
    if (etm->unreported && run->last != NO_WAYPOINT) {
        etm->unreported = false;
        pass_waypoint(etm, run);
    }
    signal_events(etm);
    return untraced;
}

void etm_take_exception(struct etm *etm, enum exception type, uint64_t return_address,
                        struct context context)
{
    if (!etm->enabled || etm->still_to_lose)
        return;
    if (!etm->viewing && !resources_would_view(&etm->resources, return_address & ~THUMB, context))
        return;
    if (!etm->unreported)
        arrive(etm, return_address, context);
    packet_exception(&etm->packets, type, return_address);
    count_cycles(etm);
    send_time(etm);
    etm->unreported = false;
    etm->owed = ADDRESS;
    signal_events(etm);
}

static void enable(struct etm *etm)
{
    struct device *device = etm->device;

    etm->packets = (struct packets){
        .source = device,
        .id = REG(device, TRACEIDR) & 0x7f,
        .options = REG(device, CONFIGR),
        .cycle_threshold = REG(device, CCCTLR) & 0xfff,
        .vmid_bytes = REG(device, IDR2) >> 10 & 0x1f,
    };
    etm->events = etm->unsignalled = 0;
    etm->still_to_lose = 0;
    etm->overflowed = false;
    plan_overflow(etm);
    resources_start(&etm->resources, device);
    sync_at_once(etm);
}

static void set_enabled(struct etm *etm, bool enabled)
{
    if (etm->enabled == enabled)
        return;
    etm->enabled = enabled;
    atomic_fetch_xor(&enabled_units, BIT(etm->device->parameter));
    REG(etm->device, STATR) = enabled ? 0 : STATR_IDLE;
    if (enabled)
        enable(etm);
    else
        etm_lose_sight(etm);
}

static void etm_written(struct device *device, unsigned offset, uint32_t before)
{
    (void)before;
    if (offset == PRGCTLR)
        set_enabled(device->state, REG(device, PRGCTLR) & 1);
}

static void etm_trigger(struct device *device, unsigned input)
{
    struct etm *etm = device->state;

    atomic_fetch_or(&etm->resources.inputs, BIT(input));
}

static void reset_registers(struct device *device)
{
    const struct core *core = core_of(device->peripheral_id);

    memset(device->registers, 0, MANAGEMENT);
    memcpy(&REG(device, IDR0), core->ids, sizeof core->ids);
    if (settings.overflow)
        REG(device, IDR3) &= ~(uint32_t)CAN_STALL;
    REG(device, DEVARCH) = core->architecture;
    REG(device, AUTHSTATUS) = 0xcc;
    REG(device, OSLSR) = 8;
    REG(device, PDSR) = 1;
    REG(device, STATR) = STATR_IDLE;
    device->claims = 0;
}

void etm_power_down(struct etm *etm)
{
    struct device *device = etm->device;

    devices_lock();
    device->faults = settings.power_down;
    reset_registers(device);
    set_enabled(etm, false);
    devices_unlock();
}

void etm_power_up(struct etm *etm)
{
    etm->device->faults = false;
}

static void etm_reset(struct device *device)
{
    struct etm *etm = g_malloc0(sizeof *etm);

    etm->device = device;
    etm->seed = (unsigned)device->parameter;
    device->state = units[device->parameter % MAX_CPUS] = etm;
    reset_registers(device);
}

const struct model etm_model = {
    .name = "etm",
    .type = 0x13,
    .reset = etm_reset,
    .written = etm_written,
    .trigger = etm_trigger,
};

/* It probes like any other, but never leaves its idle state. */
const struct model dead_etm_model = { .name = "dead-etm", .type = 0x13, .reset = etm_reset };

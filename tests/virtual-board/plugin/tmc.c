/* The Trace Memory Controller, built as an ETB, an ETF or an ETR. */
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "formatter.h"
#include "qemu.h"

enum {
    RSZ = 0x004,
    STS = 0x00c,
    RRD = 0x010,
    RRP = 0x014,
    RWP = 0x018,
    TRG = 0x01c,
    CTL = 0x020,
    MODE = 0x028,
    RRPHI = 0x038,
    RWPHI = 0x03c,
    AXICTL = 0x110,
    DBA = 0x118,
    FFSR = 0x300,
    FFCR = 0x304,
};

enum {
    STS_FULL = BIT(0),
    STS_TRIGGERED = BIT(1),
    STS_READY = BIT(2) | BIT(3),
    STS_EMPTY = BIT(4)
};

enum {
    MODE_HARDWARE_FIFO = 2,
    AXICTL_SCATTER_GATHER = BIT(7),
    FFSR_STOPPED = BIT(1)
};

enum {
    MARK_TRIGGERS = BIT(1),
    FLUSH_ON_FLUSHIN = BIT(4),
    FLUSH_ON_TRIGGER = BIT(5),
    FLUSH_NOW = BIT(6),
    MARK_ON_TRIGIN = BIT(8),
    STOP_ON_FLUSH = BIT(12),
    STOP_ON_TRIGGER = BIT(13),
};

enum {
    OUT_FULL,
    OUT_COMPLETE
};

enum {
    IN_FLUSH,
    IN_TRIGGER
};

enum {
    PAGE = 4096,
    LINK_ENTRY = 3
};

struct tmc {
    struct formatter formatter;
    uint8_t *ram;                  /* NULL in an ETR, which writes to the guest's memory */
    uint64_t *pages;               /* under scatter-gather, the address of each page */
    uint64_t size, reader, writer; /* in bytes */
    uint64_t words_to_trigger;
    bool running, full, empty, counting, triggered;
};

static uint64_t pointer(const struct device *device, uint64_t offset)
{
    const struct tmc *tmc = device->state;

    if (tmc->ram)
        return offset;
    return tmc->pages ? tmc->pages[offset / PAGE] + offset % PAGE : REG64(device, DBA) + offset;
}

static void store_frame(struct device *device)
{
    struct tmc *tmc = device->state;
    uint8_t frame[FRAME_SIZE];
    bool was_full = tmc->full;

    formatter_take(&tmc->formatter, frame);
    if (tmc->ram)
        memcpy(tmc->ram + tmc->writer, frame, FRAME_SIZE);
    else
        cpu_physical_memory_rw(pointer(device, tmc->writer), frame, FRAME_SIZE, true);
    tmc->empty = false;
    tmc->writer += FRAME_SIZE;
    if (tmc->writer >= tmc->size) {
        tmc->writer = 0;
        tmc->full = true;
    }
    if (tmc->full)
        tmc->reader = tmc->writer;
    tmc->words_to_trigger -= tmc->words_to_trigger < 4 ? tmc->words_to_trigger : 4;
    if (tmc->full && !was_full)
        device_signal(device, OUT_FULL);
}

static void flush(struct device *device, bool then_stop)
{
    struct tmc *tmc = device->state;

    while (tmc->running && tmc->formatter.queued)
        store_frame(device);
    if (tmc->running && (then_stop || REG(device, FFCR) & STOP_ON_FLUSH)) {
        tmc->running = false;
        device_signal(device, OUT_COMPLETE);
    }
}

/* The trigger event comes TRG words after the trigger. */
static void check_trigger_event(struct device *device)
{
    struct tmc *tmc = device->state;

    if (!tmc->counting || tmc->words_to_trigger || tmc->triggered)
        return;
    tmc->triggered = true;
    if (REG(device, FFCR) & (FLUSH_ON_TRIGGER | STOP_ON_TRIGGER))
        flush(device, REG(device, FFCR) & STOP_ON_TRIGGER);
}

static void store(struct device *device, uint8_t id, uint8_t byte)
{
    struct tmc *tmc = device->state;

    if (tmc->running && formatter_add(&tmc->formatter, id, byte)) {
        store_frame(device);
        check_trigger_event(device);
    }
}

static void count_down_to_trigger_event(struct device *device)
{
    struct tmc *tmc = device->state;

    if (tmc->counting)
        return;
    tmc->counting = true;
    tmc->words_to_trigger = REG(device, TRG);
    check_trigger_event(device);
}

static bool forwards(const struct device *device)
{
    return device->model == &etf_model && REG(device, MODE) == MODE_HARDWARE_FIFO;
}

static void tmc_accept(struct device *device, unsigned port, uint8_t id, struct bytes trace)
{
    const struct tmc *tmc = device->state;

    (void)port;
    if (!tmc->running)
        return;
    if (forwards(device)) {
        device_send(device, 0, id, trace);
        return;
    }
    for (size_t i = 0; i < trace.length; i++)
        store(device, id, trace.data[i]);
    if (id == TRIGGER_ID)
        count_down_to_trigger_event(device);
}

static void tmc_trigger(struct device *device, unsigned signal)
{
    const struct tmc *tmc = device->state;
    uint32_t control = REG(device, FFCR);

    if (!tmc->running || forwards(device))
        return;
    if (signal == IN_FLUSH && control & FLUSH_ON_FLUSHIN)
        flush(device, false);
    if (signal == IN_TRIGGER) {
        if (control & MARK_TRIGGERS && control & MARK_ON_TRIGIN)
            store(device, TRIGGER_ID, 0);
        count_down_to_trigger_event(device);
    }
}

/* Entries have 32 bits: a page number above a type. */
static uint64_t *read_page_table(uint64_t table, uint64_t count)
{
    uint64_t *pages = g_malloc0(count * sizeof *pages);

    for (uint64_t found = 0, tries = 0; found < count && tries < 2 * count; tries++) {
        uint32_t entry;

        cpu_physical_memory_rw(table, &entry, sizeof entry, false);
        table += sizeof entry;
        if ((entry & 3) == LINK_ENTRY)
            table = (uint64_t)(entry >> 4) * PAGE;
        else
            pages[found++] = (uint64_t)(entry >> 4) * PAGE;
    }
    return pages;
}

static void start(struct device *device)
{
    struct tmc *tmc = device->state;
    uint64_t size = (uint64_t)REG(device, RSZ) * 4;

    free(tmc->pages);
    *tmc = (struct tmc){ .ram = tmc->ram, .size = size, .running = size != 0, .empty = true };
    if (!tmc->ram && REG(device, AXICTL) & AXICTL_SCATTER_GATHER)
        tmc->pages = read_page_table(REG64(device, DBA), (size + PAGE - 1) / PAGE);
}

static uint32_t pop_word(struct tmc *tmc)
{
    uint32_t word = UINT32_MAX;

    if (tmc->ram && !tmc->empty) {
        memcpy(&word, tmc->ram + tmc->reader, sizeof word);
        tmc->reader = (tmc->reader + sizeof word) % tmc->size;
        tmc->empty = tmc->reader == tmc->writer;
    }
    return word;
}

static uint32_t tmc_read(struct device *device, unsigned offset)
{
    struct tmc *tmc = device->state;

    switch (offset) {
    case STS:
        return (tmc->full ? STS_FULL : 0U) | (tmc->triggered ? STS_TRIGGERED : 0U) |
               (tmc->running ? 0U : STS_READY) | (tmc->empty ? STS_EMPTY : 0U);
    case FFSR:
        return tmc->running ? 0 : FFSR_STOPPED;
    case RRP:
    case RRPHI:
        return (uint32_t)(pointer(device, tmc->reader) >> (offset == RRP ? 0 : 32));
    case RWP:
    case RWPHI:
        return (uint32_t)(pointer(device, tmc->writer) >> (offset == RWP ? 0 : 32));
    case RRD:
        return pop_word(tmc);
    default:
        return REG(device, offset);
    }
}

static void tmc_written(struct device *device, unsigned offset, uint32_t before)
{
    struct tmc *tmc = device->state;
    uint32_t value = REG(device, offset);

    if (offset == CTL && !(value & 1)) {
        tmc->running = false;
    } else if (offset == CTL && !(before & 1)) {
        start(device);
    } else if (offset == FFCR && value & FLUSH_NOW) {
        REG(device, FFCR) &= ~(uint32_t)FLUSH_NOW;
        flush(device, false);
    } else if (offset == RRP && tmc->ram) {
        tmc->reader = (value & ~3U) % tmc->size;
    } else if (offset == RSZ && tmc->ram) {
        REG(device, RSZ) = before;
    }
}

static void tmc_reset(struct device *device)
{
    struct tmc *tmc = device->state = g_malloc0(sizeof *tmc);

    tmc->empty = true;
    if (device->model == &etr_model) {
        REG(device, DEVID) = 0x340;
        REG(device, AUTHSTATUS) = 0x33;
        return;
    }
    REG(device, DEVID) = device->model == &etf_model ? 0x380 : 0x300;
    tmc->size = device->parameter;
    tmc->ram = g_malloc0(tmc->size);
    REG(device, RSZ) = (uint32_t)(tmc->size / 4);
}

#define TMC_MODEL(kind, devtype)                                                                   \
    {                                                                                              \
        .name = (kind), .type = (devtype), .reset = tmc_reset, .read = tmc_read,                   \
        .written = tmc_written, .accept = tmc_accept, .trigger = tmc_trigger                       \
    }

const struct model etb_model = TMC_MODEL("etb", 0x21);
const struct model etf_model = TMC_MODEL("etf", 0x32);
const struct model etr_model = TMC_MODEL("etr", 0x21);

#include "capture/kernel/events.h"

#include <linux/hw_breakpoint.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "common/search.h"

enum {
    SAMPLE_RING_SIZE = 1 << 20, /* 10,000 patches; switching ftrace on makes 50,000 */
    KSYMBOL_RING_SIZE = 64 << 10,
    LONGEST_RECORD = 1024,
    X0_X1_AND_X30 = 1 << 0 | 1 << 1 | 1 << 30,
};

/* As the kernel writes it. Only a write's has the fields from `abi` on. */
struct sample {
    struct perf_event_header header;
    uint64_t ip;
    int32_t pid, tid;
    uint64_t time;
    uint64_t abi, address, word, caller;
};

struct watched_cpu {
    bool has_samples, has_ksymbols;
    struct cst_perf_ring samples, ksymbols;
    CST_LIST(int) breakpoints; /* they write to the ring of samples, which is another's */
};

struct cst_kernel_events {
    struct cst_patch_points points;
    int epoll;
    int uevents;                       /* only to be woken when a module has been loaded */
    CST_LIST(struct watched_cpu) cpus; /* by number */
    CST_LIST(struct sample) samples;
    struct cst_recording *texts;
    struct cst_kernel_news news;
    struct cst_kernel_losses losses;
};

struct cst_kernel_events *cst_kernel_events_new(const struct cst_patch_points *points,
                                                struct cst_recording *texts)
{
    struct cst_kernel_events *events = cst_alloc(1, sizeof *events);
    const struct sockaddr_nl from_kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

    events->points = *points;
    events->texts = texts;
    events->epoll = epoll_create1(EPOLL_CLOEXEC);
    events->losses = (struct cst_kernel_losses){ CST_FOREVER, CST_FOREVER };
    events->uevents =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
    if (bind(events->uevents, (const struct sockaddr *)&from_kernel, sizeof from_kernel) == 0)
        epoll_ctl(events->epoll, EPOLL_CTL_ADD, events->uevents,
                  &(struct epoll_event){ .events = EPOLLIN });
    return events;
}

static void stop_watching(struct watched_cpu *cpu)
{
    CST_EACH (fd, cpu->breakpoints)
        close(*fd);
    if (cpu->has_samples)
        cst_perf_ring_close(&cpu->samples);
    if (cpu->has_ksymbols)
        cst_perf_ring_close(&cpu->ksymbols);
    free(cpu->breakpoints.at);
    *cpu = (struct watched_cpu){ 0 };
}

void cst_kernel_events_free(struct cst_kernel_events *events)
{
    if (!events)
        return;
    CST_EACH (cpu, events->cpus)
        stop_watching(cpu);
    close(events->uevents);
    close(events->epoll);
    free(events->cpus.at);
    free(events->samples.at);
    free(events->news.loads.at);
    free(events->news.ksymbols.at);
    free(events);
}

int cst_kernel_events_fd(const struct cst_kernel_events *events)
{
    return events->epoll;
}

static struct perf_event_attr timed_event(uint32_t type, uint32_t wake_at)
{
    return (struct perf_event_attr){ .type = type,
                                     .size = sizeof(struct perf_event_attr),
                                     .sample_type =
                                         PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                     .sample_id_all = 1,
                                     .use_clockid = 1,
                                     .clockid = CST_CLOCK,
                                     .watermark = 1,
                                     .wakeup_watermark = wake_at };
}

/*
 * A breakpoint hits again if an interrupt comes before the kernel has stepped past it. A wake-up
 * is an interrupt, so one for each hit would lock the CPU up.
 */
static struct perf_event_attr breakpoint_at(uint64_t address)
{
    struct perf_event_attr attr = timed_event(PERF_TYPE_BREAKPOINT, SAMPLE_RING_SIZE / 16);

    attr.bp_type = HW_BREAKPOINT_X;
    attr.bp_addr = address;
    attr.bp_len = HW_BREAKPOINT_LEN_4;
    attr.sample_period = 1;
    return attr;
}

static int add_breakpoint(struct cst_kernel_events *events, int cpu, uint64_t address)
{
    struct watched_cpu *watched = &events->cpus.at[cpu];
    struct perf_event_attr attr = breakpoint_at(address);

    if (!address)
        return 0;
    if (address == events->points.write) {
        attr.sample_type |= PERF_SAMPLE_REGS_INTR;
        attr.sample_regs_intr = X0_X1_AND_X30;
    }

    int fd = cst_perf_event_open(&attr, -1, cpu);

    return fd < 0 ? -1
                  : ioctl(CST_APPEND(watched->breakpoints, fd), PERF_EVENT_IOC_SET_OUTPUT,
                          watched->samples.fd);
}

int cst_kernel_events_watch(struct cst_kernel_events *events, int cpu)
{
    struct perf_event_attr symbols = timed_event(PERF_TYPE_SOFTWARE, 1);
    struct perf_event_attr load = breakpoint_at(events->points.load);
    struct watched_cpu *watched = CST_SLOT(events->cpus, (size_t)cpu);

    /* Breakpoints that died with their CPU still take up its registers. */
    stop_watching(watched);
    /* Linux has these records from 5.1. A program may not stay long, so each wakes the capture. */
    symbols.config = PERF_COUNT_SW_DUMMY;
    symbols.ksymbol = 1;
    watched->has_ksymbols = cst_perf_ring_open(&watched->ksymbols, &symbols, cpu, KSYMBOL_RING_SIZE,
                                               events->epoll) == 0;
    watched->has_samples =
        cst_perf_ring_open(&watched->samples, &load, cpu, SAMPLE_RING_SIZE, events->epoll) == 0;
    if (!watched->has_samples)
        return -1;
    for (size_t i = 0; i < CST_MOST_PATCH_RETURNS; i++)
        if (add_breakpoint(events, cpu, events->points.returns[i]) < 0)
            return -1;
    return add_breakpoint(events, cpu, events->points.write);
}

/* Returns the record's time. */
static uint64_t take_record(struct cst_kernel_events *events, const uint8_t *bytes)
{
    struct sample sample = { 0 };
    struct cst_timed_ksymbol named;

    memcpy(&sample.header, bytes, sizeof sample.header);
    if (sample.header.type == PERF_RECORD_SAMPLE) {
        memcpy(&sample, bytes, CST_MIN(sizeof sample, sample.header.size));
        if (sample.ip == events->points.load)
            CST_APPEND(events->news.loads, sample.time);
        else
            CST_APPEND(events->samples, sample);
        return sample.time;
    }
    memcpy(&named.time, bytes + sample.header.size - sizeof named.time, sizeof named.time);
    if (sample.header.type == PERF_RECORD_KSYMBOL &&
        cst_ksymbol_parse(bytes, sample.header.size, &named.symbol)) {
        named.symbol.name = cst_keep(events->texts, named.symbol.name);
        CST_APPEND(events->news.ksymbols, named);
    }
    return named.time;
}

/* The kernel tells of a loss only ahead of a later record, so a full ring is taken for one too. */
static void empty_ring(struct cst_kernel_events *events, const struct cst_perf_ring *ring,
                       uint64_t *lost_since)
{
    uint64_t time = 0;
    struct cst_perf_records records = { 0 };
    struct perf_event_header header;

    cst_perf_ring_empty(ring, &records);
    for (size_t at = 0; at < records.bytes.count; at += header.size) {
        memcpy(&header, records.bytes.at + at, sizeof header);
        if (header.type == PERF_RECORD_LOST && time)
            *lost_since = CST_MIN(*lost_since, time);
        time = take_record(events, records.bytes.at + at);
    }
    if (records.bytes.count > ring->size - LONGEST_RECORD)
        *lost_since = CST_MIN(*lost_since, time);
    free(records.bytes.at);
}

const struct cst_kernel_news *cst_kernel_events_take(struct cst_kernel_events *events)
{
    _Static_assert(offsetof(struct cst_timed_ksymbol, time) == 0, "compare_times sorts them");
    while (recv(events->uevents, NULL, 0, MSG_TRUNC) >= 0)
        ;
    events->news.loads.count = events->news.ksymbols.count = 0;
    CST_EACH (cpu, events->cpus) {
        if (cpu->has_samples)
            empty_ring(events, &cpu->samples, &events->losses.samples);
        if (cpu->has_ksymbols)
            empty_ring(events, &cpu->ksymbols, &events->losses.ksymbols);
    }
    CST_SORT(events->news.loads, cst_compare_numbers);
    CST_SORT(events->news.ksymbols, cst_compare_numbers);
    return &events->news;
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;

    if (a->tid != b->tid)
        return CST_COMPARE(a->tid, b->tid);
    return a->time != b->time ? CST_COMPARE(a->time, b->time) : CST_COMPARE(b->abi, a->abi);
}

static bool is_repeat(const struct sample *a, const struct sample *b)
{
    return a->tid == b->tid && a->ip == b->ip && a->address == b->address && a->word == b->word;
}

static int compare_patches(const void *left, const void *right)
{
    const struct cst_kernel_patch *a = left, *b = right;

    return a->address != b->address ? CST_COMPARE(a->address, b->address)
                                    : CST_COMPARE(a->written.from, b->written.from);
}

struct cst_kernel_patches cst_kernel_events_patches(struct cst_kernel_events *events)
{
    const struct cst_patch_points *points = &events->points;
    struct cst_kernel_patches patches = { 0 };

    CST_SORT(events->samples, compare_samples);
    for (size_t i = 0, next; i < events->samples.count; i = next) {
        const struct sample *all = events->samples.at, *sample = &all[i];
        struct cst_span written = { sample->time, CST_FOREVER };

        for (next = i + 1; next < events->samples.count && is_repeat(sample, &all[next]);)
            next++;
        /* A patch is done by its thread's next sample, whichever that is. */
        if (sample->caller >= points->stopped_start && sample->caller < points->stopped_end)
            written.until = written.from + 1;
        else if (next < events->samples.count && all[next].tid == sample->tid)
            written.until = all[next].time;
        if (sample->ip == points->write)
            CST_APPEND(patches.list, (struct cst_kernel_patch){ sample->address,
                                                                (uint32_t)sample->word, written });
    }
    CST_SORT(patches.list, compare_patches);
    return patches;
}

struct cst_kernel_losses cst_kernel_events_losses(const struct cst_kernel_events *events)
{
    return events->losses;
}

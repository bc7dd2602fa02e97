#include "capture/process/monitor.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"
#include "capture/process/perf_ring.h"

enum {
    RING_SIZE = 512 << 10,
    LONGEST_RECORD = 4096 + 256, /* a mapping's, with its path */
    SAMPLE_TYPE = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
    KERNEL_UEVENTS = 1, /* the netlink group */
};

#define LONGEST_POKE (10 * CST_MILLISECOND)

/* The first argument, SP and PC, as asm/perf_regs.h numbers them. */
#if defined __aarch64__
#define SAMPLED_REGISTERS (1ULL << 0 | 1ULL << 31 | 1ULL << 32)
#elif defined __arm__
#define SAMPLED_REGISTERS (1ULL << 0 | 1ULL << 13 | 1ULL << 15)
#else
#define SAMPLED_REGISTERS 0
#endif

/* That of a kernel thread is shorter. */
struct sample {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t time, cpu, abi, first_argument, sp, pc;
};

/* Each CPU has two, so that a flood of context switches cannot push out a mapping. */
struct ring {
    struct cst_perf_ring perf;
    struct cst_perf_records records;  /* of one pump */
    int tracepoints[CST_TRACEPOINTS]; /* events that write to this ring too, or -1 */
    int cpu;
    bool of_switches;
    bool was_full;      /* so the loss that it tells of next is known */
    bool dead;          /* its CPU has been offline, which ends an event for good */
    uint64_t last_time; /* up to which it is known to be whole */
};

struct cst_monitor {
    CST_LIST(struct ring) rings;
    int epoll, keeper, uevents;
    struct cst_monitor_needs needs;
    struct cst_tracepoints tracepoints;
    struct cst_memory_writes writes;
    struct cst_table sleeps; /* of struct cst_kernel_entry, by tid */
    struct cst_news news;
    uint64_t pumped_at;
    bool verifying, wakes_at_exec;
};

static struct perf_event_attr dummy_event(void)
{
    return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof(struct perf_event_attr),
                                     .config = PERF_COUNT_SW_DUMMY };
}

static int open_tracepoint(struct cst_monitor *monitor, struct ring *ring,
                           enum cst_tracepoint which)
{
    bool is_wanted = monitor->tracepoints.found && !ring->of_switches &&
                     (which != CST_ENTER_EXEC || monitor->needs.execs);
    int fd =
        is_wanted ? cst_tracepoint_open(&monitor->tracepoints, which, ring->cpu, &ring->perf) : -1;

    monitor->tracepoints.found &= !is_wanted || fd >= 0 || errno == ENODEV;
    if (fd >= 0 && (which != CST_ENTER_EXEC || monitor->wakes_at_exec))
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    return fd;
}

static int add_ring(struct cst_monitor *monitor, int cpu, bool of_switches)
{
    struct perf_event_attr attr = dummy_event();
    struct ring ring = { .cpu = cpu, .of_switches = of_switches, .last_time = cst_now() };

    attr.sample_type = SAMPLE_TYPE;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    attr.sample_id_all = attr.use_clockid = attr.watermark = 1;
    attr.clockid = CST_CLOCK;
    attr.wakeup_watermark = RING_SIZE / 8;
    attr.context_switch = of_switches;
    attr.mmap = attr.mmap2 = attr.mmap_data = !of_switches;
    attr.comm = attr.comm_exec = attr.task = !of_switches;
    if (of_switches && monitor->needs.sleeps && SAMPLED_REGISTERS) {
        attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        attr.sample_period = 1;
        attr.sample_type |= PERF_SAMPLE_REGS_USER;
        attr.sample_regs_user = SAMPLED_REGISTERS;
    }
    if (cst_perf_ring_open(&ring.perf, &attr, cpu, RING_SIZE, monitor->epoll) < 0)
        return errno == ENODEV ? 0 : -1; /* the CPU has just gone offline */
    for (enum cst_tracepoint which = 0; which < CST_TRACEPOINTS; which++)
        ring.tracepoints[which] = open_tracepoint(monitor, &ring, which);
    CST_APPEND(monitor->rings, ring);
    return 0;
}

static int add_cpu(struct cst_monitor *monitor, int cpu)
{
    return add_ring(monitor, cpu, false) < 0 ? -1 : add_ring(monitor, cpu, true);
}

/* A kernel may have no netlink. The capture then learns later of a CPU that has returned. */
static void open_uevents(struct cst_monitor *monitor)
{
    struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
    struct epoll_event readable = { .events = EPOLLIN };

    monitor->uevents =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
    if (monitor->uevents >= 0 &&
        bind(monitor->uevents, (struct sockaddr *)&group, sizeof group) == 0)
        epoll_ctl(monitor->epoll, EPOLL_CTL_ADD, monitor->uevents, &readable);
}

struct cst_monitor *cst_monitor_open(const struct cst_set *online, struct cst_monitor_needs needs,
                                     struct cst_error *err)
{
    struct cst_monitor *monitor = cst_alloc(1, sizeof *monitor);
    struct perf_event_attr quiet = dummy_event();

    monitor->needs = needs;
    if (needs.code)
        monitor->tracepoints = cst_tracepoints_find();
    monitor->epoll = epoll_create1(EPOLL_CLOEXEC);
    monitor->pumped_at = cst_now();
    /*
     * The kernel patches its scheduler when the first event on a thread opens, and again when the
     * last one closes. This one keeps doorbells from doing that between the trace and the copy.
     */
    monitor->keeper = cst_perf_event_open(&quiet, 0, -1);
    open_uevents(monitor);
    cst_memory_writes_open(&monitor->writes, monitor->epoll);
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(online, cpu) && add_cpu(monitor, cpu) < 0) {
            cst_fail_errno(err, "cannot follow what processes map, which needs root and a kernel "
                                "with CONFIG_PERF_EVENTS: perf_event_open");
            cst_monitor_close(monitor);
            return NULL;
        }
    return monitor;
}

int cst_monitor_fd(const struct cst_monitor *monitor)
{
    return monitor->epoll;
}

void cst_monitor_verify(struct cst_monitor *monitor)
{
    monitor->verifying = true;
}

struct cst_memory_writes *cst_monitor_writes(struct cst_monitor *monitor)
{
    return &monitor->writes;
}

bool cst_monitor_reports_calls(const struct cst_monitor *monitor)
{
    return monitor->tracepoints.found;
}

void cst_monitor_wake_at_exec(struct cst_monitor *monitor)
{
    CST_EACH (ring, monitor->rings)
        if (!monitor->wakes_at_exec && !ring->of_switches)
            ioctl(ring->tracepoints[CST_ENTER_EXEC], PERF_EVENT_IOC_ENABLE, 0);
    monitor->wakes_at_exec = true;
}

/* What ran on the CPU is not known from the ring's last record on, or what processes did there. */
static void note_hole(struct cst_monitor *monitor, const struct ring *ring, bool records_lost)
{
    struct cst_news *news = &monitor->news;

    if (ring->of_switches)
        CST_APPEND(news->records,
                   (struct cst_sideband_record){ CST_SIDEBAND_SWITCH, ring->last_time + 1,
                                                 .cpu = ring->cpu, .pid = -1, .tid = -1 });
    else if (records_lost && (!news->lost_since || ring->last_time < news->lost_since))
        news->lost_since = ring->last_time;
}

static void take_sample(struct cst_monitor *monitor, const uint8_t *bytes)
{
    struct sample sample;

    memcpy(&sample, bytes, sizeof sample);

    struct cst_kernel_entry *last =
        cst_table_obtain(&monitor->sleeps, (uint32_t)sample.tid, 0, sizeof *last);

    if (sample.time > last->time && (int32_t)sample.first_argument != -EINTR)
        *last =
            (struct cst_kernel_entry){ sample.time, sample.first_argument, sample.sp, sample.pc };
}

struct cst_kernel_entry cst_monitor_last_sleep(const struct cst_monitor *monitor, int32_t tid)
{
    const struct cst_kernel_entry *last = cst_table_get(&monitor->sleeps, (uint32_t)tid, 0);

    return last ? *last : (struct cst_kernel_entry){ 0 };
}

static void empty_ring(struct cst_monitor *monitor, struct ring *ring)
{
    struct cst_perf_records *records = &ring->records;
    struct perf_event_header header;

    records->bytes.count = 0;
    cst_perf_ring_empty(&ring->perf, records);
    for (size_t at = 0; at + sizeof header <= records->bytes.count; at += header.size) {
        struct cst_sideband_record record;
        struct cst_reported_call call;

        memcpy(&header, records->bytes.at + at, sizeof header);
        if (!cst_sideband_parse(records->bytes.at + at, records->bytes.count - at, SAMPLE_TYPE,
                                &record))
            break;
        if (header.type == PERF_RECORD_SAMPLE && !ring->of_switches) {
            if (cst_tracepoint_parse(&monitor->tracepoints, records->bytes.at + at, header.size,
                                     &call))
                CST_APPEND(monitor->news.calls, call);
        } else if (header.type == PERF_RECORD_SAMPLE && header.size == sizeof(struct sample)) {
            take_sample(monitor, records->bytes.at + at);
        } else if (record.kind == CST_SIDEBAND_LOST) {
            if (!ring->was_full)
                note_hole(monitor, ring, true);
        } else if (record.kind != CST_SIDEBAND_OTHER || record.is_data) {
            record.order = monitor->news.records.count;
            CST_APPEND(monitor->news.records, record);
            ring->was_full = false;
            ring->last_time = record.time;
        }
    }
    /* The kernel tells of a loss only with the next record, which may never come. */
    if (records->bytes.count > RING_SIZE - LONGEST_RECORD) {
        note_hole(monitor, ring, true);
        ring->was_full = true;
    }
}

static bool has_stopped(const struct ring *ring)
{
    uint64_t first[2], second[2]; /* the count, and the time for which it has been enabled */

    if (read(ring->perf.fd, first, sizeof first) != sizeof first)
        return true;
    nanosleep(&(struct timespec){ 0, 100 * CST_MICROSECOND }, NULL);
    return read(ring->perf.fd, second, sizeof second) != sizeof second || first[1] == second[1];
}

/* Returns whether any CPU may have come online. */
static bool take_uevents(struct cst_monitor *monitor)
{
    static const char online[] = "online@/devices/system/cpu/cpu";
    char message[sizeof online + 16];
    bool any = false;

    for (ssize_t size; (size = read(monitor->uevents, message, sizeof message - 1)) > 0 ||
                       (size < 0 && errno == ENOBUFS);) {
        message[CST_MAX(size, 0)] = '\0';
        any |= size < 0 || !strncmp(message, online, sizeof online - 1);
    }
    return any;
}

/* Gives each CPU that is online working events. Dead ones are closed at the next pump. */
static void revive(struct cst_monitor *monitor, bool announced)
{
    struct cst_set online = cst_cpus_online(""), working = { 0 };

    CST_EACH (ring, monitor->rings) {
        ring->dead = ring->of_switches ? !cst_set_has(&working, ring->cpu) : has_stopped(ring);
        if (ring->dead)
            note_hole(monitor, ring, !announced && cst_set_has(&online, ring->cpu));
        else
            cst_set_add(&working, ring->cpu);
    }
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++) {
        if (!cst_set_has(&online, cpu) || cst_set_has(&working, cpu))
            continue;
        cst_set_add(&monitor->news.returned, cpu);
        if (add_cpu(monitor, cpu) < 0 && !monitor->news.lost_since)
            monitor->news.lost_since = monitor->news.since;
    }
}

static void close_rings(struct cst_monitor *monitor, bool all)
{
    size_t kept = 0;

    CST_EACH (ring, monitor->rings) {
        if (all || ring->dead) {
            for (size_t i = 0; i < CST_TRACEPOINTS; i++)
                cst_close_once(&ring->tracepoints[i]);
            cst_perf_ring_close(&ring->perf);
            free(ring->records.bytes.at);
        } else {
            monitor->rings.at[kept++] = *ring;
        }
    }
    monitor->rings.count = kept;
}

static int compare_calls(const void *a, const void *b)
{
    return CST_COMPARE(((const struct cst_reported_call *)a)->time,
                       ((const struct cst_reported_call *)b)->time);
}

/* A poke is reported before it writes. So the look that follows a recent one may be too soon. */
static void keep_recent_pokes(struct cst_news *news)
{
    size_t kept = 0;

    CST_EACH (call, news->calls)
        if (call->tracepoint == CST_ENTER_POKE && call->time + LONGEST_POKE > news->since)
            news->calls.at[kept++] = *call;
    news->calls.count = kept;
}

const struct cst_news *cst_monitor_pump(struct cst_monitor *monitor, bool switches)
{
    struct cst_news *news = &monitor->news;

    close_rings(monitor, false);
    *news = (struct cst_news){ monitor->pumped_at, news->records, .calls = news->calls };
    news->records.count = monitor->writes.written.count = 0;
    keep_recent_pokes(news);
    monitor->pumped_at = cst_now();
    CST_EACH (ring, monitor->rings)
        if (!ring->of_switches)
            empty_ring(monitor, ring);
    /* After the rings, so that a write is never learnt of later than the exec that hides it. */
    cst_memory_writes_take(&monitor->writes);

    bool announced = take_uevents(monitor), revives = announced || monitor->verifying;

    CST_EACH (ring, monitor->rings)
        if (ring->of_switches && (switches || revives))
            empty_ring(monitor, ring);
    if (revives)
        revive(monitor, announced);
    monitor->verifying = false;
    CST_SORT(news->records, cst_compare_records);
    CST_SORT(news->calls, compare_calls);
    return news;
}

void cst_monitor_close(struct cst_monitor *monitor)
{
    if (!monitor)
        return;

    int holder = monitor->rings.count ? cst_tracepoints_hold(monitor->rings.at->tracepoints) : -1;

    close_rings(monitor, true);
    cst_close_once(&holder);
    cst_close_once(&monitor->epoll);
    cst_close_once(&monitor->keeper);
    cst_close_once(&monitor->uevents);
    cst_memory_writes_close(&monitor->writes);
    cst_table_free_all(&monitor->sleeps);
    free(monitor->rings.at);
    free(monitor->news.records.at);
    free(monitor->news.calls.at);
    free(monitor);
}

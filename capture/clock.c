#include "capture/clock.h"

#include "capture/probe.h"

enum {
    READINGS = 8
};

uint64_t cst_time_on(clockid_t clock)
{
    struct timespec now = { 0 };

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * CST_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t cst_now(void)
{
    return cst_time_on(CST_CLOCK);
}

struct timespec cst_timespec(uint64_t ns)
{
    return (struct timespec){ (time_t)(ns / CST_SECOND), (long)(ns % CST_SECOND) };
}

static void read_counter(struct cst_clock *clock)
{
#ifdef __aarch64__
    __asm__ volatile("isb; mrs %0, cntvct_el0; mrs %1, cntfrq_el0; isb"
                     : "=r"(clock->ticks), "=r"(clock->frequency)::"memory");
#endif
    clock->tied = clock->frequency;
}

struct cst_clock cst_clock_read(void)
{
    struct cst_clock best = { .slack = UINT64_MAX };

    for (int i = 0; i < READINGS; i++) {
        struct cst_clock reading = { .time = cst_now() };

        read_counter(&reading);
        reading.slack = (cst_now() - reading.time + 1) / 2;
        reading.time += reading.slack;
        if (reading.slack < best.slack)
            best = reading;
    }
    return best.tied ? best : (struct cst_clock){ 0 };
}

/* Nothing in sysfs says which counter feeds the timestamps, so the trace is asked. */
static bool trace_agrees(const struct cst_recording *rec, const struct cst_clock *clock)
{
    size_t agreeing = 0, differing = 0;

    CST_EACH (buffer, rec->buffers)
        for (size_t i = 0, count = (*buffer)->segments.count; i < count; i++) {
            const struct cst_segment *segment = &(*buffer)->segments.at[i];
            struct cst_probe probe = { 0 };

            if (i == 0 || i == count - 1)
                probe = cst_probe_segment(segment);
            CST_EACH (ticks, probe.timestamps) {
                uint64_t time = cst_clock_time(clock, *ticks);
                bool within = time + CST_MILLISECOND >= segment->made.from &&
                              time <= segment->made.until + CST_MILLISECOND;

                ++*(within ? &agreeing : &differing);
            }
            free(probe.timestamps.at);
        }
    /* Damage may spoil one in a hundred. With none to judge by, the decoder checks each itself. */
    return differing * 100 <= agreeing;
}

void cst_clock_tie(struct cst_recording *rec, const struct cst_clock *start)
{
    struct cst_clock end = cst_clock_read();

    if (!start->tied)
        return;
    if (!trace_agrees(rec, start)) {
        cst_add_fact(rec, "timestamps",
                     "not from the system counter, so they cannot place exec, mmap or a switch");
        return;
    }

    uint64_t expected = cst_clock_time(start, end.ticks);

    rec->clock = *start;
    rec->clock.slack +=
        CST_SECOND / start->frequency + CST_MAX(expected, end.time) - CST_MIN(expected, end.time);
}

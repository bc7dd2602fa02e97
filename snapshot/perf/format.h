/* The numbers of the perf.data format that <linux/perf_event.h> does not have. */
#ifndef CST_SNAPSHOT_PERF_FORMAT_H
#define CST_SNAPSHOT_PERF_FORMAT_H

#include <linux/perf_event.h>
#include <stdint.h>

#include "snapshot/config_bits.h"

#define CST_PERF_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */

enum {
    CST_PERF_HEADER_SIZE = 104,
    CST_PERF_PIPE_HEADER_SIZE = 16,
    CST_PERF_AUXTRACE_SIZE = 48,
    CST_PERF_BUILD_ID_LIMIT = 20,
    CST_PERF_CPU_LIMIT = 4096,
};

/* Records that perf itself makes. They have no trailer. */
enum {
    CST_PERF_ATTR = 64,
    CST_PERF_TRACING_DATA = 66,
    CST_PERF_BUILD_ID = 67,
    CST_PERF_FINISHED_ROUND = 68,
    CST_PERF_ID_INDEX = 69,
    CST_PERF_AUXTRACE_INFO = 70,
    CST_PERF_AUXTRACE = 71,
    CST_PERF_TIME_CONV = 79,
    CST_PERF_FEATURE = 80,
    CST_PERF_COMPRESSED = 81,
    CST_PERF_COMPRESSED2 = 83,
};

enum {
    CST_PERF_FEATURE_BUILD_IDS = 2,
    CST_PERF_FEATURE_HOST = 3,
    CST_PERF_FEATURE_RELEASE = 4,
    CST_PERF_FEATURE_VERSION = 5,
    CST_PERF_FEATURE_ARCH = 6,
    CST_PERF_FEATURE_CPU_COUNT = 7,
    CST_PERF_FEATURE_COMMAND = 11,
    CST_PERF_FEATURE_TOPOLOGY = 13,
    CST_PERF_FEATURE_INDEX = 18,
    CST_PERF_FEATURE_DIRECTORY = 24,
    CST_PERF_FEATURE_BPF_PROGRAMS = 25,
    CST_PERF_FEATURE_COMPRESSED = 27,
    CST_PERF_FEATURE_SIMPLEPERF = 128, /* and upwards */
    CST_PERF_FEATURE_COUNT = 256,
};

/* Bits of an attr's flag word. */
enum {
    CST_PERF_EXCLUDE_USER = 1 << 4,
    CST_PERF_EXCLUDE_KERNEL = 1 << 5,
    CST_PERF_ENABLE_ON_EXEC = 1 << 12,
    CST_PERF_SAMPLE_ID_ALL = 1 << 18,
    CST_PERF_USE_CLOCKID = 1 << 25,
};

enum {
    CST_PERF_KIND_CORESIGHT = 3, /* in AUXTRACE_INFO */
    CST_PERF_KIND_SPE = 4,
    CST_PERF_AUX_RAW = 0x100,          /* in an AUX record's flags: no frames */
    CST_PERF_BUILD_ID_SIZED = 1 << 15, /* in a build ID record's misc */
    CST_PERF_TRACES_VMID = CST_CONFIGR_VMID | CST_CONFIGR_VMID_IS_CONTEXT_ID,
};

/*
 * Timestamps in cs_etm's config. perf 6 decodes by timestamp if the old bit is set, and perf 7 if
 * the unit's register has them on. Neither looks at the new field, which Linux 7 has.
 */
enum {
    CST_PERF_CONFIG_OLD_TIMESTAMPS = 1 << 28,
    CST_PERF_CONFIG_TIMESTAMPS = 15 << 4,
};

/* The body of TIME_CONV: side-band time is `zero` plus the scaled ticks of the virtual counter. */
struct cst_perf_time_conv {
    uint64_t shift, mult, zero, cycles, mask;
    uint8_t usable, is_short, reserved[6];
};

#define CST_PERF_SECOND 1000000000ULL
#define CST_PERF_CLOCK_SLACK 1000 /* nanoseconds */

static inline uint64_t cst_perf_scale_ticks(const struct cst_perf_time_conv *conv, uint64_t ticks)
{
    uint64_t low = ticks & ((1ULL << conv->shift) - 1);

    return (ticks >> conv->shift) * conv->mult + (low * conv->mult >> conv->shift);
}

/* perf takes addresses from here up for the kernel's, until it has loaded a vmlinux. */
#define CST_PERF_KERNEL_HALF (1ULL << 63)

#endif

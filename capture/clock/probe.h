/* A glance at captured trace, enough to check the capture by. Decoding is cs-decode's job. */
#ifndef CST_CAPTURE_CLOCK_PROBE_H
#define CST_CAPTURE_CLOCK_PROBE_H

#include "capture/plan/runner.h"
#include "snapshot/frames.h"

/*
 * Appends up to `most` bytes of a segment, from `from` on, to the streams of a deframer. Returns
 * false at its end, or if it cannot be read.
 */
bool cst_probe_deframe(struct cst_deframer *deframer, const struct cst_segment *segment,
                       uint64_t from, uint64_t most);

/* Whether there is more than sync points and timestamps, which come whatever the filters say. */
bool cst_probe_has_content(const struct cst_runner *runner);

struct cst_sighting {
    const struct cst_segment *segment;
    uint64_t ticks;
};

/* What the two ends of each buffer show. */
struct cst_glimpse {
    struct cst_set cpus; /* that gave more than sync points; others may have, in between */
    CST_LIST(struct cst_sighting) timestamps;
};

/* The caller frees the timestamps. */
struct cst_glimpse cst_probe_ends(const struct cst_recording *rec);

struct cst_overflows {
    uint64_t count;
    struct cst_set cpus;
};

/* Reads all the trace of ETMv4 and ETE sources. */
struct cst_overflows cst_probe_overflows(const struct cst_recording *rec);

#endif

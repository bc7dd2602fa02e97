/* One sink during a capture: how full it is, and the file that its drains go to. */
#ifndef CST_CAPTURE_HARDWARE_SINK_H
#define CST_CAPTURE_HARDWARE_SINK_H

#include "capture/hardware/topology.h"

enum {
    CST_TMC_FULL = 1 << 0,      /* in mgmt/sts */
    CST_ETR_SCATTERED = 1 << 7, /* in mgmt/axictl */
};

struct cst_sink {
    const struct cst_device *device;
    uint64_t size;
    uint64_t base;                   /* what its write pointer reads when it is empty */
    bool fill_known;                 /* not in a scattered buffer */
    int status, pointer, node, file; /* descriptors, or -1 */
    uint32_t last_status;
    bool triggered; /* at any time */

    char *path;
    uint64_t stored;
    CST_LIST(struct cst_segment) segments;
};

struct cst_sink_state {
    uint64_t fill; /* 0 if it is not known */
    bool wrapped, triggered;
};

void cst_sink_init(struct cst_sink *sink, const struct cst_device *device);

/* Reads where its buffer is, which is settled once it runs. */
void cst_sink_started(struct cst_sink *sink, const struct cst_topology *topology);

/* Cheap, since it is polled while the tool itself may be traced. */
struct cst_sink_state cst_sink_look(struct cst_sink *sink);

/*
 * Appends what the open node holds, at most `limit` bytes, to a file in `dir`, as a segment that
 * was `made` then. Whatever reached the file before a failure is kept.
 */
int cst_sink_read(struct cst_sink *sink, const char *dir, struct cst_span made, uint64_t limit,
                  struct cst_error *err);

/* Whether a file of trace begins with the driver's mark for a wrap. */
bool cst_starts_with_barrier(const char *path);

void cst_sink_close_node(struct cst_sink *sink);

/* Starts afresh, and removes its file. */
void cst_sink_forget(struct cst_sink *sink);

/* Its file stays. */
void cst_sink_free(struct cst_sink *sink);

#endif

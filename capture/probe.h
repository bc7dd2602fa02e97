/* A glance at captured trace, enough to check the capture by. Decoding is cs-decode's job. */
#ifndef CST_CAPTURE_PROBE_H
#define CST_CAPTURE_PROBE_H

#include "common/text.h"
#include "snapshot/recording.h"

struct cst_probe {
    bool has_content;              /* there is more than ETMv4's sync points and timestamps */
    struct cst_set ids;            /* the trace IDs that carry data */
    CST_LIST(uint64_t) timestamps; /* ETMv4's first after each sync point; the caller frees them */
};

enum {
    CST_PROBE_WINDOW = 32 << 10
};

/* Looks at the first and the last so many bytes. What cannot be read gives nothing. */
struct cst_probe cst_probe_segment(const struct cst_segment *segment);

/* Whether the mark that a sink makes for a trigger is anywhere in it. */
bool cst_probe_has_trigger(const struct cst_segment *segment);

#endif

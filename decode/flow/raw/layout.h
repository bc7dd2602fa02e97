/* Finds how trace is framed, and where its frames start, by trying each way on a sample. */
#ifndef CST_FLOW_RAW_LAYOUT_H
#define CST_FLOW_RAW_LAYOUT_H

#include "decode/engine/frames.h"
#include "decode/flow/raw/readings.h"

enum {
    CST_MOST_REAL_IDS = 24 /* unexplained ones; more come only from bytes that are not frames */
};

struct cst_layout {
    enum cst_framing framing;
    size_t start; /* of the first whole frame, or DSTREAM block */
};

/*
 * `layout` is taken to be right unless the bytes speak clearly for another; with `keep_framing`
 * only its start may change. `units` are tried first, and then the usual ones. Returns false, and
 * leaves `layout` alone, if no way gives trace.
 */
bool cst_find_layout(struct cst_bytes trace, const cst_units *units, bool keep_framing,
                     struct cst_layout *layout);

/* For trace with no sync point: frames from where they name the fewest trace IDs. */
struct cst_layout cst_likeliest_frames(struct cst_bytes trace);

/*
 * Splits all of a small trace, or pieces from all over a large one, and says which it did. The
 * caller closes the result.
 */
struct cst_deframer *cst_sample_open(struct cst_bytes trace, struct cst_layout layout, bool *whole);

/* Accepts NULL. */
void cst_sample_close(struct cst_deframer *sample);

/* Unframed trace has ID 0. */
static inline struct cst_bytes cst_sample_stream(const struct cst_deframer *sample, size_t id)
{
    return (struct cst_bytes){ sample->streams[id].bytes.at, sample->streams[id].bytes.count };
}

/* In frames, the others are padding, triggers and flushes. */
static inline bool cst_is_source_id(size_t id)
{
    return id >= 1 && id < 0x70;
}

/* The offset of the first FSYNC that is not one of the four by which Linux marks a hole, or -1. */
int64_t cst_find_lone_fsync(struct cst_bytes trace);

#endif

/* Counts the places where trace was made but is missing, or cannot be read. */
#ifndef CST_ANALYSIS_LOSSES_H
#define CST_ANALYSIS_LOSSES_H

#include "decode/engine/engine.h"
#include "decode/select/totals.h"

/* Without a `totals`, only those that the recording itself tells of. */
uint64_t cst_count_losses(const struct cst_recording *rec, const struct cst_engine_options *options,
                          const struct cst_totals *totals);

/* Makes sure that a recording which was to be lossless, but has losses, is marked as unsound. */
void cst_check_lossless(struct cst_recording *rec, uint64_t losses);

/* Whether a source that is decoded feeds the buffer. */
bool cst_reads_buffer(const struct cst_recording *rec, const struct cst_engine_options *options,
                      const struct cst_buffer *buffer);

/* What is wrong at the start of a segment, or at the end of the last. */
struct cst_segment_edge {
    uint64_t offset; /* in the buffer */
    uint64_t ragged; /* bytes ahead of it that make no whole frame */
    bool wrapped, truncated, uncollected;
    bool is_inner; /* there is trace on both sides */
    size_t next;   /* the segment after it */
    uint64_t stretch;
};

/* Moves to the buffer's next edge, or returns false. Start with a zeroed one. */
bool cst_next_segment_edge(const struct cst_buffer *buffer, struct cst_segment_edge *edge);

/* Bytes passed over for want of a sync point, if more than a source's start can explain; or 0. */
uint64_t cst_unsynced_bytes(const struct cst_counts *counts);

#endif

/* Keeps the workers busy with one buffer: cuts its windows into stretches, and decodes them. */
#ifndef CST_ENGINE_READ_AHEAD_H
#define CST_ENGINE_READ_AHEAD_H

#include "decode/engine/stretch.h"

/* Where a source is taken up, if not at the beginning. Its trace before both places is left out. */
struct cst_source_start {
    uint64_t window, offset;
    struct cst_source_state *state; /* NULL for that of its beginning */
};

struct cst_window_stretches {
    struct cst_stretch *first; /* at most one for each source; the caller takes them over */
    struct cst_buffer_stats stats;
    struct cst_window_place next;
    bool last;
};

struct cst_read_ahead;

/* It takes `reader` over, and will keep `depth` windows under way. `starts` is by source index. */
struct cst_read_ahead *cst_read_ahead_open(struct cst_workers *workers,
                                           struct cst_window_reader *reader,
                                           const struct cst_source_start *starts, size_t depth);

/* The workers must be stopped first. Accepts NULL. */
void cst_read_ahead_close(struct cst_read_ahead *ahead);

/* Not to be called again after the last window, or a failure. */
int cst_read_ahead_next(struct cst_read_ahead *ahead, struct cst_window_stretches *window,
                        struct cst_error *err);

/* Frees the feeds that only earlier stretches needed. `guessed` says whether its start was. */
void cst_read_ahead_reach(struct cst_read_ahead *ahead, const struct cst_stretch *stretch,
                          bool guessed);

#endif

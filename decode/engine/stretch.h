/*
 * The unit of parallel work: one source's trace in one window. A worker guesses the state at its
 * start by decoding from the sync point before it. The guess counts only if the stretch before does
 * end in that state, so the events are always those of one pass from the beginning.
 */
#ifndef CST_ENGINE_STRETCH_H
#define CST_ENGINE_STRETCH_H

#include "decode/engine/parsing.h"

struct cst_stretch {
    struct cst_stretch *next;
    const struct cst_source *source;
    struct cst_window_place window;
    struct cst_feeds feeds;
    struct cst_feeds lead_in; /* from the sync point before; no `first` if there is none near */
    bool is_first;            /* of its source */
    uint64_t bytes;

    /* What it is decoded from. */
    struct cst_source_state *start; /* NULL until it is decoded */
    uint32_t edition;               /* of the verdicts */
    bool looks_far;

    /* What that has given. While it is paused, `end` has the follower as it is there. */
    struct cst_event_queue queue;
    void *part; /* the digester's */
    struct cst_source_state *end;
    size_t paused_at; /* an element's number, or 0 once all are followed */
    uint64_t syncs;
    bool met_watched;
    cst_blocks entered, contradicted;
};

/* Decodes it from a guess, if one can be made. */
void cst_stretch_guess(struct cst_worker *worker, struct cst_stretch *stretch);

/* Decodes it from `start`, which it shares, in place of whatever it has given. */
void cst_stretch_decode(struct cst_worker *worker, struct cst_stretch *stretch,
                        struct cst_source_state *start, uint32_t edition);

/* Gives the next events of one that is paused, in place of those that it has given. */
void cst_stretch_continue(struct cst_worker *worker, struct cst_stretch *stretch);

/* Its feeds are not its own. */
void cst_stretch_free(struct cst_workers *workers, struct cst_stretch *stretch);

/* The state of a source at its beginning. */
struct cst_source_state *cst_first_state(const struct cst_workers *workers,
                                         const struct cst_source *source);

#endif

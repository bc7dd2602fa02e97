/* One source on its way from portions of windows to events: its queue of elements, and its
 * follower. */
#ifndef CST_ENGINE_LANE_H
#define CST_ENGINE_LANE_H

#include "decode/engine/chunks.h"
#include "decode/engine/feed.h"
#include "decode/engine/follower.h"
#include "decode/engine/speculation.h"

/* Where some trace came from, which orders it where timestamps do not. */
struct cst_origin {
    uint64_t window;  /* its number in its buffer */
    uint64_t section; /* likewise */
    uint64_t made_until;
};

/* What one section gave: the queue up to serial `end`, or a chunk that will add to the queue. */
struct cst_parcel {
    struct cst_origin origin;
    uint64_t end;
    struct cst_chunk *chunk;
    struct cst_element edge; /* a BEGIN or END that must wait its turn behind chunks */
};

struct cst_lane {
    const struct cst_source *source;
    struct cst_traits traits;
    struct cst_pool *pool;
    struct cst_source_census census;
    bool open; /* it has had bytes since the last hole */

    struct cst_parser *seams; /* for the bytes that the workers leave, between bodies */
    struct cst_chunker chunker;
    struct cst_speculation speculation;
    cst_elements unresolved;

    cst_elements queue;
    size_t next;     /* in the queue */
    uint64_t serial; /* of that element */
    CST_LIST(struct cst_parcel) parcels;
    size_t next_parcel;
    struct cst_origin origin; /* of what the follower last had */
    struct cst_follower follower;
};

/* The follower and the chunker are the caller's to set up. */
void cst_lane_start(struct cst_lane *lane, const struct cst_source *source, struct cst_pool *pool);
void cst_lane_free(struct cst_lane *lane);

void cst_lane_add(struct cst_lane *lane, const struct cst_parsed_window *parsed,
                  const struct cst_section *section, size_t portion, struct cst_origin origin);

/* The unbroken trace that it has had bytes from ends with `section`. */
void cst_lane_end(struct cst_lane *lane, const struct cst_section *section,
                  struct cst_origin origin);

/* The parcel to follow next, or NULL if all are done. */
static inline const struct cst_parcel *cst_lane_parcel(const struct cst_lane *lane)
{
    return lane->next_parcel < lane->parcels.count ? &lane->parcels.at[lane->next_parcel] : NULL;
}

/* Follows some of that parcel. */
void cst_lane_step(struct cst_lane *lane);

struct cst_ahead cst_lane_ahead(const struct cst_lane *lane);

#endif

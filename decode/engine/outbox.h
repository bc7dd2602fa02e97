/*
 * One source's events on their way out. Those since the last address in the trace are held back,
 * since the trace may yet show that the code which gave them is wrong.
 */
#ifndef CST_ENGINE_OUTBOX_H
#define CST_ENGINE_OUTBOX_H

#include "decode/engine/events.h"

/* From event `at` on, this is the context, and the timestamp by which sources are merged. */
struct cst_heading {
    size_t at;
    uint64_t order;
    struct cst_context context;
};

struct cst_outbox {
    CST_LIST(struct cst_event) events;
    CST_LIST(struct cst_heading) headings; /* never empty */
    size_t delivered, certain;             /* counts of events */
    size_t heading;                        /* that of the next event to deliver */
};

void cst_outbox_start(struct cst_outbox *box);
void cst_outbox_free(struct cst_outbox *box);

/* Drops what has been delivered. Returns how far the other events have moved down. */
size_t cst_outbox_compact(struct cst_outbox *box);

/* The next event has this context and order. */
void cst_outbox_head(struct cst_outbox *box, const struct cst_context *context, uint64_t order);

/*
 * Turns the ranges that are held back into a gap, which takes the place of the first. Returns its
 * index, or SIZE_MAX if there were none.
 */
size_t cst_outbox_retract(struct cst_outbox *box, enum cst_gap reason, uint64_t offset);

/* Turns each undelivered range in `image` into a gap. */
void cst_outbox_scrub(struct cst_outbox *box, const struct cst_image *image, uint64_t offset);

static inline bool cst_outbox_ready(const struct cst_outbox *box)
{
    return box->delivered < box->certain;
}

/* Of the next event to deliver. */
uint64_t cst_outbox_order(struct cst_outbox *box);

/* Delivers at least one event, and then those in the same context with an order up to `limit`. */
void cst_outbox_take(struct cst_outbox *box, uint64_t limit, struct cst_batch *batch);

#endif

/*
 * The calls that ended last. Most will be dropped, but any may yet turn out to lie inside one that
 * is kept whole. Listed calls stay as they came, so that they can be dropped together.
 */
#ifndef CST_EXPORT_HTML_RECENT_CALLS_H
#define CST_EXPORT_HTML_RECENT_CALLS_H

#include "decode/analysis/stacks/spans.h"

/* One call, or a run of listed ones. The first six are as in struct cst_call_span. */
struct cst_recent_item {
    const struct cst_routine *routine; /* NULL for a run */
    uint64_t start, end, position, instructions, callees;
    uint64_t serial;   /* of its first call to end */
    uint64_t previous; /* the number of its track's item before it, or 0 */
    uint64_t longest;  /* the instructions of one of its calls */
    uint32_t count;    /* of its calls */
    uint32_t track;    /* its index */
    bool wanted;
};

/* Empty when zeroed. Items are numbered from 1. */
struct cst_recent_calls {
    CST_LIST(struct cst_recent_item) items; /* oldest first */
    CST_LIST(struct cst_leg_call) listed;   /* of the runs, likewise */
    CST_LIST(uint64_t) newest;              /* by track index: the number of an item */
    uint64_t dropped;                       /* items */
    uint64_t seen;                          /* calls, the dropped ones too */
};

/* Valid until the next call. The caller sets `longest`. */
struct cst_recent_item *cst_add_recent(struct cst_recent_calls *recent,
                                       const struct cst_call_span *span);

/* Wants the items that ran inside the newest, if they have at most so many calls. */
void cst_want_inside_newest(struct cst_recent_calls *recent, size_t most);

/* Drops so many of the oldest items, and of the oldest listed calls. */
void cst_drop_recent(struct cst_recent_calls *recent, size_t items, size_t listed);

void cst_recent_calls_free(struct cst_recent_calls *recent);

#endif

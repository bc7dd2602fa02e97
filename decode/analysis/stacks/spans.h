/*
 * Calls placed on a time axis. Only timestamps are measured: between two, a track's instructions
 * are spread evenly, selected or not. Where there are none, each takes one nanosecond.
 */
#ifndef CST_ANALYSIS_STACKS_SPANS_H
#define CST_ANALYSIS_STACKS_SPANS_H

#include "decode/analysis/stacks/stacks.h"

struct cst_call_span {
    const struct cst_track *track;
    const struct cst_routine *routine; /* NULL for a gap, which has no length */
    uint64_t start, end;               /* nanoseconds, on the listing's clock */
    uint64_t position;                 /* how many instructions its track had run before it */
    uint64_t instructions, callees;    /* in all, and in its callees alone */
    uint32_t depth;                    /* from 0, at the function of --within if there is one */
    uint8_t gap;                       /* enum cst_gap */
    bool is_revealed;                  /* see CST_REVEALED */
    uint64_t number;                   /* that of its frame */
    const char *exception;             /* at the end of a handler: such as "IRQ3"; else NULL */
    bool tail_chained;

    /* Only with `takes_listed`. Such a span has no routine, and reaches from the first one's start.
     */
    uint32_t listed_count;
    const struct cst_leg_call *listed;
};

/* Its `end`, and its `start` unless `started`, are still positions: counts of instructions. */
struct cst_waiting_span {
    struct cst_call_span span;
    bool started, begins;
};

struct cst_track_spans {
    bool timed;
    uint64_t position, time;   /* the last point placed: instructions, and nanoseconds */
    CST_LIST(uint64_t) starts; /* in time, of the open frames that began by then */
    CST_LIST(struct cst_waiting_span) waiting; /* for the next timestamp */
    CST_LIST(struct cst_leg_call) listed;      /* of those */
    size_t ended;                              /* calls and gaps among those */
};

struct cst_spans {
    struct cst_observer observer;
    /* The caller sets these two. */
    void (*take)(struct cst_spans *, struct cst_call_span *); /* callees first. It may be changed */
    size_t depth_limit;                                       /* 0 for none */

    /*
     * The caller may also set this. It gets each call as it begins, in order
     * with those that end. A revealed one begins where it is revealed.
     */
    void (*take_beginning)(struct cst_spans *, struct cst_call_span *);
    bool takes_listed; /* or else this, to get listed calls many to a span */

    const struct cst_clock *clock;
    CST_LIST(struct cst_track_spans) tracks; /* by index */
    bool timed;                              /* there has been a timestamp */
    uint64_t left_out;                       /* calls, by `depth_limit` */
};

void cst_spans_start(struct cst_spans *spans, struct cst_stacks *stacks);

/* After the flow's end: gives out the spans that follow each track's last timestamp. */
void cst_spans_finish(struct cst_spans *spans, const struct cst_stacks *stacks);
void cst_spans_free(struct cst_spans *spans);

/* What the axis means, in a sentence. */
const char *cst_spans_axis(const struct cst_spans *spans);

#endif

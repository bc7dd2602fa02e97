/* The calls of one function, interrupt or system call: how long they took, and the slowest. */
#ifndef CST_ANALYSIS_LATENCY_ROW_H
#define CST_ANALYSIS_LATENCY_ROW_H

#include "decode/analysis/latency/distribution.h"
#include "decode/analysis/latency/parts.h"
#include "decode/analysis/stacks/timed_calls.h"

/*
 * What a list of calls is ordered by. Of two that tie in both, the one that is met first goes
 * first. Such calls never nest, so it makes no difference whether they are met at their starts or
 * ends.
 */
struct cst_rank {
    uint64_t value, instructions;
};

static inline bool cst_rank_is_below(struct cst_rank one, struct cst_rank other)
{
    return one.value != other.value ? one.value < other.value
                                    : one.instructions < other.instructions;
}

struct cst_measured_call {
    uint64_t number;
    const struct cst_track *track;
    const struct cst_source *source; /* where it ended */
    uint64_t start;                  /* the time that the listing shows; may be CST_NO_TIME */
    struct cst_cost cost;
    struct cst_duration duration;
    cst_parts parts; /* after cst_latency_row_finish, only its excess over the typical call */
    struct cst_rank rank;
};

/* The highest rank first. */
typedef CST_LIST(struct cst_measured_call) cst_ranking;

/* What each call touches comes first. */
struct cst_latency_row {
    uint64_t to_rank;                /* the fewest instructions that get a call into `slowest` */
    struct cst_rank to_rank_by_time; /* likewise for `slowest_time` */
    struct cst_distribution instructions, time, cycles; /* of the calls that were seen whole */
    const char *name;                                   /* safe for a terminal */
    const struct cst_routine *routine; /* the function, or an interrupt's handler; may be NULL */
    uint64_t unfinished;               /* calls whose end was not seen */
    uint64_t to_sample;                /* the least lot that gets a call into `sample` */
    uint64_t with_parts;               /* calls that have been offered with their parts */
    cst_ranking slowest, slowest_time;
    cst_ranking sample; /* chosen without regard to their length, where parts are kept */
    uint64_t spread; /* from the median to the most: of instructions, or of time if none are seen */
    uint64_t typical; /* the number of the one of those that is nearest to the median, or 0 */
};

enum {
    CST_COUNT_BITS = 12, /* so percentiles are exact up to 4,096 instructions */
    CST_ESTIMATE_BITS = 7,
};

/* The sample has the calls whose numbers draw the highest lots. Every nth would follow some loop.
 */
static inline uint64_t cst_lot_of(uint64_t number)
{
    number *= 0x9e3779b97f4a7c15ULL;
    return (number ^ number >> 29) * 0xbf58476d1ce4e5b9ULL;
}

struct cst_latency_row *cst_latency_row_new(const char *name);

/* Adds a whole call. `time` may be CST_NO_TIME. Returns whether it is among the slowest so far. */
static inline bool cst_latency_row_count(struct cst_latency_row *row, uint64_t instructions,
                                         uint64_t time)
{
    cst_distribution_add_small(&row->instructions, instructions, CST_COUNT_BITS);
    if (time != CST_NO_TIME)
        cst_distribution_add(&row->time, time, CST_ESTIMATE_BITS);
    return instructions >= row->to_rank ||
           (time != CST_NO_TIME &&
            !cst_rank_is_below((struct cst_rank){ time, instructions }, row->to_rank_by_time));
}

/*
 * For the call that was just counted, if it is among the slowest or the row `has_parts`. `call`
 * borrows those.
 */
void cst_latency_row_rank(struct cst_latency_row *row, const struct cst_measured_call *call,
                          bool has_parts);
void cst_latency_row_finish(struct cst_latency_row *row);
void cst_latency_row_free(struct cst_latency_row *row);

#endif

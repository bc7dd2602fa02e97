/* Cuts an engine's batches into the pieces that a selection takes, and those that it leaves. */
#ifndef CST_SELECT_FILTER_H
#define CST_SELECT_FILTER_H

#include "decode/select/criteria.h"

struct cst_piece {
    struct cst_batch batch;
    bool selected; /* a gap that tells of damage or loss always is */
    bool of_chosen_thread;
};

/* Moves the first `count` events of `rest` into a batch of their own. */
static inline struct cst_batch cst_batch_take(struct cst_batch *rest, size_t count)
{
    struct cst_batch front = *rest;

    front.count = count;
    rest->events += count;
    rest->count -= count;
    return front;
}

/* One pass over the trace. It applies all of the selection but `last` and `until`. */
struct cst_event_filter;

/* Returns NULL on failure. */
struct cst_event_filter *cst_filter_open(struct cst_criteria *criteria,
                                         const struct cst_engine_options *options,
                                         struct cst_error *err);

/* Accepts NULL. */
void cst_filter_close(struct cst_event_filter *filter);

/* As cst_engine_next. */
int cst_filter_next(struct cst_event_filter *filter, struct cst_piece *piece,
                    struct cst_error *err);

/* Whether no verdict depends on a range, so that ranges may come as summaries. */
bool cst_filter_takes_whole_batches(const struct cst_event_filter *filter);

/* Whether it will take every range of a later batch in that context. Any thread may ask. */
bool cst_filter_surely_takes(const struct cst_event_filter *filter,
                             const struct cst_context *context, bool has_run_user_code);

/* As cst_engine_checkpoint; NULL where a filter that is opened there would not go on alike. */
struct cst_checkpoint *cst_filter_checkpoint(const struct cst_event_filter *filter);

/* As cst_flow_estimate_cycles. */
bool cst_filter_estimate_cycles(struct cst_event_filter *filter);

/* Undoes that, before the first batch. */
void cst_filter_leave_cycles(struct cst_event_filter *filter);

const struct cst_engine *cst_filter_engine(const struct cst_event_filter *filter);

#endif

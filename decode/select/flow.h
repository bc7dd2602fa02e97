/* The selected events of one recording: what every view reads. */
#ifndef CST_SELECT_FLOW_H
#define CST_SELECT_FLOW_H

#include "decode/analysis/counts.h"
#include "decode/engine/engine.h"
#include "decode/program/symbols/symbols.h"
#include "decode/select/selection.h"
#include "decode/select/totals.h"

struct cst_flow;
struct cst_last;
struct cst_stacks;

/* Everything given must outlive the result. Returns NULL on failure. */
struct cst_flow *cst_flow_open(struct cst_program *program, struct cst_symbols *symbols,
                               const struct cst_engine_options *options,
                               const struct cst_selection *selection, struct cst_error *err);

/* Accepts NULL. */
void cst_flow_close(struct cst_flow *flow);

/*
 * As cst_engine_next. Where the selection leaves out instructions, a CST_GAP_TRACE_OFF stands for
 * them, with the context and the time that follow. At the end, what went wrong is added to the
 * recording's problems.
 */
int cst_flow_next(struct cst_flow *flow, struct cst_batch *batch, struct cst_error *err);

/* The sums over the batches given out so far. */
const struct cst_totals *cst_flow_totals(const struct cst_flow *flow);

const struct cst_engine *cst_flow_engine(const struct cst_flow *flow);

/*
 * Has the flow keep call stacks, for cst_stacks_watch. Call it before the first batch. They are
 * kept anyway under `last` and `until`, and at the end stand as they were at each track's point.
 */
struct cst_stacks *cst_flow_stacks(struct cst_flow *flow);

/*
 * Has the flow set the `cycles` of its events, as cycles.h says. Call it before the first batch.
 * Returns false, and they stay unset, if no source counts cycles.
 */
bool cst_flow_estimate_cycles(struct cst_flow *flow);

/* As cst_filter_checkpoint; and NULL under `last` and `until`, or in the middle of a batch. */
struct cst_checkpoint *cst_flow_checkpoint(const struct cst_flow *flow);

/* What `last` and `until` found; NULL without them. */
const struct cst_last *cst_flow_last(const struct cst_flow *flow);

/*
 * Reads the rest of the flow, for its totals, `counter` and its stacks' observers. It stops early
 * once `*failure`, their output's, is set, and is not to be read after that. Both may be NULL.
 */
int cst_flow_drain(struct cst_flow *flow, struct cst_counter *counter, const int *failure,
                   struct cst_error *err);

/*
 * For a caller of cst_flow_next that takes summaries, as cst_flow_drain does. Call it before the
 * first batch, and after the stacks have their observers.
 */
void cst_flow_shorten(struct cst_flow *flow);

/* The engine, if it is not too late to have its batches shortened, and nothing needs each range. */
struct cst_engine *cst_flow_engine_to_digest(struct cst_flow *flow);

/* Whether instructions came from several CPUs, with no timestamps to put them in order. */
bool cst_flow_is_unordered(const struct cst_flow *flow);

#endif

/* The selected events of one recording: what every view reads. */
#ifndef CST_FLOW_FLOW_H
#define CST_FLOW_FLOW_H

#include "decode/engine/engine.h"
#include "decode/flow/selection.h"
#include "decode/flow/tally.h"
#include "decode/program/symbols.h"

struct cst_flow;

/* Everything given must outlive the result. Returns NULL on failure. */
struct cst_flow *cst_flow_open(struct cst_program *program, struct cst_symbols *symbols,
                               const struct cst_engine_options *options,
                               const struct cst_selection *selection, struct cst_error *err);

/* Accepts NULL. */
void cst_flow_close(struct cst_flow *flow);

/* As cst_engine_next. At the end, what went wrong is added to the recording's problems. */
int cst_flow_next(struct cst_flow *flow, struct cst_batch *batch, struct cst_error *err);

/* The sums over the batches given out so far. */
const struct cst_tally *cst_flow_tally(const struct cst_flow *flow);

const struct cst_engine *cst_flow_engine(const struct cst_flow *flow);

#endif

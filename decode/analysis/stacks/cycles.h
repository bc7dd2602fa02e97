/*
 * Estimates the cycles of each range, for a view that sees them all: see cycle_shares.h.
 *
 * Each range's `cycles` becomes its share of the next count, by its number of instructions; 0 if
 * no count covers it. A count's own `cycles` becomes what was spent in code that is missing.
 */
#ifndef CST_ANALYSIS_STACKS_CYCLES_H
#define CST_ANALYSIS_STACKS_CYCLES_H

#include "decode/engine/engine.h"

struct cst_cycles;

/* Returns NULL if no source counts cycles. `engine` must outlive the result. */
struct cst_cycles *cst_cycles_open(struct cst_engine *engine, const struct cst_recording *rec);

/* Accepts NULL. */
void cst_cycles_close(struct cst_cycles *cycles);

/* As cst_engine_next, with the same batches in the same order. */
int cst_cycles_next(struct cst_cycles *cycles, struct cst_batch *batch, struct cst_error *err);

#endif

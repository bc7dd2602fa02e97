/* Trace bytes to events, which depend on nothing but the recording and the options. */
#ifndef CST_ENGINE_ENGINE_H
#define CST_ENGINE_ENGINE_H

#include "decode/engine/digest.h"
#include "decode/engine/follow/verdicts.h"
#include "decode/engine/options.h"
#include "decode/engine/stats.h"
#include "decode/program/program.h"

struct cst_engine;

/* `program` must outlive the result. Returns NULL on failure. */
struct cst_engine *cst_engine_open(struct cst_program *program,
                                   const struct cst_engine_options *options, struct cst_error *err);

/* Accepts NULL. It may be called before the last batch. */
void cst_engine_close(struct cst_engine *engine);

/* Ends its threads, which call no digester after that. It gives no more batches. */
void cst_engine_stop(struct cst_engine *engine);

/*
 * Either may be called before the first batch, and does nothing unless the engine is between
 * groups. With the first, most ranges come as summaries, which is much quicker; a run of ranges
 * still ends in its last range, and its cycles are summed.
 */
void cst_engine_summarize(struct cst_engine *engine);
void cst_engine_digest(struct cst_engine *engine, const struct cst_digester *digester);

/*
 * Returns 1 with a batch, 0 at the end, or -1. Sources with timestamps are merged in time order;
 * between the others there is no order.
 */
int cst_engine_next(struct cst_engine *engine, struct cst_batch *batch, struct cst_error *err);

/* False if no block of the options' `watch` runs in the last batch, however that was shortened. */
bool cst_engine_met_watched(const struct cst_engine *engine);

/*
 * Whether each source is at the start of a group: the events of one context and time in a stretch.
 * Such a place is the same for ranges, summaries and digests.
 */
bool cst_engine_is_between_groups(const struct cst_engine *engine);

/*
 * The place after the last batch. An engine that is opened `from` it gives the events that this one
 * has yet to give, in the same order. It outlives the engine, and the caller frees it. With a
 * digester it must be between groups. Ahead of the first batch `from` a checkpoint, it may be NULL.
 */
struct cst_checkpoint *cst_engine_checkpoint(const struct cst_engine *engine);

/* Accepts NULL. */
void cst_checkpoint_free(struct cst_checkpoint *checkpoint);

const struct cst_source_stats *cst_engine_source_stats(const struct cst_engine *engine,
                                                       const struct cst_source *source);
const struct cst_buffer_stats *cst_engine_buffer_stats(const struct cst_engine *engine,
                                                       const struct cst_buffer *buffer);

/* How many it decodes on: fewer than were asked for, if the trace is short. */
unsigned cst_engine_threads(const struct cst_engine *engine);

/* The share of the bytes that has been read, from 0 to 1. */
double cst_engine_progress(const struct cst_engine *engine);

struct cst_verdict cst_engine_verdict(const struct cst_engine *engine,
                                      const struct cst_image *image);

#endif

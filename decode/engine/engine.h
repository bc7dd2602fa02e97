/* Trace bytes to events. */
#ifndef CST_ENGINE_ENGINE_H
#define CST_ENGINE_ENGINE_H

#include "common/text.h"
#include "decode/engine/events.h"
#include "decode/program/program.h"

struct cst_engine_options {
    unsigned threads;         /* 0 for one per CPU. The events never depend on it */
    bool trust_code;          /* follow code that the trace contradicts */
    struct cst_set cpus, ids; /* decode only these sources; an empty set means all */
    uint64_t head_bytes;      /* if not 0, read only about so much from each buffer's start */
    uint64_t tail_bytes;      /* if not 0, read only about so much from each buffer's end */
    size_t window_bytes;      /* the unit of parallel work; 0 for the default */
};

/* What the engine has seen of the bytes so far. */
struct cst_source_census {
    uint64_t bytes, syncs;
};

struct cst_buffer_census {
    uint64_t bytes_read;
    uint64_t bytes_by_id[128]; /* in frames */
    bool has_nonzero;
};

struct cst_engine;

/* `program` must outlive the result. Returns NULL on failure. */
struct cst_engine *cst_engine_open(struct cst_program *program,
                                   const struct cst_engine_options *options, struct cst_error *err);

/* Accepts NULL. It may be called before the last batch. */
void cst_engine_close(struct cst_engine *engine);

/*
 * Returns 1 with a batch, 0 at the end, or -1. Sources with timestamps are merged in time order;
 * between the others there is no order.
 */
int cst_engine_next(struct cst_engine *engine, struct cst_batch *batch, struct cst_error *err);

bool cst_engine_decodes(const struct cst_engine_options *options, const struct cst_source *source);

const struct cst_source_census *cst_engine_source_census(const struct cst_engine *engine,
                                                         const struct cst_source *source);
const struct cst_buffer_census *cst_engine_buffer_census(const struct cst_engine *engine,
                                                         const struct cst_buffer *buffer);

/* How many it decodes on: fewer than were asked for, if the trace is short. */
unsigned cst_engine_threads(const struct cst_engine *engine);

/* The share of the bytes that has been read, from 0 to 1. */
double cst_engine_progress(const struct cst_engine *engine);

/* What the trace has shown about an image's code. */
struct cst_verdict {
    uint64_t blocks;       /* distinct blocks that the trace went through */
    uint64_t contradicted; /* of those, the ones that it contradicts */
    bool set_aside;        /* contradicted so widely that none of it is followed */
};

struct cst_verdict cst_engine_verdict(const struct cst_engine *engine,
                                      const struct cst_image *image);

#endif

/* Gathers the bytes of a source for OpenCSD's full decoder, and cuts them at sync points. */
#ifndef CST_ENGINE_CHUNKS_H
#define CST_ENGINE_CHUNKS_H

#include "decode/engine/full_decoder.h"
#include "decode/engine/pool.h"
#include "decode/engine/windows.h"

/* A task. When it is done, `elements` holds the result. */
struct cst_chunk {
    struct cst_task task;
    struct cst_sandbox *sandboxes; /* one for each worker */
    const struct cst_source *source;
    uint8_t *request;
    size_t size, start; /* of its bytes, and their position in `runs` */
    struct cst_run *runs;
    size_t run_count;
    cst_elements elements;
};

/* Zero it, then set the first three. */
struct cst_chunker {
    const struct cst_source *source;
    struct cst_sandbox *sandboxes;
    size_t chunk_bytes;
    struct cst_stream stream;
    size_t start; /* of what is in no chunk yet */
    bool continues;
};

void cst_chunker_add(struct cst_chunker *chunker, const struct cst_portion *portion);

/* The next chunk, or NULL. With `ending`, nothing is kept for later. */
struct cst_chunk *cst_chunker_cut(struct cst_chunker *chunker, const struct cst_segment *segment,
                                  bool ending);

void cst_chunker_free(struct cst_chunker *chunker);

/* Accepts NULL. */
void cst_chunk_free(struct cst_chunk *chunk);

#endif

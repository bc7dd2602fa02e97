/* ETMv3, PTM and STM: OpenCSD's full decoder, with its output as elements. */
#ifndef CST_ENGINE_FULL_DECODER_H
#define CST_ENGINE_FULL_DECODER_H

#include "decode/engine/sandbox.h"
#include "snapshot/recording.h"

/* The chunk's bytes follow it in a request. */
struct cst_chunk_request {
    const struct cst_source *source;
    const struct cst_segment *segment;
    bool continues; /* it starts at a sync point, to which the chunk before leads up */

    /*
     * Where the next chunk starts. That one can do nothing before it has an I-sync, so this one
     * carries on to the first I-sync after here.
     */
    size_t handover;
};

/* `context` is the program. The offsets in LOST and SYNC elements are positions in the chunk. */
cst_sandbox_job cst_decode_chunk;

#endif

/* What part of a recording to decode, and how. */
#ifndef CST_ENGINE_OPTIONS_H
#define CST_ENGINE_OPTIONS_H

#include "common/text.h"
#include "snapshot/recording.h"

struct cst_block;

/* Blocks to look out for. `has` is asked on the workers, about once for each block. */
struct cst_block_watch {
    bool (*has)(void *user, const struct cst_block *block);
    void *user;
};

struct cst_engine_options {
    unsigned threads;         /* 0 for one per CPU. The events never depend on it */
    bool trust_code;          /* follow code that the trace contradicts */
    struct cst_set cpus, ids; /* decode only these sources; an empty set means all */
    uint64_t head_bytes;      /* if not 0, read only about so much from each buffer's start */
    uint64_t tail_bytes;      /* if not 0, read only about so much from each buffer's end */
    uint64_t sample_bytes;    /* if not 0, read only about so much, from all over each buffer */
    size_t window_bytes;      /* the unit of parallel work; 0 for the default */

    /*
     * If not 0, each source starts at a sync point a little before this timestamp, or at its
     * beginning if its timestamps cannot be searched. The caller leaves out what comes too early.
     */
    uint64_t from_ticks;

    /* If not NULL, go on from here. It was taken on the same program, with the same options. */
    const struct cst_checkpoint *from;

    /* A digester's `end` is called between groups too, so what it makes reaches past no checkpoint.
     */
    bool digests_by_group;

    struct cst_block_watch watch;           /* zeroed for none: see cst_engine_met_watched */
    struct cst_progress_listener *progress; /* for the passes that can be long; may be NULL */
};

static inline bool cst_engine_decodes(const struct cst_engine_options *options,
                                      const struct cst_source *source)
{
    return source->buffer && (!options->cpus.any || cst_set_has(&options->cpus, source->cpu)) &&
           (!options->ids.any || cst_set_has(&options->ids, source->trace_id));
}

#endif

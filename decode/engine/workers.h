/* The threads of one engine: what each has to itself, and what they share. */
#ifndef CST_ENGINE_WORKERS_H
#define CST_ENGINE_WORKERS_H

#include <pthread.h>

#include "decode/engine/digest.h"
#include "decode/engine/pool.h"
#include "decode/engine/source_state.h"

/* The elements before number `end`, and after those of the mark before, came from `origin`. */
struct cst_origin_mark {
    size_t end;
    const struct cst_trace_origin *origin;
};

struct cst_worker {
    struct cst_workers *shared;
    unsigned number;
    struct cst_code_cache *cache;
    struct cst_parser **parsers; /* by source index; made on first use */

    /* Of the stretch in hand. */
    struct cst_speculation speculation;
    cst_elements unresolved, elements;
    CST_LIST(struct cst_origin_mark) marks;
};

/* Set the members up to `watch`, and start `verdicts`. */
struct cst_workers {
    struct cst_program *program;
    unsigned count;
    bool trust_code;
    bool merging;           /* several sources are decoded */
    uint64_t trace_bytes;   /* in all */
    size_t events_per_byte; /* beyond which a stretch pauses until they are delivered */
    bool digests_by_group;
    struct cst_block_watch watch;
    struct cst_verdicts verdicts;

    bool summarizes;
    struct cst_digester digester; /* zeroed for none */

    struct cst_traits *traits; /* by source index */
    struct cst_pool *pool;
    struct cst_worker *each;

    /* Room for events is used again and again, since fresh pages cost more than decoding. */
    pthread_mutex_t spare_lock;
    CST_LIST(cst_events) spare;
    size_t spare_events;
};

void cst_workers_start(struct cst_workers *workers);

/* Waits for the tasks that have started, and ends the threads. Worker 0 can still be used. */
void cst_workers_stop(struct cst_workers *workers);
void cst_workers_free(struct cst_workers *workers);

/* Only for the thread that has this number in the pool. */
struct cst_worker *cst_worker(struct cst_workers *workers, unsigned number);

/* An empty list with room for at least `count`, and its return. */
cst_events cst_borrow_events(struct cst_workers *workers, size_t count);
void cst_return_events(struct cst_workers *workers, cst_events events);

#endif

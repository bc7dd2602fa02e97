/* The state of a follower, shared by the files that implement it. */
#ifndef CST_ENGINE_FOLLOW_FOLLOWER_STATE_H
#define CST_ENGINE_FOLLOW_FOLLOWER_STATE_H

#include "decode/engine/follow/code_cache.h"
#include "decode/engine/follow/event_queue.h"
#include "decode/engine/traits.h"

enum cst_position {
    CST_POSITION_LOST,     /* until the trace gives an address */
    CST_POSITION_AWAITING, /* the target of an indirect branch */
    CST_POSITION_KNOWN,
    CST_POSITION_INTERRUPTED, /* lost, but atoms with no address carry on from the return address */
    CST_POSITION_STALE, /* lost, but other decoders walk to an exception from the last branch */
};

enum {
    CST_RETURN_STACK_SIZE = 32 /* the architecture allows a trace unit 15 entries */
};

struct cst_return_stack {
    uint64_t addresses[CST_RETURN_STACK_SIZE]; /* with the Thumb bit */
    unsigned top, depth;
    bool whole;    /* it has missed no call that the trace unit's own stack holds */
    bool is_stale; /* its entries are from before a sync point, and go if an address comes next */
};

struct cst_follower {
    struct cst_code_cache *cache;
    struct cst_traits traits;
    bool trust_code;
    bool merging;    /* its events will be merged with other sources' by time */
    bool summarizes; /* most ranges may be posted as summaries */
    bool folds;      /* or as paths */
    size_t folded;   /* ranges in paths, until the caller takes the count */

    struct cst_event_queue queue;

    /* With `node` set, that runs next. Else with `last` set, its outcome is yet to be applied. */
    struct cst_node *node, *last;
    const struct cst_load *load; /* of both */
    bool last_taken;
    enum cst_position position;
    uint64_t address; /* with neither, and the position known */
    bool thumb;
    bool awaiting_call; /* the branch whose target is awaited has pushed a return itself */
    struct cst_return_stack returns;

    struct cst_attribution who;
    struct cst_context announced;
    uint32_t keys[2]; /* for look-ups, by the Thumb bit; 0 until there is a context */
    struct cst_ahead ahead;
    size_t gap; /* the event that counts lost branches, or SIZE_MAX */
    uint64_t sync_offset, order;
    bool tracing;      /* something has run since trace last broke off */
    bool joins_midway; /* after a seek, so the bytes ahead of its first sync point are no loss */
};

#endif

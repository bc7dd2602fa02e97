/* Elements to events: walks one source's code, a cached block for each atom. */
#ifndef CST_ENGINE_FOLLOWER_H
#define CST_ENGINE_FOLLOWER_H

#include "decode/engine/outbox.h"
#include "decode/engine/sites.h"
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
    bool whole; /* it has missed no call that the trace unit's own stack holds */
};

struct cst_follower {
    struct cst_sites *sites;
    struct cst_outbox box;
    struct cst_traits traits;
    bool trust_code, merging;

    /* With `block` set, that runs next. Else with `last` set, its outcome is still to be applied.
     */
    struct cst_block *block, *last;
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
    bool tracing; /* something has run since trace last broke off */
};

/* `merging` says that its events will be merged with other sources' by time. */
void cst_follower_start(struct cst_follower *follower, struct cst_sites *sites,
                        const struct cst_source *source, bool trust_code, bool merging);
void cst_follower_free(struct cst_follower *follower);

/* Follows at most `count` of the elements ahead, until its outbox is full. Returns how many. */
size_t cst_follow(struct cst_follower *follower, const struct cst_ahead *ahead, size_t count);

/* Follows all the elements ahead for the judge's sake, and leaves the follower as it was. */
void cst_follower_scout(const struct cst_follower *follower, struct cst_ahead ahead);

/* Takes back what it has not delivered of an image that was set aside, and leaves that image. */
void cst_follower_abandon(struct cst_follower *follower, const struct cst_image *image);

#endif

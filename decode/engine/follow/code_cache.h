/*
 * What one worker knows of the code: the block at each address that the trace gave, and the links
 * between blocks. The program's blocks never change, so nothing here outlives the decode.
 */
#ifndef CST_ENGINE_FOLLOW_CODE_CACHE_H
#define CST_ENGINE_FOLLOW_CODE_CACHE_H

#include "decode/engine/follow/attribution.h"
#include "decode/engine/follow/verdicts.h"
#include "decode/engine/options.h"

/* A block, as a node of the control-flow graph. */
struct cst_node {
    struct cst_node *next[2]; /* where an N and an E atom lead; NULL until known, or if it varies */
    const struct cst_block *block;
    uint16_t count; /* these two are the block's */
    uint8_t ending;
    bool has_atom; /* the trace has one for its last instruction */
    bool entered;
    bool watched; /* no link or look-up keeps it, so the fast paths never come to it */
};

/* What is at an address: a block, or the reason why there is none. */
struct cst_cached_address {
    uint64_t address;
    uint32_t key;
    union {
        uint32_t image;  /* with a node: its image's index */
        uint32_t reason; /* without: enum cst_gap */
    };
    struct cst_node *node;
    union {
        const struct cst_load *load;       /* with a node */
        const struct cst_mapping *mapping; /* without */
    };
};

/* Where some atoms lead from a node. */
struct cst_atom_step {
    const struct cst_node *from;
    struct cst_node *last, *to; /* `to` is NULL where `last` has no link */
    uint32_t taken;             /* a bit for each atom, oldest lowest */
    uint16_t instructions;
    uint8_t atoms;
    bool awaits; /* it ends in an indirect branch that is taken */
};

/* The same, for a digester: see path.h. */
struct cst_atom_path {
    struct cst_node *from, *to; /* `to` is NULL where the last node has no link */
    uint64_t note;              /* the digester's; 0 at first */
    uint32_t taken;             /* a bit for each atom, oldest lowest */
    uint8_t atoms;
    bool awaits; /* it ends in an indirect branch that is taken */
};

enum {
    CST_RECENT_CODES = 4,
};

struct cst_recent_code {
    uint32_t key;
    struct cst_found found;
};

struct cst_code_cache {
    struct cst_program *program;
    const struct cst_verdicts *verdicts;
    uint32_t edition; /* of the verdicts that the look-ups go by */

    /* Evidence for them. The caller empties the lists. */
    cst_blocks entered, contradicted; /* the first time, and each time */
    uint64_t *entries;                /* by image index: how often an address led into it */

    struct cst_block_watch watch; /* the caller may set it before the first look-up */
    bool met_watched;             /* the caller clears it */

    CST_LIST(struct cst_node *) node_pages; /* by block ID */
    struct cst_table views;
    struct cst_cached_address
        timed; /* the last answer that cannot be cached, as when it depended on the time */
    struct cst_recent_code recent[CST_RECENT_CODES];
    unsigned next_recent;

    /* The first two are direct-mapped. */
    struct cst_cached_address *lookups;
    struct cst_atom_step *steps;
    struct cst_atom_path *paths; /* as many as `lookups`, in pairs; NULL until needed */
    size_t slot_mask, step_mask;
    unsigned fetches_due; /* how many more elements' entries are fetched ahead of their use */
};

/* It is sized for a trace of so many bytes. */
struct cst_code_cache *cst_code_cache_open(struct cst_program *program,
                                           const struct cst_verdicts *verdicts,
                                           uint64_t trace_bytes);

/* Accepts NULL. */
void cst_code_cache_close(struct cst_code_cache *cache);

void cst_code_cache_keep_paths(struct cst_code_cache *cache);
void cst_code_cache_use_edition(struct cst_code_cache *cache, uint32_t edition);

/* A number for all but the instruction set that decides a look-up. Add the set to make a key. */
uint32_t cst_view_key(struct cst_code_cache *cache, const struct cst_attribution *who,
                      enum cst_waypoints waypoints);

static inline struct cst_cached_address *cst_lookup_slot(struct cst_code_cache *cache, uint32_t key,
                                                         uint64_t address)
{
    return &cache->lookups[((address >> 2) + ((address & 2) << 13) + (address >> 32) * 1021 +
                            key * 61ULL) &
                           cache->slot_mask];
}

static inline struct cst_atom_step *cst_step_slot(const struct cst_code_cache *cache,
                                                  const struct cst_node *from, uint32_t taken,
                                                  unsigned atoms)
{
    uint64_t key = (uintptr_t)from + ((uint64_t)taken << 24) + atoms;

    return &cache->steps[key * 0x9e3779b97f4a7c15ULL >> 44 & cache->step_mask];
}

/* NULL if it is not in the cache. */
static inline const struct cst_cached_address *cst_cached_lookup(struct cst_code_cache *cache,
                                                                 uint32_t key, uint64_t address)
{
    const struct cst_cached_address *lookup = cst_lookup_slot(cache, key, address);

    return lookup->address == address && lookup->key == key ? lookup : NULL;
}

/* Valid until the next call. */
const struct cst_cached_address *cst_look_up(struct cst_code_cache *cache,
                                             struct cst_attribution *who,
                                             const struct cst_ahead *ahead, uint32_t key,
                                             uint64_t address);

static inline const struct cst_mapping *cst_mapping_at(const struct cst_cached_address *lookup)
{
    return lookup->node ? lookup->load->mapping : lookup->mapping;
}

struct cst_node *cst_node_of(struct cst_code_cache *cache, const struct cst_block *block);

/* The node that the trace enters at `address` in `code`, or NULL as for cst_block_at. */
struct cst_node *cst_enter_node(struct cst_code_cache *cache, const struct cst_code *code,
                                uint32_t key, uint64_t address);

#endif

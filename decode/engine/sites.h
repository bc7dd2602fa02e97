/* From an address in the trace to its block, through a cache that all followers share. */
#ifndef CST_ENGINE_SITES_H
#define CST_ENGINE_SITES_H

#include "decode/engine/attribution.h"
#include "decode/engine/judge.h"

/* What is at an address: a block, or the reason why there is none. */
struct cst_site {
    uint64_t address;
    uint32_t key;
    union {
        uint32_t image;  /* with a block: its image's index */
        uint32_t reason; /* without: enum cst_gap */
    };
    struct cst_block *block;
    union {
        const struct cst_load *load;       /* with a block */
        const struct cst_mapping *mapping; /* without */
    };
};

enum {
    CST_SITES = 1 << 15,
    CST_RECENT_CODES = 4,
};

struct cst_recent_code {
    uint32_t key;
    struct cst_found found;
};

struct cst_sites {
    struct cst_program *program;
    struct cst_judge judge;
    bool met_new_image;
    struct cst_table views;
    struct cst_site timed; /* the last answer that depended on the time, and so is not cached */
    struct cst_recent_code recent[CST_RECENT_CODES];
    unsigned next_recent;
    struct cst_site cache[CST_SITES];
};

struct cst_sites *cst_sites_open(struct cst_program *program);

/* Accepts NULL. */
void cst_sites_close(struct cst_sites *sites);

/* After an image is set aside. */
void cst_sites_forget(struct cst_sites *sites);

/* A number for all but the instruction set that decides a look-up. Add the set to make a key. */
uint32_t cst_view_key(struct cst_sites *sites, const struct cst_attribution *who, bool waits);

static inline struct cst_site *cst_site_slot(struct cst_sites *sites, uint32_t key,
                                             uint64_t address)
{
    return &sites->cache[((address >> 2) + ((address & 2) << 13) + (address >> 32) * 1021 +
                          key * 61ULL) %
                         CST_SITES];
}

/* NULL if it is not in the cache. */
static inline const struct cst_site *cst_cached_site(struct cst_sites *sites, uint32_t key,
                                                     uint64_t address)
{
    const struct cst_site *site = cst_site_slot(sites, key, address);

    return site->address == address && site->key == key ? site : NULL;
}

/* Valid until the next call. */
const struct cst_site *cst_site_at(struct cst_sites *sites, struct cst_attribution *who,
                                   const struct cst_ahead *ahead, uint32_t key, uint64_t address);

static inline const struct cst_mapping *cst_mapping_at(const struct cst_site *site)
{
    return site->block ? site->load->mapping : site->mapping;
}

/* As cst_block_at, and it tells the judge. */
struct cst_block *cst_sites_block(struct cst_sites *sites, const struct cst_code *code,
                                  uint32_t key, uint64_t address);

#endif

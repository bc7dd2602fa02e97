#include "decode/engine/follow/code_cache.h"

#include <sys/mman.h>

#include "decode/program/code/blocks.h"

/* A key is a view's number, then these. With a view it is never 0, as an unused entry's is. */
enum {
    KEY_ISA = 3,
    KEY_WAYPOINTS_SHIFT = 2,
    KEY_WAYPOINTS = 3 << KEY_WAYPOINTS_SHIFT,
    KEY_AMBIGUOUS = 16,
    KEY_VIEW_SHIFT = 5,
};

enum {
    CACHE_LINE = 64,
    NODES_PER_PAGE = 512,
    STEPS_PER_SLOT = 2,
    FEWEST_SLOTS = 1 << 8,
    MOST_SLOTS = 1 << 15,
    MOST_LOOKUPS = 1 << 17, /* a long trace repays a table in which fewer addresses collide */
    HUGE_PAGE = 2 << 20,
};

/*
 * A fresh page that is read before it is written faults twice, and interrupts the other threads.
 * A large table gets a huge page if there is one: a single fault, and a single entry in the TLB.
 */
static void *new_table(size_t count, size_t size)
{
    size_t bytes = count * size, unit = bytes < HUGE_PAGE / 2 ? CACHE_LINE : HUGE_PAGE;
    size_t room = CST_MAX(bytes, unit);
    void *table = aligned_alloc(unit, room);

    if (!table)
        cst_out_of_memory();
    if (unit == HUGE_PAGE)
        madvise(table, room, MADV_HUGEPAGE);
    return memset(table, 0, bytes);
}

struct cst_code_cache *cst_code_cache_open(struct cst_program *program,
                                           const struct cst_verdicts *verdicts,
                                           uint64_t trace_bytes)
{
    struct cst_code_cache *cache = cst_alloc(1, sizeof *cache);
    size_t slots = FEWEST_SLOTS;

    while (slots < MOST_SLOTS && slots < trace_bytes / 64)
        slots *= 2;

    size_t lookups = slots;

    while (lookups < MOST_LOOKUPS && lookups < trace_bytes / 512)
        lookups *= 2;
    cache->program = program;
    cache->verdicts = verdicts;
    cache->entries = cst_alloc(verdicts->image_count, sizeof *cache->entries);
    cache->lookups = new_table(lookups, sizeof *cache->lookups);
    cache->steps = new_table(STEPS_PER_SLOT * slots, sizeof *cache->steps);
    cache->step_mask = STEPS_PER_SLOT * slots - 1;
    cache->slot_mask = lookups - 1;
    return cache;
}

void cst_code_cache_close(struct cst_code_cache *cache)
{
    if (!cache)
        return;
    free(cache->entered.at);
    free(cache->contradicted.at);
    free(cache->entries);
    free(cache->lookups);
    free(cache->steps);
    free(cache->paths);
    cst_table_free_all(&cache->views);
    CST_EACH (page, cache->node_pages)
        free(*page);
    free(cache->node_pages.at);
    free(cache);
}

void cst_code_cache_keep_paths(struct cst_code_cache *cache)
{
    if (!cache->paths)
        cache->paths = new_table(cache->slot_mask + 1, sizeof *cache->paths);
}

void cst_code_cache_use_edition(struct cst_code_cache *cache, uint32_t edition)
{
    if (cache->edition && cache->edition != edition)
        memset(cache->lookups, 0, (cache->slot_mask + 1) * sizeof *cache->lookups);
    cache->edition = edition;
}

uint32_t cst_view_key(struct cst_code_cache *cache, const struct cst_attribution *who,
                      enum cst_waypoints waypoints)
{
    const struct cst_viewpoint *from = &who->viewpoint;
    uint64_t core = (from->dumps ? (uint64_t)from->dumps->index + 1 : 0) << 8 | from->seen_in;
    uint32_t *number =
        cst_table_obtain(&cache->views, (uintptr_t)from->process, core, sizeof *number);

    if (!*number)
        *number = (uint32_t)cache->views.used;
    return *number << KEY_VIEW_SHIFT | waypoints << KEY_WAYPOINTS_SHIFT |
           (who->ambiguous ? KEY_AMBIGUOUS : 0);
}

struct cst_node *cst_node_of(struct cst_code_cache *cache, const struct cst_block *block)
{
    struct cst_node **page = CST_SLOT(cache->node_pages, block->id / NODES_PER_PAGE);

    if (!*page)
        *page = cst_alloc(NODES_PER_PAGE, sizeof **page);

    struct cst_node *node = &(*page)[block->id % NODES_PER_PAGE];

    if (!node->block)
        *node = (struct cst_node){
            .block = block,
            .count = block->count,
            .ending = block->ending,
            .has_atom = block->ending != CST_ENDS_PLAIN || block->waypoints == CST_WAYPOINTS_ALL,
            .watched = cache->watch.has && cache->watch.has(cache->watch.user, block)
        };
    return node;
}

struct cst_node *cst_enter_node(struct cst_code_cache *cache, const struct cst_code *code,
                                uint32_t key, uint64_t address)
{
    /* Each new process enters the same blocks. Under no view, they are kept by their bytes. */
    uint32_t kind = key & (KEY_ISA | KEY_WAYPOINTS);
    uint64_t bytes = (uintptr_t)code->bytes + (address - code->start);
    const struct cst_cached_address *shared = cst_cached_lookup(cache, kind, bytes);

    if (shared && shared->node->block->code == code->first)
        return shared->node;

    const struct cst_block *block = cst_block_at(cache->program, code, address, key & KEY_ISA,
                                                 (key & KEY_WAYPOINTS) >> KEY_WAYPOINTS_SHIFT);

    if (!block)
        return NULL;

    struct cst_node *node = cst_node_of(cache, block);

    if (!node->entered)
        CST_APPEND(cache->entered, block);
    node->entered = true;
    cache->met_watched |= node->watched;
    if (code != code->first && !node->watched)
        *cst_lookup_slot(cache, kind, bytes) =
            (struct cst_cached_address){ .address = bytes, .key = kind, .node = node };
    return node;
}

/* A process that is new misses the cache at every address, but mostly in the same few files. */
static struct cst_found find(struct cst_code_cache *cache, struct cst_attribution *who,
                             const struct cst_ahead *ahead, uint32_t key, uint64_t address)
{
    struct cst_span when = cst_attribution_span(who, ahead);

    for (size_t i = 0; i < CST_RECENT_CODES; i++) {
        const struct cst_found *last = &cache->recent[i].found;

        if (cache->recent[i].key == key && address >= last->code->start &&
            address < last->code->end && when.from >= last->valid.from &&
            when.until <= last->valid.until)
            return *last;
    }

    struct cst_found found = cst_find_code(cache->program, &who->viewpoint, address, when);

    if (found.code)
        cache->recent[cache->next_recent++ % CST_RECENT_CODES] =
            (struct cst_recent_code){ key, found };
    return found;
}

const struct cst_cached_address *cst_look_up(struct cst_code_cache *cache,
                                             struct cst_attribution *who,
                                             const struct cst_ahead *ahead, uint32_t key,
                                             uint64_t address)
{
    const struct cst_cached_address *cached = cst_cached_lookup(cache, key, address);

    if (cached)
        return cached;

    struct cst_found found = find(cache, who, ahead, key, address);
    struct cst_cached_address lookup = { .address = address, .key = key, .mapping = found.mapping };

    if (found.code && cst_is_set_aside(cache->verdicts, cache->edition, found.mapping->image))
        lookup.reason = CST_GAP_WRONG_CODE;
    else if (found.code && (lookup.node = cst_enter_node(cache, found.code, key, address)))
        lookup.image = (uint32_t)found.mapping->image->index;
    else if (found.changed)
        lookup.reason = CST_GAP_CHANGED_CODE;
    else if (found.ambiguous || (!found.mapping && key & KEY_AMBIGUOUS))
        lookup.reason = CST_GAP_AMBIGUOUS;
    else
        lookup.reason = CST_GAP_NO_CODE;

    if (lookup.node)
        lookup.load = &found.code->load;

    struct cst_cached_address *slot = cst_lookup_slot(cache, key, address);

    if (found.ambiguous || found.valid.from || found.valid.until != CST_FOREVER ||
        (lookup.node && lookup.node->watched))
        slot = &cache->timed;
    *slot = lookup;
    return slot;
}

#include "decode/library/range_lists.h"

#include "common/arena.h"
#include "decode/engine/follow/path.h"
#include "decode/engine/packets/element.h"

enum {
    MOST_WORDS = 1 << 21, /* then all are forgotten */
    COPIED_AT_ONCE = 16,  /* ranges: most paths have fewer, and so need no loop */
    FETCH_AHEAD = 8,      /* events */
};

/* One worker's paths: the instructions of each, and then its ranges. Its note is its serial. */
struct known_paths {
    uint32_t *words;
    size_t count;
    uint64_t first; /* the serial of words[0] */
};

struct cst_range_lists {
    CST_LIST(struct known_paths *) workers;
};

struct part {
    struct known_paths *known;
    struct cst_arena memory;
};

static const uint32_t *learn_path(struct known_paths *known, const struct cst_event *path)
{
    struct cst_event ranges[CST_MOST_ATOMS], *end = cst_unfold_path(*path, ranges);

    if (known->count + 1 + CST_MOST_ATOMS > MOST_WORDS) {
        known->first += known->count;
        known->count = 0;
    }

    uint32_t *words = known->words + known->count;

    if (cst_is_path(path->path, path->node, path->number, path->code))
        path->path->note = known->first + known->count;
    words[0] = 0;
    for (const struct cst_event *range = ranges; range < end; range++) {
        words[0] += range->block->count;
        words[1 + (range - ranges)] = cst_listed_range(range);
    }
    known->count += 1U + path->code;
    return words;
}

static inline const uint32_t *words_of(struct known_paths *known, const struct cst_event *path)
{
    uint64_t index = path->path->note - known->first;

    if (index < known->count && cst_is_path(path->path, path->node, path->number, path->code))
        return known->words + index;
    return learn_path(known, path);
}

/* Lists the paths of one load from `path` on, and returns the next event. */
static const struct cst_event *list_paths(struct known_paths *known, const struct cst_event *path,
                                          const struct cst_event *end, uint32_t *list,
                                          struct cst_event *summary)
{
    const struct cst_load *load = path->load;
    uint64_t instructions = 0;
    uint32_t count = 0;

    do {
        if (end - path > FETCH_AHEAD && path[FETCH_AHEAD].type == CST_EVENT_PATH)
            __builtin_prefetch(known->words +
                               (path[FETCH_AHEAD].path->note - known->first) % MOST_WORDS);

        const uint32_t *words = words_of(known, path);

        memcpy(list + count, words + 1, COPIED_AT_ONCE * sizeof *list);
        if (path->code > COPIED_AT_ONCE)
            memcpy(list + count, words + 1, CST_MOST_ATOMS * sizeof *list);
        instructions += words[0];
        count += path++->code;
    } while (path < end && path->type == CST_EVENT_PATH && path->load == load);
    *summary = (struct cst_event){ .type = CST_EVENT_SUMMARY,
                                   .number = count,
                                   .digest = list,
                                   .load = load,
                                   .instructions = instructions };
    return path;
}

static size_t digest(void *opaque, const struct cst_batch *batch, struct cst_event *events)
{
    struct part *part = opaque;
    const struct cst_event *end = batch->events + batch->count;
    struct cst_event *out = events;
    size_t ranges = 0;

    for (const struct cst_event *event = batch->events; event < end; event++) {
        /* The range before a gap tells why trace went off. */
        if (event->type == CST_EVENT_GAP && event > batch->events &&
            event[-1].type == CST_EVENT_PATH)
            return cst_unfold_batch(batch, events);
        ranges += event->type == CST_EVENT_PATH ? event->code : 0;
    }
    if (!ranges)
        return cst_unfold_batch(batch, events);

    uint32_t *list = cst_arena_take(&part->memory, (ranges + CST_MOST_ATOMS) * sizeof *list);

    for (const struct cst_event *event = batch->events; event < end; out++) {
        if (event->type == CST_EVENT_PATH) {
            event = list_paths(part->known, event, end, list, out);
            list += out->number;
        } else {
            *out = *event++;
        }
    }
    return (size_t)(out - events);
}

static void *begin(void *user, unsigned worker)
{
    struct part *part = cst_alloc(1, sizeof *part);

    part->known = ((struct cst_range_lists *)user)->workers.at[worker];
    return part;
}

static void release(void *opaque)
{
    struct part *part = opaque;

    cst_arena_free(&part->memory);
    free(part);
}

struct cst_range_lists *cst_range_lists_open(struct cst_engine *engine)
{
    struct cst_range_lists *lists = cst_alloc(1, sizeof *lists);

    while (lists->workers.count < cst_engine_threads(engine)) {
        struct known_paths *known = CST_APPEND(lists->workers, cst_alloc(1, sizeof *known));

        known->words = cst_resize(NULL, MOST_WORDS, sizeof *known->words);
        known->first = 1; /* a new path's note is 0 */
    }
    cst_engine_digest(engine, &(struct cst_digester){ .user = lists,
                                                      .begin = begin,
                                                      .digest = digest,
                                                      .release = release,
                                                      .takes_paths = true });
    return lists;
}

void cst_range_lists_close(struct cst_range_lists *lists)
{
    if (!lists)
        return;
    CST_EACH (known, lists->workers) {
        free((*known)->words);
        free(*known);
    }
    free(lists->workers.at);
    free(lists);
}

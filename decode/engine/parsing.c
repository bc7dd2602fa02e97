#include "decode/engine/parsing.h"

enum {
    FIRST_LOOK = 128,         /* bytes: enough for what follows a context or an exception at once */
    LONGEST_LOOK = 16 * 1024, /* for a timestamp, of which each sync point has one */
};

struct pass {
    struct cst_worker *worker;
    struct cst_parser *parser;
    struct cst_traits traits;
    bool open;
    uint64_t syncs;
};

static void pass_over_unsupported(struct pass *pass, const struct cst_portion *portion, size_t from,
                                  size_t to, cst_elements *out)
{
    const uint8_t *at = portion->bytes + from, *end = portion->bytes + to;

    for (; (at = cst_first_sync(portion->source->protocol, at, end)); at++)
        pass->syncs++;
    CST_APPEND(*out, (struct cst_element){ .kind = CST_ELEMENT_LOST,
                                           .detail = CST_GAP_UNSUPPORTED,
                                           .number = (uint32_t)(to - from),
                                           .value = cst_portion_offset(portion, from) });
}

static void parse(struct pass *pass, const struct cst_feed *feed, size_t from, size_t to)
{
    struct cst_worker *worker = pass->worker;
    cst_elements *out = pass->traits.speculation ? &worker->unresolved : &worker->elements;

    if (!pass->open)
        CST_APPEND(*out, (struct cst_element){ .kind = CST_ELEMENT_BEGIN,
                                               .number = (uint32_t)feed->first_segment,
                                               .value = feed->offset });
    if (!pass->traits.unsupported)
        cst_parser_feed(pass->parser, &feed->portion, from, to, out);
    else if (from < to)
        pass_over_unsupported(pass, &feed->portion, from, to, out);
    pass->open = to < feed->portion.size || !feed->ends;
    if (!pass->open) {
        pass->syncs += cst_parser_cut(pass->parser, false, out);
        CST_APPEND(*out, (struct cst_element){ .kind = CST_ELEMENT_END,
                                               .detail = feed->cut_frame != UINT64_MAX,
                                               .value = feed->cut_frame });
    }
    cst_resolve_speculation(&worker->speculation, worker->unresolved.at, worker->unresolved.count,
                            &worker->elements);
    worker->unresolved.count = 0;
}

static bool has_time(const cst_elements *elements, size_t from)
{
    while (from < elements->count && elements->at[from].kind != CST_ELEMENT_TIME)
        from++;
    return from < elements->count;
}

/* Returns true if there is no more to look at. */
static bool look_ahead(struct pass *pass, const struct cst_feeds *feeds, bool far)
{
    const struct cst_workers *shared = pass->worker->shared;
    const cst_elements *elements = &pass->worker->elements;
    bool seeks_time = pass->traits.timestamps &&
                      (shared->merging || cst_program_recording(shared->program)->clock.tied);
    size_t looked = 0, enough = FIRST_LOOK;

    for (const struct cst_feed *feed = feeds->last; pass->open && feed != feeds->last_ahead;) {
        size_t from = 0;

        feed = feed->next;
        do {
            if (!far && (seeks_time ? looked >= LONGEST_LOOK : looked >= enough))
                return false;

            size_t before = elements->count;
            size_t size = CST_MIN(feed->portion.size - from, FIRST_LOOK + looked / 4);

            parse(pass, feed, from, from + size);
            from += size;
            looked += size;
            if (seeks_time && has_time(elements, before)) {
                seeks_time = false;
                enough = looked + 1;
            }
        } while (from < feed->portion.size);
    }
    return true;
}

static void copy_speculation(struct cst_speculation *to, const struct cst_speculation *from)
{
    cst_elements pending = to->pending;

    pending.count = 0;
    if (from->pending.count)
        cst_elements_add(&pending, from->pending.at + from->oldest,
                         from->pending.count - from->oldest);
    *to = *from;
    to->pending = pending;
    to->oldest = 0;
    to->traits = NULL;
}

struct cst_parsed cst_parse_feeds(struct cst_worker *worker, const struct cst_feeds *feeds,
                                  const struct cst_source_state *start, bool far,
                                  struct cst_source_state *end)
{
    const struct cst_source *source = feeds->first->portion.source;
    struct cst_parser **parser = &worker->parsers[source->index];

    if (!*parser)
        *parser = cst_parser_open(source, NULL);

    struct pass pass = { worker, *parser, worker->shared->traits[source->index], start->open, 0 };

    cst_parser_restore(pass.parser, start->has_parser ? &start->parser : NULL);
    cst_parser_take_syncs(pass.parser);
    copy_speculation(&worker->speculation, &start->speculation);
    worker->speculation.traits = &pass.traits;
    worker->elements.count = worker->marks.count = 0;
    CST_RESERVE(worker->elements, 1);
    cst_elements_add(&worker->elements, start->carried.at, start->carried.count);
    for (const struct cst_feed *feed = feeds->first;; feed = feed->next) {
        parse(&pass, feed, feed == feeds->first ? feeds->from : 0, feed->portion.size);
        CST_APPEND(worker->marks,
                   (struct cst_origin_mark){ worker->elements.count, &feed->origin });
        if (feed == feeds->last)
            break;
    }

    struct cst_parsed parsed = { .own = worker->elements.count,
                                 .syncs = pass.syncs + cst_parser_take_syncs(pass.parser) };

    end->open = pass.open;
    end->has_parser = true;
    cst_parser_save(pass.parser, &end->parser);
    copy_speculation(&end->speculation, &worker->speculation);
    parsed.saw_all = look_ahead(&pass, feeds, far);
    worker->speculation.traits = NULL;
    return parsed;
}

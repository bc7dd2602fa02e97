#include "decode/engine/parser.h"

#include <stdarg.h>
#include <stdio.h>

#include "decode/engine/grammar.h"

enum {
    RUN_BYTES = 8192, /* parsed at a time, to bound the room that is set aside for elements */
};

struct cst_parser {
    struct cst_parsing parsing;
    const struct cst_grammar *grammar;
    void *state;
    uint64_t syncs;
    bool synced;

    /* While not synced: why, since where, and what has been passed over. */
    enum cst_gap reason;
    uint64_t skip_offset, skipped;
    bool skipped_data; /* anything but zeros, which are padding */

    uint8_t recent[CST_PORTION_HEADROOM];
    size_t held; /* the last of `recent`, which may begin a sync point or a packet */
};

/* A sync point is a run of one byte, and then another. */
struct sync_pattern {
    size_t run;
    uint8_t filler, last;
};

static struct sync_pattern pattern_of(enum cst_protocol protocol)
{
    if (protocol == CST_STM)
        return (struct sync_pattern){ 10, 0xff, 0x0f };
    return (struct sync_pattern){ protocol == CST_ETMV4 || protocol == CST_ETE ? 11 : 5, 0, 0x80 };
}

static size_t filler_before(struct sync_pattern sync, const uint8_t *start, const uint8_t *at)
{
    size_t count = 0;

    while (count < sync.run && at - count > start && *(at - count - 1) == sync.filler)
        count++;
    return count;
}

const uint8_t *cst_first_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end)
{
    struct sync_pattern sync = pattern_of(protocol);

    /* Any run is long enough to hold one of the pairs that this steps over. */
    for (size_t i = sync.run - 2, size = (size_t)(end - at); i + 2 < size; i += sync.run - 1) {
        if ((at[i] ^ sync.filler) | (at[i + 1] ^ sync.filler))
            continue;
        for (i += 2; i < size && at[i] == sync.filler;)
            i++;
        if (i < size && at[i] == sync.last && filler_before(sync, at, at + i) == sync.run)
            return at + i - sync.run;
        /* An STM sends nibbles, so its sync point can start in the upper half of a byte. */
        if (protocol == CST_STM && i < size && i > sync.run && !(at[i] & 15) &&
            filler_before(sync, at, at + i) == sync.run && at[i - sync.run - 1] >> 4 == 15)
            return at + i - sync.run - 1;
    }
    return NULL;
}

const uint8_t *cst_last_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end)
{
    struct sync_pattern sync = pattern_of(protocol);

    while ((end = memrchr(at, sync.last, (size_t)(end - at))))
        if (filler_before(sync, at, end) == sync.run)
            return end - sync.run;
    return NULL;
}

uint64_t cst_parsing_offset(const struct cst_parsing *parsing, const uint8_t *at)
{
    if (at < parsing->fresh)
        return parsing->recent_offsets[CST_PORTION_HEADROOM - (parsing->fresh - at)];
    return cst_portion_offset(parsing->portion, (size_t)(at - parsing->fresh));
}

void cst_parsing_report(const struct cst_parsing *parsing, const uint8_t *bytes, size_t size,
                        const char *format, ...)
{
    char text[128];
    va_list args;

    if (!parsing->observer.on_packet)
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    struct cst_packet packet = { cst_parsing_offset(parsing, bytes), bytes, size, NULL, text };

    parsing->observer.on_packet(parsing->observer.context, &packet);
}

struct cst_parser *cst_parser_open(const struct cst_source *source,
                                   const struct cst_packet_observer *observer)
{
    struct cst_parser *parser = cst_alloc(1, sizeof *parser);

    parser->parsing.source = source;
    if (observer)
        parser->parsing.observer = *observer;
    parser->grammar = source->protocol == CST_ITM ? &cst_itm_grammar : &cst_etm4_grammar;
    parser->state = parser->grammar->open(&parser->parsing);
    parser->reason = CST_GAP_UNSYNCED;
    return parser;
}

void cst_parser_close(struct cst_parser *parser)
{
    if (parser)
        parser->grammar->close(parser->state);
    free(parser);
}

static void skip(struct cst_parser *parser, const uint8_t *at, const uint8_t *end)
{
    if (!parser->skipped && at < end)
        parser->skip_offset = cst_parsing_offset(&parser->parsing, at);
    parser->skipped += (uint64_t)(end - at);
    for (; at < end && !parser->skipped_data; at++)
        parser->skipped_data = *at;
}

static void lose_sync(struct cst_parser *parser, const uint8_t *at, const uint8_t *end)
{
    parser->synced = false;
    parser->reason = CST_GAP_DAMAGED;
    skip(parser, at, end);
}

/* There is no sync point between `at` and `end`. Returns where parsing stopped. */
static const uint8_t *parse(struct cst_parser *parser, const uint8_t *at, const uint8_t *end,
                            cst_elements *out)
{
    struct cst_parsing *parsing = &parser->parsing;

    while (parser->synced && at < end) {
        const uint8_t *stop = end - at > RUN_BYTES ? at + RUN_BYTES : end;

        CST_RESERVE(*out, out->count + 3 * (size_t)(stop - at) + 8);
        parsing->out = out->at + out->count;
        parsing->bad = NULL;
        at = parser->grammar->parse(parser->state, at, stop);
        out->count = (size_t)(parsing->out - out->at);
        if (parsing->bad) {
            lose_sync(parser, parsing->bad, end);
            return end;
        }
        if (stop == end)
            return at;
    }
    skip(parser, at, end);
    return end;
}

static void report_skipped(const struct cst_parser *parser, enum cst_gap reason)
{
    const struct cst_packet_observer *observer = &parser->parsing.observer;

    if (observer->on_skip)
        observer->on_skip(observer->context, reason, parser->skip_offset, parser->skipped);
}

/* Parses the last bytes before a sync point or a hole, and reports those that were passed over. */
static void finish(struct cst_parser *parser, const uint8_t *at, const uint8_t *end,
                   bool sync_follows, cst_elements *out)
{
    bool inside_packet = parse(parser, at, end, out) != end;

    if (parser->synced && parser->grammar->finish)
        inside_packet |= parser->grammar->finish(parser->state);
    if (parser->synced && inside_packet) {
        lose_sync(parser, end - 1, end);
        parser->reason = sync_follows ? CST_GAP_DAMAGED : CST_GAP_BREAK;
        parser->skipped_data = true;
    }
    if (parser->skipped_data || (parser->reason == CST_GAP_DAMAGED && sync_follows)) {
        enum cst_gap reason = parser->skipped_data ? parser->reason : CST_GAP_BREAK;

        CST_APPEND(*out,
                   (struct cst_element){ .kind = CST_ELEMENT_LOST,
                                         .detail = (uint16_t)reason,
                                         .number = (uint32_t)CST_MIN(parser->skipped, UINT32_MAX),
                                         .value = parser->skip_offset });
        report_skipped(parser, reason);
    }
    parser->synced = parser->skipped_data = false;
    parser->reason = CST_GAP_UNSYNCED;
    parser->skipped = 0;
}

static void remember(struct cst_parser *parser, const uint8_t *end)
{
    const uint8_t *from = end - CST_PORTION_HEADROOM;

    for (size_t i = 0; i < CST_PORTION_HEADROOM; i++)
        parser->parsing.recent_offsets[i] = cst_parsing_offset(&parser->parsing, from + i);
    memcpy(parser->recent, from, CST_PORTION_HEADROOM);
    parser->parsing.fresh = parser->recent + CST_PORTION_HEADROOM;
}

void cst_parser_feed(struct cst_parser *parser, const struct cst_portion *portion, size_t from,
                     size_t to, cst_elements *out)
{
    enum cst_protocol protocol = portion->source->protocol;
    struct sync_pattern pattern = pattern_of(protocol);
    const uint8_t *at = portion->bytes + from - parser->held, *end = portion->bytes + to, *sync;

    if (from == to)
        return;
    if (from == 0)
        memcpy(portion->bytes - CST_PORTION_HEADROOM, parser->recent, CST_PORTION_HEADROOM);
    parser->parsing.portion = portion;
    parser->parsing.fresh = portion->bytes;
    while ((sync = cst_first_sync(protocol, at, end))) {
        finish(parser, at, sync, true, out);
        cst_parsing_report(&parser->parsing, sync, pattern.run + 1,
                           protocol == CST_ITM ? "ASYNC" : "I_ASYNC");
        parser->grammar->restart(parser->state);
        parser->synced = true;
        parser->syncs++;
        at = sync + pattern.run + 1;
    }
    parser->held = (size_t)(end - parse(parser, at, end - filler_before(pattern, at, end), out));
    remember(parser, end);
}

uint64_t cst_parser_cut(struct cst_parser *parser, bool sync_follows, cst_elements *out)
{
    const uint8_t *end = parser->recent + CST_PORTION_HEADROOM;
    uint64_t syncs = parser->syncs;

    finish(parser, end - parser->held, end, sync_follows, out);
    parser->held = 0;
    parser->syncs = 0;
    return syncs;
}

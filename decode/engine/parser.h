/*
 * One source's bytes to elements. The parser starts afresh at every sync point, so the bytes
 * between two of them give the same elements whichever parser, on whichever thread, gets them.
 */
#ifndef CST_ENGINE_PARSER_H
#define CST_ENGINE_PARSER_H

#include "decode/engine/element.h"
#include "decode/engine/windows.h"

/* A packet as it was parsed, for a listing of packets. */
struct cst_packet {
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
    const void *parsed; /* OpenCSD's structure, or NULL */
    const char *text;   /* where `parsed` is NULL */
};

struct cst_packet_observer {
    void (*on_packet)(void *context, const struct cst_packet *packet);
    void (*on_skip)(void *context, enum cst_gap reason, uint64_t offset, uint64_t size);
    void *context;
};

struct cst_parser;

/* For ETMv4, ETE and ITM. `observer` may be NULL. */
struct cst_parser *cst_parser_open(const struct cst_source *source,
                                   const struct cst_packet_observer *observer);

/* Accepts NULL. */
void cst_parser_close(struct cst_parser *parser);

/* Parses bytes `from` to `to` of a portion. `from` is 0, or a sync point that follows a cut. */
void cst_parser_feed(struct cst_parser *parser, const struct cst_portion *portion, size_t from,
                     size_t to, cst_elements *out);

/* What was fed is followed by a sync point, or else by a hole. Returns the sync points met. */
uint64_t cst_parser_cut(struct cst_parser *parser, bool sync_follows, cst_elements *out);

/* The first or last whole sync point between `at` and `end`, or NULL. Any protocol. */
const uint8_t *cst_first_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end);
const uint8_t *cst_last_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end);

#endif

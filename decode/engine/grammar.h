/* Between the parser, which finds sync points and holes, and each protocol's packets. */
#ifndef CST_ENGINE_GRAMMAR_H
#define CST_ENGINE_GRAMMAR_H

#include "decode/engine/parser.h"

/* What a grammar works on. Up to CST_PORTION_HEADROOM earlier bytes precede those it is given. */
struct cst_parsing {
    const struct cst_source *source;
    struct cst_packet_observer observer;
    struct cst_element *out; /* with room for three elements a byte */
    const uint8_t *bad;      /* set to a packet that makes no sense: the parser skips on */

    const uint8_t *fresh; /* where the earlier bytes end, and the portion's begin */
    const struct cst_portion *portion;
    uint64_t recent_offsets[CST_PORTION_HEADROOM];
};

uint64_t cst_parsing_offset(const struct cst_parsing *parsing, const uint8_t *at);

/* Tells the observer, if there is one, of a packet that OpenCSD did not parse. */
void cst_parsing_report(const struct cst_parsing *parsing, const uint8_t *bytes, size_t size,
                        const char *format, ...) CST_PRINTF(4);

struct cst_grammar {
    void *(*open)(struct cst_parsing *parsing);
    void (*close)(void *state);

    /* A sync point has just been passed. */
    void (*restart)(void *state);

    /* Returns where it stopped: `end`, or the start of a short packet that is not whole yet. */
    const uint8_t *(*parse)(void *state, const uint8_t *at, const uint8_t *end);

    /* Whether the bytes so far end inside a packet. May be NULL. */
    bool (*finish)(void *state);
};

extern const struct cst_grammar cst_etm4_grammar, cst_itm_grammar;

#endif

/* Recordings made in memory, and what the engine makes of them. */
#ifndef CST_TESTS_DECODED_H
#define CST_TESTS_DECODED_H

#include "decode/engine/engine.h"

/* A path, good until the program ends or `rec` is given to free_with_files, that has these bytes.
 */
const char *file_of(struct cst_recording *rec, const void *bytes, size_t size);
void free_with_files(struct cst_recording *rec);

struct decoded_event {
    struct cst_event event; /* a range's `address` is its start, and its `offset` its end */
    const struct cst_source *source;
    struct cst_context context;
};

typedef CST_LIST(struct decoded_event) decoded_events;

/* Fails the test if the engine fails. The caller frees the list. */
decoded_events decode_all(struct cst_recording *rec, const struct cst_engine_options *options);
decoded_events decode_program(struct cst_program *program,
                              const struct cst_engine_options *options);

bool same_event(const struct decoded_event *a, const struct decoded_event *b);

/* xorshift: the same numbers everywhere. The state is not 0. */
uint32_t next_random(uint64_t *state, uint32_t below);

#endif

/* A random A64 program, run at random on model trace units, with the record of what truly ran. */
#ifndef CST_TESTS_RANDOM_RUN_H
#define CST_TESTS_RANDOM_RUN_H

#include "tests/unit/support/etm_model.h"

enum {
    RANDOM_RUN_CPUS = 3
};

/* An instruction's address, or 1 + the return address of an exception. */
typedef CST_LIST(uint64_t) path_list;

struct random_run {
    struct cst_recording *rec; /* it has no segment yet: see random_run_use */
    byte_list trace;           /* framed */
    path_list truth[RANDOM_RUN_CPUS];
};

struct random_run random_run_make(uint64_t seed, const struct etm_settings *settings, size_t steps);

/* Makes these bytes the recording's trace. */
void random_run_use(struct random_run *run, const uint8_t *bytes, size_t size);

void random_run_free(struct random_run *run);

#endif

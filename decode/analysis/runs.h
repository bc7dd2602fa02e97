/* How often each block ran, and where its indirect branch went. The workers can count them. */
#ifndef CST_ANALYSIS_RUNS_H
#define CST_ANALYSIS_RUNS_H

#include "decode/engine/digest.h"
#include "decode/program/program.h"

/* Where an indirect branch or a return went. */
struct cst_branch_target {
    const struct cst_mapping *mapping; /* NULL where nothing is known to be mapped */
    uint64_t address;
    uint64_t count;
    struct cst_branch_target *next;
};

/* Any thread may ask it whether the ranges of a context are sure to be counted, or sure not to be.
 */
struct cst_context_test {
    /* It is told whether the stretch has shown the thread in user code before. */
    bool (*takes)(const void *user, const struct cst_context *context, bool has_run_user_code);
    bool (*omits)(const void *user, const struct cst_context *context);
    const void *user;
};

/* Zero it, then set the first two. */
struct cst_runs {
    struct cst_program *program;
    bool with_targets;

    CST_LIST(uint64_t) by_outcome; /* at twice a block's ID: not taken, and then taken */

    /* Of struct cst_branch_target. The low half of each first key is the ID of the branch's block.
     */
    struct cst_table targets;
    struct cst_table strays; /* those that no block ran at */

    CST_LIST(struct cst_source_runs) sources; /* by index */
    struct cst_context_test test;
    CST_LIST(struct cst_worker_runs) workers;

    /*
     * May be set before cst_runs_digester. It then shortens the batches that have been counted. It
     * must leave the first range of a stretch as it is, and have no `accept`.
     */
    struct cst_digester then;
};

void cst_runs_free(struct cst_runs *runs);

/* A summary stands for ranges that the digester has counted. */
void cst_runs_add(struct cst_runs *runs, const struct cst_batch *batch);

/* It counts the batches that `test` takes, and each must then be given to cst_runs_add. */
struct cst_digester cst_runs_digester(struct cst_runs *runs, unsigned workers,
                                      struct cst_context_test test);

#endif

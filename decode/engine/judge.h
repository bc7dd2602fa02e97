/* Tells an image that is not the code that ran from one that is patched in a few places. */
#ifndef CST_ENGINE_JUDGE_H
#define CST_ENGINE_JUDGE_H

#include "decode/engine/engine.h"

struct cst_evidence {
    struct cst_verdict verdict;
    uint64_t stretches, contradictions; /* how often the trace entered it, and contradicted it */
    bool suspect;
};

struct cst_judge {
    struct cst_program *program;
    struct cst_evidence *images;                 /* by image index */
    CST_LIST(const struct cst_image *) suspects; /* contradicted since the last ruling */
    CST_LIST(uint8_t) blocks;                    /* what is known of each, by ID */
};

void cst_judge_start(struct cst_judge *judge, struct cst_program *program);
void cst_judge_free(struct cst_judge *judge);

/* The follower has come to `block`. Returns true if that is the first block of its image. */
bool cst_judge_meet(struct cst_judge *judge, const struct cst_block *block);

void cst_judge_accuse(struct cst_judge *judge, const struct cst_block *block);

/* The next image that the evidence so far sets aside, or NULL. */
const struct cst_image *cst_judge_rule(struct cst_judge *judge);

#endif

/* Which thread of one run goes with which of the other. Their IDs tell nothing. */
#ifndef CST_ANALYSIS_DIFF_PAIRING_H
#define CST_ANALYSIS_DIFF_PAIRING_H

#include "decode/analysis/diff/compare.h"

struct cst_pairing {
    struct cst_side *sides;
    bool by_appearance;      /* the user has picked the threads */
    struct cst_table ranks;  /* of the captured threads, by run and ID */
    struct cst_table counts; /* of the threads of each kind, by run and kind */
    struct cst_table pairs;  /* by kind, and place among that kind */
    CST_LIST(struct cst_pair *) list;
    size_t placed[2]; /* how many of each side's queues are in pairs */
};

void cst_pairing_start(struct cst_pairing *pairing, struct cst_side sides[2],
                       const struct cst_selection *selection);
void cst_pairing_free(struct cst_pairing *pairing);

/* Puts each new thread in a pair, whose other thread may come later. */
void cst_pair_new_threads(struct cst_pairing *pairing);

#endif

/* Where a function's calls begin and end, read from its A64 code, so that comparators can time it.
 */
#ifndef CST_CAPTURE_PLAN_CALL_EDGES_H
#define CST_CAPTURE_PLAN_CALL_EDGES_H

#include "capture/plan/locate.h"

/* From the function's first instruction, so they hold wherever it is loaded. They may wrap. */
typedef CST_LIST(uint64_t) cst_offsets;

struct cst_call_edges {
    bool sought;   /* the function has been found, and the rest is all that can be known */
    bool readable; /* its code is A64, and could be read */

    /* The instructions by which a call leaves it, or leaves code that only it jumps to */
    cst_offsets exits;
    unsigned tail_calls;     /* of those, how many go on in another function */
    unsigned doubtful_exits; /* other branches, which may leave it or not */
    bool has_parts;          /* there is such code, as in a .cold part */
    bool reenters;           /* it calls itself, or loops to its first instruction */

    /* Every call of it from other code. Empty if there may be more, as through a pointer. */
    cst_offsets callers;
    bool rejoins; /* a path that makes no call also leads to where one of them returns */
};

void cst_call_edges_in_elf(struct cst_call_edges *edges, const struct cst_elf *elf,
                           struct cst_extent function);

/* The kernel's callers are not sought. */
void cst_call_edges_in_kernel(struct cst_call_edges *edges, const struct cst_recording *symbols,
                              const char *root, struct cst_extent function);

void cst_call_edges_free(struct cst_call_edges *edges);

#endif

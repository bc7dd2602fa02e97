/*
 * Chooses the calls that the timeline has room for, in one pass and in bounded memory: the longest
 * ones, and a typical and the slowest call of each hot function with all that ran inside them.
 */
#ifndef CST_EXPORT_HTML_KEPT_CALLS_H
#define CST_EXPORT_HTML_KEPT_CALLS_H

#include "decode/export/html/recent_calls.h"

enum cst_example {
    CST_TYPICAL_CALL,
    CST_SLOWEST_CALL,
    CST_EXAMPLE_COUNT
};

struct cst_kept_call {
    const struct cst_routine *routine;
    uint64_t start, end;   /* on the axis */
    uint64_t position;     /* how many instructions its track had run before it */
    uint64_t instructions; /* with those of its callees */
    uint64_t callees;      /* their instructions */
    uint64_t serial : 63;  /* calls are numbered as they end */
    uint64_t wanted : 1;
};

/* In the order in which they ended, so that a call follows all that ran inside it. */
typedef CST_LIST(struct cst_kept_call) cst_track_calls;

struct cst_examples {
    const struct cst_routine *routine; /* set with its first example */
    uint64_t instructions;             /* of all the routine's calls */
    uint64_t count, next_choice; /* of its calls; and at which one a better typical one is sought */
    uint64_t median;             /* a running estimate */
    struct cst_example_call {
        uint64_t serial, instructions;
        size_t track;
    } calls[CST_EXAMPLE_COUNT];
};

/* Zero it, then set `shared`. */
struct cst_kept_calls {
    const struct cst_stack_shared *shared;
    struct cst_recent_calls recent;
    CST_LIST(cst_track_calls)
    tracks; /* by index: the calls that were kept when they left `recent` */
    CST_LIST(struct cst_examples) routines; /* by ID */
    uint64_t instructions;
    uint64_t shortest; /* every call of this many instructions is kept */
    uint64_t forgone;  /* so many fewer of the first calls are kept, to leave room for long ones */
    size_t count, count_after_thinning;
};

/* It takes listed calls too. */
void cst_keep_call(struct cst_kept_calls *kept, const struct cst_call_span *span);

/* After the last call. The callers of each call that remains remain too. */
void cst_kept_calls_finish(struct cst_kept_calls *kept);

bool cst_is_example(const struct cst_kept_calls *kept, const struct cst_kept_call *call,
                    enum cst_example example);

void cst_kept_calls_free(struct cst_kept_calls *kept);

#endif

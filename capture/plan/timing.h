/* --slower-than: how the comparators that a board has can best time a function's calls. */
#ifndef CST_CAPTURE_PLAN_TIMING_H
#define CST_CAPTURE_PLAN_TIMING_H

#include "capture/hardware/route.h"

enum cst_timing_method {
    CST_BY_EXITS,   /* from its first instruction to one that leaves it */
    CST_BY_CALLERS, /* to the instruction after the call */
    CST_BY_BODY,    /* a call is slow if the function's own code still runs at the limit */
};

enum {
    CST_MOST_COMPARATORS = 16
};

struct cst_timing {
    const struct cst_filter *filter;
    enum cst_timing_method method;
    bool user_cycles; /* only they count */
    bool rests;       /* the sequencer can step back, so no count runs between calls */
    uint64_t starts[CST_MOST_COMPARATORS], ends[CST_MOST_COMPARATORS];
    unsigned start_count, end_count;
};

/* For the request's --stop-on, as far as its code is known yet. The same for all the CPUs. */
struct cst_timing cst_timing_choose(const struct cst_request *request,
                                    const struct cst_routes *routes, bool freezes_all);

/* The method, what it counts and what it misses, a line for each. The caller frees them. */
struct cst_names cst_timing_description(const struct cst_timing *timing);

#endif

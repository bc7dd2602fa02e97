/* How long the calls of each function, interrupt or system call took, and why the slowest did. */
#ifndef CST_ANALYSIS_LATENCY_LATENCY_H
#define CST_ANALYSIS_LATENCY_LATENCY_H

#include "decode/analysis/latency/open_calls.h"
#include "decode/analysis/latency/row.h"
#include "decode/program/names/name.h"

enum cst_latency_subject {
    CST_OF_FUNCTIONS,
    CST_OF_INTERRUPTS,
    CST_OF_SYSTEM_CALLS,
};

struct cst_latency_request {
    enum cst_latency_subject subject;
    const char *const *names; /* none for all. The slowest calls of all functions have no parts */
    size_t name_count;
    bool with_cycles;      /* their distribution is wanted, if the trace counts them */
    bool whole_calls_only; /* the selection may end within a call, which then does not count */
};

struct cst_latency {
    struct cst_timed_calls calls;
    struct cst_latency_request request;
    CST_LIST(struct cst_name *) names; /* those of the request, for functions */
    /* After cst_latency_finish: those whose slowest call is furthest from the median come first. */
    CST_LIST(struct cst_latency_row *) rows;

    CST_LIST(struct cst_routine_row) by_routine; /* by ID */
    struct cst_table by_name;
    CST_LIST(struct cst_open_calls) threads; /* by track index */
    struct cst_open_calls alone;             /* for one listed call at a time */
};

/* The request's names must outlive `latency`. */
void cst_latency_start(struct cst_latency *latency, struct cst_stacks *stacks,
                       struct cst_latency_request request);

/* After the flow's end. */
void cst_latency_finish(struct cst_latency *latency);
void cst_latency_free(struct cst_latency *latency);

#endif

/* One thread's open calls and exceptions, with the parts of those that are being measured. */
#ifndef CST_ANALYSIS_LATENCY_OPEN_CALLS_H
#define CST_ANALYSIS_LATENCY_OPEN_CALLS_H

#include "decode/analysis/latency/parts.h"
#include "decode/analysis/stacks/timed_calls.h"

/* A call or an exception that has an account of its own in the ledger. */
struct cst_open_span {
    size_t account;
    size_t depth;      /* of the callers beneath it */
    bool is_exception; /* or the kernel's vectors, where the trace shows none */
    bool is_traced_exception;
    enum cst_exception_kind kind;      /* CST_EXCEPTION_OTHER until it is known */
    const char *name;                  /* of an exception; may be NULL */
    const struct cst_routine *handler; /* may be NULL */
    bool identified;                   /* `name` says which interrupt or system call it is */
};

/* Empty when zeroed. */
struct cst_open_calls {
    CST_LIST(const struct cst_routine *) callers;
    CST_LIST(struct cst_open_span) spans;
    size_t exceptions; /* among the spans */
    struct cst_ledger ledger;
    bool off_cpu;
    uint64_t off_since;
};

/* NULL if none is open. */
static inline struct cst_open_span *cst_innermost_span(const struct cst_open_calls *open)
{
    return open->spans.count ? &open->spans.at[open->spans.count - 1] : NULL;
}

/* Those of the innermost span so far. They are the ledger's. */
cst_parts cst_parts_of_span(const struct cst_open_calls *open);

/* The caller sets all but the first two fields of `span`. */
void cst_begin_span(struct cst_open_calls *open, struct cst_open_span span);

/* Passes the innermost span's parts on to the one beneath. `time` may be CST_NO_TIME. */
void cst_end_span(struct cst_open_calls *open, uint64_t instructions, uint64_t time);

void cst_begin_call(struct cst_open_calls *open, const struct cst_call_event *call, bool has_span);

/* Returns true if the innermost span ends with it. */
bool cst_end_call(struct cst_open_calls *open, const struct cst_call_event *call);

/* Adds listed calls to the innermost span. There is at least one of each. */
void cst_add_brief_calls(struct cst_open_calls *open, const struct cst_stack_shared *shared,
                         const struct cst_leg_call *call, const struct cst_leg_call *end);

/* For a CST_LEAVES_CPU or a CST_TAKES_CPU. */
void cst_switch_cpu(struct cst_open_calls *open, const struct cst_call_event *event);

void cst_open_calls_free(struct cst_open_calls *open);

#endif

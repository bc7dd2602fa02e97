/* A moment that may turn out to be a crash, with all that is needed to show it. */
#ifndef CST_ANALYSIS_CRASH_INCIDENT_H
#define CST_ANALYSIS_CRASH_INCIDENT_H

#include "decode/analysis/stacks/frame_list.h"
#include "decode/analysis/stacks/stacks.h"

enum cst_incident_kind {
    CST_NO_INCIDENT,
    CST_FAULT,
    CST_SIGNAL_SENT, /* a system call that sends a signal, or that unblocks one just sent */
    CST_STRAY_RETURN,
    CST_KERNEL_DIES, /* an oops or a panic, with no fault behind it */
    CST_LAST_SEEN,   /* where a thread stood when the trace ended */
};

/* Empty when zeroed. */
struct cst_incident {
    enum cst_incident_kind kind;
    const struct cst_stack *stack; /* it has moved on since */
    const struct cst_thread *life; /* may be NULL */
    const struct cst_source *source;
    uint64_t events;       /* of the pass, up to and with it; 0 if it is none of them */
    uint64_t instructions; /* of its thread, before it */
    bool timed;
    uint64_t ticks;

    struct cst_interruption exception; /* of a fault or a system call */
    size_t exception_index;            /* among the stack's */
    struct cst_site target, expected;  /* of a stray return */

    cst_frame_list frames;
    struct cst_trail trail;
    CST_LIST(struct cst_activity) cpus;  /* by source index */
    CST_LIST(cst_frame_list) cpu_frames; /* the same, but only where the kernel dies */
};

static inline uint64_t cst_instructions_run(const struct cst_stack *stack)
{
    return stack->spent.instructions + stack->unselected;
}

/* Replaces what `incident` holds, with the present. */
void cst_record_incident(struct cst_incident *incident, enum cst_incident_kind kind,
                         struct cst_stacks *stacks, const struct cst_stack *stack);

/* Replaces `cpus` with the present, and adds their stacks. */
void cst_record_cpu_stacks(struct cst_incident *incident, const struct cst_stacks *stacks);

void cst_incident_free(struct cst_incident *incident);

#endif

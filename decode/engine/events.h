/* The one contract between decoding and the views. Nothing is dropped silently, or guessed. */
#ifndef CST_ENGINE_EVENTS_H
#define CST_ENGINE_EVENTS_H

#include "decode/program/code/block.h"
#include "snapshot/recording.h"

enum cst_event_type {
    CST_EVENT_RANGE,     /* `block` ran, in `load`. `code` is 1, or 0 if its end was not taken */
    CST_EVENT_CONTEXT,   /* the batch's context begins here; always first in its batch */
    CST_EVENT_EXCEPTION, /* `number`, with `code` CST_EXCEPTION_ flags, returns to `address` */
    CST_EVENT_EXCEPTION_RETURN, /* only where the protocol marks one; ETE does not */
    CST_EVENT_TIME,             /* timestamp `value`, in ticks */
    CST_EVENT_CYCLES,           /* `value` cycles since the last such event */
    CST_EVENT_GAP,              /* see enum cst_gap */
    CST_EVENT_SOFTWARE, /* STM, ITM: `value` on `channel` of master `number`; `code` bits wide */
    CST_EVENT_MARK,     /* see enum cst_mark */

    /* These three come only to a caller that asks for them: see digest.h. */
    CST_EVENT_SUMMARY, /* `number` ranges of `load`, from `block` on, with `instructions` in all */
    CST_EVENT_DIGEST,  /* `digest` is the digester's own */
    CST_EVENT_PATH,    /* `code` ranges of `load`, from `node` on; `number` has their atoms */
};

enum {
    CST_EXCEPTION_HAS_ADDRESS = 1,
    CST_EXCEPTION_HAS_TARGET = 2, /* its handler is at `target`, whether traced or filtered out */

    /*
     * M-profile: it came as another exception was being entered or left, and takes that one's
     * place. No interrupted code ran in between, and it has no return address of its own.
     */
    CST_EXCEPTION_TAIL_CHAINED = 4,
};

/*
 * A gap's `code`. `offset` is where in the buffer lost trace begins, and for other gaps the last
 * sync point. A gap with CST_GAP_HAS_ADDRESS in `channel` begins at `address`, which the trace
 * itself gave or led to.
 */
enum cst_gap {
    /* For these five, `number` counts the branches that could not be followed. */
    CST_GAP_NO_CODE,      /* `mapping` is the one whose file is missing, or NULL */
    CST_GAP_WRONG_CODE,   /* the trace contradicts `mapping` */
    CST_GAP_CHANGED_CODE, /* `mapping` is unsettled: the code changed at an unknown time */
    CST_GAP_AMBIGUOUS,    /* more than one mapping may have been there */
    CST_GAP_NO_ADDRESS,   /* branches came with no address to start from */

    CST_GAP_PATHLESS,  /* `number` instructions ran, but their path is not traced (Q element) */
    CST_GAP_TRACE_OFF, /* trace was off or filtered out, and resumes */
    CST_GAP_OVERFLOW,  /* the trace unit dropped trace */
    CST_GAP_BREAK,     /* a new segment: time passed untraced, or trace was overwritten */

    /* For these three, `number` counts the source's bytes that were passed over. */
    CST_GAP_UNSYNCED, /* ahead of the first sync point */
    CST_GAP_DAMAGED,
    CST_GAP_UNSUPPORTED, /* a kind of trace that cannot be followed, such as Jazelle */

    CST_GAP_COUNT,
};

enum {
    CST_GAP_HAS_ADDRESS = 1,
    CST_GAP_LOST = 2, /* on a break: trace was overwritten or dropped, not merely paused */
};

enum {
    CST_MASTER_UNKNOWN = 0xffff, /* an STM has not named the master and channel yet */
};

/* An ITM has no masters: its software events have one of these as their `number`. */
enum cst_itm_origin {
    CST_ITM_STIMULUS,
    CST_ITM_HARDWARE,
    CST_ITM_LOCAL_TIME,
    CST_ITM_GLOBAL_TIME,
};

/* A mark's `code`. */
enum cst_mark {
    CST_MARK_EVENT,           /* the trace unit's events, as bits of `value` */
    CST_MARK_INSTRUMENTATION, /* a TRCIT instruction's `value` */
    CST_MARK_TRANSACTION_START,
    CST_MARK_TRANSACTION_COMMIT,
    CST_MARK_TRANSACTION_FAIL,
    CST_MARK_COUNT,
};

/* Only the fields that an event's type is said to have are set. */
struct cst_event {
    uint8_t type; /* enum cst_event_type */
    uint8_t code;
    uint16_t channel;
    uint32_t number;
    union {
        const struct cst_block *block;
        uint64_t address;
        uint64_t value;
        const void *digest;
        const struct cst_node *node;
    };
    union {
        const struct cst_load *load;
        const struct cst_mapping *mapping; /* for gaps and exceptions: at `address`, or NULL */
    };
    union {
        uint64_t offset;            /* for gaps */
        uint64_t target;            /* for exceptions */
        uint64_t instructions;      /* for summaries */
        struct cst_atom_path *path; /* for paths */
        uint64_t
            cycles; /* for ranges and cycle counts; only decode/analysis/stacks/cycles.h sets it */
    };
};

/* The addresses at which a range ran. Its end is exclusive. */
static inline uint64_t cst_start_of(const struct cst_event *range)
{
    return range->block->start + range->load->slide;
}

static inline uint64_t cst_end_of(const struct cst_event *range)
{
    return range->block->end + range->load->slide;
}

enum cst_security {
    CST_NONSECURE,
    CST_SECURE,
    CST_REALM,
    CST_ROOT,
};

struct cst_context {
    const struct cst_thread *thread; /* NULL if the recording does not know it */
    int32_t tid;                     /* -1 if unknown; it can be known where `thread` is not */
    int8_t level;                    /* the exception level; -1 if the trace does not say */
    uint8_t security;                /* enum cst_security */
    bool has_context_id, has_vmid;
    uint32_t context_id, vmid;
};

static inline bool cst_same_context(const struct cst_context *a, const struct cst_context *b)
{
    return a->thread == b->thread && a->tid == b->tid && a->level == b->level &&
           a->security == b->security && a->has_context_id == b->has_context_id &&
           a->context_id == b->context_id && a->has_vmid == b->has_vmid && a->vmid == b->vmid;
}

/* Events of one source in one context, in order. Valid until the next batch is asked for. */
struct cst_batch {
    const struct cst_source *source;
    struct cst_context context;
    const struct cst_event *events;
    size_t count;
};

/* As `events` prints them: such as "no-code", and "transaction-start". */
const char *cst_gap_name(enum cst_gap gap);
const char *cst_mark_name(enum cst_mark mark);
const char *cst_security_name(enum cst_security security);

enum cst_exception_kind {
    CST_EXCEPTION_OTHER,
    CST_EXCEPTION_CALL,      /* SVC, HVC, SMC */
    CST_EXCEPTION_INTERRUPT, /* IRQ, FIQ */
    CST_EXCEPTION_FAULT,     /* an abort, an undefined instruction, a system error */
};

struct cst_exception {
    const char *name; /* such as "IRQ" or "data fault" */
    enum cst_exception_kind kind;
};

/* The numbers depend on the source's protocol and profile. */
struct cst_exception cst_exception_of(const struct cst_source *source, uint32_t number);

#endif

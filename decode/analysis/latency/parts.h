/* What a call was made of: its callees, its exceptions, and its time off the CPU. */
#ifndef CST_ANALYSIS_LATENCY_PARTS_H
#define CST_ANALYSIS_LATENCY_PARTS_H

#include "decode/analysis/stacks/routines.h"

/* No two parts of a call have an instruction or a moment in common. */
enum cst_part_kind {
    CST_PART_FUNCTION,    /* its own instructions, outside exceptions */
    CST_PART_HANDLER,     /* likewise, in a system call or a fault */
    CST_PART_INTERRUPT,   /* all that ran in it, and the time of that */
    CST_PART_EXCEPTION,   /* the time for which a system call or a fault ran */
    CST_PART_OFF_CPU,     /* named after the exception in which the thread left the CPU */
    CST_PART_OTHER,       /* of an excess: the parts that are too small to list */
    CST_PART_UNEXPLAINED, /* of an excess: time that no part accounts for */
};

/* The name of such a part outside any exception. */
extern const char cst_off_the_cpu[];

struct cst_part {
    enum cst_part_kind kind;
    const char *name;   /* with `kind`, its address tells one part from another */
    const char *caller; /* of a function's first call; may be NULL */
    uint64_t count, instructions;
    uint64_t time;   /* an estimate; a function has it only in an excess of time */
    uint64_t weight; /* set by cst_keep_excess */
    size_t earlier;  /* in a ledger: 1 + the index of this part in an outer account, or 0 */
};

typedef CST_LIST(struct cst_part) cst_parts;

/*
 * The parts of a thread's open calls. Each call's account is a run of `parts`, after that of its
 * caller, and holds a part once. Empty when zeroed.
 */
struct cst_ledger {
    cst_parts parts;
    struct cst_table latest; /* by name and kind: 1 + its last index in `parts`, or 0 */
};

/*
 * The part in the innermost account, which begins at index `account`. If it is new, it has that
 * `caller`. Valid until the next call.
 */
static inline struct cst_part *cst_ledger_obtain(struct cst_ledger *ledger, size_t account,
                                                 const char *name, enum cst_part_kind kind,
                                                 const char *caller)
{
    size_t *latest = cst_table_get(&ledger->latest, (uintptr_t)name, kind);

    if (!latest)
        latest = cst_table_obtain(&ledger->latest, (uintptr_t)name, kind, sizeof *latest);
    if (*latest <= account) {
        CST_APPEND(
            ledger->parts,
            (struct cst_part){ .kind = kind, .name = name, .caller = caller, .earlier = *latest });
        *latest = ledger->parts.count;
    }
    return &ledger->parts.at[*latest - 1];
}

void cst_ledger_add(struct cst_ledger *ledger, size_t account, struct cst_part part);

/* Ends the innermost account. Its parts can still be read, and added in their order to the next. */
void cst_ledger_close(struct cst_ledger *ledger, size_t account);
void cst_ledger_free(struct cst_ledger *ledger);

/* What a slow call is compared by, and how it compares. */
struct cst_yardstick {
    bool by_time;
    double pace;           /* the time of an instruction in the usual call */
    uint64_t whole, usual; /* the instructions or the time of each call */
};

/*
 * Leaves in `parts` what it has more of than `usual`, the heaviest first. The trifles become one
 * part, and so does the time that nothing explains.
 */
void cst_keep_excess(cst_parts *parts, const cst_parts *usual, struct cst_yardstick yardstick);

#endif

/* Recognises the point that --until names, among the events of the chosen threads. */
#ifndef CST_SELECT_UNTIL_H
#define CST_SELECT_UNTIL_H

#include "decode/select/criteria.h"

enum cst_until_kind {
    CST_UNTIL_NAME,
    CST_UNTIL_EXCEPTION,
    CST_UNTIL_FAULT, /* only all of the trace tells which: see decode/analysis/crash/ */
};

struct cst_until {
    struct cst_criteria *criteria;
    enum cst_until_kind kind;
    struct cst_name *name;
    CST_LIST(bool) passed; /* by block ID: the name is not in it */
    bool has_run;          /* an instruction has come */

    /* Once a name is reached. */
    const struct cst_function *reached;
    unsigned ahead; /* instructions of its range that come before it */
};

/* The selection has an `until`. */
struct cst_until cst_until_of(struct cst_criteria *criteria);
void cst_until_free(struct cst_until *until);

/* How many of a block's instructions come before the name's place; or all of them. */
unsigned cst_count_ahead_of_name(const struct cst_until *until, const struct cst_block *block);

/* Whether the event is the exception, or else a range or a gap that has the name's place. */
bool cst_until_is_reached(struct cst_until *until, const struct cst_event *event);

/* Says why it was not `reached`, or else that no selected instruction comes before it. */
int cst_until_fail(const struct cst_until *until, bool reached, struct cst_error *err);

#endif

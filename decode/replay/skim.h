/* Finds the pages that may hold something, in passes that make no event for most ranges. */
#ifndef CST_REPLAY_SKIM_H
#define CST_REPLAY_SKIM_H

#include "decode/replay/pass.h"

enum cst_replay_outcome {
    CST_OUTCOME_FAILED = -1,
    CST_OUTCOME_ARRIVED,
    CST_OUTCOME_BREAKPOINT,
    CST_OUTCOME_ENDED, /* there is no more trace that way; the position has not changed */
    CST_OUTCOME_INTERRUPTED,
};

/* Asked now and then in a long search. Never, if it is zeroed. */
struct cst_interrupter {
    bool (*is_due)(void *user);
    void *user;
};

static inline bool cst_interrupts(struct cst_interrupter interrupter)
{
    return interrupter.is_due && interrupter.is_due(interrupter.user);
}

/* What is sought. Both functions may use the symbols. */
struct cst_sieve {
    bool (*watches)(void *user, const struct cst_block *block); /* may be NULL */
    bool (*may_hold)(void *user, const struct cst_pass *pass);  /* its last piece */
    void *user;
    bool gaps; /* any page with a gap may hold it too */
    struct cst_interrupter interrupter;
};

struct cst_page_span {
    size_t first, last;
};

/* The nearest pages that may hold it, after page `number` or else before it. */
enum cst_replay_outcome cst_skim(struct cst_replay_survey *survey, const struct cst_sieve *sieve,
                                 size_t number, bool backwards, struct cst_page_span *found,
                                 struct cst_error *err);

/* The same, in trace that no pass has reached yet. */
enum cst_replay_outcome cst_skim_unread(struct cst_replay_survey *survey,
                                        const struct cst_sieve *sieve, struct cst_page_span *found,
                                        struct cst_error *err);

/* Moves `stacks`, which stand as at the bookmark, to event number `end`: see cst_pass_next. */
int cst_skim_stacks(struct cst_replay_survey *survey, size_t bookmark, uint64_t end,
                    struct cst_stacks *stacks, struct cst_error *err);

#endif

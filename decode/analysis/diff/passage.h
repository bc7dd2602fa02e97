/*
 * A passage is what two threads run in code that differs between the builds, up to the next call or
 * return that both builds have. It is compared by source line.
 */
#ifndef CST_ANALYSIS_DIFF_PASSAGE_H
#define CST_ANALYSIS_DIFF_PASSAGE_H

#include "decode/analysis/diff/builds.h"
#include "decode/analysis/diff/exits.h"

/* A step that lies so many entries of a queue ahead, and is that member of the entry. */
struct cst_step_ahead {
    uint32_t entry, member;
};

/* The arrays are by run. */
struct cst_passage {
    size_t lengths[2]; /* in entries of the queues */
    bool ends_alike;   /* the same step comes next in both */
    bool is_cut;       /* it is too long to hold, so both are left somewhere in it */

    const struct cst_deciding_line *line; /* the first that they leave by other exits, or NULL */
    struct cst_step_ahead forks[2];       /* its branches */
};

struct cst_taken_exit {
    struct cst_line_exit *exit;
    struct cst_step_ahead place;
    uint32_t index;
    size_t next; /* the next of the same line */
};

/* Empty when zeroed. */
struct cst_passages {
    struct cst_line_exits exits;
    uint64_t count;
    CST_LIST(struct cst_taken_exit) taken[2];
};

void cst_passages_free(struct cst_passages *passages);

/*
 * Looks at the passage ahead of both walks, which may be empty. Its lines are not compared if it
 * `was_cut`. Returns false if more must be read first.
 */
bool cst_read_passage(struct cst_passages *passages, struct cst_builds *builds,
                      const struct cst_walk walks[2], bool was_cut, struct cst_passage *passage);

#endif

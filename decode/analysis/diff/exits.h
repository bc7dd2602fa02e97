/*
 * Two builds have other branches for the same source. What they share is the lines that decide
 * something. Such a line has two exits: into the lines that it governs, and past them. Where a line
 * has the same instructions in both builds, each of its branches counts as such a line by itself.
 */
#ifndef CST_ANALYSIS_DIFF_EXITS_H
#define CST_ANALYSIS_DIFF_EXITS_H

#include "decode/analysis/diff/alignment.h"
#include "decode/analysis/diff/walk.h"

/* The arrays are by run, and count the code that has been read so far. */
struct cst_deciding_line {
    uint64_t options[2];  /* of its outline; 0 until the run has shown the line */
    int64_t lengths[2];   /* of its function in lines, unless that has been aligned */
    uint64_t code[2];     /* a hash of its instructions, and of how many ways lead to each exit */
    unsigned times_alone; /* that it ran while it could not be compared */

    /* For passage.c. */
    uint64_t passage;
    size_t first[2], count[2];
};

/* With the same options, a function of another length has been edited, and its lines have moved. */
static inline bool cst_is_in_both(const struct cst_deciding_line *line)
{
    return line->options[0] && line->options[1] &&
           (line->options[0] != line->options[1] || line->lengths[0] == line->lengths[1]);
}

struct cst_line_exit {
    struct cst_deciding_line *line;
    uint64_t key;
};

/* Empty when zeroed. */
struct cst_line_exits {
    struct cst_alignment alignment;
    struct cst_table lines, exits;
    struct cst_table ways;                       /* exits by outline, offset and outcome */
    struct cst_table read;                       /* outlines */
    CST_LIST(struct cst_line_exit *) by_step[2]; /* NULL where it is not known yet */
};

void cst_line_exits_free(struct cst_line_exits *exits);

/* Both walks are in the same function, which has this code. Call it before asking of its steps. */
void cst_read_both_builds(struct cst_line_exits *exits,
                          const struct cst_outline *const outlines[2]);

/* The exit that a conditional branch has taken, or NULL if it has taken none. */
struct cst_line_exit *cst_exit_of(struct cst_line_exits *exits, const struct cst_walk *walk,
                                  unsigned run, uint32_t index);

#endif

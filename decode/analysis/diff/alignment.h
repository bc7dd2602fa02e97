/* Which lines of a function are the same in two builds, if it has been edited in between. */
#ifndef CST_ANALYSIS_DIFF_ALIGNMENT_H
#define CST_ANALYSIS_DIFF_ALIGNMENT_H

#include "decode/analysis/diff/outline.h"

/* Empty when zeroed. */
struct cst_alignment {
    struct cst_table functions;
};

void cst_alignment_free(struct cst_alignment *alignment);

/*
 * Pairs the lines of two builds' code for one function by their instructions, since the old source
 * is seldom at hand. The first answer for a function of the source stands.
 */
void cst_align(struct cst_alignment *alignment, const struct cst_outline *const outlines[2]);

bool cst_is_aligned(const struct cst_alignment *alignment, uint64_t function);

/*
 * Gives a line of `run` the number that it has in A. One that only its build has becomes the next
 * that both have, and the result is false. A function that was not aligned keeps its numbers.
 */
bool cst_renumber(struct cst_alignment *alignment, unsigned run, struct cst_relative_line *line);

#endif

/* How often source lines ran, from the rows of a line table and the counts of their code. */
#ifndef CST_ANALYSIS_COVERAGE_LINE_COUNTS_H
#define CST_ANALYSIS_COVERAGE_LINE_COUNTS_H

#include "decode/program/dwarf/lines.h"

/* Evidence that a source line ran: a DWARF is_stmt row, or any instruction of that line. */
struct cst_line_sign {
    const struct cst_scope *function; /* the real one that holds it */
    const struct cst_scope *copy;     /* the one whose text it is in, which may be inlined */
    struct cst_line line;
    uint64_t address, count;
    bool statement;
    bool branches; /* these instructions include a conditional branch */
};

/* Empty when zeroed. */
struct cst_line_counts {
    CST_LIST(struct cst_line_sign) signs;
};

/* `count` is that of the instruction at the row's start. `scope` may be NULL. */
void cst_line_counts_add(struct cst_line_counts *counts, const struct cst_line_row *row,
                         const struct cst_scope *scope, uint64_t count, bool branches);

/* `copy` is the function, real or inlined, that the count is for. It may be NULL. */
typedef void cst_line_visitor(void *user, struct cst_line line, const struct cst_scope *copy,
                              uint64_t count);

/* Visits each copy's lines in order, with counts to be summed, and empties `counts`. */
void cst_line_counts_finish(struct cst_line_counts *counts, cst_line_visitor *visit, void *user);
void cst_line_counts_free(struct cst_line_counts *counts);

#endif

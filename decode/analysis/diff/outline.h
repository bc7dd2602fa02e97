/* What the symbols and the debug information say of one function's code, whether it ran or not. */
#ifndef CST_ANALYSIS_DIFF_OUTLINE_H
#define CST_ANALYSIS_DIFF_OUTLINE_H

#include "decode/analysis/diff/steps.h"
#include "decode/program/dwarf/lines.h"

/* A line that edits to other functions do not move. */
struct cst_relative_line {
    uint64_t function; /* a hash of the name that the source gives it; 0 if it is not known */
    int64_t number;    /* from that function's first */
};

struct cst_outline_line {
    struct cst_relative_line line;
    uint64_t offset; /* of its first instruction */

    /* Hashes: of its instructions in order, of those that a new layout leaves, and of its branches.
     */
    uint64_t opcodes, kinds, branches;
};

struct cst_callee {
    uint64_t address, family;
};

struct cst_outline {
    struct cst_function_code code;
    struct cst_unit *unit; /* NULL without debug information */
    uint64_t link_start;
    uint64_t options; /* a hash of the compiler's name and options; 0 without it */
    CST_LIST(struct cst_callee) callees; /* that it calls, or leaves by a jump to; no stubs */
    struct cst_table names; /* of those and of what is inlined in it: see cst_mentions */
    CST_LIST(struct cst_outline_line) lines; /* by function and number */
};

/* One run's. They have symbols of their own, since the run's flow uses its symbols at any time. */
struct cst_outlines {
    struct cst_program *program;
    struct cst_symbols *symbols;
    struct cst_dwarf *dwarf;
    struct cst_table by_function;
};

void cst_outlines_start(struct cst_outlines *outlines, struct cst_program *program);
void cst_outlines_free(struct cst_outlines *outlines);

/* That of the function at an address in the mapping of `near`. */
const struct cst_outline *cst_outline_at(struct cst_outlines *outlines,
                                         const struct cst_function_code *near, uint64_t address);

enum cst_mention {
    CST_CALLED,
    CST_INLINED_COPY,
};

/* `function` may be of the other run. */
bool cst_mentions(const struct cst_outline *outline, const struct cst_function *function,
                  enum cst_mention how);

/* NULL if the instruction is on none. */
const struct cst_outline_line *cst_outline_line_at(const struct cst_outline *outline,
                                                   uint64_t offset);

#define CST_SAME_LINE INT64_MIN
#define CST_SOME_LINE INT64_MAX

/*
 * The branch at `offset`, which is on a line, leads to `next`. Returns the number of the line of
 * its function that begins there; or CST_SAME_LINE if its own has more to do; or CST_SOME_LINE.
 */
int64_t cst_line_after(const struct cst_outline *outline, uint64_t offset, uint64_t next);

#endif

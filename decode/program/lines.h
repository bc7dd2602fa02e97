/*
 * Source lines and inlined functions, from DWARF. A compilation unit is read when an address in
 * it is first asked for. For one thread only; all results live until cst_dwarf_close.
 */
#ifndef CST_PROGRAM_LINES_H
#define CST_PROGRAM_LINES_H

#include "decode/program/symbols.h"

struct cst_source_file {
    uint32_t id;      /* dense, from 0; one for each path */
    const char *path; /* as it was when compiled; not safe for a terminal */
    const char *name; /* its last part, safe for a terminal */
};

struct cst_line {
    const struct cst_source_file *file; /* NULL if unknown */
    unsigned number;
};

/* A function's code, or one place where a function was inlined. */
struct cst_scope {
    const char *symbol; /* the linkage name, or NULL; not safe for a terminal */
    uint64_t entry;     /* a link address; 0 for an inlined one */
    struct cst_line declared;
    struct cst_line called;        /* where it was inlined */
    const struct cst_scope *outer; /* what it was inlined into; NULL for a real function */
};

struct cst_dwarf;

/* `symbols` must outlive the result. Opening costs nothing. */
struct cst_dwarf *cst_dwarf_open(struct cst_symbols *symbols);

/* Accepts NULL. */
void cst_dwarf_close(struct cst_dwarf *dwarf);

/* The line that the instruction came from: in the inlined function, if it is in one. */
struct cst_line cst_line_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                            uint64_t address);

/* The innermost function at the address, or NULL. */
const struct cst_scope *cst_scope_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                                     uint64_t address);

/* Demangled, without parameters, and safe for a terminal. The caller frees it. */
char *cst_scope_name(const struct cst_scope *scope);

/* The text of a line, safe for a terminal; NULL if its file is not at hand. The caller frees it. */
char *cst_line_text(struct cst_dwarf *dwarf, struct cst_line line);

/*
 * Such as "sort.c:12  if (a > b)  [swap, inlined at sort.c:30]", safe for a terminal. `scope` may
 * be NULL. The caller frees it.
 */
char *cst_describe_line(struct cst_dwarf *dwarf, struct cst_line line,
                        const struct cst_scope *scope);

/* Code from one line. It is empty where the compiler left no instruction for a statement. */
struct cst_line_row {
    uint64_t start, end; /* link addresses */
    struct cst_line line;
    bool statement; /* a statement begins here */
};

/* The real function that `scope` is, or is inlined into. NULL stays NULL. */
static inline const struct cst_scope *cst_outermost(const struct cst_scope *scope)
{
    while (scope && scope->outer)
        scope = scope->outer;
    return scope;
}

static inline bool cst_same_line(struct cst_line a, struct cst_line b)
{
    return a.file == b.file && a.number == b.number;
}

#endif

/* One compilation unit's lines and functions, each read on first use. */
#ifndef CST_PROGRAM_DWARF_UNIT_H
#define CST_PROGRAM_DWARF_UNIT_H

#include <elfutils/libdw.h>

#include "decode/program/source_files.h"

/* Code whose addresses in the DWARF, from `start` on, are link addresses from `linked` on. */
struct cst_code_section {
    uint64_t start, size, linked;
};

/* What the units of one file share. */
struct cst_dwarf_file {
    CST_LIST(struct cst_code_section) sections;
    struct cst_source_files *sources;
    struct cst_table sources_by_name; /* keyed by libdw's pointer */
};

struct cst_unit_span {
    uint64_t start, end; /* link addresses */
    void *owner;
    uint32_t order; /* among those that start together, the outer come first */
    uint32_t outer; /* 1 + the index of the span that encloses it, or 0 */
};

struct cst_unit_spans {
    CST_LIST(struct cst_unit_span) list;
};

struct cst_unit {
    struct cst_dwarf_file *file;
    Dwarf_Die die;
    struct cst_unit_spans code; /* all that it describes */
    bool starts_at_zero, is_c;
    uint64_t discarded_size; /* of the largest function that the linker dropped */
    bool rows_read, scopes_read, functions_listed;
    CST_LIST(struct cst_line_row) rows;
    CST_LIST(struct cst_scope *) scopes;
    struct cst_unit_spans scope_spans; /* once all are read */
    CST_LIST(struct cst_unit_function *) functions;
    struct cst_unit_spans function_spans;
};

/* Spans are appended, then settled once, then searched for the innermost at an address. */
void cst_spans_settle(struct cst_unit_spans *spans);
const struct cst_unit_span *cst_span_at(const struct cst_unit_spans *spans, uint64_t address);

/* Reads only which code the unit describes. */
struct cst_unit *cst_unit_open(struct cst_dwarf_file *file, const Dwarf_Die *die);
void cst_unit_close(struct cst_unit *unit);

/* Frees its rows and scopes, which are read again if they are needed. */
void cst_unit_forget(struct cst_unit *unit);

/* Fills `rows`, in address order. */
void cst_unit_read_rows(struct cst_unit *unit);

/* Reads them all. Otherwise a look-up reads one function's, and may give two copies of a scope. */
void cst_unit_read_scopes(struct cst_unit *unit);

const struct cst_scope *cst_unit_scope_at(struct cst_unit *unit, uint64_t address);

#endif

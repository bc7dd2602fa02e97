/* One compilation unit's code, lines and functions, each read on first use. */
#ifndef CST_PROGRAM_DWARF_UNIT_H
#define CST_PROGRAM_DWARF_UNIT_H

#include "decode/program/dwarf_file.h"

struct cst_unit {
    struct cst_dwarf_reader *reader;
    Dwarf_Die die;
    struct cst_intervals code; /* all that it describes, by link address */
    bool starts_at_zero, is_c;
    uint64_t discarded_size; /* of the largest function that the linker dropped */
    bool rows_read;
    struct {
        struct cst_line_row *at;
        size_t count;
    } rows;
    struct cst_functions *functions; /* see dwarf_scopes.c */
};

/* Reads only which code it describes. `offset` is that of its first entry. */
struct cst_unit *cst_unit_open(struct cst_dwarf_reader *reader, Dwarf_Off offset);

/* Accepts NULL. */
void cst_unit_close(struct cst_unit *unit);

/* Appends the code of an entry. Returns false if the linker dropped it. */
bool cst_unit_add_code(struct cst_unit *unit, Dwarf_Die *die, void *owner,
                       struct cst_intervals *code);

/* Fills `rows`, in address order. */
void cst_unit_read_rows(struct cst_unit *unit);

/* NULL if no row holds the address. */
const struct cst_line_row *cst_unit_row_at(struct cst_unit *unit, uint64_t address);

#endif

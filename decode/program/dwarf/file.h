/* The DWARF of one binary, and libdw's handles on it. */
#ifndef CST_PROGRAM_DWARF_FILE_H
#define CST_PROGRAM_DWARF_FILE_H

#include "decode/program/code/binary.h"
#include "decode/program/dwarf/intervals.h"
#include "decode/program/dwarf/libdw.h"
#include "decode/program/dwarf/source_files.h"

/* Code whose addresses in the DWARF, from `start` on, are link addresses from `linked` on. */
struct cst_code_section {
    uint64_t start, size, linked;
};

/* Its sections are inflated and relocated once, for all its readers. */
struct cst_dwarf_file {
    int fd;                   /* tells libdw, as a reader opens, where .dwo files may be */
    Elf *elf;                 /* NULL if it cannot be read */
    Dwfl *session;            /* owns `elf`, if that needed relocating */
    Dwfl_Callbacks callbacks; /* of the session */
    struct cst_elf *shared;   /* what dwz has moved out of it, or NULL */
    const char *path;
    CST_LIST(struct cst_code_section) sections;
};

/* Any one thread at a time may use it. libdw keeps all that it has read until it is closed. */
struct cst_dwarf_reader {
    const struct cst_dwarf_file *file;
    Dwarf *handle; /* NULL if the file has no DWARF */
    Dwarf *shared;
    struct cst_source_files *sources;
    struct cst_table sources_by_name; /* keyed by libdw's pointer */
};

/* `binary` must outlive it. */
void cst_dwarf_file_open(struct cst_dwarf_file *file, const struct cst_binary *binary);

/* Gives back its descriptor, once no more readers are to be opened. */
void cst_dwarf_file_seal(struct cst_dwarf_file *file);
void cst_dwarf_file_close(struct cst_dwarf_file *file);

/* From DWARF's address to a link address; false if no code is there. */
static inline bool cst_place_address(const struct cst_dwarf_file *file, uint64_t *address)
{
    CST_EACH (section, file->sections)
        if (*address - section->start < section->size) {
            *address += section->linked - section->start;
            return true;
        }
    return false;
}

/* Linkers leave the DWARF of dropped functions behind, at address 0, or 1 in a list of ranges. */
static inline bool cst_may_be_discarded(uint64_t start)
{
    return start <= 1;
}

/* Appends a range of DWARF's addresses as link addresses, if it is code. */
void cst_add_dwarf_range(const struct cst_dwarf_file *file, uint64_t start, uint64_t end,
                         void *owner, struct cst_intervals *code);

/* Only on the thread that opened the file. `file` and `sources` must outlive the result. */
struct cst_dwarf_reader cst_dwarf_reader_open(const struct cst_dwarf_file *file,
                                              struct cst_source_files *sources);
void cst_dwarf_reader_close(struct cst_dwarf_reader *reader);

/* The entry that holds a unit's functions: its own, or that in its .dwo file. */
Dwarf_Die cst_unit_root(const struct cst_dwarf_reader *reader, Dwarf_Die *unit);

/* The file that a unit's line table calls `name`. NULL stays NULL. */
const struct cst_source_file *cst_source_named(struct cst_dwarf_reader *reader, Dwarf_Die *unit,
                                               const char *name);

/* An attribute of the entry, or of the one that it is an instance of; NULL if there is none. */
const char *cst_dwarf_text(Dwarf_Die *die, unsigned name);

#endif

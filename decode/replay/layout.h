/*
 * The ELF files that gdb has loaded, and where. gdb has one address space, so it is shown that of
 * one process at a time. The files of the others stay loaded, so that `break` finds their
 * functions: where they ran if that place is free, or else parked at an unused address.
 */
#ifndef CST_REPLAY_LAYOUT_H
#define CST_REPLAY_LAYOUT_H

#include "decode/program/code/binary.h"
#include "decode/select/criteria.h"

struct cst_loaded_file {
    char *path; /* by which another process can open it */
    const struct cst_binary *binary;
    uint64_t start, end; /* the link addresses of its code */
    uint64_t bias;       /* what gdb adds to them */
    bool placed;         /* else it is parked */
    bool contested;      /* another file ran at some of its addresses */
};

struct cst_memory_layout {
    struct cst_program *program;
    struct cst_symbols *symbols;
    bool aarch32;
    CST_LIST(struct cst_loaded_file *) files;
    struct cst_loaded_file **by_image; /* NULL for an image with no ELF file */
    const struct cst_space *process, *dumps;
    uint64_t parking; /* the next unused address */
    bool changed;     /* a file has moved since this was last cleared */

    /* The program of the first process shown. gdb cannot move it, if it has it as its own file. */
    struct cst_loaded_file *main;
    uint64_t main_bias;
    bool main_is_fixed;
};

/* `thread`, which may be NULL, and `source` are those of the first instruction shown. */
void cst_layout_start(struct cst_memory_layout *layout, const struct cst_criteria *criteria,
                      bool aarch32, const struct cst_thread *thread,
                      const struct cst_source *source);
void cst_layout_free(struct cst_memory_layout *layout);

/* Moves the files to where that thread has them. */
void cst_layout_enter(struct cst_memory_layout *layout, const struct cst_thread *thread,
                      const struct cst_source *source);

/* Moves one file to where the mapping has it. Accepts NULL. */
void cst_layout_place(struct cst_memory_layout *layout, const struct cst_mapping *mapping);

/* The address at which gdb has the instruction that ran at `address`. `mapping` may be NULL. */
uint64_t cst_shown_address(const struct cst_memory_layout *layout,
                           const struct cst_mapping *mapping, uint64_t address);

/* The file whose code gdb has at `address`, or NULL. */
const struct cst_loaded_file *cst_file_at(const struct cst_memory_layout *layout, uint64_t address);

/* The dynamic loader of the main program, or NULL. */
const struct cst_loaded_file *cst_loader_of(const struct cst_memory_layout *layout);

/* Whether gdb takes `address` for part of its own file. */
bool cst_is_in_fixed_main(const struct cst_memory_layout *layout, uint64_t address);

/* The name of the section that gdb has at `address`, and its header; NULL if there is none. */
const char *cst_section_at(const struct cst_memory_layout *layout, uint64_t address,
                           GElf_Shdr *header);

/* Calls `add` for each part of gdb's address space that may have code. */
void cst_list_code(const struct cst_memory_layout *layout,
                   void (*add)(void *user, uint64_t start, uint64_t size), void *user);

/*
 * The code from `address` on, as far as it is at hand in one piece. Data that the program could
 * change is left out. Of two files that were there in turn, it takes that of `running`.
 */
struct cst_bytes cst_code_at(const struct cst_memory_layout *layout,
                             const struct cst_mapping *running, uint64_t address);

#endif

/* Code from memory as an ELF file, which is the only form in which perf takes symbols with it. */
#ifndef CST_SNAPSHOT_PERF_WRAP_H
#define CST_SNAPSHOT_PERF_WRAP_H

#include "snapshot/elf.h"

struct cst_wrapped {
    bool is_64_bit;
    uint64_t address;
    struct cst_bytes code;
    struct cst_elf_symbols functions;
    const char *build_id; /* hex, or NULL */
};

/*
 * Writes a new file at `path`, with one section and one segment of code, and gives the code's
 * `offset` in it. The file ends with the code, because perf reads ahead of the decoder without
 * regard to a mapping's end, and would take what follows for the next mapping's code.
 */
int cst_wrap_as_elf(const char *path, const struct cst_wrapped *wrapped, uint64_t *offset,
                    struct cst_error *err);

#endif

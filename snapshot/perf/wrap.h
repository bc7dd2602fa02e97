/* Code from memory as an ELF file, which is the only form in which perf takes symbols with it. */
#ifndef CST_SNAPSHOT_PERF_WRAP_H
#define CST_SNAPSHOT_PERF_WRAP_H

#include "snapshot/elf.h"

enum {
    CST_WRAPPED_CODE_AT = 0x1000 /* the code's offset in the file */
};

/* Writes a new file at `path`, with one section and one segment of `code` at `address`. */
int cst_wrap_as_elf(const char *path, bool is_64_bit, uint64_t address, struct cst_bytes code,
                    const struct cst_elf_symbols *functions, struct cst_error *err);

#endif

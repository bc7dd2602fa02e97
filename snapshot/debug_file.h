/* Finds the separate file that holds an ELF file's symbols and DWARF. It never uses the network. */
#ifndef CST_SNAPSHOT_DEBUG_FILE_H
#define CST_SNAPSHOT_DEBUG_FILE_H

#include <gelf.h>

#include "snapshot/elf.h"

/* The section of that name, or NULL. */
Elf_Scn *cst_elf_section(const struct cst_elf *elf, const char *name, GElf_Shdr *header);

/*
 * Returns the path of the debug file for `elf`, opened from `path`, or NULL; the caller frees it.
 * `target_path` is where that file lay on the target. The search goes by build ID and by debug
 * link: beside the file, under each of `roots`, and under "/". Only a file whose build ID or
 * checksum matches is taken.
 */
char *cst_find_debug_file(const struct cst_elf *elf, const char *path, const char *target_path,
                          const char *const *roots, size_t root_count);

#endif

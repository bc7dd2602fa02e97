/* Finds the separate file that holds an ELF file's symbols and DWARF. It never uses the network. */
#ifndef CST_SNAPSHOT_DEBUG_FILE_H
#define CST_SNAPSHOT_DEBUG_FILE_H

#include <gelf.h>

#include "snapshot/elf.h"

/* The section of that name, or NULL. */
Elf_Scn *cst_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

bool cst_elf_has_section(const struct cst_elf *elf, const char *name);

/*
 * Hands `take`, which frees it, each path under `root` at which gdb or perf would keep a file of
 * that build ID. `id` may be NULL.
 */
typedef void cst_path_taker(void *context, char *path);
void cst_try_build_id_paths(const char *root, const char *id, cst_path_taker *take, void *context);

/*
 * Returns the path of the debug file for `elf`, opened from `path`, or NULL; the caller frees it.
 * `target_path` is where that file lay on the target. The search goes by build ID and by debug
 * link: beside the file, under each of the recording's roots, and under "/". Only a file whose
 * build ID or checksum matches is taken.
 */
char *cst_find_debug_file(const struct cst_elf *elf, const char *path, const char *target_path,
                          const struct cst_recording *rec);

/* Where dwz has moved the DWARF that several files have in common. The caller frees both. */
struct cst_shared_debug_file {
    char *path;     /* NULL if it was not found */
    char *build_id; /* NULL if `elf` names no such file */
};

/* The search is as above, for the file that `elf` names in the section cst_shared_debug_link. */
struct cst_shared_debug_file cst_find_shared_debug_file(Elf *elf, const char *path,
                                                        const struct cst_recording *rec);

/* NULL if there is none. */
Elf_Scn *cst_shared_debug_link(Elf *elf);

/* `name`, if relative, from the folder that `path` is in once links are followed. Free it. */
char *cst_beside_real_file(const char *path, const char *name);

#endif

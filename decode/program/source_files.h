/* The source files that DWARF names, and their text. Empty when zeroed, but for `symbols`. */
#ifndef CST_PROGRAM_SOURCE_FILES_H
#define CST_PROGRAM_SOURCE_FILES_H

#include "decode/program/lines.h"

struct cst_source_files {
    const struct cst_symbols *symbols; /* for its roots */
    struct cst_table by_path;
};

/* The one file for `name`, which may be relative to `folder`. `folder` may be NULL. */
const struct cst_source_file *cst_source_file(struct cst_source_files *files, const char *folder,
                                              const char *name);

/* As cst_line_text. */
char *cst_source_text(struct cst_source_files *files, struct cst_line line);

void cst_source_files_free(struct cst_source_files *files);

#endif

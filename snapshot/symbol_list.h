/* Symbol lists in the form of /proc/kallsyms, System.map and nm: "ADDRESS TYPE NAME [MODULE]". */
#ifndef CST_SNAPSHOT_SYMBOL_LIST_H
#define CST_SNAPSHOT_SYMBOL_LIST_H

#include "common/output.h"
#include "snapshot/recording.h"

/*
 * Appends to rec->symbols. A list whose addresses are all zero, as kptr_restrict makes it, adds
 * nothing but a no-symbols problem.
 */
int cst_symbol_list_read(struct cst_recording *rec, const char *path, struct cst_error *err);

void cst_symbol_list_write(const struct cst_recording *rec, struct cst_output *out);

/* The first symbol of that name in the kernel itself, or NULL. It searches the whole list. */
const struct cst_listed_symbol *cst_listed_symbol(const struct cst_recording *rec,
                                                  const char *name);

/* The whole of `text` as hex, with or without 0x. */
bool cst_parse_hex(const char *text, uint64_t *value);

#endif

/*
 * .ini files as people write them. Names keep their spelling and are matched in any letter case;
 * values come trimmed, without quotes or a trailing comment; everything knows its line.
 */
#ifndef CST_SNAPSHOT_INI_H
#define CST_SNAPSHOT_INI_H

#include <stdbool.h>
#include <stdint.h>

#include "common/memory.h"
#include "common/table.h"

struct cst_ini_entry {
    const char *key;
    char *value;
    unsigned line;
};

struct cst_ini_section {
    const char *name;
    const char *file; /* for messages */
    unsigned line;
    CST_LIST(struct cst_ini_entry) entries; /* in file order, repeated keys included */
};

/* Sections of one name are joined into the first, except [dump...] ones, which may repeat. */
struct cst_ini {
    char *file;
    CST_LIST(struct cst_ini_section *) sections;
    struct cst_table by_name;
    char *text;
};

/* Both return NULL on failure. `name` stands for the file in messages. */
struct cst_ini *cst_ini_read(const char *path, struct cst_error *err);
struct cst_ini *cst_ini_parse(const char *name, const void *text, size_t size,
                              struct cst_error *err);

/* Accepts NULL. */
void cst_ini_free(struct cst_ini *ini);

/* NULL if there is none. */
const struct cst_ini_section *cst_ini_section(const struct cst_ini *ini, const char *name);

bool cst_ini_is_dump(const struct cst_ini_section *section);

/*
 * These return 1 and set the result; 0, leaving it alone, if the key is absent or empty or
 * `section` is NULL; or -1 if the key is repeated with another value, or is not a number.
 */
int cst_ini_text(const struct cst_ini_section *section, const char *key, const char **value,
                 struct cst_error *err);
int cst_ini_number(const struct cst_ini_section *section, const char *key, uint64_t *value,
                   struct cst_error *err);

/* As cst_ini_text, but absence is a failure too. Returns NULL on failure. */
const char *cst_ini_require(const struct cst_ini_section *section, const char *key,
                            struct cst_error *err);

/* Returns 0 or -1. */
int cst_ini_entry_number(const struct cst_ini_section *section, const struct cst_ini_entry *entry,
                         uint64_t *value, struct cst_error *err);

/* Cuts the next item that is not empty off a comma list, in place. NULL at the end. */
char *cst_ini_next_item(char **list);

#endif

/* What the command line can ask for. */
#ifndef CST_VIEWS_COMMANDS_H
#define CST_VIEWS_COMMANDS_H

#include "decode/views/job.h"

enum {
    CST_SUMS_INPUTS = 1 << 0,
    CST_TAKES_FUNCTION = 1 << 1,
    CST_TAKES_JSON = 1 << 2,
    CST_TAKES_FIELDS = 1 << 3,
    CST_PAGED = 1 << 4,
    CST_WRITES_ITSELF = 1 << 5,   /* it needs -o, and makes that path itself */
    CST_PASSES_BYTES_ON = 1 << 6, /* its result holds copies of the input's files */
    CST_WRITES_ANYWAY = 1 << 7,   /* its output is kept even if nothing decodes */
    CST_SHOWS_PROBLEMS = 1 << 8,
};

struct cst_command {
    const char *name, *summary;
    cst_view *run; /* NULL for export, whose format decides */
    unsigned traits;
};

/* Each ends with a zeroed entry. */
extern const struct cst_command cst_commands[], cst_export_formats[];

/* NULL if there is none. */
const struct cst_command *cst_find_command(const struct cst_command *table, const char *name);

#endif

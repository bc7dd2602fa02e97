/* Text files, line by line, however they were saved: BOM, UTF-16, and LF, CRLF or CR endings. */
#ifndef CST_COMMON_LINES_H
#define CST_COMMON_LINES_H

#include <stddef.h>

#include "common/error.h"

enum {
    CST_TEXT_LIMIT = 256 << 20 /* bytes in one file */
};

struct cst_lines {
    char *text; /* the caller frees it; the lines point into it */
    char *next;
    unsigned number; /* of the line last given, from 1 */
};

/* Reads a regular file to its end, so those of /proc work too. Leaves nothing to free on failure.
 */
int cst_lines_read(struct cst_lines *lines, const char *path, struct cst_error *err);

/* The same for a copy of `bytes`. `name` is for the message. */
int cst_lines_copy(struct cst_lines *lines, const char *name, const void *bytes, size_t size,
                   struct cst_error *err);

/* The next line that is neither blank nor a comment (# or ;), trimmed; NULL at the end. */
char *cst_lines_next(struct cst_lines *lines);

/* Cuts the white space off both ends, in place. */
char *cst_trim(char *text);

/* Cuts the next word off the front of a line. At the line's end it is "". */
char *cst_next_word(char **line);

#endif

/* Buffered output, quick enough for a listing. A named file appears whole or not at all. */
#ifndef CST_COMMON_OUTPUT_H
#define CST_COMMON_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/error.h"

enum {
    CST_OUTPUT_SIZE = 128 * 1024
};

struct cst_output {
    char *at, *end; /* the free part of `buffer` */
    int fd;
    int failure; /* errno of the first failed write. Later writes are dropped: stop early on it */
    char *path, *temporary;
    char buffer[CST_OUTPUT_SIZE];
};

/* `path` NULL or "-" is stdout. Returns NULL on failure. */
struct cst_output *cst_output_open(const char *path, struct cst_error *err);

/* Flushes, moves the file into place, and frees `out`. Fails if any write did. */
int cst_output_commit(struct cst_output *out, struct cst_error *err);

/* Frees `out` and leaves no file. What was meant for stdout is still written. Accepts NULL. */
void cst_output_abandon(struct cst_output *out);

void cst_output_flush(struct cst_output *out);

/* Room for `size` bytes, at most CST_OUTPUT_SIZE. Fill some, then set out->at past them. */
static inline char *cst_output_room(struct cst_output *out, size_t size)
{
    if (size > (size_t)(out->end - out->at))
        cst_output_flush(out);
    return out->at;
}

void cst_put_long(struct cst_output *out, const void *data, size_t size);

static inline void cst_put(struct cst_output *out, const void *data, size_t size)
{
    if (size > (size_t)(out->end - out->at))
        cst_put_long(out, data, size);
    else
        out->at = mempcpy(out->at, data, size);
}

static inline void cst_put_text(struct cst_output *out, const char *text)
{
    cst_put(out, text, strlen(text));
}

void cst_put_format(struct cst_output *out, const char *format, ...) CST_PRINTF(2);

/* For text from input: as cst_printable gives it, and the same as a quoted JSON string. */
void cst_put_printable(struct cst_output *out, const char *text);
void cst_put_json_string(struct cst_output *out, const char *text);

/* Bare lower-case hex, and decimal. The cst_write forms need 20 bytes and return their end. */
char *cst_write_hex(char *at, uint64_t value);
char *cst_write_decimal(char *at, uint64_t value);

static inline unsigned cst_hex_digits(uint64_t value)
{
    return (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
}

static inline void cst_put_hex(struct cst_output *out, uint64_t value)
{
    out->at = cst_write_hex(cst_output_room(out, 20), value);
}

static inline void cst_put_decimal(struct cst_output *out, uint64_t value)
{
    out->at = cst_write_decimal(cst_output_room(out, 20), value);
}

static inline void cst_put_labelled(struct cst_output *out, const char *label, uint64_t value)
{
    cst_put_text(out, label);
    cst_put_decimal(out, value);
}

#endif

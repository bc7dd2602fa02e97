#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

static void compose(struct cst_error *err, const char *format, va_list args, const char *cause)
{
    vsnprintf(err->message, sizeof err->message, format, args);
    if (cause) {
        size_t used = strlen(err->message);

        snprintf(err->message + used, sizeof err->message - used, ": %s", cause);
    }
}

int cst_fail(struct cst_error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, format, args, NULL);
    va_end(args);
    return -1;
}

int cst_fail_errno(struct cst_error *err, const char *format, ...)
{
    int cause = errno;
    va_list args;

    va_start(args, format);
    compose(err, format, args, strerror(cause));
    va_end(args);
    errno = cause;
    return -1;
}

int cst_wrap(struct cst_error *err, const char *format, ...)
{
    struct cst_error inner = *err;
    va_list args;

    va_start(args, format);
    compose(err, format, args, inner.message);
    va_end(args);
    return -1;
}

/* The caller frees the result. */
static char *safe_line(const char *format, va_list args)
{
    char line[4096];

    vsnprintf(line, sizeof line, format, args);
    return cst_printable(line);
}

void cst_say(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *line = safe_line(format, args);
    va_end(args);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
    free(line);
}

void cst_print_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *line = safe_line(format, args);
    va_end(args);
    puts(line);
    free(line);
}

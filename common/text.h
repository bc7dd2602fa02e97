/* Text that comes from input: numbers in it, and how to show it safely. */
#ifndef CST_COMMON_TEXT_H
#define CST_COMMON_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "common/memory.h"

/* A copy that is valid UTF-8 and has no control characters: other bytes become \xNN. Free it. */
char *cst_printable(const char *text);

/* The same as a quoted JSON string, which is also safe inside a page's script. Free it. */
char *cst_json_string(const char *text);

/* The same as one word of a shell command, in quotes if it needs them. Free it. */
char *cst_shell_word(const char *text);

/* Appends to a string from malloc, which may be NULL, with `separator` first unless it is. */
void cst_extend(char **text, const char *separator, const char *format, ...) CST_PRINTF(3);

/* The whole of `text` as 0x hex or as decimal; a leading 0 does not mean octal. */
bool cst_parse_number(const char *text, uint64_t *value);

/* A number with an optional K, M or G (powers of 1024), which "B" or "iB" may follow. */
bool cst_parse_size(const char *text, uint64_t *bytes);

/* A set of small numbers, such as CPUs or trace IDs. Empty when zeroed. */
enum {
    CST_SET_LIMIT = 4096
};
struct cst_set {
    bool any; /* it has a member */
    uint8_t bits[CST_SET_LIMIT / 8];
};

/* Adds the members of a list such as "0,2-5" or "0x10". */
bool cst_parse_set(const char *text, struct cst_set *set);

static inline bool cst_set_has(const struct cst_set *set, int64_t member)
{
    return member >= 0 && member < CST_SET_LIMIT && set->bits[member / 8] >> member % 8 & 1;
}

/* For messages: cst_show_count(n).text is "1,234", and cst_show_size(n).text is "1.5 MiB". */
struct cst_shown {
    char text[32];
};
struct cst_shown cst_show_count(uint64_t count);
struct cst_shown cst_show_size(uint64_t bytes);

static inline const char *cst_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* From 0 to 1, as "12.3%". A part is never rounded to nothing, nor to the whole. */
struct cst_shown cst_show_share(double share);

#endif

/* Text from input, as a value in a Jansson document. */
#ifndef CST_COMMON_JSON_TEXT_H
#define CST_COMMON_JSON_TEXT_H

#include <jansson.h>

#include "common/text.h"

/* As cst_printable has it; or null, for NULL. */
static inline json_t *cst_json_text(const char *text)
{
    char *safe = text ? cst_printable(text) : NULL;
    json_t *value = safe ? json_string(safe) : json_null();

    free(safe);
    return value;
}

#endif

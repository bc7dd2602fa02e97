/* Reads and writes a Jansson document. */
#ifndef CST_CLI_JSON_H
#define CST_CLI_JSON_H

#include <jansson.h>

#include "common/output.h"

/* "" if the key is absent. */
static inline const char *cst_text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

/* 0 if the key is absent. */
static inline uint64_t cst_number_of(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static inline int cst_put_dumped(const char *bytes, size_t size, void *out)
{
    cst_put(out, bytes, size);
    return 0;
}

/* `flags` are Jansson's. */
static inline void cst_put_document(struct cst_output *out, const json_t *document, size_t flags)
{
    json_dump_callback(document, cst_put_dumped, out, flags);
}

#endif

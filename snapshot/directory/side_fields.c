#include "snapshot/directory/side_fields.h"

#include <inttypes.h>
#include <stddef.h>

#include "common/text.h"
#include "snapshot/elf.h"
#include "snapshot/symbol_list.h"

enum field_type {
    TEXT,    /* const char * */
    ADDRESS, /* uint64_t, as a string in hex */
    NUMBER,  /* uint64_t */
    ID,      /* int32_t */
    BYTE,    /* uint8_t */
    FLAG,    /* bool */
    CARRIER, /* enum cst_tid_carrier, as a word */
    IMAGE,   /* a pointer, as a place in "images" */
    SPACE,   /* a pointer, as a place in "spaces" */
};

struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    int64_t absent; /* the default of a NUMBER, ID or BYTE */
    bool required;
};

struct cst_record_kind {
    struct field fields[12]; /* up to one with no name */
};

#define AT(record, member) .offset = offsetof(struct cst_##record, member)

const struct cst_record_kind cst_image_record = { {
    { "name", TEXT, AT(image, name), .required = true },
    { "build_id", TEXT, AT(image, build_id) },
    { "checksum", ADDRESS, AT(image, checksum) },
    { "evidence", TEXT, AT(image, evidence) },
    { "withheld", FLAG, AT(image, withheld) },
    { "elf_bias", ADDRESS, AT(image, elf_bias) },
} };

const struct cst_record_kind cst_image_symbol_record = { {
    { "offset", ADDRESS, AT(image_symbol, offset) },
    { "size", NUMBER, AT(image_symbol, size), .required = true },
    { "name", TEXT, AT(image_symbol, name), .required = true },
} };

const struct cst_record_kind cst_mapping_record = { {
    { "start", ADDRESS, AT(mapping, start), .required = true },
    { "end", ADDRESS, AT(mapping, end), .required = true },
    { "offset", ADDRESS, AT(mapping, offset) },
    { "image", IMAGE, AT(mapping, image), .required = true },
    { "from", NUMBER, AT(mapping, life.from) },
    { "until", NUMBER, AT(mapping, life.until), .absent = -1 },
    { "seen_in", BYTE, AT(mapping, seen_in), .absent = CST_IN_ANY },
    { "unsettled", FLAG, AT(mapping, unsettled) },
    { "copy", IMAGE, AT(mapping, copy) },
    { "copy_offset", ADDRESS, AT(mapping, copy_offset) },
} };

const struct cst_record_kind cst_space_record = { {
    { "parent", SPACE, AT(space, parent) },
    { "forked_at", NUMBER, AT(space, forked_at) },
    { "entry", ADDRESS, AT(space, entry) },
    { "logged", SPACE, AT(space, logged) },
} };

const struct cst_record_kind cst_thread_record = { {
    { "pid", ID, AT(thread, pid), .required = true },
    { "tid", ID, AT(thread, tid), .required = true },
    { "name", TEXT, AT(thread, name) },
    { "born", NUMBER, AT(thread, born) },
    { "space", SPACE, AT(thread, space) },
    { "by_exec", FLAG, AT(thread, by_exec) },
    { "targeted", FLAG, AT(thread, targeted) },
} };

const struct cst_record_kind cst_segment_record = { {
    { "offset", NUMBER, AT(segment, offset), .required = true },
    { "size", NUMBER, AT(segment, size), .required = true },
    { "from", NUMBER, AT(segment, made.from) },
    { "until", NUMBER, AT(segment, made.until), .absent = -1 },
    { "tid", ID, AT(segment, tid), .absent = -1 },
    { "continues", FLAG, AT(segment, continues) },
    { "wrapped", FLAG, AT(segment, wrapped) },
    { "truncated", FLAG, AT(segment, truncated) },
    { "uncollected", FLAG, AT(segment, uncollected) },
} };

const struct cst_record_kind cst_buffer_record = { {
    { "name", TEXT, AT(buffer, name), .required = true },
} };

const struct cst_record_kind cst_source_record = { {
    { "name", TEXT, AT(source, name), .required = true },
    { "cpu", ID, AT(source, cpu), .absent = -1 },
    { "core_type", TEXT, AT(source, core_type) },
    { "registers_assumed", FLAG, AT(source, regs_assumed) },
    { "tid_in", CARRIER, AT(source, tid_carrier) },
} };

const struct cst_record_kind cst_clock_record = { {
    { "frequency", NUMBER, AT(clock, frequency) },
    { "tied", FLAG, AT(clock, tied) },
    { "ticks", NUMBER, AT(clock, ticks) },
    { "time", NUMBER, AT(clock, time) },
    { "slack", NUMBER, AT(clock, slack) },
} };

const struct cst_record_kind cst_filter_record = { {
    { "no_user", FLAG, AT(trace_filter, no_user) },
    { "no_kernel", FLAG, AT(trace_filter, no_kernel) },
    { "intermittent", FLAG, AT(trace_filter, intermittent) },
    { "strobed", FLAG, AT(trace_filter, strobed) },
    { "some_cpus", FLAG, AT(trace_filter, some_cpus) },
} };

const struct cst_record_kind cst_filter_range_record = { {
    { "start", ADDRESS, AT(filter_range, start), .required = true },
    { "end", ADDRESS, AT(filter_range, end), .required = true },
    { "pid", ID, AT(filter_range, pid) },
    { "exclude", FLAG, AT(filter_range, exclude) },
} };

const struct cst_record_kind cst_fact_record = { {
    { "name", TEXT, AT(fact, name), .required = true },
    { "value", TEXT, AT(fact, value), .required = true },
} };

static const char *const carriers[] = {
    [CST_TID_NOT_TRACED] = "nothing",
    [CST_TID_IN_CONTEXT_ID] = "context-id",
    [CST_TID_IN_VMID] = "vmid",
};

json_t *cst_text_to_json(const char *text)
{
    json_t *value = json_string(text);

    if (value || !text)
        return value;

    char *hex = cst_build_id_text((const uint8_t *)text, strlen(text));

    value = json_pack("{ss}", "hex", hex);
    free(hex);
    return value;
}

const char *cst_text_from_json(struct cst_recording *rec, const json_t *value)
{
    const char *hex = json_string_value(json_object_get(value, "hex"));

    if (!hex)
        return cst_keep(rec, json_string_value(value));

    size_t length = strlen(hex) / 2, i = 0;
    char *text = cst_alloc(length + 1, 1);

    for (uint64_t byte;
         i < length && cst_parse_hex((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, &byte); i++)
        text[i] = (char)byte;

    const char *kept = i == length ? cst_keep(rec, text) : NULL;

    free(text);
    return kept;
}

static json_t *integer(const struct field *field, int64_t value)
{
    return value != field->absent || field->required ? json_integer(value) : NULL;
}

/* NULL for a default. */
static json_t *write_field(const struct field *field, const void *at, const size_t *space_numbers)
{
    switch (field->type) {
    case TEXT:
        return cst_text_to_json(*(const char *const *)at);
    case ADDRESS:
        return *(const uint64_t *)at || field->required
                   ? json_sprintf("0x%" PRIx64, *(const uint64_t *)at)
                   : NULL;
    case NUMBER:
        return integer(field, *(const int64_t *)at);
    case ID:
        return integer(field, *(const int32_t *)at);
    case BYTE:
        return integer(field, *(const uint8_t *)at);
    case FLAG:
        return *(const bool *)at ? json_true() : NULL;
    case CARRIER:
        return json_string(carriers[*(const enum cst_tid_carrier *)at]);
    case IMAGE: {
        const struct cst_image *image = *(struct cst_image *const *)at;

        return image ? json_integer((json_int_t)image->index) : NULL;
    }
    default: {
        const struct cst_space *space = *(struct cst_space *const *)at;

        return space ? json_integer((json_int_t)space_numbers[space->index]) : NULL;
    }
    }
}

json_t *cst_record_write(const struct cst_record_kind *kind, const void *record,
                         const size_t *space_numbers)
{
    json_t *object = json_object();

    for (const struct field *field = kind->fields; field->name; field++) {
        json_t *value = write_field(field, (const char *)record + field->offset, space_numbers);

        if (value)
            json_object_set_new_nocheck(object, field->name, value);
    }
    return object;
}

static bool read_carrier(const json_t *value, enum cst_tid_carrier *carrier)
{
    const char *word = value ? json_string_value(value) : carriers[CST_TID_NOT_TRACED];

    for (size_t i = 0; word && i < CST_LENGTH(carriers); i++)
        if (!strcmp(word, carriers[i])) {
            *carrier = (enum cst_tid_carrier)i;
            return true;
        }
    return false;
}

/* `value` is NULL for the default. Returns false if it is not of the field's type. */
static bool read_field(const struct field *field, const json_t *value, void *at,
                       struct cst_recording *rec)
{
    bool is_integer = !value || json_is_integer(value);
    int64_t number = value ? json_integer_value(value) : field->absent;

    switch (field->type) {
    case TEXT:
        return (*(const char **)at = cst_text_from_json(rec, value)) || !value;
    case ADDRESS:
        *(uint64_t *)at = 0;
        return !value || (json_is_string(value) && cst_parse_number(json_string_value(value), at));
    case NUMBER:
        *(uint64_t *)at = (uint64_t)number;
        return is_integer;
    case ID:
        return (*(int32_t *)at = (int32_t)number) == number && is_integer;
    case BYTE:
        return (*(uint8_t *)at = (uint8_t)number) == number && is_integer;
    case FLAG:
        *(bool *)at = json_is_true(value);
        return !value || json_is_boolean(value);
    case CARRIER:
        return read_carrier(value, at);
    case IMAGE:
        if (!is_integer || (uint64_t)number >= rec->images.count)
            return false;
        *(struct cst_image **)at = value ? rec->images.at[number] : NULL;
        return true;
    default:
        if (!is_integer || (uint64_t)number >= rec->spaces.count)
            return false;
        *(struct cst_space **)at = value ? rec->spaces.at[number] : NULL;
        return true;
    }
}

int cst_record_read(const struct cst_record_kind *kind, const json_t *object, void *record,
                    struct cst_recording *rec, struct cst_error *err)
{
    if (!json_is_object(object))
        return cst_fail(err, "not an object");
    for (const struct field *field = kind->fields; field->name; field++) {
        const json_t *value = json_object_get(object, field->name);

        if (!value && field->required)
            return cst_fail(err, "\"%s\" is missing", field->name);
        if (!read_field(field, value, (char *)record + field->offset, rec))
            return cst_fail(err, "\"%s\" has a value that it cannot have", field->name);
    }
    return 0;
}

/* Text from the input, on its way into a page: cut to size, and without kernel addresses. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "decode/export/html/redaction.h"
#include "decode/export/html/report.h"

enum {
    LONGEST_NAME = 400,
    NAME_BYTES = 1500000,
};

void cst_report_omit(struct cst_report *report, const char *format, ...)
{
    char sentence[400];
    va_list args;

    va_start(args, format);
    vsnprintf(sentence, sizeof sentence, format, args);
    va_end(args);
    CST_APPEND(report->omitted, cst_copy(sentence));
}

size_t cst_report_name(struct cst_report *report, const struct cst_routine *routine)
{
    size_t *number = cst_table_obtain(&report->numbers, (uintptr_t)routine, 0, sizeof *number);

    if (!*number) {
        CST_APPEND(report->names, routine);
        *number = report->names.count;
    }
    return *number - 1;
}

/* The length of its start that needs no escapes, and has too few digits in a row for an address. */
static size_t plain_length(const char *text)
{
    size_t length = 0;

    for (size_t digits = 0; digits < CST_FEWEST_ADDRESS_DIGITS; length++) {
        char next = text[length];

        if (next < ' ' || next > '~' || next == '"' || next == '\\' || next == '<')
            return length;
        digits = isxdigit((unsigned char)next) ? digits + 1 : 0;
    }
    return 0;
}

size_t cst_report_text(struct cst_report *report, const char *text, size_t limit)
{
    size_t plain = plain_length(text);

    if (!text[plain] && plain <= limit) {
        cst_put_text(report->out, "\"");
        cst_put(report->out, text, plain);
        cst_put_text(report->out, "\"");
        return plain;
    }

    char *redacted =
        report->keeps_private ? NULL : cst_redact_kernel_addresses(text, report->kernel_is_32_bit);
    char *safe = cst_printable(redacted ? redacted : text);
    size_t length = 0, size = 0;

    /* It never stops inside a UTF-8 character. */
    for (; safe[length] && (size < limit || (safe[length] & 0xc0) == 0x80); length++)
        size += safe[length] == '<'                           ? sizeof "u003c"
                : safe[length] == '"' || safe[length] == '\\' ? 2
                                                              : 1;

    char *shown = safe[length] ? cst_format("%.*s…", (int)length, safe) : NULL;

    cst_put_json_string(report->out, shown ? shown : safe);
    free(shown);
    free(safe);
    free(redacted);
    return size;
}

void cst_report_json(struct cst_report *report, json_t *value, size_t most_items)
{
    struct cst_output *out = report->out;
    const char *key, *separator = "";
    json_t *member;

    if (json_is_string(value)) {
        cst_report_text(report, json_string_value(value), LONGEST_NAME);
    } else if (json_is_array(value)) {
        cst_put_text(out, "[");
        for (size_t i = 0; i < CST_MIN(json_array_size(value), most_items); i++) {
            cst_put_text(out, i ? "," : "");
            cst_report_json(report, json_array_get(value, i), most_items);
        }
        cst_put_text(out, "]");
    } else if (json_is_object(value)) {
        cst_put_text(out, "{");
        json_object_foreach (value, key, member) {
            cst_put_format(out, "%s\"%s\":", separator, key);
            cst_report_json(report, member, most_items);
            separator = ",";
        }
        cst_put_text(out, "}");
    } else {
        char *text = json_dumps(value, JSON_ENCODE_ANY);

        cst_put_text(out, text ? text : "null");
        free(text);
    }
}

static void write_names(struct cst_report *report)
{
    size_t limit = CST_MIN(LONGEST_NAME, NAME_BYTES / (report->names.count + 1));

    cst_put_text(report->out, "\"names\":[");
    CST_EACH (entry, report->names) {
        const struct cst_routine *routine = *entry;
        const size_t *code = cst_table_get(&report->annotated, routine->id, 0);

        cst_put_text(report->out, entry == report->names.at ? "{\"name\":" : ",\n{\"name\":");
        cst_report_text(report, routine->name, limit);
        if (!routine->function || routine->in_kernel)
            cst_put_format(report->out, ",\"kind\":\"%s\"", routine->function ? "kernel" : "other");
        if (code)
            cst_put_format(report->out, ",\"code\":%zu", *code);
        cst_put_text(report->out, "}");
    }
    cst_put_text(report->out, "],\n");
}

void cst_report_write_ending(struct cst_report *report)
{
    write_names(report);
    cst_put_text(report->out, "\"omitted\":[");
    CST_EACH (sentence, report->omitted) {
        cst_put_text(report->out, sentence == report->omitted.at ? "" : ",");
        cst_put_json_string(report->out, *sentence);
    }
    cst_put_text(report->out, "]}");
}

void cst_report_free_text(struct cst_report *report)
{
    cst_table_free_all(&report->numbers);
    cst_table_free_all(&report->annotated);
    CST_EACH (sentence, report->omitted)
        free(*sentence);
    free(report->omitted.at);
    free(report->names.at);
}

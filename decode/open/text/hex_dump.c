#include "decode/open/text/hex_dump.h"

#include <inttypes.h>

#include "common/lines.h"
#include "common/text.h"

#define SEPARATORS " \t,"

enum {
    MOST_DIGITS = 16,
    MOST_VALUES = CST_TEXT_LIMIT / sizeof(uint32_t),
    LEAST_ADDRESS_DIGITS = 6, /* without 0x */
};

struct number {
    const char *digits, *end;
    size_t count;
    bool prefixed;
    uint64_t value;
};

struct reading {
    const char *path;
    struct cst_lines lines;
    struct cst_error *err;

    /* Lines that begin with an address. If there are any, they alone count. */
    cst_byte_list *bytes;
    uint64_t address; /* of the last such line */
    size_t line_size;
    bool repeats; /* hexdump's "*" came after it */

    /* Lines of values alone. Their width shows only at the end, since zeros may be left out. */
    CST_LIST(uint64_t) values;
    size_t digits;
    bool is_stream;    /* bytes with nothing between them, as from xxd -p */
    unsigned intruder; /* a line of other text that came after some of them */
    unsigned broken_at;
};

/* `count` is 0 if there is no number there, or one of `stops` does not follow it. */
static struct number number_at(const char *text, const char *stops)
{
    bool prefixed = text[0] == '0' && (text[1] | 0x20) == 'x';
    struct number number = { .digits = text + (prefixed ? 2 : 0), .prefixed = prefixed };

    for (number.end = number.digits; cst_hex_digit(*number.end) >= 0; number.end++)
        number.value = number.value << 4 | (unsigned)cst_hex_digit(*number.end);
    if (strchr(stops, *number.end))
        number.count = (size_t)(number.end - number.digits);
    return number;
}

static const char *after(const char *text, const char *skipped)
{
    return text + strspn(text, skipped);
}

static bool is_whole_width(size_t digits)
{
    return digits == 2 || digits == 4 || digits == 8 || digits == MOST_DIGITS;
}

static void put_value(cst_byte_list *bytes, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        CST_APPEND(*bytes, (uint8_t)(value >> 8 * i));
}

/* ---- Lines with an address ---- */

/* Where the values begin, or NULL. `mark` gets the ':' or '=' after the address, or a space. */
static const char *pass_address(const char *line, struct number *address, char *mark)
{
    *address = number_at(line, " \t:=");

    const char *at = after(address->end, " \t"), *symbol_end = *at == '<' ? strstr(at, ">:") : NULL;

    if (!address->count || address->count > MOST_DIGITS ||
        (!address->prefixed && address->count < LEAST_ADDRESS_DIGITS))
        return NULL;
    at = symbol_end ? symbol_end + 1 : at;
    *mark = *at == ':' || *at == '=' ? *at : ' ';
    if (*mark != ' ')
        return after(at + 1, " \t");

    /* hexdump and od put nothing after an address, but their values have another width. */
    struct number first = number_at(at, " ");

    return !address->prefixed && is_whole_width(first.count) && first.count != address->count
               ? at
               : NULL;
}

static int fail_too_long(const struct reading *reading)
{
    return cst_fail(reading->err,
                    "%s:%u: with its repeats, the listing passes the limit of %s; save the buffer "
                    "as a binary file",
                    reading->path, reading->lines.number, cst_show_size(CST_TEXT_LIMIT).text);
}

/* A register that gives the next word at each read, such as an ETB's RRD, keeps its address. */
static int go_to(struct reading *reading, uint64_t address)
{
    cst_byte_list *bytes = reading->bytes;
    uint64_t step = address - reading->address;
    size_t size = reading->line_size;

    if (reading->repeats && step % size == 0 && address > reading->address) {
        if (step > CST_TEXT_LIMIT || bytes->count > CST_TEXT_LIMIT - step)
            return fail_too_long(reading);
        CST_RESERVE(*bytes, bytes->count + (size_t)step);
        for (; step > size; step -= size, bytes->count += size)
            memcpy(bytes->at + bytes->count, bytes->at + bytes->count - size, size);
    }
    if (size && step != size && (step || size > sizeof(uint32_t)))
        return cst_fail(reading->err,
                        "%s:%u: the address is 0x%" PRIx64
                        ", but the line before ends at 0x%" PRIx64
                        "; the listing must show the whole buffer once, and no other memory",
                        reading->path, reading->lines.number, address, reading->address + size);
    reading->address = address;
    reading->repeats = false;
    return 0;
}

/* xxd groups bytes in pairs, where a debugger would show a halfword. */
static int read_row(struct reading *reading, const char *at, bool is_xxd)
{
    size_t before = reading->bytes->count, digits = number_at(at, SEPARATORS).count;

    for (bool in_text = false; *at && *at != '|' && !in_text;) {
        struct number number = number_at(at, SEPARATORS);
        bool is_last_of_xxd = is_xxd && digits == 4 && number.count == 2;

        if (!is_whole_width(number.count) || (number.count != digits && !is_last_of_xxd))
            return cst_fail(reading->err,
                            "%s:%u: \"%.*s\" is not a value in hex as wide as the others; save the "
                            "listing again, as with x/1024xw or mdw",
                            reading->path, reading->lines.number,
                            (int)CST_MIN(strcspn(at, SEPARATORS), (size_t)40), at);
        if (is_xxd && number.count == 4)
            number.value = __builtin_bswap16((uint16_t)number.value);
        put_value(reading->bytes, number.value, number.count / 2);
        at = after(number.end, SEPARATORS);
        /* The same bytes as characters come after two spaces. */
        in_text = !number.prefixed && at - number.end > 1 &&
                  (is_xxd || number_at(at, SEPARATORS).count != digits);
    }
    reading->line_size = reading->bytes->count - before;
    return reading->line_size ? 0
                              : cst_fail(reading->err, "%s:%u: no values follow the address",
                                         reading->path, reading->lines.number);
}

/* ---- Lines of values alone ---- */

static bool add_bare_value(struct reading *reading, struct number number)
{
    reading->is_stream |= !reading->values.count && number.count > MOST_DIGITS;
    if (reading->is_stream) {
        for (size_t i = 0; i + 1 < number.count; i += 2)
            CST_APPEND(reading->values, (uint64_t)(16 * cst_hex_digit(number.digits[i]) +
                                                   cst_hex_digit(number.digits[i + 1])));
        return number.count && number.count % 2 == 0;
    }
    if (number.prefixed
            ? !number.count || number.count > MOST_DIGITS
            : !is_whole_width(number.count) || (reading->digits && number.count != reading->digits))
        return false;
    CST_APPEND(reading->values, number.value);
    reading->digits = CST_MAX(reading->digits, number.count);
    return true;
}

/* gdb shortens equal values in an array to one and "<repeats N times>". Moves `at` past that. */
static int add_repeats(struct reading *reading, const char **at)
{
    static const char opening[] = " <repeats ", closing[] = " times>";
    char *end;

    if (strncmp(*at, opening, strlen(opening)) != 0)
        return 0;

    uint64_t times = strtoull(*at + strlen(opening), &end, 10);
    uint64_t value = reading->values.at[reading->values.count - 1];

    if (strncmp(end, closing, strlen(closing)) != 0)
        return 0;
    if (times > MOST_VALUES || reading->values.count > MOST_VALUES - times)
        return fail_too_long(reading);
    while (times-- > 1)
        CST_APPEND(reading->values, value);
    *at = end + strlen(closing);
    return 0;
}

/* gdb's print puts "$12 = " in front of a value, and braces round an array. */
static int read_bare_line(struct reading *reading, const char *line)
{
    size_t before = reading->values.count, digits = reading->digits;
    const char *at = after(*line == '$' ? after(line + 1, "0123456789") : line, " ={");
    bool is_prompt = *line == '>' || !strncmp(line, "(gdb)", 5);

    if (*line == '$' && strstr(line, "...}"))
        return cst_fail(reading->err,
                        "%s:%u: gdb cut this array short; print it again after: set print elements "
                        "unlimited",
                        reading->path, reading->lines.number);
    for (struct number number; *at; at = after(number.end, SEPARATORS "}")) {
        number = number_at(at, SEPARATORS "}");
        if (add_bare_value(reading, number)) {
            if (add_repeats(reading, &number.end) < 0)
                return -1;
            continue;
        }
        /* One that starts with values is cut short or damaged; any other may be a last message. */
        if (!reading->broken_at && reading->values.count > before)
            reading->broken_at = reading->lines.number;
        if (!reading->intruder && before && !is_prompt)
            reading->intruder = reading->lines.number;
        reading->values.count = before;
        reading->digits = digits;
        return 0;
    }
    if (!reading->broken_at)
        reading->broken_at = reading->intruder;
    return 0;
}

static int take_bare_values(const struct reading *reading)
{
    size_t size = 1;

    if (reading->broken_at)
        return cst_fail(reading->err,
                        "%s:%u: this line is not all values in hex, as the others are, so some may "
                        "be missing; correct or remove it",
                        reading->path, reading->broken_at);
    while (2 * size < reading->digits)
        size *= 2;
    CST_EACH (value, reading->values)
        put_value(reading->bytes, *value, size);
    return 0;
}

/* ---- Either ---- */

static int read_line(struct reading *reading, const char *line)
{
    const char *pager_end = strncmp(line, "--", 2) ? NULL : strstr(line, "paging--"), *values;
    struct number address;
    char mark;

    if (pager_end) /* gdb goes on in the line of its question */
        line = after(pager_end + strlen("paging--"), "c \t");
    if ((values = pass_address(line, &address, &mark)))
        return go_to(reading, address.value) < 0
                   ? -1
                   : read_row(reading, values, mark == ':' && !address.prefixed);
    if (reading->repeats && address.count && !*address.end) /* hexdump's last line */
        return go_to(reading, address.value);
    if (!reading->bytes->count)
        return read_bare_line(reading, line);
    reading->repeats |= !strcmp(line, "*");
    return 0;
}

int cst_read_hex_dump(const char *path, cst_byte_list *bytes, struct cst_error *err)
{
    struct reading reading = { .path = path, .err = err, .bytes = bytes };
    int result = cst_lines_read(&reading.lines, path, err);

    for (const char *line; result == 0 && (line = cst_lines_next(&reading.lines));)
        result = read_line(&reading, line);
    if (result == 0 && !bytes->count && reading.values.count)
        result = take_bare_values(&reading);
    free(reading.values.at);
    free(reading.lines.text);
    return result;
}

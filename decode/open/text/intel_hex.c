#include "decode/open/text/intel_hex.h"

#include <inttypes.h>

#include "common/lines.h"

enum record_type {
    DATA,
    END_OF_FILE,
    SEGMENT_ADDRESS,
    SEGMENT_START,
    LINEAR_ADDRESS,
    LINEAR_START,
};

enum {
    HEAD = 4, /* the count, two bytes of address, and the type */
    LONGEST_RECORD = HEAD + UINT8_MAX + 1,
    MOST_SEGMENTS = 4096,
    FIRST_LINES = 4096, /* bytes in which the first record must begin */
};

/* Returns NULL, or what is wrong with the line. */
static const char *read_record(const char *line, uint8_t record[LONGEST_RECORD])
{
    size_t size = 0;
    uint8_t sum = 0;

    if (*line++ != ':')
        return "it does not begin with a colon";
    for (; *line && size < LONGEST_RECORD; line += 2) {
        if (cst_hex_digit(line[0]) < 0 || cst_hex_digit(line[1]) < 0)
            return "it is not all pairs of hex digits";
        record[size] = (uint8_t)(16 * cst_hex_digit(line[0]) + cst_hex_digit(line[1]));
        sum += record[size++];
    }
    if (*line || size <= HEAD || size != HEAD + record[0] + 1U)
        return "its length is not the one that it states";
    if (record[3] > LINEAR_START ||
        ((record[3] == SEGMENT_ADDRESS || record[3] == LINEAR_ADDRESS) && record[0] != 2))
        return "it is of no known type";
    return sum ? "its checksum is wrong" : NULL;
}

bool cst_is_intel_hex(const char *path)
{
    struct cst_error ignored;
    struct cst_bytes file;
    struct cst_lines lines = { 0 };
    const char *first = NULL;

    if (cst_file_map(path, &file, &ignored) < 0)
        return false;
    if (file.size && cst_lines_copy(&lines, path, file.at, CST_MIN(file.size, (size_t)FIRST_LINES),
                                    &ignored) == 0)
        first = cst_lines_next(&lines);

    bool found = first && *first == ':' && strspn(first + 1, "0123456789abcdefABCDEF") >= 2 * HEAD;

    free(lines.text);
    cst_file_unmap(&file);
    return found;
}

static void add_data(struct cst_intel_hex *hex, uint64_t address, const uint8_t *data, size_t size)
{
    struct cst_elf_segment *last =
        hex->segments.count ? &hex->segments.at[hex->segments.count - 1] : NULL;

    if (last && last->address + last->size == address)
        last->size += size;
    else
        CST_APPEND(hex->segments,
                   (struct cst_elf_segment){ address, hex->bytes.count, size, true });
    CST_EXTEND(hex->bytes, data, size);
}

static int read_records(const char *path, struct cst_lines *lines, struct cst_intel_hex *hex,
                        struct cst_error *err)
{
    uint8_t record[LONGEST_RECORD] = { 0 };
    uint64_t base = 0;

    for (const char *line; (line = cst_lines_next(lines));) {
        const char *fault = read_record(line, record);
        uint64_t upper = (uint64_t)record[HEAD] << 8 | record[HEAD + 1];

        if (fault)
            return cst_fail(err, "%s:%u: not an Intel HEX record: %s; copy or build the file again",
                            path, lines->number, fault);
        if (record[3] == DATA && record[0])
            add_data(hex, base + ((uint64_t)record[1] << 8 | record[2]), record + HEAD, record[0]);
        else if (record[3] == SEGMENT_ADDRESS || record[3] == LINEAR_ADDRESS)
            base = upper << (record[3] == SEGMENT_ADDRESS ? 4 : 16);
        else if (record[3] == END_OF_FILE) /* another file may have been put after it */
            base = 0;
    }
    if (record[3] != END_OF_FILE)
        return cst_fail(err, "%s:%u: the file ends with no end record; copy or build it again",
                        path, lines->number);
    return hex->bytes.count ? 0 : cst_fail(err, "%s has no data records", path);
}

static int compare_addresses(const void *a, const void *b)
{
    const struct cst_elf_segment *x = a, *y = b;

    return CST_COMPARE(x->address, y->address);
}

/* Records may come in any order. */
static int join_segments(const char *path, struct cst_intel_hex *hex, struct cst_error *err)
{
    struct cst_intel_hex read = *hex;
    uint64_t end = 0;
    int result = 0;

    *hex = (struct cst_intel_hex){ 0 };
    CST_SORT(read.segments, compare_addresses);
    CST_EACH (segment, read.segments) {
        if (segment->address < end && result == 0)
            result = cst_fail(err, "%s gives address 0x%" PRIx64 " twice; give one image at a time",
                              path, segment->address);
        add_data(hex, segment->address, read.bytes.at + segment->offset, (size_t)segment->size);
        end = segment->address + segment->size;
    }
    free(read.bytes.at);
    free(read.segments.at);
    if (result == 0 && hex->segments.count > MOST_SEGMENTS)
        return cst_fail(err, "%s has more than the limit of %d separate pieces", path,
                        MOST_SEGMENTS);
    return result;
}

int cst_read_intel_hex(const char *path, struct cst_intel_hex *hex, struct cst_error *err)
{
    struct cst_lines lines;

    if (cst_lines_read(&lines, path, err) < 0)
        return -1;

    int result = read_records(path, &lines, hex, err);

    free(lines.text);
    return result < 0 ? -1 : join_segments(path, hex, err);
}

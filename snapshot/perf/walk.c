/* The stream of records: their bounds, compression, byte order and trailers. */
#include <inttypes.h>
#include <zstd.h>

#include "snapshot/perf/file.h"

enum {
    HEADER = sizeof(struct perf_event_header),
    RECORD_LIMIT = 1 << 16,
};

const uint64_t cst_perf_trailer_fields[6] = { PERF_SAMPLE_TID, PERF_SAMPLE_TIME,
                                              PERF_SAMPLE_ID,  PERF_SAMPLE_STREAM_ID,
                                              PERF_SAMPLE_CPU, PERF_SAMPLE_IDENTIFIER };

struct walk {
    struct cst_perf_file *file;
    cst_perf_visitor *visit;
    void *context;
    uint64_t offset;
    ZSTD_DCtx *unpacker;
    size_t unpacked_size; /* the start of a record that straddles two wrappers */
    uint8_t unpacked[2 * RECORD_LIMIT];
    uint8_t swapped[RECORD_LIMIT];
};

uint64_t cst_perf_u64(const struct cst_perf_record *record, size_t at)
{
    uint64_t value = 0;

    if (at + sizeof value <= record->size)
        memcpy(&value, record->bytes + at, sizeof value);
    return value;
}

int32_t cst_perf_s32(const struct cst_perf_record *record, size_t at)
{
    int32_t value = 0;

    if (at + sizeof value <= record->size)
        memcpy(&value, record->bytes + at, sizeof value);
    return value;
}

static bool stop(struct walk *walk, const char *why)
{
    if (!walk->file->damage)
        walk->file->damage = cst_format("offset %" PRIu64 ": %s", walk->offset, why);
    return false;
}

/* Events differ in their trailers, but all keep their ID at one distance from a record's end. */
static uint64_t sample_type_of(const struct cst_perf_file *file, const uint8_t *bytes, size_t size)
{
    if (!file->attrs.count)
        return 0;

    const struct cst_perf_attr *attr = file->attrs.at[0], *named = NULL;
    uint64_t after_id = attr->sample_type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    size_t back = 8;

    if (!(attr->sample_type & PERF_SAMPLE_IDENTIFIER))
        back += 8 * (size_t)__builtin_popcountll(after_id);
    if (attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) && size >= HEADER + back)
        named = cst_table_get(&file->attrs_by_id, cst_perf_number(file, bytes + size - back, 8), 0);
    attr = named ? named : attr;
    return attr->flags & CST_PERF_SAMPLE_ID_ALL ? attr->sample_type : 0;
}

/* The sizes of a record's leading fields; '-' is a byte that stays as it is. */
static const char *layout_of(const struct cst_perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
        return "44888";
    case PERF_RECORD_MMAP2:
        return record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? "44888------------------------44"
                                                             : "44888448844";
    case PERF_RECORD_COMM:
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return "44";
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return "44448";
    case PERF_RECORD_KSYMBOL:
        return "8422";
    case PERF_RECORD_AUX:
        return "888";
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        return "8";
    case CST_PERF_AUXTRACE_INFO:
        return "44";
    case CST_PERF_AUXTRACE:
        return "8884444";
    case CST_PERF_TIME_CONV:
        return "88888";
    default:
        return "";
    }
}

/* Swaps fields of the record's copy from `at` on, and returns where they end. */
static size_t swap_fields(struct walk *walk, size_t size, size_t at, const char *layout)
{
    for (; *layout; layout++) {
        size_t width = *layout == '-' ? 1 : (size_t)(*layout - '0');

        if (at + width <= size) {
            uint64_t value = cst_perf_number(walk->file, walk->swapped + at, width);

            memcpy(walk->swapped + at, &value, width);
        }
        at += width;
    }
    return at;
}

static void swap_body(struct walk *walk, struct cst_perf_record *record)
{
    record->bytes = memcpy(walk->swapped, record->bytes, record->size);
    swap_fields(walk, record->size, 0, "422");

    size_t at = swap_fields(walk, record->size, HEADER, layout_of(record));

    while (record->type == CST_PERF_AUXTRACE_INFO && at < record->size)
        at = swap_fields(walk, record->size, at, "8");
}

static void read_trailer(struct walk *walk, struct cst_perf_record *record)
{
    size_t at = record->size;

    for (size_t i = CST_LENGTH(cst_perf_trailer_fields); i-- > 0 && at >= HEADER + 8;) {
        uint64_t field = record->sample_type & cst_perf_trailer_fields[i];

        if (!field)
            continue;
        at -= 8;
        if (walk->file->swapped)
            swap_fields(walk, record->size, at,
                        field & (PERF_SAMPLE_TID | PERF_SAMPLE_CPU) ? "44" : "8");
        if (field == PERF_SAMPLE_TID) {
            record->pid = cst_perf_s32(record, at);
            record->tid = cst_perf_s32(record, at + 4);
        } else if (field == PERF_SAMPLE_TIME && cst_perf_u64(record, at) != UINT64_MAX) {
            record->time = cst_perf_u64(record, at);
        } else if (field == PERF_SAMPLE_CPU) {
            record->cpu = cst_perf_s32(record, at);
        } else if (field & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) {
            record->id = cst_perf_u64(record, at);
        }
    }
}

static struct cst_perf_record record_at(const struct walk *walk, const uint8_t *bytes)
{
    return (struct cst_perf_record){ .type = (uint32_t)cst_perf_number(walk->file, bytes, 4),
                                     .misc = (uint16_t)cst_perf_number(walk->file, bytes + 4, 2),
                                     .size = (size_t)cst_perf_number(walk->file, bytes + 6, 2),
                                     .bytes = bytes,
                                     .offset = walk->offset,
                                     .pid = -1,
                                     .tid = -1,
                                     .cpu = -1 };
}

static void deliver(struct walk *walk, struct cst_perf_record *record)
{
    if (record->type < CST_PERF_ATTR && record->type != PERF_RECORD_SAMPLE)
        record->sample_type = sample_type_of(walk->file, record->bytes, record->size);
    if (walk->file->swapped)
        swap_body(walk, record);
    read_trailer(walk, record);
    walk->visit(walk->context, record);
}

static bool deliver_unpacked(struct walk *walk)
{
    size_t at = 0;

    while (walk->unpacked_size - at >= HEADER) {
        struct cst_perf_record record = record_at(walk, walk->unpacked + at);

        if (record.size < HEADER)
            return stop(walk, "a compressed record is damaged");
        if (record.size > walk->unpacked_size - at)
            break;
        at += record.size;
        if (record.type < CST_PERF_ATTR) /* perf compresses only the kernel's records */
            deliver(walk, &record);
    }
    walk->unpacked_size -= at;
    memmove(walk->unpacked, walk->unpacked + at, walk->unpacked_size);
    return true;
}

static bool unpack(struct walk *walk, const struct cst_perf_record *wrapper)
{
    ZSTD_inBuffer in = { wrapper->bytes, wrapper->size, HEADER };
    ZSTD_outBuffer out;

    if (wrapper->type == CST_PERF_COMPRESSED2) {
        in.pos += 8;
        if (in.size < in.pos || cst_perf_number(walk->file, wrapper->bytes + 8, 8) > in.size - 16)
            return stop(walk, "a compressed record is damaged");
        in.size = in.pos + (size_t)cst_perf_number(walk->file, wrapper->bytes + 8, 8);
    }
    walk->file->compressed = true;
    if (!walk->unpacker && !(walk->unpacker = ZSTD_createDCtx()))
        return stop(walk, "there is no memory to decompress records");
    do {
        out = (ZSTD_outBuffer){ walk->unpacked, sizeof walk->unpacked, walk->unpacked_size };
        if (ZSTD_isError(ZSTD_decompressStream(walk->unpacker, &out, &in)))
            return stop(walk, "a compressed record is damaged");
        walk->unpacked_size = out.pos;
        if (!deliver_unpacked(walk))
            return false;
    } while (in.pos < in.size || out.pos == out.size);
    return true;
}

static void take_pipe_header(struct cst_perf_file *file, const struct cst_perf_record *record)
{
    if (record->size < 16)
        return;
    if (record->type == CST_PERF_ATTR) {
        size_t size = (size_t)cst_perf_number(file, record->bytes + HEADER + 4, 4);
        const uint8_t *attr = record->bytes + HEADER;

        if (size <= record->size - HEADER)
            cst_perf_add_attr(file, (struct cst_bytes){ attr, size },
                              (struct cst_bytes){ attr + size, record->size - HEADER - size });
    } else if (record->type == CST_PERF_FEATURE) {
        uint64_t bit = cst_perf_number(file, record->bytes + HEADER, 8);

        if (bit < CST_PERF_FEATURE_COUNT && record->size > 16)
            file->features[bit] = (struct cst_bytes){ record->bytes + 16, record->size - 16 };
    }
}

static uint64_t uncounted_size(const struct cst_perf_file *file,
                               const struct cst_perf_record *record)
{
    if (record->type == CST_PERF_AUXTRACE && record->size >= CST_PERF_AUXTRACE_SIZE)
        return cst_perf_number(file, record->bytes + HEADER, 8);
    if (record->type == CST_PERF_TRACING_DATA && record->size >= HEADER + 4)
        return cst_perf_number(file, record->bytes + HEADER, 4);
    return 0;
}

static bool step(struct walk *walk)
{
    struct cst_perf_file *file = walk->file;
    uint64_t left = file->data_end - walk->offset;

    if (left < HEADER)
        return stop(walk, "the file is cut off within a record");

    struct cst_perf_record record = record_at(walk, file->bytes.at + walk->offset);

    /* simpleperf numbers its own records from 32768. Anything else this large is not a record. */
    if (record.size < HEADER || !record.type || record.type > UINT16_MAX)
        return stop(walk, "the file is damaged: no record starts here, as happens when trace of "
                          "another size is copied in (cs-decode splice does that properly)");
    if (record.size > left)
        return stop(walk, "the file is cut off within a record");

    uint64_t uncounted = uncounted_size(file, &record);

    record.payload_size = CST_MIN(uncounted, left - record.size);
    if (file->piped && !file->walked)
        take_pipe_header(file, &record);
    if (record.type != CST_PERF_COMPRESSED && record.type != CST_PERF_COMPRESSED2)
        deliver(walk, &record);
    else if (!unpack(walk, &record))
        return false;
    if (record.payload_size < uncounted)
        return stop(walk, "the file is cut off within this record's trace");
    walk->offset += record.size + uncounted;
    return true;
}

void cst_perf_walk(struct cst_perf_file *file, cst_perf_visitor *visit, void *context)
{
    struct walk *walk = cst_alloc(1, sizeof *walk);

    walk->file = file;
    walk->visit = visit;
    walk->context = context;
    walk->offset = file->data_start;
    while (walk->offset < file->data_end && step(walk))
        continue;
    if (walk->unpacked_size)
        stop(walk, "the file is cut off within a compressed record");
    file->walked = true;
    ZSTD_freeDCtx(walk->unpacker);
    free(walk);
}

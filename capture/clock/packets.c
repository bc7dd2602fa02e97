#include "capture/clock/packets.h"

#include "snapshot/sync.h"

enum {
    CONTINUES = 0x80,
    HAS_VMID = 0x40,
    HAS_CONTEXT_ID = 0x80,
    SECTION_CYCLE_THRESHOLD = 1 << 3, /* of Trace Info */
    IDR0_COMMITS_APART = 1 << 29,
};

/* Headers. Where two follow one another, the first is named. */
enum {
    EXTENSION = 0x00,
    TRACE_INFO = 0x01,
    TIMESTAMP = 0x02, /* the second has a cycle count too */
    EXCEPTION = 0x06,
    INSTRUMENTATION = 0x09,
    SHORT_CYCLE_COUNT = 0x0c,
    LONG_CYCLE_COUNT = 0x0e, /* the second has no count */
    COMMIT = 0x2d,
    CANCEL = 0x2e,
    FIRST_CONDITIONAL = 0x40,
    FIRST_EVENT = 0x70,
    SAME_CONTEXT = 0x80,
    CONTEXT = 0x81,
    TIMESTAMP_MARKER = 0x88,
    FIRST_ATOMS = 0xc0,

    /* What follows EXTENSION */
    DISCARD = 0x03,
    OVERFLOW = 0x05,
};

/* Reading past the end gives zeros, and clears `synced`. */
static uint8_t take(struct cst_packet_reader *reader)
{
    reader->synced &= reader->at < reader->end;
    return reader->at < reader->end ? *reader->at++ : 0;
}

/* Little-endian. Bytes after the fourth are dropped. */
static uint32_t take_bytes(struct cst_packet_reader *reader, unsigned count)
{
    uint32_t value = 0;

    for (unsigned i = 0; i < count; i++) {
        uint32_t byte = take(reader);

        value |= i < 4 ? byte << 8 * i : 0;
    }
    return value;
}

/* Replaces the low bits of `number`: seven for each byte, and eight for a ninth. */
static uint64_t take_continued(struct cst_packet_reader *reader, uint64_t number)
{
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = take(reader);

        number = (number & ~(0x7fULL << shift)) | (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & CONTINUES))
            return number;
    }
    return (number & ~(0xffULL << 56)) | (uint64_t)take(reader) << 56;
}

static void take_context(struct cst_packet_reader *reader)
{
    uint8_t info = take(reader);
    uint32_t idr2 = reader->regs[CST_TRCIDR2];

    if (info & HAS_VMID)
        reader->vmid = take_bytes(reader, idr2 >> 10 & 7);
    if (info & HAS_CONTEXT_ID)
        reader->context_id = take_bytes(reader, idr2 >> 5 & 7);
}

/* `size` is 0 for a short address, which has one byte or two. */
static uint32_t take_address_bits(struct cst_packet_reader *reader, unsigned size, bool thumb)
{
    unsigned shift = thumb ? 1 : 2;
    uint8_t first = take(reader);
    uint32_t low = (first & 0x7fU) << shift;

    shift += 7;
    if (size) {
        low |= (take(reader) & (thumb ? 0xffU : 0x7fU)) << shift;
        return low | take_bytes(reader, size - 2) << 16;
    }
    if (first & CONTINUES) {
        low |= (uint32_t)take(reader) << shift;
        shift += 8;
    }
    return reader->addresses[0] >> shift << shift | low;
}

/* Returns false if the header is no address's. */
static bool take_address(struct cst_packet_reader *reader, uint8_t header)
{
    /* The header after each of these is its twin for Thumb. The last three are ETE's sources. */
    static const struct {
        uint8_t header, size;
    } formats[] = { { 0x82, 4 }, { 0x85, 8 }, { 0x95, 0 }, { 0x9a, 4 },
                    { 0x9d, 8 }, { 0xb4, 0 }, { 0xb6, 4 }, { 0xb8, 8 } };
    bool repeats = (header >= 0x90 && header <= 0x92) || (header >= 0xb0 && header <= 0xb2);
    size_t i = 0;

    while (i < CST_LENGTH(formats) && header != formats[i].header &&
           header != formats[i].header + 1)
        i++;
    if (!repeats && i == CST_LENGTH(formats))
        return false;

    uint32_t address =
        repeats ? reader->addresses[header & 3]
                : take_address_bits(reader, formats[i].size, header != formats[i].header);

    memmove(reader->addresses + 1, reader->addresses, 2 * sizeof *reader->addresses);
    reader->addresses[0] = address;
    if (header < TIMESTAMP_MARKER)
        take_context(reader);
    return true;
}

static void take_trace_info(struct cst_packet_reader *reader)
{
    reader->cycle_threshold = 0;
    for (uint64_t sections = take_continued(reader, 0); sections; sections &= sections - 1) {
        uint64_t value = take_continued(reader, 0);

        if ((sections & -sections) == SECTION_CYCLE_THRESHOLD)
            reader->cycle_threshold = value;
    }
    reader->ticks = 0;
    memset(reader->addresses, 0, sizeof reader->addresses);
}

static enum cst_packet_kind seek_sync(struct cst_packet_reader *reader)
{
    const uint8_t *found = cst_first_sync(CST_ETMV4, reader->at, reader->end);

    reader->synced = found;
    reader->at = found ? found + cst_sync_size(CST_ETMV4) : reader->end;
    return found ? CST_PACKET_SYNC : CST_PACKET_END;
}

/* Returns false for a packet that a capture does not ask for: conditionals, Q, or damage. */
static bool take_other(struct cst_packet_reader *reader, uint8_t header)
{
    if (header == EXCEPTION) {
        take_bytes(reader, take(reader) & CONTINUES ? 1 : 0);
    } else if (header == INSTRUMENTATION) {
        take_bytes(reader, 9);
    } else if ((header & ~1) == SHORT_CYCLE_COUNT) {
        take(reader);
    } else if ((header & ~1) == LONG_CYCLE_COUNT) {
        if (!(reader->regs[CST_TRCIDR0] & IDR0_COMMITS_APART))
            take_continued(reader, 0);
        if (header == LONG_CYCLE_COUNT)
            take_continued(reader, 0);
    } else if (header == COMMIT || (header & ~1) == CANCEL) {
        take_continued(reader, 0);
    } else if (header == CONTEXT) {
        take_context(reader);
    } else if (header > SAME_CONTEXT && header != TIMESTAMP_MARKER) {
        return take_address(reader, header);
    }
    return header < FIRST_CONDITIONAL || header >= FIRST_EVENT;
}

enum cst_packet_kind cst_read_packet(struct cst_packet_reader *reader)
{
    if (!reader->synced)
        return seek_sync(reader);

    const uint8_t *start = reader->at;
    uint8_t header = take(reader);
    enum cst_packet_kind kind = CST_PACKET_OTHER;

    if (header >= FIRST_ATOMS) {
        kind = CST_PACKET_ATOMS;
    } else if (header == EXTENSION) {
        uint8_t second = take(reader);

        if (second != OVERFLOW && second != DISCARD) {
            reader->at = start;
            return seek_sync(reader);
        }
        kind = second == OVERFLOW ? CST_PACKET_OVERFLOW : kind;
    } else if (header == TRACE_INFO) {
        kind = CST_PACKET_SYNC;
        take_trace_info(reader);
    } else if ((header & ~1) == TIMESTAMP) {
        kind = CST_PACKET_TIMESTAMP;
        reader->ticks = take_continued(reader, reader->ticks);
        if (header != TIMESTAMP)
            take_continued(reader, 0);
    } else if (!take_other(reader, header)) {
        return seek_sync(reader);
    }
    return reader->synced ? kind : CST_PACKET_END;
}

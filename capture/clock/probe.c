#include "capture/clock/probe.h"

#include <unistd.h>

#include "capture/clock/packets.h"
#include "common/file.h"
#include "snapshot/sync.h"

enum {
    OVERFLOW_END = 0x05, /* an Overflow packet is 0x00 0x05 */
    GLANCE = 32 << 10,
    WINDOW = 256 << 10,
    LONGEST_WITHOUT_SYNC = 1 << 20,
};

static struct cst_packet_reader reader_of(const struct cst_stream *stream, const uint32_t *regs)
{
    return (struct cst_packet_reader){ .at = stream->bytes.at,
                                       .end = stream->bytes.at + stream->bytes.count,
                                       .regs = regs };
}

bool cst_probe_deframe(struct cst_deframer *deframer, const struct cst_segment *segment,
                       uint64_t from, uint64_t most)
{
    size_t size = (size_t)CST_MIN(segment->size - CST_MIN(from, segment->size), most);
    uint8_t *bytes = cst_resize(NULL, size + 1, 1);
    struct cst_error ignored;
    int fd = cst_file_open(segment->path, NULL, &ignored);
    bool barrier, is_read = size && fd >= 0 &&
                            cst_file_read(fd, segment->path, segment->offset + from, bytes, size,
                                          &ignored) == 0;

    for (size_t at = 0; is_read && at < size;)
        at += cst_deframe(deframer, bytes + at, size - at, from + at, &barrier);
    for (size_t id = 0; id < CST_TRACE_IDS; id++)
        deframer->streams[id].runs.count = 0; /* no offsets are needed here */
    if (fd >= 0)
        close(fd);
    free(bytes);
    return is_read;
}

static bool has_content(const struct cst_stream *stream, enum cst_protocol protocol,
                        const uint32_t *regs)
{
    if (!stream->bytes.count || !cst_speaks_etm4(protocol))
        return stream->bytes.count;

    struct cst_packet_reader reader = reader_of(stream, regs);
    enum cst_packet_kind kind;

    /* A segment that follows a drain may begin between two sync points. */
    reader.synced = true;
    do
        kind = cst_read_packet(&reader);
    while (kind == CST_PACKET_SYNC || kind == CST_PACKET_TIMESTAMP);
    return kind != CST_PACKET_END;
}

bool cst_probe_has_content(const struct cst_runner *runner)
{
    bool found = false;

    CST_EACH (sink, runner->sinks)
        CST_EACH (segment, sink->segments) {
            struct cst_deframer deframer = { .framing = CST_FRAMING_MEMORY };

            if (found || segment->size > GLANCE)
                return true;
            cst_probe_deframe(&deframer, segment, 0, GLANCE);
            CST_EACH (route, runner->routes.list)
                found |= route->sink == sink->device &&
                         has_content(&deframer.streams[route->trace_id], route->source->protocol,
                                     route->regs);
            cst_deframer_free(&deframer);
        }
    return found;
}

static void glance(const struct cst_recording *rec, const struct cst_buffer *buffer,
                   const struct cst_segment *segment, uint64_t from, struct cst_glimpse *ends)
{
    struct cst_deframer deframer = { .framing = CST_FRAMING_MEMORY };

    cst_probe_deframe(&deframer, segment, from, GLANCE);
    CST_EACH (each, rec->sources) {
        const struct cst_source *source = *each;
        const struct cst_stream *stream = &deframer.streams[source->trace_id];

        if (source->buffer != buffer || source->cpu < 0 || !stream->bytes.count)
            continue;
        if (has_content(stream, source->protocol, source->regs))
            cst_set_add(&ends->cpus, source->cpu);

        struct cst_packet_reader reader = reader_of(stream, source->regs);
        enum cst_packet_kind kind;

        while (cst_speaks_etm4(source->protocol) && (kind = cst_read_packet(&reader)))
            if (kind == CST_PACKET_TIMESTAMP)
                CST_APPEND(ends->timestamps, (struct cst_sighting){ segment, reader.ticks });
    }
    cst_deframer_free(&deframer);
}

struct cst_glimpse cst_probe_ends(const struct cst_recording *rec)
{
    struct cst_glimpse ends = { 0 };

    CST_EACH (each, rec->buffers) {
        const struct cst_buffer *buffer = *each;
        const struct cst_segment *first = buffer->segments.at;
        const struct cst_segment *last = first + buffer->segments.count - 1;

        glance(rec, buffer, first, 0, &ends);
        if (last != first || last->size > GLANCE)
            glance(rec, buffer, last, last->size - CST_MIN(last->size, GLANCE), &ends);
    }
    return ends;
}

/* Parsing is slow, so it starts only at the sync points ahead of bytes that look like one. */
static uint64_t count_overflows(struct cst_packet_reader reader)
{
    uint64_t count = 0;

    for (const uint8_t *at = reader.at + 1;
         at < reader.end && (at = memchr(at, OVERFLOW_END, (size_t)(reader.end - at))); at++) {
        if (at[-1])
            continue;

        const uint8_t *sync = reader.at < at ? cst_last_sync(CST_ETMV4, reader.at, at) : NULL;

        if (sync) {
            reader.at = sync;
            reader.synced = false;
        }
        while (reader.at < at)
            count += cst_read_packet(&reader) == CST_PACKET_OVERFLOW;
    }
    return count;
}

/* Unless the segment has `ended`, it leaves what follows the last sync point for the next call. */
static uint64_t take_overflows(struct cst_stream *stream, const uint32_t *regs, bool ended)
{
    struct cst_packet_reader reader = reader_of(stream, regs);
    const uint8_t *end = reader.end;

    if (!ended && stream->bytes.count < LONGEST_WITHOUT_SYNC)
        reader.end = cst_last_sync(CST_ETMV4, reader.at, end);
    if (!reader.end)
        return 0;

    uint64_t count = count_overflows(reader);

    stream->bytes.count = (size_t)(end - reader.end);
    memmove(stream->bytes.at, reader.end, stream->bytes.count);
    return count;
}

static void find_overflows(const struct cst_recording *rec, const struct cst_buffer *buffer,
                           const struct cst_segment *segment, struct cst_overflows *overflows)
{
    struct cst_deframer deframer = { .framing = CST_FRAMING_MEMORY };
    const struct cst_source *sources[CST_TRACE_IDS] = { 0 };
    bool ended = false;

    CST_EACH (source, rec->sources)
        if ((*source)->buffer == buffer && cst_speaks_etm4((*source)->protocol))
            sources[(*source)->trace_id] = *source;
    for (uint64_t from = 0; !ended; from += WINDOW) {
        ended = !cst_probe_deframe(&deframer, segment, from, WINDOW);
        for (size_t id = 0; id < CST_TRACE_IDS; id++) {
            struct cst_stream *stream = &deframer.streams[id];

            if (!sources[id] || !stream->bytes.count) {
                stream->bytes.count = 0;
                continue;
            }

            uint64_t count = take_overflows(stream, sources[id]->regs, ended);

            overflows->count += count;
            if (count)
                cst_set_add(&overflows->cpus, sources[id]->cpu);
        }
    }
    cst_deframer_free(&deframer);
}

struct cst_overflows cst_probe_overflows(const struct cst_recording *rec)
{
    struct cst_overflows overflows = { 0 };

    CST_EACH (buffer, rec->buffers)
        CST_EACH (segment, (*buffer)->segments)
            find_overflows(rec, *buffer, segment, &overflows);
    return overflows;
}

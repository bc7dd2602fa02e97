#include "decode/export/perf/trace.h"

#include <unistd.h>

#include "snapshot/frames.h"

enum {
    WINDOW = 256 * 1024,
    FLAGS_SLOT = CST_FRAME_SIZE - 1,
    FRAMES_PER_ID = 8, /* a reader that starts in mid-stream soon learns the ID */
    PADDING_ID = 1,    /* ID 0, as a frame has it */
};

/* An AUX record, which waits for the end of its payload. */
struct fragment {
    uint64_t start, size, flags;
    struct cst_span made;
};

struct copying {
    struct cst_perf_writer *writer;
    const struct cst_perf_layout *layout;
    struct cst_error *err;
    CST_LIST(struct fragment) fragments;
    uint64_t fragment_start;
    const char *path; /* of `fd` */
    int fd;

    /* The source at hand. */
    const struct cst_source *source;
    uint8_t trace_id;
    bool verbatim;
    struct cst_deframer deframer;
    uint8_t frame[CST_FRAME_SIZE];
    unsigned filled, frames;
    uint8_t window[WINDOW];
};

static void write_frame(struct copying *copying)
{
    cst_perf_write(copying->writer, copying->frame, sizeof copying->frame);
    memset(copying->frame, 0, sizeof copying->frame);
    copying->filled = 0;
    copying->frames++;
}

static void frame_bytes(struct copying *copying, const uint8_t *bytes, size_t size)
{
    uint8_t *frame = copying->frame;

    for (size_t i = 0; i < size; i++) {
        if (!copying->filled && copying->frames % FRAMES_PER_ID == 0)
            frame[copying->filled++] = (uint8_t)(copying->trace_id << 1 | 1);

        unsigned slot = copying->filled++, moved = bytes[i] & ~slot & 1;

        frame[slot] = (uint8_t)(bytes[i] ^ moved);
        frame[FLAGS_SLOT] |= (uint8_t)(moved << slot / 2);
        if (copying->filled == FLAGS_SLOT)
            write_frame(copying);
    }
}

/* An ID can only stand in an even slot, but its flag lets one more byte of the old ID follow. */
static void pad_frame(struct copying *copying)
{
    uint8_t *frame = copying->frame;
    unsigned slot = copying->filled & ~1U;

    if (copying->filled % 2) {
        frame[slot + 1] = (uint8_t)(frame[slot] | (frame[FLAGS_SLOT] >> slot / 2 & 1));
        frame[FLAGS_SLOT] |= (uint8_t)(1 << slot / 2);
    }
    frame[slot] = PADDING_ID;
    write_frame(copying);
}

static void end_fragment(struct copying *copying, struct cst_span made, bool truncated)
{
    if (copying->filled)
        pad_frame(copying);
    /* If perf's queue of ranges fills in the last frame, it drops the rest. So that one is empty.
     */
    if (!copying->layout->raw && cst_perf_payload_size(copying->writer) > copying->fragment_start)
        pad_frame(copying);
    copying->frames = 0;

    uint64_t end = cst_perf_payload_size(copying->writer), start = copying->fragment_start;
    uint64_t flags =
        (copying->layout->raw ? CST_PERF_AUX_RAW : 0U) | (truncated ? PERF_AUX_FLAG_TRUNCATED : 0U);

    if (end > start)
        CST_APPEND(copying->fragments, (struct fragment){ start, end - start, flags, made });
    copying->fragment_start = end;
    cst_deframer_restart(&copying->deframer);
}

static void reframe_window(struct copying *copying, size_t size, struct cst_span made)
{
    struct cst_deframer *deframer = &copying->deframer;
    size_t id = deframer->framing == CST_FRAMING_NONE ? 0 : copying->source->trace_id;

    for (size_t at = 0; at < size;) {
        bool barrier;

        at += cst_deframe(deframer, copying->window + at, size - at, 0, &barrier);
        frame_bytes(copying, deframer->streams[id].bytes.at, deframer->streams[id].bytes.count);
        for (size_t i = 0; i < CST_TRACE_IDS; i++)
            deframer->streams[i].bytes.count = deframer->streams[i].runs.count = 0;
        if (barrier)
            end_fragment(copying, made, true);
    }
}

static int copy_segment(struct copying *copying, const struct cst_segment *segment, uint64_t size,
                        struct cst_span made)
{
    if (segment->path != copying->path) {
        if (copying->fd >= 0)
            close(copying->fd);
        copying->fd = cst_file_open(copying->path = segment->path, NULL, copying->err);
        if (copying->fd < 0)
            return -1;
    }
    for (uint64_t at = 0; at < size && !copying->writer->out->failure; at += WINDOW) {
        size_t part = (size_t)CST_MIN(size - at, WINDOW);

        if (cst_file_read(copying->fd, segment->path, segment->offset + at, copying->window, part,
                          copying->err) < 0)
            return -1;
        if (copying->verbatim)
            cst_perf_write(copying->writer, copying->window, part);
        else
            reframe_window(copying, part, made);
    }
    return 0;
}

/* Copies one unit's part of `count` segments that have no hole between them. */
static int copy_run(struct copying *copying, size_t unit, const struct cst_segment *first,
                    size_t count)
{
    const struct cst_perf_layout *layout = copying->layout;
    const struct cst_source *source = layout->sources.at[unit];
    struct cst_span made = { first->made.from, first[count - 1].made.until };
    uint64_t left = 0;

    copying->source = source;
    copying->trace_id = layout->metadata.units.at[unit].trace_id;
    copying->deframer.framing = source->buffer->framing;
    copying->verbatim = layout->raw || (source->buffer->framing == CST_FRAMING_MEMORY &&
                                        layout->survey->alone.at[source->index] &&
                                        copying->trace_id == source->trace_id);
    for (size_t i = 0; i < count; i++)
        left += first[i].size;
    if (copying->verbatim && !layout->raw)
        left -= left % CST_FRAME_SIZE;
    for (size_t i = 0; i < count && left; i++) {
        uint64_t size = CST_MIN(left, first[i].size);

        if (copy_segment(copying, &first[i], size, made) < 0)
            return -1;
        left -= size;
    }
    /* The kernel too reports a wrap by this flag on the record that follows it. */
    end_fragment(copying, made, first->wrapped || first[count - 1].truncated);
    return 0;
}

/* Copies the trace that the units from `first` up to `end` have in a buffer. */
static int copy_buffer(struct copying *copying, const struct cst_buffer *buffer, size_t first,
                       size_t end)
{
    const struct cst_segment *segments = buffer->segments.at;

    for (size_t at = 0, count; at < buffer->segments.count; at += count) {
        for (count = 1; at + count < buffer->segments.count && segments[at + count].continues;)
            count++;
        for (size_t unit = first; unit < end; unit++)
            if (copying->layout->sources.at[unit]->buffer == buffer &&
                copy_run(copying, unit, segments + at, count) < 0)
                return -1;
    }
    return 0;
}

static void announce(struct copying *copying, const struct fragment *fragment, int32_t cpu)
{
    const struct cst_perf_layout *layout = copying->layout;
    struct cst_perf_who who = { layout->pid, layout->tid, cpu, 0 };
    const uint64_t words[] = { fragment->start, fragment->size, fragment->flags };

    if (layout->timed && fragment->made.until != CST_FOREVER && fragment->made.until) {
        /* This gives the fragment's start, which is not when a thread came to this CPU. */
        uint64_t thread = layout->names_threads ? UINT64_MAX : cst_perf_pair(who.pid, who.tid);

        who.time = fragment->made.from;
        cst_perf_write_record(copying->writer, PERF_RECORD_ITRACE_START, 0, &thread, 1, NULL, &who);
        who.time = fragment->made.until - 1;
    }
    cst_perf_write_record(copying->writer, PERF_RECORD_AUX, 0, words, CST_LENGTH(words), NULL,
                          &who);
}

static int write_stream(struct copying *copying, int32_t cpu, size_t first, size_t end)
{
    const struct cst_recording *rec = cst_program_recording(copying->layout->survey->program);

    copying->fragments.count = 0;
    copying->fragment_start = 0;
    cst_perf_begin_payload(copying->writer, cpu, copying->layout->tid);
    CST_EACH (buffer, rec->buffers)
        if (copy_buffer(copying, *buffer, first, end) < 0)
            return -1;
    cst_perf_end_payload(copying->writer);
    CST_EACH (fragment, copying->fragments)
        announce(copying, fragment, cpu);
    return 0;
}

int cst_perf_write_trace(struct cst_perf_writer *writer, const struct cst_perf_layout *layout,
                         struct cst_error *err)
{
    struct copying *copying = cst_alloc(1, sizeof *copying);
    int result = 0;

    copying->writer = writer;
    copying->layout = layout;
    copying->err = err;
    copying->fd = -1;
    if (layout->per_thread)
        result = write_stream(copying, -1, 0, layout->active);
    for (size_t i = 0; i < layout->active && !layout->per_thread && result == 0; i++)
        result = write_stream(copying, layout->metadata.units.at[i].cpu, i, i + 1);
    if (copying->fd >= 0)
        close(copying->fd);
    cst_deframer_free(&copying->deframer);
    free(copying->fragments.at);
    free(copying);
    return result;
}

#include "decode/engine/chunks.h"

#include "common/search.h"
#include "decode/engine/parser.h"

enum {
    LONGEST_CHUNK = 1 << 20, /* these protocols sync every 4 KiB at most, if they sync at all */
    LEAST_SECONDS = 2,
    BYTES_PER_SECOND = 64 * 1024, /* a fortieth of OpenCSD's usual pace */
};

static size_t run_holding(const struct cst_stream *stream, size_t position)
{
    return CST_COUNT_LEADING(stream->runs.count - 1, i,
                             stream->runs.at[i + 1].position <= position);
}

/* A run is dropped whole, so some used bytes may stay. */
static void drop_used(struct cst_chunker *chunker)
{
    struct cst_stream *stream = &chunker->stream;

    if (chunker->start == stream->bytes.count) {
        chunker->start = stream->bytes.count = stream->runs.count = 0;
        return;
    }

    size_t first = run_holding(stream, chunker->start);
    uint32_t used = stream->runs.at[first].position;

    stream->runs.count -= first;
    memmove(stream->runs.at, stream->runs.at + first, stream->runs.count * sizeof *stream->runs.at);
    CST_EACH (run, stream->runs)
        run->position -= used;
    stream->bytes.count -= used;
    memmove(stream->bytes.at, stream->bytes.at + used, stream->bytes.count);
    chunker->start -= used;
}

void cst_chunker_add(struct cst_chunker *chunker, const struct cst_portion *portion)
{
    struct cst_stream *stream = &chunker->stream;

    drop_used(chunker);
    for (size_t i = 0; i < portion->run_count; i++) {
        struct cst_run run = portion->runs[i];

        run.position += (uint32_t)stream->bytes.count;
        CST_APPEND(stream->runs, run);
    }
    CST_RESERVE(stream->bytes, stream->bytes.count + portion->size);
    memcpy(stream->bytes.at + stream->bytes.count, portion->bytes, portion->size);
    stream->bytes.count += portion->size;
}

static void decode(struct cst_task *task, unsigned worker)
{
    struct cst_chunk *chunk = (struct cst_chunk *)task;
    struct cst_portion portion = { chunk->source, NULL, 0, chunk->runs, chunk->run_count };

    if (!cst_sandbox_ask(&chunk->sandboxes[worker], chunk->request,
                         sizeof(struct cst_chunk_request) + chunk->size,
                         LEAST_SECONDS + (unsigned)(chunk->size / BYTES_PER_SECOND),
                         &chunk->elements))
        CST_APPEND(chunk->elements, (struct cst_element){ .kind = CST_ELEMENT_LOST,
                                                          .detail = CST_GAP_DAMAGED,
                                                          .number = (uint32_t)chunk->size });
    CST_EACH (element, chunk->elements)
        if (element->kind == CST_ELEMENT_LOST || element->kind == CST_ELEMENT_SYNC)
            element->value = cst_portion_offset(&portion, chunk->start + (size_t)element->value);
}

static struct cst_chunk *make_chunk(const struct cst_chunker *chunker,
                                    const struct cst_chunk_request *request, size_t size)
{
    const struct cst_stream *stream = &chunker->stream;
    struct cst_chunk *chunk = cst_alloc(1, sizeof *chunk);
    size_t first = run_holding(stream, chunker->start);

    *chunk =
        (struct cst_chunk){ .task.run = decode,
                            .sandboxes = chunker->sandboxes,
                            .source = chunker->source,
                            .request = cst_alloc(sizeof *request + size, 1),
                            .size = size,
                            .start = chunker->start,
                            .run_count = run_holding(stream, chunker->start + size) + 1 - first };
    memcpy(mempcpy(chunk->request, request, sizeof *request), stream->bytes.at + chunker->start,
           size);
    chunk->runs = cst_alloc(chunk->run_count, sizeof *chunk->runs);
    memcpy(chunk->runs, stream->runs.at + first, chunk->run_count * sizeof *chunk->runs);
    return chunk;
}

struct cst_chunk *cst_chunker_cut(struct cst_chunker *chunker, const struct cst_segment *segment,
                                  bool ending)
{
    enum cst_protocol protocol = chunker->source->protocol;
    size_t left = chunker->stream.bytes.count - chunker->start;

    if (!left) {
        chunker->continues = false;
        return NULL;
    }

    const uint8_t *at = chunker->stream.bytes.at + chunker->start, *end = at + left;
    const uint8_t *next = cst_first_sync(protocol, at + CST_MIN(left, chunker->chunk_bytes), end);
    const uint8_t *after = next ? next + 1 : NULL; /* an STM's last nibble may be in that byte */

    if (next && protocol != CST_STM)
        after = cst_first_sync(protocol, after, end);

    if (!after && !ending && left < LONGEST_CHUNK)
        return NULL;

    struct cst_chunk_request request = { chunker->source, segment, chunker->continues,
                                         after ? (size_t)(next - at) : left };
    struct cst_chunk *chunk = make_chunk(chunker, &request, after ? (size_t)(after - at) : left);

    chunker->start += request.handover;
    chunker->continues = after;
    return chunk;
}

void cst_chunker_free(struct cst_chunker *chunker)
{
    free(chunker->stream.bytes.at);
    free(chunker->stream.runs.at);
}

void cst_chunk_free(struct cst_chunk *chunk)
{
    if (!chunk)
        return;
    free(chunk->request);
    free(chunk->runs);
    free(chunk->elements.at);
    free(chunk);
}

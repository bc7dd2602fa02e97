/* Sets a decode up: its sources, its readers, where they start, and the verdicts on its images. */
#include "decode/engine/engine.h"

#include "decode/engine/checkpoint.h"
#include "decode/engine/packets/opencsd.h"
#include "decode/engine/seek.h"

enum {
    LARGEST_WINDOW = 128 * 1024,
    SMALLEST_WINDOW = 8 * 1024,
    WINDOW_BUDGET = 1024 * 1024, /* one window of each buffer, in all */
    EVENT_BUDGET = 512 * 1024,   /* likewise */
    WORTH_A_THREAD = 96 * 1024,  /* bytes of trace */

    /* The sample by which images are judged: bytes in all, and at least of each buffer. */
    SAMPLE = 256 * 1024,
    SMALLEST_SAMPLE = 16 * 1024,
};

struct cst_engine {
    struct cst_merge merge;
    uint64_t bytes; /* to be read */
};

/* What a sample is to read, if not the options' choice. */
struct part {
    const struct cst_buffer *buffer;
    uint64_t from, to;
};

static void choose_sources(struct cst_merge *merge, const struct cst_engine_options *options,
                           const struct part *part)
{
    const struct cst_recording *rec = merge->recording;

    merge->inputs = cst_alloc(rec->buffers.count, sizeof *merge->inputs);
    merge->decoders = cst_alloc(rec->sources.count, sizeof *merge->decoders);
    CST_EACH (source, rec->sources) {
        struct cst_source_decoder *decoder = &merge->decoders[(*source)->index];

        if (!cst_engine_decodes(options, *source))
            continue;
        decoder->source = *source;
        decoder->workers = &merge->workers;
        CST_APPEND(merge->inputs[(*source)->buffer->index].decoders, decoder);
    }
    CST_EACH (buffer, rec->buffers) { /* one with no source is still read, for its stats */
        struct cst_buffer_input *input = &merge->inputs[(*buffer)->index];

        input->exhausted = part ? *buffer != part->buffer
                                : !input->decoders.count && (options->cpus.any || options->ids.any);
    }
}

/* About how much of the buffer is to be read. */
static uint64_t bytes_wanted(const struct cst_buffer *buffer,
                             const struct cst_engine_options *options, const struct part *part)
{
    const uint64_t limits[] = { options->head_bytes, options->tail_bytes, options->sample_bytes,
                                part ? part->to - part->from : 0 };
    uint64_t size = cst_buffer_size(buffer);

    for (size_t i = 0; i < CST_LENGTH(limits); i++)
        if (limits[i])
            size = CST_MIN(size, limits[i]);
    return size;
}

/* Returns the size of a window, which does not depend on the number of workers. */
static size_t start_workers(struct cst_merge *merge, struct cst_program *program,
                            const struct cst_engine_options *options, const struct part *part,
                            size_t *depth)
{
    struct cst_workers *workers = &merge->workers;
    size_t buffers = 0, sources = 0;
    uint64_t bytes = 0;

    CST_EACH (buffer, merge->recording->buffers) {
        const struct cst_buffer_input *input = &merge->inputs[(*buffer)->index];

        buffers += !input->exhausted;
        sources += input->decoders.count;
        if (!input->exhausted)
            bytes += bytes_wanted(*buffer, options, part);
    }
    buffers = CST_MAX(buffers, 1U);

    size_t window =
        CST_MAX(CST_MIN(WINDOW_BUDGET / buffers, (size_t)LARGEST_WINDOW), (size_t)SMALLEST_WINDOW);

    *workers = (struct cst_workers){
        .program = program,
        .count = cst_count_workers(options->threads,
                                   options->window_bytes ? UINT32_MAX : 1 + bytes / WORTH_A_THREAD),
        .trust_code = options->trust_code,
        .merging = sources > 1,
        .trace_bytes = bytes,
        .events_per_byte = CST_MAX(EVENT_BUDGET / (window * buffers), 1U),
        .digests_by_group = options->digests_by_group,
        .watch = options->watch,
    };
    cst_verdicts_start(&workers->verdicts, merge->recording);
    cst_workers_start(workers);
    *depth = workers->count == 1 ? 1 : 1 + (workers->count + 1) / buffers;
    return options->window_bytes ? options->window_bytes : window;
}

/* Sets the starts of the buffer's sources, and has `reader` begin at the earliest. */
static int seek_time(struct cst_merge *merge, const struct cst_engine_options *options,
                     struct cst_window_reader *reader, struct cst_source_start *starts,
                     struct cst_error *err)
{
    const struct cst_buffer *buffer = cst_window_reader_buffer(reader);
    size_t count = merge->recording->sources.count;
    uint64_t *offsets = cst_alloc(count, sizeof *offsets), earliest = UINT64_MAX;
    bool *synced = cst_alloc(count, sizeof *synced);
    int result = cst_seek_time(merge->recording, buffer, options, offsets, synced, err);

    CST_EACH (decoder, merge->inputs[buffer->index].decoders) {
        size_t i = (*decoder)->source->index;

        starts[i].offset = offsets[i];
        starts[i].state = cst_first_state(&merge->workers, (*decoder)->source);
        starts[i].state->follower.joins_midway = synced[i] && offsets[i];
        earliest = CST_MIN(earliest, offsets[i]);
    }
    if (earliest && earliest != UINT64_MAX)
        cst_window_reader_limit(reader, earliest, UINT64_MAX);
    free(offsets);
    free(synced);
    return result;
}

static void start_input(struct cst_engine *engine, struct cst_window_reader *reader,
                        const struct cst_source_start *starts, size_t depth)
{
    struct cst_merge *merge = &engine->merge;
    struct cst_buffer_input *input = &merge->inputs[cst_window_reader_buffer(reader)->index];

    engine->bytes += cst_window_reader_size(reader);
    input->next = cst_window_reader_place(reader);
    input->read_ahead = cst_read_ahead_open(&merge->workers, reader, starts, depth);
    CST_EACH (each, input->decoders) {
        struct cst_source_decoder *decoder = *each;
        const struct cst_source_start *start = &starts[decoder->source->index];

        decoder->read_ahead = input->read_ahead;
        decoder->start_offset = start->offset;
        decoder->state = start->state ? cst_source_state_share(start->state)
                                      : cst_first_state(&merge->workers, decoder->source);
    }
}

/* `part` may be NULL. The caller closes the engine, even after a failure. */
static int start(struct cst_engine *engine, struct cst_program *program,
                 const struct cst_engine_options *options, const struct part *part,
                 struct cst_error *err)
{
    struct cst_merge *merge = &engine->merge;
    const struct cst_recording *rec = merge->recording = cst_program_recording(program);
    const struct cst_checkpoint *from = options->from;
    struct cst_source_start *starts = cst_alloc(rec->sources.count, sizeof *starts);
    size_t depth;
    int result = 0;

    choose_sources(merge, options, part);

    size_t window = start_workers(merge, program, options, part, &depth);

    for (size_t i = 0; i < rec->buffers.count && !result; i++) {
        if (merge->inputs[i].exhausted)
            continue;

        struct cst_window_reader *reader =
            cst_window_reader_open(rec, rec->buffers.at[i], options, window);

        if (part)
            cst_window_reader_limit(reader, part->from, part->to);
        else if (from)
            cst_window_reader_resume(reader, &from->buffers[i].window);
        else if (options->from_ticks)
            result = seek_time(merge, options, reader, starts, err);
        start_input(engine, reader, from ? from->starts : starts, depth);
        merge->inputs[i].exhausted = from && from->buffers[i].finished;
    }
    for (size_t i = 0; i < rec->sources.count; i++)
        cst_source_state_release(starts[i].state);
    free(starts);
    return result;
}

/* A sample is fixed by the recording and a place in it, so every decode has the same verdicts. */
static int judge_by_sample(struct cst_engine *engine, uint64_t bytes, const struct part *part,
                           struct cst_error *err)
{
    struct cst_workers *workers = &engine->merge.workers;
    struct cst_engine_options options = { .threads = 1, .sample_bytes = part ? 0 : bytes };
    struct cst_engine *sample = cst_alloc(1, sizeof *sample);
    struct cst_workers *sampler = &sample->merge.workers;
    struct cst_batch batch;
    bool whole = !part;
    int result = start(sample, workers->program, &options, part, err);

    sampler->summarizes = true;
    while (result >= 0 && (result = cst_engine_next(sample, &batch, err)) > 0)
        continue;
    CST_EACH (buffer, engine->merge.recording->buffers)
        whole &= cst_buffer_size(*buffer) <= bytes;
    cst_verdicts_take_sample(&workers->verdicts, &sampler->verdicts,
                             cst_worker(sampler, 0)->cache->entries, whole);
    cst_engine_close(sample);
    return result;
}

/* For an image that the first sample missed. What it cannot read, the decode itself will report. */
static void sample_at(void *user, const struct cst_buffer *buffer, uint64_t offset)
{
    struct part part = { buffer, offset - CST_MIN(offset, (uint64_t)SMALLEST_SAMPLE),
                         offset + SAMPLE };
    struct cst_error ignored;

    judge_by_sample(user, SAMPLE, &part, &ignored);
}

struct cst_engine *cst_engine_open(struct cst_program *program,
                                   const struct cst_engine_options *options, struct cst_error *err)
{
    if (cst_opencsd_check(err) < 0)
        return NULL;

    const struct cst_recording *rec = cst_program_recording(program);
    struct cst_engine *engine = cst_alloc(1, sizeof *engine);
    bool judges = !options->trust_code && !options->sample_bytes && rec->images.count;
    uint64_t share = SAMPLE / CST_MAX(rec->buffers.count, (size_t)1);
    int result = start(engine, program, options, NULL, err);

    for (size_t i = 0; judges && i < rec->sources.count; i++)
        engine->merge.decoders[i].judge = (struct cst_judge){ sample_at, engine };
    if (!result && options->from)
        cst_checkpoint_apply(options->from, &engine->merge);
    else if (!result && judges)
        result = judge_by_sample(engine, CST_MAX(share, SMALLEST_SAMPLE), NULL, err);
    if (!result)
        return engine;
    cst_engine_close(engine);
    return NULL;
}

void cst_engine_close(struct cst_engine *engine)
{
    if (!engine)
        return;

    struct cst_merge *merge = &engine->merge;

    cst_workers_stop(&merge->workers);
    for (size_t i = 0; i < merge->recording->sources.count; i++)
        cst_source_decoder_free(&merge->decoders[i]);
    for (size_t i = 0; i < merge->recording->buffers.count; i++) {
        cst_read_ahead_close(merge->inputs[i].read_ahead);
        free(merge->inputs[i].decoders.at);
    }
    cst_program_report_unread(merge->workers.program);
    cst_workers_free(&merge->workers);
    free(merge->inputs);
    free(merge->decoders);
    free(merge->live.at);
    free(engine);
}

void cst_engine_stop(struct cst_engine *engine)
{
    cst_workers_stop(&engine->merge.workers);
}

void cst_engine_summarize(struct cst_engine *engine)
{
    if (cst_engine_is_between_groups(engine))
        engine->merge.workers.summarizes = true;
}

void cst_engine_digest(struct cst_engine *engine, const struct cst_digester *digester)
{
    if (cst_engine_is_between_groups(engine))
        engine->merge.workers.digester = *digester;
}

int cst_engine_next(struct cst_engine *engine, struct cst_batch *batch, struct cst_error *err)
{
    int result = cst_merge_next(&engine->merge, batch, err);

    if (!result)
        cst_program_report_unread(engine->merge.workers.program);
    return result;
}

bool cst_engine_met_watched(const struct cst_engine *engine)
{
    return engine->merge.met_watched;
}

bool cst_engine_is_between_groups(const struct cst_engine *engine)
{
    return cst_merge_is_between_groups(&engine->merge);
}

struct cst_checkpoint *cst_engine_checkpoint(const struct cst_engine *engine)
{
    return cst_checkpoint_take(&engine->merge);
}

void cst_checkpoint_free(struct cst_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    for (size_t i = 0; i < checkpoint->source_count; i++)
        cst_source_state_release(checkpoint->starts[i].state);
    free(checkpoint->buffers);
    free(checkpoint->starts);
    free(checkpoint->stretches);
    free(checkpoint->images.at);
    free(checkpoint);
}

const struct cst_source_stats *cst_engine_source_stats(const struct cst_engine *engine,
                                                       const struct cst_source *source)
{
    return &engine->merge.decoders[source->index].stats;
}

const struct cst_buffer_stats *cst_engine_buffer_stats(const struct cst_engine *engine,
                                                       const struct cst_buffer *buffer)
{
    return &engine->merge.inputs[buffer->index].stats;
}

unsigned cst_engine_threads(const struct cst_engine *engine)
{
    return engine->merge.workers.count;
}

double cst_engine_progress(const struct cst_engine *engine)
{
    return engine->bytes ? (double)engine->merge.bytes_read / (double)engine->bytes : 1;
}

struct cst_verdict cst_engine_verdict(const struct cst_engine *engine,
                                      const struct cst_image *image)
{
    return engine->merge.workers.verdicts.images[image->index].verdict;
}

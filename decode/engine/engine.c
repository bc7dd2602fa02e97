/* Decides which window to take in and which source to follow next, and merges their events. */
#include "decode/engine/engine.h"

#include "decode/engine/lane.h"
#include "decode/engine/opencsd.h"

enum {
    LARGEST_WINDOW = 128 * 1024,
    SMALLEST_WINDOW = 8 * 1024,
    WINDOW_BUDGET = 1024 * 1024, /* one window of each buffer, in all */
    LARGEST_CHUNK = 32 * 1024,
    WORTH_A_THREAD = 96 * 1024, /* bytes of trace */

    /* A source is followed only with this many later windows in, which hold its neighbours in time.
     */
    WINDOWS_AHEAD = 1,
    /* Trace that has waited for so many windows goes next whatever its time: memory is bounded. */
    WINDOWS_OVERDUE = 4,
};

struct intake {
    struct cst_feed *feed;
    CST_LIST(struct cst_lane *) lanes;
    struct cst_buffer_census census;
    uint64_t windows, sections;
    bool exhausted;
};

struct cst_engine {
    const struct cst_recording *recording;
    struct cst_sites *sites;
    struct cst_workshop workshop;
    unsigned workers;
    struct cst_sandbox *sandboxes;
    struct intake *intakes;           /* by buffer index */
    struct cst_lane *lanes;           /* by source index; one that is not decoded has no source */
    CST_LIST(struct cst_lane *) live; /* those with events ready, or elements to follow */
    uint64_t bytes, bytes_read;
    bool trust_code, scouted, reshuffled;
};

bool cst_engine_decodes(const struct cst_engine_options *options, const struct cst_source *source)
{
    return source->buffer && (!options->cpus.any || cst_set_has(&options->cpus, source->cpu)) &&
           (!options->ids.any || cst_set_has(&options->ids, source->trace_id));
}

static int start_workers(struct cst_engine *engine, struct cst_program *program, bool sandboxed,
                         struct cst_error *err)
{
    engine->sandboxes = cst_alloc(engine->workers, sizeof *engine->sandboxes);
    for (unsigned i = 0; sandboxed && i < engine->workers; i++)
        if (cst_sandbox_start(&engine->sandboxes[i], cst_decode_chunk, program, err) < 0)
            return -1;
    engine->workshop.source_count = engine->recording->sources.count;
    engine->workshop.parsers = cst_alloc(engine->workers * engine->workshop.source_count,
                                         sizeof *engine->workshop.parsers);
    engine->workshop.pool = cst_pool_open(engine->workers);
    return 0;
}

static void stop_workers(struct cst_engine *engine)
{
    cst_pool_close(engine->workshop.pool);
    engine->workshop.pool = NULL;
    for (unsigned i = 0; i < engine->workers; i++)
        cst_sandbox_stop(&engine->sandboxes[i]);
}

/* Nothing here depends on the number of workers but how far they read ahead. */
static void start_decoding(struct cst_engine *engine, const struct cst_engine_options *options,
                           size_t buffers, size_t sources)
{
    const struct cst_recording *rec = engine->recording;
    size_t share = WINDOW_BUDGET / CST_MAX(buffers, (size_t)1);
    size_t window = options->window_bytes
                        ? options->window_bytes
                        : CST_MAX(CST_MIN(share, (size_t)LARGEST_WINDOW), (size_t)SMALLEST_WINDOW);

    CST_EACH (each, rec->buffers) {
        struct intake *intake = &engine->intakes[(*each)->index];

        CST_EACH (lane, intake->lanes) {
            const struct cst_source *source = rec->sources.at[*lane - engine->lanes];

            cst_lane_start(*lane, source, engine->workshop.pool);
            cst_follower_start(&(*lane)->follower, engine->sites, source, options->trust_code,
                               sources > 1);
            (*lane)->chunker =
                (struct cst_chunker){ .source = source,
                                      .sandboxes = engine->sandboxes,
                                      .chunk_bytes = CST_MIN(window, (size_t)LARGEST_CHUNK) };
        }
        if (intake->exhausted)
            continue;

        struct cst_window_reader *reader = cst_window_reader_open(rec, *each, options, window);

        engine->bytes += cst_window_reader_size(reader);
        intake->feed = cst_feed_open(
            &engine->workshop, reader,
            engine->workers == 1 ? 1 : 1 + (engine->workers + 3) / CST_MAX(buffers, (size_t)1));
    }
}

struct cst_engine *cst_engine_open(struct cst_program *program,
                                   const struct cst_engine_options *options, struct cst_error *err)
{
    if (cst_opencsd_check(err) < 0)
        return NULL;

    const struct cst_recording *rec = cst_program_recording(program);
    struct cst_engine *engine = cst_alloc(1, sizeof *engine);
    size_t buffers = 0, sources = 0;
    uint64_t bytes = 0;
    bool sandboxed = false;

    engine->recording = rec;
    engine->trust_code = options->trust_code;
    engine->sites = cst_sites_open(program);
    engine->intakes = cst_alloc(rec->buffers.count, sizeof *engine->intakes);
    engine->lanes = cst_alloc(rec->sources.count, sizeof *engine->lanes);
    CST_EACH (source, rec->sources) {
        if (!cst_engine_decodes(options, *source))
            continue;
        CST_APPEND(engine->intakes[(*source)->buffer->index].lanes,
                   &engine->lanes[(*source)->index]);
        sandboxed |= cst_traits_of(*source).fully_decoded;
        sources++;
    }
    CST_EACH (buffer, rec->buffers) { /* one with no source is still read, for its census */
        struct intake *intake = &engine->intakes[(*buffer)->index];

        intake->exhausted = !intake->lanes.count && (options->cpus.any || options->ids.any);
        buffers += !intake->exhausted;
        bytes += intake->exhausted ? 0 : cst_buffer_size(*buffer);
    }
    engine->workers = cst_count_workers(
        options->threads, options->window_bytes ? UINT32_MAX : 1 + bytes / WORTH_A_THREAD);
    if (start_workers(engine, program, sandboxed, err) < 0) {
        cst_engine_close(engine);
        return NULL;
    }
    start_decoding(engine, options, buffers, sources);
    engine->reshuffled = true;
    return engine;
}

void cst_engine_close(struct cst_engine *engine)
{
    if (!engine)
        return;
    stop_workers(engine);
    for (size_t i = 0; i < engine->recording->buffers.count; i++) {
        cst_feed_close(engine->intakes[i].feed);
        free(engine->intakes[i].lanes.at);
    }
    for (size_t i = 0; i < engine->recording->sources.count; i++)
        cst_lane_free(&engine->lanes[i]);
    for (size_t i = 0; i < engine->workers * engine->workshop.source_count; i++)
        cst_parser_close(engine->workshop.parsers[i]);
    cst_sites_close(engine->sites);
    free(engine->workshop.parsers);
    free(engine->sandboxes);
    free(engine->intakes);
    free(engine->lanes);
    free(engine->live.at);
    free(engine);
}

static void add_census(struct cst_buffer_census *sum, const struct cst_buffer_census *part)
{
    sum->bytes_read += part->bytes_read;
    sum->has_nonzero |= part->has_nonzero;
    for (size_t id = 0; id < CST_TRACE_IDS; id++)
        sum->bytes_by_id[id] += part->bytes_by_id[id];
}

static int take_window(struct cst_engine *engine, struct intake *intake, struct cst_error *err)
{
    const struct cst_buffer *buffer = engine->recording->buffers.at[intake - engine->intakes];
    const struct cst_parsed_window *parsed = cst_feed_next(intake->feed, err);

    if (!parsed)
        return -1;
    CST_EACH (section, parsed->window.sections) {
        struct cst_origin origin = { intake->windows, intake->sections++,
                                     buffer->segments.at[section->segment].made.until };

        for (size_t i = section->first_portion; i < section->first_portion + section->portion_count;
             i++)
            cst_lane_add(&engine->lanes[parsed->window.portions.at[i].source->index], parsed,
                         section, i, origin);
        CST_EACH (lane, intake->lanes)
            if (section->ends && (*lane)->open)
                cst_lane_end(*lane, section, origin);
    }
    add_census(&intake->census, &parsed->window.census);
    engine->bytes_read += parsed->window.census.bytes_read;
    engine->scouted = false;
    engine->reshuffled = true;
    intake->windows++;
    intake->exhausted = parsed->window.last;
    if (!intake->exhausted)
        cst_feed_hand_back(intake->feed);
    return 0;
}

static bool is_live(const struct cst_lane *lane)
{
    return cst_outbox_ready(&lane->follower.box) || cst_lane_parcel(lane);
}

/* Takes windows in until each buffer has something to follow, and lists the live lanes. */
static int replenish(struct cst_engine *engine, struct cst_error *err)
{
    engine->live.count = 0;
    for (size_t i = 0; i < engine->recording->buffers.count; i++) {
        struct intake *intake = &engine->intakes[i];

        for (size_t before = engine->live.count;;) {
            CST_EACH (lane, intake->lanes)
                if (is_live(*lane))
                    CST_APPEND(engine->live, *lane);
            if (engine->live.count > before || intake->exhausted)
                break;
            if (take_window(engine, intake, err) < 0)
                return -1;
        }
    }
    engine->reshuffled = false;
    return 0;
}

/* An image is judged on all the trace that is in, before any of its events go out. */
static void judge_images(struct cst_engine *engine)
{
    size_t count = engine->recording->sources.count;
    const struct cst_image *image;

    if (engine->sites->met_new_image && !engine->scouted) {
        CST_EACH (lane, engine->live)
            cst_follower_scout(&(*lane)->follower, cst_lane_ahead(*lane));
        engine->scouted = true;
    }
    engine->sites->met_new_image = false;
    while ((image = cst_judge_rule(&engine->sites->judge))) {
        cst_sites_forget(engine->sites);
        for (size_t i = 0; i < count; i++)
            cst_follower_abandon(&engine->lanes[i].follower, image);
    }
}

/* Lower goes first. */
struct rank {
    uint64_t order;
    struct cst_origin origin;
    bool overdue;
};

static struct rank rank_of(const struct cst_engine *engine, struct cst_lane *lane)
{
    struct rank rank = { cst_outbox_order(&lane->follower.box), lane->origin, false };

    if (!cst_outbox_ready(&lane->follower.box))
        rank.origin = cst_lane_parcel(lane)->origin;
    rank.overdue =
        engine->intakes[lane->source->buffer->index].windows > rank.origin.window + WINDOWS_OVERDUE;
    return rank;
}

static bool goes_before(const struct rank *a, const struct rank *b, bool same_buffer)
{
    if (a->overdue != b->overdue)
        return a->overdue;
    if (a->order != b->order)
        return a->order < b->order;
    return same_buffer ? a->origin.section < b->origin.section
                       : a->origin.made_until < b->origin.made_until;
}

/* The lane that goes next, and in `limit` the order up to which it may go on. */
static struct cst_lane *choose(const struct cst_engine *engine, uint64_t *limit)
{
    struct cst_lane *best = NULL;
    struct rank best_rank = { .order = UINT64_MAX };

    *limit = UINT64_MAX;
    CST_EACH (lane, engine->live) {
        struct rank rank = rank_of(engine, *lane);

        if (!best ||
            goes_before(&rank, &best_rank, (*lane)->source->buffer == best->source->buffer)) {
            *limit = CST_MIN(*limit, best_rank.order);
            best = *lane;
            best_rank = rank;
        } else {
            *limit = CST_MIN(*limit, rank.order);
        }
    }
    return best;
}

int cst_engine_next(struct cst_engine *engine, struct cst_batch *batch, struct cst_error *err)
{
    for (;;) {
        uint64_t limit;

        if (engine->reshuffled && replenish(engine, err) < 0)
            return -1;

        struct cst_lane *lane = choose(engine, &limit);

        if (!lane) {
            stop_workers(engine);
            return 0;
        }

        struct intake *intake = &engine->intakes[lane->source->buffer->index];
        bool ready = cst_outbox_ready(&lane->follower.box);

        if (ready) {
            batch->source = lane->source;
            cst_outbox_take(&lane->follower.box, limit, batch);
        } else if (!intake->exhausted &&
                   intake->windows <= cst_lane_parcel(lane)->origin.window + WINDOWS_AHEAD) {
            if (take_window(engine, intake, err) < 0)
                return -1;
        } else {
            cst_lane_step(lane);
            if (!engine->trust_code)
                judge_images(engine);
        }
        engine->reshuffled |= !is_live(lane);
        if (ready)
            return 1;
    }
}

const struct cst_source_census *cst_engine_source_census(const struct cst_engine *engine,
                                                         const struct cst_source *source)
{
    return &engine->lanes[source->index].census;
}

const struct cst_buffer_census *cst_engine_buffer_census(const struct cst_engine *engine,
                                                         const struct cst_buffer *buffer)
{
    return &engine->intakes[buffer->index].census;
}

unsigned cst_engine_threads(const struct cst_engine *engine)
{
    return engine->workers;
}

double cst_engine_progress(const struct cst_engine *engine)
{
    return engine->bytes ? (double)engine->bytes_read / (double)engine->bytes : 1;
}

struct cst_verdict cst_engine_verdict(const struct cst_engine *engine,
                                      const struct cst_image *image)
{
    return engine->sites->judge.images[image->index].verdict;
}

#include "tests/unit/support/agreement.h"

#include "decode/engine/follow/path.h"

/* A checkpoint, and how many steps came before it. */
struct stop {
    struct cst_checkpoint *checkpoint;
    uint64_t steps;
};

/* A step is a range, or any other event but a cycle count: those are the same in summaries. */
struct pass {
    CST_LIST(uint64_t) hashes; /* of each event */
    uint64_t steps, batches;
    uint64_t outline; /* a hash of the steps that are no range, each with the sums before it */
    uint64_t instructions, cycles;
    CST_LIST(struct stop) stops;
    bool failed;
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

static uint64_t hash_of(const struct cst_batch *batch, const struct cst_event *event)
{
    const struct cst_context *context = &batch->context;
    uint64_t hash = mix(mix(batch->source->index, event->type), (uintptr_t)context->thread);

    hash =
        mix(mix(mix(hash, (uint64_t)context->tid), (uint64_t)context->level), context->context_id);
    if (event->type == CST_EVENT_RANGE)
        return mix(mix(mix(hash, cst_start_of(event)), cst_end_of(event)), event->code);
    hash = mix(hash, event->value);
    if (event->type == CST_EVENT_CYCLES)
        return hash;
    hash = mix(mix(mix(hash, event->code), event->channel), event->number);
    return mix(mix(hash, event->offset), (uintptr_t)event->mapping);
}

static void note(struct pass *pass, const struct cst_batch *batch, const struct cst_event *event)
{
    if (event->type == CST_EVENT_SUMMARY) {
        pass->steps += event->number;
        pass->instructions += event->instructions;
        return;
    }

    uint64_t hash = hash_of(batch, event);

    CST_APPEND(pass->hashes, hash);
    pass->steps += event->type != CST_EVENT_CYCLES;
    if (event->type == CST_EVENT_RANGE)
        pass->instructions += event->block->count;
    else if (event->type == CST_EVENT_CYCLES)
        pass->cycles += event->value;
    else
        pass->outline = mix(mix(mix(pass->outline, hash), pass->steps), pass->instructions);
}

static void *no_part(void *user, unsigned worker)
{
    (void)worker;
    return user;
}

static size_t unfold(void *part, const struct cst_batch *batch, struct cst_event *events)
{
    (void)part;
    return cst_unfold_batch(batch, events);
}

static bool is_watched(void *user, const struct cst_block *block)
{
    (void)user;
    return block->start % 256 == 0;
}

enum form {
    RANGES,
    SUMMARIES,
    PATHS,
};

/* With `every`, it takes a checkpoint after each so many batches. */
static struct pass run(struct cst_program *program, const struct cst_engine_options *options,
                       enum form form, uint64_t every)
{
    struct pass pass = { 0 };
    struct cst_error err;
    struct cst_engine *engine = cst_engine_open(program, options, &err);
    struct cst_batch batch;
    int more = -1;

    if (engine && form == SUMMARIES)
        cst_engine_summarize(engine);
    if (engine && form == PATHS)
        cst_engine_digest(engine, &(struct cst_digester){
                                      .begin = no_part, .digest = unfold, .takes_paths = true });
    while (engine) {
        if (every && pass.batches >= pass.stops.count * every &&
            (form != PATHS || cst_engine_is_between_groups(engine)))
            CST_APPEND(pass.stops, (struct stop){ cst_engine_checkpoint(engine), pass.steps });
        if ((more = cst_engine_next(engine, &batch, &err)) <= 0)
            break;
        for (size_t i = 0; i < batch.count; i++) {
            note(&pass, &batch, &batch.events[i]);
            pass.failed |= options->watch.has && batch.events[i].type == CST_EVENT_RANGE &&
                           is_watched(NULL, batch.events[i].block) &&
                           !cst_engine_met_watched(engine);
        }
        pass.batches++;
    }
    pass.failed |= more < 0;
    cst_engine_close(engine);
    return pass;
}

static void free_pass(struct pass *pass)
{
    CST_EACH (stop, pass->stops)
        cst_checkpoint_free(stop->checkpoint);
    free(pass->stops.at);
    free(pass->hashes.at);
}

static bool is_tail_of(const struct pass *tail, const struct pass *whole, uint64_t steps_before)
{
    size_t count = tail->hashes.count;

    return !tail->failed && steps_before + tail->steps == whole->steps &&
           count <= whole->hashes.count &&
           (!count || !memcmp(tail->hashes.at, whole->hashes.at + whole->hashes.count - count,
                              count * sizeof *tail->hashes.at));
}

static bool resumes(struct cst_program *program, struct cst_engine_options options,
                    const struct pass *from, const struct pass *whole, enum form form)
{
    unsigned threads = options.threads;
    bool agrees = true;

    CST_EACH (stop, from->stops) {
        options.from = stop->checkpoint;
        options.threads = (stop - from->stops.at) % 2 ? threads : 1;

        struct pass tail = run(program, &options, form, 0);

        agrees &= is_tail_of(&tail, whole, stop->steps);
        free_pass(&tail);
    }
    return agrees;
}

const char *find_disagreement(struct cst_program *program, struct cst_engine_options options,
                              unsigned checkpoints)
{
    struct cst_engine_options alone = options;

    alone.threads = 1;

    struct pass whole = run(program, &alone, RANGES, 0);
    uint64_t every = 1 + whole.batches / checkpoints;
    struct pass threaded = run(program, &options, RANGES, every);
    struct pass summed = run(program, &options, SUMMARIES, every);

    options.watch.has = is_watched;

    struct pass folded = run(program, &options, PATHS, every);
    const char *way = NULL;

    if (whole.failed)
        way = "one thread";
    else if (!is_tail_of(&threaded, &whole, 0) || threaded.cycles != whole.cycles)
        way = "several threads";
    else if (summed.outline != whole.outline || summed.steps != whole.steps ||
             summed.instructions != whole.instructions || summed.cycles != whole.cycles)
        way = "summaries";
    else if (!is_tail_of(&folded, &whole, 0))
        way = "paths";
    else if (!resumes(program, options, &threaded, &whole, PATHS))
        way = "a checkpoint";
    else if (!resumes(program, options, &summed, &whole, RANGES))
        way = "a checkpoint among summaries";
    else if (!resumes(program, options, &folded, &whole, RANGES))
        way = "a checkpoint among paths";
    free_pass(&whole);
    free_pass(&threaded);
    free_pass(&summed);
    free_pass(&folded);
    return way;
}

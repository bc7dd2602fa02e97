#include "decode/open/trial.h"

#include "common/search.h"

enum {
    MOST_TARGETS = 1 << 20,
    TRIAL_MARGIN = 256 << 10, /* bytes of trace past the last target that a trial must reach */
    STACK_DEPTH = 64,
};

/* The trace alone, with no code and no threads. */
static struct cst_recording *bare_copy(const struct cst_recording *rec)
{
    struct cst_recording *bare = cst_recording_new(rec->path, rec->format);

    CST_EACH (buffer, rec->buffers) {
        struct cst_buffer *copy = cst_add_buffer(bare, (*buffer)->name, (*buffer)->framing);

        CST_EACH (segment, (*buffer)->segments)
            CST_APPEND(copy->segments, *segment);
    }
    CST_EACH (source, rec->sources) {
        struct cst_source *copy = cst_add_source(bare, NULL, (*source)->protocol, NULL);

        *copy = **source;
        copy->buffer = bare->buffers.at[(*source)->buffer->index];
        copy->dumps = NULL;
    }
    return bare;
}

typedef void batch_reader(void *context, const struct cst_batch *batch);

/* Frees `bare`. `candidates` has an entry for each of its images, which gets the verdict. */
static int decode(const struct cst_trace_sample *sample, struct cst_recording *bare,
                  uint64_t head_bytes, batch_reader *read_batch, void *context,
                  struct cst_candidate_base **candidates, struct cst_error *err)
{
    struct cst_engine_options options = { .threads = sample->options.threads,
                                          .head_bytes = head_bytes };
    struct cst_program *program = cst_program_open(bare);
    struct cst_engine *engine = cst_engine_open(program, &options, err);
    struct cst_batch batch;
    int result = -1;

    if (engine &&
        !bare->images.count) /* no range can come, and each cycle count would be an event */
        cst_engine_summarize(engine);
    while (engine && (result = cst_engine_next(engine, &batch, err)) > 0)
        read_batch(context, &batch);
    for (size_t i = 0; result == 0 && candidates && i < bare->images.count; i++)
        candidates[i]->verdict = cst_engine_verdict(engine, bare->images.at[i]);
    cst_engine_close(engine);
    cst_program_close(program);
    cst_recording_free(bare);
    return result;
}

/* ---- Targets ---- */

struct gathering {
    struct cst_trace_sample *sample;
    struct cst_table seen;
};

static void gather_targets(void *context, const struct cst_batch *batch)
{
    struct gathering *state = context;

    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++)
        if (event->type == CST_EVENT_GAP && event->code == CST_GAP_NO_CODE &&
            event->channel & CST_GAP_HAS_ADDRESS && state->seen.used < MOST_TARGETS &&
            !cst_table_get(&state->seen, event->address, 0)) {
            cst_table_put(&state->seen, event->address, 0, state);
            CST_APPEND(state->sample->targets,
                       (struct cst_trial_target){ event->address, event->offset });
        }
}

static int compare_targets(const void *a, const void *b)
{
    const struct cst_trial_target *x = a, *y = b;

    return CST_COMPARE(x->address, y->address);
}

int cst_find_targets(struct cst_trace_sample *sample, struct cst_error *err)
{
    struct gathering state = { .sample = sample };

    sample->targets.count = 0;

    int result = decode(sample, bare_copy(sample->rec), sample->head_bytes, gather_targets, &state,
                        NULL, err);

    cst_table_free(&state.seen);
    CST_SORT(sample->targets, compare_targets);
    return result;
}

size_t cst_targets_below(const struct cst_trace_sample *sample, uint64_t address)
{
    return CST_COUNT_LEADING(sample->targets.count, i, sample->targets.at[i].address < address);
}

/* ---- Trials ---- */

/* What is remembered of an address. */
enum mark {
    CALLED_FROM, /* it follows a call that ran */
    RETURNED_TO,
    STRAYED_FROM,
};

/* One source's calls since the last break in its path. */
struct path {
    struct cst_event last; /* a range; with no block after a break */
    uint64_t stack[STACK_DEPTH];
    unsigned top, depth;
};

struct trial {
    const struct cst_trace_sample *sample;
    CST_LIST(struct cst_candidate_base *) candidates; /* by image index */
    struct path *paths;                               /* by source index */
    struct cst_table marks;
};

/* Returns true if the mark is new. */
static bool mark(struct trial *trial, uint64_t address, enum mark what)
{
    if (cst_table_get(&trial->marks, address, what))
        return false;
    cst_table_put(&trial->marks, address, what, trial);
    return true;
}

static struct cst_candidate_base *owner(const struct trial *trial, const struct cst_block *block)
{
    return trial->candidates.at[block->mapping->image->index];
}

static bool is_target(const struct cst_trace_sample *sample, uint64_t address)
{
    size_t i = cst_targets_below(sample, address);

    return i < sample->targets.count && sample->targets.at[i].address == address;
}

/* The path goes on at `address`. A return that left the known code shows there, too. */
static void check_return(struct trial *trial, struct path *path, uint64_t address)
{
    const struct cst_block *last = path->last.block;

    if (!last || last->ending != CST_ENDS_RETURN || !path->last.code || !path->depth)
        return;
    path->depth--;
    if (path->stack[--path->top % STACK_DEPTH] == address)
        return;
    owner(trial, last)->strays += mark(trial, cst_end_of(&path->last), STRAYED_FROM);
    path->depth = 0;
}

static void follow_range(struct trial *trial, struct path *path, const struct cst_event *event)
{
    const struct cst_block *block = event->block, *last = path->last.block;
    uint64_t start = cst_start_of(event);

    check_return(trial, path, start);
    /* With the return stack on, a return that the trace gives no address for proves nothing. */
    if ((!last || (last->ending >= CST_ENDS_INDIRECT_JUMP && path->last.code)) &&
        cst_table_get(&trial->marks, start, CALLED_FROM) && mark(trial, start, RETURNED_TO))
        owner(trial, block)->returns += is_target(trial->sample, start);
    if (event->code &&
        (block->ending == CST_ENDS_CALL || block->ending == CST_ENDS_INDIRECT_CALL)) {
        mark(trial, cst_end_of(event), CALLED_FROM);
        path->stack[path->top++ % STACK_DEPTH] = cst_end_of(event);
        path->depth = CST_MIN(path->depth + 1, STACK_DEPTH);
    }
    path->last = *event;
}

static void follow_calls(void *context, const struct cst_batch *batch)
{
    struct trial *trial = context;
    struct path *path = &trial->paths[batch->source->index];

    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        if (event->type == CST_EVENT_RANGE) {
            follow_range(trial, path, event);
        } else if (event->type == CST_EVENT_GAP || event->type == CST_EVENT_EXCEPTION ||
                   event->type == CST_EVENT_CONTEXT) {
            if (event->type == CST_EVENT_GAP && event->code == CST_GAP_NO_CODE &&
                event->channel & CST_GAP_HAS_ADDRESS)
                check_return(trial, path, event->address);
            path->last.block = NULL;
            path->depth = 0;
        }
    }
}

/* How much of the trace it takes to meet enough of the candidate's targets. */
static uint64_t bytes_needed(const struct cst_trace_sample *sample,
                             const struct cst_candidate_base *candidate)
{
    enum {
        ENOUGH_TARGETS = 1000
    };
    size_t first = cst_targets_below(sample, candidate->start);
    size_t count = (size_t)candidate->targets;

    if (!count)
        return sample->head_bytes;

    uint64_t *offsets = cst_alloc(count, sizeof *offsets);

    for (size_t i = 0; i < count; i++)
        offsets[i] = sample->targets.at[first + i].offset;
    qsort(offsets, count, sizeof *offsets, cst_compare_numbers);

    uint64_t needed = offsets[CST_MIN(count, ENOUGH_TARGETS) - 1] + TRIAL_MARGIN;

    free(offsets);
    return CST_MIN(needed, sample->head_bytes);
}

static bool has_room(const struct trial *trial, const struct cst_candidate_base *candidate)
{
    CST_EACH (other, trial->candidates)
        if (cst_bases_overlap(*other, candidate))
            return false;
    return true;
}

/* Returns 0 if none was left to try, 1, or -1. */
static int try_some(const struct cst_trace_sample *sample, struct cst_candidate_bases *candidates,
                    struct cst_error *err)
{
    struct trial trial = { .sample = sample };
    struct cst_recording *bare = bare_copy(sample->rec);
    uint64_t head_bytes = 0;

    CST_EACH (candidate, candidates->list) {
        if (candidate->tried || !has_room(&trial, candidate))
            continue;
        candidate->tried = true;
        candidate->returns = candidate->strays = 0;
        candidate->targets =
            cst_targets_below(sample, candidate->end) - cst_targets_below(sample, candidate->start);
        CST_APPEND(trial.candidates, candidate);
        cst_elf_map(candidate->offer->elf, candidate->bias, bare->supplied,
                    cst_add_image(bare, candidate->offer->path, candidate->offer->path));

        uint64_t needed = bytes_needed(sample, candidate);

        head_bytes = CST_MAX(head_bytes, needed);
    }
    if (!trial.candidates.count) {
        cst_recording_free(bare);
        return 0;
    }
    trial.paths = cst_alloc(bare->sources.count, sizeof *trial.paths);

    int result = decode(sample, bare, head_bytes, follow_calls, &trial, trial.candidates.at, err);

    cst_table_free(&trial.marks);
    free(trial.paths);
    free(trial.candidates.at);
    return result < 0 ? -1 : 1;
}

int cst_try_bases(const struct cst_trace_sample *sample, struct cst_candidate_bases *candidates,
                  struct cst_error *err)
{
    int result;

    while ((result = try_some(sample, candidates, err)) > 0)
        ;
    return result;
}

#include "decode/flow/raw/return_stack.h"

#include "decode/flow/raw/settings.h"

enum {
    FIRST_SAMPLE = 32 * 1024,
    LAST_SAMPLE = 2 * 1024 * 1024,
    GROWTH = 8,
    CONVINCING = 8, /* returns */
};

/* A return stack of any depth holds the latest call, so the return from a leaf is the test. */
struct leaves {
    uint64_t call_end; /* of the latest call, if nothing has returned since; else 0 */
    bool returning;
    uint64_t followed; /* returns that were followed to the place after their call */
};

static void count_leaves(struct leaves *leaves, const struct cst_batch *batch)
{
    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        if (event->type == CST_EVENT_GAP || event->type == CST_EVENT_EXCEPTION)
            *leaves = (struct leaves){ .followed = leaves->followed };
        if (event->type != CST_EVENT_RANGE)
            continue;

        const struct cst_block *block = event->block;

        if (leaves->returning)
            *leaves = (struct leaves){ .followed =
                                           leaves->followed + (block->start == leaves->call_end) };
        if (!event->code)
            continue;
        if (block->ending == CST_ENDS_CALL || block->ending == CST_ENDS_INDIRECT_CALL)
            leaves->call_end = block->end;
        leaves->returning = block->ending == CST_ENDS_RETURN && leaves->call_end;
    }
}

/* With the stack off, a trace that needs it would have its code set aside, so that is trusted. */
static int decode_sample(struct cst_recording *rec, struct cst_engine_options options, bool on,
                         struct leaves *by_source, struct cst_error *err)
{
    struct cst_source *saved = cst_alloc(rec->sources.count, sizeof *saved);
    struct cst_batch batch;
    int more = -1;

    CST_EACH (source, rec->sources) {
        saved[(*source)->index] = **source;
        by_source[(*source)->index] = (struct leaves){ 0 };
        cst_switch_option(*source, CST_OPTION_RETURN_STACK, on);
    }
    options.trust_code = !on;

    struct cst_program *program = cst_program_open(rec);
    struct cst_engine *engine = cst_engine_open(program, &options, err);

    while (engine && (more = cst_engine_next(engine, &batch, err)) > 0)
        count_leaves(&by_source[batch.source->index], &batch);
    cst_engine_close(engine);
    cst_program_close(program);
    CST_EACH (source, rec->sources)
        **source = saved[(*source)->index];
    free(saved);
    return more;
}

static enum cst_answer answer_of(uint64_t followed_when_on, uint64_t followed_when_off)
{
    if (followed_when_on > 2 * followed_when_off)
        return CST_YES;
    return followed_when_off ? CST_NO : CST_UNKNOWN;
}

static bool has_code(const struct cst_recording *rec)
{
    CST_EACH (image, rec->images)
        if ((*image)->path)
            return true;
    return false;
}

int cst_find_return_stacks(struct cst_recording *rec, const struct cst_engine_options *options,
                           enum cst_answer *answers, struct cst_error *err)
{
    size_t count = rec->sources.count;
    struct leaves *on = cst_alloc(2 * count, sizeof *on), *off = on + count;
    struct cst_engine_options sample = { .threads = 1, .cpus = options->cpus, .ids = options->ids };
    uint64_t largest = 0, evidence = 0;
    int result = 0;

    CST_EACH (buffer, rec->buffers)
        largest = CST_MAX(largest, cst_buffer_size(*buffer));
    for (sample.head_bytes = FIRST_SAMPLE; has_code(rec); sample.head_bytes *= GROWTH) {
        if ((result = decode_sample(rec, sample, true, on, err)) < 0 ||
            (result = decode_sample(rec, sample, false, off, err)) < 0)
            break;
        for (size_t i = 0; i < count; i++)
            evidence = CST_MAX(evidence, CST_MAX(on[i].followed, off[i].followed));
        if (evidence >= CONVINCING || sample.head_bytes >= CST_MIN(largest, (uint64_t)LAST_SAMPLE))
            break;
    }
    for (size_t i = 0; i < count; i++)
        answers[i] = answer_of(on[i].followed, off[i].followed);
    free(on);
    return result;
}

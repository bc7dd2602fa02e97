#include "decode/analysis/stacks/leg_steps.h"

struct cst_step_lister *cst_lister_open(struct cst_step_reader *reader, pthread_mutex_t *lock,
                                        size_t frames)
{
    if (!reader)
        return NULL;

    struct cst_step_lister *lister = cst_alloc(1, sizeof *lister + frames * sizeof *lister->frames);

    lister->reader = reader;
    lister->lock = lock;
    return lister;
}

void cst_lister_close(struct cst_step_lister *lister)
{
    if (!lister)
        return;
    free(lister->blocks.at);
    free(lister->routines.at);
    free(lister->strides.at);
    free(lister->steps.at);
    free(lister->entries.at);
    free(lister);
}

/* ---- Asking the reader ---- */

static __attribute__((noinline)) void ask_of_block(struct cst_step_lister *lister,
                                                   const struct cst_block *block)
{
    pthread_mutex_lock(lister->lock);
    *CST_SLOT(lister->blocks, block->id) = lister->reader->block(lister->reader, block);
    pthread_mutex_unlock(lister->lock);
}

/* Valid until the next call. */
static inline struct cst_block_steps *steps_of(struct cst_step_lister *lister,
                                               const struct cst_block *block)
{
    if (block->id >= lister->blocks.count || !lister->blocks.at[block->id].known)
        ask_of_block(lister, block);
    return &lister->blocks.at[block->id];
}

void cst_lister_ask_of_routine(struct cst_step_lister *lister, const struct cst_routine *routine)
{
    pthread_mutex_lock(lister->lock);
    *CST_SLOT(lister->routines, routine->id) = lister->reader->routine(lister->reader, routine);
    pthread_mutex_unlock(lister->lock);
}

void cst_lister_learn(struct cst_step_lister *lister, size_t stride, const struct cst_event *ranges,
                      size_t count)
{
    pthread_mutex_lock(lister->lock);
    *CST_SLOT(lister->strides, stride) = lister->reader->stride(lister->reader, ranges, count);
    pthread_mutex_unlock(lister->lock);
}

/* ---- Listing ---- */

void cst_lister_start(struct cst_step_lister *lister, const struct cst_event *range)
{
    const struct cst_block_steps *own = steps_of(lister, range->block);

    lister->stub = NULL;
    lister->left_out = 0;
    lister->jumped = own->jumps && range->code;
    lister->is_unusual = false;
    lister->top = lister->frames;
    *lister->top = (struct cst_lister_frame){ .family = own->family };
}

void cst_list_arrival(struct cst_step_lister *lister, const struct cst_block *block, uint64_t now)
{
    struct cst_block_steps *own = steps_of(lister, block);

    if (!own->arrival) {
        pthread_mutex_lock(lister->lock);
        own->arrival = lister->reader->arrival(lister->reader, block);
        pthread_mutex_unlock(lister->lock);
    }
    if (own->arrival)
        CST_APPEND(lister->steps, (struct cst_taken_step){ own->arrival, (uint32_t)now });
}

void cst_list_ranges(struct cst_step_lister *lister, const struct cst_event *range,
                     const struct cst_event *end, uint64_t now)
{
    if (lister->left_out)
        return;
    if (lister->jumped)
        cst_list_arrival(lister, range->block, now);

    struct cst_taken_step *out =
        CST_RESERVE(lister->steps, lister->steps.count + (size_t)(end - range)) +
        lister->steps.count;

    const struct cst_block_steps *own;

    do {
        own = steps_of(lister, range->block);
        now += range->block->count;

        uint32_t index = own->ending[range->code];

        *out = (struct cst_taken_step){ index, (uint32_t)now };
        out += index != 0;
    } while (++range < end);
    lister->steps.count = (size_t)(out - lister->steps.at);
    lister->jumped = own->jumps & end[-1].code;
}

void cst_lister_begin_span(struct cst_step_lister *lister, struct cst_arena *memory,
                           struct cst_leg *leg, struct cst_event *summary)
{
    lister->span = cst_arena_take(memory, sizeof *lister->span);
    lister->span->begins_leg = !leg->steps;
    if (!leg->steps) {
        leg->steps = lister->first_span = lister->span;
    } else {
        summary->code = CST_RESUMES_STEPS;
        summary->digest = lister->span;
    }
}

void cst_lister_pause(struct cst_step_lister *lister, struct cst_arena *memory)
{
    struct cst_step_span *span = lister->span;

    if (!span)
        return;
    span->count = (uint32_t)lister->steps.count;
    span->entry_count = (uint32_t)lister->entries.count;
    span->entries =
        cst_arena_copy(memory, lister->entries.at, span->entry_count * sizeof *span->entries);
    span->at = cst_arena_copy(memory, lister->steps.at, span->count * sizeof *span->at);
    span->jumped = lister->jumped;
    span->is_unusual = lister->is_unusual;
    lister->first_span->open_frames = (uint32_t)(lister->top - lister->frames);
    lister->first_span->left_out = lister->left_out;
    lister->steps.count = lister->entries.count = 0;
    lister->span = NULL;
}

/* ---- Joining ---- */

void cst_join_span(struct cst_stack *stack, const struct cst_event *summary)
{
    struct cst_stack_shared *shared = stack->shared;
    struct cst_step_span *span = summary->code == CST_BEGINS_LEG
                                     ? ((const struct cst_leg *)summary->digest)->steps
                                     : (struct cst_step_span *)summary->digest;
    uint64_t *begun = CST_RESERVE(shared->calls, shared->routines->list.count);

    shared->calls.count = shared->routines->list.count;
    span->start = stack->spent.instructions - stack->joining.now;
    /* The frames that it leaves open were counted as they were pushed, which was too soon. */
    for (size_t i = 0; span->begins_leg && i < span->open_frames; i++)
        begun[(cst_top_of(stack) - i)->routine->id] -= (cst_top_of(stack) - i)->number != 0;
    for (uint32_t i = 0; i < span->entry_count; i++) {
        struct cst_listed_entry entry = span->entries[i];
        uint64_t number =
            entry.routine == CST_NO_NUMBER || shared->unnumbered ? 0 : ++begun[entry.routine];

        if (entry.step != CST_NO_STEP)
            span->at[entry.step].amount =
                (uint32_t)((number > UINT32_MAX ? 0 : number) - span->start);
    }
    shared->step_reader->take(shared->step_reader, stack, span);
}

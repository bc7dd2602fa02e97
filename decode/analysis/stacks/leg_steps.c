#include "decode/analysis/stacks/leg_steps.h"

struct cst_leg_steps {
    struct cst_taken_step *steps;
    const struct cst_listed_entry *entries;
    const struct cst_lister_frame *frames;
    bool is_unusual;
};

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

/* Valid until the next call. */
static inline struct cst_block_steps *steps_of(struct cst_step_lister *lister,
                                               const struct cst_block *block)
{
    struct cst_block_steps *own = CST_SLOT(lister->blocks, block->id);

    if (!own->known) {
        pthread_mutex_lock(lister->lock);
        *own = lister->reader->block(lister->reader, block);
        pthread_mutex_unlock(lister->lock);
    }
    return own;
}

void cst_lister_ask_of_routine(struct cst_step_lister *lister, const struct cst_routine *routine)
{
    pthread_mutex_lock(lister->lock);
    *CST_SLOT(lister->routines, routine->id) = lister->reader->routine(lister->reader, routine);
    pthread_mutex_unlock(lister->lock);
}

bool cst_lister_learn(struct cst_step_lister *lister, size_t stride, const struct cst_event *range,
                      unsigned instructions)
{
    const struct cst_block_steps *own = steps_of(lister, range->block);
    struct cst_stride_steps *steps = CST_SLOT(lister->strides, stride);

    if (!instructions)
        steps->count = 0;
    if (own->ending[range->code])
        steps->at[steps->count++] =
            (struct cst_taken_step){ own->ending[range->code], instructions + range->block->count };
    steps->jumps = own->jumps && range->code;
    return steps->count < CST_STRIDE_STEPS;
}

/* ---- Listing ---- */

void cst_lister_start(struct cst_step_lister *lister, const struct cst_event *range)
{
    const struct cst_block_steps *own = steps_of(lister, range->block);

    lister->steps.count = lister->entries.count = 0;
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

    for (; range < end; range++) {
        now += range->block->count;
        *out = (struct cst_taken_step){ steps_of(lister, range->block)->ending[range->code],
                                        (uint32_t)now };
        out += out->index != 0;
    }
    lister->steps.count = (size_t)(out - lister->steps.at);
    lister->jumped = steps_of(lister, end[-1].block)->jumps && end[-1].code;
}

const struct cst_leg_steps *cst_lister_finish(struct cst_step_lister *lister,
                                              struct cst_arena *memory)
{
    struct cst_leg_steps *own = cst_arena_take(memory, sizeof *own);
    size_t frames = (size_t)(lister->top - lister->frames + 1);

    cst_lister_end_span(lister);
    own->frames = cst_arena_copy(memory, lister->frames, frames * sizeof *own->frames);
    own->entries =
        cst_arena_copy(memory, lister->entries.at, lister->entries.count * sizeof *own->entries);
    own->steps = cst_arena_copy(memory, lister->steps.at, lister->steps.count * sizeof *own->steps);
    own->is_unusual = lister->is_unusual;
    return own;
}

/* ---- Joining ---- */

void cst_join_steps(struct cst_stack *stack)
{
    const struct cst_leg_steps *own = stack->joining.leg->steps;
    const struct cst_lister_frame *listed = &own->frames[stack->joining.turns];
    struct cst_stack_shared *shared = stack->shared;
    uint32_t earlier = (uint32_t)(stack->spent.instructions - stack->joining.now);

    for (uint32_t i = listed->first_entry; i < listed->end_entry; i++) {
        struct cst_listed_entry entry = own->entries[i];
        uint64_t number = entry.routine == CST_NO_NUMBER || shared->unnumbered
                              ? 0
                              : ++*CST_SLOT(shared->calls, entry.routine);

        if (entry.step != CST_NO_STEP)
            own->steps[entry.step].amount = (number > UINT32_MAX ? 0 : (uint32_t)number) - earlier;
    }
    if (!stack->joining.selected)
        return;
    cst_stack_spend(stack, (struct cst_cost){ 0 }, true); /* announces the frame */
    shared->step_reader->take(shared->step_reader, stack,
                              (struct cst_step_span){
                                  .at = own->steps ? own->steps + listed->first_step : NULL,
                                  .count = listed->end_step - listed->first_step,
                                  .earlier = earlier,
                                  .stub = listed->stub,
                                  .jumped = listed->jumped,
                                  .is_unusual = own->is_unusual,
                              });
}

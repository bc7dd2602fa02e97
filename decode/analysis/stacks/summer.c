#include "decode/analysis/stacks/summer.h"

static uint32_t add_sum(struct cst_summer *worker, const struct cst_routine *routine)
{
    struct cst_call_sum sum = { .routine = routine,
                                .caller = worker->top->sum,
                                .depth = (uint16_t)(worker->top - worker->frames + 1) };

    for (const struct cst_leg_frame *frame = worker->top; frame > worker->frames && !sum.recursive;
         frame--)
        sum.recursive = frame->entry.routine == routine;
    CST_APPEND(worker->sums, sum);
    return (uint32_t)worker->sums.count - 1;
}

uint32_t cst_leg_sum_of(struct cst_summer *worker, const struct cst_routine *routine)
{
    uint32_t caller = worker->top->sum;
    uint64_t hash = ((uintptr_t)routine + caller * 0x10001ULL) * 0x9e3779b97f4a7c15ULL;
    uint32_t *index = &worker->recent_sums[hash >> (64 - CST_SUM_HASH_BITS)];

    if (!cst_leg_is_sum_of(worker, *index, routine))
        *index = add_sum(worker, routine);
    return *index;
}

/* `known` is the top frame until this turn, and has made the `calls` from `first` up to `end`. */
static struct cst_turn *add_turn(struct cst_summer *worker, enum cst_turn_kind kind, uint64_t at,
                                 size_t first, size_t end)
{
    struct cst_turn *turn = cst_arena_take(worker->memory, sizeof *turn);
    struct cst_leg_frame *frame = worker->known;

    turn->next = NULL;
    turn->calls = cst_arena_copy(worker->memory, worker->calls.at + first,
                                 (end - first) * sizeof *turn->calls);
    turn->call_count = (uint32_t)(end - first);
    turn->kind = (uint8_t)kind;
    turn->is_summed = kind == CST_TURN_RETURN;
    turn->at = at;
    turn->callees = frame->callees - frame->known_callees;
    frame->known_callees = frame->callees;
    *(worker->last_turn ? &worker->last_turn->next : &worker->leg->turns) = turn;
    return worker->last_turn = turn;
}

void cst_leg_add_turns(struct cst_summer *worker, enum cst_turn_kind last)
{
    size_t first = 0;

    for (; worker->known < worker->top; worker->known++) {
        struct cst_leg_frame *frame = worker->known + 1;
        size_t end = worker->keeps_calls ? frame->call : 0;

        frame->turn = add_turn(worker, CST_TURN_CALL, frame->start, first, end);
        frame->turn->entry = frame->entry;
        frame->known_callees = 0;
        first = end + worker->keeps_calls;
    }
    add_turn(worker, last, worker->instructions, first, worker->calls.count);
    worker->calls.count = 0;
}

void cst_leg_add_return(struct cst_summer *worker, uint64_t now)
{
    const struct cst_leg_frame *frame = worker->top;

    add_turn(worker, CST_TURN_RETURN, now, 0, worker->calls.count);
    frame->turn->is_summed = true;
    worker->calls.count = 0;
    (--worker->known)->known_callees += now - frame->start;
}

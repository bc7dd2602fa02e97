#include "decode/analysis/stacks/joining.h"

#include "decode/analysis/stacks/call_order.h"
#include "decode/analysis/stacks/ranges.h"

enum {
    LINE_BYTES = 64,
    LINES_AHEAD = 8,
};

static void spend_until(struct cst_stack *stack, uint64_t then)
{
    struct cst_joining *joining = &stack->joining;
    struct cst_cost cost = { then - joining->now, 0 };

    if (stack->cycle_map && cost.instructions)
        cost.cycles = cst_cycles_from(stack->cycle_map, joining->leg->place + joining->now,
                                      cost.instructions);
    cst_stack_spend(stack, cost, joining->selected);
    joining->now = then;
}

/* ---- Listed calls ---- */

static void give_numbers(struct cst_stack_shared *shared, const struct cst_turn *turn)
{
    uint64_t *begun = CST_RESERVE(shared->calls, shared->routines->list.count);
    bool numbered = !shared->unnumbered;

    shared->calls.count = shared->routines->list.count;
    for (struct cst_leg_call *call = turn->calls, *end = call + turn->call_count; call < end;
         call++) {
        __builtin_prefetch((const char *)call + LINES_AHEAD * LINE_BYTES, 1);
        call->number = call->entered && numbered ? ++begun[call->routine] : 0;
    }
}

/* Sets the shared `call_cycles`. Returns those of the calls that the top frame made itself. */
static uint64_t estimate_cycles(struct cst_stack *stack, const struct cst_turn *turn)
{
    uint64_t *cycles = CST_RESERVE(stack->shared->call_cycles, turn->call_count);
    const struct cst_mapped_count *at_start = stack->cycle_map->reached;
    uint64_t place = stack->joining.leg->place, sum = 0;

    for (size_t i = 0; i < turn->call_count; i++) {
        const struct cst_leg_call *call = &turn->calls[i];
        uint64_t before = cst_cycles_up_to(&at_start, place + call->start);
        const struct cst_mapped_count *at_end = at_start;

        cycles[i] = cst_cycles_up_to(&at_end, place + call->end) - before;
        sum += call->depth == turn->calls->depth ? cycles[i] : 0;
    }
    return sum;
}

/* Pushes and pops each call, for the observers that asked. */
static void replay(struct cst_stack *stack, const struct cst_turn *turn)
{
    const struct cst_leg_call *end = turn->calls + turn->call_count;
    struct cst_call_order order;

    /* Pushing them numbers them again. */
    for (const struct cst_leg_call *call = turn->calls; call < end; call++)
        stack->shared->calls.at[call->routine] -= call->number != 0;
    stack->last.block = NULL;
    cst_order_calls(&order, turn->calls, turn->call_count);
    for (const struct cst_leg_call *call; (call = cst_next_in_order(&order));) {
        if (order.begins) {
            spend_until(stack, call->start);
            cst_stack_push(stack, cst_routine_called(stack->shared, call), call->origin,
                           CST_NO_ADDRESS, call->entered)
                ->indirect = call->indirect;
        } else {
            spend_until(stack, call->end);
            cst_stack_cut(stack, stack->frames.count - 1, true);
        }
    }
}

static void pass_calls_on(struct cst_stack *stack, const struct cst_turn *turn)
{
    struct cst_stack_shared *shared = stack->shared;
    uint64_t cycles = stack->cycle_map ? estimate_cycles(stack, turn) : 0;
    struct cst_listed_calls calls = { .at = turn->calls,
                                      .cycles = shared->call_cycles.at,
                                      .count = turn->call_count,
                                      .until = turn->at,
                                      .shift = cst_position_of(stack) - stack->joining.now };

    shared->asking.count = 0;
    CST_EACH (observer, shared->listers)
        if (!(*observer)->take_calls(*observer, stack, &calls))
            CST_APPEND(shared->asking, *observer);
    if (shared->asking.count) {
        shared->told = shared->asking;
        replay(stack, turn);
    } else {
        cst_top_of(stack)->callees.instructions += turn->callees;
        cst_top_of(stack)->callees.cycles += cycles;
    }
}

/* ---- Turns ---- */

static void run_up_to(struct cst_stack *stack, const struct cst_turn *turn)
{
    if (turn->call_count)
        give_numbers(stack->shared, turn);
    if (stack->joining.selected && turn->call_count)
        pass_calls_on(stack, turn);
    else if (stack->joining.selected)
        cst_top_of(stack)->callees.instructions += turn->callees;
    spend_until(stack, turn->at);
}

static void take_turn(struct cst_stack *stack, const struct cst_turn *turn)
{
    struct cst_stack_shared *shared = stack->shared;
    const struct cst_leg_entry *entry = &turn->entry;

    run_up_to(stack, turn);
    shared->told = turn->is_summed ? shared->listers : shared->observers;
    if (turn->kind == CST_TURN_CALL) {
        stack->last = entry->from;
        cst_stack_push(stack, entry->routine, entry->origin, entry->return_address, entry->entered);
        spend_until(stack, turn->at); /* announces it */
    } else if (turn->kind == CST_TURN_RETURN) {
        cst_stack_cut(stack, stack->frames.count - 1, true);
    }
    shared->told = shared->observers;
}

void cst_resume_leg(struct cst_stack *stack)
{
    struct cst_joining *joining = &stack->joining;
    const struct cst_turn *turn;

    if (!joining->leg)
        return;
    /* What a worker wrote is still in its core's cache, and lies in the order that it is read. */
    for (size_t line = 0; line < LINES_AHEAD; line++)
        __builtin_prefetch((const char *)joining->next + line * LINE_BYTES);
    do {
        turn = joining->next;
        joining->next = turn->next;
        take_turn(stack, turn);
    } while (turn->kind < CST_TURN_PAUSE);
    if (turn->kind == CST_TURN_END) {
        cst_depart(stack, &joining->leg->last);
        joining->leg = NULL;
    }
}

void cst_join_leg(struct cst_stack *stack, const struct cst_leg *leg, bool selected)
{
    if (selected && leg->sum_count > 1)
        CST_TELL_OBSERVERS(stack, sum, leg->sums, leg->sum_count);
    if (leg->restores_sp)
        cst_top_of(stack)->doubts &= (uint8_t)~CST_REPLACED_SP;
    stack->joining = (struct cst_joining){ leg, leg->turns, 0, selected };
    cst_resume_leg(stack);
}

#include "decode/analysis/stacks/costs.h"

/* A routine's part in one stack. */
struct cst_share {
    size_t active;          /* frames */
    uint64_t root;          /* the serial of the stack's outermost frame, when it last ended */
    struct cst_cost rooted; /* what it has been credited with under that frame */
    uint64_t
        credited_until; /* the position at which the last listed call that was credited ended */
};

static void add(struct cst_cost *sum, struct cst_cost plus, struct cst_cost minus)
{
    sum->instructions += plus.instructions - minus.instructions;
    sum->cycles += plus.cycles - minus.cycles;
}

/* Its `share` is that of `stack`. */
static inline struct cst_routine_cost *cost_of(struct cst_observer *observer,
                                               const struct cst_stack *stack,
                                               const struct cst_routine *routine)
{
    struct cst_costs *costs = (struct cst_costs *)observer;
    struct cst_routine_cost *cost = CST_SLOT(costs->routines, routine->id);

    if (cost->stack != stack) {
        cost->routine = routine;
        cost->stack = stack;
        cost->share =
            cst_table_obtain(&costs->shares, stack->track->index, routine->id, sizeof *cost->share);
    }
    return cost;
}

/* For a call with no other of its routine beneath it. */
static inline void credit(struct cst_routine_cost *cost, struct cst_share *share,
                          const struct cst_stack *stack, struct cst_cost total, bool revealed)
{
    if (share->root != stack->frames.at[0].serial)
        *share = (struct cst_share){ .root = stack->frames.at[0].serial };

    /* A revealed caller's total takes in the calls of its own routine that have ended before. */
    struct cst_cost credited = revealed ? share->rooted : (struct cst_cost){ 0 };

    add(&cost->inclusive, total, credited);
    add(&share->rooted, total, credited);
}

static void enter(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame)
{
    struct cst_routine_cost *cost = cost_of(observer, stack, frame->routine);

    cost->calls += frame->entered;
    cost->share->active++;
    cst_note_of(observer, stack, frame)->pointer = cost->share;
}

static void leave(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame, bool returned)
{
    struct cst_routine_cost *cost =
        &((struct cst_costs *)observer)->routines.at[frame->routine->id];
    struct cst_share *share = cst_note_of(observer, stack, frame)->pointer;
    struct cst_cost total = cst_total_of(stack, frame);

    (void)returned;
    add(&cost->self, total, frame->callees);
    if (frame->entered)
        cost->longest = CST_MAX(cost->longest, total.instructions);
    if (!--share->active)
        credit(cost, share, stack, total, frame->origin == CST_REVEALED);
}

static void add_sums(struct cst_observer *observer, const struct cst_stack *stack,
                     const struct cst_call_sum *sums, size_t count)
{
    for (const struct cst_call_sum *sum = sums + 1; sum < sums + count; sum++) {
        struct cst_routine_cost *cost = cost_of(observer, stack, sum->routine);

        cost->calls += sum->calls;
        cost->self.instructions += sum->own;
        cost->longest = CST_MAX(cost->longest, sum->longest);
        if (!sum->recursive && !cost->share->active)
            credit(cost, cost->share, stack, (struct cst_cost){ sum->total, 0 }, false);
    }
}

static bool take_calls(struct cst_observer *observer, const struct cst_stack *stack,
                       const struct cst_listed_calls *calls)
{
    uint32_t callers[CST_DEEPEST_LEG]; /* by depth: the IDs of their routines */
    struct cst_costs *costs = (struct cst_costs *)observer;

    for (size_t i = 0; i < calls->count; i++) {
        const struct cst_leg_call *call = &calls->at[i];
        struct cst_routine_cost *cost =
            cost_of(observer, stack, cst_routine_called(stack->shared, call));
        struct cst_cost total = { call->end - call->start, calls->cycles[i] }, none = { 0 };

        cost->calls += call->entered;
        cost->longest = CST_MAX(cost->longest, call->entered ? total.instructions : 0);
        add(&cost->self, total, none);
        if (call->depth > calls->at->depth)
            add(&costs->routines.at[callers[call->depth - 1]].self, none, total);
        callers[call->depth] = call->routine;
        if (!cost->share->active && call->start + calls->shift >= cost->share->credited_until) {
            credit(cost, cost->share, stack, total, false);
            cost->share->credited_until = call->end + calls->shift;
        }
    }
    return true;
}

void cst_costs_start_with_cycles(struct cst_costs *costs, struct cst_stacks *stacks)
{
    if (!stacks->shared.has_cycles) {
        cst_costs_start(costs, stacks);
        return;
    }
    *costs = (struct cst_costs){ .observer = {
                                     .enter = enter, .leave = leave, .take_calls = take_calls } };
    cst_stacks_watch(stacks, &costs->observer);
}

void cst_costs_start(struct cst_costs *costs, struct cst_stacks *stacks)
{
    *costs = (struct cst_costs){ .observer = { .enter = enter, .leave = leave, .sum = add_sums } };
    cst_stacks_watch(stacks, &costs->observer);
}

void cst_costs_free(struct cst_costs *costs)
{
    free(costs->routines.at);
    cst_table_free_all(&costs->shares);
}

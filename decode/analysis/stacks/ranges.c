#include "decode/analysis/stacks/ranges.h"

#include "decode/analysis/stacks/arrival.h"
#include "decode/analysis/stacks/transfer.h"

inline void cst_depart(struct cst_stack *stack, const struct cst_event *range)
{
    static const uint8_t transfers[] = {
        [CST_ENDS_CALL] = CST_CALLING,
        [CST_ENDS_INDIRECT_CALL] = CST_CALLING,
        [CST_ENDS_INDIRECT_JUMP] = CST_JUMPING,
        [CST_ENDS_RETURN] = CST_RETURNING,
        [CST_ENDS_EXCEPTION_RETURN] = CST_RESUMING,
    };
    const struct cst_block *block = range->block;

    stack->last = (struct cst_stack_run){ block, range->load };
    stack->transfer = range->code ? transfers[block->ending] : CST_GOING_ON;
    if (!range->code || block->ending < CST_ENDS_JUMP)
        stack->next = cst_end_of(range);
    else
        stack->next = block->ending < CST_ENDS_INDIRECT_JUMP ? cst_target_in(range->load, block)
                                                             : CST_NO_ADDRESS;
}

static void note_sp_write(struct cst_stack *stack, enum cst_sp_write write)
{
    struct cst_frame *top = cst_top_of(stack);

    /* Where a kernel's threads have IDs, each has a stack of its own already. */
    if (write == CST_SP_RESTORED)
        top->doubts &= (uint8_t)~CST_REPLACED_SP;
    else if (write == CST_SP_REPLACED && (stack->level <= 0 || stack->track->tid < 0))
        top->doubts |= CST_REPLACED_SP;
}

/* A short cut for cst_stack_arrive at an unchanged level: plain calls and returns, or else false.
 */
static inline bool step(struct cst_stack *stack, const struct cst_place *place, uint64_t address)
{
    size_t depth = stack->frames.count;

    if (stack->silence || stack->new_program || depth - 1 >= CST_MAX_DEPTH - 1)
        return false;

    const struct cst_frame *top = cst_top_of(stack);

    if (stack->transfer == CST_CALLING && place->routine && !place->routine->role &&
        !cst_call_only_skips(stack->last, address))
        cst_stack_push(stack, place->routine, CST_BY_CALL, cst_address_after(stack->last), true);
    else if (stack->transfer == CST_RETURNING && top->origin == CST_BY_CALL && !top->doubts &&
             top->return_address == address && top[-1].routine->function == place->function)
        cst_stack_cut(stack, depth - 1, true);
    else
        return false;
    return true;
}

/* A range that lies in one function. */
static void walk_range(struct cst_stack *stack, const struct cst_event *range, int8_t level,
                       bool selected)
{
    struct cst_place *place = cst_place_of(stack->shared->routines, range->block);
    uint64_t address = cst_start_of(range);

    if (level != stack->level || !step(stack, place, address))
        cst_stack_arrive(stack, (struct cst_arrival){ place, range->load->mapping, address },
                         level);
    cst_stack_spend(stack, (struct cst_cost){ range->block->count, range->cycles }, selected);
    if (place->sp_write)
        note_sp_write(stack, place->sp_write);
    cst_depart(stack, range);
}

/* Passes over the blocks that stay inside the top frame. Returns the next event. */
static const struct cst_event *walk_frame(struct cst_stack *stack, const struct cst_event *event,
                                          const struct cst_event *end, bool selected)
{
    const uint32_t *plain_blocks = stack->shared->routines->plain_blocks.at;
    size_t known = stack->shared->routines->plain_blocks.count;
    uint32_t function = 1 + cst_top_of(stack)->routine->function->id;
    const struct cst_event *first = event;
    struct cst_cost cost = { 0 };

    while (event < end && event->type == CST_EVENT_RANGE && event->block->id < known &&
           plain_blocks[event->block->id] == function) {
        cost.instructions += event->block->count;
        cost.cycles += event->cycles;
        if (event++->block->ending > CST_ENDS_JUMP)
            break;
    }
    if (event > first) {
        if (stack->cycle_map)
            cost.cycles = cst_cycles_from(stack->cycle_map, first->cycles, cost.instructions);
        cst_stack_spend(stack, cost, selected);
        cst_depart(stack, event - 1);
    }
    return event;
}

const struct cst_event *cst_walk_ranges(struct cst_stack *stack, const struct cst_event *range,
                                        const struct cst_event *end, int8_t level, bool selected)
{
    struct cst_routines *routines = stack->shared->routines;
    struct cst_event rest = *range++;

    if (stack->cycle_map)
        rest.cycles = cst_cycles_from(stack->cycle_map, rest.cycles, rest.block->count);
    while (cst_place_of(routines, rest.block)->splits) {
        struct cst_event front = cst_split_range(routines, &rest);

        walk_range(stack, &front, level, selected);
    }
    walk_range(stack, &rest, level, selected);
    return stack->transfer == CST_GOING_ON ? walk_frame(stack, range, end, selected) : range;
}

static const struct cst_trail *trail_in(const struct cst_event *event)
{
    return event->type == CST_EVENT_SUMMARY && event->code == CST_BEGINS_LEG
               ? ((const struct cst_leg *)event->digest)->trail
               : NULL;
}

void cst_remember_ranges(struct cst_trail *trail, const struct cst_event *first,
                         const struct cst_event *end)
{
    const struct cst_event *event = end;

    for (size_t count = 0; event > first && count < CST_TRAIL_LENGTH;) {
        const struct cst_trail *later = trail_in(--event);

        count += later ? cst_trail_length(later) : event->type == CST_EVENT_RANGE;
    }
    for (first = event; event < end; event++) {
        if (trail_in(event)) {
            cst_trail_add(trail, first, event);
            cst_trail_extend(trail, trail_in(event));
            first = event;
        }
    }
    cst_trail_add(trail, first, end);
}

#include "decode/engine/follow/walk.h"

#include "decode/program/code/blocks.h"

void cst_lose_position(struct cst_follower *f, bool calls_missed)
{
    f->node = f->last = NULL;
    f->position = CST_POSITION_LOST;
    if (calls_missed) {
        f->returns.depth = 0;
        f->returns.whole = f->returns.is_stale = false;
        cst_attribution_note_gap(&f->who);
    }
}

/* `at` is NULL if the gap begins at no known address. */
static void open_gap(struct cst_follower *f, enum cst_gap reason,
                     const struct cst_cached_address *at)
{
    f->gap = f->queue.events.count;
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_GAP,
                                            .code = (uint8_t)reason,
                                            .channel = at ? CST_GAP_HAS_ADDRESS : 0,
                                            .address = at ? at->address : 0,
                                            .mapping = at ? at->mapping : NULL,
                                            .offset = f->sync_offset };
    cst_lose_position(f, true);
}

static void lose_branches(struct cst_follower *f, uint32_t count)
{
    if (f->gap != SIZE_MAX)
        f->queue.events.at[f->gap].number += count;
}

void cst_contradict(struct cst_follower *f)
{
    for (size_t i = f->queue.events.count; i > f->queue.certain; i--) {
        const struct cst_event *event = &f->queue.events.at[i - 1];

        if (event->type == CST_EVENT_RANGE) {
            CST_APPEND(f->cache->contradicted, event->block);
            break;
        }
    }
    f->gap = cst_event_queue_retract(&f->queue, CST_GAP_WRONG_CODE, f->sync_offset);
    cst_lose_position(f, true);
}

/* Returns true if the walk must stop. */
static bool refuted(struct cst_follower *f, bool impossible)
{
    if (impossible && !f->trust_code)
        cst_contradict(f);
    return impossible && !f->trust_code;
}

static void move_to(struct cst_follower *f, uint64_t address, bool thumb)
{
    f->node = f->last = NULL;
    f->position = CST_POSITION_KNOWN;
    f->address = address;
    f->thumb = thumb;
}

/* The node at the known position, or NULL with a gap opened. */
static struct cst_node *enter(struct cst_follower *f)
{
    if (f->node)
        return f->node;
    if (!f->keys[f->thumb]) {
        open_gap(f, CST_GAP_NO_ADDRESS, NULL);
        return NULL;
    }

    const struct cst_cached_address *found =
        cst_look_up(f->cache, &f->who, &f->ahead, f->keys[f->thumb], f->address);

    if (!found->node) {
        open_gap(f, found->reason, found);
        return NULL;
    }
    f->cache->entries[found->image] += f->queue.events.count == f->queue.certain;
    f->node = found->node;
    f->load = found->load;
    return f->node;
}

static void move_past(struct cst_follower *f, const struct cst_block *block)
{
    move_to(f, block->end + f->load->slide, block->isa == CST_T32);
}

/* A block with no waypoint at its end has not used its atom up: walk on to the one that does. */
static struct cst_node *reach_waypoint(struct cst_follower *f, struct cst_node *node, bool taken)
{
    while (!node->has_atom) {
        f->queue.events.at[f->queue.events.count - 1].code = true;
        if (refuted(f, cst_block_is_blank(node->block)))
            return NULL;
        move_past(f, node->block);
        node = enter(f);
        if (!node) {
            lose_branches(f, 1);
            return NULL;
        }
        cst_post_range(f, node->block, taken);
        cst_note_call(&f->returns, node->block, f->load, taken);
    }
    return node;
}

void cst_settle(struct cst_follower *f)
{
    if (f->node || !f->last)
        return;

    bool taken = f->last_taken;
    struct cst_node *node = reach_waypoint(f, f->last, taken);

    if (!node || refuted(f, !taken && node->block->must_branch))
        return;

    const struct cst_block *block = node->block;

    if (taken && block->ending >= CST_ENDS_INDIRECT_JUMP) {
        cst_lose_position(f, false);
        f->position = CST_POSITION_AWAITING;
        f->address = block->end + f->load->slide;
        f->awaiting_call = block->ending == CST_ENDS_INDIRECT_CALL;
        return;
    }
    if (taken && block->ending > CST_ENDS_BARRIER)
        move_to(f, cst_target_in(f->load, block), block->target_isa == CST_T32);
    else
        move_past(f, block);

    if (cst_switches_thread(block))
        return; /* it stays off the fast path, for cst_follow_switch */

    /* Inside one piece of code the successor is the same for every process, and can be linked. */
    uint64_t next = f->address - f->load->slide;

    if (next >= block->code->start && next < block->code->end && (taken || !block->must_branch)) {
        f->node = node->next[taken];
        if (!f->node)
            f->node = cst_enter_node(f->cache, block->code, f->keys[f->thumb], next);
        if (f->node && !f->node->watched)
            node->next[taken] = f->node;
    }
}

void cst_stand(struct cst_follower *f)
{
    cst_settle(f);
    if (f->node)
        move_to(f, f->node->block->start + f->load->slide, f->node->block->isa == CST_T32);
}

/* Something ran after an indirect branch, and no address came: the return stack must have it. */
static void find_target(struct cst_follower *f)
{
    struct cst_return_stack *stack = &f->returns;

    stack->is_stale = false;
    if (!f->traits.return_stack || stack->depth <= f->awaiting_call) {
        if (!refuted(f, !f->traits.omits_paths && (!f->traits.return_stack || stack->whole)))
            open_gap(f, CST_GAP_NO_ADDRESS, NULL);
        if (f->trust_code)
            f->position = CST_POSITION_STALE;
        return;
    }

    /* The trace unit pops before it pushes, so a call's own entry is not its target. */
    uint64_t *entry = &stack->addresses[(stack->top - f->awaiting_call) % CST_RETURN_STACK_SIZE];

    move_to(f, *entry & ~1ULL, *entry & 1);
    *entry = stack->addresses[stack->top-- % CST_RETURN_STACK_SIZE];
    stack->depth--;
}

static bool find_position(struct cst_follower *f)
{
    cst_settle(f);
    if (f->position == CST_POSITION_AWAITING)
        find_target(f);
    return f->position == CST_POSITION_KNOWN;
}

struct cst_node *cst_resume(struct cst_follower *f)
{
    if (f->position == CST_POSITION_INTERRUPTED)
        f->position = CST_POSITION_KNOWN;
    if (find_position(f))
        return enter(f);
    if (f->gap == SIZE_MAX)
        open_gap(f, CST_GAP_NO_ADDRESS, NULL);
    f->returns.whole = false;
    return NULL;
}

/* The block at `address` in the current instruction set, or NULL. It does not move. */
static const struct cst_block *peek(struct cst_follower *f, uint64_t address)
{
    uint32_t key = f->keys[f->thumb];
    const struct cst_node *node =
        key ? cst_look_up(f->cache, &f->who, &f->ahead, key, address)->node : NULL;

    return node ? node->block : NULL;
}

static uint64_t end_of_instruction_at(struct cst_follower *f, uint64_t address)
{
    const struct cst_block *block = f->thumb ? peek(f, address) : NULL;

    return address + (block ? cst_instruction_size(block->isa, block->bytes) : f->thumb ? 2 : 4);
}

/*
 * Runs straight from the known position to `address`, which lies after it. Returns the last block,
 * or NULL after a gap. Branches on the way were not taken, if `passes_branches` allows any.
 */
static const struct cst_block *walk_to(struct cst_follower *f, uint64_t address, bool taken,
                                       bool passes_branches)
{
    for (const struct cst_node *node; (node = enter(f));) {
        const struct cst_block *block = node->block;
        uint64_t end = address - f->load->slide;
        const struct cst_block *part = block->end + f->load->slide > address
                                           ? cst_block_front(f->cache->program, block, end)
                                           : block;

        if (!part) { /* `address` is inside an instruction */
            cst_post_range(f, block, true);
            cst_contradict(f);
            break;
        }
        cst_post_range(f, part, part->end == end ? taken : part->ending <= CST_ENDS_BARRIER);
        if (refuted(f, cst_block_is_blank(part)))
            break;
        if (part->end == end)
            return part;
        if (refuted(f, passes_branches ? part->must_branch : part->ending != CST_ENDS_PLAIN))
            break;
        move_past(f, part);
    }
    return NULL;
}

/* `address`, or if it lies inside a T32 instruction ahead of the position, the end of that. */
static uint64_t round_up_to_instruction(struct cst_follower *f, uint64_t address)
{
    uint64_t at = f->address;

    for (const struct cst_block *block; at < address && (block = peek(f, at));) {
        const uint8_t *bytes = block->bytes, *end = bytes + (block->end - block->start);

        for (unsigned size; at < address && bytes < end; at += size, bytes += size)
            size = cst_instruction_size(block->isa, bytes);
        if (block->ending != CST_ENDS_PLAIN)
            break;
    }
    return CST_MAX(at, address);
}

/*
 * An M-profile core can be interrupted part of the way through an instruction such as a load
 * multiple, and carries on with it later. The return address is then 2 bytes past its start, and
 * the instruction counts as run. If it loads the PC, it has not branched yet.
 */
static void walk_to_m_profile_exception(struct cst_follower *f, uint64_t return_address)
{
    const struct cst_block *block =
        walk_to(f, round_up_to_instruction(f, return_address), true, false);

    if (!block || block->ending <= CST_ENDS_BARRIER)
        return;

    uint64_t last = block->end - block->last_size;
    uint8_t opcode = block->bytes[last - block->start + 1];
    bool loads_multiple = opcode == 0xbd || opcode == 0xe8 || opcode == 0xe9; /* POP, LDM, LDMDB */

    f->queue.events.at[f->queue.events.count - 1].code = false;
    refuted(f, !loads_multiple || last + f->load->slide + 2 != return_address);
}

void cst_walk_to_exception(struct cst_follower *f, uint64_t return_address)
{
    if (!find_position(f) && f->position != CST_POSITION_STALE)
        return;
    cst_stand(f);
    if (return_address <= f->address) {
        refuted(f, return_address < f->address);
    } else if (f->traits.m_profile) {
        walk_to_m_profile_exception(f, return_address);
    } else {
        const struct cst_block *block = walk_to(f, return_address, true, false);

        refuted(f, block && block->ending > CST_ENDS_BARRIER);
    }
}

/* The last instruction of `block` was taken or not, as if an atom had said so. */
static void conclude(struct cst_follower *f, const struct cst_block *block, bool taken)
{
    cst_note_call(&f->returns, block, f->load, taken);
    f->node = NULL;
    f->last = cst_node_of(f->cache, block);
    f->last_taken = taken;
    cst_settle(f);
}

void cst_walk_to_source(struct cst_follower *f, const struct cst_element *source)
{
    if (find_position(f)) {
        cst_stand(f);
        if (f->address > source->value && !refuted(f, true))
            cst_lose_position(f, true);
    }
    if (f->position != CST_POSITION_KNOWN) {
        cst_confirm(f);
        move_to(f, source->value, source->detail);
    }

    const struct cst_block *block = walk_to(f, end_of_instruction_at(f, source->value), true, true);

    if (!block)
        lose_branches(f, 1);
    else if (block->ending != CST_ENDS_PLAIN)
        conclude(f, block, true);
    else if (!refuted(f, true))
        cst_lose_position(f, true);
}

/* Where `count` instructions from the position end, if only the last can be a branch; else 0. */
static uint64_t end_of_straight_run(struct cst_follower *f, uint32_t count, uint64_t led_to)
{
    uint64_t address = f->address;

    for (const struct cst_block *block; count && (block = peek(f, address));) {
        if (count <= block->count) {
            block = cst_program_slice(f->cache->program, block, 0, count);
            address += block->end - block->start;
            return address == led_to || block->ending > CST_ENDS_BARRIER ? address : 0;
        }
        if (block->ending > CST_ENDS_BARRIER)
            break;
        count -= block->count;
        address += block->end - block->start;
    }
    return 0;
}

void cst_walk_counted(struct cst_follower *f, const struct cst_element *counted)
{
    bool known = find_position(f);

    cst_stand(f);

    uint64_t end = known ? end_of_straight_run(f, counted->number, counted->value) : 0;

    if (end) {
        const struct cst_block *block = walk_to(f, end, true, true);

        if (block && block->conditional && end == counted->value)
            f->queue.events.at[f->queue.events.count - 1].code = false;
    } else {
        open_gap(f, CST_GAP_PATHLESS,
                 known ? &(struct cst_cached_address){ .address = f->address } : NULL);
        lose_branches(f, counted->number);
    }
    cst_lose_position(f, true);
}

void cst_walk_to_waypoint(struct cst_follower *f, const struct cst_element *waypoint)
{
    if (!find_position(f))
        return;
    cst_stand(f);
    if (waypoint->value < f->address) {
        refuted(f, true);
        return;
    }

    const struct cst_block *block =
        walk_to(f, end_of_instruction_at(f, waypoint->value), true, false);

    if (block && !refuted(f, block->ending > CST_ENDS_BARRIER))
        move_past(f, block);
}

bool cst_stand_at_exception(struct cst_follower *f, bool cancels)
{
    struct cst_event cancelled;

    if (cancels && cst_event_queue_cancel(&f->queue, &cancelled))
        move_to(f, cst_start_of(&cancelled), cancelled.block->isa == CST_T32);
    else if (cancels)
        return false;
    if (f->traits.return_stack)
        find_position(f);
    cst_stand(f);
    return f->position == CST_POSITION_KNOWN;
}

#include "decode/engine/follow/follower.h"

#include "decode/engine/follow/fold.h"
#include "decode/engine/follow/follow_element.h"
#include "decode/engine/follow/steps.h"
#include "decode/engine/follow/walk.h"

enum {
    ELEMENTS_AT_ONCE = 256 /* for whose events there is room ahead of the fast path */
};

/* A timestamp right after such an element is from after its instructions, not before them. */
static bool runs_instructions(const struct cst_element *element)
{
    return element->kind == CST_ELEMENT_EXCEPTION || element->kind == CST_ELEMENT_SOURCE_ADDRESS ||
           element->kind == CST_ELEMENT_COUNTED || element->kind == CST_ELEMENT_WAYPOINT;
}

static void look_from(struct cst_follower *f, const struct cst_element *element)
{
    f->ahead.serial += (uint64_t)(element - f->ahead.at);
    f->ahead.at = element;
}

/* Posts the cycles of the timed atoms from number `first` up to `end`. */
static void post_atom_cycles(struct cst_follower *f, const struct cst_element *element,
                             unsigned first, unsigned end)
{
    struct cst_element part = { .kind = CST_ELEMENT_TIMED_ATOMS,
                                .value = element->value >> 8 * first };

    if (f->summarizes && end == element->atoms)
        cst_post_cycles(f, cst_cycles_in(&part));
    else
        for (; first < end; first++, part.value >>= 8)
            cst_post_cycles(f, part.value & UINT8_MAX);
}

/* The element's atoms, the careful way, from number `first` on. */
static void follow_atoms(struct cst_follower *f, const struct cst_element *element, unsigned first)
{
    bool timed = element->kind == CST_ELEMENT_TIMED_ATOMS;

    if (!f->node && f->last)
        cst_follow_switch(f);
    for (unsigned i = first; i < element->atoms; i++) {
        struct cst_node *node = f->node ? f->node : cst_resume(f);
        bool taken = element->taken >> i & 1;

        if (!node) {
            f->queue.events.at[f->gap].number += element->atoms - i;
            if (timed)
                post_atom_cycles(f, element, i, element->atoms);
            break;
        }
        cst_post_range(f, node->block, taken);
        cst_note_call(&f->returns, node->block, f->load, taken);
        f->last = node;
        f->last_taken = taken;
        f->node = node->next[taken];
        if (!f->node)
            cst_follow_switch(f);
        if (timed) {
            cst_settle(f);
            post_atom_cycles(f, element, i, i + 1);
        }
    }
    cst_settle(f);
}

static inline void follow_slowly(struct cst_follower *f, const struct cst_element *element,
                                 unsigned first)
{
    look_from(f, element);
    if (first < element->atoms || (!f->node && f->last))
        follow_atoms(f, element, first);
    if (!runs_instructions(element))
        look_from(f, element + 1);
    cst_follow_element(f, element);
}

/* The target of a return that the trace unit predicted, if it is in the cache. */
static inline const struct cst_cached_address *pop_quickly(struct cst_follower *f,
                                                           const struct cst_node *last)
{
    struct cst_return_stack *stack = &f->returns;

    if (!last || last->ending != CST_ENDS_RETURN || !stack->depth)
        return NULL;

    uint64_t entry = stack->addresses[stack->top % CST_RETURN_STACK_SIZE];
    const struct cst_cached_address *found =
        cst_cached_lookup(f->cache, f->keys[entry & 1], entry & ~1ULL);

    if (!found || !found->node)
        return NULL;
    stack->top--;
    stack->depth--;
    return found;
}

/*
 * The fast path: atoms whose blocks are linked, the targets of indirect branches that are in the
 * cache, and cycle counts. It stops at the first element that needs more, of whose atoms it has
 * done `*done`. No gap is open while there is a block or an awaited target.
 */
static inline __attribute__((always_inline)) const struct cst_element *
follow_quickly(struct cst_follower *f, const struct cst_element *element,
               const struct cst_element *stop, unsigned *done, bool return_stack, bool timed)
{
    struct cst_event *const events = f->queue.events.at, *event = events + f->queue.events.count;
    struct cst_node *node = f->node, *last = f->last;
    const struct cst_load *load = f->load;
    uint32_t bits = 0, taken = f->last_taken;
    unsigned left = 0;

    for (; element < stop; element++) {
        for (left = element->atoms, bits = element->taken; left; left--, bits >>= 1) {
            if (!node) {
                const struct cst_cached_address *found =
                    return_stack && taken ? pop_quickly(f, last) : NULL;

                if (!found)
                    goto slow;
                node = found->node;
                load = found->load;
            }
            if (timed && !node->has_atom)
                goto slow;
            taken = bits & 1;
            cst_fill_range(event++, node->block, load, taken);
            last = node;
            if (return_stack)
                cst_note_call(&f->returns, node->block, load, taken);
            node = node->next[taken];
            if (timed && element->kind == CST_ELEMENT_TIMED_ATOMS) {
                event->type = CST_EVENT_CYCLES;
                event->value = element->value >> 8 * (element->atoms - left) & UINT8_MAX;
                event += event->value != 0;
            }
        }
        if (element->kind == CST_ELEMENT_ADDRESS) {
            if (!node) {
                if (!last || !taken || last->ending < CST_ENDS_INDIRECT_JUMP)
                    goto slow;

                const struct cst_cached_address *found =
                    cst_cached_lookup(f->cache, f->keys[element->detail], element->value);

                if (!found || !found->node)
                    goto slow;
                f->cache->entries[found->image]++;
                node = found->node;
                load = found->load;
            } else if (node->block->start + load->slide != element->value) {
                goto slow;
            }
            f->queue.certain = (size_t)(event - events);
            continue;
        }
        /* A block that ends in no waypoint has not used its atom up yet. */
        if (element->kind > CST_ELEMENT_TIMED_ATOMS || (!node && last && !last->has_atom))
            goto slow;
        if (element->kind == CST_ELEMENT_CYCLES) {
            event->type = CST_EVENT_CYCLES;
            event->value = element->value;
            event += element->value != 0;
        }
    }
slow:
    *done = element < stop ? element->atoms - left : 0;
    f->queue.events.count = (size_t)(event - events);
    f->node = node;
    f->last = last;
    f->load = load;
    f->last_taken = taken;
    return element;
}

static const struct cst_element *end_of_atoms(const struct cst_element *element,
                                              const struct cst_element *stop)
{
    while (element < stop && element->kind == CST_ELEMENT_ATOMS)
        element++;
    return element;
}

/* Returns as follow_quickly. */
static const struct cst_element *follow_some(struct cst_follower *f,
                                             const struct cst_element *element,
                                             const struct cst_element *stop, unsigned *done)
{
    *done = 0;
    if (!f->node && !f->last)
        return cst_follow_messages(f, element, stop);
    if (f->who.by_address && (stop = end_of_atoms(element, stop)) == element)
        return element;
    if (f->summarizes && !f->traits.return_stack)
        return cst_follow_in_steps(f, element, stop, done);
    if (f->folds && !f->traits.return_stack && !f->traits.counts_cycles)
        return cst_follow_in_paths(f, element, stop, done);
    CST_RESERVE(f->queue.events,
                f->queue.events.count + (size_t)(stop - element) * (CST_MOST_ATOMS + 1));
    if (f->traits.times_atoms)
        return follow_quickly(f, element, stop, done, f->traits.return_stack, true);
    return f->traits.return_stack ? follow_quickly(f, element, stop, done, true, false)
                                  : follow_quickly(f, element, stop, done, false, false);
}

void cst_follow(struct cst_follower *f, const struct cst_ahead *ahead, size_t count)
{
    const struct cst_element *element = ahead->at, *end = element + count;

    f->ahead = *ahead;
    while (element < end) {
        const struct cst_element *stop = element + CST_MIN(end - element, ELEMENTS_AT_ONCE);
        unsigned done;

        element = follow_some(f, element, stop, &done);
        if (element < stop)
            follow_slowly(f, element++, done);
    }
}

void cst_follower_release(struct cst_follower *f, const struct cst_ahead *ahead)
{
    f->ahead = *ahead;
    cst_follow_switch(f);
    cst_settle(f);
    cst_confirm(f);
}

void cst_follower_memory_start(struct cst_follower_memory *memory, struct cst_program *program,
                               const struct cst_source *source, bool trust_code)
{
    memset(memory, 0, sizeof *memory);
    memory->announced = (struct cst_context){ .tid = -1, .level = -1 };
    cst_attribution_start(&memory->who, program, source);
    memory->who.viewpoint.trust_code = trust_code;
}

/* What cannot matter any more is left zero, so that two followers with one future save the same. */
void cst_follower_save(struct cst_follower *f, struct cst_follower_memory *memory)
{
    const struct cst_return_stack *stack = &f->returns;

    cst_stand(f);
    memset(memory, 0, sizeof *memory);
    memory->position = f->position;
    memory->address = f->position == CST_POSITION_LOST ? 0 : f->address;
    memory->thumb = f->thumb;
    memory->awaiting_call = f->position == CST_POSITION_AWAITING && f->awaiting_call;
    memory->sync_offset = f->who.source->protocol == CST_STM ? 0 : f->sync_offset;
    memory->order = f->order;
    memory->tracing = f->tracing;
    memory->joins_midway = f->joins_midway;
    memory->has_keys = f->keys[0] != 0;
    memory->announced = f->announced;
    cst_attribution_save(&f->who, &memory->who);
    if (!f->traits.return_stack)
        return;
    memory->returns.top = memory->returns.depth = stack->depth;
    memory->returns.whole = stack->whole;
    memory->returns.is_stale = stack->is_stale;
    for (unsigned i = 0; i < stack->depth; i++)
        memory->returns.addresses[stack->depth - i] =
            stack->addresses[(stack->top - i) % CST_RETURN_STACK_SIZE];
}

void cst_follower_restore(struct cst_follower *f, const struct cst_follower_memory *memory)
{
    f->gap = SIZE_MAX;
    f->position = memory->position;
    f->address = memory->address;
    f->thumb = memory->thumb;
    f->awaiting_call = memory->awaiting_call;
    f->sync_offset = memory->sync_offset;
    f->order = memory->order;
    f->tracing = memory->tracing;
    f->joins_midway = memory->joins_midway;
    f->announced = memory->announced;
    f->returns = memory->returns;
    f->who = memory->who;
    if (memory->has_keys)
        cst_choose_keys(f);
}

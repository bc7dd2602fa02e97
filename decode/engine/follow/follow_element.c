#include "decode/engine/follow/follow_element.h"

#include "decode/engine/follow/walk.h"

/*
 * The last timestamp may be from long before a thread came to this CPU. The next one is not, and
 * so puts it after whatever it last did elsewhere.
 */
static void order_by_next_time(struct cst_follower *f)
{
    const struct cst_element *next = f->merging ? cst_next_time(&f->who, &f->ahead) : NULL;

    if (next)
        f->order = next->value;
}

void cst_choose_keys(struct cst_follower *f)
{
    uint32_t key = cst_view_key(f->cache, &f->who, f->traits.waypoints);

    f->keys[0] = key + (f->who.is_64_bit ? CST_A64 : CST_A32);
    f->keys[1] = key + (f->who.is_64_bit ? CST_A64 : CST_T32);
}

static void attribute(struct cst_follower *f)
{
    struct cst_attribution *who = &f->who;

    cst_stand(f);
    cst_attribute(who, &f->ahead, f->position == CST_POSITION_KNOWN ? &f->address : NULL);
    cst_choose_keys(f);
    if (cst_same_context(&who->context, &f->announced))
        return;
    if (who->context.tid != f->announced.tid)
        order_by_next_time(f);
    f->announced = who->context;
    cst_event_queue_begin_group(&f->queue, &f->announced, f->order);
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_CONTEXT };
}

void cst_follow_switch(struct cst_follower *f)
{
    if (!f->node && f->last && cst_switches_thread(f->last->block) &&
        cst_attribution_note_switch(&f->who, &f->ahead))
        attribute(f);
}

static void follow_address(struct cst_follower *f, const struct cst_element *address)
{
    cst_stand(f);
    if (cst_is_unexpected(f, address->value) && !f->trust_code)
        cst_contradict(f);
    cst_confirm(f);
    if (f->returns.is_stale)
        f->returns = (struct cst_return_stack){ .whole = true };
    f->position = CST_POSITION_KNOWN;
    f->address = address->value;
    f->thumb = address->detail;
    f->tracing = true;
    f->joins_midway = false;
    if (f->who.by_address) {
        attribute(f);
    } else if (f->keys[0]) { /* back to the fast path, if it can be */
        const struct cst_cached_address *found =
            cst_cached_lookup(f->cache, f->keys[f->thumb], f->address);

        f->node = found ? found->node : NULL;
        if (f->node) {
            f->load = found->load;
            f->cache->entries[found->image]++;
        }
    }
}

static inline void follow_time(struct cst_follower *f, uint64_t ticks)
{
    cst_attribution_note_time(&f->who, ticks);
    f->order = ticks;
    if (f->merging)
        cst_event_queue_begin_group(&f->queue, &f->announced, ticks);
    /* With nothing held back it need not wait for the next address, which may be long in coming. */
    f->queue.certain += f->queue.certain == f->queue.events.count;
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_TIME, .value = ticks };
    if (f->who.by_time)
        attribute(f);
}

/* The address that comes next in the trace, with nothing run or left out before it; or NULL. */
static const struct cst_element *next_address(const struct cst_ahead *ahead)
{
    for (const struct cst_element *at = ahead->at + 1; at < ahead->end && !at->atoms; at++) {
        if (at->kind == CST_ELEMENT_ADDRESS)
            return at;
        if (at->kind != CST_ELEMENT_CONTEXT && at->kind != CST_ELEMENT_TIME &&
            at->kind != CST_ELEMENT_CYCLES && at->kind != CST_ELEMENT_SYNC)
            break;
    }
    return NULL;
}

static void set_return_address(struct cst_follower *f, struct cst_event *event, uint64_t address)
{
    uint32_t key = f->keys[f->thumb];

    event->code = CST_EXCEPTION_HAS_ADDRESS;
    event->address = address;
    if (key)
        event->mapping = cst_mapping_at(cst_look_up(f->cache, &f->who, &f->ahead, key, address));
}

static void follow_exception(struct cst_follower *f, const struct cst_element *exception)
{
    const struct cst_element *target = next_address(&f->ahead);
    struct cst_event event = { .type = CST_EVENT_EXCEPTION,
                               .number = exception->detail & CST_EXCEPTION_NUMBER };

    if (exception->detail & CST_EXCEPTION_AT_POSITION) {
        if (cst_stand_at_exception(f, exception->detail & CST_EXCEPTION_CANCELS))
            set_return_address(f, &event, f->address);
    } else if (!(exception->detail & CST_EXCEPTION_NO_ADDRESS)) {
        cst_walk_to_exception(f, exception->value);
        set_return_address(f, &event, exception->value);
    }
    cst_stand(f);
    cst_lose_position(f, false);
    if (event.code && f->traits.is_etm4 && !f->traits.m_profile) {
        f->position = CST_POSITION_INTERRUPTED;
        f->address = event.address;
    }
    if (exception->detail & CST_EXCEPTION_CHAINED)
        event.code |= CST_EXCEPTION_TAIL_CHAINED;
    if (target) {
        event.code |= CST_EXCEPTION_HAS_TARGET;
        event.target = target->value;
    }
    *cst_new_event(f) = event;
    cst_confirm(f);
    cst_attribution_note_break(&f->who);
    f->tracing = true;
}

/* An M-profile core returns by a branch to a special value, which is on no return stack. */
static void follow_exception_return(struct cst_follower *f)
{
    if (f->traits.m_profile && f->position == CST_POSITION_AWAITING && !f->node)
        cst_lose_position(f, false);
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_EXCEPTION_RETURN };
}

static void break_off(struct cst_follower *f)
{
    cst_confirm(f);
    cst_lose_position(f, true);
    cst_attribution_note_break(&f->who);
    f->tracing = false;
}

static void post_gap(struct cst_follower *f, enum cst_gap reason, uint32_t size, uint64_t offset)
{
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_GAP,
                                            .code = (uint8_t)reason,
                                            .channel = reason == CST_GAP_BREAK ? CST_GAP_LOST : 0,
                                            .number = size,
                                            .offset = offset };
}

static void order_resumed_trace(struct cst_follower *f)
{
    uint64_t before = f->order;

    order_by_next_time(f);
    if (f->order != before)
        cst_event_queue_begin_group(&f->queue, &f->announced, f->order);
}

static void follow_trace_on(struct cst_follower *f)
{
    order_resumed_trace(f);
    if (f->tracing)
        post_gap(f, CST_GAP_TRACE_OFF, 0, f->sync_offset);
    break_off(f);
    f->returns.whole = true;
}

/* Damage may lie some way before the packet that shows it, so the whole stretch goes. */
static void follow_loss(struct cst_follower *f, const struct cst_element *loss)
{
    if (loss->detail == CST_GAP_UNSYNCED && f->joins_midway)
        return;

    size_t gap = loss->detail == CST_GAP_DAMAGED && !f->trust_code
                     ? cst_event_queue_retract(&f->queue, CST_GAP_DAMAGED, loss->value)
                     : SIZE_MAX;

    if (gap != SIZE_MAX)
        f->queue.events.at[gap].number = loss->number;
    else
        post_gap(f, loss->detail, loss->number, loss->value);
    break_off(f);
}

static void follow_beginning(struct cst_follower *f, const struct cst_element *begin)
{
    const struct cst_segment *segment = &f->who.source->buffer->segments.at[begin->number];
    bool lost = segment == f->who.segment; /* a barrier inside it */

    for (const struct cst_segment *each = f->who.segment; each && each < segment; each++)
        lost |= each->truncated || each[1].wrapped;
    order_resumed_trace(f);
    if (f->who.segment)
        *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_GAP,
                                                .code = CST_GAP_BREAK,
                                                .channel = lost ? CST_GAP_LOST : 0,
                                                .offset = begin->value };
    break_off(f);
    cst_attribution_begin(&f->who, segment);
    f->keys[0] = f->keys[1] = 0;
    f->sync_offset = begin->value;
}

/* The trace unit empties its return stack. A return just before may still have used the top. */
static void follow_sync(struct cst_follower *f, const struct cst_element *sync)
{
    struct cst_return_stack *stack = &f->returns;

    stack->is_stale = !f->node && f->position == CST_POSITION_AWAITING;
    stack->depth = stack->is_stale ? CST_MIN(stack->depth, 1U + f->awaiting_call) : 0;
    stack->whole |= !stack->is_stale;
    f->sync_offset = sync->value;
}

static void follow_mark(struct cst_follower *f, const struct cst_element *mark)
{
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_MARK,
                                            .code = (uint8_t)mark->detail,
                                            .value = mark->value };
    if (mark->detail == CST_MARK_TRANSACTION_FAIL) {
        cst_confirm(f);
        cst_lose_position(f, true);
    }
}

static inline void follow_software(struct cst_follower *f, const struct cst_element *software)
{
    *cst_new_event(f) = (struct cst_event){ .type = CST_EVENT_SOFTWARE,
                                            .code = (uint8_t)software->detail,
                                            .channel = (uint16_t)software->number,
                                            .number = software->number >> 16,
                                            .value = software->value };
    f->joins_midway = false;
    cst_confirm(f);
}

const struct cst_element *cst_follow_messages(struct cst_follower *f,
                                              const struct cst_element *element,
                                              const struct cst_element *stop)
{
    for (; element < stop; element++) {
        if (element->kind == CST_ELEMENT_SOFTWARE)
            follow_software(f, element);
        else if (element->kind == CST_ELEMENT_TIME && !element->atoms && !f->who.by_time)
            follow_time(f, element->value);
        else
            break;
    }
    return element;
}

void cst_follow_element(struct cst_follower *f, const struct cst_element *element)
{
    switch (element->kind) {
    case CST_ELEMENT_ADDRESS:
        follow_address(f, element);
        break;
    case CST_ELEMENT_CYCLES:
        cst_post_cycles(f, element->value);
        break;
    case CST_ELEMENT_TIME:
        follow_time(f, element->value);
        break;
    case CST_ELEMENT_CONTEXT:
        if (cst_attribution_note_context(&f->who, element) || f->who.by_time || f->who.by_address)
            attribute(f);
        break;
    case CST_ELEMENT_EXCEPTION:
        follow_exception(f, element);
        break;
    case CST_ELEMENT_EXCEPTION_RETURN:
        follow_exception_return(f);
        break;
    case CST_ELEMENT_TRACE_ON:
        follow_trace_on(f);
        break;
    case CST_ELEMENT_SOURCE_ADDRESS:
        cst_walk_to_source(f, element);
        break;
    case CST_ELEMENT_COUNTED:
        cst_walk_counted(f, element);
        break;
    case CST_ELEMENT_MARK:
        follow_mark(f, element);
        break;
    case CST_ELEMENT_SOFTWARE:
        follow_software(f, element);
        break;
    case CST_ELEMENT_SYNC:
        follow_sync(f, element);
        break;
    case CST_ELEMENT_LOST:
        follow_loss(f, element);
        break;
    case CST_ELEMENT_BEGIN:
        follow_beginning(f, element);
        break;
    case CST_ELEMENT_END:
        if (element->detail)
            post_gap(f, CST_GAP_BREAK, 0, element->value);
        break_off(f);
        break;
    case CST_ELEMENT_WAYPOINT:
        cst_walk_to_waypoint(f, element);
        break;
    default:
        break;
    }
}

/* A cursor's events, in the library's own form. */
#include "decode/library/cursor.h"

static struct cstrace_event range_of(const struct cst_event *event)
{
    const struct cst_block *block = event->block;

    return (struct cstrace_event){ .type = CSTRACE_RANGE,
                                   .isa = block->isa,
                                   .flags = cst_range_flags(block, event->code),
                                   .count = block->count,
                                   .address = cst_start_of(event),
                                   .end = cst_end_of(event),
                                   .mapping =
                                       (const struct cstrace_mapping *)event->load->mapping };
}

static struct cstrace_event placed(struct cstrace_event flat, const struct cst_event *event,
                                   bool has_address)
{
    if (has_address) {
        flat.flags |= CSTRACE_HAS_ADDRESS;
        flat.address = event->address;
        flat.mapping = (const struct cstrace_mapping *)event->mapping;
    }
    return flat;
}

/* For any event but a range or a context. */
static struct cstrace_event other_of(const struct cst_source *source, const struct cst_event *event)
{
    switch (event->type) {
    case CST_EVENT_EXCEPTION:
        return placed((struct cstrace_event){ .type = CSTRACE_EXCEPTION,
                                              .name = cst_exception_of(source, event->number).name,
                                              .value = event->number },
                      event, event->code & CST_EXCEPTION_HAS_ADDRESS);
    case CST_EVENT_EXCEPTION_RETURN:
        return (struct cstrace_event){ .type = CSTRACE_EXCEPTION_RETURN };
    case CST_EVENT_TIME:
        return (struct cstrace_event){ .type = CSTRACE_TIME, .value = event->value };
    case CST_EVENT_CYCLES:
        return (struct cstrace_event){ .type = CSTRACE_CYCLES, .value = event->value };
    case CST_EVENT_GAP:
        return placed((struct cstrace_event){ .type = CSTRACE_GAP,
                                              .flags = cst_tells_of_loss(event) ? CSTRACE_LOST : 0,
                                              .count = event->number,
                                              .name = cst_gap_name(event->code) },
                      event, event->channel & CST_GAP_HAS_ADDRESS);
    case CST_EVENT_SOFTWARE:
        return (struct cstrace_event){ .type = CSTRACE_SOFTWARE,
                                       .count = event->code,
                                       .value = event->value,
                                       .master = event->number,
                                       .channel = event->number == CST_MASTER_UNKNOWN
                                                      ? CST_MASTER_UNKNOWN
                                                      : event->channel };
    default:
        return (struct cstrace_event){ .type = CSTRACE_MARK,
                                       .name = cst_mark_name(event->code),
                                       .value = event->value };
    }
}

/* Takes from the cursor's batch until `into` is full. Returns how many it wrote. */
static size_t flatten(struct cstrace_cursor *cursor, unsigned types, struct cstrace_event *into,
                      size_t capacity)
{
    struct cst_batch *batch = &cursor->rest;
    struct cst_batch taken = cst_batch_take(batch, CST_MIN(batch->count, capacity));
    struct cstrace_event *flat = into;
    int16_t cpu = (int16_t)taken.source->cpu;
    uint8_t trace_id = taken.source->trace_id;

    for (const struct cst_event *event = taken.events; event < taken.events + taken.count;
         event++) {
        if (event->type == CST_EVENT_RANGE)
            *flat = range_of(event);
        else if (event->type != CST_EVENT_CONTEXT)
            *flat = other_of(taken.source, event);
        else
            continue;
        flat->tid = taken.context.tid;
        flat->cpu = cpu;
        flat->exception_level = taken.context.level;
        flat->trace_id = trace_id;
        flat += types >> flat->type & 1;
    }
    return (size_t)(flat - into);
}

int cstrace_next_events(struct cstrace_cursor *cursor, const struct cstrace_batch **batch,
                        struct cstrace_error *err)
{
    size_t count = 0;

    if (cst_enter_state(cursor, CST_CURSOR_GIVES_EVENTS, err) < 0)
        return -1;
    while (!count) {
        int more = cst_fill_cursor(cursor, err);

        if (more <= 0)
            return more;
        CST_RESERVE(cursor->events, cursor->rest.count);
        count = flatten(cursor, ~0U, cursor->events.at, cursor->rest.count);
    }

    const struct cst_batch *own = &cursor->rest;
    const struct cst_thread *thread = own->context.thread;

    cursor->context =
        (struct cstrace_context){ own->source->cpu,          own->source->trace_id,
                                  thread ? thread->pid : -1, own->context.tid,
                                  own->context.level,        thread ? thread->name : NULL };
    cursor->batch = (struct cstrace_batch){ &cursor->context, cursor->events.at, count };
    *batch = &cursor->batch;
    return 1;
}

ptrdiff_t cstrace_read_events(struct cstrace_cursor *cursor, unsigned types,
                              struct cstrace_event *into, size_t capacity,
                              struct cstrace_error *err)
{
    size_t count = 0;
    int more = cst_enter_state(cursor, CST_CURSOR_GIVES_EVENTS, err) < 0 ? -1 : 1;

    while (more > 0 && count < capacity && (more = cst_fill_cursor(cursor, err)) > 0)
        count += flatten(cursor, types, into + count, capacity - count);
    return more < 0 ? -1 : (ptrdiff_t)count;
}

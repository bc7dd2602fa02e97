/* A cursor's ranges, as an array for each member that is wanted. */
#include "decode/library/cursor.h"

/* Sets `count` items of a column, if it is wanted, to an expression in `i`. */
#define FILL(column, first, count, value)                                                          \
    do {                                                                                           \
        __typeof__(*(column)) *items_ = (column);                                                  \
        if (items_)                                                                                \
            _Pragma("GCC unroll 4") for (size_t i = 0; i < (count); i++) items_[(first) + i] =     \
                (value);                                                                           \
    } while (0)

static void learn_blocks(struct cstrace_cursor *cursor)
{
    const struct cst_program *program = cursor->trace->program;
    uint32_t count = cst_program_block_count(program);

    for (uint32_t id = (uint32_t)cursor->blocks.count; id < count; id++) {
        const struct cst_block *block = cst_program_block(program, id);

        CST_APPEND(cursor->blocks, block);
        CST_APPEND(cursor->block_sizes, block->count);
    }
}

static inline void fill_rows(const struct cstrace_cursor *cursor,
                             const struct cstrace_columns *into, size_t row,
                             const struct cst_load *load, const uint32_t *ranges, size_t count)
{
    const struct cst_block *const *blocks = cursor->blocks.at;
    const uint16_t *sizes = cursor->block_sizes.at;
    uint64_t slide = load->slide;

    FILL(into->address, row, count, blocks[ranges[i] / 2]->start + slide);
    FILL(into->end, row, count, blocks[ranges[i] / 2]->end + slide);
    FILL(into->count, row, count, sizes[ranges[i] / 2]);
    FILL(into->flags, row, count, cst_range_flags(blocks[ranges[i] / 2], ranges[i] % 2));
    FILL(into->mapping, row, count, (const struct cstrace_mapping *)load->mapping);
}

/* Takes from the cursor's batch until there are `capacity` rows. Returns how many there are. */
static size_t take_ranges(struct cstrace_cursor *cursor, const struct cstrace_columns *into,
                          size_t first, size_t capacity)
{
    struct cst_batch *rest = &cursor->rest;
    const struct cst_event *event = rest->events, *end = event + rest->count;
    size_t row = first;

    learn_blocks(cursor);
    while (event < end && row < capacity) {
        if (event->type == CST_EVENT_RANGE)
            fill_rows(cursor, into, row++, event->load, &(uint32_t){ cst_listed_range(event) }, 1);
        if (event->type == CST_EVENT_SUMMARY) {
            size_t count = CST_MIN(event->number - cursor->ranges_given, capacity - row);

            fill_rows(cursor, into, row, event->load,
                      (const uint32_t *)event->digest + cursor->ranges_given, count);
            row += count;
            if ((cursor->ranges_given += count) < event->number)
                break;
            cursor->ranges_given = 0;
        }
        event++;
    }
    FILL(into->tid, first, row - first, rest->context.tid);
    FILL(into->cpu, first, row - first, (int16_t)rest->source->cpu);
    cst_batch_take(rest, (size_t)(event - rest->events));
    return row;
}

ptrdiff_t cstrace_read_columns(struct cstrace_cursor *cursor, const struct cstrace_columns *into,
                               size_t capacity, struct cstrace_error *err)
{
    size_t count = 0;

    if (cursor->state == CST_CURSOR_GIVES_EVENTS) /* as after a seek */
        cursor->state = CST_CURSOR_GIVES_COLUMNS;

    int more = cst_enter_state(cursor, CST_CURSOR_GIVES_COLUMNS, err) < 0 ? -1 : 1;
    struct cst_engine *engine = more > 0 ? cst_flow_engine_to_digest(cursor->flow) : NULL;

    if (engine)
        cursor->range_lists = cst_range_lists_open(engine);
    while (more > 0 && count < capacity && (more = cst_fill_cursor(cursor, err)) > 0)
        count = take_ranges(cursor, into, count, capacity);
    return more < 0 ? -1 : (ptrdiff_t)count;
}

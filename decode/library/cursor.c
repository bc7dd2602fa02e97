/* A cursor's flow, and how it is started again at another place. */
#include "decode/library/cursor.h"

#include "common/search.h"
#include "decode/analysis/losses.h"
#include "decode/analysis/samples/samples.h"

enum {
    MARK_SPACING = 4 << 20, /* instructions; some milliseconds of decoding */
    BILLION = 1000000000,
};

static int misused(struct cstrace_error *err, const char *why)
{
    struct cst_error cause;

    cst_fail(&cause, "%s", why);
    return cst_pass_error(err, CSTRACE_MISUSED, &cause);
}

static void stop_flow(struct cstrace_cursor *cursor)
{
    cst_flow_close(cursor->flow);
    cst_range_lists_close(cursor->range_lists);
    cst_timed_calls_free(&cursor->timed);
    cursor->flow = NULL;
    cursor->range_lists = NULL;
    cursor->ranges_given = 0;
    cursor->timed = (struct cst_timed_calls){ 0 };
    cursor->rest.count = cursor->calls.count = cursor->calls_given = 0;
    cursor->calls_ended = false;
}

static struct cst_time_range range_since(const struct cstrace *trace, uint64_t time)
{
    struct cst_time_amount from = { .whole = time };

    if (trace->recording->clock.frequency)
        from = (struct cst_time_amount){ time / BILLION, (uint32_t)(time % BILLION), true };
    return (struct cst_time_range){ .typed = "(cstrace_seek_time)",
                                    .from = { .base = CST_TIME_GIVEN, .given = from },
                                    .to.base = CST_TIME_END };
}

/* At the time `since`, or else at `mark`, which is zeroed for the start. */
static int start_flow(struct cstrace_cursor *cursor, uint64_t since, struct cst_cursor_mark mark,
                      struct cstrace_error *err)
{
    struct cstrace *trace = cursor->trace;
    struct cst_engine_options options = cursor->options->engine;
    struct cst_error cause;

    stop_flow(cursor);
    cursor->selection = cursor->options->selection;
    if (since != CSTRACE_NO_TIME)
        cursor->selection.time = range_since(trace, since);
    cursor->since = since;
    cursor->skipped = mark.instructions;
    options.from = mark.checkpoint;
    if (cst_check_has_path(trace->recording, &cause) == 0 &&
        cst_check_sources(trace->recording, &options, &cause) == 0)
        cursor->flow =
            cst_flow_open(trace->program, trace->symbols, &options, &cursor->selection, &cause);
    cursor->state = cursor->flow ? CST_CURSOR_NEW : CST_CURSOR_FAILED;
    return cursor->flow ? 0 : cst_pass_error(err, CSTRACE_CANNOT_DECODE, &cause);
}

struct cstrace_cursor *cstrace_cursor_open(struct cstrace *trace,
                                           const struct cstrace_options *options,
                                           struct cstrace_error *err)
{
    const char *misplaced = options ? cst_first_input_option(options) : NULL;
    struct cst_error cause;

    if (misplaced) {
        cst_fail(&cause, "a cursor cannot take --%s; give it to cstrace_open", misplaced);
        cst_pass_error(err, CSTRACE_MISUSED, &cause);
        return NULL;
    }

    struct cstrace_cursor *cursor = cst_alloc(1, sizeof *cursor);

    cursor->trace = trace;
    cursor->older = trace->cursor;
    cursor->options = cst_copy_options(options ? options : trace->options);
    trace->cursor = cursor;
    CST_APPEND(cursor->marks, (struct cst_cursor_mark){ 0 });
    if (start_flow(cursor, CSTRACE_NO_TIME, cursor->marks.at[0], err) == 0)
        return cursor;
    cstrace_cursor_close(cursor);
    return NULL;
}

void cstrace_cursor_close(struct cstrace_cursor *cursor)
{
    if (!cursor)
        return;

    struct cstrace_cursor **link = &cursor->trace->cursor;

    while (*link != cursor)
        link = &(*link)->older;
    *link = cursor->older;
    stop_flow(cursor);
    CST_EACH (mark, cursor->marks)
        cst_checkpoint_free(mark->checkpoint);
    cst_name_close(cursor->name);
    cstrace_options_free(cursor->options);
    free(cursor->marks.at);
    free(cursor->cut.at);
    free(cursor->events.at);
    free(cursor->blocks.at);
    free(cursor->block_sizes.at);
    free(cursor->calls.at);
    free(cursor);
}

const struct cstrace_totals *cstrace_totals(struct cstrace_cursor *cursor)
{
    const struct cst_totals *totals = cursor->flow ? cst_flow_totals(cursor->flow) : NULL;

    cursor->totals = (struct cstrace_totals){
        totals ? totals->total.instructions : 0,
        cst_count_losses(cursor->trace->recording, &cursor->options->engine, totals),
        totals ? cst_undecoded_share(&totals->total) : 0,
    };
    return &cursor->totals;
}

int cst_enter_state(struct cstrace_cursor *cursor, enum cst_cursor_state state,
                    struct cstrace_error *err)
{
    if (cursor->state == CST_CURSOR_FAILED)
        return misused(err, "this cursor has failed; seek, or open another");
    if (cursor->state != CST_CURSOR_NEW && cursor->state != state)
        return misused(err, "a cursor gives events, columns or calls; open another");
    cursor->state = state;
    return 0;
}

/* Up to the end of `rest`. */
static uint64_t instructions_read(const struct cstrace_cursor *cursor)
{
    return cursor->skipped + (cursor->flow ? cst_flow_totals(cursor->flow)->total.instructions : 0);
}

static void consider_mark(struct cstrace_cursor *cursor)
{
    struct cst_cursor_mark mark = { instructions_read(cursor), NULL };

    if (cursor->since == CSTRACE_NO_TIME && !cursor->range_lists &&
        mark.instructions >=
            cursor->marks.at[cursor->marks.count - 1].instructions + MARK_SPACING &&
        (mark.checkpoint = cst_flow_checkpoint(cursor->flow)))
        CST_APPEND(cursor->marks, mark);
}

int cst_fill_cursor(struct cstrace_cursor *cursor, struct cstrace_error *err)
{
    struct cst_error cause;

    while (!cursor->rest.count) {
        consider_mark(cursor);

        int more = cst_flow_next(cursor->flow, &cursor->rest, &cause);

        if (more > 0)
            continue;
        cursor->rest.count = 0;
        if (!more)
            return 0;
        cursor->state = CST_CURSOR_FAILED;
        return cst_pass_error(err, CSTRACE_CANNOT_DECODE, &cause);
    }
    return 1;
}

/* ---- Seeking ---- */

static unsigned instructions_of(const struct cst_event *event)
{
    return event->type == CST_EVENT_RANGE ? event->block->count : 0;
}

/* Of the summaries in `rest`, which only columns are read from. */
static uint64_t listed_instructions_left(const struct cstrace_cursor *cursor)
{
    const struct cst_event *events = cursor->rest.events;
    uint64_t left = 0;

    for (size_t i = 0; i < cursor->rest.count; i++)
        left += events[i].type == CST_EVENT_SUMMARY ? events[i].instructions : 0;
    for (size_t i = 0; i < cursor->ranges_given; i++)
        left -= cursor->block_sizes.at[((const uint32_t *)events->digest)[i] / 2];
    return left;
}

struct cstrace_position cstrace_tell(const struct cstrace_cursor *cursor)
{
    struct cstrace_position position = {
        1 + instructions_read(cursor) - listed_instructions_left(cursor), cursor->since
    };

    for (size_t i = 0; i < cursor->rest.count; i++)
        position.instruction -= instructions_of(&cursor->rest.events[i]);
    return position;
}

/* `rest` holds more instructions than `count`. */
static void drop_instructions(struct cstrace_cursor *cursor, uint64_t count)
{
    struct cst_batch *rest = &cursor->rest;

    while (instructions_of(rest->events) <= count)
        count -= instructions_of(cst_batch_take(rest, 1).events);
    if (!count)
        return;
    CST_RESERVE(cursor->cut, rest->count);
    rest->events = memmove(cursor->cut.at, rest->events, rest->count * sizeof *rest->events);
    cst_cut_range(cursor->trace->program, cursor->cut.at, (unsigned)count);
}

int cstrace_seek_time(struct cstrace_cursor *cursor, uint64_t time, struct cstrace_error *err)
{
    const struct cst_selection *own = &cursor->options->selection;

    if (own->time.typed || own->last)
        return misused(err, "a cursor that selects by --time or --last cannot seek to a time");
    return start_flow(cursor, CST_MIN(time, CSTRACE_NO_TIME - 1), cursor->marks.at[0], err);
}

int cstrace_seek(struct cstrace_cursor *cursor, struct cstrace_position position,
                 struct cstrace_error *err)
{
    const struct cst_cursor_mark *mark = cursor->marks.at;
    uint64_t here = cstrace_tell(cursor).instruction;
    int more = 1;

    if (!position.instruction)
        return misused(err, "instructions are numbered from 1");
    if (position.since == CSTRACE_NO_TIME)
        mark += CST_COUNT_LEADING(cursor->marks.count - 1, i,
                                  mark[i + 1].instructions < position.instruction);
    if (cursor->state > CST_CURSOR_GIVES_EVENTS || position.since != cursor->since ||
        position.instruction < here || mark->instructions >= here) {
        if ((position.since == CSTRACE_NO_TIME
                 ? start_flow(cursor, CSTRACE_NO_TIME, *mark, err)
                 : cstrace_seek_time(cursor, position.since, err)) < 0)
            return -1;
    }
    cursor->state = CST_CURSOR_GIVES_EVENTS;
    while (more > 0 && instructions_read(cursor) < position.instruction) {
        cursor->rest.count = 0;
        more = cst_fill_cursor(cursor, err);
    }
    if (more > 0)
        drop_instructions(cursor, position.instruction - cstrace_tell(cursor).instruction);
    return more;
}

int cstrace_seek_instruction(struct cstrace_cursor *cursor, uint64_t number,
                             struct cstrace_error *err)
{
    return cstrace_seek(cursor, (struct cstrace_position){ number, CSTRACE_NO_TIME }, err);
}

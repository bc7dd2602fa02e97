#include "decode/select/filter.h"

#include "decode/analysis/stacks/cycles.h"
#include "decode/select/periods.h"
#include "decode/select/within.h"
#include <inttypes.h>

enum verdict {
    LEFT,
    TAKEN,
    AS_BEFORE, /* it goes with the instruction ahead of it */
};

enum {
    LONGEST_WAIT = 1000 /* batches, for a timestamp: a CPU that goes idle may send none for long */
};

struct cst_event_filter {
    struct cst_criteria *criteria;
    struct cst_engine *engine;
    const struct cst_image *home; /* of the last of the selection's `functions` that ran */
    struct cst_within *within;    /* NULL unless the selection needs call stacks */
    struct cst_cycles *cycles;    /* NULL unless cycles are estimated */
    bool sees_launch, launching;  /* the first never changes, so the workers may read it */
    bool skips_start, may_end_early;

    /* Once the calls of --within have ended: their source, and the batches read since. */
    const struct cst_source *ended_on;
    unsigned batches_past_end;

    struct cst_batch uncut; /* the part of the engine's batch that is in a later period */
    struct cst_periods periods;

    struct cst_batch rest; /* of the engine's batch */
    bool of_chosen_thread;
    bool judged; /* the end of `taken` has a verdict on each event of the rest */
    CST_LIST(struct cst_event) events; /* the rest, if any range had to be cut */
    CST_LIST(bool) stays_whole;        /* by block ID */
    CST_LIST(bool) taken;
    bool *was_taken; /* by source index: the verdict on its last instruction */
};

/* In code without symbols, only the stack tells which routine "library+0x1230" is running. */
static bool needs_stacks(const struct cst_criteria *criteria)
{
    CST_EACH (chosen, criteria->functions.names)
        if (cst_name_has_offset(chosen->name))
            return true;
    return criteria->within.names.count;
}

struct cst_event_filter *cst_filter_open(struct cst_criteria *criteria,
                                         const struct cst_engine_options *options,
                                         struct cst_error *err)
{
    const struct cst_selection *selection = criteria->selection;
    struct cst_engine *engine = cst_engine_open(criteria->program, options, err);

    if (!engine)
        return NULL;

    struct cst_event_filter *filter = cst_alloc(1, sizeof *filter);

    filter->criteria = criteria;
    filter->engine = engine;
    filter->skips_start = options->from_ticks;
    filter->may_end_early = !selection->until;
    filter->sees_launch = filter->launching =
        criteria->launched && !options->tail_bytes && !options->from_ticks && !options->from;
    filter->was_taken = cst_alloc(criteria->tracks.rec->sources.count, sizeof *filter->was_taken);
    if (needs_stacks(criteria))
        filter->within = cst_within_open(criteria, options);
    return filter;
}

void cst_filter_close(struct cst_event_filter *filter)
{
    if (!filter)
        return;
    cst_engine_close(filter->engine);
    cst_within_close(filter->within);
    cst_cycles_close(filter->cycles);
    free(filter->periods.times.sources.at);
    free(filter->events.at);
    free(filter->taken.at);
    free(filter->stays_whole.at);
    free(filter->was_taken);
    free(filter);
}

const struct cst_engine *cst_filter_engine(const struct cst_event_filter *filter)
{
    return filter->engine;
}

struct cst_checkpoint *cst_filter_checkpoint(const struct cst_event_filter *filter)
{
    if (filter->rest.count || filter->uncut.count || filter->launching || filter->cycles ||
        cst_selects_within_threads(filter->criteria->selection))
        return NULL;
    return cst_engine_checkpoint(filter->engine);
}

bool cst_filter_estimate_cycles(struct cst_event_filter *filter)
{
    if (!filter->cycles)
        filter->cycles = cst_cycles_open(filter->engine, filter->criteria->tracks.rec);
    return filter->cycles;
}

void cst_filter_leave_cycles(struct cst_event_filter *filter)
{
    cst_cycles_close(filter->cycles);
    filter->cycles = NULL;
}

static bool selects_level(const struct cst_selection *selection)
{
    return selection->user != selection->kernel;
}

bool cst_filter_takes_whole_batches(const struct cst_event_filter *filter)
{
    const struct cst_selection *selection = filter->criteria->selection;

    /* The older protocols may not give the level, which is then found from the code. */
    CST_EACH (source, filter->criteria->tracks.rec->sources)
        if (selects_level(selection) &&
            ((*source)->protocol == CST_ETMV3 || (*source)->protocol == CST_PTM))
            return false;
    return !cst_selects_within_threads(selection);
}

bool cst_filter_surely_takes(const struct cst_event_filter *filter,
                             const struct cst_context *context, bool has_run_user_code)
{
    const struct cst_criteria *criteria = filter->criteria;
    const struct cst_selection *selection = criteria->selection;

    return !cst_selects_within_threads(selection) &&
           (!selects_level(selection) ||
            (context->level >= 0 && (context->level > 0) == selection->kernel)) &&
           (!filter->sees_launch || context->thread != criteria->launched || context->level == 0 ||
            has_run_user_code) &&
           cst_criteria_has_thread(criteria, context->thread, cst_tid_of(context));
}

static bool holds(const struct cst_space *space, const struct cst_mapping *mapping)
{
    return space && (uintptr_t)mapping - (uintptr_t)space->mappings.at <
                        space->mappings.count * sizeof *mapping;
}

/* For trace that gives no level: 0 for user code, 1 for the kernel's, or -1. */
static int level_of_code(const struct cst_event_filter *filter, const struct cst_event *range)
{
    const struct cst_mapping *mapping = range->load->mapping;
    const struct cst_thread *thread = filter->rest.context.thread;

    if (cst_start_of(range) >> 63 || holds(filter->criteria->tracks.rec->kernel, mapping))
        return 1;
    for (const struct cst_space *space = thread ? thread->space : NULL; space;
         space = space->parent)
        if (holds(space, mapping))
            return 0;
    return -1;
}

static bool selects_functions(const struct cst_event_filter *filter)
{
    return filter->criteria->functions.names.count;
}

static bool has_function(struct cst_event_filter *filter, const struct cst_function *function)
{
    return function && cst_name_set_has(&filter->criteria->functions, function,
                                        filter->within ? cst_within_entry(filter->within) : 0);
}

static enum verdict judge_gap(struct cst_event_filter *filter, const struct cst_event *gap)
{
    if (gap->code > CST_GAP_AMBIGUOUS || !selects_functions(filter))
        return selects_functions(filter) || filter->rest.context.level < 0 ? AS_BEFORE : TAKEN;
    /* What wrong code hid may have led into the function. */
    if (gap->code == CST_GAP_WRONG_CODE && gap->mapping && gap->mapping->image == filter->home)
        return TAKEN;
    return gap->channel & CST_GAP_HAS_ADDRESS &&
           has_function(
               filter,
               cst_place_at(&filter->criteria->routines, gap->mapping, gap->address).function);
}

/* Returns the verdict, or -1. */
static int judge_range(struct cst_event_filter *filter, const struct cst_event *range,
                       struct cst_error *err)
{
    struct cst_criteria *criteria = filter->criteria;
    const struct cst_selection *selection = criteria->selection;
    int level = filter->rest.context.level < 0 ? -1 : filter->rest.context.level > 0;

    if (selects_functions(filter) &&
        !has_function(filter, cst_place_of(&criteria->routines, range->block)->function) &&
        !cst_inlined_run_of(&criteria->functions, &criteria->routines, range->block).inlined)
        return LEFT;
    filter->home = range->block->mapping->image;
    if (!selects_level(selection))
        return TAKEN;
    if (level < 0)
        level = level_of_code(filter, range);
    if (level >= 0)
        return level == selection->kernel;
    return cst_fail(err,
                    "--%s cannot be applied: the %s trace of %s does not say at which privilege "
                    "level 0x%" PRIx64 " ran, and nothing says whose code that is. Select with "
                    "--function or --within",
                    selection->user ? "user" : "kernel",
                    cst_protocol_name(filter->rest.source->protocol), filter->rest.source->name,
                    cst_start_of(range));
}

/* Returns whether it is taken, or -1. */
static int judge(struct cst_event_filter *filter, const struct cst_event *event, bool batch_taken,
                 struct cst_error *err)
{
    bool *was_taken = &filter->was_taken[filter->rest.source->index];
    bool inside = !filter->within || cst_within_next(filter->within, event);
    int verdict = AS_BEFORE;

    /* The flow gives out a context ahead of the first event in it that is taken. */
    if (!batch_taken || event->type == CST_EVENT_CONTEXT)
        verdict = LEFT;
    else if (event->type == CST_EVENT_RANGE)
        verdict = inside ? judge_range(filter, event, err) : LEFT;
    else if (event->type == CST_EVENT_GAP && !cst_tells_of_loss(event))
        verdict = inside ? (int)judge_gap(filter, event) : LEFT;
    if (verdict < 0)
        return -1;
    if (verdict != AS_BEFORE)
        *was_taken = verdict == TAKEN;
    return *was_taken || cst_tells_of_loss(event);
}

/* How many of a block's instructions go together for the names in `set`. */
static unsigned count_alike(struct cst_name_set *set, struct cst_routines *routines,
                            const struct cst_block *block)
{
    return set->names.count ? cst_inlined_run_of(set, routines, block).count : block->count;
}

/* A range that lies in one function. It is cut where an inlined copy begins or ends, if named. */
static void add_in_function(struct cst_event_filter *filter, struct cst_event range)
{
    struct cst_criteria *criteria = filter->criteria;

    for (;;) {
        unsigned own = count_alike(&criteria->functions, &criteria->routines, range.block);
        unsigned inner = count_alike(&criteria->within, &criteria->routines, range.block);

        if (CST_MIN(own, inner) == range.block->count)
            break;
        CST_APPEND(filter->events, cst_cut_range(criteria->program, &range, CST_MIN(own, inner)));
    }
    CST_APPEND(filter->events, range);
}

/* Cuts the ranges of `rest` wherever the verdict may change. */
static void cut_ranges(struct cst_event_filter *filter)
{
    struct cst_routines *routines = &filter->criteria->routines;
    size_t first = 0;

    while (first < filter->rest.count &&
           (filter->rest.events[first].type != CST_EVENT_RANGE ||
            *CST_SLOT(filter->stays_whole, filter->rest.events[first].block->id)))
        first++;
    if (first == filter->rest.count)
        return;
    filter->events.count = 0;
    for (size_t i = 0; i < filter->rest.count; i++) {
        struct cst_event event = filter->rest.events[i];
        size_t before = filter->events.count;

        if (event.type != CST_EVENT_RANGE) {
            CST_APPEND(filter->events, event);
            continue;
        }
        while (cst_place_of(routines, event.block)->splits)
            add_in_function(filter, cst_split_range(routines, &event));
        add_in_function(filter, event);
        *CST_SLOT(filter->stays_whole, filter->rest.events[i].block->id) =
            filter->events.count == before + 1;
    }
    filter->rest.events = filter->events.at;
    filter->rest.count = filter->events.count;
}

/* How many events go through the stacks at once. */
static size_t count_ranges_or_one(const struct cst_batch *batch)
{
    size_t count = 0;

    while (count < batch->count && batch->events[count].type == CST_EVENT_RANGE)
        count++;
    return CST_MAX(count, 1);
}

/* The slow way, for a selection that can change from one block to the next. */
static int judge_each(struct cst_event_filter *filter, bool batch_taken, struct cst_error *err)
{
    cut_ranges(filter);
    CST_RESERVE(filter->taken, filter->rest.count);
    filter->taken.count = 0;
    for (struct cst_batch rest = filter->rest; rest.count;) {
        struct cst_batch run = cst_batch_take(&rest, count_ranges_or_one(&rest));

        if (filter->within)
            cst_within_walk(filter->within, &run);
        for (size_t i = 0; i < run.count; i++) {
            int taken = judge(filter, &run.events[i], batch_taken, err);

            if (taken < 0)
                return -1;
            filter->taken.at[filter->taken.count++] = taken;
        }
    }
    return 0;
}

static bool runs_code(const struct cst_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (cst_runs_code(&batch->events[i]))
            return true;
    return false;
}

/* Returns 1 if the selection takes all of the engine's new batch, 0 if not, or -1. */
static int judge_batch(struct cst_event_filter *filter, struct cst_error *err)
{
    struct cst_criteria *criteria = filter->criteria;
    const struct cst_selection *selection = criteria->selection;
    const struct cst_context *context = &filter->rest.context;
    bool by_level = selects_level(selection);

    /* After the window, each stack stays as it was at the window's end. */
    filter->of_chosen_thread =
        filter->periods.current != CST_AFTER &&
        cst_criteria_has_thread(criteria, context->thread, cst_tid_of(context));
    if (filter->launching && context->thread == criteria->launched) {
        filter->launching = context->level != 0 || !runs_code(&filter->rest);
        filter->of_chosen_thread &= !filter->launching;
    }

    bool taken = filter->of_chosen_thread && filter->periods.current == CST_DURING &&
                 (!by_level || context->level < 0 || (context->level > 0) == selection->kernel);

    if (filter->within && !filter->of_chosen_thread)
        cst_within_pass(filter->within, &filter->rest);
    filter->judged = (filter->of_chosen_thread && filter->within) ||
                     (taken && (selects_functions(filter) || (by_level && context->level < 0)));
    return filter->judged ? judge_each(filter, taken, err) : taken;
}

static bool has_timestamp(const struct cst_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->events[i].type == CST_EVENT_TIME)
            return true;
    return false;
}

/* Whether the calls of --within have ended, and the timestamp that bounds their time has come. */
static bool has_passed_calls(struct cst_event_filter *filter)
{
    if (!filter->within || !filter->may_end_early || !cst_within_is_over(filter->within))
        return false;
    if (!filter->ended_on)
        filter->ended_on = filter->rest.source;
    return !cst_has_timestamps(filter->ended_on) || filter->batches_past_end++ >= LONGEST_WAIT;
}

/* As cst_engine_next, into `rest`. */
static int read_batch(struct cst_event_filter *filter, struct cst_error *err)
{
    struct cst_batch *uncut = &filter->uncut;

    if (cst_window_is_over(&filter->periods) || has_passed_calls(filter))
        return 0;
    while (!uncut->count) {
        int more = filter->cycles ? cst_cycles_next(filter->cycles, uncut, err)
                                  : cst_engine_next(filter->engine, uncut, err);

        if (more <= 0) {
            uncut->count = 0;
            return more;
        }
    }
    filter->rest = cst_batch_take(
        uncut, filter->criteria->window.is_set
                   ? cst_count_period(&filter->periods, &filter->criteria->window, uncut)
                   : uncut->count);
    if (filter->rest.source == filter->ended_on && has_timestamp(&filter->rest))
        filter->batches_past_end = LONGEST_WAIT;
    return 1;
}

/* A loss may have hidden what is wanted, unless it comes after the window or is where reading
 * began. */
static bool is_loss_of_interest(const struct cst_event_filter *filter,
                                const struct cst_event *event)
{
    return cst_tells_of_loss(event) && !filter->ended_on && filter->periods.current != CST_AFTER &&
           !(filter->periods.current == CST_BEFORE && filter->skips_start &&
             event->code == CST_GAP_UNSYNCED);
}

int cst_filter_next(struct cst_event_filter *filter, struct cst_piece *piece, struct cst_error *err)
{
    struct cst_batch *rest = &filter->rest;
    size_t count = 1;

    while (!rest->count) {
        int more = read_batch(filter, err);
        int whole = more > 0 ? judge_batch(filter, err) : 0;

        if (more <= 0 || whole < 0)
            return more ? -1 : 0;
        if (whole) {
            *piece = (struct cst_piece){ cst_batch_take(rest, rest->count), true, true };
            return 1;
        }
    }
    if (filter->judged) {
        const bool *taken = filter->taken.at + (filter->taken.count - rest->count);

        while (count < rest->count && taken[count] == taken[0])
            count++;
        piece->selected = taken[0];
    } else {
        piece->selected = is_loss_of_interest(filter, rest->events);
        while (!piece->selected && count < rest->count && !cst_tells_of_loss(&rest->events[count]))
            count++;
    }
    piece->batch = cst_batch_take(rest, count);
    piece->of_chosen_thread = filter->of_chosen_thread;
    return 1;
}

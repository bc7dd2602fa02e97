#include "decode/select/window.h"

#include "decode/select/last.h"
#include "decode/select/progress.h"
#include "decode/select/times.h"

/* Times here are on the listing's clock: nanoseconds, or ticks if their frequency is unknown. */
struct finder {
    struct cst_criteria *criteria;
    const struct cst_engine_options *options;
    const struct cst_clock *clock;
};

struct extent {
    uint64_t first, last; /* of the selected instructions that have a time; 0 if none has */
    uint64_t whole_from;  /* what was read of each buffer that is cut had begun by then */
    uint64_t tail_bytes;
    CST_LIST(bool) begun; /* by buffer index */
};

static void extend(struct extent *extent, struct cst_times *times, const struct cst_piece *piece)
{
    const struct cst_batch *batch = &piece->batch;
    const struct cst_buffer *buffer = batch->source->buffer;
    bool *begun = CST_SLOT(extent->begun, buffer->index);

    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        if (event->type == CST_EVENT_TIME && !*begun) {
            *begun = true;
            if (cst_buffer_size(buffer) > extent->tail_bytes)
                extent->whole_from = CST_MAX(extent->whole_from, event->value);
        }

        uint64_t ticks = cst_time_of(times, batch->source, event);

        if (piece->selected &&
            (event->type == CST_EVENT_RANGE || event->type == CST_EVENT_SOFTWARE)) {
            extent->first = extent->first ? extent->first : ticks;
            extent->last = CST_MAX(extent->last, ticks);
        }
    }
}

static int measure(struct finder *finder, const struct cst_engine_options *options, bool to_first,
                   struct extent *extent, struct cst_error *err)
{
    struct cst_event_filter *filter = cst_filter_open(finder->criteria, options, err);
    struct cst_progress progress = { .listener = options->progress, .task = "searching" };
    struct cst_times times = { 0 };
    struct cst_piece piece;
    int more = filter ? 1 : -1;

    *extent = (struct extent){ .tail_bytes = options->tail_bytes };
    while (more > 0 && !(to_first && extent->first) &&
           (more = cst_filter_next(filter, &piece, err)) > 0) {
        extend(extent, &times, &piece);
        cst_progress_step(&progress, cst_filter_engine(filter), piece.batch.count);
    }
    cst_progress_end(&progress);
    cst_filter_close(filter);
    free(times.sources.at);
    free(extent->begun.at);
    return more < 0 ? -1 : 0;
}

static int find_end(struct finder *finder, struct extent *extent, struct cst_error *err)
{
    struct cst_engine_options options = *finder->options;

    do {
        options.tail_bytes = cst_longer_tail(finder->criteria, options.tail_bytes);
        if (measure(finder, &options, false, extent, err) < 0)
            return -1;
    } while (options.tail_bytes && (!extent->last || extent->last < extent->whole_from));
    return 0;
}

static int find_fault(struct finder *finder, uint64_t *ticks, struct cst_error *err)
{
    struct cst_criteria *criteria = finder->criteria;
    const struct cst_selection *selection = criteria->selection;
    struct cst_selection to_fault = *selection;
    struct cst_last last;

    to_fault.until = "fault";
    criteria->selection = &to_fault;

    int result = cst_last_start(&last, criteria, finder->options, err);

    criteria->selection = selection;
    *ticks = last.ticks;
    cst_last_free(&last);
    return result < 0 ? cst_wrap(err, "--time %s", selection->time.typed) : 0;
}

/* A cst_time_base_finder. */
static int find_base(void *context, enum cst_time_base base, uint64_t *time, struct cst_error *err)
{
    struct finder *finder = context;
    struct extent extent = { 0 };
    int result = base == CST_TIME_FAULT ? find_fault(finder, &extent.last, err)
                 : base == CST_TIME_END ? find_end(finder, &extent, err)
                                        : measure(finder, finder->options, true, &extent, err);

    *time = cst_time_or_ticks(finder->clock, base == CST_TIME_START ? extent.first : extent.last);
    return result;
}

/* The first tick at `time` or after it. */
static uint64_t tick_at(const struct finder *finder, uint64_t time)
{
    const uint64_t centuries = 1ULL << 33; /* in seconds; nanoseconds still fit in 64 bits */
    uint64_t frequency = finder->clock->frequency, low = 0;
    uint64_t span = CST_MIN(frequency, UINT64_MAX / centuries) * centuries;
    uint64_t high = finder->clock->ticks + CST_MIN(span, ~finder->clock->ticks);

    if (!frequency)
        return time;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;

        if (cst_time_or_ticks(finder->clock, middle) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int check_clock(const struct finder *finder, const struct cst_time_range *range,
                       struct cst_error *err)
{
    bool timed = false;

    CST_EACH (source, finder->criteria->tracks.rec->sources) {
        if (!cst_engine_decodes(finder->options, *source))
            continue;
        timed = true;
        if ((*source)->protocol < CST_STM && !cst_has_timestamps(*source))
            return cst_fail(err,
                            "--time cannot be applied: the trace of %s has no timestamps. Select "
                            "with --within, --last or --until",
                            (*source)->name);
    }
    if (timed && !finder->clock->frequency &&
        (range->from.given.in_seconds || range->from.offset.in_seconds ||
         range->to.given.in_seconds || range->to.offset.in_seconds))
        return cst_fail(err,
                        "--time %s: the recording does not say how fast its timestamps count, so "
                        "give whole ticks, as the listing prints them",
                        range->typed);
    return 0;
}

int cst_find_window(struct cst_criteria *criteria, struct cst_engine_options *options,
                    struct cst_error *err)
{
    const struct cst_time_range *range = &criteria->selection->time;
    struct finder finder = { criteria, options, &criteria->tracks.rec->clock };
    struct cst_time_limits limits;

    if (!range->typed)
        return 0;
    if (check_clock(&finder, range, err) < 0 ||
        cst_resolve_time_range(range, !finder.clock->frequency, find_base, &finder, &limits, err) <
            0)
        return -1;
    criteria->window = (struct cst_time_window){
        .is_set = true,
        .from = limits.first ? tick_at(&finder, limits.first) : 0,
        .until = limits.last < UINT64_MAX ? tick_at(&finder, limits.last + 1) : UINT64_MAX,
    };
    if (cst_longer_tail(criteria, 0) && criteria->window.from > criteria->launch_ticks)
        options->from_ticks = criteria->window.from;
    return 0;
}

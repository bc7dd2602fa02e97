#include "decode/select/last.h"

#include "decode/analysis/crash/point.h"
#include "decode/select/progress.h"
#include "decode/select/times.h"
#include "decode/select/until.h"

#define NO_POINT UINT64_MAX

/* One counting pass. A point is the number of events ahead of it. */
struct scout {
    struct cst_last *last;
    struct cst_until until;
    struct cst_times times;
    uint64_t events, point;
};

static void look_for_point(struct scout *scout, const struct cst_event *event)
{
    if (!cst_until_is_reached(&scout->until, event))
        return;
    scout->last->reached = scout->until.reached;
    scout->last->final_count = scout->until.ahead;
    scout->point = scout->events + (scout->until.ahead || event->type == CST_EVENT_EXCEPTION);
}

static void count_piece(struct scout *scout, const struct cst_piece *piece)
{
    struct cst_last *last = scout->last;
    struct cst_track *track = cst_track_of(&last->criteria->tracks, &piece->batch);
    bool searching = last->criteria->selection->until && piece->of_chosen_thread;
    uint64_t instructions = 0;

    for (size_t i = 0; i < piece->batch.count && scout->events < scout->point; i++) {
        const struct cst_event *event = &piece->batch.events[i];

        if (searching && scout->point == NO_POINT)
            look_for_point(scout, event);
        if (scout->events == scout->point)
            break;
        scout->events++;
        if (event->type != CST_EVENT_RANGE)
            last->ticks = cst_time_of(&scout->times, piece->batch.source, event);
        else if (scout->events == scout->point && last->final_count)
            instructions += last->final_count;
        else
            instructions += event->block->count;
    }
    if (piece->selected)
        CST_SLOT(last->quotas, track->index)->take += instructions;
    if (scout->events == scout->point)
        last->stopped = track;
}

/* Counts up to scout->point, which it looks for unless it is set. */
static int run_scout(struct scout *scout, struct cst_error *err)
{
    struct cst_last *last = scout->last;
    struct cst_event_filter *filter = cst_filter_open(last->criteria, &last->options, err);
    struct cst_progress progress = { .listener = last->options.progress, .task = "searching" };
    struct cst_piece piece;
    int more = filter ? 1 : -1;

    scout->events = 0;
    CST_EACH (quota, last->quotas)
        quota->take = 0;
    while (more > 0 && !last->stopped && (more = cst_filter_next(filter, &piece, err)) > 0) {
        count_piece(scout, &piece);
        cst_progress_step(&progress, cst_filter_engine(filter), piece.batch.count);
    }
    cst_progress_end(&progress);
    cst_filter_close(filter);
    free(scout->times.sources.at);
    scout->times = (struct cst_times){ 0 };
    return more < 0 ? -1 : 0;
}

static bool has_any(const struct cst_last *last)
{
    CST_EACH (quota, last->quotas)
        if (quota->take)
            return true;
    return false;
}

static int find_point(struct cst_last *last, struct cst_error *err)
{
    struct scout scout = { .last = last, .until = cst_until_of(last->criteria), .point = NO_POINT };
    int result = scout.until.kind == CST_UNTIL_FAULT
                     ? cst_find_crash_point(last->criteria, &last->options, &scout.point, err)
                     : 0;

    if (!scout.point)
        scout.point = NO_POINT;
    else if (!result)
        result = run_scout(&scout, err);
    if (!result && (scout.point == NO_POINT || !has_any(last)))
        result = cst_until_fail(&scout.until, scout.point != NO_POINT, err);
    last->events_left = scout.point;
    cst_until_free(&scout.until);
    return result;
}

/* Whether the part read holds enough of every thread that it, or the recording, tells of. */
static bool has_enough(struct cst_last *last)
{
    const struct cst_criteria *criteria = last->criteria;
    const struct cst_recording *rec = criteria->tracks.rec;
    struct cst_table seen = { 0 };
    bool enough = has_any(last);

    for (size_t i = 0; i < last->quotas.count; i++) {
        uint64_t count = last->quotas.at[i].take;

        enough &= !count || count >= criteria->selection->last;
        if (count)
            cst_table_put(&seen, (uint32_t)criteria->tracks.list.at[i]->tid, 0, last);
    }
    CST_EACH (thread, rec->threads)
        if (cst_criteria_has_thread(criteria, *thread, (*thread)->tid))
            enough &= cst_table_get(&seen, (uint32_t)(*thread)->tid, 0) != NULL;
    CST_EACH (tid, criteria->selection->tids)
        enough &= cst_table_get(&seen, (uint32_t)*tid, 0) != NULL;
    cst_table_free(&seen);
    return enough;
}

static int find_tail(struct cst_last *last, struct cst_error *err)
{
    struct scout scout = { .last = last, .point = NO_POINT };

    for (;;) {
        if (!last->criteria->window.is_set)
            last->options.tail_bytes = cst_longer_tail(last->criteria, last->options.tail_bytes);
        if (run_scout(&scout, err) < 0)
            return -1;
        if (!last->options.tail_bytes || has_enough(last))
            return 0;
    }
}

int cst_last_start(struct cst_last *last, struct cst_criteria *criteria,
                   const struct cst_engine_options *options, struct cst_error *err)
{
    uint64_t wanted = criteria->selection->last;

    *last = (struct cst_last){ .criteria = criteria, .options = *options, .events_left = NO_POINT };
    if ((criteria->selection->until ? find_point(last, err) : find_tail(last, err)) < 0)
        return -1;
    CST_EACH (quota, last->quotas) {
        quota->skip = wanted && quota->take > wanted ? quota->take - wanted : 0;
        quota->take -= quota->skip;
        quota->taking = !quota->skip && quota->take;
    }
    return 0;
}

void cst_last_free(struct cst_last *last)
{
    free(last->quotas.at);
    free(last->final_events.at);
}

/* Gives out the block that the quota starts in, as a part to skip and then a part to take. */
static void cut_block(struct cst_last *last, struct cst_quota *quota, struct cst_piece *piece)
{
    piece->batch = cst_batch_take(&last->rest.batch, 1);
    last->halves[1] = piece->batch.events[0];
    last->halves[0] =
        cst_cut_range(last->criteria->program, &last->halves[1], (unsigned)quota->skip);
    last->has_half = true;
    piece->batch.events = last->halves;
    piece->selected = false;
    quota->skip = 0;
    quota->take -= last->halves[1].block->count;
    quota->taking = true;
}

/* How many of the events lie on the same side of the quota's edges as the first. */
static size_t spend(struct cst_quota *quota, const struct cst_piece *rest)
{
    size_t count = 0;

    for (; count < rest->batch.count; count++) {
        const struct cst_event *event = &rest->batch.events[count];
        uint64_t *left = quota->taking ? &quota->take : &quota->skip;

        if (cst_tells_of_loss(event) && !quota->taking)
            break;
        if (event->type != CST_EVENT_RANGE || quota->closed)
            continue;
        if (!quota->take || (rest->selected && event->block->count > *left))
            break;
        if (rest->selected)
            *left -= event->block->count;
    }
    return count;
}

/* The point lies inside the last of the events. */
static void cut_final_range(struct cst_last *last)
{
    struct cst_batch *batch = &last->rest.batch;
    struct cst_event whole = batch->events[batch->count - 1];

    for (size_t i = 0; i + 1 < batch->count; i++)
        CST_APPEND(last->final_events, batch->events[i]);
    CST_APPEND(last->final_events,
               cst_cut_range(last->criteria->program, &whole, last->final_count));
    batch->events = last->final_events.at;
}

int cst_last_next(struct cst_last *last, struct cst_event_filter *filter, struct cst_piece *piece,
                  struct cst_error *err)
{
    struct cst_piece *rest = &last->rest;

    if (last->has_half) {
        last->has_half = false;
        *piece = *rest;
        piece->batch.events = &last->halves[1];
        piece->batch.count = 1;
        return 1;
    }
    if (!rest->batch.count) {
        int more = last->events_left ? cst_filter_next(filter, rest, err) : 0;

        if (more <= 0)
            return more;
        rest->batch.count = (size_t)CST_MIN(rest->batch.count, last->events_left);
        last->events_left -= rest->batch.count;
        if (!last->events_left && last->final_count)
            cut_final_range(last);
    }

    size_t track = cst_track_of(&last->criteria->tracks, &rest->batch)->index;
    struct cst_quota *quota = CST_SLOT(last->quotas, track);
    size_t count;

    *piece = *rest;
    while (!(count = spend(quota, rest))) {
        if (cst_tells_of_loss(rest->batch.events)) {
            piece->batch = cst_batch_take(&rest->batch, 1);
            piece->of_chosen_thread &= !quota->closed;
            /* That is where the reading began, not the trace. */
            if (last->options.tail_bytes && piece->batch.events->code == CST_GAP_UNSYNCED)
                piece->selected = false;
            return 1;
        }
        if (quota->skip) {
            cut_block(last, quota, piece);
            return 1;
        }
        quota->closed = !quota->take || quota->taking;
        quota->taking = !quota->closed;
    }
    piece->batch = cst_batch_take(&rest->batch, count);
    piece->selected &= quota->taking;
    piece->of_chosen_thread &= !quota->closed;
    return 1;
}

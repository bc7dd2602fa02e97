#include "decode/replay/pass.h"

#include "common/search.h"
#include "decode/analysis/stacks/saved.h"
#include "decode/engine/traits.h"
#include "decode/replay/without_cycles.h"

enum {
    STACK_BUDGET = 128 << 20 /* bytes of saved stacks, spread over the trace */
};

/* ---- Bookmarks ---- */

static const struct cst_recording *recording_of(const struct cst_replay_survey *survey)
{
    return cst_program_recording(survey->criteria->program);
}

static struct cst_source_trail *copy_trails(const struct cst_replay_survey *survey,
                                            const struct cst_source_trail *trails)
{
    size_t count = recording_of(survey)->sources.count;

    return memcpy(cst_alloc(count, sizeof *trails), trails, count * sizeof *trails);
}

struct cst_stacks *cst_new_replay_stacks(const struct cst_replay_survey *survey)
{
    return cst_stacks_open(survey->criteria, survey->options);
}

void cst_replay_survey_start(struct cst_replay_survey *survey, struct cst_criteria *criteria,
                             const struct cst_engine_options *options)
{
    *survey = (struct cst_replay_survey){ .criteria = criteria, .options = options };

    size_t sources = recording_of(survey)->sources.count;
    struct cst_bookmark first = { .trails = cst_alloc(sources, sizeof *first.trails),
                                  .stacks = cst_new_replay_stacks(survey) };

    for (size_t i = 0; i < sources; i++)
        first.trails[i].may_pause = true;
    CST_APPEND(survey->bookmarks, first);
}

void cst_replay_survey_free(struct cst_replay_survey *survey)
{
    CST_EACH (mark, survey->bookmarks) {
        cst_checkpoint_free(mark->checkpoint);
        free(mark->trails);
        cst_stacks_close(mark->stacks);
    }
    free(survey->bookmarks.at);
    free(survey->has_gap.at);
}

size_t cst_bookmark_before(const struct cst_replay_survey *survey, uint64_t events,
                           bool with_stacks)
{
    const struct cst_bookmark *marks = survey->bookmarks.at;
    size_t index =
        CST_COUNT_LEADING(survey->bookmarks.count - 1, i, marks[i + 1].place.events <= events);

    while (with_stacks && !marks[index].stacks)
        index--;
    return index;
}

/* They are about a page apart, and further for every eight sources. */
static void consider_bookmark(struct cst_pass *pass)
{
    struct cst_replay_survey *survey = pass->survey;
    const struct cst_engine *engine = cst_filter_engine(pass->filter);
    uint64_t spacing = CST_PAGE_EVENTS * (1 + recording_of(survey)->sources.count / 8);
    struct cst_bookmark mark = { .place = pass->here };

    if (mark.place.events <
            survey->bookmarks.at[survey->bookmarks.count - 1].place.events + spacing ||
        !cst_engine_is_between_groups(engine) ||
        !(mark.checkpoint = cst_filter_checkpoint(pass->filter)))
        return;
    mark.progress = pass->first_progress + (1 - pass->first_progress) * cst_engine_progress(engine);
    mark.trails = copy_trails(survey, pass->trails);
    if ((double)survey->stack_bytes <= mark.progress * STACK_BUDGET) {
        mark.stacks = cst_new_replay_stacks(survey);
        cst_stacks_assign(mark.stacks, pass->stacks);
        survey->stack_bytes += cst_stacks_size(mark.stacks);
    }
    CST_APPEND(survey->bookmarks, mark);
}

/* ---- Beginning and ending ---- */

static bool is_watched(void *user, const struct cst_block *block)
{
    struct cst_pass *pass = user;

    if (!pass->shortened)
        return false;
    pthread_mutex_lock(pass->lock);

    bool watched = pass->watch.has(pass->watch.user, block);

    pthread_mutex_unlock(pass->lock);
    return watched;
}

static void shorten_batches(struct cst_pass *pass)
{
    struct cst_engine *engine = (struct cst_engine *)cst_filter_engine(pass->filter);

    pass->shortened = true;
    if (pass->kind == CST_PASS_SUMMARIES) {
        cst_engine_summarize(engine);
        return;
    }
    pass->summing =
        cst_summing_open(pass->stacks, pass->survey->criteria, cst_engine_threads(engine));
    pass->lock = pass->stacks->lock;
    pass->summer = cst_summing_digester(pass->summing);

    struct cst_digester digester = pass->summer;

    CST_EACH (source, recording_of(pass->survey)->sources)
        if (cst_traits_of(*source).counts_cycles)
            digester = cst_without_cycles(&pass->summer);
    cst_engine_digest(engine, &digester);
}

int cst_pass_open(struct cst_pass *pass, size_t bookmark, struct cst_error *err)
{
    const struct cst_bookmark *mark = &pass->survey->bookmarks.at[bookmark];
    struct cst_engine_options options = *pass->survey->options;

    options.from = mark->checkpoint;
    options.digests_by_group = true;
    if (pass->kind == CST_PASS_RANGES) /* it is short, and other threads would only read ahead */
        options.threads = 1;
    if (pass->watch.has)
        options.watch = (struct cst_block_watch){ is_watched, pass };
    pass->here = mark->place;
    pass->trails = copy_trails(pass->survey, mark->trails);
    pass->first_progress = mark->progress;
    pass->own_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pass->lock = &pass->own_lock;
    pass->filter = cst_filter_open(pass->survey->criteria, &options, err);
    if (!pass->filter)
        return -1;
    if (pass->kind == CST_PASS_RANGES)
        return 0;
    pass->progress = (struct cst_progress){ .listener = options.progress, .task = "searching" };
    if (cst_filter_takes_whole_batches(pass->filter))
        shorten_batches(pass);
    return 0;
}

void cst_pass_close(struct cst_pass *pass)
{
    cst_progress_end(&pass->progress);
    cst_filter_close(pass->filter);
    cst_summing_close(pass->summing);
    free(pass->trails);
    free(pass->gaps.at);
}

/* ---- Gaps ---- */

static void add_gap(struct cst_pass *pass, struct cst_event gap)
{
    size_t page = pass->here.events / CST_PAGE_EVENTS;

    CST_APPEND(pass->gaps, (struct cst_page_gap){ pass->here.instruction, pass->track,
                                                  pass->piece.batch.source, gap });
    *CST_SLOT(pass->survey->has_gap, page) = true;
}

static void follow_range(struct cst_source_trail *trail, const struct cst_event *range)
{
    const struct cst_block *block = range->block;

    trail->may_pause = range->code && block->ending == CST_ENDS_EXCEPTION_RETURN;
    if (!range->code || block->ending < CST_ENDS_JUMP)
        trail->next = cst_end_of(range);
    else
        trail->next = block->ending < CST_ENDS_INDIRECT_JUMP ? cst_target_in(range->load, block)
                                                             : CST_NO_ADDRESS;
}

/* Takes the ranges from `range` on, and returns the next event. */
static const struct cst_event *read_ranges(struct cst_pass *pass, struct cst_source_trail *trail,
                                           const struct cst_event *range)
{
    const struct cst_event *first = range;
    const struct cst_event *end = pass->piece.batch.events + pass->piece.batch.count;
    uint64_t instructions = 0;

    if (trail->silence && pass->piece.selected && pass->here.instruction &&
        cst_start_of(range) != trail->next &&
        (!trail->may_pause || recording_of(pass->survey)->filter.intermittent))
        add_gap(pass, (struct cst_event){ .type = CST_EVENT_GAP, .code = trail->silence });
    trail->silence = 0;
    for (; range < end && range->type == CST_EVENT_RANGE; range++)
        instructions += range->block->count;
    follow_range(trail, range - 1);
    pass->here.events += (uint64_t)(range - first);
    pass->here.instruction += pass->piece.selected ? instructions : 0;
    return range;
}

static void read_gap(struct cst_pass *pass, struct cst_source_trail *trail,
                     const struct cst_event *gap)
{
    if (gap->code <= CST_GAP_PATHLESS || cst_tells_of_loss(gap)) {
        *trail = (struct cst_source_trail){ .next = CST_NO_ADDRESS, .may_pause = true };
        if (pass->piece.selected)
            add_gap(pass, *gap);
    } else if (gap->code == CST_GAP_TRACE_OFF || gap->code == CST_GAP_BREAK) {
        trail->silence = gap->code;
    }
}

/* ---- Pieces ---- */

static uint64_t events_in(const struct cst_event *event)
{
    return event->type == CST_EVENT_SUMMARY ? event->number : event->type != CST_EVENT_CYCLES;
}

static void read_other(struct cst_pass *pass, struct cst_source_trail *trail,
                       const struct cst_event *event)
{
    switch (event->type) {
    case CST_EVENT_SUMMARY: /* in a chosen thread, the first range after a gap is in none */
        pass->here.instruction += pass->piece.selected ? event->instructions : 0;
        if (event->code == CST_BEGINS_LEG)
            follow_range(trail, &((const struct cst_leg *)event->digest)->last);
        break;
    case CST_EVENT_TIME:
        pass->here.ticks = CST_MAX(pass->here.ticks, event->value);
        break;
    case CST_EVENT_EXCEPTION:
    case CST_EVENT_EXCEPTION_RETURN:
        trail->may_pause = true;
        break;
    case CST_EVENT_GAP:
        read_gap(pass, trail, event);
        break;
    default:
        break;
    }
    pass->here.events += events_in(event);
}

static void read_piece(struct cst_pass *pass)
{
    const struct cst_batch *batch = &pass->piece.batch;
    struct cst_source_trail *trail = &pass->trails[batch->source->index];

    cst_walk_piece(pass->stacks, &pass->piece);
    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;) {
        if (event->type == CST_EVENT_RANGE)
            event = read_ranges(pass, trail, event);
        else
            read_other(pass, trail, event++);
    }
    if (pass->here.events > pass->survey->reached.events)
        pass->survey->reached = pass->here;
}

/* Moves events from `rest` to `piece`, until they count as `most`. Returns what they count as. */
static uint64_t take_piece(struct cst_pass *pass, uint64_t most)
{
    struct cst_batch *rest = &pass->rest.batch;
    uint64_t events = 0;
    size_t count = 0;

    while (count < rest->count && events < most)
        events += events_in(&rest->events[count++]);
    pass->piece = pass->rest;
    pass->piece.batch = cst_batch_take(rest, count);
    return events;
}

static int finish(struct cst_pass *pass, int more, struct cst_error *err)
{
    struct cst_replay_survey *survey = pass->survey;

    cst_filter_close(pass->filter);
    pass->filter = NULL;
    if (!more && pass->here.events < survey->reached.events)
        return cst_fail(err, "%s has changed since it was first read", recording_of(survey)->path);
    survey->ended |= !more;
    return more;
}

int cst_pass_next(struct cst_pass *pass, uint64_t end, struct cst_error *err)
{
    if (pass->here.events >= end || !pass->filter)
        return 0;
    if (!pass->rest.batch.count) {
        if (pass->stacks)
            consider_bookmark(pass);

        int more = cst_filter_next(pass->filter, &pass->rest, err);

        if (more <= 0)
            return finish(pass, more, err);
    }

    const struct cst_engine *engine = cst_filter_engine(pass->filter);
    uint64_t events = take_piece(pass, end - pass->here.events);

    pass->track = cst_track_of(&pass->survey->criteria->tracks, &pass->piece.batch);
    pass->before = pass->here;
    pass->gaps.count = 0;
    pass->met_watched = !pass->shortened || cst_engine_met_watched(engine);
    if (pass->stacks)
        read_piece(pass);
    else
        pass->here.events += events;
    cst_progress_step(&pass->progress, engine, events / 100); /* they are so much quicker here */
    return 1;
}

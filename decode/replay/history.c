#include "decode/replay/history.h"

#include "common/search.h"
#include "decode/analysis/stacks/saved.h"

enum {
    RECENT_EVENTS = 1024, /* so many can be stepped back through without a long walk */
};

struct search {
    struct cst_goal goal;
    bool backwards;
    uint64_t bound;     /* it takes instructions from this one on, or backwards those below it */
    uint64_t gap_bound; /* likewise, the gaps that lie just ahead of them */
    bool passed_gap;
};

void cst_history_start(struct cst_replay_history *history, struct cst_criteria *criteria,
                       const struct cst_engine_options *options)
{
    *history = (struct cst_replay_history){ .shows_a64 = true,
                                            .shows_aarch32 = true,
                                            .walked_page = CST_NO_PAGE };
    cst_pages_start(&history->pages, criteria, options);
    history->recent.stacks = cst_new_replay_stacks(&history->pages.survey);
    history->now.stacks = cst_new_replay_stacks(&history->pages.survey);
}

void cst_history_free(struct cst_replay_history *history)
{
    cst_stacks_close(history->recent.stacks);
    cst_stacks_close(history->now.stacks);
    cst_pages_free(&history->pages);
}

static int turn_to(struct cst_replay_history *history, size_t number, struct cst_error *err)
{
    return cst_turn_to_page(&history->pages, number, err);
}

int cst_return_to(struct cst_replay_history *history, struct cst_replay_position position,
                  struct cst_error *err)
{
    history->position = position;
    return turn_to(history, position.page, err);
}

/* A move that found nothing may have left the position's page. */
static enum cst_replay_outcome settle(struct cst_replay_history *history,
                                      enum cst_replay_outcome outcome, struct cst_error *err)
{
    if (outcome == CST_OUTCOME_FAILED || turn_to(history, history->position.page, err) < 0)
        return CST_OUTCOME_FAILED;
    return outcome;
}

/* ---- In one page ---- */

static void land(struct cst_replay_history *history, size_t event, unsigned index)
{
    const struct cst_replay_page *page = &history->pages.page;

    history->position =
        (struct cst_replay_position){ cst_instruction_at(page, event) + index, page->number, event,
                                      index, page->events.at[event].type != CST_EVENT_RANGE };
}

/* An index that steps below 0 wraps round, and so is out of bounds. */
static size_t step_of(const struct search *search)
{
    return search->backwards ? SIZE_MAX : 1;
}

static bool stops_at_gap(const struct cst_goal *goal, const struct cst_page_gap *gap)
{
    return goal->gaps &&
           (!goal->track || gap->track == goal->track || cst_tells_of_loss(&gap->event));
}

/* The first gap in the page that the search would stop at, or NULL. */
static const struct cst_page_gap *find_gap(const struct cst_replay_page *page,
                                           const struct search *search)
{
    size_t below =
        CST_COUNT_LEADING(page->gaps.count, i, page->gaps.at[i].instruction < search->gap_bound);

    for (size_t i = below - search->backwards; i < page->gaps.count; i += step_of(search))
        if (stops_at_gap(&search->goal, &page->gaps.at[i]))
            return &page->gaps.at[i];
    return NULL;
}

static enum cst_replay_outcome look_in_range(struct cst_replay_history *history,
                                             const struct search *search, size_t event)
{
    const struct cst_goal *goal = &search->goal;
    const struct cst_event *range = &history->pages.page.events.at[event];
    const struct cst_track *track = cst_piece_at(&history->pages.page, event)->track;
    uint64_t start = cst_instruction_at(&history->pages.page, event),
             end = start + range->block->count;

    if (!(range->block->isa == CST_A64 ? history->shows_a64 : history->shows_aarch32) ||
        (search->backwards ? start >= search->bound : end <= search->bound))
        return CST_OUTCOME_ENDED;

    bool arrives =
        (goal->any_instruction || search->passed_gap) && (!goal->track || goal->track == track);
    unsigned first = (unsigned)(search->backwards ? CST_MIN(end, search->bound) - 1 - start
                                                  : CST_MAX(start, search->bound) - start);
    unsigned last = arrives ? first : search->backwards ? 0 : range->block->count - 1U;
    int hit = goal->breakpoints && (!goal->breaking || goal->breaking == track) &&
                      cst_may_have_breakpoint(goal->breakpoints, range->block)
                  ? cst_find_breakpoint(goal->breakpoints, range, first, last)
                  : -1;

    if (hit < 0 && !arrives)
        return CST_OUTCOME_ENDED;
    land(history, event, hit < 0 ? first : (unsigned)hit);
    return hit < 0 ? CST_OUTCOME_ARRIVED : CST_OUTCOME_BREAKPOINT;
}

static void pass_gap(struct cst_replay_history *history, struct search *search,
                     const struct cst_page_gap *gap)
{
    search->passed_gap = true;
    history->gap = *gap;
}

static enum cst_replay_outcome look_in_page(struct cst_replay_history *history,
                                            struct search *search)
{
    const struct cst_replay_page *page = &history->pages.page;
    const struct cst_page_gap *gap = search->passed_gap ? NULL : find_gap(page, search);
    size_t count = page->events.count;
    size_t event = CST_COUNT_LEADING(count, i, cst_instruction_at(page, i) <= search->bound);

    for (event -= event || search->backwards; event < count; event += step_of(search)) {
        const struct cst_page_piece *kept = cst_piece_at(page, event);
        uint8_t type = page->events.at[event].type;
        enum cst_replay_outcome outcome = CST_OUTCOME_ENDED;

        if (gap && (cst_instruction_at(page, event) >= gap->instruction) != search->backwards) {
            pass_gap(history, search, gap);
            gap = NULL;
        }
        if (type == CST_EVENT_RANGE && kept->piece.selected)
            outcome = look_in_range(history, search, event);
        if (type == CST_EVENT_EXCEPTION && search->goal.any_exception &&
            kept->track == search->goal.track)
            search->goal.any_instruction = true;
        if (outcome != CST_OUTCOME_ENDED)
            return outcome;
    }
    if (gap)
        pass_gap(history, search, gap);
    return CST_OUTCOME_ENDED;
}

/* ---- Across pages ---- */

static bool watches(void *user, const struct cst_block *block)
{
    return cst_is_near_breakpoint(((const struct cst_goal *)user)->breakpoints, block);
}

static bool may_hold_goal(void *user, const struct cst_pass *pass)
{
    const struct cst_goal *goal = user;

    if ((goal->any_instruction || goal->any_exception) && pass->piece.of_chosen_thread &&
        (!goal->track || goal->track == pass->track))
        return true;
    return goal->breakpoints && pass->met_watched && pass->piece.selected &&
           (!goal->breaking || goal->breaking == pass->track);
}

static enum cst_replay_outcome skim(struct cst_replay_history *history, const struct search *search,
                                    size_t number, struct cst_page_span *found,
                                    struct cst_error *err)
{
    struct cst_goal goal = search->goal;
    struct cst_sieve sieve = { goal.breakpoints ? watches : NULL, may_hold_goal, &goal, goal.gaps,
                               history->interrupter };

    goal.any_instruction |= search->passed_gap;
    return cst_skim(&history->pages.survey, &sieve, number, search->backwards, found, err);
}

static enum cst_replay_outcome search_from(struct cst_replay_history *history, struct search search,
                                           size_t number, struct cst_error *err)
{
    size_t close_by = search.backwards ? 1 : CST_PAGES_CLOSE_BY, unskimmed = close_by;
    struct cst_page_span span;

    for (;;) {
        if (turn_to(history, number, err) < 0)
            return CST_OUTCOME_FAILED;

        enum cst_replay_outcome outcome = look_in_page(history, &search);

        if (outcome != CST_OUTCOME_ENDED)
            return outcome;
        if (number + step_of(&search) >= cst_pages_known(&history->pages))
            return settle(history, outcome, err);
        if (cst_interrupts(history->interrupter))
            return settle(history, CST_OUTCOME_INTERRUPTED, err);
        if (unskimmed--) {
            number += step_of(&search);
            continue;
        }
        if ((outcome = skim(history, &search, number, &span, err)))
            return settle(history, outcome, err);
        number = search.backwards ? span.last : span.first;
        unskimmed = span.last - span.first + close_by;
    }
}

enum cst_replay_outcome cst_search(struct cst_replay_history *history, struct cst_goal goal,
                                   bool backwards, struct cst_error *err)
{
    struct cst_replay_position here = history->position;
    uint64_t next = here.instruction + !here.at_exception;

    return search_from(
        history,
        (struct search){ goal, backwards, backwards ? here.instruction : next, next, false },
        here.page, err);
}

/* A place that is wanted by its instruction, or else by its time. */
struct target {
    const struct cst_clock *clock; /* NULL for an instruction */
    uint64_t value;
};

static bool is_beyond(const struct target *target, struct cst_trace_place place)
{
    return target->clock
               ? place.ticks && cst_clock_time(target->clock, place.ticks) >= target->value
               : place.instruction > target->value;
}

static bool has_passed(void *target, const struct cst_pass *pass)
{
    return is_beyond(target, pass->here);
}

/* The page of the last bookmark that is not beyond the target. */
static enum cst_replay_outcome find_page(struct cst_replay_history *history, struct target target,
                                         size_t *number, struct cst_error *err)
{
    struct cst_replay_survey *survey = &history->pages.survey;
    struct cst_sieve sieve = { NULL, has_passed, &target, false, history->interrupter };
    enum cst_replay_outcome outcome =
        is_beyond(&target, survey->reached)
            ? CST_OUTCOME_ARRIVED
            : cst_skim_unread(survey, &sieve, &(struct cst_page_span){ 0 }, err);

    *number = cst_page_of_bookmark(
        &history->pages, CST_COUNT_LEADING(survey->bookmarks.count - 1, i,
                                           !is_beyond(&target, survey->bookmarks.at[i + 1].place)));
    return outcome == CST_OUTCOME_ENDED ? CST_OUTCOME_ARRIVED : outcome;
}

static enum cst_replay_outcome go_from(struct cst_replay_history *history, struct search search,
                                       struct cst_error *err)
{
    const struct cst_replay_page *page = &history->pages.page;
    size_t number = page->number;
    enum cst_replay_outcome outcome = CST_OUTCOME_ARRIVED;

    if (number == CST_NO_PAGE || search.bound < page->first || search.bound >= page->end)
        outcome = find_page(history, (struct target){ NULL, search.bound }, &number, err);
    while (!outcome && !(outcome = turn_to(history, number, err)) && page->end <= search.bound &&
           number + 1 < cst_pages_known(&history->pages))
        number++;
    search.goal.any_instruction = true;
    return outcome ? settle(history, outcome, err) : search_from(history, search, number, err);
}

enum cst_replay_outcome cst_go_to_instruction(struct cst_replay_history *history,
                                              uint64_t instruction, struct cst_error *err)
{
    return go_from(history, (struct search){ .bound = instruction }, err);
}

enum cst_replay_outcome cst_go_before(struct cst_replay_history *history, uint64_t instruction,
                                      const struct cst_track *track, struct cst_error *err)
{
    return go_from(history,
                   (struct search){ .goal.track = track, .backwards = true, .bound = instruction },
                   err);
}

/* The first selected range of a source that has `reached` the time, or the page's end. */
static size_t find_time(const struct cst_replay_page *page, const struct cst_clock *clock,
                        uint64_t nanoseconds, bool *reached)
{
    for (size_t i = 0; i < page->events.count; i++) {
        const struct cst_event *event = &page->events.at[i];
        const struct cst_piece *piece = &cst_piece_at(page, i)->piece;

        if (event->type == CST_EVENT_TIME && event->value)
            reached[piece->batch.source->index] |=
                cst_clock_time(clock, event->value) >= nanoseconds;
        if (event->type == CST_EVENT_RANGE && piece->selected &&
            reached[piece->batch.source->index])
            return i;
    }
    return page->events.count;
}

enum cst_replay_outcome cst_go_to_time(struct cst_replay_history *history, uint64_t nanoseconds,
                                       struct cst_error *err)
{
    const struct cst_recording *rec = history->now.stacks->tracks->rec;
    const struct cst_replay_page *page = &history->pages.page;
    bool *reached = cst_alloc(rec->sources.count, sizeof *reached);
    size_t number = 0, event = 0;
    enum cst_replay_outcome outcome =
        find_page(history, (struct target){ &rec->clock, nanoseconds }, &number, err);

    for (; !outcome; number++) {
        if (number == cst_pages_known(&history->pages))
            outcome = CST_OUTCOME_ENDED;
        else if (turn_to(history, number, err) < 0)
            outcome = CST_OUTCOME_FAILED;
        else if ((event = find_time(page, &rec->clock, nanoseconds, reached)) < page->events.count)
            break;
    }
    free(reached);
    return outcome ? settle(history, outcome, err)
                   : cst_go_to_instruction(history, cst_instruction_at(page, event), err);
}

enum cst_replay_outcome cst_go_to_exception(struct cst_replay_history *history, bool only_faults,
                                            struct cst_error *err)
{
    const struct cst_replay_page *page = &history->pages.page;
    const struct cst_track *track = cst_piece_here(history)->track;
    struct cst_replay_position from = history->position;
    enum cst_replay_outcome outcome = CST_OUTCOME_ENDED;

    if (from.at_exception || from.index + 1 < cst_event_here(history)->block->count)
        return outcome;
    /* An exception follows its track's last range closely, so two pages hold it. */
    for (size_t number = from.page;
         number <= from.page + 1 && number < cst_pages_known(&history->pages); number++) {
        if (turn_to(history, number, err) < 0)
            return CST_OUTCOME_FAILED;
        for (size_t i = number == from.page ? from.event + 1 : 0; i < page->events.count; i++) {
            const struct cst_page_piece *kept = cst_piece_at(page, i);
            const struct cst_event *event = &page->events.at[i];

            if (kept->track != track)
                continue;
            if (event->type == CST_EVENT_RANGE && kept->piece.selected)
                return settle(history, outcome, err);
            if (event->type == CST_EVENT_EXCEPTION && kept->piece.selected &&
                event->code & CST_EXCEPTION_HAS_ADDRESS &&
                (!only_faults || cst_exception_of(kept->piece.batch.source, event->number).kind ==
                                     CST_EXCEPTION_FAULT)) {
                land(history, i, 0);
                return CST_OUTCOME_ARRIVED;
            }
        }
    }
    return settle(history, outcome, err);
}

/* ---- Stacks ---- */

static void walk_to(struct cst_replay_history *history, size_t events)
{
    cst_walk_page(&history->pages.page, history->now.events, events, history->now.stacks);
    history->now.events = events;
}

const struct cst_stacks *cst_history_stacks(struct cst_replay_history *history,
                                            struct cst_error *err)
{
    size_t wanted = history->position.event + 1;

    if (turn_to(history, history->position.page, err) < 0)
        return NULL;
    if (history->walked_page != history->position.page) {
        history->walked_page = history->position.page;
        history->now.events = history->recent.events = SIZE_MAX;
    }
    if (history->now.events > wanted && history->recent.events <= wanted) {
        cst_stacks_assign(history->now.stacks, history->recent.stacks);
        history->now.events = history->recent.events;
    } else if (history->now.events > wanted) {
        cst_stacks_assign(history->now.stacks, history->pages.page.stacks);
        history->now.events = 0;
        walk_to(history, wanted - CST_MIN(wanted, (size_t)RECENT_EVENTS));
        cst_stacks_assign(history->recent.stacks, history->now.stacks);
        history->recent.events = history->now.events;
    }
    walk_to(history, wanted);
    return history->now.stacks;
}

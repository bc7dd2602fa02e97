#include "decode/replay/start.h"

#include "decode/analysis/crash/crash.h"
#include "decode/select/until.h"

struct point {
    const struct cst_track *track; /* NULL until it is found */
    uint64_t instruction;          /* the next after it */
};

/* It lies after so many of that event's instructions. */
static struct point point_in(const struct cst_replay_page *page, size_t event, uint64_t ahead)
{
    const struct cst_page_piece *kept = cst_piece_at(page, event);

    return (struct point){ kept->track,
                           cst_instruction_at(page, event) + (kept->piece.selected ? ahead : 0) };
}

/* ---- A name, or the first exception ---- */

static bool watches(void *until, const struct cst_block *block)
{
    return cst_count_ahead_of_name(until, block) < block->count;
}

static bool may_hold_point(void *user, const struct cst_pass *pass)
{
    struct cst_until *until = user;
    const struct cst_batch *batch = &pass->piece.batch;

    if (!pass->piece.of_chosen_thread)
        return false;
    if (until->kind == CST_UNTIL_NAME && pass->met_watched)
        return true;
    for (size_t i = 0; i < batch->count; i++)
        if (cst_until_is_reached(until, &batch->events[i]))
            return true;
    return false;
}

static struct point look_in_page(const struct cst_replay_page *page, struct cst_until *until)
{
    until->has_run = page->first;
    for (size_t i = 0; i < page->events.count; i++)
        if (cst_piece_at(page, i)->piece.of_chosen_thread &&
            cst_until_is_reached(until, &page->events.at[i]))
            return point_in(page, i, until->ahead);
    return (struct point){ 0 };
}

static int find_event(struct cst_pages *pages, struct cst_until *until, struct point *point,
                      struct cst_error *err)
{
    struct cst_sieve sieve = { .watches = until->kind == CST_UNTIL_NAME ? watches : NULL,
                               .may_hold = may_hold_point,
                               .user = until };
    struct cst_page_span span = { 0, 0 };
    enum cst_replay_outcome outcome = CST_OUTCOME_ARRIVED;

    for (; !outcome; outcome = cst_skim(&pages->survey, &sieve, span.last, false, &span, err)) {
        /* A watched block may run anywhere in its stretch, which can fill a few pages. */
        for (span.last += CST_PAGES_CLOSE_BY;
             span.first <= span.last && span.first < cst_pages_known(pages); span.first++) {
            if (cst_turn_to_page(pages, span.first, err) < 0)
                return -1;
            if ((*point = look_in_page(&pages->page, until)).track)
                return 0;
        }
    }
    return outcome == CST_OUTCOME_FAILED ? -1 : 0;
}

/* ---- The fault ---- */

static uint64_t instructions_run(const struct cst_stacks *stacks, const struct cst_track *track)
{
    const struct cst_stack *stack =
        track->index < stacks->list.count ? stacks->list.at[track->index] : NULL;

    return stack ? cst_instructions_run(stack) : 0;
}

/* The point after so many of a track's instructions, selected or not. */
static int find_count(struct cst_pages *pages, const struct cst_track *track, uint64_t count,
                      struct point *point, struct cst_error *err)
{
    const struct cst_replay_page *page = &pages->page;
    const struct cst_bookmark *marks = pages->survey.bookmarks.at;
    size_t bookmark = pages->survey.bookmarks.count - 1;

    while (bookmark &&
           (!marks[bookmark].stacks || instructions_run(marks[bookmark].stacks, track) >= count))
        bookmark--;
    *point = (struct point){ track, 0 };
    for (size_t number = cst_page_of_bookmark(pages, bookmark);
         count && number < cst_pages_known(pages); number++) {
        if (cst_turn_to_page(pages, number, err) < 0)
            return -1;

        uint64_t left = count - instructions_run(page->stacks, track);

        for (size_t i = 0; i < page->events.count; i++) {
            const struct cst_page_piece *kept = cst_piece_at(page, i);
            const struct cst_event *event = &page->events.at[i];

            if (event->type != CST_EVENT_RANGE || kept->track != track ||
                !kept->piece.of_chosen_thread)
                continue;
            if (left <= event->block->count) {
                *point = point_in(page, i, left);
                return 0;
            }
            left -= event->block->count;
        }
    }
    return 0;
}

static int find_fault(struct cst_pages *pages, struct point *point, struct cst_error *err)
{
    struct cst_stacks *stacks = cst_new_replay_stacks(&pages->survey);
    struct cst_crash_watch watch;

    cst_crash_watch_start(&watch, stacks);

    int result = cst_skim_stacks(&pages->survey, 0, UINT64_MAX, stacks, err);

    cst_stacks_finish(stacks);

    const struct cst_incident *incident =
        cst_find_crash(&watch, pages->survey.criteria->selection).incident;

    if (!result && incident && incident->kind != CST_LAST_SEEN)
        result = find_count(pages, incident->stack->track, incident->instructions, point, err);
    cst_crash_watch_free(&watch);
    cst_stacks_close(stacks);
    return result;
}

/* ---- Going there ---- */

static enum cst_replay_outcome go_to_point(struct cst_replay_history *history, struct point point,
                                           enum cst_until_kind kind, struct cst_error *err)
{
    enum cst_replay_outcome outcome = kind == CST_UNTIL_NAME
                                          ? cst_go_to_instruction(history, point.instruction, err)
                                          : CST_OUTCOME_ENDED;

    if (outcome != CST_OUTCOME_ENDED)
        return outcome;
    outcome = cst_go_before(history, point.instruction, point.track, err);
    if (outcome == CST_OUTCOME_ENDED)
        return cst_go_before(history, point.instruction, NULL, err);
    if (!outcome &&
        cst_go_to_exception(history, kind == CST_UNTIL_FAULT, err) == CST_OUTCOME_FAILED)
        return CST_OUTCOME_FAILED;
    return outcome;
}

enum cst_replay_outcome cst_go_to_until(struct cst_replay_history *history, struct cst_error *err)
{
    struct cst_pages *pages = &history->pages;
    struct cst_until until = cst_until_of(pages->survey.criteria);
    struct point point = { 0 };
    int result = until.kind == CST_UNTIL_FAULT ? find_fault(pages, &point, err)
                                               : find_event(pages, &until, &point, err);

    if (!result && !point.instruction)
        result = cst_until_fail(&until, point.track, err);
    cst_until_free(&until);
    return result < 0 ? CST_OUTCOME_FAILED : go_to_point(history, point, until.kind, err);
}

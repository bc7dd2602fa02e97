#include "decode/replay/pages.h"

#include "decode/analysis/stacks/saved.h"

void cst_pages_start(struct cst_pages *pages, struct cst_criteria *criteria,
                     const struct cst_engine_options *options)
{
    *pages = (struct cst_pages){ .page.number = CST_NO_PAGE };
    cst_replay_survey_start(&pages->survey, criteria, options);
    pages->page.stacks = cst_new_replay_stacks(&pages->survey);
    pages->reader.stacks = cst_new_replay_stacks(&pages->survey);
}

void cst_pages_free(struct cst_pages *pages)
{
    cst_pass_close(&pages->reader);
    cst_stacks_close(pages->reader.stacks);
    cst_stacks_close(pages->page.stacks);
    free(pages->page.events.at);
    free(pages->page.index.at);
    free(pages->page.pieces.at);
    free(pages->page.gaps.at);
    cst_replay_survey_free(&pages->survey);
}

/* The next moves are likely to need them again. */
static int lend_stacks(struct cst_pages *pages, size_t bookmark, struct cst_error *err)
{
    struct cst_replay_survey *survey = &pages->survey;
    uint64_t events = survey->bookmarks.at[bookmark].place.events;
    size_t from = cst_bookmark_before(survey, events, true);
    struct cst_stacks *stacks = cst_new_replay_stacks(survey);

    cst_stacks_assign(stacks, survey->bookmarks.at[from].stacks);
    if (cst_skim_stacks(survey, from, events, stacks, err) < 0) {
        cst_stacks_close(stacks);
        return -1;
    }
    if (pages->borrower) {
        cst_stacks_close(survey->bookmarks.at[pages->borrower].stacks);
        survey->bookmarks.at[pages->borrower].stacks = NULL;
    }
    survey->bookmarks.at[bookmark].stacks = stacks;
    pages->borrower = bookmark;
    return 0;
}

static int restart_reader(struct cst_pages *pages, size_t bookmark, struct cst_error *err)
{
    struct cst_replay_survey *survey = &pages->survey;
    struct cst_pass *reader = &pages->reader;

    cst_pass_close(reader);
    *reader = (struct cst_pass){ .survey = survey, .stacks = reader->stacks };
    if (!survey->bookmarks.at[bookmark].stacks && lend_stacks(pages, bookmark, err) < 0)
        return -1;
    cst_stacks_assign(reader->stacks, survey->bookmarks.at[bookmark].stacks);
    return cst_pass_open(reader, bookmark, err);
}

static int move_reader(struct cst_pages *pages, uint64_t events, struct cst_error *err)
{
    struct cst_pass *reader = &pages->reader;
    size_t bookmark = cst_bookmark_before(&pages->survey, events, false);
    int more = 1;

    if (!reader->filter || reader->here.events > events ||
        reader->here.events < pages->survey.bookmarks.at[bookmark].place.events)
        more = restart_reader(pages, bookmark, err);
    while (more >= 0 && (more = cst_pass_next(reader, events, err)) > 0)
        continue;
    return more;
}

static void keep_piece(struct cst_replay_page *page, const struct cst_pass *reader)
{
    struct cst_page_piece kept = { reader->piece, reader->track, page->events.count };
    const struct cst_batch *batch = &reader->piece.batch;
    struct cst_event_index index = { (uint32_t)page->pieces.count,
                                     (uint32_t)(reader->before.instruction - page->first) };
    size_t count = kept.first;

    CST_RESERVE(page->events, count + batch->count);
    CST_RESERVE(page->index, count + batch->count);
    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        page->events.at[count] = *event;
        page->index.at[count] = index;
        count += event->type != CST_EVENT_CYCLES;
        if (kept.piece.selected && event->type == CST_EVENT_RANGE)
            index.instructions += event->block->count;
    }
    page->events.count = page->index.count = count;
    kept.piece.batch.count = count - kept.first;
    if (kept.piece.batch.count)
        CST_APPEND(page->pieces, kept);
    CST_EACH (gap, reader->gaps)
        CST_APPEND(page->gaps, *gap);
}

int cst_turn_to_page(struct cst_pages *pages, size_t number, struct cst_error *err)
{
    struct cst_replay_page *page = &pages->page;
    struct cst_pass *reader = &pages->reader;
    uint64_t start = (uint64_t)number * CST_PAGE_EVENTS;
    int more;

    if (page->number == number)
        return 0;
    page->number = CST_NO_PAGE;
    if (move_reader(pages, start, err) < 0)
        return -1;
    page->first = reader->here.instruction;
    page->events.count = page->index.count = page->pieces.count = page->gaps.count = 0;
    cst_stacks_assign(page->stacks, reader->stacks);
    while ((more = cst_pass_next(reader, start + CST_PAGE_EVENTS, err)) > 0)
        keep_piece(page, reader);
    page->end = reader->here.instruction;
    page->number = more < 0 ? CST_NO_PAGE : number;
    return more;
}

void cst_walk_page(const struct cst_replay_page *page, size_t first, size_t end,
                   struct cst_stacks *stacks)
{
    while (first < end) {
        const struct cst_page_piece *kept = cst_piece_at(page, first);
        struct cst_piece piece = kept->piece;

        piece.batch.events = &page->events.at[first];
        piece.batch.count = CST_MIN(kept->first + piece.batch.count, end) - first;
        cst_walk_piece(stacks, &piece);
        first += piece.batch.count;
    }
}

/* The trace as numbered pages of CST_PAGE_EVENTS events, which can be read in any order. */
#ifndef CST_REPLAY_PAGES_H
#define CST_REPLAY_PAGES_H

#include "decode/replay/skim.h"

struct cst_page_piece {
    struct cst_piece piece; /* its `events` are not set */
    const struct cst_track *track;
    size_t first; /* among the page's events */
};

struct cst_event_index {
    uint32_t piece;
    uint32_t instructions; /* in the page, ahead of the event */
};

/* It leaves cycle counts out. */
struct cst_replay_page {
    size_t number;       /* CST_NO_PAGE if none is whole */
    uint64_t first, end; /* its instructions */
    CST_LIST(struct cst_event) events;
    CST_LIST(struct cst_event_index) index; /* by event */
    CST_LIST(struct cst_page_piece) pieces;
    CST_LIST(struct cst_page_gap) gaps;
    struct cst_stacks *stacks; /* where it begins */
};

#define CST_NO_PAGE SIZE_MAX

enum {
    CST_PAGES_CLOSE_BY = 4 /* to read on through so many is about as quick as to begin a skim */
};

struct cst_pages {
    struct cst_replay_survey survey;
    struct cst_replay_page page; /* the one that is open */
    struct cst_pass reader;      /* it stands at that page's end */
    size_t borrower;             /* the bookmark that has stacks beyond the budget, or 0 */
};

/* Both pointers must outlive it. */
void cst_pages_start(struct cst_pages *pages, struct cst_criteria *criteria,
                     const struct cst_engine_options *options);
void cst_pages_free(struct cst_pages *pages);

/* Those that can be read by now: reading the last of them makes the next one known, if any. */
static inline size_t cst_pages_known(const struct cst_pages *pages)
{
    return (size_t)(pages->survey.reached.events / CST_PAGE_EVENTS) + 1;
}

static inline size_t cst_page_of_bookmark(const struct cst_pages *pages, size_t bookmark)
{
    return (size_t)(pages->survey.bookmarks.at[bookmark].place.events / CST_PAGE_EVENTS);
}

/* The next page is much the quickest to turn to. */
int cst_turn_to_page(struct cst_pages *pages, size_t number, struct cst_error *err);

/* The number of the next instruction, from that event on. */
static inline uint64_t cst_instruction_at(const struct cst_replay_page *page, size_t event)
{
    return page->first + page->index.at[event].instructions;
}

static inline const struct cst_page_piece *cst_piece_at(const struct cst_replay_page *page,
                                                        size_t event)
{
    return &page->pieces.at[page->index.at[event].piece];
}

/* Moves the stacks through the page's events from `first` up to `end`. */
void cst_walk_page(const struct cst_replay_page *page, size_t first, size_t end,
                   struct cst_stacks *stacks);

#endif

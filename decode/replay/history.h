/* A position in the trace that moves either way, and the call stacks there. */
#ifndef CST_REPLAY_HISTORY_H
#define CST_REPLAY_HISTORY_H

#include "decode/replay/breakpoints.h"
#include "decode/replay/pages.h"

/* An instruction that is about to run, or one that an exception keeps from running. */
struct cst_replay_position {
    uint64_t instruction; /* at an exception, the next that does run */
    size_t page, event;
    unsigned index; /* in a range */
    bool at_exception;
};

/* What a search stops at. */
struct cst_goal {
    const struct cst_track *track;             /* NULL for any */
    bool any_instruction, any_exception;       /* of that track */
    bool gaps;                                 /* that may hide some of that track */
    const struct cst_breakpoints *breakpoints; /* may be NULL */
    const struct cst_track *breaking;          /* the one track that they hold for, or NULL */
};

struct cst_replay_history {
    struct cst_pages pages;        /* the position's is open, except during a search */
    bool shows_a64, shows_aarch32; /* gdb has one architecture, so the other's code is passed by */
    struct cst_interrupter interrupter;

    struct cst_replay_position position;
    struct cst_page_gap gap; /* the last one passed; no `source` if none. The user clears it */

    /* The stacks after so many events of one page: at a recent place, and now. */
    size_t walked_page;
    struct {
        struct cst_stacks *stacks;
        size_t events;
    } recent, now;
};

/* It has no position until the first cst_go_to_instruction. */
void cst_history_start(struct cst_replay_history *history, struct cst_criteria *criteria,
                       const struct cst_engine_options *options);
void cst_history_free(struct cst_replay_history *history);

/* To the nearest place, other than this one, that the goal names or that lies across a gap. */
enum cst_replay_outcome cst_search(struct cst_replay_history *history, struct cst_goal goal,
                                   bool backwards, struct cst_error *err);

/* These go to the first instruction from there on. */
enum cst_replay_outcome cst_go_to_instruction(struct cst_replay_history *history,
                                              uint64_t instruction, struct cst_error *err);
enum cst_replay_outcome cst_go_to_time(struct cst_replay_history *history, uint64_t nanoseconds,
                                       struct cst_error *err);

/* The last of `track`, or if that is NULL of any, that lies before `instruction`. */
enum cst_replay_outcome cst_go_before(struct cst_replay_history *history, uint64_t instruction,
                                      const struct cst_track *track, struct cst_error *err);

/* Goes on to an exception of the position's track, if one comes before any other instruction. */
enum cst_replay_outcome cst_go_to_exception(struct cst_replay_history *history, bool only_faults,
                                            struct cst_error *err);

int cst_return_to(struct cst_replay_history *history, struct cst_replay_position position,
                  struct cst_error *err);

/* Every track's stack, with the position's event taken in. NULL on failure. */
const struct cst_stacks *cst_history_stacks(struct cst_replay_history *history,
                                            struct cst_error *err);

static inline const struct cst_event *cst_event_here(const struct cst_replay_history *history)
{
    return &history->pages.page.events.at[history->position.event];
}

static inline const struct cst_page_piece *cst_piece_here(const struct cst_replay_history *history)
{
    return cst_piece_at(&history->pages.page, history->position.event);
}

#endif

#include "decode/replay/moves.h"

static struct cst_goal goal_of(const struct cst_replay *replay, const struct cst_move *move)
{
    return (struct cst_goal){ .track = move->step || move->alone ? move->track : NULL,
                              .any_instruction = move->step,
                              .gaps = true,
                              .breakpoints = &replay->breakpoints,
                              .breaking = move->alone ? move->track : NULL };
}

static size_t nesting_of(const struct cst_replay *replay, const struct cst_track *track)
{
    return cst_stack_now(replay, track) ? cst_handler_nesting(cst_stack_now(replay, track)) : 0;
}

static bool has_passed_gap(const struct cst_replay *replay)
{
    return replay->history.gap.source;
}

/* Searches, and brings the stacks up to date. */
static enum cst_replay_outcome search(struct cst_replay *replay, struct cst_goal goal,
                                      bool backwards, struct cst_error *err)
{
    enum cst_replay_outcome outcome = cst_search(&replay->history, goal, backwards, err);

    if (outcome != CST_OUTCOME_FAILED && !cst_history_stacks(&replay->history, err))
        return CST_OUTCOME_FAILED;
    return outcome;
}

/* Goes on until the track is in no more handlers than `nesting` says. */
static enum cst_replay_outcome leave_handlers(struct cst_replay *replay,
                                              const struct cst_move *move, size_t nesting,
                                              struct cst_error *err)
{
    struct cst_goal goal = goal_of(replay, move);
    enum cst_replay_outcome outcome = CST_OUTCOME_ARRIVED;

    /* Stacks can only be followed forwards, but a handler begins at an exception. */
    goal.track = move->track;
    goal.any_instruction = !move->backwards;
    goal.any_exception = move->backwards;
    while (!outcome && !has_passed_gap(replay) && nesting_of(replay, move->track) > nesting)
        outcome = cst_interrupts(replay->history.interrupter)
                      ? CST_OUTCOME_INTERRUPTED
                      : search(replay, goal, move->backwards, err);
    return outcome;
}

static uint64_t pc_of(struct cst_replay *replay, const struct cst_track *track)
{
    replay->machine_track = NULL;
    return cst_machine_of(replay, track)->registers.values[replay->arch->pc];
}

static enum cst_replay_outcome step_once(struct cst_replay *replay, const struct cst_move *move,
                                         struct cst_error *err)
{
    size_t nesting = nesting_of(replay, move->track);
    enum cst_replay_outcome outcome = search(replay, goal_of(replay, move), move->backwards, err);

    return outcome || move->enters_handlers ? outcome : leave_handlers(replay, move, nesting, err);
}

/* A thread that is not running is shown at an instruction that it has run, or has yet to run. */
static enum cst_replay_outcome step(struct cst_replay *replay, const struct cst_move *move,
                                    struct cst_error *err)
{
    bool runs = move->track == cst_running_track(replay) && !replay->history.position.at_exception;
    uint64_t pc = runs ? CST_NO_ADDRESS : pc_of(replay, move->track);
    enum cst_replay_outcome outcome = step_once(replay, move, err);

    if (!runs && (!outcome || outcome == CST_OUTCOME_BREAKPOINT) && !has_passed_gap(replay) &&
        move->track == cst_running_track(replay) && pc_of(replay, move->track) == pc)
        return step_once(replay, move, err);
    return outcome;
}

static bool is_recursive_entry(const struct cst_replay *replay, const struct cst_track *track,
                               const struct cst_function *function, size_t depth)
{
    const struct cst_event *range = cst_event_here(&replay->history);
    uint64_t offset;

    return cst_running_track(replay) == track && cst_depth_now(replay, track) > depth &&
           cst_function_at(replay->trace->symbols, range->load->mapping,
                           cst_address_in(range, replay->history.position.index),
                           &offset) == function &&
           !offset;
}

static enum cst_replay_outcome run_to_entry(struct cst_replay *replay, const struct cst_move *move,
                                            struct cst_error *err)
{
    size_t depth = cst_depth_now(replay, move->track);
    const struct cst_function *function =
        depth ? cst_top_of(cst_stack_now(replay, move->track))->routine->function : NULL;
    enum cst_replay_outcome outcome;

    do
        outcome = search(replay, goal_of(replay, move), true, err);
    while (outcome == CST_OUTCOME_BREAKPOINT && !has_passed_gap(replay) &&
           is_recursive_entry(replay, move->track, function, depth));
    return outcome;
}

static enum cst_replay_outcome run(struct cst_replay *replay, const struct cst_move *move,
                                   struct cst_error *err)
{
    size_t nesting = nesting_of(replay, move->track);

    if (move->seeks_entry && move->backwards)
        return run_to_entry(replay, move, err);
    /* gdb waits for a handler's return at an address that is only a placeholder. */
    if (nesting && !move->backwards &&
        cst_has_breakpoint(&replay->breakpoints,
                           cst_placeholder_pc(replay->arch, CST_HANDLER_CALLED)))
        return leave_handlers(replay, move, nesting - 1, err);
    return search(replay, goal_of(replay, move), move->backwards, err);
}

static enum cst_replay_outcome go_to_end(struct cst_replay *replay, const struct cst_move *move,
                                         struct cst_error *err)
{
    struct cst_replay_history *history = &replay->history;
    const struct cst_track *track = goal_of(replay, move).track;

    if (move->backwards)
        return track ? CST_OUTCOME_ENDED : cst_go_to_instruction(history, 0, err);
    if (cst_go_before(history, UINT64_MAX, track, err) == CST_OUTCOME_FAILED)
        return CST_OUTCOME_FAILED;
    return cst_go_to_exception(history, true, err);
}

enum cst_replay_outcome cst_move(struct cst_replay *replay, struct cst_move move,
                                 struct cst_error *err)
{
    cst_prepare_breakpoints(&replay->breakpoints);

    enum cst_replay_outcome outcome = (move.step ? step : run)(replay, &move, err);

    if (outcome == CST_OUTCOME_ENDED && go_to_end(replay, &move, err) == CST_OUTCOME_FAILED)
        return CST_OUTCOME_FAILED;
    return outcome;
}

enum cst_replay_outcome cst_find_missed_breakpoint(struct cst_replay *replay,
                                                   struct cst_replay_position from,
                                                   struct cst_error *err)
{
    struct cst_replay_history *history = &replay->history;
    struct cst_replay_position here = history->position;
    bool backwards = here.instruction < from.instruction;
    struct cst_goal goal = { .track = cst_running_track(replay),
                             .any_instruction = true,
                             .breakpoints = &replay->breakpoints };

    if (here.instruction - from.instruction + 1 <= 2)
        return CST_OUTCOME_ENDED;
    cst_prepare_breakpoints(&replay->breakpoints);

    enum cst_replay_outcome outcome = cst_return_to(history, from, err); /* failed, or arrived */

    while (!outcome) {
        outcome = cst_search(history, goal, backwards, err);
        if (outcome != CST_OUTCOME_FAILED && history->position.instruction == here.instruction)
            outcome = CST_OUTCOME_ENDED;
    }
    if (outcome == CST_OUTCOME_FAILED || outcome == CST_OUTCOME_BREAKPOINT)
        return outcome;
    return cst_return_to(history, here, err) < 0 ? CST_OUTCOME_FAILED : CST_OUTCOME_ENDED;
}

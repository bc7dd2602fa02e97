#include "decode/replay/command.h"

#include "decode/replay/monitor.h"

static bool runs_unnamed_code(const struct cst_replay *replay)
{
    const struct cst_stack *stack = cst_stack_now(replay, cst_running_track(replay));
    const struct cst_function *function =
        stack->frames.count ? cst_top_of(stack)->routine->function : NULL;

    return !function || function->unnamed;
}

/* Signal 0 makes gdb give up its `next` or `finish`, and say that the program has stopped. */
static const char *stop_of(const struct cst_replay *replay, const struct cst_gdb_command *command,
                           const struct cst_move *move, enum cst_replay_outcome outcome)
{
    const struct cst_replay_history *history = &replay->history;

    if (outcome == CST_OUTCOME_ENDED)
        return move->backwards ? "T05replaylog:begin;" : "T05replaylog:end;";
    if (outcome == CST_OUTCOME_INTERRUPTED)
        return "T02";
    if (history->gap.source)
        return "T00";
    if (outcome == CST_OUTCOME_BREAKPOINT)
        return "T05swbreak:;";
    /* In a caller that has no symbol, gdb would not end its reverse-finish. */
    if (command->finishes_backwards && !move->alone && runs_unnamed_code(replay))
        return "T00";
    return move->step ? "T05" : "T00";
}

const char *cst_resume_command(struct cst_replay *replay, struct cst_gdb_command *command,
                               struct cst_move move, struct cst_connection *gdb,
                               struct cst_error *err)
{
    struct cst_replay_position from = replay->history.position;
    enum cst_replay_outcome outcome = CST_OUTCOME_ENDED;
    /* `finish` steps only at first, to get off a breakpoint. */
    bool may_finish = !move.step || !command->has_moved;

    if (!cst_stack_now(replay, move.track))
        move.track = cst_running_track(replay);
    move.enters_handlers = command->enters_handlers;
    move.seeks_entry = command->seeks_entry || command->finishes_backwards;
    replay->history.gap.source = NULL;
    if (!command->has_moved)
        command->finish = cst_expect_finish(replay, &move, command->level);
    command->has_moved = true;

    size_t depth = cst_depth_now(replay, move.track);

    if (command->stepped_alone && !move.alone)
        outcome = cst_find_missed_breakpoint(replay, command->before_step, err);
    if (outcome == CST_OUTCOME_ENDED)
        outcome = cst_move(replay, move, err);
    command->stepped_alone = move.step && move.alone;
    command->before_step = from;
    if (outcome == CST_OUTCOME_FAILED || cst_replay_settle(replay, err) < 0)
        return NULL;
    /* reverse-next has stepped back into a call, and will now run to its start. */
    command->seeks_entry = move.step && move.backwards && cst_depth_now(replay, move.track) > depth;
    if (replay->history.gap.source && outcome != CST_OUTCOME_INTERRUPTED)
        cst_tell_of_gap(replay, gdb, outcome != CST_OUTCOME_ENDED);
    cst_tell_of_exception(replay, gdb);
    if (outcome != CST_OUTCOME_BREAKPOINT || !may_finish ||
        !cst_has_finished(replay, &command->finish))
        return stop_of(replay, command, &move, outcome);
    cst_tell_user(gdb, "Returned. Trace has no return values.");
    return "T00";
}

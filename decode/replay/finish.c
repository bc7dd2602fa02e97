#include "decode/replay/finish.h"

struct cst_finish cst_expect_finish(struct cst_replay *replay, const struct cst_move *move,
                                    size_t level)
{
    const struct cst_breakpoints *breakpoints = &replay->breakpoints;
    const cst_shown_frames *frames = &replay->frames;

    if (move->backwards || move->enters_handlers ||
        !cst_has_breakpoint(breakpoints, cst_placeholder_start(replay->arch, CST_UNWIND_HOOK)))
        return (struct cst_finish){ 0 };

    uint64_t pc = cst_machine_of(replay, move->track)->registers.values[replay->arch->pc];

    /* In a recursion it may be at the PC, and gdb steps off that before it sets it. */
    for (size_t left = frames->count - CST_MIN(frames->count, level); left-- > 1;)
        if (cst_has_breakpoint(breakpoints, frames->at[left - 1].pc) ||
            (move->step && frames->at[left - 1].pc == pc))
            return (struct cst_finish){ move->track, left, frames->at[left - 1].pc };
    return (struct cst_finish){ 0 };
}

bool cst_has_finished(struct cst_replay *replay, const struct cst_finish *finish)
{
    return finish->track == cst_running_track(replay) &&
           cst_machine_of(replay, finish->track)->registers.values[replay->arch->pc] ==
               finish->pc &&
           replay->frames.count <= finish->frames;
}

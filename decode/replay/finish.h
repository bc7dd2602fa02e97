/*
 * If `finish` ends at its breakpoint, gdb reads a return value, and takes an unavailable register
 * for 0. So the server must tell that breakpoint from others, and report a stop of another kind.
 *
 * It is at a return address from the command's start on. And gdb has one on _Unwind_DebugHook while
 * it steps or finishes, but not for `continue`, so the stand-in has a function of that name.
 */
#ifndef CST_REPLAY_FINISH_H
#define CST_REPLAY_FINISH_H

#include "decode/replay/moves.h"

struct cst_finish {
    const struct cst_track *track; /* NULL if the command is no `finish` */
    size_t frames;                 /* that are left when it ends */
    uint64_t pc;
};

/* Ahead of a command's first move. gdb has selected the frame that has `level` others above it. */
struct cst_finish cst_expect_finish(struct cst_replay *replay, const struct cst_move *move,
                                    size_t level);

bool cst_has_finished(struct cst_replay *replay, const struct cst_finish *finish);

#endif

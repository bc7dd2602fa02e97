/* One command of gdb's user, such as `next`, which may resume the replay many times. */
#ifndef CST_REPLAY_COMMAND_H
#define CST_REPLAY_COMMAND_H

#include "decode/replay/finish.h"
#include "decode/replay/protocol.h"

/* Zeroed at its start. */
struct cst_gdb_command {
    /* What gdb's hooks have told of it. */
    bool enters_handlers, finishes_backwards;
    size_t level; /* of the selected frame */

    bool has_moved, stepped_alone, seeks_entry;
    struct cst_replay_position before_step;
    struct cst_finish finish;
};

/* Makes its next move. Returns the stop packet for that, less the thread; or NULL on failure. */
const char *cst_resume_command(struct cst_replay *replay, struct cst_gdb_command *command,
                               struct cst_move move, struct cst_connection *gdb,
                               struct cst_error *err);

#endif

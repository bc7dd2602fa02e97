/* Finds the point of --until, in the same pass that leaves the bookmarks. */
#ifndef CST_REPLAY_START_H
#define CST_REPLAY_START_H

#include "decode/replay/history.h"

/* The history has no position yet. It fails if the point is never reached. */
enum cst_replay_outcome cst_go_to_until(struct cst_replay_history *history, struct cst_error *err);

#endif

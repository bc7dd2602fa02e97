/* The XML documents that gdb asks for. The caller frees each. */
#ifndef CST_REPLAY_DOCUMENTS_H
#define CST_REPLAY_DOCUMENTS_H

#include "decode/replay/replay.h"

/* The core registers in DWARF's order, the status register, `instruction`, and then others. */
char *cst_describe_target(struct cst_replay *replay);

char *cst_describe_threads(struct cst_replay *replay);

/* Code, and the invented words of every thread's stack. gdb calls the rest unavailable. */
char *cst_describe_known_memory(struct cst_replay *replay);

/* The stand-in comes first, so that gdb prefers its unwind table to those of the others. */
char *cst_describe_libraries(struct cst_replay *replay);

#endif

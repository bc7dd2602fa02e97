/* A replay has no use for cycle counts, and each would end a leg. */
#ifndef CST_REPLAY_WITHOUT_CYCLES_H
#define CST_REPLAY_WITHOUT_CYCLES_H

#include "decode/engine/digest.h"

/* It takes no paths. `then` gets the other events, has no `accept`, and outlives the engine. */
struct cst_digester cst_without_cycles(struct cst_digester *then);

#endif

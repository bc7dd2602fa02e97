/* For a view that wants an event for each start and end. It is quicker to make them last of all. */
#ifndef CST_ANALYSIS_STACKS_BRIEF_CALLS_H
#define CST_ANALYSIS_STACKS_BRIEF_CALLS_H

#include "decode/analysis/stacks/timed_calls.h"

/* A `take_brief` that gives the calls to `take` one by one. */
void cst_unfold_brief_calls(struct cst_timed_calls *calls, const struct cst_call_event *event,
                            const struct cst_brief_calls *brief);

#endif

/* Gives a recording the code that the user supplied, and works out where it was loaded. */
#ifndef CST_FLOW_PLACEMENT_H
#define CST_FLOW_PLACEMENT_H

#include "decode/engine/engine.h"
#include "decode/program/supply.h"

/* Also looks for the files that `rec` names but lacks. Call it before cst_program_open. */
int cst_place_code(struct cst_recording *rec, const struct cst_supplies *supplies,
                   const struct cst_engine_options *options, struct cst_error *err);

#endif

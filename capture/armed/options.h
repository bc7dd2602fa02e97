/* What --arm and --recover can go with, and what --arm implies. */
#ifndef CST_CAPTURE_ARMED_OPTIONS_H
#define CST_CAPTURE_ARMED_OPTIONS_H

#include "capture/plan/request.h"

/* Completes a request that has either. Returns what is wrong with it, or NULL. */
const char *cst_settle_arming_options(struct cst_request *request);

#endif

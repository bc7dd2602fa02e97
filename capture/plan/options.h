/* cs-capture's command line. */
#ifndef CST_CAPTURE_PLAN_OPTIONS_H
#define CST_CAPTURE_PLAN_OPTIONS_H

#include "capture/plan/request.h"

/* Prints and exits on --help, --version and wrong usage. */
void cst_request_parse(struct cst_request *request, int argc, char **argv);

#endif

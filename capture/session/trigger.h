/* --stop-on while a capture runs: says how it acts, checks what it caught, and tells the outcome.
 */
#ifndef CST_CAPTURE_SESSION_TRIGGER_H
#define CST_CAPTURE_SESSION_TRIGGER_H

#include "capture/session/state.h"

/* All of these do nothing without --stop-on. */

/* How calls are timed is said once, when their code is known. So call it again as code is loaded.
 */
void cst_trigger_explain_timing(struct cst_session *session);

/* Once the workload has its CPUs. */
void cst_trigger_begin(struct cst_session *session);

bool cst_trigger_has_come(const struct cst_session *session);

/*
 * With the trace stopped and drained after a trigger. Returns 1 if that is to end the capture; 0 if
 * no call was slow after all, and tracing has begun again; or -1.
 */
int cst_trigger_confirm(struct cst_session *session, struct cst_error *err);

/* After the last drain. */
void cst_trigger_report(struct cst_session *session);

#endif

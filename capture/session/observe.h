/* Follows the processes of a capture: their side-band records, and their stops under ptrace. */
#ifndef CST_CAPTURE_SESSION_OBSERVE_H
#define CST_CAPTURE_SESSION_OBSERVE_H

#include <signal.h>

#include "capture/session/state.h"

/* Starts the side-band records, and notes the processes that there are now. */
int cst_session_open_monitor(struct cst_session *session, struct cst_error *err);

/* Launches the command, held at its start and with signal mask `mask`, or attaches to --pid. */
int cst_session_take_workload(struct cst_session *session, const sigset_t *mask,
                              struct cst_error *err);

/* Where there are no doorbells, has the command stop at its next system calls. Trace must be on. */
void cst_session_watch_first_calls(struct cst_session *session);

/* Takes in the side-band records that have come. */
void cst_session_pump(struct cst_session *session);

/* The same, but context switches wait: the work of reading them would itself be traced. */
void cst_session_pump_code(struct cst_session *session);

/* For capture/process/tracees.h. */
void cst_session_notice(void *context, const struct cst_notice *notice);

/* Whether code can now come or change with nothing to wake the capture. */
bool cst_session_polls_code(const struct cst_session *session);

#endif

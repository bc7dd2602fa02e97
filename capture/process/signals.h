/* What a signal will do to the thread that is about to get it. */
#ifndef CST_CAPTURE_PROCESS_SIGNALS_H
#define CST_CAPTURE_PROCESS_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

bool cst_signal_is_crash(pid_t tid, int signal);

/* Untraced, the kernel would have discarded it without waking the thread. */
bool cst_signal_is_ignored(pid_t tid, int signal);

#endif

/* A helper process that answers requests. If it crashes or hangs, only that answer is lost. */
#ifndef CST_ENGINE_SANDBOX_H
#define CST_ENGINE_SANDBOX_H

#include <stdbool.h>
#include <sys/types.h>

#include "decode/engine/element.h"

/* Runs in the helper, which has a copy of the memory as it was when it started. */
typedef void cst_sandbox_job(void *context, const uint8_t *request, size_t size,
                             cst_elements *answer);

struct cst_sandbox {
    pid_t pid; /* 0 if it is not running */
    int socket;
};

/* It forks, so no other thread may be running. */
int cst_sandbox_start(struct cst_sandbox *sandbox, cst_sandbox_job *job, void *context,
                      struct cst_error *err);

/* Accepts a zeroed one. */
void cst_sandbox_stop(struct cst_sandbox *sandbox);

/* Appends the answer, or returns false if the job died or used more than `seconds` of CPU time. */
bool cst_sandbox_ask(struct cst_sandbox *sandbox, const void *request, size_t size,
                     unsigned seconds, cst_elements *answer);

#endif

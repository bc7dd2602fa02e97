/* Where -o sends a snapshot: a directory, a tar file or standard output. */
#ifndef CST_CAPTURE_OUTPUT_DESTINATION_H
#define CST_CAPTURE_OUTPUT_DESTINATION_H

#include "capture/plan/request.h"
#include "common/staging.h"

bool cst_destination_is_folder(const char *output);

/* Makes a file or a whole tree that user's alone. UINT32_MAX leaves an ID as it is. */
void cst_hand_over_to(const char *path, uint32_t user, uint32_t group);

/* A directory to build it in: for --host, in the board's memory. Returns NULL on failure. */
struct cst_staging *cst_destination_begin(const struct cst_request *request, struct cst_error *err);

/* Fails if SIGUSR1 cannot make a numbered snapshot. */
int cst_check_numbering(const struct cst_request *request, struct cst_error *err);

/*
 * Puts a finished snapshot where it belongs, and frees `staging`. Returns what to call it, which
 * the caller frees. On failure it is rescued, and the result is NULL.
 */
char *cst_destination_deliver(const struct cst_request *request, struct cst_staging *staging,
                              bool numbered, struct cst_error *err);

/* As cst_staging_rescue, for the user who ran sudo. */
char *cst_destination_rescue(struct cst_staging *staging);

#endif

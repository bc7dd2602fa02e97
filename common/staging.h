/* A directory that appears whole or not at all, and that only its owner can read. */
#ifndef CST_COMMON_STAGING_H
#define CST_COMMON_STAGING_H

#include "common/error.h"

struct cst_staging {
    char *path;   /* fill this directory; it lies beside the target */
    char *target; /* absolute */
    char *marker;
};

/*
 * `target` may be absent, an empty directory, or an earlier result: a directory that holds the file
 * `marker`, or any directory if that is NULL. Anything else is refused. Returns NULL on failure.
 */
struct cst_staging *cst_staging_begin(const char *target, const char *marker,
                                      struct cst_error *err);

/*
 * Moves the directory into place and frees `staging`. An earlier result is kept as TARGET.N, and
 * `*kept`, unless `kept` is NULL, is then its path (to be freed), or else NULL. On failure the
 * finished directory is not thrown away: the message says where it is.
 */
int cst_staging_commit(struct cst_staging *staging, char **kept, struct cst_error *err);

/* Removes the directory and frees `staging`. Accepts NULL. */
void cst_staging_abandon(struct cst_staging *staging);

#endif

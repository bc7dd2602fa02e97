/* OpenCSD snapshot directories, with our own files beside the standard ones. */
#ifndef CST_SNAPSHOT_DIRECTORY_H
#define CST_SNAPSHOT_DIRECTORY_H

#include "snapshot/recording.h"

/* `path` is the directory or its snapshot.ini. Returns NULL on failure; the caller frees. */
struct cst_recording *cst_snapshot_read(const char *path, struct cst_error *err);

/*
 * Writes `rec` into the existing directory `dir`, self-contained. Trace and images whose files
 * already lie in `dir` stay where they are; the others are copied in.
 */
int cst_snapshot_write(const struct cst_recording *rec, const char *dir, struct cst_error *err);

#endif

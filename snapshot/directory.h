/* OpenCSD snapshot directories, with our own files beside the standard ones. */
#ifndef CST_SNAPSHOT_DIRECTORY_H
#define CST_SNAPSHOT_DIRECTORY_H

#include "snapshot/recording.h"

#define CST_SNAPSHOT_ROOT "snapshot.ini"

/* Until its trace is recovered, an armed capture has only this folder, a snapshot with none. */
#define CST_ARMED_FOLDER "armed"

/* `path` is the directory or its snapshot.ini. Returns NULL on failure; the caller frees. */
struct cst_recording *cst_snapshot_read(const char *path, struct cst_error *err);

/*
 * Fails if `rec` came from a snapshot that names files outside its directory. Whatever copies a
 * recording's bytes into something to pass on asks first: a stranger may have named a private file.
 */
int cst_snapshot_check_contained(const struct cst_recording *rec, struct cst_error *err);

/*
 * Writes `rec` into the existing directory `dir`, self-contained. An image whose file already lies
 * in `dir` stays where it is, and so does a buffer that is all in one file there; the others are
 * copied in. An image whose file cannot be opened is recorded as not at hand.
 */
int cst_snapshot_write(const struct cst_recording *rec, const char *dir, struct cst_error *err);

/* The same with symbolic links in place of copies of code. Only this process can follow them. */
int cst_snapshot_write_linked(const struct cst_recording *rec, const char *dir,
                              struct cst_error *err);

#endif

/* Reads a run's steps, some thousands at a time. */
#ifndef CST_ANALYSIS_DIFF_CHUNKS_H
#define CST_ANALYSIS_DIFF_CHUNKS_H

#include "decode/analysis/diff/paths.h"

enum {
    CST_CHUNK_STEPS = 1 << 14
};

/* One thread's steps, from `first` up to the next piece.
 */
struct cst_chunk_piece {
    const struct cst_track *track;
    const char *name; /* the track's, which the reader may yet change */
    size_t first;
};

/* Empty when zeroed. The caller frees its two lists. */
struct cst_chunk {
    CST_LIST(struct cst_taken_step) steps;
    CST_LIST(struct cst_chunk_piece) pieces;
    const struct cst_path *last; /* of the last piece */
    bool ends_run, failed;
    struct cst_error err;
};

/* Replaces what `chunk` holds with the next CST_CHUNK_STEPS or so. */
void cst_read_chunk(struct cst_paths *paths, struct cst_chunk *chunk);

#endif

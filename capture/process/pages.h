/*
 * Copies pages of code from a process. Where a copy differs from the one before, the words that
 * differ are unsettled for the time between the two, since either version may have run.
 */
#ifndef CST_CAPTURE_PROCESS_PAGES_H
#define CST_CAPTURE_PROCESS_PAGES_H

#include "capture/process/memory.h"

/* A process's memory, opened at the first look. Zero it, and close it after the last. */
struct cst_page_reader {
    bool opened;
    int mem, pagemap;
};

/* Records that the region's file, or code that is not at hand, is there from map.time on. */
void cst_pages_begin(struct cst_memory *memory, const struct cst_region *region);

/* Compares the region with what is known of it. Returns false if the process is gone. */
bool cst_pages_look(struct cst_memory *memory, struct cst_region *region,
                    struct cst_page_reader *reader);

void cst_page_reader_close(struct cst_page_reader *reader);

/* Records that the region may have held anything from `time` on. */
void cst_pages_unsettle(struct cst_memory *memory, const struct cst_region *region, uint64_t time);

/* Pages whose copies are older than `copied_before` may have been changed and put back `since`. */
void cst_pages_doubt(struct cst_memory *memory, const struct cst_region *region, uint64_t since,
                     uint64_t copied_before);

/* The copies of one region are those of another from `time` on. The two do not overlap. */
void cst_pages_move(struct cst_memory *memory, const struct cst_region *from,
                    const struct cst_region *to, uint64_t time);

/* Its copies are out of date. Those that began to count in `doubted` never do. */
void cst_pages_forget(struct cst_memory *memory, const struct cst_region *region,
                      struct cst_span doubted);

void cst_pages_inherit(struct cst_memory *child, const struct cst_memory *parent);

#endif

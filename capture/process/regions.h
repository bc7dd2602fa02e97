/*
 * Keeps a process's regions in step with its mappings, and decides when their pages are looked at.
 * A file's page counts while it has no private copy. Other memory counts while it cannot be
 * written, or between two copies that agree.
 */
#ifndef CST_CAPTURE_PROCESS_REGIONS_H
#define CST_CAPTURE_PROCESS_REGIONS_H

#include "capture/process/region_list.h"
#include "snapshot/maps.h"

enum cst_look {
    CST_LOOK_NEW,      /* at what has had no look yet */
    CST_LOOK_QUICKLY,  /* also at what can be written, if that is little */
    CST_LOOK_CHANGING, /* the same, however much it is */
    CST_LOOK_DYNAMIC,  /* at all but files that have never been written */
    CST_LOOK_ALL,
};

/* What `map` maps. `file` is NULL if only copies of the memory can tell what is in it. */
struct cst_region cst_region_of(const struct cst_memory *memory,
                                const struct cst_sideband_record *map, struct cst_saved_code *file);

/*
 * In these two, `unchanged_since` is when the process entered the system call that did this, if
 * it was stopped there, or else CST_FOREVER. What was looked at then has not changed since.
 */
void cst_regions_map(struct cst_memory *memory, const struct cst_region *region,
                     uint64_t unchanged_since);

/* The range is gone, or is no longer executable. */
void cst_regions_unmap(struct cst_memory *memory, const struct cst_sideband_record *range,
                       uint64_t unchanged_since);

/* Ends what /proc/PID/maps, read from `time` on, no longer shows. No record tells of munmap. */
void cst_regions_prune(struct cst_memory *memory, const struct cst_maps *maps, uint64_t time);

/* Whether there is code that is in no file outside a mapping's range. */
bool cst_regions_have_generated(const struct cst_memory *memory,
                                const struct cst_sideband_record *beside);

/* From `time` on, code that is in no file counts only between two copies that agree. */
void cst_regions_expect_moves(struct cst_memory *memory, uint64_t time);

/* /proc/PID/mem has been written since `time`. */
void cst_regions_note_write(struct cst_memory *memory, uint64_t time);

/* Takes in those parts of a mapping that are not known. They came at some unknown time. */
void cst_regions_discover(struct cst_memory *memory, const struct cst_region *region);

void cst_regions_look(struct cst_memory *memory, enum cst_look which);

/* Looks at all that is in a range. */
void cst_regions_look_in(struct cst_memory *memory, uint64_t start, uint64_t end);

/* What that look would cost, in pages; 0 if there is nothing to look at. */
uint64_t cst_regions_cost(const struct cst_memory *memory, enum cst_look which);

/* The child must be empty. */
void cst_regions_inherit(struct cst_memory *child, const struct cst_memory *parent);

/* Leaves the memory empty. */
void cst_regions_free(struct cst_memory *memory);

#endif

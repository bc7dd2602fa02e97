/* Finds and splits a process's regions by address. */
#ifndef CST_CAPTURE_PROCESS_REGION_LIST_H
#define CST_CAPTURE_PROCESS_REGION_LIST_H

#include "capture/process/memory.h"

/* Neighbouring regions, until the list next changes. */
struct cst_region_row {
    struct cst_region *at;
    size_t count;
};

/* A look may have found it gone before the news of `time` came. */
static inline bool cst_region_was_code(const struct cst_region *region, uint64_t time)
{
    return region->live || (region->map.name && !region->map.is_data && region->since > time);
}

void cst_region_trim(struct cst_region *region, uint64_t start, uint64_t end);

/* Splits those that lie across the range's ends. The second also fills holes with empty regions. */
struct cst_region_row cst_regions_in(struct cst_memory *memory, uint64_t start, uint64_t end);
struct cst_region_row cst_regions_tile(struct cst_memory *memory, uint64_t start, uint64_t end);

/* The parts of regions that lie in a range, live or not. The caller frees the list. */
cst_region_list cst_regions_copy(const struct cst_memory *memory, uint64_t start, uint64_t end);

/* Whether live regions cover all of a range, and whether they cover any of it. */
bool cst_regions_cover(const struct cst_memory *memory, uint64_t start, uint64_t end);
bool cst_regions_touch(const struct cst_memory *memory, uint64_t start, uint64_t end);

#endif

#include "capture/process/region_list.h"

#include "common/search.h"

static size_t first_ending_after(const struct cst_memory *memory, uint64_t address)
{
    return CST_COUNT_LEADING(memory->regions.count, i, memory->regions.at[i].map.end <= address);
}

void cst_region_trim(struct cst_region *region, uint64_t start, uint64_t end)
{
    region->map.offset += start - region->map.start;
    region->map.start = start;
    region->map.end = end;
}

static void insert(struct cst_memory *memory, size_t place, struct cst_region region)
{
    CST_RESERVE(memory->regions, memory->regions.count + 1);
    memmove(memory->regions.at + place + 1, memory->regions.at + place,
            (memory->regions.count++ - place) * sizeof region);
    memory->regions.at[place] = region;
}

/* Returns the place of the first region that starts at `address` or above. */
static size_t split_at(struct cst_memory *memory, uint64_t address)
{
    size_t place = first_ending_after(memory, address);

    if (place == memory->regions.count || memory->regions.at[place].map.start >= address)
        return place;

    struct cst_region upper = memory->regions.at[place];

    cst_region_trim(&upper, address, upper.map.end);
    memory->regions.at[place].map.end = address;
    insert(memory, place + 1, upper);
    return place + 1;
}

struct cst_region_row cst_regions_in(struct cst_memory *memory, uint64_t start, uint64_t end)
{
    size_t first = split_at(memory, start), last = split_at(memory, end);

    return first < last ? (struct cst_region_row){ memory->regions.at + first, last - first }
                        : (struct cst_region_row){ 0 };
}

struct cst_region_row cst_regions_tile(struct cst_memory *memory, uint64_t start, uint64_t end)
{
    uint64_t reached = start;

    for (size_t place = split_at(memory, start); reached < end; place++) {
        uint64_t next = place < memory->regions.count ? memory->regions.at[place].map.start : end;

        if (next > reached)
            insert(memory, place,
                   (struct cst_region){ .map = { .start = reached, .end = CST_MIN(next, end) } });
        reached = memory->regions.at[place].map.end;
    }
    return cst_regions_in(memory, start, end);
}

cst_region_list cst_regions_copy(const struct cst_memory *memory, uint64_t start, uint64_t end)
{
    cst_region_list copy = { 0 };

    for (size_t i = first_ending_after(memory, start);
         start < end && i < memory->regions.count && memory->regions.at[i].map.start < end; i++) {
        struct cst_region part = memory->regions.at[i];

        cst_region_trim(&part, CST_MAX(start, part.map.start), CST_MIN(end, part.map.end));
        CST_APPEND(copy, part);
    }
    return copy;
}

static uint64_t live_bytes_in(const struct cst_memory *memory, uint64_t start, uint64_t end)
{
    cst_region_list parts = cst_regions_copy(memory, start, end);
    uint64_t bytes = 0;

    CST_EACH (part, parts)
        bytes += part->live ? part->map.end - part->map.start : 0;
    free(parts.at);
    return bytes;
}

bool cst_regions_cover(const struct cst_memory *memory, uint64_t start, uint64_t end)
{
    return live_bytes_in(memory, start, end) == end - start;
}

bool cst_regions_touch(const struct cst_memory *memory, uint64_t start, uint64_t end)
{
    return live_bytes_in(memory, start, end) > 0;
}

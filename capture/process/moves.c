#include "capture/process/moves.h"

#include "capture/process/pages.h"
#include "capture/process/regions.h"

/* The copies of such a region still hold when it has moved. */
static bool is_sealed_copy(const struct cst_memory *memory, const struct cst_region *region,
                           uint64_t time)
{
    return !region->file && !region->changing && !region->unread && region->read_until <= time &&
           !memory->written_at;
}

static void arrive(struct cst_memory *memory, const struct cst_region *old,
                   const struct cst_move *move)
{
    struct cst_sideband_record map = old->map;

    map.time = move->ended;
    map.start += move->to - move->from;
    map.end += move->to - move->from;
    if (!old->live) {
        /* It stays a written part of its file, which may yet become code. */
        if (old->dirty && !old->file)
            cst_regions_unmap(memory, &map, CST_FOREVER);
        return;
    }

    struct cst_region moved = cst_region_of(memory, &map, old->file);

    moved.dirty |= old->dirty;
    cst_regions_map(memory, &moved, CST_FOREVER);
    if (is_sealed_copy(memory, old, move->began))
        cst_pages_move(memory, old, &moved, move->ended);
}

/* What was there has gone. If `code` is not NULL, some of that may have taken its place. */
static void vacate(struct cst_memory *memory, uint64_t start, uint64_t end, uint64_t time,
                   const struct cst_region *code)
{
    struct cst_region range = { .map = { .time = time, .start = start, .end = end } };

    if (start >= end)
        return;
    cst_regions_unmap(memory, &range.map, time);
    if (code) {
        range.map.name = code->map.name;
        cst_pages_unsettle(memory, &range, time);
    }
}

bool cst_memory_move(struct cst_memory *memory, struct cst_move move)
{
    uint64_t old_size = cst_whole_pages(move.old_size), new_size = cst_whole_pages(move.new_size);
    uint64_t kept = CST_MIN(old_size, new_size), stays = move.from == move.to ? kept : 0;
    /* An old size of 0 maps shared memory a second time. */
    cst_region_list source =
        cst_regions_copy(memory, move.from, move.from + (old_size ? kept : new_size));
    const struct cst_region *code = NULL;

    CST_EACH (region, source)
        if (cst_region_was_code(region, move.began))
            code = region;
    vacate(memory, move.to + stays, move.to + new_size, move.began, code);
    CST_EACH (region, source)
        if (!stays)
            arrive(memory, region, &move);
    /* With MREMAP_DONTUNMAP, the old range stays as empty memory. */
    vacate(memory, move.from + stays, move.from + old_size, move.began, code);

    bool moved_code = code;

    free(source.at);
    return moved_code;
}

/* A patched page goes back to its file's bytes, and userfaultfd can refill a sealed one. */
bool cst_memory_discard(struct cst_memory *memory, uint64_t start, uint64_t size, uint64_t time)
{
    cst_region_list parts = cst_regions_copy(memory, start, start + cst_whole_pages(size));
    bool had_copies = false;

    CST_EACH (part, parts)
        if (cst_region_was_code(part, time) && !part->changing && (!part->file || part->dirty)) {
            vacate(memory, part->map.start, part->map.end, time, part);
            had_copies = true;
        }
    free(parts.at);
    return had_copies;
}

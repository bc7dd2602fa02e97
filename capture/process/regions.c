#include "capture/process/regions.h"

#include "capture/clock/clock.h"
#include "capture/process/conclusions.h"
#include "capture/process/pages.h"

enum {
    LITTLE = 256 /* pages */
};

/* A stack is executable only for the odd trampoline, and is all data otherwise. */
static bool is_copied(const struct cst_memory *memory, const struct cst_region *region)
{
    return region->file || (memory->copyable && strcmp(region->map.name, "[stack]") != 0);
}

struct cst_region cst_region_of(const struct cst_memory *memory,
                                const struct cst_sideband_record *map, struct cst_saved_code *file)
{
    struct cst_region region = { *map, file, .live = true, .since = map->time,
                                 .unproven = CST_FOREVER };

    region.changing = is_copied(memory, &region) &&
                      (map->writable || (!file && (map->inode || memory->may_move)));
    region.dirty = file && map->writable;
    region.unsealed = region.changing ? map->time : 0;
    return region;
}

static bool same_source(const struct cst_sideband_record *a, const struct cst_sideband_record *b)
{
    return a->name == b->name && a->device == b->device && a->inode == b->inode &&
           (!a->inode || a->start - a->offset == b->start - b->offset);
}

/* Its first look ended after `time`, and may have seen what came then. */
static bool was_read_late(const struct cst_region *region, uint64_t time)
{
    return region->backdated && time < region->read_until;
}

/* Marks what may have run in its place before `time`. */
static void doubt_last_moments(struct cst_memory *memory, const struct cst_region *region,
                               uint64_t time, bool unsure)
{
    struct cst_span doubted = { 0, 0 };
    uint64_t since = region->since;

    if (time < since && region->unproven < time) {
        unsure = true;
        since = region->unproven;
    }
    if (!unsure && memory->written_at) {
        unsure = true;
        since = CST_MAX(since, memory->written_at);
    }
    if (!unsure && memory->may_cover_files && region->file && memory->listed_at < time) {
        unsure = true;
        since = CST_MAX(region->map.time, memory->listed_at);
    }
    if (unsure && since < time) {
        cst_pages_unsettle(memory, region, since);
        doubted = (struct cst_span){ since, time };
    }
    if (was_read_late(region, time))
        doubted = CST_ALWAYS;
    cst_pages_forget(memory, region, doubted);
}

/* It stopped being code at `time`. With `unsure`, it may have changed since its last look. */
static void end_region(struct cst_memory *memory, struct cst_region *region, uint64_t time,
                       bool unsure)
{
    if (region->live)
        doubt_last_moments(memory, region, time, unsure);
    else if (region->map.name && was_read_late(region, time))
        cst_pages_unsettle(memory, region, region->map.time);
    /* A look may have come after the end, and before its record. */
    if (CST_MAX(region->since, region->looked_until) > time)
        cst_retract(memory, region->map.start, region->map.end, time);
    if (region->live)
        region->since = time;
    region->live = false;
}

static bool may_have_changed(const struct cst_region *region, uint64_t unchanged_since)
{
    return region->since < unchanged_since &&
           (region->changing || (region->unread && region->file));
}

static void end_range(struct cst_memory *memory, uint64_t start, uint64_t end, uint64_t time,
                      uint64_t unchanged_since)
{
    struct cst_region_row row = cst_regions_in(memory, start, end);

    CST_EACH (region, row)
        end_region(memory, region, time, may_have_changed(region, unchanged_since));
}

/* Puts the same addresses of `whole` in the place of `part`, which has ended. */
static void begin_region(struct cst_memory *memory, struct cst_region *part,
                         const struct cst_region *whole)
{
    struct cst_region fresh = *whole;

    cst_region_trim(&fresh, part->map.start, part->map.end);
    fresh.dirty |= fresh.file && part->dirty && same_source(&part->map, &fresh.map);
    fresh.unread = fresh.file ? fresh.dirty : is_copied(memory, &fresh);
    fresh.backdated = !fresh.changing && part->read_until <= fresh.map.time;
    *part = fresh;
    cst_pages_begin(memory, part);
}

static void look_at(struct cst_memory *memory, struct cst_region *region,
                    struct cst_page_reader *reader)
{
    if (!cst_pages_look(memory, region, reader))
        end_region(memory, region, cst_now(), may_have_changed(region, CST_FOREVER));
}

static bool is_same_memory(const struct cst_region *old, const struct cst_region *next)
{
    return old->live && old->file == next->file && same_source(&old->map, &next->map);
}

/* Once no record can come that is older than their first looks. */
static bool can_join(const struct cst_region *a, const struct cst_region *b, uint64_t now)
{
    return !a->file && b->live && is_same_memory(a, b) && a->map.end == b->map.start &&
           a->map.writable == b->map.writable && !a->unread && !b->unread &&
           CST_MAX(a->read_until, b->read_until) < now;
}

static void join(struct cst_memory *memory, struct cst_region_row row, uint64_t now)
{
    if (!row.at || !row.count)
        return;

    struct cst_region *last = row.at, *end = row.at + row.count;

    for (const struct cst_region *next = last + 1; next < end; next++) {
        if (can_join(last, next, now)) {
            last->map.end = next->map.end;
            last->since = CST_MIN(last->since, next->since);
            last->unproven = CST_MIN(last->unproven, next->unproven);
            last->looked_until = CST_MAX(last->looked_until, next->looked_until);
            last->cost += next->cost;
        } else {
            *++last = *next;
        }
    }
    memmove(last + 1, end,
            (size_t)(memory->regions.at + memory->regions.count - end) * sizeof *last);
    memory->regions.count -= (size_t)(end - last - 1);
}

/*
 * The kernel joins neighbouring mappings, and its record is of the whole. So if a record covers new
 * ground, the rest of it is taken to be as it was, and is not copied again.
 */
void cst_regions_map(struct cst_memory *memory, const struct cst_region *region,
                     uint64_t unchanged_since)
{
    struct cst_region_row row = cst_regions_tile(memory, region->map.start, region->map.end);
    struct cst_page_reader reader = { 0 };
    uint64_t time = region->map.time;
    bool grows = false;

    CST_EACH (old, row)
        grows |= !region->file && !is_same_memory(old, region);
    CST_EACH (old, row) {
        bool goes_on = is_same_memory(old, region) &&
                       (grows || old->changing || region->changing) &&
                       !(region->changing && !old->changing && was_read_late(old, time));

        if (goes_on && old->changing && !region->changing && old->since < unchanged_since)
            look_at(memory, old, &reader);
        if (goes_on && old->changing && !region->changing && old->file && old->unsealed)
            cst_pages_doubt(memory, old, old->unsealed, old->unsealed);
        if (!goes_on || !old->live) {
            end_region(memory, old, time, may_have_changed(old, unchanged_since));
            begin_region(memory, old, region);
            continue;
        }
        if (!old->changing && region->changing) {
            /* A look may have come after this, and before its record. */
            old->since = old->unread || memory->written_at ? CST_MIN(old->since, time) : time;
            old->unsealed = time;
        }
        old->backdated &= !old->unread || !region->changing;
        old->changing = region->changing;
        old->dirty |= region->dirty;
        old->map.writable = region->map.writable;
    }
    cst_page_reader_close(&reader);
    join(memory, row, time);
}

void cst_regions_unmap(struct cst_memory *memory, const struct cst_sideband_record *range,
                       uint64_t unchanged_since)
{
    end_range(memory, range->start, range->end, range->time, unchanged_since);
    if (!range->inode || !range->writable || range->shared)
        return;

    /* This is how a program is patched, if these pages become code later. */
    struct cst_region_row row = cst_regions_tile(memory, range->start, range->end);

    CST_EACH (region, row) {
        struct cst_region written = { *range, .dirty = true, .since = region->since,
                                      .read_until = region->read_until };

        cst_region_trim(&written, region->map.start, region->map.end);
        *region = written;
    }
}

/* Under overlayfs a record and /proc may differ in the inode, and under chroot in the path. */
static bool is_shown_by(const struct cst_region *region, const struct cst_maps_entry *entry)
{
    const struct cst_sideband_record *map = &region->map;
    const char *name = basename(entry->name);

    if (entry->writable && !map->writable)
        return false;
    if (!map->inode || !entry->inode)
        return map->inode == entry->inode;
    return map->start - map->offset == entry->start - entry->offset &&
           (map->inode == entry->inode || !strncmp(basename(map->name), name, strlen(name)));
}

void cst_regions_prune(struct cst_memory *memory, const struct cst_maps *maps, uint64_t time)
{
    uint64_t reached = 0, now = cst_now();

    CST_EACH (entry, maps->entries) {
        if (!entry->executable)
            continue;
        end_range(memory, reached, entry->start, now, CST_FOREVER);
        reached = entry->end;

        struct cst_region_row row = cst_regions_in(memory, entry->start, entry->end);

        CST_EACH (region, row)
            if (!is_shown_by(region, entry))
                end_region(memory, region, now, true);
    }
    end_range(memory, reached, UINT64_MAX, now, CST_FOREVER);
    memory->listed_at = time;
    memory->may_cover_files &=
        cst_regions_have_generated(memory, &(struct cst_sideband_record){ 0 });
}

bool cst_regions_have_generated(const struct cst_memory *memory,
                                const struct cst_sideband_record *beside)
{
    CST_EACH (region, memory->regions)
        if (region->live && !region->file && is_copied(memory, region) &&
            (region->map.end <= beside->start || region->map.start >= beside->end))
            return true;
    return false;
}

void cst_regions_expect_moves(struct cst_memory *memory, uint64_t time)
{
    memory->may_move = true;
    CST_EACH (region, memory->regions) {
        if (!region->live || region->file || region->changing || !is_copied(memory, region))
            continue;
        if (time && time < region->read_until)
            end_region(memory, region, time, true);
        else if (!region->unread)
            region->since = CST_MAX(region->since, time);
        region->changing = true;
        region->backdated = false;
    }
}

void cst_regions_note_write(struct cst_memory *memory, uint64_t time)
{
    memory->written_at = memory->written_at ? CST_MIN(memory->written_at, time) : time;
    CST_EACH (region, memory->regions) {
        /* A look may have found the process gone before the news of the write came. */
        if (!region->live && region->map.name && region->since > time)
            cst_pages_unsettle(memory, region, CST_MAX(time, region->map.time));
        /* Or it may have seen the write, and dated it back. */
        if (region->live && was_read_late(region, time)) {
            cst_pages_forget(memory, region, CST_ALWAYS);
            region->backdated = false;
        }
    }
}

void cst_regions_discover(struct cst_memory *memory, const struct cst_region *region)
{
    struct cst_region_row row = cst_regions_tile(memory, region->map.start, region->map.end);

    CST_EACH (old, row) {
        if (old->live)
            continue;
        if (old->since)
            cst_pages_unsettle(memory, old, old->since);
        begin_region(memory, old, region);
    }
}

static bool is_wanted(const struct cst_memory *memory, const struct cst_region *region,
                      enum cst_look which)
{
    if (!region->live || !is_copied(memory, region))
        return false;
    return region->unread || (which >= CST_LOOK_QUICKLY && region->changing) ||
           (which >= CST_LOOK_DYNAMIC && (!region->file || region->dirty)) ||
           (which == CST_LOOK_ALL && region->map.inode);
}

uint64_t cst_regions_cost(const struct cst_memory *memory, enum cst_look which)
{
    uint64_t cost = 0;

    CST_EACH (region, memory->regions)
        if (is_wanted(memory, region, which))
            cost += CST_MAX(region->cost, 1);
    return cost;
}

void cst_regions_look(struct cst_memory *memory, enum cst_look which)
{
    struct cst_page_reader reader = { 0 };

    if (which == CST_LOOK_QUICKLY && cst_regions_cost(memory, which) > LITTLE)
        which = CST_LOOK_NEW;
    CST_EACH (region, memory->regions) {
        /* Without a pagemap, only a region that is marked so is compared with its file. */
        region->dirty |= region->file && region->live && memory->written_at;
        region->backdated &= !region->unread || !memory->written_at;
        if (is_wanted(memory, region, which))
            look_at(memory, region, &reader);
        if (which == CST_LOOK_ALL && memory->written_at && region->live)
            cst_pages_doubt(memory, region, CST_MAX(memory->written_at, region->map.time),
                            CST_FOREVER);
    }
    cst_page_reader_close(&reader);
    if (which == CST_LOOK_ALL)
        memory->written_at = 0;
}

void cst_regions_look_in(struct cst_memory *memory, uint64_t start, uint64_t end)
{
    struct cst_region_row row = cst_regions_in(memory, start, end);
    struct cst_page_reader reader = { 0 };

    CST_EACH (region, row)
        if (is_wanted(memory, region, CST_LOOK_ALL))
            look_at(memory, region, &reader);
    cst_page_reader_close(&reader);
}

void cst_regions_inherit(struct cst_memory *child, const struct cst_memory *parent)
{
    CST_EACH (region, parent->regions)
        CST_APPEND(child->regions, *region);
    child->written_at = parent->written_at;
    child->may_cover_files = parent->may_cover_files;
    child->may_move = parent->may_move;
    child->listed_at = parent->listed_at;
    cst_pages_inherit(child, parent);
}

void cst_regions_free(struct cst_memory *memory)
{
    free(memory->regions.at);
    memset(&memory->regions, 0, sizeof memory->regions);
    cst_table_free_all(&memory->pages);
    cst_table_free(&memory->copies);
}

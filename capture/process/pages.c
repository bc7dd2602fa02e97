#include "capture/process/pages.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"
#include "capture/process/conclusions.h"

/* The bits of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_OF_FILE (1ULL << 61)

enum {
    WORD = 4,
    ENTRIES_AT_ONCE = 512,
    MOST_COPIED = 512 << 20,
    MOST_CHANGES = 16, /* in one page; more are taken as one */
    ZEROS_BRIDGED = 3 * WORD,
    /* Reading a hole in shared memory fills it, so a larger mapping is read only where in use. */
    LARGEST_READ_WHOLE = 16 << 20,
};

struct page {
    struct cst_saved_code *copies;
    size_t offset;
    uint64_t known_from;
    bool is_baseline; /* the copy shows no change that the process made while it could write */
    bool current;     /* if not, the copy only saves storing the same bytes again */
};

struct change {
    size_t start, end;
};

struct look {
    struct cst_memory *memory;
    struct cst_region *region;
    struct cst_page_reader *reader;
    uint8_t *before, *now; /* a page each */
};

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

/* A mapping of `code` over a part of the region. */
static struct cst_happening part_of(const struct cst_region *region, struct cst_saved_code *code,
                                    uint64_t start, uint64_t end)
{
    struct cst_happening part = { region->map, .code = code };

    part.record.offset += start - region->map.start;
    part.record.start = start;
    part.record.end = end;
    return part;
}

/* What stands for the region where there is no copy of it: its file, or only its name. */
static struct cst_saved_code *original_of(const struct cst_memory *memory,
                                          const struct cst_region *region)
{
    return region->file
               ? region->file
               : cst_code_blank(&memory->findings->codes, region->map.name, !memory->copyable);
}

static void unsettle_part(struct cst_memory *memory, const struct cst_region *region,
                          uint64_t start, uint64_t end, uint64_t time)
{
    cst_conclude(memory, part_of(region, original_of(memory, region), start, end), time, true);
}

void cst_pages_begin(struct cst_memory *memory, const struct cst_region *region)
{
    struct cst_saved_code *code = original_of(memory, region);

    cst_conclude(memory, part_of(region, code, region->map.start, region->map.end),
                 region->map.time, !region->file && region->changing);
}

void cst_pages_unsettle(struct cst_memory *memory, const struct cst_region *region, uint64_t time)
{
    unsettle_part(memory, region, region->map.start, region->map.end, time);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

/* Returns how many there are. A few zeros among new code, such as a constant's, go with it. */
static size_t find_changes(const struct look *look, struct change changes[MOST_CHANGES])
{
    size_t count = 0;
    bool too_many = false;

    if (!memcmp(look->before, look->now, page_size()))
        return 0;
    for (size_t at = 0; at < page_size(); at += WORD) {
        if (!memcmp(look->before + at, look->now + at, WORD))
            continue;

        size_t apart = count ? at - changes[count - 1].end : SIZE_MAX;

        if (!too_many && (apart > ZEROS_BRIDGED || !is_zero(look->now + at - apart, apart))) {
            too_many = count == MOST_CHANGES;
            if (too_many)
                count = 1;
            else
                changes[count++].start = at;
        }
        changes[count - 1].end = at + WORD;
    }
    return count;
}

/* Makes look->now the last copy of the page. Returns NULL if there is no room. */
static struct page *keep_page(const struct look *look, uint64_t address)
{
    struct cst_memory *memory = look->memory;
    struct cst_found_code *findings = memory->findings;
    const char *name = look->region->file ? "[patches]" : look->region->map.name;
    struct page *page = cst_table_obtain(&memory->pages, address, 0, sizeof *page);
    struct cst_saved_code *copies = cst_table_get(&memory->copies, (uintptr_t)name, 0);

    if (page->copies && page->copies->name == name &&
        !memcmp(page->copies->bytes.at + page->offset, look->now, page_size()))
        return page;
    if (findings->copied + page_size() > MOST_COPIED) {
        findings->out_of_room = true;
        return NULL;
    }
    if (!copies) {
        copies = cst_code_new(&findings->codes, name);
        copies->tried = true;
        cst_table_put(&memory->copies, (uintptr_t)name, 0, copies);
    }
    *page = (struct page){ .copies = copies, .offset = copies->bytes.count };
    CST_RESERVE(copies->bytes, page->offset + page_size());
    memcpy(copies->bytes.at + page->offset, look->now, page_size());
    copies->bytes.count += page_size();
    findings->copied += page_size();
    return page;
}

/* A part of a file stays that file's, and so keeps its symbols. */
static struct cst_happening copied_part(const struct cst_region *region, const struct page *page,
                                        uint64_t address, struct change change)
{
    struct cst_happening part = part_of(region, region->file ? region->file : page->copies,
                                        address + change.start, address + change.end);

    if (region->file) {
        part.copy = page->copies;
        part.record.copy_offset = page->offset + change.start;
    } else {
        part.record.offset = page->offset + change.start;
    }
    return part;
}

static void read_original(const struct look *look, uint64_t address, uint8_t *into)
{
    const struct cst_region *region = look->region;

    if (region->file) {
        cst_code_open(region->file, &region->map);
        cst_code_read(region->file, region->map.offset + (address - region->map.start), into,
                      page_size());
    } else {
        memset(into, 0, page_size());
    }
}

static int open_proc_file(int32_t tid, const char *name)
{
    char *path = cst_format("/proc/%d/%s", tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    free(path);
    return fd;
}

/* Most looks find no page to read, and so need not open it. */
static int memory_file(struct cst_page_reader *reader, int32_t tid)
{
    if (reader->mem < 0)
        reader->mem = open_proc_file(tid, "mem");
    return reader->mem;
}

/* Fills look->before and look->now. `own` says that the page may not be its original. */
static bool read_versions(const struct look *look, uint64_t address, const struct page *known,
                          bool own)
{
    if (known)
        memcpy(look->before, known->copies->bytes.at + known->offset, page_size());
    else
        read_original(look, address, look->before);
    if (!own)
        read_original(look, address, look->now);
    return !own ||
           (look->memory->copyable && pread(memory_file(look->reader, look->memory->tid), look->now,
                                            page_size(), (off_t)address) == (ssize_t)page_size());
}

/* `copied_on_write` says that it is a file's page, and that it has been written at some time. */
static void look_at_page(const struct look *look, uint64_t address, struct page *known, bool own,
                         bool copied_on_write)
{
    const struct cst_region *region = look->region;
    uint64_t since = known ? CST_MAX(region->since, known->known_from) : region->since;
    bool backdated = region->unread && region->backdated;
    bool is_read = read_versions(look, address, known, own);
    uint64_t now = cst_now();
    struct change changes[MOST_CHANGES];
    size_t count = is_read ? find_changes(look, changes) : 0;

    if (is_read && !count && (known || !copied_on_write))
        return;

    struct page *page = is_read ? keep_page(look, address) : NULL;

    if (!page) {
        if (known || region->file)
            unsettle_part(look->memory, region, address, address + page_size(), since);
        if (known)
            known->current = false;
        return;
    }
    page->current = true;
    page->is_baseline = region->unread;
    page->known_from = backdated ? since : now;
    /* With no difference to show for a write, any word may have been changed and changed back. */
    if (count ? backdated && !region->file : !backdated) {
        changes[0] = (struct change){ 0, page_size() };
        count = 1;
    }
    for (const struct change *change = changes; change < changes + count; change++) {
        struct cst_happening part = copied_part(region, page, address, *change);
        bool cleared = is_zero(look->now + change->start, change->end - change->start);

        /* Zeros are no evidence, so what has become zero stays unsettled. */
        if (cleared) {
            unsettle_part(look->memory, region, part.record.start, part.record.end, since);
            continue;
        }
        if (!backdated)
            cst_conclude(look->memory, part, since, true);
        cst_conclude(look->memory, part, page->known_from, false);
    }
}

/* Returns whether the page had to be read. */
static bool consider_page(const struct look *look, uint64_t address, uint64_t entry)
{
    const struct cst_region *region = look->region;
    struct page *known = cst_table_get(&look->memory->pages, address, 0);
    bool own = entry & (PAGE_PRESENT | PAGE_SWAPPED);

    if (region->file)
        own = own && !(entry & PAGE_OF_FILE);
    else if (region->map.inode)
        own = own || region->map.end - region->map.start <= LARGEST_READ_WHOLE;
    if (known && !known->current)
        known = NULL;
    if (own || known)
        look_at_page(look, address, known, own, region->file && own && look->reader->pagemap >= 0);
    return own || known;
}

/* A kernel without CONFIG_PROC_PAGE_MONITOR has no pagemap, and any page may then be in use. */
static bool read_entries(const struct cst_page_reader *reader, const struct cst_region *region,
                         uint64_t address, uint64_t *entries, size_t count)
{
    size_t size = count * sizeof *entries;

    if (reader->pagemap >= 0)
        return pread(reader->pagemap, entries, size,
                     (off_t)(address / page_size() * sizeof *entries)) == (ssize_t)size;
    for (size_t i = 0; i < count; i++)
        entries[i] = !region->file || region->dirty ? PAGE_PRESENT : 0;
    return reader->mem >= 0;
}

bool cst_pages_look(struct cst_memory *memory, struct cst_region *region,
                    struct cst_page_reader *reader)
{
    uint64_t began = cst_now(), entries[ENTRIES_AT_ONCE], pages_read = 0, chunks = 0;
    bool alive = true, any_in_use = false;

    if (!reader->opened)
        *reader = (struct cst_page_reader){ true, -1, open_proc_file(memory->tid, "pagemap") };
    if (reader->pagemap < 0)
        memory_file(reader, memory->tid);

    uint8_t *buffers = cst_resize(NULL, 2, page_size());
    struct look look = { memory, region, reader, buffers, buffers + page_size() };

    for (uint64_t address = region->map.start; alive && address < region->map.end; chunks++) {
        size_t count = (size_t)CST_MIN((region->map.end - address) / page_size(), ENTRIES_AT_ONCE);

        alive = count && read_entries(reader, region, address, entries, count);
        for (size_t i = 0; alive && i < count; i++, address += page_size()) {
            pages_read += consider_page(&look, address, entries[i]);
            any_in_use |= (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED)) != 0;
        }
    }
    /* The pagemap shows a file that has been unmapped just as one that was never touched. */
    if (alive && !any_in_use && region->file && region->dirty)
        alive = pread(memory_file(reader, memory->tid), buffers, 1, (off_t)region->map.start) == 1;
    free(buffers);
    region->looked_until = cst_now();
    if (!alive)
        return false;
    if (region->since <= memory->findings->taken_until)
        region->unproven = CST_FOREVER;
    if (region->changing || region->dirty)
        region->unproven = CST_MIN(region->unproven, region->since);
    region->cost = pages_read + chunks;
    region->dirty = region->file && (region->changing || pages_read);
    region->since = began;
    if (region->unread)
        region->read_until = region->looked_until;
    region->unread = false;
    return true;
}

void cst_page_reader_close(struct cst_page_reader *reader)
{
    if (reader->opened) {
        cst_close_once(&reader->mem);
        cst_close_once(&reader->pagemap);
    }
}

void cst_pages_doubt(struct cst_memory *memory, const struct cst_region *region, uint64_t since,
                     uint64_t copied_before)
{
    for (uint64_t address = region->map.start; address < region->map.end; address += page_size()) {
        struct page *page = cst_table_get(&memory->pages, address, 0);

        if (!page || !page->current || (page->known_from >= copied_before && !page->is_baseline))
            continue;

        struct cst_happening whole =
            copied_part(region, page, address, (struct change){ 0, page_size() });

        cst_conclude(memory, whole, since, true);
        if (page->known_from > since)
            cst_conclude(memory, whole, page->known_from, true);
        page->known_from = region->looked_until;
        page->is_baseline = copied_before == CST_FOREVER;
        cst_conclude(memory, whole, page->known_from, false);
    }
}

static void forget_page(struct cst_memory *memory, const struct cst_region *region,
                        uint64_t address, struct cst_span doubted)
{
    struct page *page = cst_table_get(&memory->pages, address, 0);

    if (!page || !page->current || address < region->map.start || address >= region->map.end)
        return;
    page->current = false;
    if (page->known_from >= doubted.from && page->known_from < doubted.until)
        unsettle_part(memory, region, address, address + page_size(), page->known_from);
}

void cst_pages_forget(struct cst_memory *memory, const struct cst_region *region,
                      struct cst_span doubted)
{
    /* A JIT may reserve far more than it uses. */
    if ((region->map.end - region->map.start) / page_size() > memory->pages.count) {
        CST_EACH (entry, memory->pages)
            forget_page(memory, region, entry->a, doubted);
        return;
    }
    for (uint64_t address = region->map.start; address < region->map.end; address += page_size())
        forget_page(memory, region, address, doubted);
}

void cst_pages_move(struct cst_memory *memory, const struct cst_region *from,
                    const struct cst_region *to, uint64_t time)
{
    for (uint64_t into = 0; into < from->map.end - from->map.start; into += page_size()) {
        const struct page *page = cst_table_get(&memory->pages, from->map.start + into, 0);

        if (!page || !page->current)
            continue;
        cst_conclude(memory,
                     copied_part(to, page, to->map.start + into, (struct change){ 0, page_size() }),
                     time, false);
        *(struct page *)cst_table_obtain(&memory->pages, to->map.start + into, 0, sizeof *page) =
            (struct page){ page->copies, page->offset, time, .current = true };
    }
}

void cst_pages_inherit(struct cst_memory *child, const struct cst_memory *parent)
{
    CST_EACH (entry, parent->pages)
        if (entry->value)
            memcpy(cst_table_obtain(&child->pages, entry->a, 0, sizeof(struct page)), entry->value,
                   sizeof(struct page));
}

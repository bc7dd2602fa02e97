#include "capture/kernel/store.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/kernel/trampoline.h"
#include "capture/kernel/words.h"
#include "capture/process/code.h"
#include "common/search.h"
#include "snapshot/elf.h"
#include "snapshot/symbol_list.h"

enum {
    PAGE = 4096,
    LONGEST_TRAMPOLINE = 1 << 20,
};

struct storing {
    const struct cst_kernel_regions *regions;
    struct cst_recording *rec;
    const char *dir;
    struct cst_kernel_patches patches;
    struct cst_kernel_losses losses;
    struct cst_span traced;
    struct cst_kernel_words words;
    struct cst_image *unknown; /* made on first use */
};

static struct cst_span traced_span(const struct cst_recording *rec)
{
    struct cst_span span = { CST_FOREVER, 0 };

    CST_EACH (buffer, rec->buffers)
        CST_EACH (segment, (*buffer)->segments)
            span = (struct cst_span){ CST_MIN(span.from, segment->made.from),
                                      CST_MAX(span.until, segment->made.until) };
    return span;
}

/* The symbols of the start serve, unless a module has come since and is still there. */
static void add_symbols(const struct cst_kernel_regions *regions, struct cst_recording *rec)
{
    struct cst_error ignored;
    bool has_new_module = false;

    CST_EACH (region, regions->list)
        has_new_module |= region->is_module && region->life.from && !region->gone;
    if (has_new_module && cst_kernel_symbols(rec, regions->root, &ignored) == 0)
        return;
    CST_EACH (symbol, regions->listed->symbols)
        CST_APPEND(rec->symbols, *symbol);
}

/* Or else a module's last function would lend its name to unknown code that lies beyond it. */
static void mark_end(struct cst_recording *rec, const struct cst_kernel_region *region)
{
    char *module = cst_format("%.*s", (int)strlen(region->name) - 2, region->name + 1);

    CST_APPEND(rec->symbols,
               (struct cst_listed_symbol){ region->end, "_etext", cst_keep(rec, module), 'r' });
    free(module);
}

/* Code that came or went cannot be named by its address, which other code may have had. */
static void name_region(struct storing *to, const struct cst_kernel_region *region,
                        struct cst_image *image)
{
    const struct cst_listed_symbol *all = to->regions->listed->symbols.at;
    size_t count = to->regions->listed->symbols.count;

    if (region->symbol || (region->gone && region->life.from)) {
        cst_add_image_symbol(to->rec, image, 0, region->end - region->start,
                             region->symbol ? region->symbol : region->name);
    } else if (region->gone) {
        for (size_t n = CST_COUNT_LEADING(count, i, all[i].address < region->start);
             n < count && all[n].address < region->end; n++) {
            uint64_t end = n + 1 < count ? CST_MIN(all[n + 1].address, region->end) : region->end;

            if (*all[n].name != '$' && end > all[n].address)
                cst_add_image_symbol(to->rec, image, all[n].address - region->start,
                                     end - all[n].address, all[n].name);
        }
    }
}

/* From `time` on, what was at the region's addresses is not known. */
static void add_unknown(struct storing *to, const struct cst_kernel_region *region, uint64_t time)
{
    if (!to->unknown)
        to->unknown = cst_add_image(to->rec, "[kernel code that came and went]", NULL);

    struct cst_mapping *mapping =
        cst_add_mapping(to->rec->kernel, to->unknown, region->start, region->end, 0);

    mapping->life.from = time;
    mapping->unsettled = true;
}

/* The kernel's, or that of a module. */
static const char *build_id(struct cst_recording *rec, const char *root,
                            const struct cst_kernel_region *region)
{
    char *path = region->is_module ? cst_format("%s/sys/module/%.*s/notes/.note.gnu.build-id", root,
                                                (int)strlen(region->name) - 2, region->name + 1)
                                   : cst_format("%s/sys/kernel/notes", root);
    char notes[PAGE];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, notes, sizeof notes);
    char *id = size > 0 ? cst_build_id_in_notes(notes, (size_t)size) : NULL;
    const char *kept = cst_keep(rec, id);

    if (fd >= 0)
        close(fd);
    free(id);
    free(path);
    return kept;
}

static void add_region(struct storing *to, const struct cst_kernel_region *region,
                       const uint32_t *last)
{
    bool is_text = region == to->regions->list.at;
    uint64_t lost_since = CST_MIN(to->losses.samples,
                                  is_text || region->is_module ? CST_FOREVER : to->losses.ksymbols);
    struct cst_stored_region stored = { region, region->gone ? NULL : last, NULL, region->life };
    const uint32_t *copy = cst_stored_words(&stored);
    struct cst_space *kernel = to->rec->kernel;

    stored.image = copy ? cst_store_image(to->rec, to->dir, region->name, copy,
                                          (size_t)(region->end - region->start))
                        : cst_add_image(to->rec, region->name, NULL);
    if (is_text || (region->is_module && !region->gone))
        stored.image->build_id = build_id(to->rec, to->regions->root, region);
    if (region->is_module && !region->gone)
        mark_end(to->rec, region);
    name_region(to, region, stored.image);
    cst_add_mapping(kernel, stored.image, region->start, region->end, 0)->life.from =
        region->life.from;
    if (lost_since < region->life.until) {
        struct cst_mapping *doubt =
            cst_add_mapping(kernel, stored.image, region->start, region->end, 0);

        doubt->life.from = stored.known.until = CST_MAX(lost_since, region->life.from);
        doubt->unsettled = true;
    }
    if (region->life.until != CST_FOREVER)
        add_unknown(to, region, region->life.until);
    cst_kernel_words_add(&to->words, &stored, &to->patches, to->traced);
}

static void add_changed_words(struct storing *to)
{
    const struct cst_kernel_words *words = &to->words;
    struct cst_image *values =
        words->values.count ? cst_store_image(to->rec, to->dir, "[patched words]", words->values.at,
                                              words->values.count * sizeof *words->values.at)
                            : NULL;

    CST_EACH (mapping, words->changes.mappings) {
        mapping->copy = mapping->unsettled ? NULL : values;
        CST_APPEND(to->rec->kernel->mappings, *mapping);
    }
}

/* Under KPTI, exceptions from user code enter through a copy that is mapped far from the rest. */
static void add_trampoline(struct storing *to)
{
    struct cst_recording *rec = to->rec;
    const struct cst_kcore *kcore = &to->regions->kcore;
    const struct cst_listed_symbol *start = cst_listed_symbol(rec, "tramp_vectors");
    const struct cst_listed_symbol *exit = cst_listed_symbol(rec, "tramp_exit");
    const struct cst_listed_symbol *caller = cst_listed_symbol(rec, "ret_to_user");

    if (!start || !caller)
        return;

    uint32_t *code = cst_kcore_read(kcore, caller->address, caller->address + CST_RETURN_PATH_SIZE);
    uint64_t text = start->address / PAGE * PAGE;
    uint64_t alias =
        code ? cst_trampoline_alias((uint8_t *)code, exit ? exit->address - text : 0) : 0;
    uint64_t size = (exit ? exit->address / PAGE * PAGE : text + 2ULL * PAGE) + PAGE - text;
    size_t count = rec->symbols.count;

    free(code);
    if (!alias || size > LONGEST_TRAMPOLINE || !(code = cst_kcore_read(kcore, text, text + size)))
        return;
    cst_add_mapping(rec->kernel,
                    cst_store_image(rec, to->dir, CST_TRAMPOLINE_NAME, code, (size_t)size), alias,
                    alias + size, 0);
    free(code);
    for (size_t i = 0; i < count; i++) {
        struct cst_listed_symbol symbol = rec->symbols.at[i];

        symbol.address -= text;
        if (symbol.address < size && !strncmp(symbol.name, "tramp_", 6))
            CST_APPEND(rec->symbols, (struct cst_listed_symbol){ alias + symbol.address,
                                                                 symbol.name, NULL, 't' });
    }
}

void cst_kernel_store(struct cst_kernel_regions *regions, struct cst_kernel_events *events,
                      struct cst_recording *rec, const char *dir)
{
    CST_LIST(uint32_t *) lasts = { 0 };

    /* A last copy counts only if its region is still there afterwards. */
    cst_kernel_regions_update(regions, events, false);
    CST_EACH (region, regions->list)
        CST_APPEND(lasts, region->gone
                              ? NULL
                              : cst_kcore_read(&regions->kcore, region->start, region->end));
    cst_kernel_regions_update(regions, events, true);
    cst_kernel_regions_add_inits(regions);

    struct storing to = { .regions = regions,
                          .rec = rec,
                          .dir = dir,
                          .patches = cst_kernel_events_patches(events),
                          .losses = cst_kernel_events_losses(events),
                          .traced = traced_span(rec) };

    add_symbols(regions, rec);
    CST_EACH (region, regions->list)
        if (region->life.from)
            add_unknown(&to, region, 0);
    for (size_t i = 0; i < regions->list.count; i++) {
        uint32_t *last = i < lasts.count ? lasts.at[i] : NULL;

        if (regions->list.at[i].start < regions->list.at[i].end)
            add_region(&to, &regions->list.at[i], last);
        free(last);
    }
    add_changed_words(&to);
    add_trampoline(&to);
    if (CST_MIN(to.losses.samples, to.losses.ksymbols) < to.traced.until)
        cst_add_problem(rec, CST_PROBLEM_INCOMPLETE_CAPTURE,
                        "the kernel changed its code faster than that could be noted, so what ran "
                        "afterwards is not known; switch ftrace on or off outside the capture");
    free(to.words.changes.mappings.at);
    free(to.words.values.at);
    free(to.patches.list.at);
    free(lasts.at);
}

#include "capture/kernel/regions.h"

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"
#include "common/lines.h"
#include "common/text.h"
#include "snapshot/perf/perf.h"
#include "snapshot/symbol_list.h"

#define BPF_FILL 0xd4202000U /* BRK #0x100, in memory that holds no program */

enum {
    PAGE = 4096,
    LONGEST_FUNCTION = 64 << 10, /* the last of a module has no symbol after it, and then a PLT */
    WIDEST_GAP = 1 << 20,
};

static int compare_symbols(const void *a, const void *b)
{
    return CST_COMPARE(((const struct cst_listed_symbol *)a)->address,
                       ((const struct cst_listed_symbol *)b)->address);
}

int cst_kernel_symbols(struct cst_recording *rec, const char *root, struct cst_error *err)
{
    char *path = cst_format("%s/proc/kallsyms", root);
    int result = cst_symbol_list_read(rec, path, err);

    free(path);
    if (result < 0)
        return cst_wrap(err, "the kernel's symbols cannot be read, which needs CONFIG_KALLSYMS");
    if (!rec->symbols.count)
        return cst_fail(err, "the kernel hides its addresses; run as root, after "
                             "\"sysctl kernel.kptr_restrict=1\"");
    CST_SORT(rec->symbols, compare_symbols);
    return 0;
}

static struct cst_kernel_region *add_region(struct cst_kernel_regions *regions, const char *name,
                                            uint64_t start, uint64_t end, uint64_t born)
{
    uint32_t *first = cst_kcore_read(&regions->kcore, start, end);

    CST_APPEND(regions->list, (struct cst_kernel_region){ .name = cst_keep(regions->listed, name),
                                                          .start = start,
                                                          .end = end,
                                                          .life = { born, CST_FOREVER },
                                                          .first = first,
                                                          .copied = cst_now() });
    return &regions->list.at[regions->list.count - 1];
}

/* `end` is only a limit. Each allocation is followed by an unmapped page, which reads as zeros. */
static void add_allocation(struct cst_kernel_regions *regions, const char *owner, uint64_t start,
                           uint64_t end, uint64_t born)
{
    static const uint8_t zeros[PAGE];
    char *name = cst_format("[%s]", owner);
    struct cst_kernel_region *region = add_region(regions, name, start, end / 4 * 4, born);

    region->is_module = strncmp(owner, "__builtin__", 11) != 0;
    for (uint64_t page = start / PAGE * PAGE + PAGE; region->first && page + PAGE <= region->end;
         page += PAGE)
        if (!memcmp(region->first + (page - start) / 4, zeros, PAGE))
            region->end = page;
    free(name);
}

/* Programs share pages. Those of seccomp and socket filters lie among them, and have no symbol. */
static void add_bpf_programs(struct cst_kernel_regions *regions, uint64_t start, uint64_t end)
{
    uint32_t *words = cst_kcore_read(&regions->kcore, start, end);
    size_t count = words ? (size_t)(end - start) / 4 : 0;

    for (size_t from = 0, to = 0; from < count; from = ++to) {
        while (to < count && words[to] != BPF_FILL &&
               (words[to] || (to + 1 < count && words[to + 1])))
            to++;
        if (to - from > 2) /* more than a header */
            add_region(regions, "[bpf]", start + 4 * from, start + 4 * to, 0);
    }
    free(words);
}

/* Where modules and BPF programs have their text, only their symbols tell. */
static void add_listed(struct cst_kernel_regions *regions)
{
    const struct cst_listed_symbol *first = NULL, *last = NULL;
    const struct cst_listed_symbol *symbol = regions->listed->symbols.at;
    const struct cst_listed_symbol *end = symbol + regions->listed->symbols.count;

    for (;; symbol++) {
        bool is_code = symbol < end && symbol->module && cst_is_text_symbol(symbol);

        if (first && (!is_code || symbol->module != first->module ||
                      symbol->address - last->address > WIDEST_GAP)) {
            uint64_t limit = (last->address + LONGEST_FUNCTION) / PAGE * PAGE;

            limit = symbol < end ? CST_MIN(limit, symbol->address) : limit;
            if (!strcmp(first->module, "bpf"))
                add_bpf_programs(regions, first->address, limit);
            else
                add_allocation(regions, first->module, first->address, limit, 0);
            first = NULL;
        }
        if (symbol >= end)
            break;
        first = first || !is_code ? first : symbol;
        last = symbol;
    }
}

/* ---- KSYMBOL records ---- */

static void add_generated(struct cst_kernel_regions *regions, const struct cst_timed_ksymbol *news)
{
    const struct cst_ksymbol *symbol = &news->symbol;
    struct cst_kernel_region *region =
        add_region(regions, symbol->is_bpf ? "[bpf]" : CST_PERF_GENERATED, symbol->start,
                   (symbol->end + 3) / 4 * 4, news->time);

    region->symbol = symbol->name;
    /* A trampoline is announced before it is written, and a program may be freed by now. */
    for (uint64_t i = 0; region->first && i < (region->end - region->start) / 4; i++)
        if (region->first[i] == BPF_FILL || !region->first[0]) {
            free(region->first);
            region->first = NULL;
        }
}

static void end_generated(struct cst_kernel_regions *regions, const struct cst_timed_ksymbol *news)
{
    CST_EACH (region, regions->list) {
        if (region->gone || region->end <= news->symbol.start || region->start >= news->symbol.end)
            continue;
        region->gone = true;
        region->life.until = news->time;
        if (region->copied > news->time) {
            free(region->first);
            region->first = NULL;
        }
    }
}

/* ---- Modules ---- */

typedef CST_LIST(uint64_t) times;

struct module {
    const char *name;
    uint64_t start, size; /* the size is of more than its text */
};

typedef CST_LIST(struct module) modules;

/* The newest comes first. The caller frees the list. */
static modules read_modules(const struct cst_kernel_regions *regions)
{
    char *path = cst_format("%s/proc/modules", regions->root);
    modules list = { 0 };
    struct cst_error ignored;
    struct cst_lines lines;

    if (cst_lines_read(&lines, path, &ignored) == 0) {
        for (char *line; (line = cst_lines_next(&lines));) {
            const char *address = strstr(line, " 0x");
            struct module module = { .start = address ? strtoull(address, NULL, 16) : 0 };

            module.name = cst_keep(regions->listed, cst_next_word(&line));
            if (module.start && cst_parse_number(cst_next_word(&line), &module.size))
                CST_APPEND(list, module);
        }
        free(lines.text);
    }
    free(path);
    return list;
}

static bool is_region_of(const struct cst_kernel_region *region, const struct module *module)
{
    size_t length = strlen(module->name);

    return region->is_module && !region->gone && region->start - module->start < module->size &&
           !strncmp(region->name + 1, module->name, length) && region->name[length + 1] == ']';
}

/*
 * With n loads since the last look, the n newest modules may be new even if they look the same.
 * Each was there by the time of the load that is as far from the end as it is.
 */
static void copy_new_modules(struct cst_kernel_regions *regions, const modules *loaded,
                             const times *loads, bool *stays)
{
    size_t known = regions->list.count;

    for (size_t i = 0; i < loaded->count; i++) {
        const struct module *module = &loaded->at[i];
        bool is_known = false;

        for (size_t j = 0; j < known && i >= loads->count; j++)
            if (is_region_of(&regions->list.at[j], module))
                is_known = stays[j] = true;
        if (!is_known)
            add_allocation(regions, module->name, module->start, module->start + module->size,
                           i < loads->count ? loads->at[loads->count - 1 - i] : cst_now());
    }
}

/* A module that is gone keeps its addresses until another is loaded. */
static void end_modules(struct cst_kernel_regions *regions, size_t count, const bool *stays,
                        const times *loads)
{
    uint64_t next_load = loads->count                  ? loads->at[0]
                         : regions->list.count > count ? 0
                                                       : CST_FOREVER;

    for (size_t i = 0; i < count; i++) {
        struct cst_kernel_region *region = &regions->list.at[i];

        if (region->is_module && !stays[i]) {
            region->gone = true;
            region->life.until = CST_MIN(region->life.until, next_load);
        }
    }
}

static void forget_from(struct cst_kernel_regions *regions, size_t count)
{
    while (regions->list.count > count)
        free(regions->list.at[--regions->list.count].first);
}

static void take_ksymbols(struct cst_kernel_regions *regions, const struct cst_kernel_news *news)
{
    CST_EACH (ksymbol, news->ksymbols)
        (ksymbol->symbol.gone ? end_generated : add_generated)(regions, ksymbol);
}

void cst_kernel_regions_begin(struct cst_kernel_regions *regions)
{
    modules loaded = read_modules(regions);

    add_region(regions, CST_PERF_KERNEL, regions->kcore.text_start, regions->kcore.text_end, 0);
    add_listed(regions);
    /* One that has no text gets an empty region, so that it is not taken for new later. */
    CST_EACH (module, loaded) {
        bool has_text = false;

        CST_EACH (region, regions->list)
            has_text |= is_region_of(region, module);
        if (!has_text)
            add_allocation(regions, module->name, module->start, module->start, 0);
    }
    free(loaded.at);
}

void cst_kernel_regions_update(struct cst_kernel_regions *regions, struct cst_kernel_events *events,
                               bool thorough)
{
    const struct cst_kernel_news *news = cst_kernel_events_take(events);
    times loads = { 0 };

    take_ksymbols(regions, news);
    /* A look counts only if no module is loaded meanwhile. */
    for (thorough |= news->loads.count > 0; thorough;) {
        CST_EACH (time, news->loads)
            CST_APPEND(loads, *time);

        modules loaded = read_modules(regions);
        size_t count = regions->list.count;
        bool *stays = cst_alloc(count, sizeof *stays);

        copy_new_modules(regions, &loaded, &loads, stays);
        news = cst_kernel_events_take(events);
        thorough = news->loads.count > 0;
        if (thorough)
            forget_from(regions, count);
        else
            end_modules(regions, count, stays, &loads);
        take_ksymbols(regions, news);
        free(stays);
        free(loaded.at);
    }
    free(loads.at);
}

static bool is_starting(const struct cst_kernel_regions *regions, const char *module)
{
    return !strcmp(cst_sysfs_text(regions->root, "/sys/module/%s/initstate", module).text,
                   "coming");
}

void cst_kernel_regions_add_inits(struct cst_kernel_regions *regions)
{
    modules loaded = read_modules(regions);

    CST_EACH (module, loaded) {
        size_t count = regions->list.count;
        uint64_t born = 0,
                 start = cst_sysfs_number(0, regions->root, "/sys/module/%s/sections/.init.text",
                                          module->name);

        CST_EACH (region, regions->list)
            born = is_region_of(region, module) ? region->life.from : born;
        if (!born || !start || !is_starting(regions, module->name))
            continue;
        add_allocation(regions, module->name, start, start + module->size, born);
        if (!is_starting(regions, module->name))
            forget_from(regions, count);
    }
    free(loaded.at);
}

void cst_kernel_regions_free(struct cst_kernel_regions *regions)
{
    forget_from(regions, 0);
    free(regions->list.at);
    cst_kcore_close(&regions->kcore);
    cst_recording_free(regions->listed);
}

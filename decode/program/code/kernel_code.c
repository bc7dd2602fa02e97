#include "decode/program/code/kernel_code.h"

#include <elf.h>

#include "snapshot/perf/perf.h"
#include "snapshot/symbol_list.h"

enum {
    IMAGE_MAGIC_AT = 56,
    IMAGE_HEAD_SIZE = 0x10000, /* from _text to _stext, since Linux 5.10 */
};

/* A symbol by which two accounts of the kernel's address are compared. */
struct anchor {
    const char *name;
    uint64_t address;
};

static const char *const anchor_names[] = { "_text", "_stext" };

struct cst_elf *cst_kernel_open(const char *path, struct cst_error *err)
{
    struct cst_elf *elf = cst_elf_open(path, err);

    if (elf || !(elf = cst_elf_open_raw(path, 0, err)))
        return elf;
    if (elf->bytes.size > IMAGE_HEAD_SIZE && !memcmp(elf->bytes.at + IMAGE_MAGIC_AT, "ARMd", 4)) {
        elf->machine = EM_AARCH64;
        elf->is_64_bit = true;
        return elf;
    }
    cst_elf_close(elf);
    cst_fail(err, "%s is neither a vmlinux nor an arm64 Image; if it is compressed, unpack it",
             path);
    return NULL;
}

bool cst_is_kernel(const struct cst_elf *elf)
{
    struct cst_elf_symbol symbol;

    return elf->base >> (elf->is_64_bit ? 63 : 31) && cst_elf_find_symbol(elf, "_stext", &symbol);
}

struct cst_image *cst_kernel_image(const struct cst_recording *rec)
{
    CST_EACH (mapping, rec->kernel->mappings)
        if (!strcmp(mapping->image->name, CST_PERF_KERNEL))
            return mapping->image;
    for (size_t i = 0; rec->kernel->mappings.count && i < CST_LENGTH(anchor_names); i++) {
        const struct cst_listed_symbol *text = cst_listed_symbol(rec, anchor_names[1 - i]);

        CST_EACH (mapping, rec->kernel->mappings)
            if (text && text->address >= mapping->start && text->address < mapping->end)
                return mapping->image;
    }
    return NULL;
}

bool cst_has_copy_of_kernel(const struct cst_recording *rec)
{
    const struct cst_image *kernel = cst_kernel_image(rec);
    struct cst_elf *elf = kernel ? cst_elf_try(kernel->path) : NULL;
    bool is_copy = kernel && kernel->path && !elf && !strcmp(rec->format, "snapshot");

    cst_elf_close(elf);
    return is_copy;
}

/* Where perf saw the kernel. Once the image has a file, its mappings are that file's. */
static bool mapped_anchor(const struct cst_recording *rec, struct anchor *anchor)
{
    *anchor = (struct anchor){ .name = cst_fact(rec, CST_PERF_ANCHOR_FACT) };
    CST_EACH (mapping, rec->kernel->mappings)
        if (!strcmp(mapping->image->name, CST_PERF_KERNEL) && !mapping->image->path)
            anchor->address = mapping->start;
    return anchor->name && anchor->address;
}

static bool bias_by(const struct cst_elf *elf, struct anchor anchor, uint64_t *bias)
{
    struct cst_elf_symbol linked = { .address = elf->base };

    if (!cst_elf_find_symbol(elf, anchor.name, &linked) && strcmp(anchor.name, "_text") != 0) {
        /* With no symbols only the file's start is known, but the offset keeps its alignment. */
        linked.address += IMAGE_HEAD_SIZE;
        if ((anchor.address - linked.address) % (2 << 20))
            return false;
    }
    *bias = anchor.address - linked.address;
    return true;
}

bool cst_kernel_bias_by_mapping(const struct cst_recording *rec, const struct cst_elf *elf,
                                uint64_t *bias)
{
    struct anchor anchor;

    return mapped_anchor(rec, &anchor) && bias_by(elf, anchor, bias);
}

bool cst_kernel_bias_by_symbols(const struct cst_recording *rec, const struct cst_elf *elf,
                                uint64_t *bias)
{
    for (size_t i = 0; i < CST_LENGTH(anchor_names); i++) {
        const struct cst_listed_symbol *listed = cst_listed_symbol(rec, anchor_names[i]);

        if (listed && bias_by(elf, (struct anchor){ listed->name, listed->address }, bias))
            return true;
    }
    return false;
}

/* A list that must be moved is of another boot, if of any, so its modules were elsewhere too. */
static void move_symbols(struct cst_recording *rec, uint64_t distance)
{
    size_t kept = 0;

    if (!distance)
        return;
    CST_EACH (symbol, rec->symbols) {
        if (symbol->type != 'A' && symbol->type != 'a')
            symbol->address += distance;
        if (!symbol->module)
            rec->symbols.at[kept++] = *symbol;
    }
    rec->symbols.count = kept;
}

int cst_replace_kernel_symbols(struct cst_recording *rec, const char *path, struct cst_error *err)
{
    const struct cst_listed_symbol *known = cst_listed_symbol(rec, "_stext");
    __typeof__(rec->symbols) earlier = rec->symbols;
    struct anchor anchor;
    bool has_modules = false;

    if (!mapped_anchor(rec, &anchor))
        anchor = (struct anchor){ known ? known->name : NULL, known ? known->address : 0 };
    memset(&rec->symbols, 0, sizeof rec->symbols);

    int result = cst_symbol_list_read(rec, path, err);
    const struct cst_listed_symbol *listed =
        anchor.name ? cst_listed_symbol(rec, anchor.name) : NULL;
    bool replaced = rec->symbols.count;

    if (listed)
        move_symbols(rec, anchor.address - listed->address);
    CST_EACH (symbol, rec->symbols)
        has_modules |= symbol->module != NULL;
    CST_EACH (symbol, earlier)
        if (!replaced || (symbol->module && !has_modules))
            CST_APPEND(rec->symbols, *symbol);
    free(earlier.at);
    return result;
}

/* Puts the file's mappings in place of the image's own, ahead of those of the modules. */
static void remap(struct cst_space *kernel, struct cst_image *image, const struct cst_elf *elf,
                  uint64_t bias)
{
    struct cst_space fresh = { 0 };

    cst_elf_map(elf, bias, &fresh, image);

    size_t own_count = fresh.mappings.count;

    CST_EACH (mapping, kernel->mappings) {
        for (size_t i = 0; mapping->image == image && i < own_count; i++)
            fresh.mappings.at[i].seen_in = mapping->seen_in;
        if (mapping->image != image)
            CST_APPEND(fresh.mappings, *mapping);
    }
    free(kernel->mappings.at);
    kernel->mappings = fresh.mappings;
}

void cst_place_kernel(struct cst_recording *rec, const char *path, const struct cst_elf *elf,
                      uint64_t bias, const char *evidence)
{
    struct cst_image *image = cst_kernel_image(rec);
    uint64_t listed_bias;

    if (cst_kernel_bias_by_symbols(rec, elf, &listed_bias))
        move_symbols(rec, bias - listed_bias);
    if (image && (image->path || !elf->has_code)) {
        if (elf->type != ET_NONE) {
            image->elf_path = cst_keep(rec, path);
            image->elf_bias = bias;
        }
        return;
    }
    if (image) {
        image->path = cst_keep(rec, path);
        remap(rec->kernel, image, elf, bias);
    } else {
        image = cst_add_image(rec, path, path);
        image->build_id = cst_keep(rec, elf->build_id);
        cst_elf_map(elf, bias, rec->supplied, image);
    }
    image->evidence = cst_keep(rec, evidence);
}

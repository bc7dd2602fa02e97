#include "decode/program/supply.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decode/program/entries.h"
#include "decode/program/kernel_code.h"
#include "decode/program/lookup.h"
#include "decode/program/module_code.h"
#include "snapshot/maps.h"
#include "snapshot/symbol_list.h"

/* What the recording says of an image. */
struct usage {
    bool mapped, by_dump;
    struct cst_mapping first;
};

struct supplying {
    struct cst_recording *rec;
    struct cst_offers *unplaced;
    struct cst_lookup lookup;
    CST_LIST(struct usage) usages; /* by image index, for the images that were there before */
    struct cst_table module_index;
    bool kernel_given, symbols_recorded;
    struct cst_error *err;
};

/* FILE or FILE@ADDRESS. */
struct argument {
    const char *path;
    bool has_address;
    uint64_t address;
};

static int parse_argument(struct supplying *state, const char *text, struct argument *argument)
{
    const char *at = strrchr(text, '@');

    *argument = (struct argument){ .path = text };
    if (!at || strchr(at, '/') || access(text, F_OK) == 0)
        return 0;
    if (!cst_parse_hex(at + 1, &argument->address))
        return cst_fail(state->err, "%s: no such file, and what follows @ is not an address in hex",
                        text);

    char *path = cst_format("%.*s", (int)(at - text), text);

    argument->path = cst_keep(state->rec, path);
    argument->has_address = true;
    free(path);
    return 0;
}

/* ---- --maps and --dump ---- */

/* A maps file of this very machine names its files by inode, too. */
static bool is_local(const struct cst_maps_entry *entry)
{
    struct stat status;
    struct cst_error ignored;

    if (entry->deleted || stat(entry->name, &status) < 0 || status.st_ino != entry->inode)
        return false;

    struct cst_elf *elf = cst_elf_open(entry->name, &ignored);
    bool is_arm = elf && elf->is_arm;

    cst_elf_close(elf);
    return is_arm;
}

static int add_maps(struct supplying *state, const char *path)
{
    struct cst_recording *rec = state->rec;
    struct cst_table images = { 0 };
    struct cst_maps maps;

    if (cst_maps_read(&maps, path, state->err) < 0)
        return -1;
    CST_EACH (entry, maps.entries) {
        if (!entry->executable || !*entry->name)
            continue;

        const char *name = cst_keep(rec, entry->name);
        struct cst_image *image = cst_table_get(&images, (uintptr_t)name, entry->inode);

        if (!image) {
            image = cst_add_image(rec, name, is_local(entry) ? name : NULL);
            cst_table_put(&images, (uintptr_t)name, entry->inode, image);
        }
        cst_add_mapping(rec->supplied, image, entry->start, entry->end, entry->offset);
    }

    bool any = images.used;

    cst_table_free(&images);
    cst_maps_free(&maps);
    return any ? 0
               : cst_fail(state->err,
                          "%s maps no file as executable; save /proc/PID/maps while "
                          "the process runs",
                          path);
}

static int add_dump(struct supplying *state, const char *text)
{
    struct argument dump;

    if (parse_argument(state, text, &dump) < 0)
        return -1;
    if (!dump.has_address)
        return cst_fail(state->err, "--dump %s: say where it was in memory, as FILE@ADDRESS", text);

    struct cst_elf *elf = cst_elf_open(dump.path, state->err);
    uint64_t bias = 0;

    if (elf && elf->is_whole && elf->has_code && elf->type != ET_REL) {
        bias = cst_elf_bias_for(elf, dump.address);
    } else {
        cst_elf_close(elf);
        if (!(elf = cst_elf_open_raw(dump.path, dump.address, state->err)))
            return -1;
    }

    bool has_code = elf->has_code;

    cst_elf_map(elf, bias, state->rec->supplied, cst_add_image(state->rec, dump.path, dump.path));
    cst_elf_close(elf);
    return has_code ? 0
                    : cst_fail(state->err,
                               "--dump %s: it is empty, or reaches past the highest address", text);
}

/* ---- Files for the images that the recording names ---- */

static void note_usages(struct supplying *state)
{
    struct cst_recording *rec = state->rec;
    bool *is_dumps = cst_alloc(rec->spaces.count, sizeof *is_dumps);

    CST_RESERVE(state->usages, rec->images.count + 1);
    state->usages.count = rec->images.count;
    CST_EACH (source, rec->sources)
        if ((*source)->dumps)
            is_dumps[(*source)->dumps->index] = true;
    CST_EACH (space, rec->spaces)
        CST_EACH (mapping, (*space)->mappings)
            if (!state->usages.at[mapping->image->index].mapped)
                state->usages.at[mapping->image->index] =
                    (struct usage){ true, is_dumps[(*space)->index], *mapping };
    free(is_dumps);
}

/* The bias with which the mapping holds the file's code. */
static uint64_t bias_in(const struct cst_mapping *mapping, const struct cst_elf *elf)
{
    CST_EACH (segment, elf->segments)
        if (segment->executable && segment->offset + segment->size > mapping->offset)
            return mapping->start - mapping->offset - (segment->address - segment->offset);
    return mapping->start - mapping->offset - elf->base;
}

static void drop_mappings(struct cst_space *space, const struct cst_image *image)
{
    size_t kept = 0;

    CST_EACH (mapping, space->mappings)
        if (mapping->image != image)
            space->mappings.at[kept++] = *mapping;
    space->mappings.count = kept;
}

static int attach_module(struct supplying *state, struct cst_image *image,
                         const struct cst_elf *elf)
{
    struct cst_space *kernel = state->rec->kernel, linked = { 0 };
    struct cst_mapping loaded = state->usages.at[image->index].first;

    if (cst_link_module(state->rec, &state->module_index, elf, loaded.start, &linked, image,
                        state->err) < 0)
        return -1;
    drop_mappings(kernel, image);
    CST_EACH (mapping, linked.mappings) {
        mapping->life = loaded.life;
        CST_APPEND(kernel->mappings, *mapping);
    }
    free(linked.mappings.at);
    return 0;
}

/* Whether a file's bytes can stand in for those that the image has, offset for offset. */
static bool can_replace(const struct cst_image *image, const struct cst_elf *elf)
{
    struct cst_error ignored;
    struct cst_elf *own = image->path ? cst_elf_open(image->path, &ignored) : NULL;
    bool same = own && own->is_whole && own->segments.count == elf->segments.count;

    for (size_t i = 0; same && i < elf->segments.count; i++)
        same = own->segments.at[i].offset == elf->segments.at[i].offset &&
               own->segments.at[i].address == elf->segments.at[i].address;
    cst_elf_close(own);
    return elf->has_code && (same || !image->path);
}

static int attach(struct supplying *state, struct cst_image *image, const char *path,
                  const struct cst_elf *elf)
{
    const struct cst_mapping *first = &state->usages.at[image->index].first;

    if (elf->type == ET_REL && !image->path && elf->has_code)
        return attach_module(state, image, elf);
    if (elf->type != ET_REL && can_replace(image, elf)) {
        image->path = cst_keep(state->rec, path);
    } else {
        image->elf_path = cst_keep(state->rec, path);
        image->elf_bias = elf->type == ET_REL ? first->start : bias_in(first, elf);
    }
    return 0;
}

/* The recorded build ID, or else that of the image's file. */
static void learn_build_id(struct cst_recording *rec, struct cst_image *image)
{
    struct cst_error ignored;
    struct cst_elf *elf =
        image->path && !image->build_id ? cst_elf_open(image->path, &ignored) : NULL;

    if (elf)
        image->build_id = cst_keep(rec, elf->build_id);
    cst_elf_close(elf);
}

static bool has_name_of(const struct cst_image *image, const struct cst_offer *offer)
{
    const char *name = basename(image->name);

    if (offer->elf->type == ET_REL)
        return (*name == '[' || strstr(name, ".ko")) && cst_same_module(name, offer->path);
    return !strcmp(name, basename(offer->path)) ||
           (offer->elf->soname && !strcmp(name, offer->elf->soname));
}

/* Gives the file to each image that it is the file of. Returns how many that is, or -1. */
static int match_offer(struct supplying *state, struct cst_offer *offer, bool by_name,
                       bool *refused)
{
    int matches = 0;

    for (size_t i = 0; i < state->usages.count; i++) {
        struct cst_image *image = state->rec->images.at[i];
        const struct usage *usage = &state->usages.at[i];
        const char *id = offer->elf->build_id;

        if (!by_name)
            learn_build_id(state->rec, image);
        if (!usage->mapped ||
            (by_name ? !has_name_of(image, offer) || (usage->by_dump && image->path)
                     : !id || !image->build_id || !cst_same_build_id(id, image->build_id)))
            continue;
        if (!cst_check_build_id(state->rec, image, offer->path, offer->elf)) {
            *refused = true;
            continue;
        }
        if (attach(state, image, offer->path, offer->elf) < 0)
            return -1;
        if (usage->by_dump) {
            offer->is_dump = true;
            offer->hint = "the snapshot's dump is there";
            offer->hint_bias = bias_in(&usage->first, offer->elf);
        }
        matches++;
    }
    return matches;
}

/* ---- -k and --elf ---- */

/* Returns true if the trace must say where the kernel is. */
static bool offer_kernel(struct supplying *state, struct cst_offer *offer)
{
    struct cst_recording *rec = state->rec;
    const struct cst_image *image = cst_kernel_image(rec);
    uint64_t bias = 0;

    /* An Image has no header that tells its build ID; wrong code shows in the trace. */
    if (image && offer->elf->type != ET_NONE &&
        !cst_check_build_id(rec, image, offer->path, offer->elf))
        return false;
    state->kernel_given = true;
    if (cst_kernel_bias_by_mapping(rec, offer->elf, &bias) ||
        (state->symbols_recorded && cst_kernel_bias_by_symbols(rec, offer->elf, &bias))) {
        cst_place_offer(rec, offer, bias, NULL);
        return false;
    }
    if (cst_kernel_bias_by_symbols(rec, offer->elf, &bias))
        offer->hint = "the symbol list says so";
    else if (offer->elf->base)
        offer->hint = "it is linked for that address";
    offer->hint_bias = bias;
    return true;
}

static int offer_module(struct supplying *state, const struct cst_offer *offer,
                        const struct argument *argument)
{
    uint64_t base = argument->address;

    if (!argument->has_address && !cst_module_base(state->rec, offer->path, offer->elf, &base)) {
        cst_add_problem(state->rec, CST_PROBLEM_NOT_PLACED,
                        "the module %s is not used: give the target's /proc/kallsyms with "
                        "--kallsyms, or its address from /proc/modules as FILE@ADDRESS",
                        offer->path);
        return 0;
    }

    struct cst_image *image = cst_add_image(state->rec, offer->path, NULL);

    image->build_id = cst_keep(state->rec, offer->elf->build_id);
    image->evidence = argument->has_address ? NULL : "the symbol list says so";
    return cst_link_module(state->rec, &state->module_index, offer->elf, base, state->rec->supplied,
                           image, state->err);
}

/* Returns 1 if the trace must say where the file is, 0 if that is settled, or -1. */
static int settle(struct supplying *state, struct cst_offer *offer, const struct argument *argument)
{
    const struct cst_elf *elf = offer->elf;
    bool refused = false;
    int matches = 0;

    if (!elf->is_arm)
        return cst_fail(state->err,
                        "%s is not for Arm (its ELF machine is %u); give the target's file",
                        offer->path, elf->machine);
    if (!argument->has_address && !offer->is_kernel &&
        !(matches = match_offer(state, offer, false, &refused)))
        matches = match_offer(state, offer, true, &refused);
    if (matches || refused)
        return matches < 0 ? -1 : offer->is_dump && elf->has_code && elf->type != ET_REL;
    if (!elf->has_code && !(offer->is_kernel && cst_kernel_image(state->rec))) {
        offer->hint_bias = argument->has_address ? cst_elf_bias_for(elf, argument->address) : 0;
        return 1;
    }
    if (elf->type == ET_REL)
        return offer_module(state, offer, argument);
    if (argument->has_address) {
        state->kernel_given |= offer->is_kernel;
        cst_place_offer(state->rec, offer, cst_elf_bias_for(elf, argument->address), NULL);
        return 0;
    }
    if (offer->is_kernel)
        return offer_kernel(state, offer);
    if (elf->type == ET_EXEC || elf->base)
        offer->hint = "it is linked for that address";
    return 1;
}

/* Takes `offer->elf` over. */
static int add_offer(struct supplying *state, struct cst_offer *offer,
                     const struct argument *argument)
{
    int result = settle(state, offer, argument);

    if (result > 0 && offer->elf->has_code)
        CST_APPEND(state->unplaced->list, *offer);
    else if (result > 0)
        CST_APPEND(state->unplaced->debug_files, *offer);
    else
        cst_elf_close(offer->elf);
    return result < 0 ? -1 : 0;
}

static int add_elf(struct supplying *state, const char *text, bool is_kernel)
{
    struct argument argument;

    if (parse_argument(state, text, &argument) < 0)
        return -1;

    struct cst_offer offer = {
        .path = argument.path,
        .elf = is_kernel ? cst_kernel_open(argument.path, state->err)
                         : cst_elf_open(argument.path, state->err),
    };

    if (!offer.elf)
        return cst_wrap(state->err, is_kernel ? "--vmlinux" : "--elf");
    offer.is_kernel = is_kernel || cst_is_kernel(offer.elf);
    CST_EACH (earlier, state->unplaced->list)
        if (!argument.has_address && cst_same_file(earlier->path, offer.path)) {
            cst_elf_close(offer.elf);
            return 0;
        }
    return add_offer(state, &offer, &argument);
}

static int find_missing(struct supplying *state)
{
    const struct cst_image *kernel = cst_kernel_image(state->rec);

    for (size_t i = 0; i < state->usages.count; i++) {
        struct cst_image *image = state->rec->images.at[i];
        struct cst_offer offer = { .is_kernel = image == kernel };

        if (image->path || !state->usages.at[i].mapped ||
            (offer.is_kernel && state->kernel_given) ||
            !(offer.elf = cst_look_for(&state->lookup, image, &offer.path)))
            continue;
        if (offer.is_kernel && offer.elf->type != ET_NONE) {
            if (add_offer(state, &offer, &(struct argument){ .path = offer.path }) < 0)
                return -1;
            continue;
        }
        if (attach(state, image, offer.path, offer.elf) < 0)
            cst_add_problem(state->rec, CST_PROBLEM_UNSUPPORTED, "%s", state->err->message);
        cst_elf_close(offer.elf);
    }
    return 0;
}

static int add_symbols(struct supplying *state, const char *path)
{
    const struct cst_image *kernel = cst_kernel_image(state->rec);

    state->symbols_recorded = kernel && state->rec->symbols.count;
    if (path)
        return cst_replace_kernel_symbols(state->rec, path, state->err);
    if (!kernel || state->rec->symbols.count)
        return 0;

    char *cached = cst_look_for_kallsyms(&state->lookup, kernel);

    if (cached && cst_replace_kernel_symbols(state->rec, cached, state->err) < 0)
        cst_add_problem(state->rec, CST_PROBLEM_NO_SYMBOLS, "%s", state->err->message);
    free(cached);
    return 0;
}

static int supply(struct supplying *state, const struct cst_supplies *supplies)
{
    if (cst_lookup_open(&state->lookup, state->rec, supplies, state->err) < 0 ||
        add_symbols(state, supplies->kallsyms) < 0)
        return -1;
    CST_EACH (path, supplies->maps)
        if (add_maps(state, *path) < 0)
            return -1;
    note_usages(state);
    if (supplies->vmlinux && add_elf(state, supplies->vmlinux, true) < 0)
        return -1;
    CST_EACH (text, supplies->elves)
        if (add_elf(state, *text, false) < 0)
            return -1;
    if (find_missing(state) < 0)
        return -1;
    /* Last, so that they win: memory as it was is better than a file as it was built. */
    CST_EACH (text, supplies->dumps)
        if (add_dump(state, *text) < 0)
            return -1;
    return 0;
}

int cst_supply(struct cst_recording *rec, const struct cst_supplies *supplies,
               struct cst_offers *unplaced, struct cst_error *err)
{
    struct supplying state = { .rec = rec, .unplaced = unplaced, .err = err };
    int result = supply(&state, supplies);

    cst_find_entries(rec);
    cst_lookup_close(&state.lookup);
    cst_table_free(&state.module_index);
    free(state.usages.at);
    return result;
}

void cst_place_offer(struct cst_recording *rec, struct cst_offer *offer, uint64_t bias,
                     const char *evidence)
{
    offer->placed = true;
    if (offer->is_kernel) {
        cst_place_kernel(rec, offer->path, offer->elf, bias, evidence);
    } else if (!offer->is_dump || bias != offer->hint_bias) {
        struct cst_image *image = cst_add_image(rec, offer->path, offer->path);

        image->build_id = cst_keep(rec, offer->elf->build_id);
        image->evidence = cst_keep(rec, evidence);
        cst_elf_map(offer->elf, bias, rec->supplied, image);
    }
}

/* By build ID, or for raw memory by its address. */
static bool describe(struct cst_recording *rec, const struct cst_mapping *mapping,
                     const struct cst_offer *offer)
{
    struct cst_image *image = mapping->image;
    const struct cst_elf *elf = offer->elf;
    uint64_t entry = elf->entry + offer->hint_bias;

    learn_build_id(rec, image);
    if (image->build_id ? !elf->build_id || !cst_same_build_id(elf->build_id, image->build_id)
                        : entry < mapping->start || entry >= mapping->end)
        return false;
    image->elf_path = cst_keep(rec, offer->path);
    image->elf_bias = image->build_id ? bias_in(mapping, elf) : offer->hint_bias;
    return true;
}

void cst_attach_debug_files(struct cst_recording *rec, const struct cst_offers *offers)
{
    CST_EACH (offer, offers->debug_files) {
        bool used = false;

        CST_EACH (space, rec->spaces)
            CST_EACH (mapping, (*space)->mappings)
                used |= !mapping->image->elf_path && describe(rec, mapping, offer);
        if (!used)
            cst_add_problem(rec, CST_PROBLEM_NOT_PLACED,
                            "%s is not used: it holds no code, and describes none that is at hand; "
                            "give the program itself too",
                            offer->path);
    }
}

void cst_offers_free(struct cst_offers *offers)
{
    CST_EACH (offer, offers->debug_files)
        cst_elf_close(offer->elf);
    free(offers->debug_files.at);
    CST_EACH (offer, offers->list)
        cst_elf_close(offer->elf);
    free(offers->list.at);
}

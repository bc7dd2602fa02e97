#include "decode/export/perf/symfs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/search.h"
#include "snapshot/perf/perf.h"
#include "snapshot/perf/wrap.h"
#include "snapshot/symbol_list.h"

/* A function that ran, by its file and its address. */
struct landmark {
    const char *path;
    uint64_t address;
    const struct cst_function *function;
};

/* How a record speaks of a file, or of a part of one that was wrapped. */
struct placed {
    const char *name;
    bool wrapped;
    uint64_t code_at; /* in a wrapped part */
};

struct cst_symfs {
    const char *dir;
    struct cst_perf_writer *writer;
    struct cst_program *program;
    struct cst_recording *rec;
    bool is_64_bit, failed;
    struct cst_error err;
    CST_LIST(struct landmark) landmarks;
    struct cst_table placed; /* by image, or by the kept text that describes a part */
    struct cst_table names;  /* kept texts that are taken */
};

uint64_t cst_text_address(const struct cst_mapping *mapping)
{
    const struct cst_image *image = mapping->image;
    const char *path = image->elf_path ? image->elf_path : image->path;
    struct cst_error ignored;
    struct cst_elf *elf = path ? cst_elf_open(path, &ignored) : NULL;
    struct cst_elf_symbol text;
    uint64_t linked, address = 0;

    if (elf && cst_elf_find_symbol(elf, "_text", &text)) {
        if (image->elf_path)
            address = text.address + image->elf_bias;
        else if (cst_elf_address_of(elf, mapping->offset, &linked))
            address = text.address + (mapping->start - linked);
    }
    cst_elf_close(elf);
    return address;
}

static int by_place(const void *left, const void *right)
{
    const struct landmark *a = left, *b = right;

    return a->path != b->path ? CST_COMPARE((uintptr_t)a->path, (uintptr_t)b->path)
                              : CST_COMPARE(a->address, b->address);
}

static void find_landmarks(struct cst_symfs *symfs, struct cst_symbols *symbols,
                           const struct cst_block *block, struct cst_table *known)
{
    const struct cst_mapping *mapping = block->mapping;

    for (uint64_t address = block->start, into; address < block->end;) {
        const struct cst_function *function = cst_function_at(symbols, mapping, address, &into);

        if (function->unnamed || into > address - mapping->start)
            return;
        if (!cst_table_get(known, (uintptr_t)mapping->image->path, address - into)) {
            cst_table_put(known, (uintptr_t)mapping->image->path, address - into, symfs);
            CST_APPEND(symfs->landmarks,
                       (struct landmark){ mapping->image->path, address - into, function });
        }
        if (function->size <= into || function->size - into >= block->end - address)
            return;
        address += function->size - into;
    }
}

static char *path_of(const struct cst_symfs *symfs, const char *name)
{
    char *path = cst_format("%s%s", symfs->dir, name);

    for (char *slash = path + strlen(symfs->dir); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0777); /* writing the file reports a failure */
        *slash = '/';
    }
    return path;
}

static void write_file(struct cst_symfs *symfs, const char *name, struct cst_bytes bytes)
{
    char *path = path_of(symfs, name);
    struct cst_output *out = symfs->failed ? NULL : cst_output_open(path, &symfs->err);

    if (out)
        cst_put(out, bytes.at, bytes.size);
    symfs->failed = !out || cst_output_commit(out, &symfs->err) < 0;
    free(path);
}

struct cst_symfs *cst_symfs_open(const char *dir, struct cst_perf_writer *writer,
                                 const struct cst_survey *survey, struct cst_symbols *symbols,
                                 bool is_64_bit)
{
    static const uint8_t note[] = "Code for the perf.data beside this folder, from cs-decode.\n";
    struct cst_symfs *symfs = cst_alloc(1, sizeof *symfs);
    struct cst_table known = { 0 };

    symfs->dir = dir;
    symfs->writer = writer;
    symfs->program = survey->program;
    symfs->rec = cst_program_recording(survey->program);
    symfs->is_64_bit = is_64_bit;
    for (uint32_t id = 0; id < survey->blocks.count; id++)
        if (survey->blocks.at[id].load)
            find_landmarks(symfs, symbols, cst_program_block(survey->program, id), &known);
    CST_SORT(symfs->landmarks, by_place);
    cst_table_free(&known);
    write_file(symfs, "/" CST_SYMFS_MARKER, (struct cst_bytes){ note, sizeof note - 1 });
    return symfs;
}

int cst_symfs_close(struct cst_symfs *symfs, struct cst_error *err)
{
    int result = symfs->failed ? cst_fail(err, "%s", symfs->err.message) : 0;

    free(symfs->landmarks.at);
    cst_table_free_all(&symfs->placed);
    cst_table_free(&symfs->names);
    free(symfs);
    return result;
}

/* `anchor` names the first byte, unless a function does. Returns the code's offset in the file. */
static uint64_t write_wrapped(struct cst_symfs *symfs, const char *name,
                              const struct cst_mapping *mapping, const char *anchor)
{
    struct cst_bytes code = cst_mapping_bytes(symfs->program, mapping);
    struct landmark first = { mapping->image->path, mapping->start, NULL };
    const struct landmark *all = symfs->landmarks.at;
    size_t count = symfs->landmarks.count;
    struct cst_elf_symbols functions = { 0 };
    char *path = path_of(symfs, name);
    bool is_kernel = !strcmp(name, "/vmlinux");
    uint64_t code_at = 0;

    for (size_t n = CST_COUNT_LEADING(count, i, by_place(&all[i], &first) < 0);
         n < count && all[n].path == first.path && all[n].address - first.address < code.size; n++)
        CST_APPEND(functions.list, (struct cst_elf_symbol){ all[n].function->symbol, all[n].address,
                                                            all[n].function->size, true });

    /* With no symbol at all, perf could not annotate the code. */
    struct cst_elf_symbol start = { anchor, mapping->start, functions.list.count ? 4 : code.size,
                                    false };

    if (!functions.list.count || is_kernel)
        CST_APPEND(functions.list, start);

    /* With its build ID, the kernel also serves other recordings of the same boot. */
    struct cst_wrapped wrapped = { symfs->is_64_bit || mapping->end > UINT32_MAX, mapping->start,
                                   code, functions, is_kernel ? mapping->image->build_id : NULL };

    symfs->failed = symfs->failed || cst_wrap_as_elf(path, &wrapped, &code_at, &symfs->err) < 0;
    free(functions.list.at);
    free(path);
    return code_at;
}

static const char *last_part(const char *name)
{
    const char *slash = strrchr(name, '/');

    return slash ? slash + 1 : name;
}

/* Whether the name is a path that stays within the folder, and means nothing special to perf. */
static bool is_plain_path(const char *name)
{
    static const char *const special[] = { "/tmp/perf-", "/dev/", "/SYSV",    "/anon_hugepage",
                                           "/vmlinux",   "/boot", "/modules", "/code" };

    for (size_t i = 0; i < CST_LENGTH(special); i++)
        if (!strncmp(name, special[i], strlen(special[i])))
            return false;
    return name[0] == '/' && strlen(name) < 255 && *last_part(name) && !strstr(name, "/.") &&
           !strstr(name, "//");
}

static bool take_name(struct cst_symfs *symfs, const char *name)
{
    char *path = cst_format("%s%s", symfs->dir, name);
    struct stat status;
    bool is_free = !cst_table_get(&symfs->names, (uintptr_t)name, 0) && lstat(path, &status) < 0 &&
                   errno == ENOENT;

    cst_table_put(&symfs->names, (uintptr_t)name, 0, symfs);
    free(path);
    return is_free;
}

/* The file's path on the target, if that will do. perf tells modules apart by their last part. */
static const char *choose_name(struct cst_symfs *symfs, const char *name, bool module)
{
    if (!module && is_plain_path(name) && take_name(symfs, name))
        return name;

    char *stem = cst_format("%.64s", last_part(name) + (*last_part(name) == '['));
    const char *chosen = NULL;

    stem[strcspn(stem, module ? "]." : "]")] = 0;
    for (char *at = stem; *at; at++)
        if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~' || (*at == '.' && at == stem))
            *at = '_';
    for (size_t n = *stem ? 0 : symfs->placed.used; !chosen; n += symfs->placed.used) {
        char *path = cst_format("/%s/%s%s%.0zu%s", module ? "modules" : "code", stem, n ? "_" : "",
                                n, module ? ".ko" : "");

        chosen = cst_keep(symfs->rec, path);
        chosen = take_name(symfs, chosen) ? chosen : NULL;
        free(path);
    }
    free(stem);
    return chosen;
}

/* A file as it was linked keeps its symbols and source lines if it is copied whole. */
static bool serves_as_it_is(const struct cst_image *image)
{
    struct cst_error ignored;
    struct cst_elf *elf = image->elf_path ? NULL : cst_elf_open(image->path, &ignored);
    bool serves = elf && elf->is_arm && elf->is_whole;

    cst_elf_close(elf);
    return serves;
}

static const struct placed *place_part(struct cst_symfs *symfs, const struct cst_mapping *mapping)
{
    char *text = cst_format("%" PRIx64 " %" PRIx64 " %" PRIx64, mapping->start, mapping->end,
                            cst_bytes_offset(mapping));
    struct placed *part =
        cst_table_obtain(&symfs->placed, (uintptr_t)cst_bytes_image(mapping)->path,
                         (uintptr_t)cst_keep(symfs->rec, text), sizeof *part);

    free(text);
    if (!part->name) {
        bool module = mapping->start >= CST_PERF_KERNEL_HALF;

        part->name = choose_name(symfs, mapping->image->name, module);
        part->wrapped = true;
        part->code_at = write_wrapped(symfs, part->name, mapping, last_part(part->name));
    }
    return part;
}

static const struct placed *place(struct cst_symfs *symfs, const struct cst_mapping *mapping)
{
    const struct cst_image *image = mapping->image;
    bool at_hand = cst_program_image_bytes(symfs->program, image).size > 0;
    bool in_kernel = mapping->start >= CST_PERF_KERNEL_HALF;
    struct placed *whole = cst_table_obtain(
        &symfs->placed, at_hand ? (uintptr_t)image->path : (uintptr_t)image, 0, sizeof *whole);

    if (!whole->name && !whole->wrapped) {
        whole->wrapped = at_hand && (in_kernel || !serves_as_it_is(image));
        if (!at_hand) {
            /* Another file of the same name must not stand in for it. */
            whole->name = image->name[0] != '/' || take_name(symfs, image->name)
                              ? image->name
                              : choose_name(symfs, image->name, in_kernel);
        } else if (!whole->wrapped) {
            whole->name = choose_name(symfs, image->name, false);
            write_file(symfs, whole->name, cst_program_image_bytes(symfs->program, image));
        }
        if (whole->name && image->build_id)
            cst_perf_add_build_id(symfs->writer, whole->name, image->build_id, in_kernel);
    }
    if (whole->wrapped || mapping->copy || (at_hand && in_kernel))
        return cst_mapping_bytes(symfs->program, mapping).size ? place_part(symfs, mapping) : NULL;
    return whole;
}

void cst_symfs_map(struct cst_symfs *symfs, const struct cst_perf_who *who,
                   const struct cst_mapping *mapping)
{
    const struct placed *placed = place(symfs, mapping);

    if (placed && placed->wrapped)
        cst_perf_write_map(symfs->writer, who, placed->name, mapping->start,
                           mapping->start + cst_mapping_bytes(symfs->program, mapping).size,
                           placed->code_at);
    else if (placed)
        cst_perf_write_map(symfs->writer, who, placed->name, mapping->start, mapping->end,
                           mapping->offset);
}

void cst_symfs_map_kernel(struct cst_symfs *symfs, const struct cst_mapping *mapping)
{
    size_t size = cst_mapping_bytes(symfs->program, mapping).size;
    const char *anchor = "_text";

    if (size) {
        const struct cst_listed_symbol *listed = cst_listed_symbol(symfs->rec, anchor);
        uint64_t text = listed ? listed->address : cst_text_address(mapping);

        /* A false _text would shift the code, should the file be used with another perf.data. */
        anchor = text && text != mapping->start ? "_stext" : anchor;
        write_wrapped(symfs, "/vmlinux", mapping, anchor);
    } else {
        anchor = cst_fact(symfs->rec, CST_PERF_ANCHOR_FACT) ?: anchor;
        if (mapping->image->build_id)
            cst_perf_add_build_id(symfs->writer, CST_PERF_KERNEL, mapping->image->build_id, true);
    }

    char *name = cst_format(CST_PERF_KERNEL "%s", anchor);

    cst_perf_write_map(symfs->writer, &(struct cst_perf_who){ .pid = -1, .cpu = -1 }, name,
                       mapping->start, size ? mapping->start + size : mapping->end, mapping->start);
    free(name);
}

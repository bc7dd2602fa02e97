#include "snapshot/debug_file.h"

#include <zlib.h>

struct search {
    const struct cst_elf *original; /* NULL in the search for a shared file */
    const char *build_id;
    const char *link; /* the debug link's file name, or NULL */
    uint32_t checksum;
    char *found;
};

Elf_Scn *cst_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *own =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;

        if (own && !strcmp(own, name))
            return section;
    }
    return NULL;
}

/* The section holds a file name, padding, and that file's CRC-32. */
static void read_link(struct search *search)
{
    GElf_Shdr header;
    Elf_Scn *section = cst_elf_section(search->original->handle, ".gnu_debuglink", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

    if (!data || !data->d_buf || data->d_size < 8 || !memchr(data->d_buf, 0, data->d_size - 4))
        return;
    search->link = data->d_buf;
    memcpy(&search->checksum, search->link + data->d_size - 4, 4);
}

bool cst_elf_has_section(const struct cst_elf *elf, const char *name)
{
    GElf_Shdr header;

    return cst_elf_section(elf->handle, name, &header) != NULL;
}

static bool is_of_use(const struct search *search, const struct cst_elf *candidate)
{
    if (cst_elf_has_section(candidate, ".debug_info") ||
        cst_elf_has_section(candidate, ".zdebug_info"))
        return true;
    if (!search->original)
        return cst_elf_has_section(candidate, ".debug_str");

    /* A symbol table alone is of no use if the original has one: it may be the original. */
    return cst_elf_has_section(candidate, ".symtab") &&
           !cst_elf_has_section(search->original, ".symtab");
}

static bool belongs(const struct search *search, const struct cst_elf *candidate)
{
    if (!is_of_use(search, candidate))
        return false;
    if (search->build_id)
        return candidate->build_id && !strcmp(candidate->build_id, search->build_id);
    return search->link &&
           crc32_z(0, candidate->bytes.at, candidate->bytes.size) == search->checksum;
}

/* Takes `path` over. */
static void consider(void *context, char *path)
{
    struct search *search = context;
    struct cst_elf *candidate = search->found ? NULL : cst_elf_try(path);

    if (candidate && belongs(search, candidate))
        search->found = path;
    else
        free(path);
    cst_elf_close(candidate);
}

void cst_try_build_id_paths(const char *root, const char *id, cst_path_taker *take, void *context)
{
    static const char *const folders[] = { "", "/.debug", "/usr/lib/debug" };
    static const char *const endings[] = { ".debug", "/debug", "/elf", "/vdso", "" };
    static const size_t unpadded_lengths[] = { SIZE_MAX, 32, 16 }; /* perf pads a short ID */

    for (size_t i = 0; id && strlen(id) > 2 && i < CST_LENGTH(unpadded_lengths); i++) {
        size_t length = CST_MIN(strlen(id), unpadded_lengths[i]);

        if (i && (!id[length] || id[length + strspn(id + length, "0")]))
            break;
        for (size_t j = 0; j < CST_LENGTH(folders); j++)
            for (size_t k = 0; k < CST_LENGTH(endings); k++)
                take(context, cst_format("%s%s/.build-id/%.2s/%.*s%s", root, folders[j], id,
                                         (int)length - 2, id + 2, endings[k]));
    }
}

static void look_beside(struct search *search, const char *root, const char *path)
{
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path + 1) : 0;

    if (!search->link)
        return;
    consider(search, cst_format("%s%.*s%s", root, folder, path, search->link));
    consider(search, cst_format("%s%.*s.debug/%s", root, folder, path, search->link));
    consider(search, cst_format("%susr/lib/debug/%.*s%s", root, folder, path, search->link));
}

char *cst_find_debug_file(const struct cst_elf *elf, const char *path, const char *target_path,
                          const struct cst_recording *rec)
{
    struct search search = { .original = elf, .build_id = elf->build_id };

    read_link(&search);
    look_beside(&search, "", path);
    for (size_t i = 0; i <= rec->roots.count; i++) {
        char *root = cst_format("%s/", i < rec->roots.count ? rec->roots.at[i] : "");

        cst_try_build_id_paths(root, search.build_id, consider, &search);
        look_beside(&search, root, target_path);
        look_beside(&search, root, "");
        consider(&search, cst_format("%s%s", root, target_path)); /* an unstripped copy */
        free(root);
    }
    return search.found;
}

char *cst_beside_real_file(const char *path, const char *name)
{
    char *real = *name == '/' ? NULL : realpath(path, NULL);
    char *beside =
        real ? cst_format("%.*s%s", (int)(basename(real) - real), real, name) : cst_copy(name);

    free(real);
    return beside;
}

Elf_Scn *cst_shared_debug_link(Elf *elf)
{
    GElf_Shdr header;

    return cst_elf_section(elf, ".gnu_debugaltlink", &header);
}

/* The section holds a path, and that file's build ID. */
struct cst_shared_debug_file cst_find_shared_debug_file(Elf *elf, const char *path,
                                                        const struct cst_recording *rec)
{
    Elf_Data *data = elf_getdata(cst_shared_debug_link(elf), NULL);
    const char *name = data ? data->d_buf : NULL;
    size_t name_size = name ? strnlen(name, data->d_size) + 1 : 0;

    if (!name || name_size + 2 > data->d_size)
        return (struct cst_shared_debug_file){ 0 };

    char *id = cst_build_id_text((const uint8_t *)name + name_size, data->d_size - name_size);
    struct search search = { .build_id = id };

    consider(&search, cst_beside_real_file(path, name));
    for (size_t i = 0; i <= rec->roots.count; i++) {
        const char *root = i < rec->roots.count ? rec->roots.at[i] : "";

        cst_try_build_id_paths(root, search.build_id, consider, &search);
        consider(&search, cst_format("%s/%s", root, name));
    }
    return (struct cst_shared_debug_file){ search.found, id };
}

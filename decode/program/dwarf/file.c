#include "decode/program/dwarf/file.h"

#include <dwarf.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MODULE_BASE = 0x10000 /* any address that is not taken for that of dropped code */
};

/* libdw's own search would ask debuginfod servers, and binary.c has searched already. */
static int find_nothing(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                        const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)path, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

static Elf *relocate(struct cst_dwarf_file *file, const char *path)
{
    Dwarf_Addr bias;

    file->callbacks.find_debuginfo = find_nothing;
    file->callbacks.section_address = dwfl_offline_section_address;
    file->session = dwfl_begin(&file->callbacks);

    Dwfl_Module *module =
        file->session ? dwfl_report_elf(file->session, "", path, -1, MODULE_BASE, true) : NULL;

    if (!module || dwfl_report_end(file->session, NULL, NULL))
        return NULL;
    return dwarf_getelf(dwfl_module_getdwarf(module, &bias));
}

/* libdwfl lays a kernel module's sections out in its own way, as it relocates the DWARF. */
static void find_code(struct cst_dwarf_file *file, const struct cst_binary *binary)
{
    GElf_Shdr header, original;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;

        struct cst_code_section code = { header.sh_addr, header.sh_size, header.sh_addr };
        Elf_Scn *same = elf_getscn(binary->elf->handle, elf_ndxscn(section));

        if (binary->elf->type != ET_REL ||
            (gelf_getshdr(same, &original) && original.sh_size == header.sh_size &&
             cst_elf_address_of(binary->elf, original.sh_offset, &code.linked)))
            CST_APPEND(file->sections, code);
    }
}

void cst_dwarf_file_open(struct cst_dwarf_file *file, const struct cst_binary *binary)
{
    struct cst_error ignored;

    *file = (struct cst_dwarf_file){ .fd = cst_file_open(binary->dwarf_path, NULL, &ignored),
                                     .path = binary->dwarf_path };
    if (file->fd < 0)
        return;
    file->elf = binary->elf->type == ET_REL ? relocate(file, binary->dwarf_path)
                                            : elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    find_code(file, binary);

    struct cst_shared_debug_file shared =
        cst_find_shared_debug_file(cst_dwarf_holder(binary)->handle, file->path, binary->rec);

    file->shared = shared.path ? cst_elf_open(shared.path, &ignored) : NULL;
    free(shared.path);
    free(shared.build_id);
}

void cst_dwarf_file_seal(struct cst_dwarf_file *file)
{
    if (file->fd < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->fd);
    file->fd = -1;
}

void cst_dwarf_file_close(struct cst_dwarf_file *file)
{
    cst_dwarf_file_seal(file);
    if (file->session)
        dwfl_end(file->session);
    else
        elf_end(file->elf);
    cst_elf_close(file->shared);
    free(file->sections.at);
}

void cst_add_dwarf_range(const struct cst_dwarf_file *file, uint64_t start, uint64_t end,
                         void *owner, struct cst_intervals *code)
{
    struct cst_interval range = { .start = start,
                                  .owner = owner,
                                  .order = (uint32_t)code->list.count };

    if (start < end && cst_place_address(file, &range.start)) {
        range.end = range.start + (end - start);
        CST_APPEND(code->list, range);
    }
}

/* libdw would open whatever such a link names, even a FIFO or another build's file. */
static bool links_to_shared_file(Dwarf *handle)
{
    const char *name;
    const void *build_id;

    return dwelf_dwarf_gnu_debugaltlink(handle, &name, &build_id) != 0;
}

static Dwarf *begin_without_link(Elf *elf)
{
    Elf_Scn *link = cst_shared_debug_link(elf);
    /* Which of the two libdw reads depends on its version. */
    Elf_Data *views[] = { elf_getdata(link, NULL), elf_rawdata(link, NULL) };

    for (size_t i = 0; i < CST_LENGTH(views); i++)
        if (views[i])
            views[i]->d_size = 0;

    Dwarf *handle = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

    if (!handle || !links_to_shared_file(handle))
        return handle;
    dwarf_end(handle);
    return NULL;
}

struct cst_dwarf_reader cst_dwarf_reader_open(const struct cst_dwarf_file *file,
                                              struct cst_source_files *sources)
{
    struct cst_dwarf_reader reader = { .file = file, .sources = sources };

    if (file->elf)
        reader.handle = begin_without_link(file->elf);
    if (reader.handle && file->shared) {
        reader.shared = begin_without_link(file->shared->handle);
        dwarf_setalt(reader.handle, reader.shared);
    }
    return reader;
}

void cst_dwarf_reader_close(struct cst_dwarf_reader *reader)
{
    dwarf_end(reader->handle);
    dwarf_end(reader->shared);
    cst_table_free(&reader->sources_by_name);
}

const char *cst_dwarf_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Takes `name` over. */
static bool is_special(const struct cst_dwarf_file *file, char *name)
{
    char *path = cst_beside_real_file(file->path, name);
    struct stat status;
    bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);

    free(path);
    free(name);
    return special;
}

/* libdw opens these without looking, and a FIFO would block it. */
static bool names_special_file(const struct cst_dwarf_file *file, Dwarf_Die *unit)
{
    const char *folder = cst_dwarf_text(unit, DW_AT_comp_dir);
    const char *name = cst_dwarf_text(unit, DW_AT_dwo_name);

    name = name ? name : cst_dwarf_text(unit, DW_AT_GNU_dwo_name);
    return name &&
           (is_special(file, cst_copy(name)) ||
            (folder && is_special(file, cst_format("%s/%s", *folder ? folder : ".", name))));
}

Dwarf_Die cst_unit_root(const struct cst_dwarf_reader *reader, Dwarf_Die *unit)
{
    Dwarf_Die split = { 0 };
    uint8_t type = 0;

    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton && !names_special_file(reader->file, unit))
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    return split.addr && !links_to_shared_file(dwarf_cu_getdwarf(split.cu)) ? split : *unit;
}

const struct cst_source_file *cst_source_named(struct cst_dwarf_reader *reader, Dwarf_Die *unit,
                                               const char *name)
{
    const struct cst_source_file *source =
        cst_table_get(&reader->sources_by_name, (uintptr_t)name, 0);

    if (name && !source) {
        source = cst_source_file(reader->sources, cst_dwarf_text(unit, DW_AT_comp_dir), name);
        cst_table_put(&reader->sources_by_name, (uintptr_t)name, 0, (void *)source);
    }
    return source;
}

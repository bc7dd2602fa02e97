#include "decode/program/dwarf_file.h"

#include <dwarf.h>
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
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_nothing,
                                              .section_address = dwfl_offline_section_address };
    Dwarf_Addr bias;

    file->session = dwfl_begin(&callbacks);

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

    *file = (struct cst_dwarf_file){ .fd = cst_file_open(binary->dwarf_path, NULL, &ignored) };
    if (file->fd < 0)
        return;
    file->elf = binary->elf->type == ET_REL ? relocate(file, binary->dwarf_path)
                                            : elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    find_code(file, binary);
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

struct cst_dwarf_reader cst_dwarf_reader_open(const struct cst_dwarf_file *file,
                                              struct cst_source_files *sources)
{
    Dwarf *handle = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;

    return (struct cst_dwarf_reader){ .file = file, .handle = handle, .sources = sources };
}

void cst_dwarf_reader_close(struct cst_dwarf_reader *reader)
{
    dwarf_end(reader->handle);
    cst_table_free(&reader->sources_by_name);
}

const char *cst_dwarf_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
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

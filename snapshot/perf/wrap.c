#include "snapshot/perf/wrap.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "snapshot/perf/writer.h"

/* Sections by index, and their names. */
enum {
    SYMBOLS = 1,
    NAMES,
    NOTE,
    TEXT,
};

/* The file's layout. */
enum {
    SECTION_HEADERS_AT = 0x80,
    SECTIONS_AT = 0x200,
    PAGE = 0x1000,
};

static const char section_names[] = "\0.text\0.symtab\0.strtab\0.note.gnu.build-id";
static const GElf_Word name_at[] = { [TEXT] = 1, [SYMBOLS] = 7, [NAMES] = 15, [NOTE] = 23 };

struct wrapping {
    Elf *elf;
    uint64_t end; /* of the file so far */
    uint64_t code_at;
    void *symbols;
    char *names;
    struct {
        Elf32_Nhdr header;
        char owner[4];
        uint8_t id[CST_PERF_BUILD_ID_LIMIT];
    } note;
};

static Elf_Data *add_section(struct wrapping *wrapping, GElf_Shdr header, const void *bytes)
{
    Elf_Scn *section = elf_newscn(wrapping->elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;

    if (!data)
        return NULL;
    header.sh_name = name_at[elf_ndxscn(section)];
    header.sh_offset = wrapping->end;
    header.sh_addralign = header.sh_type == SHT_NOTE ? 4 : 1;
    data->d_buf = (void *)bytes;
    data->d_size = (size_t)header.sh_size;
    data->d_type = header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
    data->d_align = 1;
    wrapping->end = (wrapping->end + header.sh_size + 7) & ~7ULL;
    return gelf_update_shdr(section, &header) ? data : NULL;
}

static bool add_symbols(struct wrapping *wrapping, const struct cst_elf_symbols *functions)
{
    size_t entry = gelf_fsize(wrapping->elf, ELF_T_SYM, 1, EV_CURRENT);
    size_t count = functions->list.count + 1, size = sizeof section_names;
    GElf_Shdr header = { .sh_type = SHT_SYMTAB,
                         .sh_size = count * entry,
                         .sh_link = NAMES,
                         .sh_info = 1,
                         .sh_entsize = entry };

    CST_EACH (function, functions->list)
        size += strlen(function->name) + 1;
    wrapping->symbols = cst_alloc(count, entry);
    wrapping->names = cst_alloc(size, 1);

    Elf_Data *table = add_section(wrapping, header, wrapping->symbols);
    char *name = mempcpy(wrapping->names, section_names, sizeof section_names);
    int index = 1;

    CST_EACH (function, functions->list) {
        GElf_Sym symbol = { .st_name = (GElf_Word)(name - wrapping->names),
                            .st_info = function->global ? GELF_ST_INFO(STB_GLOBAL, STT_FUNC)
                                                        : GELF_ST_INFO(STB_WEAK, STT_FUNC),
                            .st_shndx = TEXT,
                            .st_value = function->address,
                            .st_size = function->size };

        name = stpcpy(name, function->name) + 1;
        if (!table || !gelf_update_sym(table, index++, &symbol))
            return false;
    }
    return table && add_section(wrapping, (GElf_Shdr){ .sh_type = SHT_STRTAB, .sh_size = size },
                                wrapping->names);
}

static bool add_build_id(struct wrapping *wrapping, const char *hex)
{
    size_t size = hex ? cst_perf_build_id_bytes(hex, wrapping->note.id) : 0;
    GElf_Shdr header = { .sh_type = SHT_NOTE };

    wrapping->note.header = (Elf32_Nhdr){ sizeof ELF_NOTE_GNU, (Elf32_Word)size, NT_GNU_BUILD_ID };
    memcpy(wrapping->note.owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
    if (size)
        header.sh_size = sizeof wrapping->note - sizeof wrapping->note.id + (size + 3) / 4 * 4;
    return add_section(wrapping, header, &wrapping->note) != NULL;
}

static bool fill(struct wrapping *wrapping, const struct cst_wrapped *wrapped)
{
    Elf *elf = wrapping->elf;
    GElf_Ehdr file;
    GElf_Phdr segment = { .p_type = PT_LOAD,
                          .p_flags = PF_R | PF_X,
                          .p_vaddr = wrapped->address,
                          .p_paddr = wrapped->address,
                          .p_filesz = wrapped->code.size,
                          .p_memsz = wrapped->code.size,
                          .p_align = 1 };
    GElf_Shdr text = { .sh_type = SHT_PROGBITS,
                       .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                       .sh_addr = wrapped->address,
                       .sh_size = wrapped->code.size };

    if (!gelf_newehdr(elf, wrapped->is_64_bit ? ELFCLASS64 : ELFCLASS32) || !gelf_newphdr(elf, 1) ||
        !add_symbols(wrapping, &wrapped->functions) || !add_build_id(wrapping, wrapped->build_id))
        return false;
    segment.p_offset = wrapping->code_at = wrapping->end = (wrapping->end / PAGE + 1) * PAGE;
    if (!gelf_update_phdr(elf, 0, &segment) || !add_section(wrapping, text, wrapped->code.at) ||
        !gelf_getehdr(elf, &file))
        return false;
    file.e_ident[EI_DATA] = ELFDATA2LSB;
    file.e_type = ET_EXEC;
    file.e_machine = wrapped->is_64_bit ? EM_AARCH64 : EM_ARM;
    file.e_version = EV_CURRENT;
    file.e_phoff = gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT);
    file.e_shoff = SECTION_HEADERS_AT;
    file.e_shstrndx = NAMES;
    elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
    return gelf_update_ehdr(elf, &file) && elf_update(elf, ELF_C_WRITE) >= 0;
}

int cst_wrap_as_elf(const char *path, const struct cst_wrapped *wrapped, uint64_t *offset,
                    struct cst_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), result = 0;

    if (fd < 0)
        return cst_fail_errno(err, "cannot write %s", path);
    elf_version(EV_CURRENT);

    struct wrapping wrapping = { .elf = elf_begin(fd, ELF_C_WRITE, NULL), .end = SECTIONS_AT };

    if (!wrapping.elf || !fill(&wrapping, wrapped))
        result = cst_fail(err, "cannot write %s: %s", path, elf_errmsg(-1));
    *offset = wrapping.code_at;
    elf_end(wrapping.elf);
    free(wrapping.symbols);
    free(wrapping.names);
    if (close(fd) < 0 && result == 0)
        result = cst_fail_errno(err, "cannot write %s", path);
    return result;
}

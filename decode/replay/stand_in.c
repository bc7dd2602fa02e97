#include "decode/replay/stand_in.h"

#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

#include "decode/program/symbols/symbol_table.h"

enum {
    WIDEST_HOLE = 1 << 16, /* between the functions of one section */
    MOST_SECTIONS = 30000,
    FIRST_CODE_SECTION = 4, /* after the names, the symbols and the unwind table */
};

typedef CST_LIST(uint8_t) byte_list;
typedef CST_LIST(struct cst_symbol) symbol_list;

/* ---- The unwind table ---- */

static void put(byte_list *bytes, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        CST_APPEND(*bytes, (uint8_t)(value >> 8 * i));
}

static void put_leb128(byte_list *bytes, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        put(bytes, value | 0x80, 1);
    put(bytes, value, 1);
}

/* Returns where the entry begins. */
static size_t begin_entry(byte_list *table, uint64_t cie)
{
    put(table, 0, 4);
    put(table, cie, 4);
    return table->count - 8;
}

static void end_entry(byte_list *table, size_t start)
{
    while (table->count % 8)
        put(table, DW_CFA_nop, 1);

    size_t end = table->count;

    table->count = start;
    put(table, end - start - 4, 4);
    table->count = end;
}

static size_t put_cie(byte_list *table, const struct cst_architecture *arch,
                      enum cst_placeholder kind)
{
    size_t start = begin_entry(table, UINT32_MAX);

    put(table, 1, 1); /* the version */
    if (kind == CST_HANDLER_CALLED)
        put(table, 'S', 1); /* a signal frame: its caller's PC is no return address */
    put(table, 0, 1);
    put(table, 0x0101, 2); /* neither code nor data offsets are scaled */
    put(table, arch->lr, 1);
    put(table, DW_CFA_def_cfa, 1);
    put_leb128(table, arch->sp);
    put_leb128(table, arch->frame_size);
    for (unsigned i = kind != CST_HANDLER_CALLED; i < CST_SAVED_REGISTERS; i++) {
        put(table, DW_CFA_offset | arch->saved[i], 1);
        put_leb128(table, cst_save_offset(arch, i));
    }
    if (kind < CST_UNKNOWN_FRAMES) {
        put(table, DW_CFA_undefined, 1);
        put_leb128(table, arch->lr);
    }
    end_entry(table, start);
    return start;
}

static void put_fde(byte_list *table, const struct cst_architecture *arch,
                    enum cst_placeholder kind, uint64_t start, uint64_t end)
{
    size_t entry = begin_entry(table, put_cie(table, arch, kind));

    put(table, start, arch->word_size);
    put(table, end - start, arch->word_size);
    end_entry(table, entry);
}

static byte_list make_unwind_table(const struct cst_architecture *arch)
{
    byte_list table = { 0 };

    put_fde(&table, arch, CST_UNKNOWN_FRAMES, 0, cst_placeholder_start(arch, 0));
    for (unsigned i = 0; i < CST_PLACEHOLDER_COUNT; i++)
        put_fde(&table, arch, i, cst_placeholder_start(arch, i),
                cst_placeholder_start(arch, i + 1));
    put_fde(&table, arch, CST_UNKNOWN_FRAMES, cst_placeholder_start(arch, CST_PLACEHOLDER_COUNT),
            arch->aarch32 ? UINT32_MAX : UINT64_MAX);
    return table;
}

/* ---- The symbols ---- */

static void add_symbol(symbol_list *symbols, const char *name, uint64_t address, uint64_t end)
{
    CST_APPEND(*symbols, (struct cst_symbol){ .address = address, .end = end, .name = name });
}

static void add_generated_code(symbol_list *symbols, const struct cst_space *space)
{
    CST_EACH (mapping, space->mappings) {
        CST_EACH (symbol, mapping->image->symbols) {
            uint64_t into = symbol->offset - mapping->offset;

            if (into < mapping->end - mapping->start)
                add_symbol(symbols, symbol->name, mapping->start + into,
                           mapping->start + into + symbol->size);
        }
    }
}

static int compare_symbols(const void *a, const void *b)
{
    const struct cst_symbol *x = a, *y = b;

    return x->address != y->address ? CST_COMPARE(x->address, y->address)
                                    : strcmp(x->name, y->name);
}

/* Where a JIT put several functions in turn, gdb would give one's name to another. */
static void drop_overlapping(symbol_list *symbols)
{
    size_t kept = 0;

    CST_SORT(*symbols, compare_symbols);
    for (size_t first = 0, next; first < symbols->count; first = next) {
        struct cst_symbol symbol = symbols->at[first];
        bool alone = true;

        for (next = first + 1; next < symbols->count && symbols->at[next].address < symbol.end;
             next++) {
            alone &= !compare_symbols(&symbol, &symbols->at[next]);
            symbol.end = CST_MAX(symbol.end, symbols->at[next].end);
        }
        if (alone)
            symbols->at[kept++] = symbol;
    }
    symbols->count = kept;
}

static symbol_list gather_symbols(const struct cst_architecture *arch,
                                  const struct cst_memory_layout *layout)
{
    static const char *const placeholders[] = { "[start of thread]", "[callers not traced]",
                                                "[code not traced]", "[handler called]",
                                                "_Unwind_DebugHook" };
    const struct cst_recording *rec = cst_program_recording(layout->program);
    struct cst_symbol_table listed = { 0 };
    symbol_list symbols = { 0 };

    CST_EACH (space, rec->spaces)
        add_generated_code(&symbols, *space);
    drop_overlapping(&symbols);
    cst_read_listed_symbols(&listed, rec);
    CST_EACH (symbol, listed.symbols)
        if (!cst_file_at(layout, symbol->address) && !(arch->aarch32 && symbol->address >> 32))
            add_symbol(&symbols, symbol->name, symbol->address, symbol->end);
    cst_symbol_table_free(&listed);
    for (unsigned i = 0; i < CST_PLACEHOLDER_COUNT; i++)
        add_symbol(&symbols, placeholders[i], cst_placeholder_start(arch, i),
                   cst_placeholder_start(arch, i + 1));
    CST_SORT(symbols, compare_symbols);
    return symbols;
}

/* ---- The file ---- */

static uint32_t add_name(byte_list *names, const char *name)
{
    size_t start = names->count;
    char *safe = cst_printable(name); /* gdb prints it as it is */

    CST_RESERVE(*names, start + strlen(safe) + 1);
    names->count = (size_t)((uint8_t *)stpcpy((char *)names->at + start, safe) + 1 - names->at);
    free(safe);
    return (uint32_t)start;
}

static Elf_Data *add_section(Elf *elf, GElf_Shdr header)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);

    if (!data || !gelf_update_shdr(section, &header))
        return NULL;
    data->d_size = header.sh_size;
    data->d_align = header.sh_addralign;
    return data;
}

/* gdb finds a function only inside a section, so each run of them gets an empty one. */
static bool add_functions(Elf *elf, const symbol_list *symbols, Elf_Data *table, byte_list *names)
{
    GElf_Shdr code = { add_name(names, ".text"), SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR,
                       .sh_addralign = 1 };
    uint16_t section = FIRST_CODE_SECTION;
    bool done = true;

    for (size_t i = 0; done && i < symbols->count && section < MOST_SECTIONS; i++) {
        const struct cst_symbol *symbol = &symbols->at[i];
        GElf_Sym entry = { .st_name = add_name(names, symbol->name),
                           .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                           .st_shndx = section,
                           .st_value = symbol->address,
                           .st_size = CST_MIN(symbol->end - symbol->address, (uint64_t)INT32_MAX) };

        code.sh_addr = code.sh_size ? code.sh_addr : symbol->address;
        code.sh_size = CST_MAX(code.sh_size, symbol->address - code.sh_addr + entry.st_size + 1);
        done = gelf_update_sym(table, (int)i + 1, &entry);
        if (i + 1 == symbols->count ||
            symbol[1].address - code.sh_addr > code.sh_size + WIDEST_HOLE) {
            done = done && add_section(elf, code);
            code.sh_size = 0;
            section++;
        }
    }
    return done;
}

/* Without these gdb would disassemble for Armv3. An unknown Tag_CPU_arch lets it take any. */
static bool add_arm_attributes(Elf *elf, byte_list *names)
{
    static const char attributes[] = "A\21\0\0\0aeabi\0\1\7\0\0\0\6\177";
    Elf_Data *data =
        add_section(elf, (GElf_Shdr){ add_name(names, ".ARM.attributes"), SHT_ARM_ATTRIBUTES,
                                      .sh_size = sizeof attributes - 1, .sh_addralign = 1 });

    if (data)
        data->d_buf = (void *)attributes;
    return data;
}

static bool write_elf(Elf *elf, const struct cst_architecture *arch, const symbol_list *symbols)
{
    GElf_Ehdr header;

    if (!gelf_newehdr(elf, arch->aarch32 ? ELFCLASS32 : ELFCLASS64) || !gelf_getehdr(elf, &header))
        return false;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_type = ET_DYN;
    header.e_machine = arch->aarch32 ? EM_ARM : EM_AARCH64;
    header.e_flags = arch->aarch32 ? EF_ARM_EABI_VER5 : 0;
    header.e_version = EV_CURRENT;
    header.e_shstrndx = 1;

    byte_list names = { 0 }, unwinding = make_unwind_table(arch);
    size_t table_size = gelf_fsize(elf, ELF_T_SYM, symbols->count + 1, EV_CURRENT);
    void *entries = cst_alloc(1, table_size);

    add_name(&names, "");

    Elf_Data *strings =
        add_section(elf, (GElf_Shdr){ add_name(&names, ".strtab"), SHT_STRTAB, .sh_addralign = 1 });
    Elf_Data *table = add_section(elf, (GElf_Shdr){ add_name(&names, ".symtab"), SHT_SYMTAB,
                                                    .sh_size = table_size, .sh_link = 1,
                                                    .sh_info = 1, .sh_addralign = 8 });
    Elf_Data *frames =
        add_section(elf, (GElf_Shdr){ add_name(&names, ".debug_frame"), SHT_PROGBITS,
                                      .sh_size = unwinding.count, .sh_addralign = 8 });
    bool done = strings && table && frames && gelf_update_ehdr(elf, &header);

    if (done) {
        table->d_type = ELF_T_SYM;
        table->d_buf = entries;
        frames->d_buf = unwinding.at;
        done = add_functions(elf, symbols, table, &names) &&
               (!arch->aarch32 || add_arm_attributes(elf, &names));
        strings->d_buf = names.at;
        strings->d_size = names.count;
    }
    done = done && elf_update(elf, ELF_C_WRITE) >= 0;
    free(names.at);
    free(unwinding.at);
    free(entries);
    return done;
}

int cst_write_stand_in(const char *path, const struct cst_architecture *arch,
                       const struct cst_memory_layout *layout, struct cst_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return cst_fail_errno(err, "%s", path);
    elf_version(EV_CURRENT);

    symbol_list symbols = gather_symbols(arch, layout);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    int result =
        elf && write_elf(elf, arch, &symbols)
            ? 0
            : cst_fail(err, "%s: %s; set TMPDIR to a folder with room", path, elf_errmsg(-1));

    elf_end(elf);
    close(fd);
    free(symbols.at);
    return result;
}

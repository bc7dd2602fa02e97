#include "decode/program/lines.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "common/search.h"
#include "decode/program/binary.h"
#include "decode/program/dwarf_unit.h"

enum {
    MODULE_BASE = 0x10000 /* any address that is not taken for that of dropped code */
};

struct image {
    Dwfl *session; /* NULL if the image has no DWARF */
    struct cst_dwarf_file file;
    CST_LIST(struct cst_unit *) units;
    struct cst_unit_spans spans;
};

struct cst_dwarf {
    struct cst_symbols *symbols;
    struct cst_source_files sources;
    CST_LIST(struct image *) images; /* by index */
};

struct cst_dwarf *cst_dwarf_open(struct cst_symbols *symbols)
{
    struct cst_dwarf *dwarf = cst_alloc(1, sizeof *dwarf);

    dwarf->symbols = symbols;
    dwarf->sources.symbols = symbols;
    return dwarf;
}

static void close_image(struct image *image)
{
    CST_EACH (unit, image->units)
        cst_unit_close(*unit);
    free(image->units.at);
    free(image->spans.list.at);
    free(image->file.sections.at);
    cst_table_free(&image->file.sources_by_name);
    dwfl_end(image->session);
    free(image);
}

void cst_dwarf_close(struct cst_dwarf *dwarf)
{
    if (!dwarf)
        return;
    CST_EACH (image, dwarf->images)
        if (*image)
            close_image(*image);
    cst_source_files_free(&dwarf->sources);
    free(dwarf->images.at);
    free(dwarf);
}

/* libdw's own search would ask debuginfod servers, and binary.c has searched already. */
static int find_nothing(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                        const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)path, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

/* libdwfl lays a kernel module's sections out in its own way, as it relocates the DWARF. */
static void find_code(struct image *image, const struct cst_binary *binary, Elf *laid_out)
{
    GElf_Shdr header, original;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(laid_out, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;

        struct cst_code_section code = { header.sh_addr, header.sh_size, header.sh_addr };
        Elf_Scn *same = elf_getscn(binary->elf->handle, elf_ndxscn(section));

        if (binary->elf->type != ET_REL ||
            (gelf_getshdr(same, &original) && original.sh_size == header.sh_size &&
             cst_elf_address_of(binary->elf, original.sh_offset, &code.linked)))
            CST_APPEND(image->file.sections, code);
    }
}

/* From each unit's first entry, since clang writes no .debug_aranges. */
static void find_units(struct image *image, Dwarf *handle)
{
    Dwarf_Die die;
    uint8_t type;

    for (Dwarf_CU *at = NULL; !dwarf_get_units(handle, at, &at, NULL, &type, &die, NULL);) {
        if (!die.addr || (type != DW_UT_compile && type != DW_UT_skeleton))
            continue;

        struct cst_unit *unit = cst_unit_open(&image->file, &die);

        CST_APPEND(image->units, unit);
        CST_EACH (span, unit->code.list) {
            /* Each unit that had a copy of an inline function claims the one that was kept. */
            span->order = UINT32_MAX - (uint32_t)image->units.count;
            CST_APPEND(image->spans.list, *span);
        }
    }
    cst_spans_settle(&image->spans);
}

static void read_image(struct image *image, const struct cst_binary *binary)
{
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_nothing,
                                              .section_address = dwfl_offline_section_address };
    uint64_t base = binary->elf->type == ET_REL ? MODULE_BASE : 0;
    Dwarf_Addr bias;

    image->session = dwfl_begin(&callbacks);

    Dwfl_Module *module =
        image->session ? dwfl_report_elf(image->session, "", binary->dwarf_path, -1, base, true)
                       : NULL;

    if (!module || dwfl_report_end(image->session, NULL, NULL))
        return;

    Dwarf *handle = dwfl_module_getdwarf(module, &bias);

    if (handle) {
        find_code(image, binary, dwarf_getelf(handle));
        find_units(image, handle);
    }
}

static struct image *image_of(struct cst_dwarf *dwarf, const struct cst_image *image)
{
    struct image **known = CST_SLOT(dwarf->images, image->index);

    if (!*known) {
        const struct cst_binary *binary = cst_binary_of(dwarf->symbols, image);

        *known = cst_alloc(1, sizeof **known);
        (*known)->file.sources = &dwarf->sources;
        if (binary)
            read_image(*known, binary);
    }
    return *known;
}

/* Also turns `address` into a link address. */
static struct cst_unit *unit_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                                uint64_t *address)
{
    if (!mapping)
        return NULL;
    *address = cst_link_address(dwarf->symbols, mapping, *address);

    const struct cst_unit_span *span =
        cst_span_at(&image_of(dwarf, mapping->image)->spans, *address);

    return span ? span->owner : NULL;
}

struct cst_line cst_line_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                            uint64_t address)
{
    struct cst_unit *unit = unit_at(dwarf, mapping, &address);

    if (!unit)
        return (struct cst_line){ 0 };
    cst_unit_read_rows(unit);

    size_t place = CST_COUNT_LEADING(unit->rows.count, i, unit->rows.at[i].start <= address);

    return place && address < unit->rows.at[place - 1].end ? unit->rows.at[place - 1].line
                                                           : (struct cst_line){ 0 };
}

const struct cst_scope *cst_scope_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                                     uint64_t address)
{
    struct cst_unit *unit = unit_at(dwarf, mapping, &address);

    return unit ? cst_unit_scope_at(unit, address) : NULL;
}

char *cst_line_text(struct cst_dwarf *dwarf, struct cst_line line)
{
    return cst_source_text(&dwarf->sources, line);
}

char *cst_describe_line(struct cst_dwarf *dwarf, struct cst_line line,
                        const struct cst_scope *scope)
{
    char *source = cst_line_text(dwarf, line);
    const char *code = source ? source + strspn(source, " ") : "";
    char *text = cst_format("%s:%u%s%s", line.file->name, line.number, *code ? "  " : "", code);

    for (; scope && scope->outer; scope = scope->outer) {
        char *shorter = text;

        text = scope->called.file ? cst_format("%s  [%s, inlined at %s:%u]", shorter, scope->name,
                                               scope->called.file->name, scope->called.number)
                                  : cst_format("%s  [%s, inlined]", shorter, scope->name);
        free(shorter);
    }
    free(source);
    return text;
}

void cst_dwarf_visit(struct cst_dwarf *dwarf, const struct cst_image *image, cst_row_visitor *visit,
                     void (*end_unit)(void *user), void *user)
{
    const struct image *known = image_of(dwarf, image);

    CST_EACH (unit, known->units) {
        cst_unit_read_rows(*unit);
        cst_unit_read_scopes(*unit);
        CST_EACH (row, (*unit)->rows) {
            const struct cst_unit_span *span = cst_span_at(&known->spans, row->start);

            if (span && span->owner == *unit)
                visit(user, row, cst_unit_scope_at(*unit, row->start));
        }
        end_unit(user);
        cst_unit_forget(*unit);
    }
}

#include "decode/program/lines.h"

#include "decode/program/demangle.h"
#include "decode/program/dwarf_index.h"
#include "decode/program/dwarf_scopes.h"

struct image {
    struct cst_dwarf_file file;
    struct cst_dwarf_reader reader;
    struct cst_dwarf_index index;
};

struct cst_dwarf {
    struct cst_symbols *symbols;
    struct cst_source_files sources;
    CST_LIST(struct image *) images; /* by index; NULL until it is read */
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
    cst_dwarf_index_close(&image->index);
    cst_dwarf_reader_close(&image->reader);
    cst_dwarf_file_close(&image->file);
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

static struct image *open_image(struct cst_dwarf *dwarf, const struct cst_binary *binary)
{
    struct image *image = cst_alloc(1, sizeof *image);

    cst_dwarf_file_open(&image->file, binary);
    image->reader = cst_dwarf_reader_open(&image->file, &dwarf->sources);
    cst_dwarf_file_seal(&image->file);
    image->index = cst_dwarf_index_open(&image->reader);
    return image;
}

/* NULL if none describes the address. Also turns that into a link address. */
static struct cst_unit *unit_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                                uint64_t *address)
{
    const struct cst_binary *binary =
        mapping ? cst_binary_of(dwarf->symbols, mapping->image) : NULL;

    if (!binary)
        return NULL;

    struct image **image = CST_SLOT(dwarf->images, mapping->image->index);

    if (!*image)
        *image = open_image(dwarf, binary);
    *address = cst_binary_address(binary, mapping, *address);
    return cst_unit_at(&(*image)->index, *address);
}

struct cst_line cst_line_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                            uint64_t address)
{
    struct cst_unit *unit = unit_at(dwarf, mapping, &address);
    const struct cst_line_row *row = unit ? cst_unit_row_at(unit, address) : NULL;

    return row ? row->line : (struct cst_line){ 0 };
}

const struct cst_scope *cst_scope_at(struct cst_dwarf *dwarf, const struct cst_mapping *mapping,
                                     uint64_t address)
{
    struct cst_unit *unit = unit_at(dwarf, mapping, &address);

    return unit ? cst_unit_scope_at(unit, address) : NULL;
}

char *cst_scope_name(const struct cst_scope *scope)
{
    return cst_demangle(scope->symbol ? scope->symbol : "?", false);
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
        char *shorter = text, *name = cst_scope_name(scope);

        text = scope->called.file ? cst_format("%s  [%s, inlined at %s:%u]", shorter, name,
                                               scope->called.file->name, scope->called.number)
                                  : cst_format("%s  [%s, inlined]", shorter, name);
        free(shorter);
        free(name);
    }
    free(source);
    return text;
}

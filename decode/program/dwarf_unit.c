#include "decode/program/dwarf_unit.h"

#include <dwarf.h>

#include "common/search.h"
#include "decode/program/demangle.h"

enum {
    DEEPEST_ENTRY = 256,
    ENTRY_PADDING =
        12, /* gcc leaves the BTI and NOPs that start a kernel function out of its range */
};

/* A function, whose inlined calls are read when an address in it is first asked for. */
struct cst_unit_function {
    Dwarf_Die die;
    struct cst_unit_spans spans; /* of struct cst_scope; empty until then */
};

static int spans_by_start(const void *a, const void *b)
{
    const struct cst_unit_span *left = a, *right = b;

    return left->start != right->start ? CST_COMPARE(left->start, right->start)
                                       : CST_COMPARE(left->order, right->order);
}

/* From span `place` - 1 outwards, the first that reaches past `address`. */
static size_t reaching(const struct cst_unit_spans *spans, size_t place, uint64_t address)
{
    while (place && spans->list.at[place - 1].end <= address)
        place = spans->list.at[place - 1].outer;
    return place;
}

void cst_spans_settle(struct cst_unit_spans *spans)
{
    CST_SORT(spans->list, spans_by_start);
    for (size_t i = 0; i < spans->list.count; i++)
        spans->list.at[i].outer = (uint32_t)reaching(spans, i, spans->list.at[i].start);
}

const struct cst_unit_span *cst_span_at(const struct cst_unit_spans *spans, uint64_t address)
{
    size_t place = CST_COUNT_LEADING(spans->list.count, i, spans->list.at[i].start <= address);

    place = reaching(spans, place, address);
    return place ? &spans->list.at[place - 1] : NULL;
}

/* From DWARF's address to a link address; false if no code is there. */
static bool place_address(const struct cst_dwarf_file *file, uint64_t *address)
{
    CST_EACH (section, file->sections)
        if (*address - section->start < section->size) {
            *address += section->linked - section->start;
            return true;
        }
    return false;
}

/* Linkers leave the DWARF of dropped functions behind, at address 0, or 1 in a list of ranges. */
static bool is_discarded(const struct cst_unit *unit, uint64_t start)
{
    return start <= 1 && !unit->starts_at_zero;
}

/* Returns false if the linker dropped the code that `die` describes. */
static bool add_spans(struct cst_unit *unit, Dwarf_Die *die, void *owner,
                      struct cst_unit_spans *spans)
{
    Dwarf_Addr base, start, end;
    bool kept = true;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        uint64_t linked = start;

        if (is_discarded(unit, start)) {
            unit->discarded_size = CST_MAX(unit->discarded_size, CST_MAX(end, 1));
            kept = false;
        } else if (start < end && place_address(unit->file, &linked)) {
            struct cst_unit_span span = { linked, linked + (end - start), owner,
                                          (uint32_t)spans->list.count, 0 };

            CST_APPEND(spans->list, span);
        }
    }
    return kept;
}

struct cst_unit *cst_unit_open(struct cst_dwarf_file *file, const Dwarf_Die *die)
{
    struct cst_unit *unit = cst_alloc(1, sizeof *unit);
    uint64_t zero = 0;

    unit->file = file;
    unit->die = *die;

    int language = dwarf_srclang(&unit->die);

    unit->is_c = language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
    unit->starts_at_zero =
        place_address(file, &zero) &&
        (dwarf_hasattr(&unit->die, DW_AT_high_pc) || language == DW_LANG_Mips_Assembler);
    add_spans(unit, &unit->die, unit, &unit->code);
    cst_spans_settle(&unit->code);
    return unit;
}

void cst_unit_forget(struct cst_unit *unit)
{
    CST_EACH (scope, unit->scopes) {
        free((char *)(*scope)->name);
        free(*scope);
    }
    CST_EACH (function, unit->functions) {
        free((*function)->spans.list.at);
        free(*function);
    }
    free(unit->functions.at);
    free(unit->function_spans.list.at);
    free(unit->scopes.at);
    free(unit->scope_spans.list.at);
    free(unit->rows.at);
    *unit = (struct cst_unit){ .file = unit->file,
                               .die = unit->die,
                               .code = unit->code,
                               .is_c = unit->is_c,
                               .starts_at_zero = unit->starts_at_zero,
                               .discarded_size = unit->discarded_size };
}

void cst_unit_close(struct cst_unit *unit)
{
    cst_unit_forget(unit);
    free(unit->code.list.at);
    free(unit);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const struct cst_source_file *source_named(struct cst_dwarf_file *file, Dwarf_Die *unit_die,
                                                  const char *name)
{
    const struct cst_source_file *source =
        cst_table_get(&file->sources_by_name, (uintptr_t)name, 0);

    if (name && !source) {
        source = cst_source_file(file->sources, text_of(unit_die, DW_AT_comp_dir), name);
        cst_table_put(&file->sources_by_name, (uintptr_t)name, 0, (void *)source);
    }
    return source;
}

/* Not dwarf_decl_file, which takes DWARF 5's file 0 for no file. */
static struct cst_line line_of(struct cst_unit *unit, Dwarf_Die *die, unsigned file_name,
                               unsigned line_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number, index;
    Dwarf_Die home;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr_integrate(die, line_name, &attribute), &number) ||
        dwarf_formudata(dwarf_attr_integrate(die, file_name, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &home, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&home, &files, NULL))
        return (struct cst_line){ 0 };
    return (struct cst_line){
        source_named(unit->file, &home, dwarf_filesrc(files, index, NULL, NULL)), (unsigned)number
    };
}

static struct cst_scope *new_scope(struct cst_unit *unit, Dwarf_Die *die,
                                   const struct cst_scope *outer)
{
    static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
    struct cst_scope *scope = cst_alloc(1, sizeof *scope);

    for (size_t i = 0; i < CST_LENGTH(names) && !scope->symbol; i++)
        scope->symbol = text_of(die, names[i]);
    scope->symbol = scope->symbol ? scope->symbol : "?";
    scope->name = cst_demangle(scope->symbol, false);
    scope->declared = line_of(unit, die, DW_AT_decl_file, DW_AT_decl_line);
    scope->outer = outer;
    if (outer)
        scope->called = line_of(unit, die, DW_AT_call_file, DW_AT_call_line);
    return CST_APPEND(unit->scopes, scope);
}

/* Types are most of a kernel's DWARF. Other languages than C define functions inside them. */
static bool may_hold_code(const struct cst_unit *unit, int tag)
{
    if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type)
        return !unit->is_c;
    return tag != DW_TAG_subroutine_type && tag != DW_TAG_array_type && tag != DW_TAG_call_site;
}

static bool has_code(Dwarf_Die *die, int tag)
{
    return (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram) &&
           (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges));
}

/* Reads `die` and all inside it. Where `discarded`, inlined calls are noted but hold no address. */
static void read_scopes(struct cst_unit *unit, Dwarf_Die *die, const struct cst_scope *outer,
                        bool discarded, unsigned depth, struct cst_unit_spans *spans)
{
    int tag = dwarf_tag(die);
    Dwarf_Die child;

    if (has_code(die, tag)) {
        bool inlined = tag == DW_TAG_inlined_subroutine;
        struct cst_scope *scope = new_scope(unit, die, inlined ? outer : NULL);
        size_t first = spans->list.count;

        discarded = (inlined && discarded) || !add_spans(unit, die, scope, spans);
        if (!inlined && first < spans->list.count)
            scope->entry = spans->list.at[first].start;
        outer = scope;
    }
    if (depth < DEEPEST_ENTRY && may_hold_code(unit, tag) && !dwarf_child(die, &child))
        do
            read_scopes(unit, &child, outer, discarded, depth + 1, spans);
        while (!dwarf_siblingof(&child, &child));
}

/* The entry that holds the unit's functions, which may be in a .dwo file. */
static Dwarf_Die root_of(struct cst_unit *unit)
{
    Dwarf_Die split = { 0 };
    uint8_t type = 0;

    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    return type == DW_UT_skeleton && split.addr ? split : unit->die;
}

void cst_unit_read_scopes(struct cst_unit *unit)
{
    if (unit->scopes_read)
        return;

    Dwarf_Die root = root_of(unit);

    unit->scopes_read = true;
    read_scopes(unit, &root, NULL, false, 0, &unit->scope_spans);
    cst_spans_settle(&unit->scope_spans);
}

static void list_functions(struct cst_unit *unit)
{
    Dwarf_Die die = root_of(unit);

    unit->functions_listed = true;
    for (int ended = dwarf_child(&die, &die); !ended; ended = dwarf_siblingof(&die, &die)) {
        if (has_code(&die, dwarf_tag(&die))) {
            struct cst_unit_function *function = cst_alloc(1, sizeof *function);

            function->die = die;
            add_spans(unit, &die, CST_APPEND(unit->functions, function), &unit->function_spans);
        }
    }
    cst_spans_settle(&unit->function_spans);
}

/* Those of one function, if the address is in one at the unit's top level; else all the unit's. */
static const struct cst_unit_spans *scopes_around(struct cst_unit *unit, uint64_t address)
{
    if (unit->scopes_read)
        return &unit->scope_spans;
    if (!unit->functions_listed)
        list_functions(unit);

    const struct cst_unit_span *span = cst_span_at(&unit->function_spans, address);

    if (!span && unit->is_c)
        span = cst_span_at(&unit->function_spans, address + ENTRY_PADDING);
    if (!span) {
        cst_unit_read_scopes(unit);
        return &unit->scope_spans;
    }

    struct cst_unit_function *function = span->owner;

    if (!function->spans.list.count) {
        read_scopes(unit, &function->die, NULL, false, 1, &function->spans);
        cst_spans_settle(&function->spans);
    }
    return &function->spans;
}

const struct cst_scope *cst_unit_scope_at(struct cst_unit *unit, uint64_t address)
{
    const struct cst_unit_span *span = cst_span_at(scopes_around(unit, address), address);

    return span ? span->owner : NULL;
}

/*
 * libdw sorts the rows of dropped functions, which count from address 0, in among the real ones.
 * A real row comes from the text of one of the functions that are at its address.
 */
static bool is_real(struct cst_unit *unit, const struct cst_line_row *row)
{
    struct cst_line nearest = { row->line.file, 0 };
    const struct cst_scope *scope = cst_unit_scope_at(unit, row->start);

    CST_EACH (other, unit->scopes)
        if ((*other)->declared.file == nearest.file &&
            (*other)->declared.number <= row->line.number)
            nearest.number = CST_MAX(nearest.number, (*other)->declared.number);
    while (scope && !cst_same_line(scope->declared, nearest))
        scope = scope->outer;
    return scope != NULL;
}

static void add_row(struct cst_unit *unit, Dwarf_Line *line)
{
    struct cst_line_row row = { 0 };
    Dwarf_Addr address = 0;
    bool ends = false;
    int number = 0;

    dwarf_lineaddr(line, &address);
    dwarf_lineendsequence(line, &ends);
    dwarf_lineno(line, &number);
    dwarf_linebeginstatement(line, &row.statement);
    row.start = address;

    const struct cst_unit_span *span =
        place_address(unit->file, &row.start) ? cst_span_at(&unit->code, row.start) : NULL;

    if (!span)
        return;
    row.end = span->end;
    if (number > 0 && !ends)
        row.line = (struct cst_line){
            source_named(unit->file, &unit->die, dwarf_linesrc(line, NULL, NULL)), (unsigned)number
        };
    if (unit->discarded_size && address <= unit->discarded_size && !is_real(unit, &row))
        return;

    struct cst_line_row *last = unit->rows.count ? &unit->rows.at[unit->rows.count - 1] : NULL;

    if (last && last->end > row.start)
        last->end = CST_MAX(last->start, row.start);
    if (row.line.file && (!last || last->start <= row.start))
        CST_APPEND(unit->rows, row);
}

void cst_unit_read_rows(struct cst_unit *unit)
{
    Dwarf_Lines *lines;
    size_t count;

    if (unit->rows_read)
        return;
    unit->rows_read = true;
    if (unit->discarded_size)
        cst_unit_read_scopes(unit); /* for the sizes, which a list of ranges may have lost */
    if (dwarf_getsrclines(&unit->die, &lines, &count))
        return;
    CST_RESERVE(unit->rows, count);
    for (size_t i = 0; i < count; i++)
        add_row(unit, dwarf_onesrcline(lines, i));
}

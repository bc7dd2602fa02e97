#include "decode/analysis/diff/outline.h"

#include <dwarf.h>

#include "common/search.h"
#include "decode/program/dwarf/rows.h"
#include "decode/program/dwarf/scopes.h"

enum {
    MOST_JUMPS = 4 /* between a branch and the line that it leads to */
};

void cst_outlines_start(struct cst_outlines *outlines, struct cst_program *program)
{
    *outlines =
        (struct cst_outlines){ .program = program,
                               .symbols = cst_symbols_open(cst_program_recording(program)) };
    outlines->dwarf = cst_dwarf_open(outlines->symbols);
}

void cst_outlines_free(struct cst_outlines *outlines)
{
    CST_EACH (entry, outlines->by_function) {
        struct cst_outline *outline = entry->value;

        if (!outline)
            continue;
        free(outline->code.branches.at);
        free(outline->callees.at);
        free(outline->lines.at);
        cst_table_free(&outline->names);
    }
    cst_table_free_all(&outlines->by_function);
    cst_dwarf_close(outlines->dwarf);
    cst_symbols_close(outlines->symbols);
}

/* NULL if it has no name, or lies outside the mapping. */
static const struct cst_function *
function_near(struct cst_outlines *outlines, const struct cst_function_code *near, uint64_t address)
{
    const struct cst_function *function =
        address - near->mapping->start < near->bytes.size
            ? cst_function_at(outlines->symbols, near->mapping, address, NULL)
            : NULL;

    return function && !function->unnamed ? function : NULL;
}

/* ---- Names ---- */

/* Without the suffix of a compiler's copy, a stub or a version. */
static uint64_t hash_of_name(const char *symbol)
{
    uint64_t hash = 1;

    for (; *symbol && *symbol != '.' && *symbol != '@'; symbol++)
        hash = cst_mix(hash, (uint8_t)*symbol);
    return hash;
}

static bool is_called(void *outline, const char *symbol)
{
    return cst_table_get(&((struct cst_outline *)outline)->names, hash_of_name(symbol), CST_CALLED);
}

bool cst_mentions(const struct cst_outline *outline, const struct cst_function *function,
                  enum cst_mention how)
{
    const char *colon = strrchr(function->brief, ':');

    if (how == CST_CALLED)
        return cst_any_alias(function, is_called, (void *)outline);
    /* gcc gives a static C++ function no linkage name. */
    return cst_table_get(&outline->names, hash_of_name(function->symbol), how) ||
           cst_table_get(&outline->names, hash_of_name(colon ? colon + 1 : function->brief), how);
}

static void read_callees(struct cst_outlines *outlines, struct cst_outline *outline)
{
    const struct cst_function_code *code = &outline->code;

    CST_EACH (at, code->branches) {
        uint64_t offset = *at;
        struct cst_waypoint branch = cst_next_branch(code, &offset);

        if (branch.ending > CST_ENDS_CALL || branch.target < code->end - code->start)
            continue;

        const struct cst_function *callee =
            function_near(outlines, code, code->start + branch.target);

        if (!callee)
            continue;
        cst_table_put(&outline->names, hash_of_name(callee->symbol), CST_CALLED, outline);
        if (!callee->stub)
            CST_APPEND(outline->callees,
                       (struct cst_callee){ code->start + branch.target, cst_family_of(callee) });
    }
}

/* ---- Lines ---- */

static int compare_relative(struct cst_relative_line one, struct cst_relative_line other)
{
    int order = CST_COMPARE(one.function, other.function);

    return order ? order : CST_COMPARE(one.number, other.number);
}

static int compare_lines(const void *a, const void *b)
{
    const struct cst_outline_line *one = a, *other = b;
    int order = compare_relative(one->line, other->line);

    return order ? order : CST_COMPARE(one->offset, other->offset);
}

static struct cst_relative_line relative_to(const struct cst_scope *scope, struct cst_line line)
{
    if (!scope || !scope->symbol || !line.file || line.file != scope->declared.file)
        return (struct cst_relative_line){ 0 };
    return (struct cst_relative_line){ hash_of_name(scope->symbol),
                                       (int64_t)line.number - scope->declared.number };
}

/* The first row that starts at the link address or after it. */
static const struct cst_line_row *row_from(const struct cst_unit *unit, uint64_t address)
{
    return unit->rows.at + CST_COUNT_LEADING(unit->rows.count, i, unit->rows.at[i].start < address);
}

static void add_instructions(struct cst_outline_line *line, const struct cst_function_code *code,
                             uint64_t offset, uint64_t end)
{
    for (const uint8_t *bytes; offset < end && (bytes = cst_bytes_at(code, offset));
         offset += cst_instruction_size(code->isa, bytes)) {
        struct cst_waypoint branch = cst_classify(code->isa, bytes, 0);

        /* Registers and offsets move with any edit. A64's B.cond has its condition apart. */
        line->opcodes = cst_mix(line->opcodes + 1, bytes[code->isa == CST_T32 ? 1 : 3]);
        if (code->isa == CST_A64 && bytes[3] == 0x54)
            line->opcodes = cst_mix(line->opcodes, bytes[0] & 0xf);
        if (branch.conditional || branch.ending != CST_ENDS_JUMP)
            line->kinds += cst_mix(1, bytes[code->isa == CST_T32 ? 1 : 3] >> branch.conditional);
        if (branch.conditional || branch.ending > CST_ENDS_JUMP)
            line->branches += cst_mix(1, branch.ending);
    }
}

static void read_lines(struct cst_outline *outline)
{
    struct cst_unit *unit = outline->unit;
    uint64_t start = outline->link_start, end = start + (outline->code.end - outline->code.start);
    size_t count = 0;

    cst_unit_read_rows(unit);
    if (!unit->rows.count)
        return;
    for (const struct cst_line_row *row = row_from(unit, start);
         row < unit->rows.at + unit->rows.count && row->start < end; row++) {
        struct cst_outline_line line = { .offset = row->start - start,
                                         .line = relative_to(cst_unit_scope_at(unit, row->start),
                                                             row->line) };

        add_instructions(&line, &outline->code, row->start - start, row->end - start);
        if (line.line.function && row->start < row->end)
            CST_APPEND(outline->lines, line);
    }
    CST_SORT(outline->lines, compare_lines);
    CST_EACH (line, outline->lines) {
        struct cst_outline_line *last = count ? &outline->lines.at[count - 1] : NULL;

        if (!last || compare_relative(line->line, last->line)) {
            outline->lines.at[count++] = *line;
        } else {
            last->kinds += line->kinds;
            last->branches += line->branches;
            last->opcodes = cst_mix(last->opcodes + 1, line->opcodes);
        }
    }
    outline->lines.count = count;
}

/* gcc lists its options. clang does not, but it describes calls only when it optimises. */
static uint64_t options_of(struct cst_unit *unit, const struct cst_scope *function)
{
    Dwarf_Die die = cst_unit_root(unit->reader, &unit->die);
    const char *producer = cst_dwarf_text(&die, DW_AT_producer);
    bool describes_calls = producer && strncmp(producer, "GNU", 3) != 0 &&
                           dwarf_die_addr_die(unit->reader->handle, function->die, &die) &&
                           (dwarf_hasattr(&die, DW_AT_call_all_calls) ||
                            dwarf_hasattr(&die, DW_AT_GNU_all_call_sites));

    return cst_mix(cst_hash_text(producer ? producer : ""), describes_calls);
}

static void read_dwarf(struct cst_outlines *outlines, struct cst_outline *outline)
{
    uint64_t start =
        cst_link_address(outlines->symbols, outline->code.mapping, outline->code.start);
    struct cst_unit *unit = cst_dwarf_unit_at(outlines->dwarf, outline->code.mapping->image, start);
    const struct cst_scope *own = unit ? cst_outermost(cst_unit_scope_at(unit, start)) : NULL;

    if (!own)
        return;
    outline->unit = unit;
    outline->link_start = start;
    outline->options = options_of(unit, own);
    CST_EACH (scope, unit->functions->inlined)
        if ((*scope)->symbol && cst_outermost(*scope) == own)
            cst_table_put(&outline->names, hash_of_name((*scope)->symbol), CST_INLINED_COPY,
                          outline);
    read_lines(outline);
}

const struct cst_outline *cst_outline_at(struct cst_outlines *outlines,
                                         const struct cst_function_code *near, uint64_t address)
{
    uint64_t offset;
    const struct cst_function *function =
        cst_function_at(outlines->symbols, near->mapping, address, &offset);
    struct cst_outline *outline = cst_table_obtain(&outlines->by_function, function->id,
                                                   (uintptr_t)near->mapping, sizeof *outline);

    if (!outline->code.function) {
        outline->code = cst_read_function(outlines->program, function, near->mapping, near->isa,
                                          address - offset);
        read_callees(outlines, outline);
        if (!function->unnamed)
            read_dwarf(outlines, outline);
    }
    return outline;
}

/* That line, or else the next that has instructions in the same function; or NULL. */
static const struct cst_outline_line *line_from(const struct cst_outline *outline,
                                                struct cst_relative_line line)
{
    size_t i = CST_COUNT_LEADING(outline->lines.count, at,
                                 compare_relative(outline->lines.at[at].line, line) < 0);

    return i < outline->lines.count && outline->lines.at[i].line.function == line.function
               ? &outline->lines.at[i]
               : NULL;
}

const struct cst_outline_line *cst_outline_line_at(const struct cst_outline *outline,
                                                   uint64_t offset)
{
    const struct cst_line_row *row =
        outline->unit ? cst_unit_row_at(outline->unit, outline->link_start + offset) : NULL;

    return row ? line_from(outline, relative_to(cst_unit_scope_at(outline->unit,
                                                                  outline->link_start + offset),
                                                row->line))
               : NULL;
}

static bool is_inlined_on(const struct cst_scope *scope, struct cst_line line)
{
    while (scope && !cst_same_line(scope->called, line))
        scope = scope->outer;
    return scope;
}

/* Whether the code at a link address is of the line, or of a function that is inlined on it. */
static bool is_of_line(struct cst_unit *unit, uint64_t address, struct cst_line line)
{
    const struct cst_line_row *row = cst_unit_row_at(unit, address);

    return (row && cst_same_line(row->line, line)) ||
           is_inlined_on(cst_unit_scope_at(unit, address), line);
}

/* The first statement of another line from one link address to the `last`, or NULL. */
static const struct cst_line_row *find_statement(struct cst_unit *unit, uint64_t address,
                                                 uint64_t last, struct cst_line own)
{
    for (const struct cst_line_row *row = row_from(unit, address);
         row < unit->rows.at + unit->rows.count && row->start <= last; row++)
        if (row->statement && !cst_same_line(row->line, own))
            return row;
    return NULL;
}

int64_t cst_line_after(const struct cst_outline *outline, uint64_t offset, uint64_t next)
{
    struct cst_unit *unit = outline->unit;
    uint64_t start = outline->link_start, end = next;
    struct cst_line own = cst_unit_row_at(unit, start + offset)->line;
    const struct cst_line_row *first = cst_unit_row_at(unit, start + next), *row = NULL;

    for (unsigned jumps = 0; !row && jumps < MOST_JUMPS; jumps++) {
        uint64_t from = end;
        struct cst_waypoint branch = cst_next_branch(&outline->code, &end);

        if (!branch.ending)
            break;
        row = find_statement(unit, start + from, start + end, own);
        if (row ? is_inlined_on(cst_unit_scope_at(unit, row->start), own)
                : (branch.conditional || branch.ending == CST_ENDS_CALL ||
                   branch.ending == CST_ENDS_INDIRECT_CALL) &&
                      is_of_line(unit, start + end, own))
            return CST_SAME_LINE;
        if (branch.conditional || branch.ending != CST_ENDS_JUMP)
            break;
        end = branch.target;
    }
    /* An optimiser may have moved the mark of a statement away from its instructions. */
    if (first && first->line.number > own.number &&
        (!row || (row->start != start + next && first->line.number < row->line.number)))
        row = first;

    struct cst_relative_line line =
        row ? relative_to(cst_unit_scope_at(unit, start + offset), row->line)
            : (struct cst_relative_line){ 0 };

    return line_from(outline, line) ? line.number : CST_SOME_LINE;
}

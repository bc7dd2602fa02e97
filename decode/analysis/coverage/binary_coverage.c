#include "decode/analysis/coverage/binary_coverage.h"

#include "common/output.h"
#include "common/search.h"
#include "decode/analysis/coverage/line_counts.h"
#include "decode/engine/pool.h"
#include "decode/program/code/waypoint.h"
#include "decode/program/dwarf/index.h"
#include "decode/program/dwarf/rows.h"
#include "decode/program/dwarf/scopes.h"

enum {
    SMALLEST_PART = 2 << 20, /* bytes of .debug_info */
    PARTS_PER_THREAD = 12,   /* each starts by passing over the units before it */
};

/* What all threads read, and none changes. */
struct survey {
    const struct cst_binary *binary;
    const char *identity;
    struct cst_spots spots;
    struct cst_symbols *symbols;
    const struct cst_intervals *owners;
    const struct cst_visibility *visibility;
};

/* A run of units, with a reader of its own, so that what libdw keeps is freed as the work goes. */
struct part {
    struct cst_task task;
    const struct survey *survey;
    const struct cst_indexed_unit *first, *end;
    struct cst_intervals owners;
    struct cst_visibility visibility;
    struct cst_content content; /* around the last instruction */
    struct cst_source_files sources;
    struct cst_dwarf_reader reader;
    struct cst_coverage coverage;
    CST_LIST(struct cst_covered_file *) files; /* by the ID of the source file */
    struct cst_line_counts lines;
    struct cst_table inlined; /* by scope, the place of its record among its file's functions */
};

/* The function that a row is in. */
struct visit {
    const struct cst_scope *function;
    bool ran;
    struct cst_covered_points *records; /* those that hold its own, once its entry has come */
    size_t record;
};

static struct cst_covered_file *file_of(struct part *part, struct cst_line line)
{
    struct cst_covered_file **file = CST_SLOT(part->files, line.file->id);

    if (!*file)
        *file = cst_covered_file(&part->coverage, line.file->path);
    return *file;
}

/* genhtml would take all the nameless functions of a file for one. */
static const char *keep_name(struct part *part, const struct cst_scope *function)
{
    char address[sizeof "0x" + 20] = "0x";

    *cst_write_hex(address + 2, function->entry) = '\0';
    return cst_coverage_keep(&part->coverage, function->symbol ? function->symbol : address);
}

/* An inlined copy was entered as often as its first line ran, and once at least if any line did. */
static void count_inlined(struct part *part, const struct cst_scope *copy, uint64_t line_count)
{
    struct cst_covered_points *functions = &file_of(part, copy->declared)->functions;
    size_t known = part->inlined.used;
    size_t *record = cst_table_obtain(&part->inlined, (uintptr_t)copy, 0, sizeof *record);

    if (part->inlined.used > known) {
        *record = functions->list.count;
        CST_APPEND(functions->list,
                   (struct cst_covered_point){ .line = copy->declared.number,
                                               .hidden = part->visibility.limit != NULL,
                                               .name = keep_name(part, copy),
                                               .count = line_count });
    }
    if (line_count && !functions->list.at[*record].count)
        functions->list.at[*record].count = 1;
}

static void add_line(void *part, struct cst_line line, const struct cst_scope *copy, uint64_t count)
{
    cst_cover_line(file_of(part, line), line.number, count, false);
    if (copy && copy->outer && copy->symbol && copy->declared.file == line.file)
        count_inlined(part, copy, count);
}

static const struct cst_spot *spot_at(const struct part *part, const struct visit *visit,
                                      uint64_t address)
{
    static const struct cst_spot never;
    const struct cst_spot *spot = visit->ran ? cst_spot_at(part->survey->spots, address) : NULL;

    return spot ? spot : &never;
}

static void add_branch(struct part *part, const struct visit *visit, struct cst_line line,
                       uint64_t address, const struct cst_waypoint *waypoint)
{
    const struct cst_spot *spot = spot_at(part, visit, address);
    struct cst_covered_points *branches = &file_of(part, line)->branches;

    CST_APPEND(branches->list, (struct cst_covered_point){
                                   line.number, !cst_is_visible(&part->visibility, address),
                                   part->survey->identity, address, spot->count, spot->taken });
    if (waypoint->ending == CST_ENDS_JUMP && visit->records &&
        waypoint->target == visit->function->entry) { /* a loop, not a call */
        uint64_t *calls = &visit->records->list.at[visit->record].count;

        *calls -= CST_MIN(*calls ? *calls - 1 : 0, spot->taken);
    }
}

static const struct cst_content *content_at(struct part *part, uint64_t address)
{
    if (address < part->content.start || address >= part->content.end)
        part->content = cst_content_of(part->survey->symbols, part->survey->binary->image, address);
    return &part->content;
}

/* Returns whether the row has any. */
static bool add_branches(struct part *part, const struct visit *visit,
                         const struct cst_line_row *row)
{
    struct cst_bytes code = cst_binary_code(part->survey->binary, row->start);
    bool found = false;

    for (uint64_t at = 0, size; at < row->end - row->start && at + 2 <= code.size; at += size) {
        const struct cst_content *content = content_at(part, row->start + at);
        enum cst_isa isa = content->tells_isa ? content->isa : part->survey->spots.at->isa;

        size = content->is_data ? 2 : cst_instruction_size(isa, code.at + at);
        if (content->is_data || at + size > code.size)
            continue;

        struct cst_waypoint waypoint = cst_classify(isa, code.at + at, row->start + at);

        if (waypoint.ending > CST_ENDS_BARRIER && waypoint.conditional) {
            add_branch(part, visit, row->line, row->start + at, &waypoint);
            found = true;
        }
    }
    return found;
}

static void add_row(struct part *part, struct cst_unit *unit, struct visit *visit,
                    const struct cst_line_row *row)
{
    const struct cst_scope *function = visit->function;
    struct cst_line_row counted = *row;
    uint64_t count = spot_at(part, visit, row->start)->count;
    bool hidden = !cst_is_visible(&part->visibility, row->start);

    /* A function's first row is at its opening brace, where gcov counts the line of its name. */
    if (function && function->entry == row->start && !visit->records && function->declared.file) {
        const char *name = keep_name(part, function);

        counted.line = function->declared;
        counted.statement = true;
        visit->records = &file_of(part, counted.line)->functions;
        visit->record = visit->records->list.count;
        /* One that ran was called, if only before the trace began. */
        CST_APPEND(visit->records->list,
                   (struct cst_covered_point){ .line = counted.line.number,
                                               .hidden = hidden,
                                               .name = name,
                                               .count = CST_MAX(count, (uint64_t)visit->ran) });
    }
    if (hidden)
        cst_cover_line(file_of(part, counted.line), counted.line.number, 0, true);

    bool branches = row->start < row->end && add_branches(part, visit, row);

    /* Most of a large program never ran, and there is nothing to weigh. */
    if (visit->ran)
        cst_line_counts_add(&part->lines, &counted, cst_unit_scope_at(unit, row->start), count,
                            branches);
    else if (counted.statement || branches)
        add_line(part, counted.line, NULL, 0);
}

/* The functions that ran, keyed by their scopes; NULL stands for all code outside functions. */
static struct cst_table functions_that_ran(struct cst_unit *unit, struct cst_spots spots)
{
    struct cst_table ran = { 0 };

    CST_EACH (code, unit->code.list) {
        size_t next = CST_COUNT_LEADING(spots.count, i, spots.at[i].link_address < code->start);

        for (; next < spots.count && spots.at[next].link_address < code->end; next++) {
            const struct cst_line_row *row = cst_unit_row_at(unit, spots.at[next].link_address);

            if (row)
                cst_table_put(&ran, (uintptr_t)cst_row_function(unit, row), 0, unit);
        }
    }
    return ran;
}

static void add_unit(struct part *part, const struct cst_indexed_unit *known)
{
    struct cst_unit *unit = cst_unit_open(&part->reader, known->offset);
    struct cst_table ran = functions_that_ran(unit, part->survey->spots);
    struct visit visit = { .ran = cst_table_get(&ran, 0, 0) };

    cst_unit_read_rows(unit);
    CST_EACH (row, unit->rows) {
        if (cst_owner_at(&part->owners, row->start) != known)
            continue;

        const struct cst_scope *function = cst_row_function(unit, row);

        if (function != visit.function)
            visit = (struct visit){ .function = function,
                                    .ran = cst_table_get(&ran, (uintptr_t)function, 0) };
        add_row(part, unit, &visit, row);
    }
    cst_line_counts_finish(&part->lines, add_line, part);
    cst_table_free_all(&part->inlined);
    cst_table_free(&ran);
    cst_unit_close(unit);
}

static void cover_part(struct cst_task *task, unsigned worker)
{
    struct part *part = (struct part *)task;

    (void)worker;
    part->owners = *part->survey->owners;
    part->visibility = *part->survey->visibility;
    for (const struct cst_indexed_unit *known = part->first; known < part->end; known++)
        if (known->has_code)
            add_unit(part, known);
    cst_dwarf_reader_close(&part->reader);
    cst_source_files_free(&part->sources);
    cst_line_counts_free(&part->lines);
    free(part->files.at);
}

static void cover_units(struct cst_coverage *coverage, const struct survey *survey,
                        const struct cst_dwarf_index *index, unsigned asked)
{
    const struct cst_indexed_unit *next = index->units.at, *end = next + index->units.count;
    uint64_t size = end[-1].offset, most = 1 + size / SMALLEST_PART;
    unsigned threads = cst_count_workers(asked, most);
    size_t count = CST_MIN(most, (uint64_t)threads * PARTS_PER_THREAD);
    struct part *parts = cst_alloc(count, sizeof *parts);
    struct cst_pool *pool = cst_pool_open(threads);

    for (size_t i = 0; i < count; i++) {
        struct part *part = &parts[i];

        *part = (struct part){ .task.run = cover_part, .survey = survey, .first = next };
        while (next < end && next->offset <= size * (i + 1) / count)
            next++;
        part->end = next;
        part->reader = cst_dwarf_reader_open(index->reader->file, &part->sources);
        cst_pool_submit(pool, &part->task);
    }
    for (size_t i = 0; i < count; i++) {
        cst_pool_wait(pool, &parts[i].task);
        cst_coverage_move(coverage, &parts[i].coverage);
    }
    cst_pool_close(pool);
    free(parts);
}

void cst_cover_binary(struct cst_coverage *coverage, struct cst_symbols *symbols,
                      const struct cst_binary *binary, struct cst_spots spots,
                      const struct cst_visibility *visibility, unsigned threads)
{
    struct cst_dwarf_file file;

    cst_dwarf_file_open(&file, binary);

    struct cst_dwarf_reader reader = cst_dwarf_reader_open(&file, NULL);
    struct cst_dwarf_index index = cst_dwarf_index_open(&reader);

    if (index.units.count) {
        struct survey survey = {
            binary,      cst_coverage_keep(coverage, cst_binary_identity(binary)),
            spots,       symbols,
            &index.code, visibility
        };

        cst_content_of(symbols, binary->image, 0); /* the first call, before there are threads */
        cover_units(coverage, &survey, &index, threads);
    }
    cst_dwarf_index_close(&index);
    cst_dwarf_reader_close(&reader);
    cst_dwarf_file_close(&file);
}

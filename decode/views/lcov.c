/* Line, function and branch coverage as an lcov tracefile, for code that has DWARF and ran. */
#include <inttypes.h>

#include "decode/flow/line_counts.h"
#include "decode/program/binary.h"
#include "decode/program/waypoint.h"
#include "decode/views/counting.h"
#include "decode/views/views.h"

enum {
    RECENT_LINES = 1 << 15
};

enum kind {
    FUNCTION,
    BRANCH,
    LINE,
};

/* What one piece of code says about a line. Equal ones, as from several inputs, are summed. */
struct fact {
    const char *path; /* kept, so equal paths are one pointer */
    unsigned line;
    enum kind kind;
    const char *name; /* of a function; for a branch, what tells its binary from others */
    uint64_t place;   /* of a branch in its binary */
    uint64_t count, taken;
};

struct facts {
    CST_LIST(struct fact) list;
    struct cst_recording *texts; /* only for cst_keep */
};

struct survey {
    struct facts *facts;
    struct cst_symbols *symbols;
    const struct cst_binary *binary;
    const char *identity;
    struct cst_spots spots;
    CST_LIST(const char *) paths; /* by file ID */
    struct cst_line_counts lines;
    const struct cst_scope *entered; /* the last function whose first row came */
    size_t entered_fact;
    size_t recent[RECENT_LINES]; /* 1 + the index of a line's fact, by a hash of the line */
};

static const char *keep_printable(struct facts *facts, const char *text)
{
    char *safe = cst_printable(text);
    const char *kept = cst_keep(facts->texts, safe);

    free(safe);
    return kept;
}

static struct fact *add_fact(struct survey *survey, enum kind kind, struct cst_line line)
{
    const char **path = CST_SLOT(survey->paths, line.file->id);

    if (!*path)
        *path = keep_printable(survey->facts, line.file->path);
    CST_APPEND(survey->facts->list,
               (struct fact){ .path = *path, .line = line.number, .kind = kind, .name = "" });
    return &survey->facts->list.at[survey->facts->list.count - 1];
}

static uint64_t count_at(const struct survey *survey, uint64_t address)
{
    const struct cst_spot *spot = cst_spot_at(survey->spots, address);

    return spot ? spot->count : 0;
}

/* A line comes many times over, as from each unit that includes its header. */
static void add_line(void *user, struct cst_line line, uint64_t count)
{
    struct survey *survey = user;
    size_t *recent = &survey->recent[(line.file->id * 2654435761U + line.number) % RECENT_LINES];
    struct fact *fact = *recent ? &survey->facts->list.at[*recent - 1] : NULL;

    if (!fact || fact->line != line.number ||
        fact->path != *CST_SLOT(survey->paths, line.file->id)) {
        fact = add_fact(survey, LINE, line);
        *recent = survey->facts->list.count;
    }
    fact->count += count;
}

static void add_branches(struct survey *survey, const struct cst_line_row *row,
                         const struct cst_scope *function)
{
    struct cst_bytes code = cst_binary_code(survey->binary, row->start);
    enum cst_isa isa = survey->spots.at->isa;

    for (uint64_t at = 0, size; at < row->end - row->start && at + 2 <= code.size; at += size) {
        const struct cst_spot *spot = cst_spot_at(survey->spots, row->start + at);
        bool is_code = cst_is_code(survey->symbols, survey->binary->image, row->start + at, &isa);

        size = is_code ? cst_instruction_size(isa, code.at + at) : 2;
        if (!is_code || at + size > code.size)
            continue;

        struct cst_waypoint waypoint = cst_classify(isa, code.at + at, row->start + at);

        if (waypoint.ending > CST_ENDS_BARRIER && waypoint.conditional) {
            struct fact *fact = add_fact(survey, BRANCH, row->line);

            fact->name = survey->identity;
            fact->place = row->start + at;
            fact->count = spot ? spot->count : 0;
            fact->taken = spot ? spot->taken : 0;
            if (waypoint.ending == CST_ENDS_JUMP && function && function == survey->entered &&
                waypoint.target == function->entry) { /* a loop, not a call */
                uint64_t *calls = &survey->facts->list.at[survey->entered_fact].count;

                *calls -= CST_MIN(*calls ? *calls - 1 : 0, fact->taken);
            }
        }
    }
}

static void add_row(void *user, const struct cst_line_row *row, const struct cst_scope *scope)
{
    struct survey *survey = user;
    const struct cst_scope *function = cst_outermost(scope);
    struct cst_line_row counted = *row;
    uint64_t count = count_at(survey, row->start);

    /* A function's first row is at its opening brace, where gcov counts the line of its name. */
    if (function && function != survey->entered && function->entry == row->start &&
        function->declared.file) {
        struct fact *fact = add_fact(survey, FUNCTION, function->declared);

        fact->name = keep_printable(survey->facts, function->symbol);
        fact->count = count;
        counted.line = function->declared;
        counted.statement = true;
        survey->entered = function;
        survey->entered_fact = survey->facts->list.count - 1;
    }
    cst_line_counts_add(&survey->lines, &counted, scope, count);
    add_branches(survey, row, function);
}

static void end_unit(void *user)
{
    struct survey *survey = user;

    cst_line_counts_finish(&survey->lines, add_line, survey);
    survey->entered = NULL;
}

static int by_position(const void *a, const void *b)
{
    const struct fact *left = a, *right = b;

    if (left->path != right->path)
        return strcmp(left->path, right->path);
    if (left->kind != right->kind)
        return CST_COMPARE(left->kind, right->kind);
    if (left->line != right->line)
        return CST_COMPARE(left->line, right->line);
    return left->name != right->name ? strcmp(left->name, right->name)
                                     : CST_COMPARE(left->place, right->place);
}

static void sum_equal_facts(struct facts *facts)
{
    size_t kept = 0;

    CST_SORT(facts->list, by_position);
    CST_EACH (fact, facts->list) {
        struct fact *last = kept ? &facts->list.at[kept - 1] : NULL;

        if (last && !by_position(last, fact)) {
            last->count += fact->count;
            last->taken += fact->taken;
        } else {
            facts->list.at[kept++] = *fact;
        }
    }
    facts->list.count = kept;
}

static int add_input(struct facts *facts, struct cst_job *job, size_t i, struct cst_error *err)
{
    struct cst_input *input;
    struct cst_heat *heat = cst_job_count(job, i, false, &input, err);

    if (!heat)
        return -1;

    struct cst_dwarf *dwarf = cst_dwarf_open(input->symbols);

    CST_EACH (image, input->recording->images) {
        struct survey survey = { .facts = facts,
                                 .symbols = input->symbols,
                                 .spots = cst_heat_spots(heat, *image) };

        if (!survey.spots.count || !cst_image_is_chosen(job, *image) ||
            !(survey.binary = cst_binary_of(input->symbols, *image)))
            continue;
        survey.identity = cst_keep(facts->texts, cst_binary_identity(survey.binary));
        cst_dwarf_visit(dwarf, *image, add_row, end_unit, &survey);
        cst_line_counts_free(&survey.lines);
        free(survey.paths.at);
    }
    sum_equal_facts(facts);
    cst_dwarf_close(dwarf);
    cst_heat_close(heat);
    return 0;
}

static void put_counted(struct cst_output *out, const char *key, uint64_t line, uint64_t count)
{
    cst_put_text(out, key);
    cst_put_decimal(out, line);
    cst_put_text(out, ",");
    cst_put_decimal(out, count);
    cst_put_text(out, "\n");
}

/* As with gcov, a branch's first outcome is to fall through; "-" says that it never ran. */
static void put_branch(struct cst_output *out, const struct fact *fact, unsigned number)
{
    for (unsigned taken = 0; taken < 2; taken++) {
        cst_put_format(out, "BRDA:%u,0,%u,", fact->line, 2 * number + taken);
        if (fact->count)
            cst_put_decimal(out, taken ? fact->taken : fact->count - fact->taken);
        cst_put_text(out, fact->count ? "\n" : "-\n");
    }
}

/* Writes the facts of one file and kind, and returns the end of them. */
static const struct fact *put_kind(struct cst_output *out, const struct fact *first,
                                   const struct fact *end)
{
    static const char *const totals[] = { [FUNCTION] = "FN", [BRANCH] = "BR", [LINE] = "L" };
    const struct fact *fact = first;
    size_t found = 0, hit = 0;

    for (unsigned number = 0; fact < end && fact->path == first->path && fact->kind == first->kind;
         fact++) {
        number = fact > first && fact[-1].line == fact->line ? number + 1 : 0;
        found += fact->kind == BRANCH ? 2 : 1;
        hit += (size_t)(fact->count > fact->taken) + (fact->taken > 0);
        if (fact->kind == FUNCTION)
            cst_put_format(out, "FN:%u,%s\n", fact->line, fact->name);
        else if (fact->kind == BRANCH)
            put_branch(out, fact, number);
        else
            put_counted(out, "DA:", fact->line, fact->count);
    }
    for (const struct fact *named = first; first->kind == FUNCTION && named < fact; named++)
        cst_put_format(out, "FNDA:%" PRIu64 ",%s\n", named->count, named->name);
    cst_put_format(out, "%sF:%zu\n%sH:%zu\n", totals[first->kind], found, totals[first->kind], hit);
    return fact;
}

static void put_facts(struct cst_output *out, const struct facts *facts)
{
    for (const struct fact *fact = facts->list.at, *end = fact + facts->list.count; fact < end;) {
        const char *path = fact->path;

        cst_put_format(out, "TN:\nSF:%s\n", path);
        while (fact < end && fact->path == path)
            fact = put_kind(out, fact, end);
        cst_put_text(out, "end_of_record\n");
    }
}

int cst_export_lcov(struct cst_job *job, struct cst_error *err)
{
    struct facts facts = { .texts = cst_recording_new("", "") };
    int result = 0;

    for (size_t i = 0; !result && i < job->request->inputs.count; i++)
        result = add_input(&facts, job, i, err);
    if (!result && facts.list.count)
        put_facts(job->out, &facts);
    else if (!result && cst_job_is_fruitful(job))
        result = cst_fail(err,
                          "none of the code that ran%s has DWARF line tables; build it with -g, or "
                          "give its debug file with --elf or --symfs",
                          job->request->image ? " and that --image names" : "");
    free(facts.list.at);
    cst_recording_free(facts.texts);
    return result;
}

/*
 * lcov 2 refuses a source file unless:
 * - a line with branches ran if, and only if, one of them did;
 * - a function ran if, and only if, one of its lines did. It takes these to be all the lines up to
 *   the next function's first. A tracefile can give the last line, but lcov 1 then cannot read it;
 * - a function starts on a line with code, and those on different lines have different names.
 */
#include "decode/analysis/coverage/consistency.h"

#include <limits.h>

#include "common/search.h"

/* The points from `first` to just before `end` are on one line, and ran `count` times in all. */
struct same_line {
    size_t first, end;
    unsigned line;
    uint64_t count;
};

static struct same_line same_line_from(const struct cst_covered_points *points, size_t first)
{
    struct same_line same = { first, first, points->list.at[first].line, 0 };

    while (same.end < points->list.count && points->list.at[same.end].line == same.line)
        same.count += points->list.at[same.end++].count;
    return same;
}

/* The first line from `from` to `last` that has code, and that ran if `ran` asks for that; or 0. */
static unsigned first_line(const struct cst_covered_file *file, unsigned from, unsigned last,
                           bool ran)
{
    size_t next = CST_COUNT_LEADING(file->groups.count, i,
                                    file->groups.at[i]->first + CST_LINES_IN_A_GROUP <= from);

    for (; next < file->groups.count && file->groups.at[next]->first <= last; next++) {
        const struct cst_line_group *group = file->groups.at[next];

        for (unsigned left = group->with_code; left; left &= left - 1) {
            unsigned i = (unsigned)__builtin_ctz(left), line = group->first + i;

            if (line >= from && line <= last && (!ran || group->counts[i]))
                return line;
        }
    }
    return 0;
}

/*
 * What ran after the start of a function that never did is some other code: the rest of the
 * function around a lambda, or a variable's initialiser. It gets a record of its own, which ends
 * the other.
 */
static void fit_functions(struct cst_coverage *coverage, struct cst_covered_file *file,
                          struct cst_covered_file *added)
{
    struct cst_covered_points *functions = &file->functions;

    for (struct same_line same = { 0 }; same.end < functions->list.count;) {
        same = same_line_from(functions, same.end);

        unsigned last =
            same.end < functions->list.count ? functions->list.at[same.end].line - 1 : UINT_MAX;
        unsigned start = first_line(file, same.line, last, false);
        unsigned ran = first_line(file, same.line, last, true);

        if (!start || (same.count && !ran)) {
            cst_cover_line(added, same.line, same.count, false);
            continue;
        }
        for (size_t i = same.first; i < same.end; i++)
            functions->list.at[i].line = start;
        if (ran && !same.count) {
            const char *name = CST_APPEND(coverage->texts, cst_format("(code at line %u)", ran));

            CST_APPEND(added->functions.list,
                       (struct cst_covered_point){ .line = ran, .name = name, .count = 1 });
        }
    }
}

/* gcc gives a static C++ function no linkage name, so overloads and lambdas share theirs. */
static void tell_names_apart(struct cst_coverage *coverage, struct cst_covered_points *functions)
{
    struct cst_table names = { 0 };

    CST_EACH (function, functions->list) {
        uint64_t hash = cst_hash_text(function->name);
        const struct cst_covered_point *before = cst_table_get(&names, hash, 0);

        if (!before)
            cst_table_put(&names, hash, 0, function);
        else if (!strcmp(before->name, function->name))
            function->name = CST_APPEND(coverage->texts,
                                        cst_format("%s (line %u)", function->name, function->line));
    }
    cst_table_free(&names);
}

/*
 * An optimiser shares a branch between lines, and removes a test from the inlined copy that ran
 * while it stays in another. Such branches say nothing of their line.
 */
static size_t drop_stray_branches(struct cst_covered_file *file)
{
    struct cst_covered_points *branches = &file->branches;
    size_t kept = 0, total = branches->list.count;

    for (struct same_line same = { 0 }; same.end < total;) {
        same = same_line_from(branches, same.end);

        bool ran = first_line(file, same.line, same.line, true);

        if (same.count ? ran : !ran && first_line(file, same.line, same.line, false))
            for (size_t i = same.first; i < same.end; i++)
                branches->list.at[kept++] = branches->list.at[i];
    }
    branches->list.count = kept;
    return total - kept;
}

size_t cst_coverage_make_consistent(struct cst_coverage *coverage)
{
    struct cst_coverage added = { 0 };
    size_t dropped = 0;

    CST_EACH (file, coverage->files) {
        tell_names_apart(coverage, &(*file)->functions);
        fit_functions(coverage, *file, cst_covered_file(&added, (*file)->path));
    }
    cst_coverage_move(coverage, &added);
    cst_coverage_settle(coverage);
    CST_EACH (file, coverage->files)
        dropped += drop_stray_branches(*file);
    return dropped;
}

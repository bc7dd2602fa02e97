#include "decode/analysis/diff/alignment.h"

#include "common/search.h"

enum {
    MOST_PAIRS = 1 << 22 /* of one line from each build */
};

struct line_pair {
    int64_t numbers[2];
};

struct function {
    CST_LIST(struct line_pair) pairs; /* in order */
    const void *aligned_for;          /* the outline that they are from; NULL for none */
    bool is_settled;
};

void cst_alignment_free(struct cst_alignment *alignment)
{
    CST_EACH (entry, alignment->functions)
        if (entry->value)
            free(((struct function *)entry->value)->pairs.at);
    cst_table_free_all(&alignment->functions);
}

static struct function *function_of(struct cst_alignment *alignment, struct cst_relative_line line)
{
    return cst_table_obtain(&alignment->functions, line.function, 0, sizeof(struct function));
}

static int64_t lines_since_last(const struct cst_outline *outline, size_t i)
{
    return outline->lines.at[i].line.number - (i ? outline->lines.at[i - 1].line.number : 0);
}

/* Any two lines of a function may be the same one, edited. */
static uint32_t likeness(const struct cst_outline *const outlines[2], size_t i, size_t j)
{
    const struct cst_outline_line *a = &outlines[0]->lines.at[i], *b = &outlines[1]->lines.at[j];

    if (a->line.function != b->line.function)
        return 0;
    return 1U + (lines_since_last(outlines[0], i) == lines_since_last(outlines[1], j)) +
           2U * (!a->branches == !b->branches) + 2U * (a->branches && a->branches == b->branches) +
           4U * (a->kinds == b->kinds);
}

static void add_pair(struct cst_alignment *alignment, const struct cst_outline *const outlines[2],
                     size_t i, size_t j)
{
    struct cst_relative_line a = outlines[0]->lines.at[i].line, b = outlines[1]->lines.at[j].line;
    struct function *function = function_of(alignment, a);

    if (function->is_settled && function->aligned_for != outlines[0])
        return;
    function->is_settled = true;
    function->aligned_for = outlines[0];
    CST_APPEND(function->pairs, (struct line_pair){ { a.number, b.number } });
}

/* As for a longest common subsequence: `best` has the greatest likeness of the lines from there on.
 */
void cst_align(struct cst_alignment *alignment, const struct cst_outline *const outlines[2])
{
    size_t rows = outlines[0]->lines.count, columns = outlines[1]->lines.count;

    if (rows * columns > MOST_PAIRS)
        return;

    uint32_t(*best)[columns + 1] = cst_alloc(rows + 1, sizeof *best);

    for (size_t i = rows; i--;)
        for (size_t j = columns; j--;)
            best[i][j] = CST_MAX(best[i + 1][j + 1] + likeness(outlines, i, j),
                                 CST_MAX(best[i + 1][j], best[i][j + 1]));
    for (size_t i = 0, j = 0; i < rows && j < columns;) {
        uint32_t own = likeness(outlines, i, j);

        if (own && best[i][j] == best[i + 1][j + 1] + own)
            add_pair(alignment, outlines, i++, j++);
        else if (best[i][j] == best[i + 1][j])
            i++;
        else
            j++;
    }
    free(best);
}

bool cst_is_aligned(const struct cst_alignment *alignment, uint64_t function)
{
    const struct function *own = cst_table_get(&alignment->functions, function, 0);

    return own && own->pairs.count;
}

bool cst_renumber(struct cst_alignment *alignment, unsigned run, struct cst_relative_line *line)
{
    struct function *function = function_of(alignment, *line);
    size_t next = CST_COUNT_LEADING(function->pairs.count, i,
                                    function->pairs.at[i].numbers[run] < line->number);

    function->is_settled = true;
    if (!function->pairs.count)
        return true;

    bool is_paired =
        next < function->pairs.count && function->pairs.at[next].numbers[run] == line->number;

    line->number = next < function->pairs.count ? function->pairs.at[next].numbers[0] : INT64_MAX;
    return is_paired;
}

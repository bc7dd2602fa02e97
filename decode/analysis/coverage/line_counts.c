/*
 * An optimiser moves a line's instructions out of loops and conditions, and also leaves the start
 * of a statement where none of its code is. So neither alone says that a line ran: a statement ran
 * no more often than its start, nor than the instruction of its line that is nearest to that.
 */
#include "decode/analysis/coverage/line_counts.h"

/* Of the functions inlined at an address, the one whose text the line is in. */
static const struct cst_scope *copy_of(const struct cst_scope *scope, struct cst_line line)
{
    const struct cst_scope *best = NULL;

    for (; scope; scope = scope->outer)
        if (scope->declared.file == line.file && scope->declared.number <= line.number
                ? !best || scope->declared.number > best->declared.number
                : !best && !scope->outer)
            best = scope;
    return best;
}

static void add_sign(struct cst_line_counts *counts, struct cst_line_sign sign,
                     struct cst_line line, const struct cst_scope *copy)
{
    sign.line = line;
    sign.copy = copy;
    if (line.file)
        CST_APPEND(counts->signs, sign);
}

void cst_line_counts_add(struct cst_line_counts *counts, const struct cst_line_row *row,
                         const struct cst_scope *scope, uint64_t count, bool branches)
{
    struct cst_line_sign sign = {
        .function = cst_outermost(scope), .address = row->start, .count = count, .statement = true
    };

    if (row->statement)
        add_sign(counts, sign, row->line, copy_of(scope, row->line));
    if (row->start == row->end)
        return;
    sign.statement = false;
    sign.branches = branches;
    add_sign(counts, sign, row->line, copy_of(scope, row->line));
    sign.branches = false;
    for (; scope && scope->outer; scope = scope->outer) {
        add_sign(counts, sign, scope->called, scope->outer);
        add_sign(counts, sign, scope->declared, scope);
    }
}

static int by_line(const struct cst_line_sign *left, const struct cst_line_sign *right)
{
    if (left->function != right->function)
        return CST_COMPARE((uintptr_t)left->function, (uintptr_t)right->function);
    return left->line.file != right->line.file
               ? CST_COMPARE(left->line.file->id, right->line.file->id)
               : CST_COMPARE(left->line.number, right->line.number);
}

static int by_line_and_address(const void *a, const void *b)
{
    const struct cst_line_sign *left = a, *right = b;
    int order = by_line(left, right);

    return order                             ? order
           : left->address != right->address ? CST_COMPARE(left->address, right->address)
                                             : CST_COMPARE(right->statement, left->statement);
}

struct copy_count {
    const struct cst_scope *copy;
    uint64_t count;
};

static void raise_count(struct cst_table *copies, const struct cst_scope *copy, uint64_t count)
{
    struct copy_count *most = cst_table_obtain(copies, (uintptr_t)copy, 0, sizeof *most);

    *most = (struct copy_count){ copy, CST_MAX(most->count, count) };
}

/* The signs of one line in one function. Each copy ran as often as its most frequent statement. */
static void count_line(const struct cst_line_sign *first, const struct cst_line_sign *end,
                       cst_line_visitor *visit, void *user)
{
    const struct cst_line_sign *before = NULL, *after = first;
    struct cst_table copies = { 0 };

    for (const struct cst_line_sign *sign = first; sign < end; sign++) {
        if (!sign->statement) {
            before = sign;
            continue;
        }
        while (after < end && (after < sign || after->statement))
            after++;

        bool back = before && (after == end ||
                               sign->address - before->address < after->address - sign->address);
        const struct cst_line_sign *nearest = back ? before : after < end ? after : sign;

        raise_count(&copies, nearest->copy, CST_MIN(sign->count, nearest->count));
    }
    if (!copies.used) /* no statement starts here, as on the second line of a condition */
        for (const struct cst_line_sign *sign = first; sign < end; sign++)
            if (sign->branches)
                raise_count(&copies, sign->copy, sign->count);
    CST_EACH (entry, copies) {
        const struct copy_count *most = entry->value;

        if (most)
            visit(user, first->line, most->copy, most->count);
    }
    cst_table_free_all(&copies);
}

void cst_line_counts_finish(struct cst_line_counts *counts, cst_line_visitor *visit, void *user)
{
    CST_SORT(counts->signs, by_line_and_address);
    for (size_t first = 0, end = 0; first < counts->signs.count; first = end) {
        while (end < counts->signs.count &&
               !by_line(&counts->signs.at[first], &counts->signs.at[end]))
            end++;
        count_line(&counts->signs.at[first], &counts->signs.at[end], visit, user);
    }
    counts->signs.count = 0;
}

void cst_line_counts_free(struct cst_line_counts *counts)
{
    free(counts->signs.at);
}

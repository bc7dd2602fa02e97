#include "decode/analysis/diff/exits.h"

/* A conditional jump. */
struct fork {
    uint64_t offset;
    const struct cst_outline_line *line;
    int64_t after[2]; /* by whether it is taken, as from cst_line_after */
};

/* What the forks of one line in one outline have in common. */
struct line_facts {
    int64_t first_governed; /* the nearest later line that one of them leads to; 0 for none */
    unsigned forks;         /* so far */
};

struct reading {
    struct cst_line_exits *exits;
    const struct cst_outline *outline;
    unsigned run;
    struct cst_table facts;  /* by line */
    struct cst_table beyond; /* by line, the lines that its forks lead to instead of the governed */
};

void cst_line_exits_free(struct cst_line_exits *exits)
{
    cst_alignment_free(&exits->alignment);
    cst_table_free_all(&exits->lines);
    cst_table_free_all(&exits->exits);
    cst_table_free(&exits->ways);
    cst_table_free(&exits->read);
    free(exits->by_step[0].at);
    free(exits->by_step[1].at);
}

static int64_t length_of(const struct cst_outline *outline, const struct cst_outline_line *line)
{
    while (line + 1 < outline->lines.at + outline->lines.count &&
           line[1].line.function == line->line.function)
        line++;
    return line->line.number;
}

/* `decider` is a hash that the other build has too. */
static void add_exit(struct reading *reading, const struct fork *fork, bool taken, uint64_t decider,
                     bool way)
{
    struct cst_line_exits *exits = reading->exits;
    uint64_t hash = cst_mix(decider, 1U + way);
    struct cst_deciding_line *line = cst_table_obtain(&exits->lines, decider, 0, sizeof *line);
    struct cst_line_exit *exit = cst_table_obtain(&exits->exits, hash, 0, sizeof *exit);

    exit->line = line;
    exit->key = hash << CST_KEY_BITS | CST_KEY_STAYS;
    if (!line->options[reading->run] &&
        !cst_is_aligned(&exits->alignment, fork->line->line.function))
        line->lengths[reading->run] = length_of(reading->outline, fork->line);
    line->options[reading->run] = reading->outline->options;
    line->code[reading->run] += cst_mix(hash, fork->line->opcodes);
    cst_table_put(&exits->ways, (uintptr_t)reading->outline, 2 * fork->offset + taken, exit);
}

static struct line_facts *facts_of(struct reading *reading, const struct fork *fork)
{
    return cst_table_obtain(&reading->facts, (uintptr_t)fork->line, 0, sizeof(struct line_facts));
}

/* A hash that the same line has in the other build, or 0 if that lacks it. */
static uint64_t hash_of_line(struct cst_line_exits *exits, unsigned run,
                             struct cst_relative_line line)
{
    return cst_renumber(&exits->alignment, run, &line)
               ? cst_mix(line.function, (uint64_t)line.number)
               : 0;
}

static void add_exits(struct reading *reading, const struct fork *fork,
                      const struct cst_table *twins)
{
    struct line_facts *facts = facts_of(reading, fork);
    struct cst_relative_line governed = { fork->line->line.function, facts->first_governed };
    uint64_t line = hash_of_line(reading->exits, reading->run, fork->line->line);

    if (cst_table_get(twins, line, fork->line->opcodes)) {
        line =
            cst_mix(cst_mix(line, cst_family_of(reading->outline->code.function)), ++facts->forks);
        add_exit(reading, fork, false, line, false);
        add_exit(reading, fork, true, line, true);
        return;
    }
    cst_renumber(&reading->exits->alignment, reading->run, &governed);
    if (!line || !facts->first_governed)
        return;
    line = cst_mix(line, (uint64_t)governed.number);
    for (unsigned taken = 0; taken < 2; taken++) {
        int64_t after = fork->after[taken];

        if (after == facts->first_governed)
            add_exit(reading, fork, taken, line, true);
        else if (after != CST_SAME_LINE &&
                 (fork->after[!taken] == facts->first_governed ||
                  (after != CST_SOME_LINE &&
                   cst_table_get(&reading->beyond, (uintptr_t)fork->line, (uint64_t)after))))
            add_exit(reading, fork, taken, line, false);
    }
}

static struct fork read_fork(struct reading *reading, uint64_t offset)
{
    const struct cst_outline *outline = reading->outline;
    struct cst_waypoint branch = cst_next_branch(&outline->code, &offset);
    struct fork fork = { .offset = offset };

    if (branch.conditional && branch.ending == CST_ENDS_JUMP)
        fork.line = cst_outline_line_at(outline, offset);
    if (!fork.line)
        return fork;
    fork.after[0] = cst_line_after(outline, offset, cst_offset_after(&outline->code, offset));
    fork.after[1] = cst_line_after(outline, offset, branch.target);

    if (fork.after[0] == fork.after[1]) /* it decides nothing that lines can show */
        fork.after[0] = fork.after[1] = CST_SAME_LINE;

    int64_t *first = &facts_of(reading, &fork)->first_governed;

    for (unsigned taken = 0; taken < 2; taken++)
        if (fork.after[taken] > CST_MAX(fork.line->line.number, 0) &&
            fork.after[taken] < (*first ? *first : CST_SOME_LINE))
            *first = fork.after[taken];
    return fork;
}

/* `twins` has the lines of the other build's code for the function, with their opcodes. */
static void read_exits(struct cst_line_exits *exits, const struct cst_outline *outline,
                       unsigned run, const struct cst_table *twins)
{
    struct reading reading = { .exits = exits, .outline = outline, .run = run };
    CST_LIST(struct fork) forks = { 0 };

    if (cst_table_get(&exits->read, (uintptr_t)outline, 0))
        return;
    cst_table_put(&exits->read, (uintptr_t)outline, 0, exits);
    CST_EACH (offset, outline->code.branches) {
        struct fork fork = read_fork(&reading, *offset);

        if (fork.line)
            CST_APPEND(forks, fork);
    }
    CST_EACH (fork, forks)
        for (unsigned taken = 0; taken < 2; taken++)
            if (fork->after[!taken] == facts_of(&reading, fork)->first_governed)
                cst_table_put(&reading.beyond, (uintptr_t)fork->line, (uint64_t)fork->after[taken],
                              fork);
    CST_EACH (fork, forks)
        add_exits(&reading, fork, twins);
    free(forks.at);
    cst_table_free_all(&reading.facts);
    cst_table_free(&reading.beyond);
}

void cst_read_both_builds(struct cst_line_exits *exits, const struct cst_outline *const outlines[2])
{
    struct cst_table lines[2] = { 0 };

    /* With other options, lines have other instructions, or the same by chance. */
    if (outlines[0]->options != outlines[1]->options ||
        cst_table_get(&exits->read, (uintptr_t)outlines[0], 0) ||
        cst_table_get(&exits->read, (uintptr_t)outlines[1], 0))
        return;
    cst_align(&exits->alignment, outlines);
    for (unsigned run = 0; run < 2; run++) {
        CST_EACH (line, outlines[run]->lines) {
            uint64_t hash = hash_of_line(exits, run, line->line);

            if (hash)
                cst_table_put(&lines[run], hash, line->opcodes, exits);
        }
    }
    read_exits(exits, outlines[0], 0, &lines[1]);
    read_exits(exits, outlines[1], 1, &lines[0]);
    cst_table_free(&lines[0]);
    cst_table_free(&lines[1]);
}

struct cst_line_exit *cst_exit_of(struct cst_line_exits *exits, const struct cst_walk *walk,
                                  unsigned run, uint32_t index)
{
    struct cst_line_exit **exit = CST_SLOT(exits->by_step[run], index);

    if (!*exit) {
        const struct cst_diff_step *step = cst_step_of(walk, index);
        const struct cst_outline *outline = cst_outline_of(walk, step);

        read_exits(exits, outline, run, &(struct cst_table){ 0 });
        *exit = cst_table_get(&exits->ways, (uintptr_t)outline, 2 * step->offset + step->taken);
    }
    return *exit;
}

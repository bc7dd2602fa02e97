#include "decode/program/threads.h"

#include "common/search.h"
#include "decode/program/state.h"

static int compare_lives(const void *a, const void *b)
{
    const struct cst_thread *x = *(const struct cst_thread *const *)a;
    const struct cst_thread *y = *(const struct cst_thread *const *)b;

    if (x->tid != y->tid)
        return CST_COMPARE(x->tid, y->tid);
    return x->born != y->born ? CST_COMPARE(x->born, y->born) : CST_COMPARE(x->index, y->index);
}

static int compare_switches(const void *a, const void *b)
{
    const struct cst_switch *x = a, *y = b;

    return x->cpu != y->cpu ? CST_COMPARE(x->cpu, y->cpu) : CST_COMPARE(x->time, y->time);
}

static void *sorted_copy(const void *items, size_t count, size_t size,
                         int (*compare)(const void *, const void *))
{
    void *copy = cst_alloc(count, size);

    if (count)
        qsort(memcpy(copy, items, count * size), count, size, compare);
    return copy;
}

struct cst_lives cst_lives_of(struct cst_program *program, int32_t tid)
{
    size_t count = program->recording->threads.count;

    if (!program->lives)
        program->lives = sorted_copy(program->recording->threads.at, count, sizeof *program->lives,
                                     compare_lives);

    size_t first = CST_COUNT_LEADING(count, i, program->lives[i]->tid < tid);
    size_t end = CST_COUNT_LEADING(count, i, program->lives[i]->tid <= tid);

    return (struct cst_lives){ program->lives + first, end - first };
}

struct cst_lives cst_lives_during(struct cst_lives lives, struct cst_span when)
{
    if (lives.count < 2)
        return lives;

    size_t first = CST_COUNT_LEADING(lives.count - 1, i, lives.at[i + 1]->born <= when.from);
    size_t last = CST_COUNT_LEADING(lives.count - 1, i, lives.at[i + 1]->born < when.until);

    return (struct cst_lives){ lives.at + first, CST_MAX(first, last) - first + 1 };
}

int32_t cst_tid_on_cpu(struct cst_program *program, int cpu, struct cst_span when)
{
    size_t count = program->recording->switches.count;
    struct cst_switch start = { .time = when.from, .cpu = cpu };

    if (!program->switches)
        program->switches = sorted_copy(program->recording->switches.at, count,
                                        sizeof *program->switches, compare_switches);

    const struct cst_switch *all = program->switches;
    size_t next = CST_COUNT_LEADING(count, i, compare_switches(&all[i], &start) <= 0);

    if (next == 0 || all[next - 1].cpu != cpu)
        return -1;
    if (next < count && all[next].cpu == cpu && all[next].time < when.until)
        return -1;
    return all[next - 1].tid;
}

#include "decode/analysis/diff/diff.h"

enum {
    MOST_WAITING = 1 << 24, /* steps of both runs, at 8 bytes each */
    PAIRS_PER_CHUNK = 256,  /* each round looks at all pairs, so with more it reads more */
};

/* The run with fewer steps waiting is behind. If it is not far behind, both go on. */
static int read_on(struct cst_diff *diff, const size_t waiting[2], struct cst_error *err)
{
    struct cst_side *sides = diff->sides;

    for (size_t chunks = 1 + diff->pairing.list.count / PAIRS_PER_CHUNK; chunks; chunks--)
        for (unsigned run = 0; run < 2; run++)
            if (!sides[run].ended &&
                (sides[!run].ended || waiting[run] <= waiting[!run] + CST_CHUNK_STEPS) &&
                cst_take_chunk(&sides[run], err) < 0)
                return -1;
    return 0;
}

static size_t steps_of(const struct cst_pair *pair)
{
    return cst_steps_ahead(&pair->walks[0]) + cst_steps_ahead(&pair->walks[1]);
}

static void compare_pairs(struct cst_diff *diff, size_t waiting[2])
{
    struct cst_pair *fullest = NULL;

    waiting[0] = waiting[1] = 0;
    cst_pair_new_threads(&diff->pairing);
    CST_EACH (each, diff->pairing.list) {
        struct cst_pair *pair = *each;

        if (pair->walks[0].queue && pair->walks[1].queue)
            cst_compare(&diff->comparison, pair);
        else if (diff->sides[!pair->walks[1].queue].ended)
            pair->state = CST_UNPAIRED;
        for (unsigned run = 0; run < 2; run++) {
            if (!pair->walks[run].queue)
                continue;
            pair->walks[run].queue->is_abandoned = pair->state > CST_APART;
            waiting[run] += cst_trim_queue(pair->walks[run].queue);
        }
        if (!fullest || steps_of(pair) > steps_of(fullest))
            fullest = pair;
    }
    if (fullest && waiting[0] + waiting[1] > MOST_WAITING)
        fullest->state = CST_OUT_OF_STEP;
}

/* ---- Results ---- */

static void add_costs(struct cst_diff *diff, unsigned run)
{
    CST_EACH (cost, diff->costs[run].routines) {
        const struct cst_routine *routine = cost->routine;

        if (!routine)
            continue;

        uint64_t family = routine->function ? cst_family_of(routine->function) : 0;
        struct cst_diff_row *row =
            cst_table_obtain(&diff->rows_by_name, family, routine->entry, sizeof *row);

        if (!row->name)
            CST_APPEND(diff->rows, row);
        if (!row->name || strlen(routine->name) < strlen(row->name))
            row->name = routine->name;
        row->own[run] += cost->self.instructions;
        /* "name.cold" runs inside a call of "name". */
        row->inclusive[run] = CST_MAX(row->inclusive[run], cost->inclusive.instructions);
        row->calls[run] = CST_MAX(row->calls[run], cost->calls);
    }
    diff->totals[run] = cst_flow_totals(diff->sides[run].paths.flow)->total.instructions;
}

static uint64_t change_of(const struct cst_diff_row *row)
{
    return CST_MAX(row->own[0], row->own[1]) - CST_MIN(row->own[0], row->own[1]);
}

static int largest_change_first(const void *a, const void *b)
{
    const struct cst_diff_row *one = *(void *const *)a, *other = *(void *const *)b;
    int order = CST_COMPARE(change_of(other), change_of(one));

    order = order ? order : CST_COMPARE(other->own[1], one->own[1]);
    return order ? order : strcmp(one->name, other->name);
}

static int earliest_first(const void *a, const void *b)
{
    const struct cst_parting *one = *(void *const *)a, *other = *(void *const *)b;
    int order = CST_COMPARE(one->order, other->order);

    order = order ? order : CST_COMPARE(one->ways[0].instructions, other->ways[0].instructions);
    return order ? order : CST_COMPARE(one->ways[1].instructions, other->ways[1].instructions);
}

struct cst_diff *cst_diff_runs(struct cst_flow *const flows[2],
                               const struct cst_selection *selection, bool in_parallel,
                               struct cst_error *err)
{
    struct cst_diff *diff = cst_alloc(1, sizeof *diff);
    size_t waiting[2] = { 0 };

    for (unsigned run = 0; run < 2; run++) {
        cst_side_start(&diff->sides[run], flows[run], selection, run);
        cst_costs_start(&diff->costs[run], diff->sides[run].paths.stacks);
    }
    cst_pairing_start(&diff->pairing, diff->sides, selection);
    cst_side_begin(&diff->sides[0], in_parallel);
    cst_side_begin(&diff->sides[1], in_parallel);
    while (!diff->sides[0].ended || !diff->sides[1].ended) {
        if (read_on(diff, waiting, err) < 0) {
            cst_diff_free(diff);
            return NULL;
        }
        for (unsigned run = 0; run < 2; run++)
            pthread_mutex_lock(&diff->sides[run].paths.steps.growth);
        compare_pairs(diff, waiting);
        for (unsigned run = 0; run < 2; run++)
            pthread_mutex_unlock(&diff->sides[run].paths.steps.growth);
    }
    add_costs(diff, 0);
    add_costs(diff, 1);
    CST_SORT(diff->rows, largest_change_first);
    CST_SORT(diff->comparison.partings, earliest_first);
    return diff;
}

void cst_diff_free(struct cst_diff *diff)
{
    if (!diff)
        return;
    cst_comparison_free(&diff->comparison);
    cst_pairing_free(&diff->pairing);
    for (unsigned run = 0; run < 2; run++) {
        cst_side_free(&diff->sides[run]);
        cst_costs_free(&diff->costs[run]);
    }
    cst_table_free_all(&diff->rows_by_name);
    free(diff->rows.at);
    free(diff);
}

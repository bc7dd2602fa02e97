#include "decode/analysis/diff/diff.h"

#include <pthread.h>

enum {
    ROUND = 1 << 19,        /* steps that a run reads between two comparisons */
    MOST_WAITING = 1 << 24, /* steps of both runs, at 8 bytes each */
};

struct reading {
    struct cst_paths *paths;
    int result;
    struct cst_error err;
};

static void *read_round(void *context)
{
    struct reading *reading = context;

    reading->result = cst_read_paths(reading->paths, ROUND, &reading->err);
    return NULL;
}

/* The run with fewer steps waiting is behind. If it is not far behind, both go on. */
static int read_on(struct cst_diff *diff, const size_t waiting[2], bool in_parallel,
                   struct cst_error *err)
{
    struct reading readings[] = { { .paths = &diff->paths[0] }, { .paths = &diff->paths[1] } };
    bool due[2];
    pthread_t thread;

    for (unsigned run = 0; run < 2; run++)
        due[run] = !diff->paths[run].ended &&
                   (diff->paths[!run].ended || waiting[run] <= waiting[!run] + ROUND);
    in_parallel &= due[0] && due[1];
    in_parallel = in_parallel && !pthread_create(&thread, NULL, read_round, &readings[1]);
    if (due[0])
        read_round(&readings[0]);
    if (in_parallel)
        pthread_join(thread, NULL);
    else if (due[1])
        read_round(&readings[1]);
    for (unsigned run = 0; run < 2; run++)
        if (readings[run].result < 0)
            return cst_fail(err, "%s", readings[run].err.message);
    return 0;
}

/* Moving the steps that wait is paid for by those that were taken. Returns how many wait. */
static size_t drop_taken(struct cst_path *path)
{
    size_t left = path->is_abandoned ? 0 : path->steps.count - path->head;

    if (!left && path->steps.capacity > 4 * ROUND) {
        free(path->steps.at);
        memset(&path->steps, 0, sizeof path->steps);
    }
    if (path->head >= left) {
        if (left)
            memmove(path->steps.at, path->steps.at + path->head, left * sizeof *path->steps.at);
        path->steps.count = left;
        path->head = 0;
    }
    return left;
}

static size_t steps_of(const struct cst_pair *pair)
{
    return cst_steps_ahead(&pair->walks[0]) + cst_steps_ahead(&pair->walks[1]);
}

static void compare_pairs(struct cst_diff *diff, size_t waiting[2])
{
    struct cst_pair *fullest = NULL;

    waiting[0] = waiting[1] = 0;
    cst_pair_new_paths(&diff->pairing);
    CST_EACH (each, diff->pairing.list) {
        struct cst_pair *pair = *each;

        if (pair->walks[0].path && pair->walks[1].path)
            cst_compare(&diff->comparison, pair);
        else if (diff->paths[!pair->walks[1].path].ended)
            pair->state = CST_UNPAIRED;
        for (unsigned run = 0; run < 2; run++) {
            if (!pair->walks[run].path)
                continue;
            pair->walks[run].path->is_abandoned = pair->state > CST_APART;
            waiting[run] += drop_taken(pair->walks[run].path);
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
    diff->totals[run] = cst_flow_totals(diff->paths[run].flow)->total.instructions;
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
        cst_paths_start(&diff->paths[run], flows[run], selection, run);
        cst_costs_start(&diff->costs[run], diff->paths[run].stacks);
        cst_flow_shorten(flows[run]);
    }
    cst_pairing_start(&diff->pairing, diff->paths, selection);
    while (!diff->paths[0].ended || !diff->paths[1].ended) {
        if (read_on(diff, waiting, in_parallel, err) < 0) {
            /* Their workers must not outlive the paths. */
            cst_engine_stop((struct cst_engine *)cst_flow_engine(flows[0]));
            cst_engine_stop((struct cst_engine *)cst_flow_engine(flows[1]));
            cst_diff_free(diff);
            return NULL;
        }
        cst_lock_paths(&diff->paths[0], true);
        cst_lock_paths(&diff->paths[1], true);
        compare_pairs(diff, waiting);
        cst_lock_paths(&diff->paths[1], false);
        cst_lock_paths(&diff->paths[0], false);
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
        cst_paths_free(&diff->paths[run]);
        cst_costs_free(&diff->costs[run]);
    }
    cst_table_free_all(&diff->rows_by_name);
    free(diff->rows.at);
    free(diff);
}

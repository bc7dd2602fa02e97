#include "decode/analysis/latency/row.h"

enum {
    SLOWEST = 10,
    SAMPLE = 64,
};

struct cst_latency_row *cst_latency_row_new(const char *name)
{
    struct cst_latency_row *row = cst_alloc(1, sizeof *row);

    row->name = name;
    row->instructions = row->time = row->cycles = cst_empty_distribution();
    return row;
}

static void insert(cst_ranking *ranking, size_t limit, const struct cst_measured_call *call,
                   struct cst_rank rank)
{
    struct cst_measured_call copy = *call;

    if (ranking->count == limit)
        free(ranking->at[--ranking->count].parts.at);
    copy.rank = rank;
    copy.parts.capacity = copy.parts.count;
    copy.parts.at = copy.parts.count
                        ? memcpy(cst_resize(NULL, copy.parts.count, sizeof *copy.parts.at),
                                 call->parts.at, copy.parts.count * sizeof *copy.parts.at)
                        : NULL;
    /* Most functions are called a few times, and there may be very many. */
    if (ranking->count == ranking->capacity)
        ranking->at = cst_resize(ranking->at, ++ranking->capacity, sizeof copy);

    size_t at = ranking->count++;

    for (; at && cst_rank_is_below(ranking->at[at - 1].rank, rank); at--)
        ranking->at[at] = ranking->at[at - 1];
    ranking->at[at] = copy;
}

/* Returns the least rank that it takes from now on. */
static struct cst_rank offer(cst_ranking *ranking, size_t limit,
                             const struct cst_measured_call *call, uint64_t value)
{
    struct cst_rank rank = { value, call->cost.instructions };

    if (ranking->count < limit || cst_rank_is_below(ranking->at[limit - 1].rank, rank))
        insert(ranking, limit, call, rank);
    if (ranking->count < limit)
        return (struct cst_rank){ 0 };
    rank = ranking->at[limit - 1].rank;
    rank.instructions++;
    return rank;
}

void cst_latency_row_rank(struct cst_latency_row *row, const struct cst_measured_call *call,
                          bool has_parts)
{
    row->to_rank = offer(&row->slowest, SLOWEST, call, call->cost.instructions).instructions;
    if (call->duration.estimate != CST_NO_TIME)
        row->to_rank_by_time = offer(&row->slowest_time, SLOWEST, call, call->duration.estimate);
    row->with_parts += has_parts;
    if (has_parts)
        row->to_sample = offer(&row->sample, SAMPLE, call,
                               cst_lot_of(call->number ? call->number : row->with_parts))
                             .value;
}

/* The nearest to the median in instructions, and among those in time. */
static const struct cst_measured_call *find_typical(const struct cst_latency_row *row)
{
    uint64_t instructions = cst_percentile(&row->instructions, 50);
    uint64_t time = cst_percentile(&row->time, 50);
    const struct cst_measured_call *best = row->sample.at;

    CST_EACH (call, row->sample) {
        int order = CST_COMPARE(cst_distance(call->cost.instructions, instructions),
                                cst_distance(best->cost.instructions, instructions));

        if (order < 0 || (!order && cst_distance(call->duration.estimate, time) <
                                        cst_distance(best->duration.estimate, time)))
            best = call;
    }
    return best;
}

static void explain(struct cst_latency_row *row, const struct cst_measured_call *typical)
{
    double pace = typical->cost.instructions && typical->duration.estimate != CST_NO_TIME
                      ? (double)typical->duration.estimate / (double)typical->cost.instructions
                      : 1;

    CST_EACH (call, row->slowest)
        cst_keep_excess(&call->parts, &typical->parts,
                        (struct cst_yardstick){ false, pace, call->cost.instructions,
                                                typical->cost.instructions });
    CST_EACH (call, row->slowest_time)
        cst_keep_excess(&call->parts, &typical->parts,
                        (struct cst_yardstick){ true, pace, call->duration.estimate,
                                                typical->duration.estimate });
}

void cst_latency_row_finish(struct cst_latency_row *row)
{
    cst_distribution_finish(&row->instructions);
    cst_distribution_finish(&row->cycles);
    cst_distribution_finish(&row->time);

    const struct cst_distribution *measure =
        row->instructions.max ? &row->instructions : &row->time;

    row->spread = measure->max - cst_percentile(measure, 50);
    if (!row->sample.count)
        return;

    const struct cst_measured_call *typical = find_typical(row);

    row->typical = typical->number;
    explain(row, typical);
}

static void free_ranking(cst_ranking *ranking)
{
    CST_EACH (call, *ranking)
        free(call->parts.at);
    free(ranking->at);
}

void cst_latency_row_free(struct cst_latency_row *row)
{
    cst_distribution_free(&row->instructions);
    cst_distribution_free(&row->cycles);
    cst_distribution_free(&row->time);
    free_ranking(&row->slowest);
    free_ranking(&row->slowest_time);
    free_ranking(&row->sample);
    free(row);
}

#include "decode/analysis/latency/distribution.h"

enum {
    EVEN_BARS = 8,
    PROBE_STEP = 77, /* odd, and long enough to leave a crowd of neighbours soon */
};

/* All empty distributions share it, so it is never written to. */
static struct cst_bucket no_bucket;

struct cst_distribution cst_empty_distribution(void)
{
    return (struct cst_distribution){ .buckets = &no_bucket };
}

void cst_distribution_free(struct cst_distribution *distribution)
{
    if (distribution->buckets != &no_bucket)
        free(distribution->buckets);
}

/* The bucket of `value`, or the free one where it would go. */
static struct cst_bucket *probe(const struct cst_distribution *distribution, uint64_t value,
                                unsigned bits)
{
    struct cst_bucket *buckets = distribution->buckets;
    size_t i = (size_t)(cst_home_of(distribution, value, bits) - buckets);

    while (buckets[i].count && !cst_bucket_holds(&buckets[i], value, bits))
        i = (i + PROBE_STEP) & distribution->mask;
    return &buckets[i];
}

static void grow(struct cst_distribution *distribution, unsigned bits)
{
    struct cst_distribution old = *distribution;

    distribution->mask = 2 * old.mask + 1;
    distribution->buckets = cst_alloc(distribution->mask + 1U, sizeof *old.buckets);
    for (size_t i = 0; i <= old.mask; i++)
        if (old.buckets[i].count)
            *probe(distribution, old.buckets[i].highest, bits) = old.buckets[i];
    cst_distribution_free(&old);
}

void cst_distribution_add_rare(struct cst_distribution *distribution, uint64_t value, unsigned bits)
{
    if (!distribution->used || value < distribution->min)
        distribution->min = value;
    if (2 * distribution->used >= distribution->mask)
        grow(distribution, bits);

    struct cst_bucket *home = cst_home_of(distribution, value, bits);
    struct cst_bucket *bucket = probe(distribution, value, bits);
    struct cst_bucket added = { CST_MAX(bucket->highest, value), bucket->count + 1 };

    distribution->used += !bucket->count;
    /* The commoner of two gets the place that is found at once. */
    if (added.count > home->count) {
        *bucket = *home;
        bucket = home;
    }
    *bucket = added;
}

static int lowest_first(const void *a, const void *b)
{
    return CST_COMPARE(((const struct cst_bucket *)a)->highest,
                       ((const struct cst_bucket *)b)->highest);
}

void cst_distribution_finish(struct cst_distribution *distribution)
{
    size_t count = 0;

    for (size_t i = 0; i <= distribution->mask; i++) {
        struct cst_bucket bucket = distribution->buckets[i];

        distribution->count += bucket.count;
        distribution->max = CST_MAX(distribution->max, bucket.highest);
        if (bucket.count)
            distribution->buckets[count++] = bucket;
    }
    if (count)
        qsort(distribution->buckets, count, sizeof *distribution->buckets, lowest_first);
}

uint64_t cst_percentile(const struct cst_distribution *distribution, unsigned percent)
{
    uint64_t rank = (distribution->count * percent + 99) / 100, passed = 0;

    for (size_t i = 0; i < distribution->used; i++) {
        passed += distribution->buckets[i].count;
        if (passed >= rank)
            return distribution->buckets[i].highest;
    }
    return 0;
}

static struct cst_bar bar_of(const struct cst_distribution *distribution, uint64_t value)
{
    uint64_t min = distribution->min, max = distribution->max;
    uint64_t width = (max - min) / EVEN_BARS + 1, from = value - (value - min) % width;

    if (max / EVEN_BARS > min) {
        from = value ? 1ULL << cst_bits_beyond(value, 1) : 0;
        width = CST_MAX(from, 1);
    }
    return (struct cst_bar){ CST_MAX(from, min), from + CST_MIN(width - 1, max - from), 0 };
}

void cst_draw_histogram(const struct cst_distribution *distribution,
                        struct cst_histogram *histogram)
{
    histogram->count = 0;
    for (size_t i = 0; i < distribution->used; i++) {
        const struct cst_bucket *bucket = &distribution->buckets[i];

        if (!histogram->count || bucket->highest > histogram->at[histogram->count - 1].to)
            histogram->at[histogram->count++] = bar_of(distribution, bucket->highest);
        histogram->at[histogram->count - 1].count += bucket->count;
    }
}

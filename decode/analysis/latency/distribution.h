/* How often each value came, in memory that does not grow with their number. */
#ifndef CST_ANALYSIS_LATENCY_DISTRIBUTION_H
#define CST_ANALYSIS_LATENCY_DISTRIBUTION_H

#include <stdbool.h>
#include <stdint.h>

#include "common/memory.h"

/* The values that agree in their leading bits. */
struct cst_bucket {
    uint64_t highest, count;
};

struct cst_distribution {
    struct cst_bucket *buckets; /* a hash table; sorted, by cst_distribution_finish */
    uint32_t used, mask;        /* it has room for `mask` + 1 */
    uint64_t min;
    uint64_t count, max; /* set by cst_distribution_finish */
};

struct cst_distribution cst_empty_distribution(void);
void cst_distribution_free(struct cst_distribution *distribution);

static inline unsigned cst_bits_beyond(uint64_t value, unsigned bits)
{
    return 63 ^ (unsigned)__builtin_clzll(value >> (bits - 1) | 1);
}

/* Where the search for its bucket begins. Like values are neighbours, and share a cache line. */
static inline struct cst_bucket *cst_home_of(const struct cst_distribution *distribution,
                                             uint64_t value, unsigned bits)
{
    unsigned dropped = cst_bits_beyond(value, bits);

    return &distribution
                ->buckets[((value >> dropped) + (dropped << (bits - 1))) & distribution->mask];
}

static inline bool cst_bucket_holds(const struct cst_bucket *bucket, uint64_t value, unsigned bits)
{
    return !((bucket->highest ^ value) >> cst_bits_beyond(value, bits)) && bucket->count;
}

/* For a value whose bucket is not at home, or that changes more than a count. */
void cst_distribution_add_rare(struct cst_distribution *distribution, uint64_t value,
                               unsigned bits);

/* Values are told apart by so many leading `bits`, which must be the same in every call. */
static inline void cst_distribution_add(struct cst_distribution *distribution, uint64_t value,
                                        unsigned bits)
{
    struct cst_bucket *home = cst_home_of(distribution, value, bits);

    if (cst_bucket_holds(home, value, bits) && value <= home->highest && value >= distribution->min)
        home->count++;
    else
        cst_distribution_add_rare(distribution, value, bits);
}

/* The same, and quicker where most values have no more than `bits` in all. */
static inline void cst_distribution_add_small(struct cst_distribution *distribution, uint64_t value,
                                              unsigned bits)
{
    struct cst_bucket *home = &distribution->buckets[value & distribution->mask];

    if (home->highest == value && home->count)
        home->count++;
    else
        cst_distribution_add_rare(distribution, value, bits);
}

/* No value can be added after this, and the two below need it. */
void cst_distribution_finish(struct cst_distribution *distribution);

/* A value that came, and that at least so many percent of them do not exceed; 0 if none came. */
uint64_t cst_percentile(const struct cst_distribution *distribution, unsigned percent);

/* `from` and `to` are inclusive. */
struct cst_bar {
    uint64_t from, to, count;
};

/* The bars that are not empty, in order: of equal widths, or of doubling ones for a wide spread. */
struct cst_histogram {
    size_t count;
    struct cst_bar at[65];
};

void cst_draw_histogram(const struct cst_distribution *distribution,
                        struct cst_histogram *histogram);

#endif

/* Sorted arrays: their order, and the search for a place in one, which bsearch cannot give. */
#ifndef CST_COMMON_SEARCH_H
#define CST_COMMON_SEARCH_H

#include <stddef.h>

#include "common/memory.h"

/* For qsort and bsearch, of uint64_t. */
static inline int cst_compare_numbers(const void *a, const void *b)
{
    return CST_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/*
 * How many of `count` items satisfy `holds`, an expression in the index `i` that is true for a
 * leading run of them and false for the rest.
 */
#define CST_COUNT_LEADING(count, i, holds)                                                         \
    __extension__({                                                                                \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            size_t i = low_ + (high_ - low_) / 2; /* NOLINT(bugprone-macro-parentheses) */         \
            if (holds)                                                                             \
                low_ = (i) + 1;                                                                    \
            else                                                                                   \
                high_ = (i);                                                                       \
        }                                                                                          \
        low_;                                                                                      \
    })

#endif

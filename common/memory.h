/* Allocation that does not return NULL (it ends the program), and growable lists. */
#ifndef CST_COMMON_MEMORY_H
#define CST_COMMON_MEMORY_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

#define CST_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CST_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CST_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CST_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define CST_NEVER_NULL __attribute__((returns_nonnull))

static inline uint64_t cst_distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Ends the program. The library has one of its own. */
_Noreturn void cst_out_of_memory(void);

/* Zeroed. The caller frees the results of these four. */
void *cst_alloc(size_t count, size_t size) CST_NEVER_NULL;
void *cst_resize(void *memory, size_t count, size_t size) CST_NEVER_NULL;
char *cst_copy(const char *text) CST_NEVER_NULL;
char *cst_format(const char *format, ...) CST_PRINTF(1) CST_NEVER_NULL;

/* A list is empty when zeroed, and is released with free(list.at). Growth moves its items. */
#define CST_LIST(type)                                                                             \
    struct {                                                                                       \
        __typeof__(type) *at;                                                                      \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `total` items in all. New room is zeroed. */
#define CST_RESERVE(list, total)                                                                   \
    ((list).at = cst_reserve((list).at, &(list).capacity, (total), sizeof *(list).at))

/* Appends a value, which must not refer to the list itself. */
#define CST_APPEND(list, ...)                                                                      \
    (CST_RESERVE(list, (list).count + 1), (list).at[(list).count++] = (__VA_ARGS__))

/* Item i of a list that is indexed by a dense ID: the list grows, with zeros, to hold it. */
#define CST_SLOT(list, i)                                                                          \
    ((i) < (list).count                                                                            \
         ? &(list).at[i]                                                                           \
         : (CST_RESERVE(list, (size_t)(i) + 1), (list).count = (size_t)(i) + 1, &(list).at[i]))

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared. */
#define CST_EACH(item, list)                                                                       \
    for (__typeof__(*(list).at) *item = (list).at; item && item < (list).at + (list).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Appends so many `items`, which must not lie in the list itself. */
#define CST_EXTEND(list, items, added)                                                             \
    (memcpy(CST_RESERVE(list, (list).count + (added)) + (list).count, items,                       \
            (added) * sizeof *(list).at),                                                          \
     (list).count += (added))

/* Takes so many items off the front of a list, unless it is empty. */
#define CST_DROP_FIRST(list, dropped)                                                              \
    ((list).count ? memmove((list).at, (list).at + (dropped),                                      \
                            ((list).count -= (dropped)) * sizeof *(list).at)                       \
                  : NULL)

#define CST_SORT(list, compare)                                                                    \
    ((list).count ? qsort((list).at, (list).count, sizeof *(list).at, compare) : (void)0)

void *cst_grow(void *items, size_t *capacity, size_t total, size_t size) CST_NEVER_NULL;

static inline void *cst_reserve(void *items, size_t *capacity, size_t total, size_t size)
{
    return items && total <= *capacity ? items : cst_grow(items, capacity, total, size);
}

#endif

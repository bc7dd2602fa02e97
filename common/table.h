/* A hash table from a pair of numbers to a pointer. Empty when zeroed. */
#ifndef CST_COMMON_TABLE_H
#define CST_COMMON_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct cst_table_entry {
    uint64_t a, b;
    void *value; /* NULL in a free entry */
};

struct cst_table {
    struct cst_table_entry *at;
    size_t used, count; /* CST_EACH visits all `count` entries, free ones too */
};

/* The entry that holds the key, or the free one where it would go. The table is not empty. */
static inline struct cst_table_entry *cst_table_probe(const struct cst_table *table, uint64_t a,
                                                      uint64_t b)
{
    uint64_t hash = (a + b * 0xc2b2ae3d27d4eb4fULL) * 0x9e3779b97f4a7c15ULL;

    for (size_t i = (size_t)(hash >> 32);; i++) {
        struct cst_table_entry *entry = &table->at[i & (table->count - 1)];

        if ((entry->a == a && entry->b == b) || !entry->value)
            return entry;
    }
}

/* NULL if the key is absent. */
static inline void *cst_table_get(const struct cst_table *table, uint64_t a, uint64_t b)
{
    return table->count ? cst_table_probe(table, a, b)->value : NULL;
}

/* Adds or replaces. `value` is not NULL. */
void cst_table_put(struct cst_table *table, uint64_t a, uint64_t b, void *value);

/* The value at the key; if there is none, `size` zeroed bytes that cst_table_free_all frees. */
void *cst_table_obtain(struct cst_table *table, uint64_t a, uint64_t b, size_t size);

/* Both leave the table empty. The second also frees each value. */
void cst_table_free(struct cst_table *table);
void cst_table_free_all(struct cst_table *table);

/* For keying a table by text: use (hash, n), and step n past entries whose text differs. */
uint64_t cst_hash_text(const char *text);

#endif

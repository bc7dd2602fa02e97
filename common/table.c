#include "common/table.h"

#include "common/memory.h"

static void grow(struct cst_table *table)
{
    struct cst_table old = *table;

    table->count = old.count ? 2 * old.count : 16;
    table->at = cst_alloc(table->count, sizeof *table->at);
    CST_EACH (entry, old)
        if (entry->value)
            *cst_table_probe(table, entry->a, entry->b) = *entry;
    free(old.at);
}

void cst_table_put(struct cst_table *table, uint64_t a, uint64_t b, void *value)
{
    if (2 * table->used >= table->count)
        grow(table);

    struct cst_table_entry *entry = cst_table_probe(table, a, b);

    table->used += !entry->value;
    *entry = (struct cst_table_entry){ a, b, value };
}

void *cst_table_obtain(struct cst_table *table, uint64_t a, uint64_t b, size_t size)
{
    void *value = cst_table_get(table, a, b);

    if (!value) {
        value = cst_alloc(1, size);
        cst_table_put(table, a, b, value);
    }
    return value;
}

void cst_table_free(struct cst_table *table)
{
    free(table->at);
    *table = (struct cst_table){ 0 };
}

void cst_table_free_all(struct cst_table *table)
{
    CST_EACH (entry, *table)
        free(entry->value);
    cst_table_free(table);
}

uint64_t cst_hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325ULL;

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3ULL;
    return hash;
}

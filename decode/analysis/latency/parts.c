#include "decode/analysis/latency/parts.h"

enum {
    SMALLEST_SHARE = 100, /* a hundredth of the call */
    MOST_PARTS = 8,
};

const char cst_off_the_cpu[] = "off the CPU";

void cst_ledger_add(struct cst_ledger *ledger, size_t account, struct cst_part part)
{
    struct cst_part *sum = cst_ledger_obtain(ledger, account, part.name, part.kind, part.caller);

    sum->count += part.count;
    sum->instructions += part.instructions;
    sum->time += part.time;
}

void cst_ledger_close(struct cst_ledger *ledger, size_t account)
{
    while (ledger->parts.count > account) {
        const struct cst_part *part = &ledger->parts.at[--ledger->parts.count];

        *(size_t *)cst_table_get(&ledger->latest, (uintptr_t)part->name, part->kind) =
            part->earlier;
    }
}

void cst_ledger_free(struct cst_ledger *ledger)
{
    free(ledger->parts.at);
    cst_table_free_all(&ledger->latest);
}

static int greatest_first(const void *a, const void *b)
{
    const struct cst_part *one = a, *other = b;
    int order = CST_COMPARE(other->weight, one->weight);

    if (!order)
        order = strcmp(one->name, other->name);
    return order ? order : CST_COMPARE(one->kind, other->kind);
}

static void subtract(cst_parts *parts, const cst_parts *usual)
{
    struct cst_table by_name = { 0 };

    CST_EACH (part, *usual)
        cst_table_put(&by_name, (uintptr_t)part->name, part->kind, part);
    CST_EACH (part, *parts) {
        const struct cst_part *same = cst_table_get(&by_name, (uintptr_t)part->name, part->kind);

        if (same) {
            part->count -= CST_MIN(part->count, same->count);
            part->instructions -= CST_MIN(part->instructions, same->instructions);
            part->time -= CST_MIN(part->time, same->time);
        }
    }
    cst_table_free(&by_name);
}

/*
 * Functions have no measured time. Their instructions get the usual pace, or a quicker one if the
 * rest of the `excess` is too little for that. Returns what is left of it then.
 */
static uint64_t share_out_time(cst_parts *parts, double pace, uint64_t excess)
{
    uint64_t instructions = 0;

    CST_EACH (part, *parts) {
        excess -= CST_MIN(excess, part->time);
        instructions += part->kind == CST_PART_FUNCTION ? part->instructions : 0;
    }
    if (pace * (double)instructions > (double)excess)
        pace = (double)excess / (double)instructions;
    CST_EACH (part, *parts) {
        if (part->kind != CST_PART_FUNCTION)
            continue;
        part->time = (uint64_t)(pace * (double)part->instructions);
        excess -= CST_MIN(excess, part->time);
    }
    return excess;
}

void cst_keep_excess(cst_parts *parts, const cst_parts *usual, struct cst_yardstick yardstick)
{
    uint64_t excess = yardstick.whole - CST_MIN(yardstick.whole, yardstick.usual);
    uint64_t trifle = yardstick.whole / SMALLEST_SHARE;
    struct cst_part other = { .kind = CST_PART_OTHER, .name = "smaller parts" };
    struct cst_part unexplained = { .kind = CST_PART_UNEXPLAINED, .name = "unexplained" };
    size_t kept = 0;

    subtract(parts, usual);
    if (yardstick.by_time)
        unexplained.weight = unexplained.time = share_out_time(parts, yardstick.pace, excess);
    CST_EACH (part, *parts)
        part->weight = yardstick.by_time ? part->time : part->instructions;
    CST_SORT(*parts, greatest_first);
    CST_EACH (part, *parts) {
        if (part->weight > trifle && kept < MOST_PARTS)
            parts->at[kept++] = *part;
        else
            other.weight += part->weight;
    }
    parts->count = kept;
    *(yardstick.by_time ? &other.time : &other.instructions) = other.weight;
    if (other.weight > trifle)
        CST_APPEND(*parts, other);
    if (unexplained.weight > trifle)
        CST_APPEND(*parts, unexplained);
    CST_SORT(*parts, greatest_first);
}

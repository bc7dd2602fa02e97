#include "decode/export/html/recent_calls.h"

struct cst_recent_item *cst_add_recent(struct cst_recent_calls *recent,
                                       const struct cst_call_span *span)
{
    uint64_t *newest = CST_SLOT(recent->newest, span->track->index);
    struct cst_recent_item *item =
        CST_RESERVE(recent->items, recent->items.count + 1) + recent->items.count;

    item->routine = span->routine;
    item->start = span->start;
    item->end = span->end;
    item->position = span->position;
    item->instructions = span->instructions;
    item->callees = span->callees;
    item->serial = recent->seen;
    item->previous = *newest;
    item->count = span->routine ? 1 : span->listed_count;
    item->track = (uint32_t)span->track->index;
    item->wanted = false;
    *newest = recent->dropped + ++recent->items.count;
    recent->seen += item->count;
    if (span->listed_count)
        CST_EXTEND(recent->listed, span->listed, span->listed_count);
    return item;
}

/* The one before `item` on its track, if that began no earlier than `position`; else NULL. */
static struct cst_recent_item *previous_from(const struct cst_recent_calls *recent,
                                             const struct cst_recent_item *item, uint64_t position)
{
    if (item->previous <= recent->dropped)
        return NULL;

    struct cst_recent_item *previous = &recent->items.at[item->previous - recent->dropped - 1];

    return previous->position >= position ? previous : NULL;
}

void cst_want_inside_newest(struct cst_recent_calls *recent, size_t most)
{
    struct cst_recent_item *newest = &recent->items.at[recent->items.count - 1], *item = newest;
    size_t count = 0;

    while (count <= most && (item = previous_from(recent, item, newest->position)))
        count += item->count;
    for (item = newest; count <= most && (item = previous_from(recent, item, newest->position));)
        item->wanted = true;
}

void cst_drop_recent(struct cst_recent_calls *recent, size_t items, size_t listed)
{
    CST_DROP_FIRST(recent->items, items);
    CST_DROP_FIRST(recent->listed, listed);
    recent->dropped += items;
}

void cst_recent_calls_free(struct cst_recent_calls *recent)
{
    free(recent->items.at);
    free(recent->listed.at);
    free(recent->newest.at);
}

#include "decode/engine/outbox.h"

void cst_outbox_start(struct cst_outbox *box)
{
    *box = (struct cst_outbox){ 0 };
    CST_APPEND(box->headings, (struct cst_heading){ .context = { .tid = -1, .level = -1 } });
}

void cst_outbox_free(struct cst_outbox *box)
{
    free(box->events.at);
    free(box->headings.at);
}

uint64_t cst_outbox_order(struct cst_outbox *box)
{
    while (box->heading + 1 < box->headings.count &&
           box->headings.at[box->heading + 1].at <= box->delivered)
        box->heading++;
    return box->headings.at[box->heading].order;
}

size_t cst_outbox_compact(struct cst_outbox *box)
{
    size_t gone = box->delivered;

    if (!gone)
        return 0;
    cst_outbox_order(box);
    box->headings.count -= box->heading;
    memmove(box->headings.at, box->headings.at + box->heading,
            box->headings.count * sizeof *box->headings.at);
    CST_EACH (heading, box->headings)
        heading->at -= CST_MIN(heading->at, gone);
    box->events.count -= gone;
    memmove(box->events.at, box->events.at + gone, box->events.count * sizeof *box->events.at);
    box->certain -= gone;
    box->delivered = box->heading = 0;
    return gone;
}

void cst_outbox_head(struct cst_outbox *box, const struct cst_context *context, uint64_t order)
{
    CST_APPEND(box->headings, (struct cst_heading){ box->events.count, order, *context });
}

static struct cst_event gap_for(const struct cst_event *range, enum cst_gap reason, uint64_t offset)
{
    return (struct cst_event){ .type = CST_EVENT_GAP,
                               .code = (uint8_t)reason,
                               .channel = CST_GAP_HAS_ADDRESS,
                               .address = cst_start_of(range),
                               .mapping = range->load->mapping,
                               .offset = offset };
}

size_t cst_outbox_retract(struct cst_outbox *box, enum cst_gap reason, uint64_t offset)
{
    struct cst_event *events = box->events.at;
    size_t kept = box->certain, gap = SIZE_MAX, heading = box->headings.count;

    while (heading > 0 && box->headings.at[heading - 1].at > box->certain)
        heading--;
    for (size_t i = box->certain; i <= box->events.count; i++) {
        for (; heading < box->headings.count && box->headings.at[heading].at == i; heading++)
            box->headings.at[heading].at = kept;
        if (i == box->events.count)
            break;
        if (events[i].type != CST_EVENT_RANGE) {
            events[kept++] = events[i];
            continue;
        }
        if (gap == SIZE_MAX) {
            gap = kept++;
            events[gap] = gap_for(&events[i], reason, offset);
        }
        events[gap].number++;
    }
    box->events.count = kept;
    return gap;
}

void cst_outbox_scrub(struct cst_outbox *box, const struct cst_image *image, uint64_t offset)
{
    struct cst_event *events = box->events.at;

    for (size_t i = box->delivered; i < box->events.count; i++) {
        if (events[i].type == CST_EVENT_RANGE && events[i].block->mapping->image == image) {
            events[i] = gap_for(&events[i], CST_GAP_WRONG_CODE, offset);
            events[i].number = 1;
        }
    }
}

void cst_outbox_take(struct cst_outbox *box, uint64_t limit, struct cst_batch *batch)
{
    size_t end = box->certain;

    cst_outbox_order(box);
    batch->context = box->headings.at[box->heading].context;
    for (; box->heading + 1 < box->headings.count; box->heading++) {
        const struct cst_heading *next = &box->headings.at[box->heading + 1];

        if (next->at >= end)
            break;
        if (next->order > limit || box->events.at[next->at].type == CST_EVENT_CONTEXT) {
            end = next->at;
            break;
        }
    }
    batch->events = box->events.at + box->delivered;
    batch->count = end - box->delivered;
    box->delivered = end;
}

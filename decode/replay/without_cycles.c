#include "decode/replay/without_cycles.h"

struct part {
    const struct cst_digester *then;
    void *own; /* its part */
};

static void *begin(void *user, unsigned worker)
{
    const struct cst_digester *then = user;
    struct part *part = cst_alloc(1, sizeof *part);

    *part = (struct part){ then, then->begin(then->user, worker) };
    return part;
}

static size_t digest(void *opaque, const struct cst_batch *batch, struct cst_event *events)
{
    const struct part *part = opaque;
    struct cst_batch kept = { batch->source, batch->context, events, 0 };

    for (size_t i = 0; i < batch->count; i++) {
        struct cst_event event = batch->events[i];

        events[kept.count] = event;
        kept.count += event.type != CST_EVENT_CYCLES;
    }
    kept.count = CST_MAX(kept.count, 1U); /* a batch cannot be empty */
    return part->then->digest(part->own, &kept, events);
}

static void end(void *opaque)
{
    const struct part *part = opaque;

    part->then->end(part->own);
}

static void release(void *opaque)
{
    struct part *part = opaque;

    part->then->release(part->own);
    free(part);
}

struct cst_digester cst_without_cycles(struct cst_digester *then)
{
    return (struct cst_digester){
        .user = then, .begin = begin, .digest = digest, .end = end, .release = release
    };
}

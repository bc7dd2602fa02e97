#include "decode/engine/stretch.h"

enum {
    BATCH = 128, /* elements, whose events stay in the first-level cache for a digester */
    LONGEST_HOLD = 1 << 18, /* events with no address among them, before they are let go */
    FEWEST_EVENTS = 4096,   /* before a pause */
    SPARE_EVENTS = 3 * BATCH * CST_MOST_ATOMS, /* for those after which it is found to be due */
};

/* One run of a follower over a worker's elements. */
struct run {
    struct cst_worker *worker;
    struct cst_stretch *stretch;
    struct cst_follower follower;
    const struct cst_digester *digester; /* NULL for none */
    const struct cst_origin_mark *mark;
    size_t at, end; /* the elements yet to be followed */
};

/* After such an element, nothing can contradict the events so far. */
static bool confirms(const struct cst_element *element)
{
    enum {
        KINDS = 1 << CST_ELEMENT_ADDRESS | 1 << CST_ELEMENT_EXCEPTION | 1 << CST_ELEMENT_TRACE_ON |
                1 << CST_ELEMENT_LOST | 1 << CST_ELEMENT_BEGIN | 1 << CST_ELEMENT_END |
                1 << CST_ELEMENT_SOFTWARE
    };

    return KINDS >> element->kind & 1;
}

/* The last place up to `end` where nothing is held back. An idle source's last time is not. */
static size_t last_release(const struct cst_element *elements, size_t end)
{
    size_t at = end;

    for (size_t held = 0; at && !confirms(&elements[at - 1]); at--)
        if ((held += 1U + elements[at - 1].atoms) > LONGEST_HOLD)
            return end;
    while (at && at < end && elements[at].kind == CST_ELEMENT_TIME && !elements[at].atoms)
        at++;
    return at;
}

static size_t next_release(const struct run *run)
{
    const struct cst_element *elements = run->worker->elements.at;
    size_t at = CST_MIN(run->at + BATCH, run->end);

    for (size_t held = 0; at < run->end && !confirms(&elements[at - 1]) && held <= LONGEST_HOLD;
         at++)
        held += 1U + elements[at].atoms;
    return at;
}

static struct cst_ahead ahead_of(const struct run *run)
{
    const cst_elements *elements = &run->worker->elements;

    return (struct cst_ahead){ elements->at + run->at, elements->at + elements->count, run->at };
}

static void follow_to(struct run *run, size_t end)
{
    struct cst_follower *follower = &run->follower;
    struct cst_ahead ahead;

    while (run->at < end) {
        while (run->mark->end <= run->at)
            run->mark++;
        if (follower->merging && follower->queue.origin != run->mark->origin) {
            follower->queue.origin = run->mark->origin;
            cst_event_queue_begin_group(&follower->queue, &follower->announced, follower->order);
        }

        size_t count = CST_MIN(end, run->mark->end) - run->at;

        ahead = ahead_of(run);
        cst_follow(follower, &ahead, count);
        run->at += count;
    }
    ahead = ahead_of(run);
    cst_follower_release(follower, &ahead);
}

/* Shortens the events from number `from` on, which lies in group number `group`. */
static void digest(struct run *run, size_t from, size_t group)
{
    struct cst_event_queue *queue = &run->follower.queue;
    size_t kept = from, room = run->follower.folded;

    /* A digester may have to unfold every path. */
    if (room) {
        CST_RESERVE(queue->events, queue->events.count + room);
        memmove(queue->events.at + from + room, queue->events.at + from,
                (queue->events.count - from) * sizeof *queue->events.at);
        run->follower.folded = 0;
    }
    for (; group < queue->groups.count; group++) {
        struct cst_event_group *next =
            group + 1 < queue->groups.count ? &queue->groups.at[group + 1] : NULL;
        struct cst_event *events = queue->events.at + (room ? kept : from);
        struct cst_batch batch = { run->stretch->source, queue->groups.at[group].context,
                                   queue->events.at + from + room,
                                   (next ? next->at : queue->events.count) - from };
        size_t count = !batch.count    ? 0
                       : run->digester ? run->digester->digest(run->stretch->part, &batch, events)
                                       : cst_summarize(events, batch.count);

        if (events != queue->events.at + kept)
            memmove(queue->events.at + kept, events, count * sizeof *events);
        kept += count;
        from += batch.count;
        if (next)
            next->at = kept;
        if (next && run->digester && run->worker->shared->digests_by_group)
            run->digester->end(run->stretch->part);
    }
    queue->events.count = queue->certain = kept;
}

/* Summaries are too few to need a pause, and a checkpoint could not tell where one was. */
static void follow(struct run *run, size_t most_events)
{
    const struct cst_event_queue *queue = &run->follower.queue;
    bool summarizes = run->follower.summarizes;

    while (run->at < run->end && (summarizes || queue->events.count < most_events)) {
        size_t at = run->at, from = queue->events.count, group = queue->groups.count - 1;

        follow_to(run, next_release(run));
        if (run->digester || (summarizes && queue->events.count - from > 2 * (run->at - at)))
            digest(run, from, group);
    }
}

static void drop_events(struct cst_workers *workers, struct cst_stretch *stretch)
{
    if (stretch->part)
        workers->digester.release(stretch->part);
    stretch->part = NULL;
    cst_return_events(workers, stretch->queue.events);
    free(stretch->queue.groups.at);
    stretch->queue = (struct cst_event_queue){ 0 };
}

static void move_blocks(cst_blocks *to, cst_blocks *from)
{
    CST_EACH (block, *from)
        CST_APPEND(*to, *block);
    from->count = 0;
}

/* Returns true if attribution would have looked further ahead than it could. */
static bool decode(struct cst_worker *worker, struct cst_stretch *stretch, bool is_lead_in)
{
    struct cst_workers *shared = worker->shared;
    struct cst_source_state *end = cst_source_state_new();
    struct cst_parsed parsed =
        cst_parse_feeds(worker, &stretch->feeds, stretch->start, stretch->looks_far, end);
    size_t most_events = FEWEST_EVENTS + stretch->bytes * shared->events_per_byte;
    struct run run = {
        .worker = worker,
        .stretch = stretch,
        .follower = { .cache = worker->cache,
                      .traits = shared->traits[stretch->source->index],
                      .trust_code = shared->trust_code,
                      .merging = shared->merging,
                      .summarizes = shared->summarizes || is_lead_in,
                      .folds = shared->digester.takes_paths && !is_lead_in },
        .digester = shared->digester.digest && !is_lead_in ? &shared->digester : NULL,
        .mark = worker->marks.at,
        .at = stretch->paused_at,
        .end = last_release(worker->elements.at, parsed.own),
    };
    struct cst_follower *follower = &run.follower;

    drop_events(shared, stretch);
    while (run.mark->end < run.at)
        run.mark++;
    cst_code_cache_use_edition(worker->cache, stretch->edition);
    worker->cache->met_watched = false;
    cst_follower_restore(follower, &(run.at ? stretch->end : stretch->start)->follower);
    follower->queue.events = cst_borrow_events(
        shared, follower->summarizes ? stretch->bytes : most_events + SPARE_EVENTS);
    follower->queue.origin = run.mark->origin;
    cst_event_queue_begin_group(&follower->queue, &follower->announced, follower->order);
    if (run.digester)
        stretch->part = run.digester->begin(run.digester->user, worker->number);
    follow(&run, most_events);
    if (run.digester && run.digester->end)
        run.digester->end(stretch->part);

    bool wants_more = !parsed.saw_all && follower->who.sought &&
                      follower->who.entry_search.reached >= worker->elements.count;

    cst_follower_save(follower, &end->follower);
    cst_elements_add(&end->carried, worker->elements.at + run.end, parsed.own - run.end);
    cst_source_state_release(stretch->end);
    stretch->end = end;
    stretch->queue = follower->queue;
    stretch->paused_at = run.at < run.end ? run.at : 0;
    stretch->syncs = parsed.syncs;
    stretch->met_watched = worker->cache->met_watched;
    stretch->contradicted.count = 0;
    move_blocks(&stretch->contradicted, &worker->cache->contradicted);
    if (!is_lead_in)
        move_blocks(&stretch->entered, &worker->cache->entered);
    return wants_more;
}

static void decode_from(struct cst_worker *worker, struct cst_stretch *stretch,
                        struct cst_source_state *start, uint32_t edition, bool is_lead_in)
{
    cst_source_state_share(start);
    cst_source_state_release(stretch->start);
    stretch->start = start;
    stretch->edition = edition;
    stretch->looks_far = false;
    stretch->paused_at = 0;
    if (decode(worker, stretch, is_lead_in)) {
        stretch->looks_far = true;
        stretch->paused_at = 0;
        decode(worker, stretch, is_lead_in);
    }
}

void cst_stretch_decode(struct cst_worker *worker, struct cst_stretch *stretch,
                        struct cst_source_state *start, uint32_t edition)
{
    decode_from(worker, stretch, start, edition, false);
}

void cst_stretch_continue(struct cst_worker *worker, struct cst_stretch *stretch)
{
    decode(worker, stretch, false);
}

static void empty(struct cst_workers *workers, struct cst_stretch *stretch)
{
    drop_events(workers, stretch);
    cst_source_state_release(stretch->start);
    cst_source_state_release(stretch->end);
    free(stretch->entered.at);
    free(stretch->contradicted.at);
}

void cst_stretch_free(struct cst_workers *workers, struct cst_stretch *stretch)
{
    empty(workers, stretch);
    free(stretch);
}

struct cst_source_state *cst_first_state(const struct cst_workers *workers,
                                         const struct cst_source *source)
{
    struct cst_source_state *state = cst_source_state_new();

    cst_follower_memory_start(&state->follower, workers->program, source, workers->trust_code);
    return state;
}

void cst_stretch_guess(struct cst_worker *worker, struct cst_stretch *stretch)
{
    if (!stretch->is_first && !stretch->lead_in.first)
        return;

    struct cst_source_state *first = cst_first_state(worker->shared, stretch->source);
    struct cst_stretch lead_in = { .source = stretch->source, .feeds = stretch->lead_in };
    uint32_t edition = worker->shared->verdicts.edition;

    if (!stretch->is_first)
        decode_from(worker, &lead_in, first, edition, true);
    decode_from(worker, stretch, stretch->is_first ? first : lead_in.end, edition, false);
    empty(worker->shared, &lead_in);
    cst_source_state_release(first);
}

#include "decode/engine/workers.h"

enum {
    FEWEST_EVENTS = 1024,
    SPARE_EVENTS = 1 << 20, /* for each worker */
    MOST_SPARE_LISTS = 64,
};

void cst_workers_start(struct cst_workers *workers)
{
    const struct cst_recording *rec = cst_program_recording(workers->program);

    workers->traits = cst_alloc(rec->sources.count, sizeof *workers->traits);
    CST_EACH (source, rec->sources)
        workers->traits[(*source)->index] = cst_traits_of(*source);
    pthread_mutex_init(&workers->spare_lock, NULL);
    workers->each = cst_alloc(workers->count, sizeof *workers->each);
    workers->pool = cst_pool_open(workers->count);
}

void cst_workers_stop(struct cst_workers *workers)
{
    cst_pool_close(workers->pool);
    workers->pool = NULL;
}

static size_t source_count(const struct cst_workers *workers)
{
    return cst_program_recording(workers->program)->sources.count;
}

void cst_workers_free(struct cst_workers *workers)
{
    for (struct cst_worker *worker = workers->each; worker < workers->each + workers->count;
         worker++) {
        for (size_t i = 0; worker->parsers && i < source_count(workers); i++)
            cst_parser_close(worker->parsers[i]);
        cst_code_cache_close(worker->cache);
        free(worker->parsers);
        free(worker->speculation.pending.at);
        free(worker->unresolved.at);
        free(worker->elements.at);
        free(worker->marks.at);
    }
    CST_EACH (events, workers->spare)
        free(events->at);
    cst_verdicts_free(&workers->verdicts);
    free(workers->spare.at);
    free(workers->traits);
    free(workers->each);
}

struct cst_worker *cst_worker(struct cst_workers *workers, unsigned number)
{
    struct cst_worker *worker = &workers->each[number];

    if (!worker->shared) {
        worker->shared = workers;
        worker->number = number;
        worker->cache =
            cst_code_cache_open(workers->program, &workers->verdicts, workers->trace_bytes);
        worker->cache->watch = workers->watch;
        worker->parsers = cst_alloc(source_count(workers), sizeof *worker->parsers);
    }
    return worker;
}

cst_events cst_borrow_events(struct cst_workers *workers, size_t count)
{
    cst_events events = { .capacity = CST_MAX(count, (size_t)FEWEST_EVENTS) };

    pthread_mutex_lock(&workers->spare_lock);
    for (size_t i = workers->spare.count; !events.at && i-- > 0;) {
        cst_events *spare = &workers->spare.at[i];

        if (spare->capacity < events.capacity || spare->capacity > 4 * events.capacity)
            continue;
        events = *spare;
        workers->spare_events -= events.capacity;
        memmove(spare, spare + 1, (--workers->spare.count - i) * sizeof *spare);
    }
    pthread_mutex_unlock(&workers->spare_lock);
    if (!events.at) {
        events.capacity +=
            events.capacity / 4; /* to suit a later stretch that is a little longer */
        events.at = cst_resize(NULL, events.capacity, sizeof *events.at);
    }
    events.count = 0;
    return events;
}

void cst_return_events(struct cst_workers *workers, cst_events events)
{
    if (!events.at)
        return;
    pthread_mutex_lock(&workers->spare_lock);
    CST_APPEND(workers->spare, events);
    workers->spare_events += events.capacity;
    while (workers->spare.count > MOST_SPARE_LISTS ||
           (workers->spare.count > 1 &&
            workers->spare_events > (workers->count + 1ULL) * SPARE_EVENTS)) {
        cst_events *oldest = workers->spare.at;

        workers->spare_events -= oldest->capacity;
        free(oldest->at);
        memmove(oldest, oldest + 1, --workers->spare.count * sizeof *oldest);
    }
    pthread_mutex_unlock(&workers->spare_lock);
}

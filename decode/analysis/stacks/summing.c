#include "decode/analysis/stacks/summing.h"

#include "decode/analysis/stacks/summer.h"
#include "decode/engine/packets/element.h"

enum {
    STRIDE_FETCH = 6, /* events ahead, since strides outgrow the core's caches */
    MERGED_LOADS = 4, /* how far back a summary of the same load is sought */
};

struct cst_summing {
    struct cst_stacks *stacks;
    const struct cst_criteria *criteria;
    pthread_mutex_t lock;
    CST_LIST(struct cst_summer *) workers;
};

/* What is kept of a stretch. */
struct part {
    struct cst_summer *worker;
    struct cst_arena memory; /* for its legs, which may be many and small */
};

/* ---- Legs ---- */

/* Notes the ranges or paths that the leg has taken, for its trail. */
static inline void remember(struct cst_summer *worker, const struct cst_event *first,
                            const struct cst_event *end)
{
    if (!worker->keeps_trail)
        return;
    for (first = end - CST_MIN(end - first, CST_TRAIL_LENGTH); first < end; first++)
        worker->recent[worker->recent_count++ % CST_TRAIL_LENGTH] = *first;
}

static const struct cst_trail *make_trail(struct cst_summer *worker)
{
    struct cst_trail *trail = cst_arena_take(worker->memory, sizeof *trail);
    size_t next = worker->recent_count;

    for (size_t count = 0; next && count < CST_TRAIL_LENGTH;) {
        const struct cst_event *event = &worker->recent[--next % CST_TRAIL_LENGTH];

        count += event->type == CST_EVENT_PATH ? event->code : 1;
    }
    for (trail->count = 0; next < worker->recent_count; next++) {
        const struct cst_event *event = &worker->recent[next % CST_TRAIL_LENGTH];
        struct cst_event ranges[CST_MOST_ATOMS];

        if (event->type == CST_EVENT_PATH)
            cst_trail_add(trail, ranges, cst_unfold_path(*event, ranges));
        else
            trail->ring[trail->count++ % CST_TRAIL_LENGTH] = cst_run_of(event);
    }
    return trail;
}

/* At a timestamp. */
static void pause_leg(struct cst_summer *worker)
{
    if (worker->keeps_calls && worker->leg && !worker->is_paused) {
        cst_leg_add_turns(worker, CST_TURN_PAUSE);
        worker->is_paused = true;
    } else if (!worker->keeps_calls && worker->strides.lister) {
        cst_lister_pause(worker->strides.lister, worker->memory);
    }
}

static void end_leg(struct cst_summer *worker)
{
    struct cst_leg *leg = worker->leg;

    if (leg) {
        if (worker->is_paused)
            worker->last_turn->kind = CST_TURN_END; /* no summary would resume it */
        else
            cst_leg_add_turns(worker, CST_TURN_END);
        leg->last = worker->last;
        leg->restores_sp = worker->restores_sp;
        leg->sum_count = worker->keeps_sums ? worker->sums.count : 0;
        leg->sums =
            cst_arena_copy(worker->memory, worker->sums.at, leg->sum_count * sizeof *leg->sums);
        leg->trail = worker->keeps_trail ? make_trail(worker) : NULL;
        if (worker->strides.lister)
            cst_lister_pause(worker->strides.lister, worker->memory);
    }
    worker->leg = NULL;
    worker->last.block = NULL;
}

/* For a range that the calling thread will walk itself. */
static void stand_after(struct cst_summer *worker, const struct cst_event *range)
{
    uint32_t key = cst_key_of(&worker->facts, range->block);

    end_leg(worker);
    if (key & CST_KEY_UNUSUAL)
        return;
    worker->last = *range;
    worker->place = range->cycles + range->block->count;
    worker->instructions = 0;
    worker->restores_sp = false;
    worker->last_turn = NULL;
    worker->is_paused = false;
    worker->recent_count = 0;
    worker->sums.count = 1;
    worker->top = worker->known = worker->frames;
    *worker->top = (struct cst_leg_frame){ .function = key & ~(uint32_t)CST_KEY_FLAGS };
    if (worker->strides.lister)
        cst_lister_start(worker->strides.lister, range);
}

static void begin_leg(struct cst_summer *worker, struct cst_event *summary)
{
    struct cst_leg *leg = worker->leg = cst_arena_take(worker->memory, sizeof *leg);

    leg->place = worker->place;
    leg->early = summary->block;
    leg->steps = NULL;
    summary->code = CST_BEGINS_LEG;
    summary->digest = leg;
}

/* ---- Batches ---- */

/* Takes the ranges of one load from `event` on, as far as the leg goes. Returns the next event. */
static inline const struct cst_event *
sum_up(struct cst_summer *worker, const struct cst_event *event, const struct cst_event *end)
{
    const struct cst_event *from = &worker->last;
    const struct cst_load *load = event->load;
    uint64_t now = worker->instructions;
    bool more = true;

    while (more && cst_leg_follow(worker, cst_run_of(from), cst_ending_of(from), cst_run_of(event),
                                  cst_key_of(&worker->facts, event->block), now)) {
        const uint32_t *keys = worker->facts.keys.at, function = worker->top->function;
        size_t known = worker->facts.keys.count;
        const struct cst_block *block = event->block;
        const struct cst_event *first = event;
        uint64_t before = now;

        /* Most ranges just go on in their function. */
        do {
            now += block->count;
            from = event++;
            more = event < end && event->type == CST_EVENT_RANGE && event->load == load;
            if (!more || block->ending > CST_ENDS_JUMP)
                break;
            block = event->block;
        } while (block->id < known && keys[block->id] == function);
        if (worker->strides.lister)
            cst_list_ranges(worker->strides.lister, first, event, before);
    }
    worker->instructions = now;
    worker->last = *from;
    return event;
}

/* For the ranges that the leg has taken since it had `before` instructions. */
static inline struct cst_event *summarize(struct cst_summer *worker, uint32_t ranges,
                                          uint64_t before, struct cst_event *out)
{
    if (!ranges)
        return out;
    *out = (struct cst_event){ .type = CST_EVENT_SUMMARY,
                               .number = ranges,
                               .block = worker->last.block,
                               .load = worker->last.load,
                               .instructions = worker->instructions - before };
    if (!worker->leg)
        begin_leg(worker, out);
    else if (worker->is_paused)
        out->code = CST_RESUMES_LEG;
    if (worker->strides.lister && !worker->strides.lister->span)
        cst_lister_begin_span(worker->strides.lister, worker->memory, worker->leg, out);
    worker->is_paused = false;
    return out + 1;
}

/* Rewrites one event, or a run of ranges, to `*out`. Returns the next event. */
static inline const struct cst_event *take(struct cst_summer *worker, const struct cst_event *event,
                                           const struct cst_event *end, struct cst_event **out)
{
    const struct cst_event *first = event;
    uint64_t before = worker->instructions;

    if (event->type == CST_EVENT_RANGE && worker->last.block)
        event = sum_up(worker, event, end);
    if (event > first) {
        remember(worker, first, event);
        *out = summarize(worker, (uint32_t)(event - first), before, *out);
        return event;
    }
    if (event->type == CST_EVENT_RANGE)
        stand_after(worker, event);
    else if (event->type == CST_EVENT_TIME)
        pause_leg(worker);
    else if (event->type != CST_EVENT_CYCLES || !worker->maps_cycles)
        end_leg(worker);
    *(*out)++ = *event;
    return event + 1;
}

/* As sum_up, for paths. Of the one that it returns, it has taken `*partly` instructions. */
static inline const struct cst_event *sum_up_paths(struct cst_summer *worker,
                                                   const struct cst_event *path,
                                                   const struct cst_event *end, uint32_t *ranges,
                                                   uint64_t *partly)
{
    struct cst_strides *strides = &worker->strides;
    const struct cst_event *first = path;
    const struct cst_load *load = path->load;
    struct cst_stack_run from = cst_run_of(&worker->last);
    enum cst_ending ending = cst_ending_of(&worker->last);
    uint64_t now = worker->instructions, whole = now;
    uint32_t count = 0;

    do {
        if (end - path > STRIDE_FETCH)
            cst_fetch_strides(strides, path + STRIDE_FETCH);

        const struct cst_stride *stride = cst_strides_of(strides, &worker->facts, path);

        do {
            if (!cst_leg_follow(worker, from, ending, (struct cst_stack_run){ stride->first, load },
                                stride->key, now))
                goto stop;
            if (strides->lister)
                cst_list_stride(strides->lister, (size_t)(stride - strides->at), stride->first,
                                now);
            now += stride->instructions;
            from = (struct cst_stack_run){ stride->last, load };
            ending = stride->ending;
        } while (!stride++->ends_path);
        whole = now;
        count += path++->code;
    } while (path < end && path->type == CST_EVENT_PATH && path->load == load);
stop:
    if (path > first)
        worker->last = (struct cst_event){ .type = CST_EVENT_RANGE,
                                           .code = path[-1].number >> (path[-1].code - 1) & 1,
                                           .block = from.block,
                                           .load = load };
    worker->instructions = now;
    *ranges = count;
    *partly = now - whole;
    return path;
}

/* As summarize, but to a summary of the same load just before `out`. Fails if there is none. */
static inline bool add_to_summary(struct cst_summer *worker, uint32_t ranges, uint64_t before,
                                  struct cst_event *out)
{
    const struct cst_event *oldest = out - CST_MIN(out - worker->first_out, MERGED_LOADS);

    while (out > oldest && (--out)->type == CST_EVENT_SUMMARY) {
        if (out->load == worker->last.load) {
            out->number += ranges;
            out->instructions += worker->instructions - before;
            return true;
        }
    }
    return false;
}

/* As take, for a run of paths. The one in which the leg ends is unfolded. */
static inline const struct cst_event *take_paths(struct cst_summer *worker,
                                                 const struct cst_event *first,
                                                 const struct cst_event *end,
                                                 struct cst_event **out)
{
    uint64_t before = worker->instructions, partly = 0;
    uint32_t count = 0;
    const struct cst_event *path =
        worker->last.block ? sum_up_paths(worker, first, end, &count, &partly) : first;

    remember(worker, first, path);
    if (count && !partly) {
        /* A library and its caller can take turns at every branch, so they share summaries. */
        if (path < end && path->type == CST_EVENT_PATH &&
            add_to_summary(worker, count, before, *out))
            return path;
        *out = summarize(worker, count, before, *out);
        return path;
    }

    struct cst_event ranges[CST_MOST_ATOMS];
    const struct cst_event *range = ranges, *stop = cst_unfold_path(*path, ranges);

    for (; partly; partly -= range++->block->count)
        worker->last = *range;
    remember(worker, ranges, range);
    *out = summarize(worker, count + (uint32_t)(range - ranges), before, *out);
    while (range < stop)
        range = take(worker, range, stop, out);
    return path + 1;
}

static size_t digest(void *opaque, const struct cst_batch *batch, struct cst_event *events)
{
    struct cst_summer *worker = ((struct part *)opaque)->worker;
    const struct cst_event *event = batch->events, *end = event + batch->count;
    struct cst_event *out = events;

    if (!cst_criteria_has_thread(worker->summing->criteria, batch->context.thread,
                                 cst_tid_of(&batch->context))) {
        end_leg(worker);
        return cst_summarize(events, cst_unfold_batch(batch, events));
    }
    worker->first_out = events;
    while (event < end)
        event = event->type == CST_EVENT_PATH ? take_paths(worker, event, end, &out)
                                              : take(worker, event, end, &out);
    return (size_t)(out - events);
}

/* ---- The digester ---- */

static void *begin(void *user, unsigned number)
{
    struct part *part = cst_alloc(1, sizeof *part);

    part->worker = ((struct cst_summing *)user)->workers.at[number];
    part->worker->memory = &part->memory;
    return part;
}

static void end(void *opaque)
{
    end_leg(((struct part *)opaque)->worker);
}

static void release(void *opaque)
{
    struct part *part = opaque;

    cst_arena_free(&part->memory);
    free(part);
}

struct cst_digester cst_summing_digester(struct cst_summing *summing)
{
    return (struct cst_digester){ .user = summing,
                                  .takes_paths = true,
                                  .begin = begin,
                                  .digest = digest,
                                  .end = end,
                                  .release = release };
}

bool cst_can_sum(const struct cst_stacks *stacks)
{
    CST_EACH (observer, stacks->shared.observers)
        if (!(*observer)->sum && !(*observer)->ignores_sums && !(*observer)->take_calls)
            return false;
    return true;
}

struct cst_summing *cst_summing_open(struct cst_stacks *stacks, const struct cst_criteria *criteria,
                                     unsigned workers)
{
    struct cst_summing *summing = cst_alloc(1, sizeof *summing);

    *summing = (struct cst_summing){ .stacks = stacks,
                                     .criteria = criteria,
                                     .lock = PTHREAD_MUTEX_INITIALIZER };
    stacks->lock = &summing->lock;
    stacks->shared.unnumbered |= !stacks->shared.listers.count && !stacks->shared.step_reader;
    while (summing->workers.count < workers) {
        struct cst_summer *worker = CST_APPEND(summing->workers, cst_alloc(1, sizeof *worker));

        worker->summing = summing;
        worker->keeps_trail = stacks->shared.keeps_trail;
        worker->maps_cycles = stacks->shared.has_cycles;
        worker->keeps_calls = stacks->shared.listers.count;
        CST_EACH (observer, stacks->shared.observers)
            worker->keeps_sums |= (*observer)->sum != NULL;
        worker->facts =
            (struct cst_block_facts){ .routines = stacks->routines, .lock = &summing->lock };
        worker->strides.lister =
            cst_lister_open(stacks->shared.step_reader, &summing->lock, CST_DEEPEST_LEG);
        CST_RESERVE(worker->sums, 1);
        CST_RESERVE(worker->calls, 1);
    }
    return summing;
}

void cst_summing_close(struct cst_summing *summing)
{
    if (!summing)
        return;
    CST_EACH (worker, summing->workers) {
        free((*worker)->facts.keys.at);
        free((*worker)->facts.targets.at);
        free((*worker)->sums.at);
        free((*worker)->calls.at);
        free((*worker)->strides.at);
        cst_lister_close((*worker)->strides.lister);
        free(*worker);
    }
    summing->stacks->lock = NULL;
    pthread_mutex_destroy(&summing->lock);
    free(summing->workers.at);
    free(summing);
}

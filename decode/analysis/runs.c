#include "decode/analysis/runs.h"

#include "decode/engine/follow/path.h"

enum {
    TALLY_BITS = 11
};

/* An indirect branch, where it went, and how often. */
struct jump {
    const struct cst_block *from, *to;
    uint64_t count;
};

/* One whose target is known only from the exception or the gap that came next. */
struct stray {
    const struct cst_block *from;
    struct cst_event next;
};

struct outcome {
    uint32_t index; /* in `by_outcome` */
    uint32_t count;
};

/* How often a path has run, and then block `to`. Its ranges are counted only when it is cleared. */
struct tally {
    const struct cst_node *node;
    const struct cst_block *to;
    uint32_t taken, atoms, count;
};

/* Indirect branches that await their targets; each may be NULL. */
struct cst_source_runs {
    const struct cst_block *leaving;
    const struct cst_block *leaving_stretch; /* it ends the present stretch, and a worker saw it */
};

/* What one worker has counted in the stretch in hand. All counts are 0 between stretches. */
struct cst_worker_runs {
    CST_LIST(uint32_t) by_outcome;
    CST_LIST(uint32_t) met; /* the indexes of those that are not 0 */
    struct cst_table jumps; /* of struct jump */
    CST_LIST(struct jump *) made;
    CST_LIST(struct jump) listed; /* not yet in `jumps` */
    struct tally tallies[1 << TALLY_BITS];
};

struct part {
    struct cst_runs *runs;
    struct cst_worker_runs *worker;
    const struct cst_source *source; /* NULL before its first batch */
    bool counts, omits;              /* the ranges of its present context */
    struct cst_event before;         /* the last range or path, until what follows is seen */
    bool has_before;
    struct cst_table in_user_code;   /* by thread */
    const struct cst_block *leaving; /* at its end */
    CST_LIST(struct outcome) outcomes;
    CST_LIST(struct jump) jumps;
    CST_LIST(struct stray) strays;
    void *then;                   /* that digester's part */
    void (*release_then)(void *); /* `runs` may be gone by then */
};

void cst_runs_free(struct cst_runs *runs)
{
    CST_EACH (worker, runs->workers) {
        free(worker->by_outcome.at);
        free(worker->met.at);
        free(worker->made.at);
        free(worker->listed.at);
        cst_table_free_all(&worker->jumps);
    }
    cst_table_free_all(&runs->targets);
    cst_table_free_all(&runs->strays);
    free(runs->workers.at);
    free(runs->sources.at);
    free(runs->by_outcome.at);
}

static inline bool leaves(const struct cst_event *range)
{
    enum {
        INDIRECT = 1 << CST_ENDS_INDIRECT_JUMP | 1 << CST_ENDS_INDIRECT_CALL | 1 << CST_ENDS_RETURN
    };

    return (unsigned)INDIRECT >> range->block->ending & range->code;
}

static inline uint32_t outcome_of(const struct cst_event *range)
{
    return 2 * range->block->id + range->code;
}

static size_t outcome_count(const struct cst_runs *runs)
{
    return 2 * (size_t)cst_program_block_count(runs->program);
}

/* Some that a worker has counted are left in their batch. Their `channel` says so. */
static inline bool is_uncounted(const struct cst_runs *runs, const struct cst_event *event)
{
    return event->type == CST_EVENT_RANGE && !(runs->workers.count && event->channel);
}

/* Whether a branch still awaits its target after the event. */
static inline bool is_aside(const struct cst_event *event)
{
    return event->type == CST_EVENT_TIME || event->type == CST_EVENT_CYCLES ||
           event->type == CST_EVENT_MARK;
}

/* ---- On the calling thread ---- */

static void count_jump(struct cst_runs *runs, struct jump jump)
{
    struct cst_branch_target *target =
        cst_table_get(&runs->targets, jump.from->id, (uintptr_t)jump.to);

    if (!target) {
        target =
            cst_table_obtain(&runs->targets, jump.from->id, (uintptr_t)jump.to, sizeof *target);
        *target =
            (struct cst_branch_target){ .mapping = jump.to->mapping, .address = jump.to->start };
    }
    target->count += jump.count;
}

static void count_stray(struct cst_runs *runs, const struct cst_block *from,
                        const struct cst_mapping *mapping, uint64_t address)
{
    uint64_t image = mapping ? mapping->image->index + 1 : 0;
    uint64_t place = mapping ? address - mapping->start + mapping->offset : address;
    struct cst_branch_target *target =
        cst_table_obtain(&runs->strays, image << 32 | from->id, place, sizeof *target);

    if (!target->count++)
        *target = (struct cst_branch_target){ .mapping = mapping, .address = address, .count = 1 };
}

/* For an event after a branch that is no range. */
static void pass(struct cst_runs *runs, const struct cst_block *leaving,
                 const struct cst_event *event)
{
    bool interrupted =
        event->type == CST_EVENT_EXCEPTION && event->code & CST_EXCEPTION_HAS_ADDRESS;
    bool left_the_code = event->type == CST_EVENT_GAP && event->code == CST_GAP_NO_CODE &&
                         event->channel & CST_GAP_HAS_ADDRESS;

    if (interrupted || left_the_code)
        count_stray(runs, leaving, event->mapping, event->address);
}

static uint64_t *all_outcomes(struct cst_runs *runs)
{
    runs->by_outcome.count = outcome_count(runs);
    return CST_RESERVE(runs->by_outcome, runs->by_outcome.count + 1);
}

static void count_jumps(struct cst_runs *runs, const struct cst_batch *batch)
{
    struct cst_source_runs *source = CST_SLOT(runs->sources, batch->source->index);
    const struct cst_block *leaving = source->leaving;

    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        if (event->type != CST_EVENT_RANGE && event->type != CST_EVENT_SUMMARY) {
            if (leaving)
                pass(runs, leaving, event);
            leaving = is_aside(event) ? leaving : NULL;
            continue;
        }
        if (leaving)
            count_jump(runs, (struct jump){ leaving, event->block, 1 });
        leaving = is_uncounted(runs, event) && leaves(event) ? event->block : NULL;
    }
    source->leaving = leaving;
}

void cst_runs_add(struct cst_runs *runs, const struct cst_batch *batch)
{
    uint64_t *by_outcome = all_outcomes(runs);

    for (size_t i = 0; i < batch->count; i++)
        if (is_uncounted(runs, &batch->events[i]))
            by_outcome[outcome_of(&batch->events[i])]++;
    if (runs->with_targets)
        count_jumps(runs, batch);
}

static void accept(void *opaque)
{
    const struct part *part = opaque;
    uint64_t *by_outcome = all_outcomes(part->runs);

    CST_EACH (outcome, part->outcomes)
        by_outcome[outcome->index] += outcome->count;
    CST_EACH (jump, part->jumps)
        count_jump(part->runs, *jump);
    CST_EACH (stray, part->strays)
        pass(part->runs, stray->from, &stray->next);
    if (!part->source)
        return;

    struct cst_source_runs *source = CST_SLOT(part->runs->sources, part->source->index);

    if (source->leaving_stretch)
        source->leaving = source->leaving_stretch;
    source->leaving_stretch = part->leaving;
}

/* ---- On a worker ---- */

static void *begin(void *user, unsigned worker)
{
    struct part *part = cst_alloc(1, sizeof *part);

    part->runs = user;
    part->worker = &part->runs->workers.at[worker];
    if (part->runs->then.digest)
        part->then = part->runs->then.begin(part->runs->then.user, worker);
    part->release_then = part->runs->then.release;
    return part;
}

static inline void add_outcome(struct cst_worker_runs *worker, uint32_t index, uint32_t count)
{
    worker->met.at[worker->met.count] = index;
    worker->met.count += !worker->by_outcome.at[index];
    worker->by_outcome.at[index] += count;
}

/* Counts its ranges. Returns the last one's block if that leaves by an indirect branch. */
static inline const struct cst_block *count_path(struct cst_worker_runs *worker, struct tally path)
{
    for (; --path.atoms; path.taken >>= 1) {
        add_outcome(worker, 2 * path.node->block->id + (path.taken & 1), path.count);
        path.node = path.node->next[path.taken & 1];
    }

    struct cst_event last = { .code = path.taken & 1, .block = path.node->block };

    add_outcome(worker, outcome_of(&last), path.count);
    return leaves(&last) ? last.block : NULL;
}

static void clear_tally(struct cst_worker_runs *worker, struct tally *tally)
{
    const struct cst_block *from = tally->count ? count_path(worker, *tally) : NULL;

    if (from)
        CST_APPEND(worker->listed, (struct jump){ from, tally->to, tally->count });
    *tally = (struct tally){ 0 };
}

static inline void tally_path(struct cst_worker_runs *worker, const struct cst_event *path,
                              const struct cst_block *to)
{
    uint64_t key = (uintptr_t)path->node + ((uintptr_t)to << 16) + ((uint64_t)path->number << 32);
    struct tally *tally = &worker->tallies[key * 0x9e3779b97f4a7c15ULL >> (64 - TALLY_BITS)];

    if (tally->node != path->node || tally->to != to || tally->taken != path->number ||
        tally->atoms != path->code) {
        clear_tally(worker, tally);
        *tally = (struct tally){ path->node, to, path->number, path->code, 0 };
    }
    tally->count++;
}

/* For a range or a path that no block follows. Returns as count_path. */
static const struct cst_block *count_last(struct cst_worker_runs *worker,
                                          const struct cst_event *last)
{
    if (last->type == CST_EVENT_PATH)
        return count_path(worker, (struct tally){ last->node, NULL, last->number, last->code, 1 });
    add_outcome(worker, outcome_of(last), 1);
    return leaves(last) ? last->block : NULL;
}

/*
 * Counts the ranges from `event` on, all but the last, which it returns. Jumps are only listed, so
 * that no branch here depends on the code's own. `with_targets` is constant at each call.
 */
static inline __attribute__((always_inline)) const struct cst_event *
count_ranges(struct cst_worker_runs *worker, const struct cst_event *event,
             const struct cst_event *end, bool with_targets)
{
    uint32_t *by_outcome = worker->by_outcome.at, *met = worker->met.at + worker->met.count;
    struct jump *listed = worker->listed.at + worker->listed.count;

    for (; event + 1 < end && event[1].type == CST_EVENT_RANGE; event++) {
        uint32_t index = outcome_of(event);

        *met = index;
        met += !by_outcome[index]++;
        if (with_targets) {
            *listed = (struct jump){ event->block, event[1].block, 1 };
            listed += leaves(event);
        }
    }
    worker->met.count = (size_t)(met - worker->met.at);
    worker->listed.count = (size_t)(listed - worker->listed.at);
    return event;
}

static void count_batch(struct part *part, const struct cst_batch *batch)
{
    struct cst_worker_runs *worker = part->worker;
    const struct cst_event *before = part->has_before ? &part->before : NULL,
                           *end = batch->events + batch->count;
    bool with_targets = part->runs->with_targets;

    CST_RESERVE(worker->by_outcome, outcome_count(part->runs));
    CST_RESERVE(worker->met, outcome_count(part->runs) + 1);
    CST_RESERVE(worker->listed, batch->count + 1);
    for (const struct cst_event *event = batch->events; event < end; event++) {
        const struct cst_block *to = event->type == CST_EVENT_PATH    ? event->node->block
                                     : event->type == CST_EVENT_RANGE ? event->block
                                                                      : NULL;
        const struct cst_block *from = NULL;

        if (!to && is_aside(event))
            continue;
        if (before && to && before->type == CST_EVENT_PATH)
            tally_path(worker, before, to);
        else if (before)
            from = count_last(worker, before);
        if (from && with_targets && to)
            CST_APPEND(worker->listed, (struct jump){ from, to, 1 });
        else if (from && with_targets)
            CST_APPEND(part->strays, (struct stray){ from, *event });
        if (event->type == CST_EVENT_RANGE)
            event = with_targets ? count_ranges(worker, event, end, true)
                                 : count_ranges(worker, event, end, false);
        before = to ? event : NULL;
    }
    part->has_before = before;
    if (before)
        part->before = *before;
}

static void sum_jumps(struct cst_worker_runs *worker)
{
    struct jump **made = CST_RESERVE(worker->made, worker->made.count + worker->listed.count + 1) +
                         worker->made.count;

    CST_EACH (listed, worker->listed) {
        struct jump *jump =
            cst_table_get(&worker->jumps, (uintptr_t)listed->from, (uintptr_t)listed->to);

        if (!jump) {
            jump = cst_table_obtain(&worker->jumps, (uintptr_t)listed->from, (uintptr_t)listed->to,
                                    sizeof *jump);
            *jump = (struct jump){ listed->from, listed->to, 0 };
        }
        *made = jump;
        made += !jump->count;
        jump->count += listed->count;
    }
    worker->made.count = (size_t)(made - worker->made.at);
    worker->listed.count = 0;
}

static bool has_ranges(const struct cst_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->events[i].type == CST_EVENT_RANGE || batch->events[i].type == CST_EVENT_PATH)
            return true;
    return false;
}

static size_t digest(void *opaque, const struct cst_batch *batch, struct cst_event *events)
{
    struct part *part = opaque;
    const struct cst_runs *runs = part->runs;
    uintptr_t thread = (uintptr_t)batch->context.thread;
    size_t count = batch->count;

    if (!part->source || batch->events->type == CST_EVENT_CONTEXT) {
        if (part->has_before)
            count_last(part->worker, &part->before);
        part->has_before = false;
        part->source = batch->source;
        part->counts = runs->test.takes(runs->test.user, &batch->context,
                                        cst_table_get(&part->in_user_code, thread, 0));
        part->omits = runs->test.omits(runs->test.user, &batch->context);
    }
    if (batch->context.level == 0 && has_ranges(batch))
        cst_table_put(&part->in_user_code, thread, 0, part);
    if (part->counts) {
        count_batch(part, batch);
        sum_jumps(part->worker);
    }
    if (part->counts || part->omits) {
        count = part->then ? runs->then.digest(part->then, batch, events)
                           : cst_summarize(events, count);
    } else if (runs->then.takes_paths) {
        count = cst_unfold_batch(batch, events);
    }
    for (size_t i = 0; i < count; i++)
        if (events[i].type == CST_EVENT_RANGE)
            events[i].channel = part->counts;
    return count;
}

static void end(void *opaque)
{
    struct part *part = opaque;
    struct cst_worker_runs *worker = part->worker;
    const struct cst_runs *runs = part->runs;

    if (part->then)
        runs->then.end(part->then);
    if (part->has_before)
        part->leaving = count_last(worker, &part->before);
    for (size_t i = 0; runs->then.takes_paths && i < CST_LENGTH(worker->tallies); i++)
        clear_tally(worker, &worker->tallies[i]);
    sum_jumps(worker);
    CST_RESERVE(part->outcomes, worker->met.count);
    CST_RESERVE(part->jumps, worker->made.count);
    CST_EACH (index, worker->met) {
        part->outcomes.at[part->outcomes.count++] =
            (struct outcome){ *index, worker->by_outcome.at[*index] };
        worker->by_outcome.at[*index] = 0;
    }
    CST_EACH (jump, worker->made) {
        part->jumps.at[part->jumps.count++] = **jump;
        (*jump)->count = 0;
    }
    worker->met.count = worker->made.count = 0;
}

static void release(void *opaque)
{
    struct part *part = opaque;

    if (part->then)
        part->release_then(part->then);
    free(part->outcomes.at);
    free(part->jumps.at);
    free(part->strays.at);
    cst_table_free(&part->in_user_code);
    free(part);
}

struct cst_digester cst_runs_digester(struct cst_runs *runs, unsigned workers,
                                      struct cst_context_test test)
{
    runs->test = test;
    CST_RESERVE(runs->workers, runs->workers.count = workers);
    return (
        struct cst_digester){ runs, begin, digest, end, accept, release, runs->then.takes_paths };
}

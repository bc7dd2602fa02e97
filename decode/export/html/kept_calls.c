#include "decode/export/html/kept_calls.h"

#include "common/search.h"
#include "decode/analysis/stacks/call_order.h"

enum {
    MOST_CALLS = 120000,
    MOST_FOR_EXAMPLES = MOST_CALLS / 2,
    MOST_HOT_ROUTINES = 300,
    COLDEST_SHARE = 10000, /* a hot routine has one instruction in this many */
    /* Past either of these, an example is not kept whole. */
    LARGEST_EXAMPLE = 8000,    /* calls */
    LONGEST_EXAMPLE = 1000000, /* instructions */
    RECENT_CALLS = 3 * LARGEST_EXAMPLE,
    CALLS_BETWEEN_THINNINGS = MOST_CALLS / 2,
};

/* ---- Examples ---- */

/* Counts a call. Returns which examples it should become, as bits. */
static inline unsigned count_call(struct cst_examples *examples, uint64_t instructions)
{
    uint64_t median = examples->count ? examples->median : instructions, step = median / 16 + 1;

    median = CST_MIN(CST_MAX(instructions, median - CST_MIN(step, median)), median + step);
    examples->median = median;
    examples->instructions += instructions;

    /* The estimate wavers, so the choice is made less and less often. */
    bool is_typical = ++examples->count > examples->next_choice &&
                      cst_distance(instructions, median) <
                          cst_distance(examples->calls[CST_TYPICAL_CALL].instructions, median);
    bool is_slowest = instructions > examples->calls[CST_SLOWEST_CALL].instructions;

    return (unsigned)is_typical << CST_TYPICAL_CALL | (unsigned)is_slowest << CST_SLOWEST_CALL;
}

static void choose(struct cst_examples *examples, unsigned which, const struct cst_routine *routine,
                   struct cst_example_call call)
{
    examples->routine = routine;
    if (which & 1 << CST_TYPICAL_CALL) {
        examples->calls[CST_TYPICAL_CALL] = call;
        examples->next_choice = 2 * examples->count;
    }
    if (which & 1 << CST_SLOWEST_CALL)
        examples->calls[CST_SLOWEST_CALL] = call;
}

static void note_call(struct cst_kept_calls *kept, struct cst_recent_item *item)
{
    struct cst_examples *examples = CST_SLOT(kept->routines, item->routine->id);
    unsigned which = count_call(examples, item->instructions);

    kept->instructions += item->instructions - item->callees;
    item->longest = item->instructions;
    if (!which)
        return;
    choose(examples, which, item->routine,
           (struct cst_example_call){ item->serial, item->instructions, item->track });
    item->wanted = true;
    if (item->instructions <= LONGEST_EXAMPLE)
        cst_want_inside_newest(&kept->recent, LARGEST_EXAMPLE);
}

/* How many of a run's calls end before `call`. */
static size_t ends_before(const struct cst_leg_call *first, const struct cst_leg_call *end,
                          const struct cst_leg_call *call)
{
    const struct cst_leg_call *after = call + 1;

    while (after < end && after->depth > call->depth)
        after++;
    return (size_t)(after - first) - 1 - (size_t)(call->depth - first->depth);
}

static void note_run(struct cst_kept_calls *kept, struct cst_recent_item *item,
                     const struct cst_leg_call *first)
{
    const struct cst_leg_call *end = first + item->count;
    uint64_t longest = 0, all = 0;

    (void)CST_SLOT(kept->routines, kept->shared->routines->list.count);
    for (const struct cst_leg_call *call = first; call < end; call++) {
        struct cst_examples *examples = &kept->routines.at[call->routine];
        uint64_t instructions = call->end - call->start;
        unsigned which = count_call(examples, instructions);

        longest = CST_MAX(longest, instructions);
        all += call->depth == first->depth ? instructions : 0;
        if (!which)
            continue;
        choose(examples, which, cst_routine_called(kept->shared, call),
               (struct cst_example_call){ item->serial + ends_before(first, end, call),
                                          instructions, item->track });
        item->wanted = true;
    }
    item->longest = longest;
    kept->instructions += all;
}

/* ---- From the recent calls to the kept ones ---- */

static bool is_long_or_early(const struct cst_kept_calls *kept, uint64_t instructions,
                             uint64_t serial)
{
    return instructions >= kept->shortest || serial < MOST_CALLS - kept->forgone;
}

/* The first `count` of `calls` are kept. A caller of those is kept too. */
static inline bool is_kept(const struct cst_kept_calls *kept, const struct cst_kept_call *call,
                           const struct cst_kept_call *calls, size_t count)
{
    return call->wanted || is_long_or_early(kept, call->instructions, call->serial) ||
           (count && call->position <= calls[count - 1].position);
}

static inline void offer(struct cst_kept_calls *kept, cst_track_calls *calls,
                         struct cst_kept_call call)
{
    if (!is_kept(kept, &call, calls->at, calls->count))
        return;
    /* CST_APPEND would clear the new room, and so take memory that may never be used. */
    if (calls->count == calls->capacity) {
        calls->capacity = 2 * calls->count + 1;
        calls->at = cst_resize(calls->at, calls->capacity, sizeof call);
    }
    call.wanted = false; /* each thinning finds that out for itself */
    calls->at[calls->count++] = call;
    kept->count++;
}

static void offer_run(struct cst_kept_calls *kept, const struct cst_recent_item *run,
                      const struct cst_leg_call *first)
{
    cst_track_calls *calls = CST_SLOT(kept->tracks, run->track);
    double pace = (double)(run->end - run->start) / (double)run->instructions;
    uint64_t serial = run->serial;
    struct cst_call_order order;

    cst_order_calls(&order, first, run->count);
    for (const struct cst_leg_call *call; (call = cst_next_in_order(&order));)
        if (!order.begins)
            offer(kept, calls,
                  (struct cst_kept_call){
                      .routine = cst_routine_called(kept->shared, call),
                      .start = CST_MIN(run->start + (uint64_t)(pace * (call->start - first->start)),
                                       run->end),
                      .end = CST_MIN(run->start + (uint64_t)(pace * (call->end - first->start)),
                                     run->end),
                      .position = run->position + (call->start - first->start),
                      .instructions = call->end - call->start,
                      .callees = order.callees,
                      .serial = serial++ & INT64_MAX,
                      .wanted = run->wanted });
}

/* Takes the calls with lower serials out of the recent ones, and the rest of their last run. */
static void settle(struct cst_kept_calls *kept, uint64_t serial)
{
    struct cst_recent_calls *recent = &kept->recent;
    size_t items = 0, listed = 0;

    for (; items < recent->items.count && recent->items.at[items].serial < serial; items++) {
        const struct cst_recent_item *item = &recent->items.at[items];

        if (item->routine)
            offer(kept, CST_SLOT(kept->tracks, item->track),
                  (struct cst_kept_call){ item->routine, item->start, item->end, item->position,
                                          item->instructions, item->callees,
                                          item->serial & INT64_MAX, item->wanted });
        else if (item->wanted || is_long_or_early(kept, item->longest, item->serial))
            offer_run(kept, item, recent->listed.at + listed);
        listed += item->routine ? 0 : item->count;
    }
    cst_drop_recent(recent, items, listed);
}

/* Some of what ran inside a recent example may be among the kept calls already. */
static void settle_examples(struct cst_kept_calls *kept)
{
    size_t count = kept->recent.items.count;

    while (count && !kept->recent.items.at[count - 1].wanted)
        count--;
    if (count)
        settle(kept, kept->recent.items.at[count - 1].serial + 1);
}

/* ---- Thinning the kept calls ---- */

/* Wants an example, and what ran inside it if there is `room`. Returns how many calls it adds. */
static size_t want_example(struct cst_kept_calls *kept, struct cst_example_call example,
                           size_t room)
{
    const cst_track_calls *calls = CST_SLOT(kept->tracks, example.track);
    size_t last = CST_COUNT_LEADING(calls->count, i, calls->at[i].serial < example.serial);
    size_t first = last, added = 0;

    if (last == calls->count || calls->at[last].serial != example.serial)
        return 0; /* it was dropped before its routine became hot */
    while (first && last - first <= LARGEST_EXAMPLE && example.instructions <= LONGEST_EXAMPLE &&
           calls->at[first - 1].position >= calls->at[last].position)
        first--;
    if (last - first > CST_MIN(room, LARGEST_EXAMPLE))
        first = last;
    for (size_t i = first; i <= last; i++) {
        added += !calls->at[i].wanted;
        calls->at[i].wanted = true;
    }
    return added;
}

static int hottest_first(const void *a, const void *b)
{
    const struct cst_examples *one = *(struct cst_examples *const *)a;
    const struct cst_examples *other = *(struct cst_examples *const *)b;
    int order = CST_COMPARE(other->instructions, one->instructions);

    return order ? order : cst_compare_routines(one->routine, other->routine);
}

/* Returns how many calls they take. */
static size_t want_examples(struct cst_kept_calls *kept)
{
    CST_LIST(struct cst_examples *) hot = { 0 };
    size_t wanted = 0;

    CST_EACH (examples, kept->routines)
        if (examples->instructions > kept->instructions / COLDEST_SHARE)
            CST_APPEND(hot, examples);
    CST_SORT(hot, hottest_first);
    for (size_t i = 0; i < CST_MIN(hot.count, MOST_HOT_ROUTINES); i++)
        for (int example = 0; example < CST_EXAMPLE_COUNT; example++)
            wanted += want_example(kept, hot.at[i]->calls[example],
                                   MOST_FOR_EXAMPLES - CST_MIN(wanted, MOST_FOR_EXAMPLES));
    free(hot.at);
    return wanted;
}

/* Raises `shortest` until there is `room` for the long calls that are not wanted. Counts them. */
static size_t fit_long_calls(struct cst_kept_calls *kept, size_t room)
{
    uint64_t *lengths = cst_resize(NULL, kept->count + 1, sizeof *lengths);
    size_t count = 0;

    CST_EACH (calls, kept->tracks) {
        CST_EACH (call, *calls) {
            lengths[count] = call->instructions;
            count += !call->wanted & (call->instructions >= kept->shortest);
        }
    }
    while (count > room) {
        size_t before = count;

        kept->shortest += kept->shortest / 2 + 1;
        count = 0;
        for (size_t i = 0; i < before; i++) {
            lengths[count] = lengths[i];
            count += lengths[i] >= kept->shortest;
        }
    }
    free(lengths);
    return count;
}

/* Chooses anew among the kept calls. The trace's first ones fill the room that the others leave. */
static void thin(struct cst_kept_calls *kept, bool at_end)
{
    size_t wanted = want_examples(kept);
    size_t taken = wanted + fit_long_calls(kept, MOST_CALLS - CST_MIN(wanted, MOST_CALLS));

    kept->forgone = at_end ? CST_MIN(taken, MOST_CALLS)
                           : CST_MAX(kept->forgone, CST_MIN(taken, MOST_CALLS / 2));
    kept->count = 0;
    CST_EACH (calls, kept->tracks) {
        size_t count = 0;

        CST_EACH (call, *calls) {
            if (is_kept(kept, call, calls->at, count)) {
                calls->at[count] = *call;
                calls->at[count++].wanted = false;
            }
        }
        kept->count += calls->count = count;
    }
    kept->count_after_thinning = kept->count;
}

/* ---- The whole ---- */

void cst_keep_call(struct cst_kept_calls *kept, const struct cst_call_span *span)
{
    struct cst_recent_calls *recent = &kept->recent;
    struct cst_recent_item *item = cst_add_recent(recent, span);

    if (span->routine)
        note_call(kept, item);
    else
        note_run(kept, item, span->listed);
    if (recent->seen - recent->items.at->serial < 2 * (uint64_t)RECENT_CALLS)
        return;
    settle(kept, recent->seen - RECENT_CALLS);
    if (kept->count > CST_MAX(kept->count_after_thinning, MOST_CALLS) + CALLS_BETWEEN_THINNINGS) {
        settle_examples(kept);
        thin(kept, false);
    }
}

void cst_kept_calls_finish(struct cst_kept_calls *kept)
{
    settle(kept, kept->recent.seen);
    if (kept->count > MOST_CALLS)
        thin(kept, true);
}

bool cst_is_example(const struct cst_kept_calls *kept, const struct cst_kept_call *call,
                    enum cst_example example)
{
    return kept->routines.at[call->routine->id].calls[example].serial == call->serial;
}

void cst_kept_calls_free(struct cst_kept_calls *kept)
{
    CST_EACH (calls, kept->tracks)
        free(calls->at);
    cst_recent_calls_free(&kept->recent);
    free(kept->tracks.at);
    free(kept->routines.at);
}

#include "decode/export/html/kept_calls.h"

#include "common/search.h"

enum {
    MOST_CALLS = 120000,
    MOST_FOR_EXAMPLES = MOST_CALLS / 2,
    MOST_HOT_ROUTINES = 300,
    COLDEST_SHARE = 10000, /* a hot routine has one instruction in this many */
    /* Past either of these, an example is not kept whole. */
    LARGEST_EXAMPLE = 8000,    /* calls */
    LONGEST_EXAMPLE = 1000000, /* instructions */
    CALLS_BETWEEN_THINNINGS = MOST_CALLS / 2,
};

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Returns whether the call has become one. */
static bool note_examples(struct cst_examples *examples, struct cst_example_call call)
{
    struct cst_example_call *typical = &examples->calls[CST_TYPICAL_CALL];
    struct cst_example_call *slowest = &examples->calls[CST_SLOWEST_CALL];
    uint64_t median = examples->count ? examples->median : call.instructions;
    uint64_t step = median / 16 + 1;
    bool chosen = false;

    median = CST_MIN(CST_MAX(call.instructions, median - CST_MIN(step, median)), median + step);
    examples->median = median;
    examples->instructions += call.instructions;
    /* The estimate wavers, so the choice is made less and less often. */
    if (++examples->count > examples->next_choice &&
        distance(call.instructions, median) < distance(typical->instructions, median)) {
        *typical = call;
        examples->next_choice = 2 * examples->count;
        chosen = true;
    }
    if (call.instructions > slowest->instructions) {
        *slowest = call;
        chosen = true;
    }
    return chosen;
}

/* Wants call `last`, and what ran inside it if there is `room`. Returns how many calls it adds. */
static size_t want_whole(struct cst_kept_call *calls, size_t last, size_t room)
{
    size_t first = last, added = 0;

    while (first && last - first <= LARGEST_EXAMPLE &&
           calls[last].instructions <= LONGEST_EXAMPLE &&
           calls[first - 1].position >= calls[last].position)
        first--;
    if (last - first > CST_MIN(room, LARGEST_EXAMPLE))
        first = last;
    for (size_t i = first; i <= last; i++) {
        added += !calls[i].wanted;
        calls[i].wanted = true;
    }
    return added;
}

static size_t want_example(struct cst_kept_calls *kept, struct cst_example_call example,
                           size_t room)
{
    struct cst_kept_call *calls = kept->tracks.at[example.track].list.at;
    size_t count = kept->tracks.at[example.track].list.count;
    size_t last = CST_COUNT_LEADING(count, i, calls[i].serial < example.serial);

    if (last == count || calls[last].serial != example.serial)
        return 0; /* it was dropped before its routine became hot */
    return want_whole(calls, last, room);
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

    CST_EACH (calls, kept->tracks)
        CST_EACH (call, calls->list)
            call->wanted = false;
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
        CST_EACH (call, calls->list) {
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

/*
 * Sifts a track's calls from `sifted` up to the `recent` last ones. It keeps the wanted ones, the
 * long ones, the trace's first ones, and all their callers.
 */
static void sift(struct cst_kept_calls *kept, struct cst_track_calls *calls, size_t recent)
{
    struct cst_kept_call *first = calls->list.at, *out = first + calls->sifted;
    const struct cst_kept_call *end = first + calls->list.count - recent;
    uint64_t shortest = kept->shortest, earliest = MOST_CALLS - kept->forgone;

    for (const struct cst_kept_call *call = out; call < end; call++)
        if (call->wanted || call->instructions >= shortest || call->serial < earliest ||
            (out > first && call->position <= out[-1].position))
            *out++ = *call;
    memmove(out, end, recent * sizeof *out);
    kept->count -= (size_t)(end - out);
    calls->sifted = (size_t)(out - first);
    calls->list.count = calls->sifted + recent;
}

/* Those of a track that has long been still do not count as recent, for tracks may be many. */
static size_t count_recent(const struct cst_kept_calls *kept, const struct cst_track_calls *calls)
{
    const struct cst_kept_call *unsifted = calls->list.at + calls->sifted;
    size_t count = calls->list.count - calls->sifted;

    return count -
           CST_COUNT_LEADING(count, i, unsifted[i].serial + 4ULL * LARGEST_EXAMPLE < kept->seen);
}

/* Chooses anew among all calls. The trace's first ones fill whatever room the others leave. */
static void thin(struct cst_kept_calls *kept, bool at_end)
{
    size_t wanted = want_examples(kept);
    size_t taken = wanted + fit_long_calls(kept, MOST_CALLS - CST_MIN(wanted, MOST_CALLS));

    kept->forgone = at_end ? CST_MIN(taken, MOST_CALLS)
                           : CST_MAX(kept->forgone, CST_MIN(taken, MOST_CALLS / 2));
    CST_EACH (calls, kept->tracks) {
        if (!calls->list.count)
            continue;

        size_t recent = at_end ? 0 : count_recent(kept, calls);

        calls->sifted = 0;
        sift(kept, calls, recent);
    }
    kept->count_after_thinning = kept->count;
}

void cst_keep_call(struct cst_kept_calls *kept, const struct cst_call_span *span)
{
    struct cst_track_calls *calls = CST_SLOT(kept->tracks, span->track->index);
    struct cst_examples *examples = CST_SLOT(kept->routines, span->routine->id);
    struct cst_example_call example = { kept->seen, span->instructions, span->track->index };

    /* CST_APPEND would clear the new room, and so take memory that may never be used. */
    if (calls->list.count == calls->list.capacity) {
        calls->list.capacity = 2 * calls->list.count + 1;
        calls->list.at = cst_resize(calls->list.at, calls->list.capacity, sizeof *calls->list.at);
    }
    calls->list.at[calls->list.count++] =
        (struct cst_kept_call){ .routine = span->routine,
                                .start = span->start,
                                .end = span->end,
                                .position = span->position,
                                .instructions = span->instructions,
                                .callees = span->callees,
                                .serial = kept->seen++ & INT64_MAX };
    kept->instructions += span->instructions - span->callees;
    examples->routine = span->routine;
    if (note_examples(examples, example))
        want_whole(calls->list.at, calls->list.count - 1, LARGEST_EXAMPLE);
    if (++kept->count > CST_MAX(kept->count_after_thinning, MOST_CALLS) + CALLS_BETWEEN_THINNINGS)
        thin(kept, false);
    else if (calls->list.count - calls->sifted > 2 * (size_t)LARGEST_EXAMPLE)
        sift(kept, calls, LARGEST_EXAMPLE);
}

void cst_kept_calls_finish(struct cst_kept_calls *kept)
{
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
        free(calls->list.at);
    free(kept->tracks.at);
    free(kept->routines.at);
}

#include "decode/replay/skim.h"

#include "decode/analysis/stacks/saved.h"

enum {
    FIRST_RUN = 4 * CST_PAGE_EVENTS /* of a search backwards */
};

struct skim {
    const struct cst_sieve *sieve;
    uint64_t first, end; /* the events to look among */
    bool backwards;      /* it wants the last that fit */
    struct cst_page_span *found;
};

static size_t page_of(uint64_t event)
{
    return (size_t)(event / CST_PAGE_EVENTS);
}

static bool may_hold(const struct cst_sieve *sieve, const struct cst_pass *pass)
{
    pthread_mutex_lock(pass->lock);

    bool holds = (sieve->gaps && pass->gaps.count) || sieve->may_hold(sieve->user, pass);

    pthread_mutex_unlock(pass->lock);
    return holds;
}

/* `stacks` is NULL for summaries. */
static enum cst_replay_outcome look_among(struct cst_replay_survey *survey, struct skim skim,
                                          struct cst_stacks *stacks, struct cst_error *err)
{
    const struct cst_sieve *sieve = skim.sieve;
    struct cst_pass pass = { .survey = survey,
                             .kind = stacks ? CST_PASS_LEGS : CST_PASS_SUMMARIES,
                             .stacks = stacks,
                             .watch = { sieve->watches, sieve->user } };
    size_t bookmark = cst_bookmark_before(survey, skim.first, stacks);
    enum cst_replay_outcome outcome = CST_OUTCOME_ENDED;

    if (stacks)
        cst_stacks_assign(stacks, survey->bookmarks.at[bookmark].stacks);

    int more = cst_pass_open(&pass, bookmark, err);

    while (more >= 0 && (more = cst_pass_next(&pass, skim.end, err)) > 0) {
        uint64_t first = CST_MAX(pass.before.events, skim.first);
        uint64_t end = CST_MIN(pass.here.events, skim.end);

        if (first < end && may_hold(sieve, &pass)) {
            *skim.found = (struct cst_page_span){ page_of(first), page_of(end - 1) };
            outcome = CST_OUTCOME_ARRIVED;
            if (!skim.backwards)
                break;
        }
        if (page_of(pass.before.events) != page_of(pass.here.events) &&
            cst_interrupts(sieve->interrupter)) {
            outcome = CST_OUTCOME_INTERRUPTED;
            break;
        }
    }
    cst_pass_close(&pass);
    return more < 0 ? CST_OUTCOME_FAILED : outcome;
}

static enum cst_replay_outcome look_in_unread(struct cst_replay_survey *survey, struct skim skim,
                                              struct cst_error *err)
{
    if (survey->ended)
        return CST_OUTCOME_ENDED;

    struct cst_stacks *stacks = cst_new_replay_stacks(survey);

    skim.first = survey->reached.events;
    skim.end = UINT64_MAX;

    enum cst_replay_outcome outcome = look_among(survey, skim, stacks, err);

    cst_stacks_close(stacks);
    return outcome;
}

enum cst_replay_outcome cst_skim_unread(struct cst_replay_survey *survey,
                                        const struct cst_sieve *sieve, struct cst_page_span *found,
                                        struct cst_error *err)
{
    return look_in_unread(survey, (struct skim){ .sieve = sieve, .found = found }, err);
}

/* Trace can only be decoded forwards, so backwards this takes ever longer runs of it. */
static enum cst_replay_outcome look_in_read(struct cst_replay_survey *survey, struct skim skim,
                                            struct cst_error *err)
{
    enum cst_replay_outcome outcome = CST_OUTCOME_ENDED;
    uint64_t first = skim.first;

    for (uint64_t run = skim.backwards ? FIRST_RUN : UINT64_MAX;
         outcome == CST_OUTCOME_ENDED && first < skim.end; run *= 2) {
        skim.first = skim.end - CST_MIN(run, skim.end - first);
        outcome = look_among(survey, skim, NULL, err);
        skim.end = skim.first;
    }
    return outcome;
}

/* The nearest page beyond `number` that is known to have a gap, or SIZE_MAX. */
static size_t find_gap(const struct cst_replay_survey *survey, size_t number, bool backwards)
{
    size_t count = survey->has_gap.count, step = backwards ? SIZE_MAX : 1;

    for (size_t page = CST_MIN(number, count) + step; page < count; page += step)
        if (survey->has_gap.at[page])
            return page;
    return SIZE_MAX;
}

enum cst_replay_outcome cst_skim(struct cst_replay_survey *survey, const struct cst_sieve *sieve,
                                 size_t number, bool backwards, struct cst_page_span *found,
                                 struct cst_error *err)
{
    size_t gap = sieve->gaps ? find_gap(survey, number, backwards) : SIZE_MAX;
    size_t after = backwards ? gap : number, before = backwards ? number : gap;
    struct skim skim = { sieve, (uint64_t)(after + 1) * CST_PAGE_EVENTS,
                         before == SIZE_MAX ? survey->reached.events
                                            : (uint64_t)before * CST_PAGE_EVENTS,
                         backwards, found };
    enum cst_replay_outcome outcome = look_in_read(survey, skim, err);

    if (outcome != CST_OUTCOME_ENDED)
        return outcome;
    if (gap == SIZE_MAX)
        return backwards ? outcome : look_in_unread(survey, skim, err);
    *found = (struct cst_page_span){ gap, gap };
    return CST_OUTCOME_ARRIVED;
}

int cst_skim_stacks(struct cst_replay_survey *survey, size_t bookmark, uint64_t end,
                    struct cst_stacks *stacks, struct cst_error *err)
{
    struct cst_pass pass = { .survey = survey, .kind = CST_PASS_LEGS, .stacks = stacks };
    int more = cst_pass_open(&pass, bookmark, err);

    while (more >= 0 && (more = cst_pass_next(&pass, end, err)) > 0)
        continue;
    cst_pass_close(&pass);
    return more;
}

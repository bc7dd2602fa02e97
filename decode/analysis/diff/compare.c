#include "decode/analysis/diff/compare.h"

enum {
    /* How far to look for a call that one run made and the other did not. */
    LOOK_AHEAD = 1 << 16,
    MOST_EXTRA_CALLS = 16,
    LISTED_FRAMES = 256,
    /* Two threads may part so many times, and once more for so many instructions that A's has run.
     */
    FREE_PARTINGS = 25000,
    INSTRUCTIONS_PER_PARTING = 10000,
};

void cst_comparison_free(struct cst_comparison *comparison)
{
    CST_EACH (parting, comparison->partings) {
        free((*parting)->ways[0].frames.at);
        free((*parting)->ways[1].frames.at);
    }
    cst_table_free_all(&comparison->by_place);
    cst_builds_free(&comparison->builds);
    cst_passages_free(&comparison->passages);
    free(comparison->partings.at);
}

static bool has_ended(const struct cst_walk *walk)
{
    return walk->side->ended && !cst_steps_ahead(walk);
}

static uint32_t next_index(const struct cst_walk *walk)
{
    return cst_steps_ahead(walk) ? cst_peek(walk, 0)->index : 0;
}

static uint32_t last_index(const struct cst_walk *walk)
{
    return cst_step_of(walk, walk->frames.count ? walk->frames.at[walk->frames.count - 1].last : 0)
        ->index;
}

/* Returns whether it took a step. */
static bool pass_over_noise(struct cst_comparison *comparison, struct cst_pair *pair, unsigned run)
{
    struct cst_walk *walk = &pair->walks[run];
    bool passed = false;

    for (const struct cst_diff_step *step; (step = cst_peek(walk, 0)); passed = true) {
        if (step->kind == CST_STEP_BRANCH ||
            !(cst_is_count(step) || cst_is_build_difference(&comparison->builds, step)))
            break;
        if (!cst_is_count(step))
            walk->side->paths.steps.keys.at[step->index] |= CST_KEY_PASSED_OVER;
        cst_unpack_step(walk);
        cst_take_step(walk);
    }
    return passed;
}

/* ---- Parting ---- */

/* Whether both next steps are ways on from the same branch. */
static bool is_fork(const struct cst_diff_step *a, const struct cst_diff_step *b)
{
    return a && b && a->kind == b->kind &&
           (a->kind == CST_STEP_ARRIVAL ? a->family == b->family
                                        : a->kind == CST_STEP_BRANCH && a->site == b->site);
}

static uint64_t find_meeting_site(const struct cst_pair *pair)
{
    const struct cst_diff_step *a = cst_peek(&pair->walks[0], 0), *b = cst_peek(&pair->walks[1], 0);
    const struct cst_diff_step *fork =
        a->kind == CST_STEP_BRANCH ? a : cst_step_of(&pair->walks[0], last_index(&pair->walks[0]));
    uint64_t ways[] = { a->next, cst_branch_offset(a->code, cst_branch_number(b->code, b->next)) };

    if (fork->code != a->code || a->next == CST_AT_RETURN || b->next == CST_AT_RETURN)
        return 0;

    uint64_t offset = cst_find_meeting(a->code, fork->offset, ways);

    return offset == CST_AT_RETURN ? 0 : cst_site_of(a, offset);
}

static void describe_way(struct cst_way *way, const struct cst_walk *walk, bool forks)
{
    size_t first = walk->frames.count - CST_MIN(walk->frames.count, LISTED_FRAMES);

    way->step = next_index(walk);
    way->fork = forks && cst_peek(walk, 0)->kind == CST_STEP_BRANCH ? way->step : last_index(walk);
    way->instructions = cst_instructions_of(walk);
    for (size_t i = first; i < walk->frames.count; i++)
        CST_APPEND(way->frames, walk->frames.at[i]);
}

/* `line` is the one whose branches come next, if the builds have other branches for it; or NULL. */
static void note_parting(struct cst_comparison *comparison, struct cst_pair *pair,
                         const struct cst_deciding_line *line)
{
    const struct cst_walk *walks = pair->walks;
    const struct cst_diff_step *a = cst_peek(&walks[0], 0), *b = cst_peek(&walks[1], 0);
    bool forks = line || is_fork(a, b);
    uint64_t place =
        line ? (uintptr_t)line
        : forks && a->kind == CST_STEP_BRANCH
            ? a->site
            : cst_mix(cst_mix(last_index(&walks[0]), next_index(&walks[0])), next_index(&walks[1]));
    struct cst_parting *parting =
        cst_table_obtain(&comparison->by_place, (uintptr_t)pair, place, sizeof *parting);

    if (!parting->times++) {
        describe_way(&parting->ways[0], &walks[0], forks);
        describe_way(&parting->ways[1], &walks[1], forks);
        parting->order = walks[0].switches;
        parting->pair = pair;
        parting->meeting_site = forks && !line ? find_meeting_site(pair) : 0;
        parting->is_by_line = line;
        CST_APPEND(comparison->partings, parting);
    }
    pair->parting = parting;
    pair->partings++;
    pair->state = CST_APART;
    pair->site = parting->meeting_site;
    for (unsigned run = 0; run < 2; run++) {
        pair->goals[run].since = cst_instructions_of(&walks[run]);
        pair->goals[run].arrived = false;
        pair->goals[run].steps = 0;
        pair->goals[run].depth = cst_shared_depth(&comparison->builds, &walks[run]);
    }
}

/* A call begins so many steps `ahead`. Returns how far ahead the step after it is, or 0. */
static size_t pass_call(struct cst_comparison *comparison, const struct cst_pair *pair,
                        unsigned run, size_t ahead)
{
    const struct cst_walk *walk = &pair->walks[run];
    size_t depth = 0;
    bool has_called = false;

    for (const struct cst_diff_step *step; ahead < LOOK_AHEAD && (step = cst_peek(walk, ahead));
         ahead++) {
        if (step->kind == CST_STEP_GAP)
            break;
        if (cst_is_count(step) || cst_is_build_difference(&comparison->builds, step))
            continue;
        if (!depth && has_called)
            return ahead;
        if (!depth && step->kind != CST_STEP_ENTER)
            break;
        has_called = true;
        depth += step->kind == CST_STEP_ENTER;
        depth -= step->kind == CST_STEP_LEAVE;
    }
    return 0;
}

/* Where branches cannot be compared: finds the fewest calls to leave out for the two to agree. */
static bool find_extra_calls(struct cst_comparison *comparison, struct cst_pair *pair)
{
    size_t ahead[2][MOST_EXTRA_CALLS] = { 0 }, counts[2] = { 1, 1 };

    for (size_t total = 1; total < MOST_EXTRA_CALLS; total++) {
        for (unsigned run = 0; run < 2; run++)
            if (counts[run] == total &&
                (ahead[run][total] = pass_call(comparison, pair, run, ahead[run][total - 1])))
                counts[run]++;
        for (size_t a = 0; a <= total && a < counts[0]; a++) {
            if (total - a >= counts[1] || cst_key_ahead(&pair->walks[0], ahead[0][a]) !=
                                              cst_key_ahead(&pair->walks[1], ahead[1][total - a]))
                continue;
            pair->goals[0].steps = ahead[0][a];
            pair->goals[1].steps = ahead[1][total - a];
            return true;
        }
    }
    return false;
}

static bool calls_through_pointer(const struct cst_walk *walk)
{
    const struct cst_diff_step *next = cst_peek(walk, 0);

    return next && next->kind == CST_STEP_ENTER && cst_step_of(walk, last_index(walk))->is_indirect;
}

static bool has_look_ahead(const struct cst_walk *walk, size_t from)
{
    return walk->side->ended || cst_steps_ahead(walk) >= from + LOOK_AHEAD;
}

/* The next steps differ. Returns false if more must be read first. */
static bool part(struct cst_comparison *comparison, struct cst_pair *pair)
{
    struct cst_walk *walks = pair->walks;
    const struct cst_diff_step *a = cst_peek(&walks[0], 0), *b = cst_peek(&walks[1], 0);
    bool forks = is_fork(a, b);
    bool both_return = a && b && a->kind == CST_STEP_LEAVE && b->kind == CST_STEP_LEAVE;
    bool dispatches = calls_through_pointer(&walks[0]) && calls_through_pointer(&walks[1]);

    if (a && b && !forks && !dispatches &&
        !(has_look_ahead(&walks[0], 0) && has_look_ahead(&walks[1], 0)))
        return false;
    note_parting(comparison, pair, NULL);
    pair->by_count = a && b && !forks && !dispatches && find_extra_calls(comparison, pair);
    for (unsigned run = 0; run < 2; run++) {
        pair->goals[run].depth -= both_return;
        if (forks || dispatches || both_return)
            cst_take_step(&walks[run]);
    }
    pair->dispatches = dispatches;
    return true;
}

static void take_steps(struct cst_walk *walk, size_t count)
{
    while (count--)
        cst_take_step(walk);
}

/* They meet at the passage's end at the soonest. Returns false if more must be read first. */
static bool part_by_line(struct cst_comparison *comparison, struct cst_pair *pair,
                         const struct cst_passage *passage)
{
    struct cst_walk *walks = pair->walks;
    size_t beyond[2];

    for (unsigned run = 0; run < 2; run++)
        if (!passage->ends_alike && !has_look_ahead(&walks[run], passage->lengths[run]))
            return false;
    for (unsigned run = 0; run < 2; run++) {
        beyond[run] = cst_steps_ahead(&walks[run]) - passage->lengths[run];
        take_steps(&walks[run], passage->forks[run].entry);
        cst_unpack_step(&walks[run]);
        take_steps(&walks[run], passage->forks[run].member);
    }
    note_parting(comparison, pair, passage->line);
    for (unsigned run = 0; run < 2; run++)
        take_steps(&walks[run], cst_steps_ahead(&walks[run]) - beyond[run]);
    pair->dispatches = false;
    pair->by_count =
        passage->ends_alike || (beyond[0] && beyond[1] && find_extra_calls(comparison, pair));
    return true;
}

/* ---- Meeting again ---- */

static bool has_arrived(struct cst_pair *pair, unsigned run, const struct cst_diff_step *next)
{
    if (pair->by_count)
        return !pair->goals[run].steps--;
    return pair->walks[run].frames.count == pair->goals[run].depth &&
           (pair->dispatches || next->kind == CST_STEP_LEAVE ||
            (next->site == pair->site && next->code && next->kind != CST_STEP_ARRIVAL));
}

static void go_to_goal(struct cst_pair *pair, unsigned run)
{
    struct cst_walk *walk = &pair->walks[run];

    for (const struct cst_diff_step *next;
         !pair->goals[run].arrived && (next = cst_peek(walk, 0));) {
        if (next->kind == CST_STEP_GAP) {
            pair->state = CST_CUT_BY_GAP;
            pair->cut_run = run;
            return;
        }
        pair->goals[run].arrived = has_arrived(pair, run, next);
        if (pair->goals[run].arrived)
            return;
        if (!pair->by_count)
            cst_unpack_step(walk);
        cst_take_step(walk);
        if (!pair->by_count)
            cst_leave_frames(walk, pair->goals[run].depth);
    }
}

static bool returns_next(const struct cst_pair *pair, unsigned run)
{
    return pair->goals[run].arrived && cst_peek(&pair->walks[run], 0)->kind == CST_STEP_LEAVE;
}

/* Returns false if more must be read first. */
static bool seek_meeting(struct cst_pair *pair)
{
    struct cst_parting *parting = pair->parting;
    bool met = true;

    go_to_goal(pair, 0);
    go_to_goal(pair, 1);
    /* One has left by a way that the code does not show, such as an exception. */
    if (pair->site && (returns_next(pair, 0) || returns_next(pair, 1))) {
        pair->site = 0;
        pair->goals[0].arrived = pair->goals[1].arrived = false;
        return true;
    }
    for (unsigned run = 0; run < 2; run++) {
        if (!pair->goals[run].arrived && !has_ended(&pair->walks[run]) && pair->state == CST_APART)
            return false;
        met &= pair->goals[run].arrived;
    }
    for (unsigned run = 0; run < 2; run++) {
        parting->ways[run].apart += cst_instructions_of(&pair->walks[run]) - pair->goals[run].since;
        if (met && parting->times == 1)
            parting->ways[run].meeting = next_index(&pair->walks[run]);
    }
    parting->met |= met && parting->times == 1;
    if (pair->state == CST_APART)
        pair->state = met ? CST_TOGETHER : CST_ENDED_APART;
    if (pair->state == CST_TOGETHER &&
        pair->partings > FREE_PARTINGS + pair->walks[0].instructions / INSTRUCTIONS_PER_PARTING)
        pair->state = CST_TOO_UNLIKE;
    return true;
}

/* ---- Together ---- */

static bool is_at_gap(const struct cst_walk *walk)
{
    return next_index(walk) == CST_STEP_GAP;
}

/* The next steps differ, if only because the builds do. Returns false if more must be read first.
 */
static bool go_apart(struct cst_comparison *comparison, struct cst_pair *pair)
{
    struct cst_walk *walks = pair->walks;
    size_t ahead = cst_steps_ahead(&walks[0]) + cst_steps_ahead(&walks[1]);
    struct cst_passage passage;

    if (ahead < pair->awaited && !walks[0].side->ended && !walks[1].side->ended)
        return false;
    pair->awaited = 0;
    if (!cst_read_passage(&comparison->passages, &comparison->builds, walks,
                          pair->is_in_cut_passage, &passage)) {
        pair->awaited = ahead + ahead / 2;
        return false;
    }
    if (passage.line)
        return part_by_line(comparison, pair, &passage);
    pair->is_in_cut_passage = passage.is_cut;
    take_steps(&walks[0], passage.lengths[0]);
    take_steps(&walks[1], passage.lengths[1]);
    if (passage.lengths[0] || passage.lengths[1])
        return true;
    if (!is_at_gap(&walks[0]) && !is_at_gap(&walks[1]))
        return part(comparison, pair);
    pair->cut_run = !is_at_gap(&walks[0]);
    pair->state = CST_CUT_BY_GAP;
    return true;
}

/* Returns false if more must be read first. */
static bool go_together(struct cst_comparison *comparison, struct cst_pair *pair)
{
    struct cst_walk *walks = pair->walks;

    cst_take_same_steps(walks);

    bool passed = pass_over_noise(comparison, pair, 0);

    if (pass_over_noise(comparison, pair, 1) || passed)
        return true;
    for (unsigned run = 0; run < 2; run++)
        if (!cst_steps_ahead(&walks[run]) && !walks[run].side->ended)
            return false;
    if (has_ended(&walks[0]) && has_ended(&walks[1])) {
        pair->state = CST_COMPARED_WHOLE;
        return true;
    }

    const struct cst_diff_step *a = cst_peek(&walks[0], 0), *b = cst_peek(&walks[1], 0);

    if (is_fork(a, b) && a->kind == CST_STEP_BRANCH &&
        !cst_is_build_difference(&comparison->builds, a))
        return part(comparison, pair);
    if (!is_at_gap(&walks[0]) && !is_at_gap(&walks[1]) &&
        cst_notice_change(&comparison->builds, walks))
        return true;
    return go_apart(comparison, pair);
}

void cst_compare(struct cst_comparison *comparison, struct cst_pair *pair)
{
    bool going = true;

    while (going && pair->state <= CST_APART)
        going = pair->state == CST_APART ? seek_meeting(pair) : go_together(comparison, pair);
}

#include "decode/analysis/diff/passage.h"

enum {
    LONGEST_PASSAGE = 1 << 20, /* entries */
    MOST_TIMES_ALONE = 64,     /* then the other build is taken to have no such line */
};

struct reading {
    struct cst_passages *passages;
    struct cst_builds *builds;
    const struct cst_walk *walks;
    size_t *lengths;
    const struct cst_diff_step *last[2]; /* the latest steps that have a place, or else NULL */
};

void cst_passages_free(struct cst_passages *passages)
{
    cst_line_exits_free(&passages->exits);
    free(passages->taken[0].at);
    free(passages->taken[1].at);
}

/* ---- Finding its end ---- */

static void note_branch(struct reading *reading, unsigned run, uint32_t index, uint32_t member)
{
    const struct cst_walk *walk = &reading->walks[run];
    uint64_t *key = &walk->side->paths.steps.keys.at[index];

    if (*key & CST_KEY_PASSED_OVER)
        return;

    struct cst_line_exit *exit = cst_step_of(walk, index)->kind == CST_STEP_BRANCH
                                     ? cst_exit_of(&reading->passages->exits, walk, run, index)
                                     : NULL;

    if (!exit || exit->line->times_alone >= MOST_TIMES_ALONE)
        *key |= CST_KEY_PASSED_OVER;
    else
        CST_APPEND(
            reading->passages->taken[run],
            (struct cst_taken_exit){ exit, { (uint32_t)reading->lengths[run], member }, index, 0 });
}

static void note_branches(struct reading *reading, unsigned run)
{
    const struct cst_walk *walk = &reading->walks[run];
    const struct cst_diff_steps *steps = &walk->side->paths.steps;
    uint32_t index = walk->queue->steps.at[walk->queue->head + reading->lengths[run]].index;
    struct cst_step_entry entry = steps->entries.at[index];

    reading->last[run] = cst_step_of(walk, index);
    if (!entry.members)
        note_branch(reading, run, index, 0);
    for (uint32_t i = 0; i < entry.members; i++)
        note_branch(reading, run, steps->members.at[entry.first + i].index, i);
}

/* Returns the step that ends the run's part so far, or NULL if there is none within reach. */
static const struct cst_diff_step *read_on(struct reading *reading, unsigned run)
{
    const struct cst_walk *walk = &reading->walks[run];
    size_t *length = &reading->lengths[run];

    for (const struct cst_diff_step *step;
         *length < LONGEST_PASSAGE && (step = cst_peek(walk, *length)); ++*length) {
        if (!cst_is_count(step) && !cst_is_build_difference(reading->builds, step))
            return step;
        if (step->code)
            note_branches(reading, run);
    }
    return NULL;
}

/* Makes the call at the end of the run's part belong to it, with its branches left out. */
static void pass_call(struct reading *reading, unsigned run)
{
    const struct cst_walk *walk = &reading->walks[run];
    size_t *length = &reading->lengths[run], depth = 0;

    for (const struct cst_diff_step *step;
         (step = cst_peek(walk, *length)) && step->kind != CST_STEP_GAP;) {
        ++*length;
        depth += step->kind == CST_STEP_ENTER;
        if (step->kind == CST_STEP_LEAVE && !--depth)
            return;
    }
}

/* The two parts end in other steps. Returns whether one is a call that the builds account for. */
static bool explain(struct reading *reading, const struct cst_diff_step *const ends[2])
{
    enum cst_call_verdict verdicts[2] = { CST_IN_BOTH, CST_IN_BOTH };

    for (unsigned run = 0; run < 2; run++) {
        if (ends[run] && ends[run]->kind == CST_STEP_ENTER)
            verdicts[run] =
                cst_judge_call(reading->builds, reading->walks, run, ends, reading->last);
        if (verdicts[run] == CST_INLINED_IN_OTHER)
            return true;
    }
    for (unsigned run = 0; run < 2; run++) {
        if (verdicts[run] == CST_OPTIMISED_AWAY) {
            pass_call(reading, run);
            return true;
        }
    }
    return false;
}

/* ---- Comparing its lines ---- */

/* Links each line's exits in order, and gives those that both builds have a key to match by. */
static void sort_by_line(struct reading *reading, unsigned run)
{
    struct cst_passages *passages = reading->passages;

    for (size_t i = passages->taken[run].count; i--;) {
        struct cst_taken_exit *taken = &passages->taken[run].at[i];
        struct cst_deciding_line *line = taken->exit->line;

        if (line->passage != passages->count) {
            line->passage = passages->count;
            line->count[0] = line->count[1] = 0;
            line->times_alone += !cst_is_in_both(line);
        }
        if (cst_is_in_both(line))
            reading->walks[run].side->paths.steps.keys.at[taken->index] = taken->exit->key;
        taken->next = line->first[run];
        line->first[run] = i;
        line->count[run]++;
    }
}

/* Whether the run with fewer exits of the line has some of the other's, in their order. */
static bool is_part_of_other(const struct cst_passages *passages,
                             const struct cst_deciding_line *line)
{
    unsigned few = line->count[1] < line->count[0];
    const struct cst_taken_exit *own = passages->taken[few].at, *other = passages->taken[!few].at;
    size_t left = line->count[few], i = line->first[few], j = line->first[!few];

    for (size_t count = line->count[!few]; count && left; count--, j = other[j].next) {
        if (own[i].exit == other[j].exit) {
            i = own[i].next;
            left--;
        }
    }
    return !left;
}

/*
 * A compiler leaves out a test whose outcome it knows, as when it rotates or unrolls a loop. So
 * unless the line has the same code in both, one run may lack any of the other's exits.
 */
static void compare_line(const struct cst_passages *passages, const struct cst_deciding_line *line,
                         bool is_whole, struct cst_passage *passage)
{
    const struct cst_taken_exit *a = passages->taken[0].at, *b = passages->taken[1].at;
    size_t left = CST_MIN(line->count[0], line->count[1]), i = line->first[0], j = line->first[1];

    for (; left && a[i].exit == b[j].exit; left--) {
        i = a[i].next;
        j = b[j].next;
    }
    if (!left ||
        (line->code[0] != line->code[1] && (!is_whole || is_part_of_other(passages, line))))
        return;
    if (passage->line &&
        (a[i].place.entry == passage->forks[0].entry ? a[i].place.member > passage->forks[0].member
                                                     : a[i].place.entry > passage->forks[0].entry))
        return;
    passage->line = line;
    passage->forks[0] = a[i].place;
    passage->forks[1] = b[j].place;
}

static void compare_lines(struct reading *reading, bool is_whole, struct cst_passage *passage)
{
    const struct cst_passages *passages = reading->passages;

    for (size_t i = 0; i < passages->taken[0].count; i++) {
        const struct cst_deciding_line *line = passages->taken[0].at[i].exit->line;

        if (line->first[0] == i && cst_is_in_both(line))
            compare_line(passages, line, is_whole, passage);
    }
}

/* ---- All of it ---- */

static void start(struct reading *reading)
{
    const struct cst_outline *outlines[2];

    reading->passages->count++;
    for (unsigned run = 0; run < 2; run++) {
        const struct cst_walk *walk = &reading->walks[run];
        uint32_t last = walk->frames.count ? walk->frames.at[walk->frames.count - 1].last : 0;

        reading->passages->taken[run].count = 0;
        reading->last[run] = last ? cst_step_of(walk, last) : NULL;
    }
    if (cst_is_newly_changed(reading->builds, reading->walks, outlines))
        cst_read_both_builds(&reading->passages->exits, outlines);
}

bool cst_read_passage(struct cst_passages *passages, struct cst_builds *builds,
                      const struct cst_walk walks[2], bool was_cut, struct cst_passage *passage)
{
    struct reading reading = {
        .passages = passages, .builds = builds, .walks = walks, .lengths = passage->lengths
    };
    const struct cst_diff_step *ends[2];
    bool is_whole = true;

    *passage = (struct cst_passage){ 0 };
    start(&reading);
    do {
        for (unsigned run = 0; run < 2; run++) {
            ends[run] = read_on(&reading, run);
            if (!ends[run] && passage->lengths[run] < LONGEST_PASSAGE && !walks[run].side->ended)
                return false;
        }
        passage->ends_alike = ends[0] && ends[1] &&
                              cst_key_ahead(&walks[0], passage->lengths[0]) ==
                                  cst_key_ahead(&walks[1], passage->lengths[1]);
    } while (!passage->ends_alike && explain(&reading, ends));
    for (unsigned run = 0; run < 2; run++) {
        passage->is_cut |= !ends[run] && passage->lengths[run] >= LONGEST_PASSAGE;
        is_whole &= ends[run] && ends[run]->kind != CST_STEP_GAP;
        sort_by_line(&reading, run);
    }
    if (!was_cut)
        compare_lines(&reading, is_whole, passage);
    return true;
}

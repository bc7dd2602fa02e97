#include "decode/analysis/diff/walk.h"

static bool counts_instructions(const struct cst_diff_step *step)
{
    return step->kind >= CST_STEP_LEAVE || step->kind == CST_STEP_COUNT;
}

static uint64_t instructions_at(const struct cst_walk *walk, struct cst_taken_step taken)
{
    return walk->instructions + (uint64_t)(int32_t)(taken.amount - (uint32_t)walk->instructions);
}

uint64_t cst_instructions_of(const struct cst_walk *walk)
{
    const struct cst_diff_step *next = cst_peek(walk, 0);

    return next && counts_instructions(next)
               ? instructions_at(walk, walk->path->steps.at[walk->path->head])
               : walk->instructions;
}

void cst_take_step(struct cst_walk *walk)
{
    struct cst_taken_step taken = walk->path->steps.at[walk->path->head++];
    const struct cst_diff_step *step = cst_step_of(walk, taken.index);

    if (counts_instructions(step))
        walk->instructions = instructions_at(walk, taken);
    if (step->kind >= CST_STEP_LEAVE && walk->frames.count) {
        walk->frames.at[walk->frames.count - 1].last = taken.index;
        walk->frames.count -= step->kind == CST_STEP_LEAVE;
    } else if (step->kind == CST_STEP_ENTER) {
        CST_APPEND(walk->frames, (struct cst_walk_frame){ taken.index, taken.amount, 0 });
    } else if (step->kind == CST_STEP_SWITCH) {
        walk->switches = taken.amount;
    }
}

/* ---- Many steps at once ---- */

enum {
    LEVELS = 16, /* of calls above the walk's top frame, after which it must catch up */
};

/*
 * Most calls end soon, so frames are not pushed and popped for them. Each level only notes its
 * latest steps, which takes no branch. Where it has had none, they are NULL.
 */
struct level {
    const struct cst_taken_step *latest[CST_KEY_MOVE + 1]; /* by that part of the key */
};

struct scout {
    const uint64_t *keys;
    const struct cst_taken_step *next, *end;
    struct level *levels, *level; /* the first is beneath the walk's top frame */
};

static inline struct scout start_scout(const struct cst_walk *walk, struct level levels[LEVELS + 2])
{
    levels[1].latest[CST_KEY_STAYS] = NULL;
    return (struct scout){ walk->paths->steps.keys.at, walk->path->steps.at + walk->path->head,
                           walk->path->steps.at + walk->path->steps.count, levels, levels + 1 };
}

static inline bool can_go_on(const struct scout *scout)
{
    return scout->next < scout->end && (size_t)(scout->level - scout->levels) - 1 < LEVELS;
}

static inline void go_on(struct scout *scout, uint64_t key)
{
    scout->level[1].latest[CST_KEY_STAYS] = NULL;
    scout->level->latest[key & CST_KEY_MOVE] = scout->next++;
    scout->level += (int)(key & CST_KEY_MOVE) - CST_KEY_STAYS;
}

/* Brings the walk up to the scout. Returns whether it has moved. */
static bool catch_up(struct cst_walk *walk, struct scout scout)
{
    const struct cst_taken_step *first = walk->path->steps.at + walk->path->head,
                                *last = scout.next;

    for (const struct level *level = scout.levels + 1; level <= scout.level; level++) {
        if (level->latest[CST_KEY_STAYS] && walk->frames.count)
            walk->frames.at[walk->frames.count - 1].last = level->latest[CST_KEY_STAYS]->index;
        if (level < scout.level)
            CST_APPEND(walk->frames,
                       (struct cst_walk_frame){ level->latest[CST_KEY_ENTERS]->index,
                                                level->latest[CST_KEY_ENTERS]->amount, 0 });
    }
    if (scout.level == scout.levels && walk->frames.count)
        walk->frames.count--;
    while (last > first && (scout.keys[last[-1].index] & CST_KEY_MOVE) == CST_KEY_ENTERS)
        last--;
    if (last > first)
        walk->instructions = instructions_at(walk, last[-1]);
    walk->path->head += (size_t)(scout.next - first);
    return scout.next > first;
}

void cst_take_same_steps(struct cst_walk walks[2])
{
    for (bool moved = true; moved && cst_steps_ahead(&walks[0]) && cst_steps_ahead(&walks[1]);) {
        struct level levels[2][LEVELS + 2];
        struct scout a = start_scout(&walks[0], levels[0]), b = start_scout(&walks[1], levels[1]);

        while (can_go_on(&a) && can_go_on(&b)) {
            uint64_t key_a = a.keys[a.next->index], key_b = b.keys[b.next->index];

            if (key_a == key_b) {
                go_on(&a, key_a);
                go_on(&b, key_a);
            } else if (key_a & CST_KEY_PASSED_OVER) {
                go_on(&a, key_a);
            } else if (key_b & CST_KEY_PASSED_OVER) {
                go_on(&b, key_b);
            } else {
                break;
            }
        }
        moved = catch_up(&walks[0], a);
        moved |= catch_up(&walks[1], b);
    }
}

void cst_leave_frames(struct cst_walk *walk, size_t depth)
{
    for (bool moved = true; moved && walk->frames.count > depth && cst_steps_ahead(walk);) {
        struct level levels[LEVELS + 2];
        struct scout scout = start_scout(walk, levels);

        while (can_go_on(&scout) && scout.next->index >= CST_STEP_ENTER)
            go_on(&scout, scout.keys[scout.next->index]);
        moved = catch_up(walk, scout);
    }
}

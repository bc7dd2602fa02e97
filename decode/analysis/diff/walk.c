#include "decode/analysis/diff/walk.h"

static bool counts_instructions(const struct cst_diff_step *step)
{
    return step->kind >= CST_STEP_LEAVE || step->kind == CST_STEP_COUNT;
}

static uint64_t instructions_at(const struct cst_walk *walk, uint32_t amount)
{
    return walk->instructions + (uint64_t)(int32_t)(amount - (uint32_t)walk->instructions);
}

uint64_t cst_instructions_of(const struct cst_walk *walk)
{
    const struct cst_diff_steps *steps = &walk->side->paths.steps;
    const struct cst_diff_step *next = cst_peek(walk, 0);

    if (!next || !counts_instructions(next))
        return walk->instructions;

    struct cst_taken_step taken = walk->queue->steps.at[walk->queue->head];
    struct cst_step_entry entry = steps->entries.at[taken.index];

    return instructions_at(walk, taken.amount -
                                     (entry.members ? steps->members.at[entry.first].amount : 0));
}

/* The members end where the packed step was. */
void cst_unpack_step(struct cst_walk *walk)
{
    struct cst_diff_steps *steps = &walk->side->paths.steps;
    struct cst_step_queue *queue = walk->queue;
    struct cst_taken_step packed = queue->steps.at[queue->head];
    struct cst_step_entry entry = steps->entries.at[packed.index];
    uint64_t passed_over = CST_KEY_PASSED_OVER;

    if (!entry.members)
        return;
    queue->head -= entry.members - 1;
    for (uint32_t i = 0; i < entry.members; i++) {
        struct cst_taken_step member = steps->members.at[entry.first + i];

        queue->steps.at[queue->head + i] =
            (struct cst_taken_step){ member.index, packed.amount - member.amount };
        passed_over &= steps->keys.at[member.index];
    }
    steps->keys.at[packed.index] |= passed_over;
}

void cst_take_step(struct cst_walk *walk)
{
    struct cst_taken_step taken = walk->queue->steps.at[walk->queue->head++];
    const struct cst_diff_step *step = cst_step_of(walk, taken.index);

    if (counts_instructions(step))
        walk->instructions = instructions_at(walk, taken.amount);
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
 * Most calls end soon, so a walk does not push and pop their frames. Going ahead of it, each level
 * of calls only notes where its latest steps were, which takes no branch.
 */
struct level {
    uint32_t latest[CST_KEY_MOVE + 1]; /* by that part of the key: how far ahead, plus 1; or 0 */
};

/* The first is beneath the walk's top frame. */
typedef struct level levels_ahead[LEVELS + 2];

static inline struct level *first_level(levels_ahead levels)
{
    levels[1].latest[CST_KEY_STAYS] = 0;
    return &levels[1];
}

static inline bool has_room(const levels_ahead levels, const struct level *level)
{
    return level > levels && level <= levels + LEVELS;
}

/* Returns the level after the step. */
static inline struct level *note(struct level *level, size_t ahead, uint64_t key)
{
    level[1].latest[CST_KEY_STAYS] = 0;
    level->latest[key & CST_KEY_MOVE] = (uint32_t)ahead + 1;
    return level + (key & CST_KEY_MOVE) - CST_KEY_STAYS;
}

static inline const struct cst_taken_step *next_of(const struct cst_walk *walk)
{
    return walk->queue->steps.at + walk->queue->head;
}

static inline const uint64_t *keys_of(const struct cst_walk *walk)
{
    return walk->side->paths.steps.keys.at;
}

/* Takes the `count` steps that have been noted, which have led to `top`. */
static void catch_up(struct cst_walk *walk, const levels_ahead levels, const struct level *top,
                     size_t count)
{
    const struct cst_taken_step *steps = next_of(walk);

    for (const struct level *level = levels + 1; level <= top; level++) {
        if (level->latest[CST_KEY_STAYS] && walk->frames.count)
            walk->frames.at[walk->frames.count - 1].last =
                steps[level->latest[CST_KEY_STAYS] - 1].index;
        if (level < top) {
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it was entered. */
            struct cst_taken_step entry = steps[level->latest[CST_KEY_ENTERS] - 1];

            CST_APPEND(walk->frames, (struct cst_walk_frame){ entry.index, entry.amount, 0 });
        }
    }
    if (top == levels && walk->frames.count)
        walk->frames.count--;
    walk->queue->head += count;
    while (count && keys_of(walk)[steps[count - 1].index] & CST_KEY_ENTERS)
        count--;
    if (count)
        walk->instructions = instructions_at(walk, steps[count - 1].amount);
}

static void take_equal_steps(struct cst_walk walks[2])
{
    const struct cst_taken_step *a = next_of(&walks[0]), *b = next_of(&walks[1]);
    const uint64_t *keys_a = keys_of(&walks[0]), *keys_b = keys_of(&walks[1]);
    size_t most = CST_MIN(cst_steps_ahead(&walks[0]), cst_steps_ahead(&walks[1])), i = 0;
    levels_ahead levels;
    struct level *level = first_level(levels);

    for (; i < most && has_room(levels, level) && keys_a[a[i].index] == keys_b[b[i].index]; i++)
        level = note(level, i, keys_a[a[i].index]);
    catch_up(&walks[0], levels, level, i);
    catch_up(&walks[1], levels, level, i);
}

/* Takes some steps whose keys have all the bits of `wanted`, as far as they have a function. */
static void take_steps_with(struct cst_walk *walk, uint64_t wanted)
{
    const struct cst_taken_step *steps = next_of(walk);
    const uint64_t *keys = keys_of(walk);
    size_t most = cst_steps_ahead(walk), i = 0;
    levels_ahead levels;
    struct level *level = first_level(levels);

    for (; i < most && has_room(levels, level) && steps[i].index >= CST_STEP_ENTER &&
           (keys[steps[i].index] & wanted) == wanted;
         i++)
        level = note(level, i, keys[steps[i].index]);
    catch_up(walk, levels, level, i);
}

void cst_take_same_steps(struct cst_walk walks[2])
{
    while (cst_steps_ahead(&walks[0]) && cst_steps_ahead(&walks[1])) {
        uint64_t a = keys_of(&walks[0])[next_of(&walks[0])->index];
        uint64_t b = keys_of(&walks[1])[next_of(&walks[1])->index];

        if (a == b)
            take_equal_steps(walks);
        else if ((a | b) & CST_KEY_PASSED_OVER)
            take_steps_with(&walks[!(a & CST_KEY_PASSED_OVER)], CST_KEY_PASSED_OVER);
        else if ((a | b) & CST_KEY_PACKED)
            cst_unpack_step(&walks[!(a & CST_KEY_PACKED)]);
        else
            return;
    }
}

void cst_leave_frames(struct cst_walk *walk, size_t depth)
{
    while (walk->frames.count > depth && cst_steps_ahead(walk) &&
           next_of(walk)->index >= CST_STEP_ENTER)
        take_steps_with(walk, 0);
}

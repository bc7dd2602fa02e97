#include "decode/analysis/diff/steps.h"

/* Makes room for `total` items in a list that the comparison may be reading. */
#define RESERVE_SHARED(steps, list, total)                                                         \
    do {                                                                                           \
        if ((total) > (steps)->list.capacity) {                                                    \
            pthread_mutex_lock(&(steps)->growth);                                                  \
            CST_RESERVE((steps)->list, total);                                                     \
            pthread_mutex_unlock(&(steps)->growth);                                                \
        }                                                                                          \
    } while (0)

static uint32_t add_index(struct cst_diff_steps *steps, uint64_t key, struct cst_step_entry entry)
{
    size_t index = steps->keys.count++;

    RESERVE_SHARED(steps, keys, index + 1);
    RESERVE_SHARED(steps, entries, index + 1);
    steps->keys.at[index] = key;
    steps->entries.at[index] = entry;
    return (uint32_t)index;
}

static uint64_t hash_of(const struct cst_diff_step *step)
{
    return cst_mix(cst_mix(step->site, step->kind), step->taken);
}

static uint32_t add(struct cst_diff_steps *steps, struct cst_diff_step step)
{
    unsigned move = step.kind == CST_STEP_ENTER   ? CST_KEY_ENTERS
                    : step.kind == CST_STEP_LEAVE ? CST_KEY_LEAVES
                                                  : CST_KEY_STAYS;

    step.index = add_index(steps, hash_of(&step) << CST_KEY_BITS | move,
                           (struct cst_step_entry){ (uint32_t)steps->list.count, 0 });
    RESERVE_SHARED(steps, list, steps->list.count + 1);
    steps->list.at[steps->list.count++] = step;
    return step.index;
}

void cst_steps_start(struct cst_diff_steps *steps, struct cst_routines *routines, unsigned run)
{
    *steps = (struct cst_diff_steps){ .growth = PTHREAD_MUTEX_INITIALIZER, .routines = routines };
    for (unsigned kind = 0; kind < CST_STEP_ENTER; kind++)
        add(steps, (struct cst_diff_step){ .site = (uint64_t)run << 32, .kind = (uint8_t)kind });
}

void cst_steps_free(struct cst_diff_steps *steps)
{
    CST_EACH (entry, steps->codes)
        if (entry->value)
            free(((struct cst_function_code *)entry->value)->branches.at);
    cst_table_free_all(&steps->codes);
    free(steps->list.at);
    free(steps->keys.at);
    free(steps->entries.at);
    free(steps->members.at);
    cst_table_free(&steps->packed);
    free(steps->blocks.at);
    free(steps->functions.at);
}

uint64_t cst_family_of_file(const struct cst_image *image)
{
    return cst_hash_text(image->build_id ? image->build_id : basename(image->name));
}

uint64_t cst_family_of(const struct cst_function *function)
{
    if (function->unnamed) /* only the same file has the same offsets */
        return cst_family_of_file(function->image);

    /* Without the hash in a Rust symbol, or the suffix of a compiler's copy. */
    const char *copy = *function->symbol == '_' && function->symbol[1] == 'Z'
                           ? strstr(function->name, " [clone ")
                           : strchr(function->name, '.');
    char *name =
        cst_format("%.*s", copy ? (int)(copy - function->name) : INT32_MAX, function->name);
    uint64_t family = cst_hash_text(name);

    free(name);
    return family;
}

static uint64_t family_of(struct cst_diff_steps *steps, const struct cst_function *function)
{
    RESERVE_SHARED(steps, functions, function->id + 1ULL);

    uint64_t *family = &steps->functions.at[function->id].family;

    if (!*family)
        *family = cst_family_of(function);
    return *family;
}

uint64_t cst_site_of(const struct cst_diff_step *step, uint64_t offset)
{
    return cst_mix(cst_mix(step->family, step->code->shape), cst_branch_number(step->code, offset));
}

uint32_t cst_add_routine_steps(struct cst_diff_steps *steps, const struct cst_routine *routine)
{
    struct cst_diff_step step = {
        .family = family_of(steps, routine->function),
        .site = cst_mix(family_of(steps, routine->function), routine->entry),
        .kind = CST_STEP_ENTER,
        .function = routine->function,
        .routine = routine,
    };
    uint32_t entering = add(steps, step);

    step.kind = CST_STEP_LEAVE;
    add(steps, step);
    return entering;
}

/* A step at an instruction of `block`, with no kind yet. */
static struct cst_diff_step step_at(struct cst_diff_steps *steps, const struct cst_block *block,
                                    uint64_t address)
{
    struct cst_place place = cst_place_at(steps->routines, block->mapping, address);
    struct cst_function_code *code =
        cst_table_obtain(&steps->codes, place.function->id * 4ULL + block->isa,
                         (uintptr_t)block->mapping, sizeof *code);

    if (!code->function)
        *code = cst_read_function(steps->routines->program, place.function, block->mapping,
                                  block->isa, address - place.offset);

    struct cst_diff_step step = {
        .family = family_of(steps, place.function),
        .function = place.function,
        .code = code,
        .offset = address - code->start,
    };

    step.site = cst_site_of(&step, step.offset);
    return step;
}

/* A tail call between two places without symbols makes no frame, so none can be left out. */
static bool has_steps(struct cst_diff_steps *steps, const struct cst_block *block)
{
    const struct cst_place *place = cst_place_of(steps->routines, block);

    return !place->function->stub &&
           !cst_is_in_libc_assembly(steps->routines->program, place->function, place->offset);
}

const struct cst_block_steps *cst_add_block_steps(struct cst_diff_steps *steps,
                                                  const struct cst_block *block)
{
    struct cst_block_steps own = *CST_SLOT(steps->blocks, block->id);
    const struct cst_function *function = cst_place_of(steps->routines, block)->function;
    bool is_compared = has_steps(steps, block);
    bool calls = block->ending == CST_ENDS_CALL || block->ending == CST_ENDS_INDIRECT_CALL;

    own.known = true;
    own.family = (uint32_t)family_of(steps, function);
    if (!steps->functions.at[function->id].code) {
        const struct cst_function_code *code = step_at(steps, block, block->start).code;

        steps->functions.at[function->id].code = code;
    }
    own.jumps = block->ending == CST_ENDS_INDIRECT_JUMP && is_compared;
    if (block->ending >= CST_ENDS_JUMP && is_compared &&
        (block->conditional || calls || own.jumps)) {
        struct cst_diff_step step = step_at(steps, block, block->end - block->last_size);

        step.kind = block->conditional ? CST_STEP_BRANCH : CST_STEP_CALL;
        step.is_indirect = block->ending >= CST_ENDS_INDIRECT_JUMP;
        step.next = step.offset + block->last_size;
        if (!block->conditional) {
            own.ending[0] = own.ending[1] = add(steps, step);
        } else if (!cst_is_retry(step.code, step.offset)) {
            own.ending[0] = add(steps, step);
            step.taken = true;
            if (!calls)
                step.next = block->ending == CST_ENDS_JUMP ? block->target - step.code->start
                                                           : CST_AT_RETURN;
            own.ending[1] = add(steps, step);
        }
    }
    steps->blocks.at[block->id] = own;
    return &steps->blocks.at[block->id];
}

/* The amounts of `members` count from the start of their stride. */
static uint32_t add_packed(struct cst_diff_steps *steps, const struct cst_taken_step *members,
                           uint32_t count)
{
    struct cst_step_entry entry = { (uint32_t)steps->members.count, count };
    uint64_t hash = 0;

    RESERVE_SHARED(steps, members, steps->members.count + count);
    for (const struct cst_taken_step *member = members; member < members + count; member++) {
        hash = cst_mix(hash, hash_of(cst_step_at(steps, member->index)));
        steps->members.at[steps->members.count++] =
            (struct cst_taken_step){ member->index, members[count - 1].amount - member->amount };
    }
    return add_index(steps, hash << CST_KEY_BITS | CST_KEY_PACKED | CST_KEY_STAYS, entry);
}

struct cst_stride_step cst_pack_steps(struct cst_diff_steps *steps, const struct cst_event *ranges,
                                      size_t count)
{
    struct cst_taken_step members[CST_MOST_PACKED];
    struct cst_stride_step stride = { 0 };
    uint32_t found = 0, instructions = 0;
    uint64_t hash = 0;

    for (const struct cst_event *range = ranges; range < ranges + count; range++) {
        const struct cst_block_steps *own = cst_steps_of(steps, range->block);

        instructions += range->block->count;
        stride.jumps = own->jumps && range->code;
        if (!own->ending[range->code])
            continue;
        stride.index = own->ending[range->code];
        stride.instructions = (uint16_t)instructions;
        members[found++] = (struct cst_taken_step){ stride.index, instructions };
        hash = cst_mix(hash, (uint64_t)(instructions - members[0].amount) << 32 | stride.index);
    }
    if (found < 2)
        return stride;
    stride.index = (uint32_t)(uintptr_t)cst_table_get(&steps->packed, hash, members[0].index);
    if (!stride.index) {
        stride.index = add_packed(steps, members, found);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table holds the number itself. */
        cst_table_put(&steps->packed, hash, members[0].index, (void *)(uintptr_t)stride.index);
    }
    return stride;
}

uint32_t cst_arrival_step(struct cst_diff_steps *steps, const struct cst_block *block)
{
    if (!cst_steps_of(steps, block)->arrival && has_steps(steps, block)) {
        struct cst_diff_step step = step_at(steps, block, block->start);

        step.kind = CST_STEP_ARRIVAL;
        step.next = step.offset;
        steps->blocks.at[block->id].arrival = add(steps, step);
    }
    return steps->blocks.at[block->id].arrival;
}

/*
 * What a thread's path is made of. A step has a key that is the same in another run, at another
 * address, and in another build whose function has the same branches.
 */
#ifndef CST_ANALYSIS_DIFF_STEPS_H
#define CST_ANALYSIS_DIFF_STEPS_H

#include "decode/analysis/diff/branches.h"
#include "decode/analysis/stacks/leg_steps.h"

enum cst_step_kind {
    CST_STEP_SWITCH,  /* the run comes to this thread from another */
    CST_STEP_GAP,     /* the path is not known from here on */
    CST_STEP_COUNT,   /* it only counts instructions, lest 2^31 pass with no step */
    CST_STEP_ENTER,   /* a function */
    CST_STEP_LEAVE,   /* that function */
    CST_STEP_BRANCH,  /* a conditional one, taken or not. This and the rest have a place */
    CST_STEP_CALL,    /* or a jump through a register */
    CST_STEP_ARRIVAL, /* where such a jump led */
};

/*
 * The low bits of a step's key. They let a comparison follow the stack with no look at the step.
 * The rest is a hash.
 */
enum {
    CST_KEY_LEAVES = 0,
    CST_KEY_STAYS = 1,
    CST_KEY_ENTERS = 2,
    CST_KEY_MOVE = 3,        /* the mask of those three */
    CST_KEY_PASSED_OVER = 4, /* it is known to be a difference between the builds */
    CST_KEY_PACKED = 8,      /* it stands for the steps of a stride */
    CST_KEY_BITS = 4,
};

/* The first three kinds have one step each, whose index is the kind. */
struct cst_diff_step {
    uint64_t family; /* of its function's name, which the compiler's copies of it share */
    uint64_t site;   /* the key of its place, whichever way a branch there went */
    uint32_t index;
    uint8_t kind; /* enum cst_step_kind */
    bool taken, is_indirect;
    const struct cst_function *function;
    const struct cst_function_code *code; /* NULL where the step has no place */
    uint64_t offset;                      /* from the start of `code` */
    uint64_t next;                        /* the offset that a branch leads to */
    const struct cst_routine *routine;    /* that is entered or left */
};

/* What an index stands for: one of `list`, or so many of `members`. */
struct cst_step_entry {
    uint32_t first, members;
};

struct cst_function_steps {
    uint64_t family;                      /* 0 until it is needed */
    const struct cst_function_code *code; /* where it first ran; NULL until then */
};

/*
 * The comparison reads the first five lists while the run's reader adds to them. It holds `growth`
 * meanwhile, which the reader needs only to move them. It alone changes a key, once that is made.
 */
struct cst_diff_steps {
    CST_LIST(uint64_t) keys;                 /* by index */
    CST_LIST(struct cst_step_entry) entries; /* by index */
    CST_LIST(struct cst_diff_step) list;
    CST_LIST(struct cst_taken_step) members;       /* their amounts count back from the last one */
    CST_LIST(struct cst_function_steps) functions; /* by ID */
    pthread_mutex_t growth;

    struct cst_routines *routines;
    CST_LIST(struct cst_block_steps) blocks; /* by ID */
    struct cst_table packed;                 /* indexes, by a hash of their members */
    struct cst_table codes;                  /* by function and mapping */
};

/* `run` is 0 or 1: the first three kinds never match those of the other run. */
void cst_steps_start(struct cst_diff_steps *steps, struct cst_routines *routines, unsigned run);
void cst_steps_free(struct cst_diff_steps *steps);

/* Of packed steps, it is the last. Valid until a step is added. */
static inline const struct cst_diff_step *cst_step_at(const struct cst_diff_steps *steps,
                                                      uint32_t index)
{
    struct cst_step_entry entry = steps->entries.at[index];

    if (entry.members)
        entry = steps->entries.at[steps->members.at[entry.first + entry.members - 1].index];
    return &steps->list.at[entry.first];
}

/* The index of the first of packed steps; or else `index`. */
static inline uint32_t cst_first_member(const struct cst_diff_steps *steps, uint32_t index)
{
    struct cst_step_entry entry = steps->entries.at[index];

    return entry.members ? steps->members.at[entry.first].index : index;
}

struct cst_stride_step cst_pack_steps(struct cst_diff_steps *steps, const struct cst_event *ranges,
                                      size_t count);

/* Adds the step that enters a routine, and returns its index. The next one leaves it. */
uint32_t cst_add_routine_steps(struct cst_diff_steps *steps, const struct cst_routine *routine);

const struct cst_block_steps *cst_add_block_steps(struct cst_diff_steps *steps,
                                                  const struct cst_block *block);

/* Valid until the next call. */
static inline const struct cst_block_steps *cst_steps_of(struct cst_diff_steps *steps,
                                                         const struct cst_block *block)
{
    if (block->id < steps->blocks.count && steps->blocks.at[block->id].known)
        return &steps->blocks.at[block->id];
    return cst_add_block_steps(steps, block);
}

/* 0 in code that has no steps, such as a stub. */
uint32_t cst_arrival_step(struct cst_diff_steps *steps, const struct cst_block *block);

uint64_t cst_family_of(const struct cst_function *function);

/* That of its code without symbols. */
uint64_t cst_family_of_file(const struct cst_image *image);

/* The `site` of the branch at `offset` in the code of `step`. */
uint64_t cst_site_of(const struct cst_diff_step *step, uint64_t offset);

#endif

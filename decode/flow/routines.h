/* What call stacks are made of, and which of them each block belongs to. */
#ifndef CST_FLOW_ROUTINES_H
#define CST_FLOW_ROUTINES_H

#include "decode/program/program.h"
#include "decode/program/symbols.h"

/* A function or, in code without symbols, a place where that code was entered. */
struct cst_routine {
    uint32_t id;                         /* dense, from 0 */
    const char *name;                    /* safe for a terminal */
    const char *quoted;                  /* the name as a JSON string */
    const struct cst_function *function; /* NULL for the unknown routine */
    uint64_t entry;                      /* its offset in an unnamed function; otherwise 0 */
    bool in_kernel;                      /* it lies in the upper half of the address space */
    bool passes_on;                      /* it only leads to the callee, as a PLT stub does */
    bool binds_lazily;                   /* the stub that leads to the loader's resolver */
    bool saves_stack;                    /* setjmp */
    bool switches_stack;                 /* longjmp, and the like */
    bool starts_thread;                  /* clone */
};

struct cst_place {
    const struct cst_function *function; /* NULL where there is no code */
    const struct cst_routine *routine;   /* NULL until cst_routine_of */
    uint64_t offset;
    bool in_kernel;
    bool splits; /* the block runs on into another function: see cst_split_block */
};

struct cst_routines {
    struct cst_program *program;
    struct cst_symbols *symbols;
    CST_LIST(struct cst_place) places; /* by block ID */
    CST_LIST(uint32_t) homes; /* by block ID: 1 + the ID of a function known to hold all of it */
    CST_LIST(struct cst_routine *) list; /* by ID */
    struct cst_table by_entry;
    const struct cst_routine *unknown;
};

void cst_routines_start(struct cst_routines *routines, struct cst_program *program,
                        struct cst_symbols *symbols);
void cst_routines_free(struct cst_routines *routines);

struct cst_place *cst_find_place(struct cst_routines *routines, const struct cst_block *block);

/* Valid until the next call. */
static inline struct cst_place *cst_place_of(struct cst_routines *routines,
                                             const struct cst_block *block)
{
    if (block->id < routines->places.count && routines->places.at[block->id].function)
        return &routines->places.at[block->id];
    return cst_find_place(routines, block);
}

/* `mapping` may be NULL. */
struct cst_place cst_place_at(struct cst_routines *routines, const struct cst_mapping *mapping,
                              uint64_t address);

/* The routine that execution is in, if it came to `place` from another. */
const struct cst_routine *cst_routine_of(struct cst_routines *routines, struct cst_place *place);

/* Its name without C++ parameters. */
static inline const char *cst_brief_name(const struct cst_routine *routine)
{
    return routine->function && !routine->function->unnamed ? routine->function->brief
                                                            : routine->name;
}

/* The path of its image; not safe for a terminal. "" if it has none. */
static inline const char *cst_image_name(const struct cst_routine *routine)
{
    return routine->function && routine->function->image ? routine->function->image->name : "";
}

static inline bool cst_is_entry(const struct cst_place *place)
{
    return place->function && !place->function->unnamed && !place->offset;
}

/* Returns a block's first `count` instructions, which are not all of them, and leaves the rest. */
const struct cst_block *cst_cut_block(struct cst_program *program, const struct cst_block **block,
                                      unsigned count);

/* For a block that `splits`: returns its part in the first function, and leaves the rest. */
const struct cst_block *cst_split_block(struct cst_routines *routines,
                                        const struct cst_block **block);

/* Names that the user gave, and the functions that answer to them. */
struct cst_name_set {
    const char *const *names;
    size_t count;
    CST_LIST(uint8_t) verdicts; /* by function ID; the caller frees it */
};

bool cst_name_set_has(struct cst_name_set *set, const struct cst_function *function);

#endif

#include "decode/flow/routines.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "common/text.h"

static bool is_named(const struct cst_function *function, const char *pattern)
{
    return !function->unnamed && !function->stub &&
           !fnmatch(pattern, function->symbol + strspn(function->symbol, "_"), FNM_EXTMATCH);
}

static struct cst_routine *add_routine(struct cst_routines *routines, char *name)
{
    struct cst_routine *routine = cst_alloc(1, sizeof *routine);

    routine->id = (uint32_t)routines->list.count;
    routine->name = name;
    routine->quoted = cst_json_string(name);
    return CST_APPEND(routines->list, routine);
}

void cst_routines_start(struct cst_routines *routines, struct cst_program *program,
                        struct cst_symbols *symbols)
{
    *routines = (struct cst_routines){ .program = program, .symbols = symbols };
    routines->unknown = add_routine(routines, cst_copy("[unknown]"));
}

void cst_routines_free(struct cst_routines *routines)
{
    CST_EACH (routine, routines->list) {
        free((char *)(*routine)->name);
        free((char *)(*routine)->quoted);
        free(*routine);
    }
    free(routines->list.at);
    free(routines->places.at);
    free(routines->homes.at);
    cst_table_free(&routines->by_entry);
}

struct cst_place cst_place_at(struct cst_routines *routines, const struct cst_mapping *mapping,
                              uint64_t address)
{
    struct cst_place place = { .in_kernel = address >> 63 };

    place.function = cst_function_at(routines->symbols, mapping, address, &place.offset);
    return place;
}

/* How many of a block's instructions lie in `function`, which holds the first. */
static unsigned count_inside(struct cst_routines *routines, const struct cst_block *block,
                             const struct cst_function *function)
{
    unsigned count = 0;

    for (uint64_t at = block->start; at < block->end; count++) {
        if (cst_place_at(routines, block->mapping, at).function != function)
            break;
        at += cst_instruction_size(block->isa, block->bytes + (at - block->start));
    }
    return count;
}

struct cst_place *cst_find_place(struct cst_routines *routines, const struct cst_block *block)
{
    struct cst_place *place = CST_SLOT(routines->places, block->id);

    *place = cst_place_at(routines, block->mapping, block->start);
    place->splits = count_inside(routines, block, place->function) < block->count;
    *CST_SLOT(routines->homes, block->id) = place->splits ? 0 : 1 + place->function->id;
    return place;
}

const struct cst_block *cst_cut_block(struct cst_program *program, const struct cst_block **block,
                                      unsigned count)
{
    const struct cst_block *whole = *block;

    *block = cst_program_slice(program, whole, count, whole->count - count);
    return cst_program_slice(program, whole, 0, count);
}

const struct cst_block *cst_split_block(struct cst_routines *routines,
                                        const struct cst_block **block)
{
    unsigned count = count_inside(routines, *block, cst_place_of(routines, *block)->function);

    return cst_cut_block(routines->program, block, count);
}

static struct cst_routine *describe(struct cst_routines *routines, const struct cst_place *place)
{
    const struct cst_function *function = place->function;
    struct cst_routine *routine = add_routine(
        routines, function->unnamed ? cst_format("%s+0x%" PRIx64, function->name, place->offset)
                                    : cst_copy(function->name));

    routine->function = function;
    routine->in_kernel = place->in_kernel;
    routine->passes_on = function->stub;
    routine->binds_lazily = function->stub && !strcmp(function->name, "lazy-binding@plt");
    routine->saves_stack = is_named(function, "?(sig)setjmp");
    routine->switches_stack =
        is_named(function, "@(*longjmp*|Unwind_*|setcontext|swapcontext|libunwind*jumpto)");
    routine->starts_thread = is_named(function, "@(clone|clone3|bionic_clone|thread_start)");
    return routine;
}

const struct cst_routine *cst_routine_of(struct cst_routines *routines, struct cst_place *place)
{
    if (place->routine)
        return place->routine;
    if (!place->function)
        return routines->unknown;

    uint64_t entry = place->function->unnamed ? place->offset : 0;
    struct cst_routine *routine = cst_table_get(&routines->by_entry, place->function->id, entry);

    if (!routine) {
        routine = describe(routines, place);
        routine->entry = entry;
        cst_table_put(&routines->by_entry, place->function->id, entry, routine);
    }
    return place->routine = routine;
}

bool cst_name_set_has(struct cst_name_set *set, const struct cst_function *function)
{
    enum {
        UNJUDGED,
        OUT,
        IN
    };

    if (!function)
        return false;

    uint8_t *verdict = CST_SLOT(set->verdicts, function->id);

    if (*verdict == UNJUDGED) {
        *verdict = OUT;
        for (size_t i = 0; i < set->count; i++)
            if (cst_function_is_called(function, set->names[i]))
                *verdict = IN;
    }
    return *verdict == IN;
}

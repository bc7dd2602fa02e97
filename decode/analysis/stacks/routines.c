#include "decode/analysis/stacks/routines.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "common/text.h"
#include "decode/program/code/binary.h"

/* The index of the first pattern, from 1, that fits; or 0. Leading underscores do not count. */
static uint8_t find_pattern(const struct cst_function *function, const char *const *patterns,
                            size_t count)
{
    const char *name = function->symbol + strspn(function->symbol, "_");

    for (uint8_t i = 1; i < count && !function->unnamed; i++)
        if (!fnmatch(patterns[i], name, FNM_EXTMATCH))
            return i;
    return 0;
}

static enum cst_kernel_part kernel_part_of(const struct cst_function *function)
{
    static const char *const patterns[] = {
        [CST_VECTORS] = "@(vectors|tramp_vectors|bp_harden_el1_vectors)",
        [CST_CALLS_IRQ_HANDLER] = "handle_@(irq_event?(_percpu)|percpu_devid_*)",
        [CST_ACKNOWLEDGES_IRQ] = "*_@(eoi|ack)_@(irq|parent)",
        [CST_SERVES_SYSTEM_CALL] = "arm64_?(compat_)sys_*",
        [CST_SIGNALS_FAULT] = "?(arm64_)force_sig_@(fault*|mceerr)",
        [CST_OOPSES] = "die?(_kernel_fault)",
        [CST_PANICS] = "?(v)panic",
    };

    return find_pattern(function, patterns, CST_LENGTH(patterns));
}

static enum cst_role role_of(const struct cst_function *function)
{
    /* A stub counts, for its function may be missing or untraced. */
    static const char *const patterns[] = {
        [CST_SAVES_STACK] = "?(sig)setjmp?(@plt)",
        [CST_NEVER_RETURNS] = ("@(?(libc_)?(sig)longjmp?(_chk)|@(set|swap)context|cxa_?(re)throw|"
                               "Unwind_@(RaiseException|Resume*|ForcedUnwind))?(@plt)"),
        [CST_STARTS_THREAD] = "@(clone|clone3|bionic_clone|thread_start)",
        [CST_BINDS_LAZILY] = "lazy-binding@plt",
    };

    return find_pattern(function, patterns, CST_LENGTH(patterns));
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
    free(routines->plain_blocks.at);
    CST_EACH (entry, routines->landing_pads)
        if (entry->value)
            free(((struct cst_landing_pads *)entry->value)->sites.at);
    cst_table_free_all(&routines->landing_pads);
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
    place->sp_write = (uint8_t)cst_sp_write_of(block);
    *CST_SLOT(routines->plain_blocks, block->id) =
        place->splits || place->sp_write ? 0 : 1 + place->function->id;
    return place;
}

const struct cst_landing_pads *cst_landing_pads_of(struct cst_routines *routines,
                                                   const struct cst_image *image)
{
    struct cst_landing_pads *pads = cst_table_get(&routines->landing_pads, image->index, 0);

    if (!pads) {
        const struct cst_binary *binary = cst_binary_of(routines->symbols, image);

        pads = cst_table_obtain(&routines->landing_pads, image->index, 0, sizeof *pads);
        if (binary)
            *pads = cst_read_landing_pads(binary->elf);
    }
    return pads;
}

struct cst_event cst_cut_range(struct cst_program *program, struct cst_event *range, unsigned count)
{
    const struct cst_block *whole = range->block;
    struct cst_event front = { .type = CST_EVENT_RANGE,
                               .block = cst_program_slice(program, whole, 0, count),
                               .load = range->load,
                               .cycles = range->cycles * count / whole->count };

    range->block = cst_program_slice(program, whole, count, whole->count - count);
    range->cycles -= front.cycles;
    return front;
}

struct cst_event cst_split_range(struct cst_routines *routines, struct cst_event *range)
{
    const struct cst_function *first = cst_place_of(routines, range->block)->function;

    return cst_cut_range(routines->program, range, count_inside(routines, range->block, first));
}

static struct cst_routine *describe(struct cst_routines *routines, const struct cst_place *place)
{
    const struct cst_function *function = place->function;
    struct cst_routine *routine = add_routine(
        routines, function->unnamed ? cst_format("%s+0x%" PRIx64, function->name, place->offset)
                                    : cst_copy(function->name));

    routine->function = function;
    routine->in_kernel = place->in_kernel;
    routine->forwards = function->stub;
    routine->role = (uint8_t)role_of(function);
    if (place->in_kernel)
        routine->kernel_part = (uint8_t)kernel_part_of(function);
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

int cst_compare_routines(const struct cst_routine *one, const struct cst_routine *other)
{
    int order = strverscmp(one->name, other->name);

    if (!order)
        order = strcmp(cst_image_name(one), cst_image_name(other));
    if (order || !one->function || !other->function)
        return order;
    order = CST_COMPARE(one->function->address, other->function->address);
    return order || !one->function->image || !other->function->image
               ? order
               : CST_COMPARE(one->function->image->index, other->function->image->index);
}

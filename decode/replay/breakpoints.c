#include "decode/replay/breakpoints.h"

#include "common/search.h"
#include "decode/program/code/spaces.h"

static size_t count_below(const struct cst_breakpoints *breakpoints, uint64_t address)
{
    return CST_COUNT_LEADING(breakpoints->addresses.count, i,
                             breakpoints->addresses.at[i] < address);
}

static bool has_any(const struct cst_breakpoints *breakpoints, uint64_t start, uint64_t size)
{
    size_t next = count_below(breakpoints, start);

    return next < breakpoints->addresses.count && breakpoints->addresses.at[next] - start < size;
}

bool cst_has_breakpoint(const struct cst_breakpoints *breakpoints, uint64_t address)
{
    return has_any(breakpoints, address, 1);
}

bool cst_set_breakpoint(struct cst_breakpoints *breakpoints, uint64_t address, bool wanted)
{
    size_t count = breakpoints->addresses.count, below = count_below(breakpoints, address);

    if (cst_has_breakpoint(breakpoints, address) == wanted)
        return true;
    if (wanted && count == CST_MOST_BREAKPOINTS)
        return false;
    CST_RESERVE(breakpoints->addresses, count + 1);

    uint64_t *at = breakpoints->addresses.at + below;

    memmove(at + wanted, at + !wanted, (count - below - !wanted) * sizeof *at);
    if (wanted)
        *at = address;
    breakpoints->addresses.count = wanted ? count + 1 : count - 1;
    return true;
}

void cst_prepare_breakpoints(struct cst_breakpoints *breakpoints)
{
    uint16_t *distances = breakpoints->distances, distance = UINT16_MAX;

    memset(distances, 0xff, sizeof breakpoints->distances);
    CST_EACH (address, breakpoints->addresses)
        distances[*address % CST_BREAKPOINT_PAGE] = 0;
    /* Twice round, since a block may run on into the next page. */
    for (size_t i = breakpoints->addresses.count ? 2 * CST_BREAKPOINT_PAGE : 0; i--;) {
        uint16_t *own = &distances[i % CST_BREAKPOINT_PAGE];

        distance = *own = (uint16_t)(*own ? distance + (distance != UINT16_MAX) : 0);
    }
}

static bool has_any_in(const struct cst_breakpoints *breakpoints, const struct cst_block *block,
                       const struct cst_mapping *mapping)
{
    if (cst_bytes_image(mapping) != cst_bytes_image(block->mapping))
        return false;

    struct cst_bytes mapped = cst_mapping_bytes(breakpoints->layout->program, mapping);
    uint64_t into = (uintptr_t)block->bytes - (uintptr_t)mapped.at;

    return into < mapped.size &&
           has_any(breakpoints,
                   cst_shown_address(breakpoints->layout, mapping, mapping->start + into),
                   block->end - block->start);
}

bool cst_is_near_breakpoint(const struct cst_breakpoints *breakpoints,
                            const struct cst_block *block)
{
    const struct cst_memory_layout *layout = breakpoints->layout;

    if (!cst_may_have_breakpoint(breakpoints, block))
        return false;
    /* gdb has a file's code at one place, but other code wherever each process has it. */
    if (layout->by_image[block->mapping->image->index])
        return has_any_in(breakpoints, block, block->mapping);
    CST_EACH (space, cst_program_recording(layout->program)->spaces)
        CST_EACH (mapping, (*space)->mappings)
            if (has_any_in(breakpoints, block, mapping))
                return true;
    return false;
}

uint64_t cst_address_in(const struct cst_event *range, unsigned index)
{
    const struct cst_block *block = range->block;
    uint64_t offset = block->isa == CST_T32 ? 0 : 4 * (uint64_t)index;

    for (unsigned i = 0; block->isa == CST_T32 && i < index; i++)
        offset += cst_instruction_size(CST_T32, block->bytes + offset);
    return cst_start_of(range) + offset;
}

int cst_find_breakpoint(const struct cst_breakpoints *breakpoints, const struct cst_event *range,
                        unsigned first, unsigned last)
{
    uint64_t start = cst_start_of(range);
    uint64_t shown = cst_shown_address(breakpoints->layout, range->load->mapping, start);

    if (!has_any(breakpoints, shown, cst_end_of(range) - start))
        return -1;
    for (unsigned i = first;; i = first < last ? i + 1 : i - 1) {
        if (cst_has_breakpoint(breakpoints, cst_address_in(range, i) - start + shown))
            return (int)i;
        if (i == last)
            return -1;
    }
}

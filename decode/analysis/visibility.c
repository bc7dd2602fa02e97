#include "decode/analysis/visibility.h"

#include "decode/analysis/losses.h"
#include "decode/open/raw/unit_options.h"
#include "decode/open/recorded_filter.h"
#include "decode/select/name_set.h"

static void add_interval(struct cst_intervals *intervals, uint64_t start, uint64_t size)
{
    CST_APPEND(intervals->list, (struct cst_interval){ .start = start, .end = start + size });
}

/* ---- What was left out on purpose ---- */

static void add_range_in(struct cst_visibility *visibility, const struct cst_decoded *decoded,
                         const struct cst_image *image, const struct cst_filter_range *range,
                         const struct cst_space *space)
{
    CST_EACH (mapping, space->mappings) {
        uint64_t start = CST_MAX(range->start, mapping->start);
        uint64_t end = CST_MIN(range->end, mapping->end);

        if (mapping->image == image && start < end)
            add_interval(range->exclude ? &visibility->excluded : &visibility->ranges,
                         cst_link_address(decoded->symbols, mapping, start), end - start);
    }
}

/* A comparator matches in any process, but was aimed at the code of one. */
static void add_range(struct cst_visibility *visibility, const struct cst_decoded *decoded,
                      const struct cst_image *image, const struct cst_filter_range *range)
{
    visibility->limit = "the capture's address filter";
    visibility->by_range |= !range->exclude;
    if (range->exclude || !range->pid) {
        CST_EACH (space, decoded->rec->spaces)
            add_range_in(visibility, decoded, image, range, *space);
        return;
    }
    CST_EACH (thread, decoded->rec->threads)
        if ((*thread)->tid == range->pid)
            for (const struct cst_space *space = (*thread)->space; space; space = space->parent)
                add_range_in(visibility, decoded, image, range, space);
}

static bool is_named_by(struct cst_name_set *set, const struct cst_function *function)
{
    return !set->names.count || cst_name_set_has(set, function, 0);
}

/* Only part is selected of a function that the named ones call, or that one is inlined into. */
static void add_functions_that_ran(struct cst_visibility *visibility,
                                   const struct cst_decoded *decoded, struct cst_spots spots)
{
    const struct cst_selection *selection = decoded->selection;
    struct cst_name_set own, within;

    cst_name_set_start(&own, decoded->symbols, selection->functions.at, selection->functions.count);
    cst_name_set_start(&within, decoded->symbols, selection->within.at, selection->within.count);
    visibility->by_function = true;
    CST_EACH (spot, spots) {
        uint64_t offset;

        if ((spot > spots.at && spot[-1].function == spot->function) || spot->function->unnamed ||
            !is_named_by(&own, spot->function) || !is_named_by(&within, spot->function))
            continue;
        cst_function_at(decoded->symbols, spot->mapping, spot->address, &offset);
        add_interval(&visibility->functions, spot->link_address - offset, spot->function->size);
    }
    cst_name_set_free(&own);
    cst_name_set_free(&within);
}

static bool leaves_out_a_core(const struct cst_decoded *decoded)
{
    CST_EACH (source, decoded->rec->sources)
        if ((*source)->protocol < CST_STM && !cst_engine_decodes(decoded->options, *source))
            return true;
    return false;
}

/* A command that is captured is kept on the traced CPUs, or else its absence is a loss. */
static bool shows_only_the_command(const struct cst_decoded *decoded)
{
    const struct cst_selection *selection = decoded->selection;

    CST_EACH (thread, decoded->rec->threads)
        if ((*thread)->targeted && decoded->totals->threads.at[(*thread)->index])
            return !selection->all;
    return false;
}

/* A limit under which any line may have run unseen, or NULL. */
static const char *limit_on_all_code(const struct cst_decoded *decoded,
                                     enum cst_recorded_filter recorded)
{
    const struct cst_trace_filter *filter = &decoded->rec->filter;

    if (cst_selects_last(decoded->selection))
        return "--last or --until";
    if (decoded->selection->time.typed)
        return "--time";
    if (decoded->selection->tids.count)
        return "--tid";
    if (leaves_out_a_core(decoded))
        return "--cpu or --id";
    if (filter->intermittent)
        return "the capture's --start, --stop or --strobe";
    if (recorded == CST_FILTER_BY_CPU || (filter->some_cpus && !shows_only_the_command(decoded)))
        return "the capture's choice of CPUs";
    if (recorded == CST_FILTER_OPAQUE ||
        (recorded == CST_FILTER_UNRECORDED && decoded->totals->shows_filter))
        return "a filter whose addresses are not recorded";
    return NULL;
}

struct cst_visibility cst_visibility_of(const struct cst_decoded *decoded, struct cst_spots spots)
{
    const struct cst_selection *selection = decoded->selection;
    enum cst_recorded_filter recorded = cst_recorded_filter(decoded->rec);
    struct cst_visibility visibility = { .limit = limit_on_all_code(decoded, recorded) };

    visibility.hides_all = visibility.limit != NULL;
    if (visibility.hides_all)
        return visibility;
    CST_EACH (range, decoded->rec->filter.ranges)
        add_range(&visibility, decoded, spots.at->mapping->image, range);
    if (selection->functions.count || selection->within.count ||
        recorded == CST_FILTER_BY_FUNCTION) {
        visibility.limit = recorded == CST_FILTER_BY_FUNCTION ? "the capture's address filter"
                                                              : "--function or --within";
        add_functions_that_ran(&visibility, decoded, spots);
    }
    cst_intervals_settle(&visibility.ranges);
    cst_intervals_settle(&visibility.functions);
    cst_intervals_settle(&visibility.excluded);
    return visibility;
}

void cst_visibility_free(struct cst_visibility *visibility)
{
    free(visibility->ranges.list.at);
    free(visibility->functions.list.at);
    free(visibility->excluded.list.at);
}

/* ---- What is missing by accident ---- */

static bool has_return_stack(const struct cst_recording *rec)
{
    CST_EACH (source, rec->sources)
        if (cst_option_is_on(*source, CST_OPTION_RETURN_STACK))
            return true;
    return false;
}

static bool overlaps(const struct cst_recording *rec, const struct cst_hole *hole,
                     const struct cst_image *image)
{
    CST_EACH (space, rec->spaces)
        CST_EACH (mapping, (*space)->mappings)
            if (mapping->image == image && mapping->start <= hole->highest &&
                mapping->end > hole->lowest)
                return true;
    return false;
}

/*
 * A hole lasts until the trace next gives an address. So one in other code runs on into the image
 * where a direct branch leads there, as in a kernel, or a return from the return stack.
 */
static bool may_hide(const struct cst_recording *rec, const struct cst_hole *hole,
                     const struct cst_spot *spot)
{
    const struct cst_image *image = spot->mapping->image;
    bool in_kernel = spot->address >> 63;

    if (hole->image == image)
        return true;
    if ((hole->reason != CST_GAP_NO_CODE || !hole->image) && overlaps(rec, hole, image))
        return true;
    return hole->branches && in_kernel == hole->lowest >> 63 &&
           (in_kernel || has_return_stack(rec));
}

char *cst_why_incomplete(const struct cst_decoded *decoded, struct cst_spots spots)
{
    static const enum cst_problem_code undecoded_sources[] = { CST_PROBLEM_UNKNOWN_ID,
                                                               CST_PROBLEM_UNKNOWN_SETTING };
    uint64_t losses = cst_count_losses(decoded->rec, decoded->options, decoded->totals);
    bool hidden = decoded->totals->total.gaps[CST_GAP_NO_ADDRESS].size;

    if (losses)
        return cst_format("trace is missing in %s place%s", cst_show_count(losses).text,
                          cst_plural(losses));
    for (size_t i = 0; i < CST_LENGTH(undecoded_sources); i++)
        if (cst_has_problem(decoded->rec, undecoded_sources[i]))
            return cst_copy("the trace of some source is left out");
    CST_EACH (entry, decoded->totals->holes)
        hidden = hidden || (entry->value && may_hide(decoded->rec, entry->value, spots.at));
    return hidden ? cst_format("trace that may be of %s could not be followed",
                               spots.at->mapping->image->name)
                  : NULL;
}

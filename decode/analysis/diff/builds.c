#include "decode/analysis/diff/builds.h"

struct family {
    bool reshaped;  /* its branches are compared only by their lines */
    bool dissolved; /* its entries and returns are not compared */
    bool was_named; /* by cst_is_newly_changed */
};

struct verdict {
    enum cst_call_verdict is;
    size_t marks; /* it holds until there are more */
};

void cst_builds_free(struct cst_builds *builds)
{
    cst_table_free_all(&builds->families);
    cst_table_free_all(&builds->verdicts);
    free(builds->changed.at);
}

static struct family family_of(const struct cst_builds *builds, const struct cst_diff_step *step)
{
    const struct family *family = cst_table_get(&builds->families, step->family, 0);

    return family ? *family : (struct family){ 0 };
}

static void mark(struct cst_builds *builds, const struct cst_diff_step *step, bool dissolved)
{
    struct family *family = cst_table_obtain(&builds->families, step->family, 0, sizeof *family);

    if (!family->reshaped)
        CST_APPEND(builds->changed, step->function->name);
    builds->marks++;
    family->reshaped = true;
    family->dissolved |= dissolved;
}

size_t cst_shared_depth(const struct cst_builds *builds, const struct cst_walk *walk)
{
    size_t depth = walk->frames.count;

    while (depth &&
           family_of(builds, cst_step_of(walk, walk->frames.at[depth - 1].entering)).dissolved)
        depth--;
    return depth;
}

bool cst_is_build_difference(const struct cst_builds *builds, const struct cst_diff_step *step)
{
    if (step->kind < CST_STEP_ENTER)
        return false;
    return step->code ? family_of(builds, step).reshaped : family_of(builds, step).dissolved;
}

/* The entry of the innermost frame that both builds have, or NULL. */
static const struct cst_diff_step *shared_caller(const struct cst_builds *builds,
                                                 const struct cst_walk *walk)
{
    size_t depth = cst_shared_depth(builds, walk);

    return depth ? cst_step_of(walk, walk->frames.at[depth - 1].entering) : NULL;
}

bool cst_is_newly_changed(struct cst_builds *builds, const struct cst_walk walks[2],
                          const struct cst_outline *outlines[2])
{
    const struct cst_diff_step *a = shared_caller(builds, &walks[0]),
                               *b = shared_caller(builds, &walks[1]);
    struct family *family =
        a && b && a->family == b->family ? cst_table_get(&builds->families, a->family, 0) : NULL;

    if (!family || family->was_named)
        return false;
    family->was_named = true;
    outlines[0] = cst_outline_of(&walks[0], a);
    outlines[1] = cst_outline_of(&walks[1], b);
    return outlines[0] && outlines[1];
}

/* ---- Calls ---- */

/* The code that may run in a walk's innermost shared frame. */
struct reach {
    CST_LIST(const struct cst_outline *) outlines;
    struct cst_table seen;
};

static void add_outline(struct reach *reach, const struct cst_outline *outline)
{
    if (outline && !cst_table_get(&reach->seen, (uintptr_t)outline, 0)) {
        cst_table_put(&reach->seen, (uintptr_t)outline, 0, reach);
        CST_APPEND(reach->outlines, outline);
    }
}

/* Adds the compiler's copies that they lead to, and the functions that are inlined in either. */
static void widen(struct reach *reach, const struct cst_builds *builds,
                  struct cst_outlines *outlines)
{
    for (size_t i = 0; i < reach->outlines.count; i++) {
        const struct cst_outline *outline = reach->outlines.at[i];
        uint64_t own = cst_family_of(outline->code.function);

        CST_EACH (callee, outline->callees) {
            const struct family *family = cst_table_get(&builds->families, callee->family, 0);

            if (callee->family == own || (family && family->dissolved))
                add_outline(reach, cst_outline_at(outlines, &outline->code, callee->address));
        }
    }
}

static bool mentions(const struct reach *reach, const struct cst_function *function,
                     enum cst_mention how)
{
    CST_EACH (outline, reach->outlines)
        if (cst_mentions(*outline, function, how))
            return true;
    return false;
}

static void free_reach(struct reach *reach)
{
    free(reach->outlines.at);
    cst_table_free(&reach->seen);
}

static struct reach reach_of_frame(const struct cst_builds *builds, const struct cst_walk *walk,
                                   const struct cst_diff_step *last)
{
    struct reach reach = { 0 };

    for (size_t i = cst_shared_depth(builds, walk) - 1; i < walk->frames.count; i++)
        add_outline(&reach, cst_outline_of(walk, cst_step_of(walk, walk->frames.at[i].entering)));
    if (last)
        add_outline(&reach, cst_outline_of(walk, last));
    widen(&reach, builds, &walk->side->outlines);
    return reach;
}

/* A function that only passes a call on leaves no sign where it is inlined. */
static bool leads_to(const struct cst_builds *builds, const struct cst_walk *walk,
                     const struct cst_diff_step *entry, const struct cst_diff_step *other)
{
    struct reach reach = { 0 };

    if (!other || other->kind != CST_STEP_ENTER || other->function->unnamed)
        return false;
    add_outline(&reach, cst_outline_of(walk, entry));
    widen(&reach, builds, &walk->side->outlines);

    bool leads = mentions(&reach, other->function, CST_CALLED);

    free_reach(&reach);
    return leads;
}

static enum cst_call_verdict look_for_call(const struct cst_builds *builds,
                                           const struct cst_walk walks[2], unsigned run,
                                           const struct cst_diff_step *const next[2],
                                           const struct cst_diff_step *const last[2])
{
    const struct cst_function *callee = next[run]->function;
    const struct cst_diff_step *caller = shared_caller(builds, &walks[run]);
    const struct cst_outline *own = cst_outline_of(&walks[run], caller);
    struct reach reach = reach_of_frame(builds, &walks[!run], last[!run]);
    uint64_t options = reach.outlines.count ? reach.outlines.at[0]->options : 0;
    bool has_other_options = options && own && own->options && own->options != options;
    bool shares_file = callee->image == caller->function->image;
    enum cst_call_verdict verdict = CST_IN_BOTH;

    /* Without debug information, any function of the same file may be inlined. */
    if (mentions(&reach, callee, CST_INLINED_COPY) ||
        (shares_file &&
         ((!options && family_of(builds, caller).reshaped) ||
          (has_other_options && leads_to(builds, &walks[run], next[run], next[!run])))))
        verdict = CST_INLINED_IN_OTHER;
    else if (has_other_options && !(last[run] && last[run]->is_indirect) &&
             !mentions(&reach, callee, CST_CALLED))
        verdict = CST_OPTIMISED_AWAY;
    free_reach(&reach);
    return verdict;
}

static bool has_file_of(const struct cst_walk *walk, const struct cst_function *function)
{
    if (!function->image)
        return true;
    CST_EACH (image, walk->side->paths.stacks->tracks->rec->images)
        if (cst_family_of_file(*image) == cst_family_of_file(function->image))
            return true;
    return false;
}

/* Its code may yet differ, as a kernel patches itself, but not in what is inlined. */
static bool has_same_build(const struct cst_walk *walk, const struct cst_function *function)
{
    return function->image && function->image->build_id && has_file_of(walk, function);
}

/* Code without symbols can be compared only with the same file. */
static bool lacks_counterpart(struct cst_builds *builds, const struct cst_walk walks[2],
                              unsigned run, const struct cst_function *function)
{
    if ((!function->unnamed && !builds->lacks_names[!run]) || has_file_of(&walks[!run], function))
        return false;
    builds->lacks_names[run] |= function->unnamed;
    return true;
}

static uint64_t index_of(const struct cst_diff_step *step)
{
    return step ? step->index : 0;
}

enum cst_call_verdict cst_judge_call(struct cst_builds *builds, const struct cst_walk walks[2],
                                     unsigned run, const struct cst_diff_step *const next[2],
                                     const struct cst_diff_step *const last[2])
{
    const struct cst_diff_step *caller = shared_caller(builds, &walks[run]);
    const struct cst_diff_step *entry = next[run];
    uint64_t place = cst_mix(cst_mix(0, 2 * index_of(caller) + run),
                             index_of(last[0]) << 32 | index_of(last[1]));
    struct verdict *verdict = cst_table_obtain(
        &builds->verdicts, place, index_of(next[0]) << 32 | index_of(next[1]), sizeof *verdict);

    if (verdict->is && verdict->marks == builds->marks)
        return verdict->is;
    if (lacks_counterpart(builds, walks, run, entry->function))
        verdict->is = CST_INLINED_IN_OTHER;
    else if (caller && !has_same_build(&walks[!run], caller->function) &&
             (family_of(builds, caller).reshaped ||
              (!(last[run] && last[run]->is_indirect) &&
               !has_file_of(&walks[!run], caller->function))) &&
             !entry->function->unnamed && cst_shared_depth(builds, &walks[!run]))
        verdict->is = look_for_call(builds, walks, run, next, last);
    else
        verdict->is = CST_IN_BOTH;
    if (verdict->is == CST_INLINED_IN_OTHER)
        mark(builds, entry, true);
    verdict->marks = builds->marks;
    return verdict->is;
}

/* ---- Changed functions ---- */

/* The code that a walk is in, or NULL if no step of its frame has shown that. */
static const struct cst_diff_step *whereabouts(const struct cst_walk *walk)
{
    const struct cst_diff_step *next = cst_peek(walk, 0);
    uint32_t last = walk->frames.count ? walk->frames.at[walk->frames.count - 1].last : 0;

    return next && next->code ? next : last ? cst_step_of(walk, last) : NULL;
}

bool cst_notice_change(struct cst_builds *builds, const struct cst_walk walks[2])
{
    const struct cst_diff_step *places[] = { whereabouts(&walks[0]), whereabouts(&walks[1]) };
    const struct cst_diff_step *known = places[0] ? places[0] : places[1];

    if (!cst_peek(&walks[0], 0) || !cst_peek(&walks[1], 0) || !walks[0].frames.count)
        return false;
    if (!known)
        known = cst_step_of(&walks[0], walks[0].frames.at[walks[0].frames.count - 1].entering);
    if (family_of(builds, known).reshaped || known->function->unnamed)
        return false;
    if (places[0] && places[1]) {
        if (places[0]->family != places[1]->family ||
            places[0]->code->shape == places[1]->code->shape)
            return false;
    } else if ((has_same_build(&walks[0], known->function) &&
                has_same_build(&walks[1], known->function)) ||
               (!places[0] && !places[1] &&
                cst_peek(&walks[0], 0)->kind == cst_peek(&walks[1], 0)->kind)) {
        return false;
    }
    /* With the same code, both would have come to the function's first branch. */
    mark(builds, known, false);
    return true;
}

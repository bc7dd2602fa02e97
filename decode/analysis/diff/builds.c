#include "decode/analysis/diff/builds.h"

#include "decode/program/names/name.h"

struct family {
    bool reshaped;  /* its branches are not compared */
    bool dissolved; /* nor are its entries and returns */
};

void cst_builds_free(struct cst_builds *builds)
{
    cst_table_free_all(&builds->families);
    cst_table_free(&builds->calls);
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

/* Whether `callee` may be inlined in a frame of `walk` from `depth` up. */
static bool may_be_inlined(const struct cst_walk *walk, size_t depth,
                           const struct cst_function *callee, bool shares_file)
{
    struct cst_symbols *symbols = walk->side->symbols;
    char *stem = cst_format("%.*s", (int)strcspn(callee->brief, "."), callee->brief);
    struct cst_name *name = cst_name_open(symbols, stem);
    bool found = false;

    for (size_t i = depth - 1; !found && i < walk->frames.count; i++) {
        enum cst_inlining inlining =
            cst_name_is_inlined_in(name, cst_step_of(walk, walk->frames.at[i].entering)->function);

        found = inlining == CST_INLINED || (inlining == CST_INLINING_UNKNOWN && shares_file);
    }
    cst_name_close(name);
    free(stem);
    return found;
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

static void look_at_call(struct cst_builds *builds, const struct cst_walk walks[2], unsigned run,
                         const struct cst_diff_step *step)
{
    const struct cst_walk *own = &walks[run], *other = &walks[!run];
    size_t depth = cst_shared_depth(builds, own), other_depth = cst_shared_depth(builds, other);
    const struct cst_diff_step *caller =
        depth ? cst_step_of(own, own->frames.at[depth - 1].entering) : NULL;
    uint64_t call = cst_mix(caller ? caller->family : 0, run);

    if (step->function->unnamed ||
        (builds->lacks_names[!run] && !has_file_of(other, step->function))) {
        if (!cst_table_get(&builds->calls, step->family, run) &&
            !has_file_of(other, step->function)) {
            mark(builds, step, true);
            builds->lacks_names[run] |= step->function->unnamed;
        }
        cst_table_put(&builds->calls, step->family, run, builds);
    } else if (caller && other_depth && family_of(builds, caller).reshaped &&
               !cst_table_get(&builds->calls, step->family, call)) {
        cst_table_put(&builds->calls, step->family, call, builds);
        if (may_be_inlined(other, other_depth, step->function,
                           step->function->image == caller->function->image))
            mark(builds, step, true);
    }
}

bool cst_is_build_difference(struct cst_builds *builds, const struct cst_walk walks[2],
                             unsigned run, const struct cst_diff_step *step)
{
    if (step->kind == CST_STEP_ENTER && step == cst_peek(&walks[run], 0))
        look_at_call(builds, walks, run, step);
    if (step->kind < CST_STEP_ENTER)
        return false;
    if (!(step->code ? family_of(builds, step).reshaped : family_of(builds, step).dissolved))
        return false;
    walks[run].side->paths.steps.keys.at[step->index] |= CST_KEY_PASSED_OVER;
    return true;
}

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
    } else if (!places[0] && !places[1] &&
               cst_peek(&walks[0], 0)->kind == cst_peek(&walks[1], 0)->kind) {
        return false;
    }
    /* With the same code, both would have come to the function's first branch. */
    mark(builds, known, false);
    return true;
}

#include "decode/analysis/diff/findings.h"

#include "common/text.h"

enum {
    LINE_REACH = 64, /* bytes after a branch in which to look for the line that it leads to */
};

static const struct cst_diff_step *step_of(const struct cst_side *run, uint32_t index)
{
    return cst_step_at(&run->paths.steps, index);
}

/* Of the routine that it enters or leaves, or NULL. */
static const char *name_of(const struct cst_diff_step *step)
{
    return step->routine ? step->routine->name : NULL;
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

/* Frees `text`. */
static json_t *taken_string(char *text)
{
    json_t *string = json_string(text);

    free(text);
    return string;
}

static struct cst_line line_at(const struct cst_side *run, const struct cst_function_code *code,
                               uint64_t offset)
{
    return cst_line_at(run->outlines.dwarf, code->mapping, code->start + offset);
}

/* Adds "place" and, where they are known, "file" and "line". Returns `object`. */
static json_t *add_place(json_t *object, const struct cst_side *run,
                         const struct cst_function_code *code, uint64_t offset)
{
    char place[CST_PLACE_SIZE];
    struct cst_line line = line_at(run, code, offset);

    cst_name_place(run->paths.steps.routines->symbols, code->mapping, code->start + offset, place);
    json_object_set_new(object, "place", json_string(place));
    if (line.file) {
        json_object_set_new(object, "file", taken_string(cst_printable(line.file->path)));
        json_object_set_new(object, "line", count(line.number));
    }
    return object;
}

static json_t *frame_json(const struct cst_side *run, const struct cst_walk_frame *frame,
                          uint32_t at)
{
    json_t *object = json_pack("{ss}", "function", name_of(step_of(run, frame->entering)));
    const struct cst_diff_step *step = step_of(run, at);

    if (frame->number)
        json_object_set_new(object, "number", count(frame->number));
    return step->code ? add_place(object, run, step->code, step->offset) : object;
}

/* Where in a frame they part. Outside any, it is the function that one of them enters. */
static json_t *fork_json(const struct cst_side *runs, const struct cst_parting *parting)
{
    const struct cst_way *ways = parting->ways;
    unsigned run = !ways[0].frames.count && (ways[1].frames.count || !ways[0].step);
    const struct cst_way *way = &ways[run];

    if (!way->frames.count)
        return json_pack("{ss?}", "function", name_of(step_of(&runs[run], way->step)));
    return frame_json(&runs[run], &way->frames.at[way->frames.count - 1], way->fork);
}

/* The first instruction after a branch is often still of the branch's own line. */
static uint64_t first_of_another_line(const struct cst_side *run, const struct cst_diff_step *step)
{
    const struct cst_function_code *code = step->code;
    struct cst_line own = line_at(run, code, step->offset);
    uint64_t end = cst_branch_offset(code, cst_branch_number(code, step->next));

    for (uint64_t at = step->next; own.file && at <= end && at - step->next < LINE_REACH; at += 2)
        if (!cst_same_line(line_at(run, code, at), own))
            return at;
    return step->next;
}

static void add_way(json_t *object, const struct cst_side *run, const struct cst_way *way)
{
    static const char *const words[] = {
        [CST_STEP_SWITCH] = "ends",    [CST_STEP_ENTER] = "calls",  [CST_STEP_LEAVE] = "returns",
        [CST_STEP_BRANCH] = "goes-on", [CST_STEP_CALL] = "goes-on", [CST_STEP_ARRIVAL] = "jumps",
    };
    const struct cst_diff_step *step = step_of(run, way->step);
    bool branches = way->step && way->step == way->fork && step->kind == CST_STEP_BRANCH;
    json_t *to = NULL;

    if (step->kind == CST_STEP_ENTER)
        to = json_pack("{ss}", "function", name_of(step));
    else if (step->code && (!branches || step->next != CST_AT_RETURN))
        to = add_place(json_object(), run, step->code,
                       branches ? first_of_another_line(run, step) : step->offset);
    json_object_set_new(object, "way",
                        json_string(!branches     ? words[step->kind]
                                    : step->taken ? "taken"
                                                  : "not-taken"));
    if (to)
        json_object_set_new(object, "to", to);
}

static json_t *thread_json(const struct cst_walk *walk)
{
    const struct cst_track *track = walk->queue ? walk->queue->track : NULL;

    if (!track)
        return json_null();
    return json_pack("{so so*}", "thread", taken_string(cst_track_title(track)), "tid",
                     track->tid < 0 ? NULL : json_integer(track->tid));
}

static json_t *way_json(const struct cst_side *run, const struct cst_walk *walk,
                        const struct cst_way *way, bool with_stack)
{
    json_t *object = thread_json(walk), *stack = with_stack ? json_array() : NULL;

    add_way(object, run, way);
    json_object_set_new(object, "after", count(way->instructions));
    json_object_set_new(object, "apart", count(way->apart));
    for (size_t i = way->frames.count; stack && i--;)
        json_array_append_new(
            stack, frame_json(run, &way->frames.at[i],
                              i + 1 == way->frames.count ? way->fork : way->frames.at[i].last));
    if (stack)
        json_object_set_new(object, "stack", stack);
    return object;
}

static json_t *meeting_json(const struct cst_side *run, const struct cst_parting *parting)
{
    const struct cst_diff_step *step = step_of(run, parting->ways[0].meeting);

    if (!parting->met)
        return json_null();
    if (step->code)
        return add_place(json_pack("{ss ss}", "at", "branch", "function", step->function->name),
                         run, step->code, step->offset);
    return json_pack("{ss ss?}", "at", step->kind == CST_STEP_ENTER ? "call" : "return", "function",
                     name_of(step));
}

/* A function has the same name, whichever build has inlined it. */
static void name_inlined(json_t *object, const struct cst_side *run,
                         const struct cst_diff_step *fork)
{
    const struct cst_scope *scope =
        cst_scope_at(run->outlines.dwarf, fork->code->mapping, fork->code->start + fork->offset);

    if (scope && scope->outer) {
        json_object_set_new(object, "function", taken_string(cst_scope_name(scope)));
        json_object_del(object, "number");
    }
}

static json_t *parting_json(const struct cst_side runs[2], const struct cst_parting *parting,
                            bool in_full)
{
    json_t *object = fork_json(runs, parting);
    const struct cst_diff_step *fork = step_of(&runs[0], parting->ways[0].fork);

    if (parting->is_by_line)
        name_inlined(object, &runs[0], fork);
    if (in_full && fork->code && json_object_get(object, "line")) {
        struct cst_recording *rec = cst_program_recording(runs[0].paths.steps.routines->program);

        json_object_set_new(
            object, "source",
            taken_string(cst_describe_line(runs[0].outlines.dwarf, rec, fork->code->mapping,
                                           fork->code->start + fork->offset)));
    }
    json_object_set_new(object, "times", count(parting->times));
    for (unsigned run = 0; run < 2; run++)
        json_object_set_new(
            object, run ? "b" : "a",
            way_json(&runs[run], &parting->pair->walks[run], &parting->ways[run], in_full));
    /* One build has the opposite condition, so only where they go tells them apart. */
    if (parting->is_by_line && fork->taken == step_of(&runs[1], parting->ways[1].fork)->taken)
        for (unsigned run = 0; run < 2; run++)
            json_object_set_new(json_object_get(object, run ? "b" : "a"), "way",
                                json_string("goes-on"));
    json_object_set_new(object, "meeting", meeting_json(&runs[0], parting));
    return object;
}

static json_t *pair_json(const struct cst_pair *pair)
{
    static const char *const words[] = {
        [CST_COMPARED_WHOLE] = "whole",  [CST_ENDED_APART] = "ends-apart",
        [CST_CUT_BY_GAP] = "gap",        [CST_OUT_OF_STEP] = "out-of-step",
        [CST_TOO_UNLIKE] = "too-unlike", [CST_UNPAIRED] = "unpaired",
    };
    json_t *object = json_pack("{ss so so}", "compared", words[pair->state], "a",
                               thread_json(&pair->walks[0]), "b", thread_json(&pair->walks[1]));

    if (pair->state == CST_CUT_BY_GAP)
        json_object_set_new(object, "gap_in", json_string(pair->cut_run ? "b" : "a"));
    if (pair->state >= CST_CUT_BY_GAP && pair->state < CST_UNPAIRED)
        json_object_set_new(object, "after", count(pair->walks[pair->cut_run].instructions));
    return object;
}

static json_t *row_json(const struct cst_diff_row *row)
{
    return json_pack("{ss so so so so so so}", "name", row->name, "a", count(row->own[0]), "b",
                     count(row->own[1]), "inclusive_a", count(row->inclusive[0]), "inclusive_b",
                     count(row->inclusive[1]), "calls_a", count(row->calls[0]), "calls_b",
                     count(row->calls[1]));
}

struct line_reading {
    const struct cst_diff *diff;
    unsigned run;
};

static void *read_lines(void *context)
{
    const struct line_reading *reading = context;
    const struct cst_side *run = &reading->diff->sides[reading->run];

    CST_EACH (parting, reading->diff->comparison.partings) {
        const struct cst_diff_step *step = step_of(run, (*parting)->ways[reading->run].fork);

        if (step->code)
            line_at(run, step->code, step->offset);
    }
    return NULL;
}

/* Reading a unit's lines can take longer than decoding a small trace, so both runs do it at once.
 */
static void read_lines_of_both(const struct cst_diff *diff)
{
    struct line_reading readings[] = { { diff, 0 }, { diff, 1 } };
    pthread_t thread;

    if (!diff->sides[1].has_thread || pthread_create(&thread, NULL, read_lines, &readings[1]))
        return;
    read_lines(&readings[0]);
    pthread_join(thread, NULL);
}

json_t *cst_diff_json(const struct cst_diff *diff)
{
    json_t *first = json_null(), *later = json_array(), *threads = json_array();
    json_t *changed = json_array(), *rows = json_array();
    bool complete = diff->pairing.list.count;
    const struct cst_side *runs = diff->sides;

    read_lines_of_both(diff);
    CST_EACH (parting, diff->comparison.partings) {
        if (parting == diff->comparison.partings.at)
            first = parting_json(runs, *parting, true);
        else
            json_array_append_new(later, parting_json(runs, *parting, false));
    }
    CST_EACH (pair, diff->pairing.list) {
        json_array_append_new(threads, pair_json(*pair));
        complete &= (*pair)->state <= CST_ENDED_APART;
    }
    CST_EACH (name, diff->comparison.builds.changed)
        json_array_append_new(changed, json_string(*name));
    CST_EACH (row, diff->rows)
        if ((*row)->own[0] || (*row)->own[1])
            json_array_append_new(rows, row_json(*row));
    return json_pack("{so so so so sb so so so}", "a", count(diff->totals[0]), "b",
                     count(diff->totals[1]), "divergence", first, "later", later, "complete",
                     complete, "threads", threads, "changed", changed, "rows", rows);
}

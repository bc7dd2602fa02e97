/* diff: where two runs part, and what each function cost in them. */
#include "decode/analysis/diff/findings.h"
#include "decode/cli/json.h"
#include "decode/job/comparing.h"
#include "decode/job/views.h"

enum {
    SHOWN_PARTINGS = 10,
    SHOWN_FRAMES = 20,
    SHOWN_ROWS = 30,
    SHOWN_NAMES = 8,
};

static const char *const runs[] = { "a", "b" };

static bool is(const json_t *object, const char *key, const char *value)
{
    return !strcmp(cst_text_of(object, key), value);
}

static struct cst_shown count_of(const json_t *object, const char *key)
{
    return cst_show_count(cst_number_of(object, key));
}

/* Such as "sort.c:12 (sort+0x10)", with `before` ahead of it; nothing if it has no place. */
static void put_place(struct cst_output *out, const char *before, const json_t *place)
{
    if (json_object_get(place, "line"))
        cst_put_format(out, "%s%s:%u (%s)", before, basename(cst_text_of(place, "file")),
                       (unsigned)cst_number_of(place, "line"), cst_text_of(place, "place"));
    else if (json_object_get(place, "place"))
        cst_put_format(out, "%s%s", before, cst_text_of(place, "place"));
}

/* As --within takes it. */
static void put_call(struct cst_output *out, const json_t *frame)
{
    cst_put_text(out, cst_text_of(frame, "function"));
    if (cst_number_of(frame, "number")) {
        cst_put_text(out, "#");
        cst_put_decimal(out, cst_number_of(frame, "number"));
    }
}

static void put_way(struct cst_output *out, char label, const json_t *way)
{
    static const struct {
        const char *key, *words;
    } ways[] = {
        { "taken", "takes the branch" },
        { "not-taken", "does not take the branch" },
        { "jumps", "jumps" },
        { "calls", "calls " },
        { "returns", "returns" },
        { "goes-on", "goes on" },
        { "ends", "has no more trace" },
    };
    const json_t *to = json_object_get(way, "to");

    cst_put_format(out, "  %c ", label);
    for (size_t i = 0; i < CST_LENGTH(ways); i++)
        if (is(way, "way", ways[i].key))
            cst_put_text(out, ways[i].words);
    cst_put_text(out, cst_text_of(to, "function"));
    put_place(out, is(way, "way", "not-taken") ? ", and goes on to " : " to ", to);
    cst_put_format(out, ", after %s instructions of %s\n", count_of(way, "after").text,
                   cst_text_of(way, "thread"));
}

static void put_stack(struct cst_output *out, const json_t *stack)
{
    for (size_t i = 0; i < CST_MIN(json_array_size(stack), SHOWN_FRAMES); i++) {
        cst_put_text(out, i ? "         " : "  stack: ");
        put_call(out, json_array_get(stack, i));
        put_place(out, " at ", json_array_get(stack, i));
        cst_put_text(out, "\n");
    }
    if (json_array_size(stack) > SHOWN_FRAMES)
        cst_put_text(out, "         and more\n");
}

static void put_first_parting(struct cst_output *out, const json_t *parting)
{
    const json_t *a = json_object_get(parting, "a"), *b = json_object_get(parting, "b");
    const json_t *meeting = json_object_get(parting, "meeting");

    cst_put_format(out, "The runs first part in %s", cst_text_of(parting, "function"));
    put_place(out, ", at ", parting);
    cst_put_text(out, "\n");
    if (json_object_get(parting, "source"))
        cst_put_format(out, "    %s\n", cst_text_of(parting, "source"));
    put_way(out, 'A', a);
    put_way(out, 'B', b);
    put_stack(out, json_object_get(a, "stack"));
    if (json_is_null(meeting)) {
        cst_put_text(out, "They are not seen to meet again.\n");
        return;
    }
    cst_put_format(out, "They meet again %s %s%s",
                   is(meeting, "at", "branch") ? "in"
                   : is(meeting, "at", "call") ? "at a call of"
                                               : "as",
                   cst_text_of(meeting, "function"), is(meeting, "at", "return") ? " returns" : "");
    put_place(out, ", at ", meeting);
    if (cst_number_of(parting, "times") > 1)
        cst_put_format(out, ". They part there %s times", count_of(parting, "times").text);
    cst_put_format(out, ". Apart, A runs %s instructions and B %s.\n", count_of(a, "apart").text,
                   count_of(b, "apart").text);
}

static void put_later_partings(struct cst_output *out, const json_t *later)
{
    size_t count = json_array_size(later);

    if (count)
        cst_put_format(out, "\n%10s%14s%14s  %s\n", "times", "apart in A", "apart in B",
                       "they also part in");
    for (size_t i = 0; i < CST_MIN(count, SHOWN_PARTINGS); i++) {
        const json_t *parting = json_array_get(later, i);

        cst_put_format(out, "%10s%14s%14s  ", count_of(parting, "times").text,
                       count_of(json_object_get(parting, "a"), "apart").text,
                       count_of(json_object_get(parting, "b"), "apart").text);
        put_call(out, parting);
        put_place(out, " at ", parting);
        cst_put_text(out,
                     json_is_null(json_object_get(parting, "meeting")) ? ", for good\n" : "\n");
    }
    if (count > SHOWN_PARTINGS)
        cst_put_format(out, "%40sand at %zu more places, which --json lists\n", "",
                       count - SHOWN_PARTINGS);
}

/* Returns whether the pair needed a remark. */
static bool put_limit(struct cst_output *out, const json_t *pair)
{
    bool in_b = is(pair, "gap_in", "b") || json_is_null(json_object_get(pair, "a"));
    const char *thread = cst_text_of(json_object_get(pair, runs[in_b]), "thread");
    char label = in_b ? 'B' : 'A';

    if (is(pair, "compared", "unpaired"))
        cst_put_format(out, "Only %c has a thread like %s.\n", label, thread);
    else if (is(pair, "compared", "gap") && !cst_number_of(pair, "after"))
        cst_put_format(out,
                       "In %c, the start of %s is lost, so its path is not compared. --within "
                       "NAME#N compares a whole call.\n",
                       label, thread);
    else if (is(pair, "compared", "gap"))
        cst_put_format(out,
                       "In %c, %s has a gap after %s instructions, and its path is not compared "
                       "past that. --within NAME#N compares a later call.\n",
                       label, thread, count_of(pair, "after").text);
    else if (is(pair, "compared", "out-of-step"))
        cst_put_format(out,
                       "%s of %c runs at too different a time in the two, and its path is not "
                       "compared past %s instructions. --tid compares it alone.\n",
                       thread, label, count_of(pair, "after").text);
    else if (is(pair, "compared", "too-unlike"))
        cst_put_format(out,
                       "%s of %c parts from its pair so often that its path is not compared past "
                       "%s instructions. --within or --time compares a later part.\n",
                       thread, label, count_of(pair, "after").text);
    else
        return false;
    return true;
}

static void put_limits(struct cst_output *out, const json_t *found)
{
    const json_t *threads = json_object_get(found, "threads");
    const json_t *changed = json_object_get(found, "changed");
    size_t remarks = 0, i = 0;

    for (; i < json_array_size(threads) && remarks < SHOWN_NAMES; i++)
        remarks += put_limit(out, json_array_get(threads, i));
    if (i < json_array_size(threads))
        cst_put_text(out, "--json lists all the threads.\n");
    for (i = 0; i < CST_MIN(json_array_size(changed), SHOWN_NAMES); i++)
        cst_put_format(out, "%s%s",
                       i ? ", "
                         : "These differ between the builds, so they are compared by their calls "
                           "and source lines: ",
                       json_string_value(json_array_get(changed, i)));
    if (i)
        cst_put_text(out, i < json_array_size(changed) ? " and more.\n" : ".\n");
}

static void put_paths(struct cst_output *out, const json_t *found)
{
    const json_t *first = json_object_get(found, "divergence");

    if (!json_is_null(first))
        put_first_parting(out, first);
    else if (!json_array_size(json_object_get(found, "threads")))
        cst_put_text(out, "No paths are compared: the kernel's is only under --kernel, or --within "
                          "one of its functions.\n");
    else if (json_is_true(json_object_get(found, "complete")) &&
             !json_array_size(json_object_get(found, "changed")))
        cst_put_text(out, "The runs take the same path.\n");
    else
        cst_put_text(out, "The runs do not part, as far as they can be compared.\n");
    put_later_partings(out, json_object_get(found, "later"));
    put_limits(out, found);
}

static void put_change(struct cst_output *out, uint64_t a, uint64_t b)
{
    char *change = cst_format("%s%s",
                              b > a   ? "+"
                              : b < a ? "-"
                                      : "",
                              cst_show_count(CST_MAX(a, b) - CST_MIN(a, b)).text);

    cst_put_format(out, "%14s%14s%14s", cst_show_count(a).text, cst_show_count(b).text, change);
    if (a)
        cst_put_format(out, " %+8.1f%%", 100 * ((double)b - (double)a) / (double)a);
    else
        cst_put_format(out, "%10s", "new");
    free(change);
}

static void put_costs(struct cst_output *out, const struct cst_diff *diff)
{
    size_t changed = 0;

    cst_put_format(out, "\n%14s%14s%14s%10s%12s%12s  function\n", "A", "B", "change", "",
                   "calls in A", "calls in B");
    put_change(out, diff->totals[0], diff->totals[1]);
    cst_put_format(out, "%24s  (all instructions)\n", "");
    CST_EACH (each, diff->rows) {
        const struct cst_diff_row *row = *each;

        if (row->own[0] == row->own[1] || changed++ >= SHOWN_ROWS)
            continue;
        put_change(out, row->own[0], row->own[1]);
        cst_put_format(out, "%12s%12s  %s\n", cst_show_count(row->calls[0]).text,
                       cst_show_count(row->calls[1]).text, row->name);
    }
    if (changed > SHOWN_ROWS)
        cst_put_format(out, "%78sand %zu more, which --json lists\n", "", changed - SHOWN_ROWS);
}

static void put_inputs(struct cst_output *out, const json_t *inputs)
{
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);

        cst_put_format(out, "%c: %s%s%s\n", i ? 'B' : 'A', cst_text_of(input, "path"),
                       json_object_get(input, "selection") ? " " : "",
                       cst_text_of(input, "selection"));
    }
    cst_put_text(out, "\n");
}

int cst_view_diff(struct cst_job *job, struct cst_error *err)
{
    if (job->request->html)
        return cst_export_diff_html(job, err);

    struct cst_diff *diff = cst_job_decode_both(job, err) < 0 ? NULL : cst_job_compare(job, err);

    if (!diff)
        return -1;

    json_t *found = cst_job_diff_json(job, diff);

    if (job->request->json) {
        cst_put_document(job->out, found, JSON_COMPACT);
        cst_put_text(job->out, "\n");
    } else {
        put_inputs(job->out, json_object_get(found, "inputs"));
        put_paths(job->out, found);
        put_costs(job->out, diff);
    }
    json_decref(found);
    cst_diff_free(diff);
    return 0;
}

/* The summary, as JSON or as text. The text is made from the same document, so the two agree. */
#include "decode/cli/json.h"
#include "decode/job/summary.h"
#include "decode/job/views.h"

enum {
    MOST_IDLE_ROWS = 12 /* images or threads in which nothing ran, shown if nothing ran at all */
};

static struct cst_shown count_at(const json_t *object, const char *key)
{
    return cst_show_count(cst_number_of(object, key));
}

static void print_counts(struct cst_output *out, const json_t *counts)
{
    static const char *const extras[][2] = { { "exceptions", "exceptions" },
                                             { "software_events", "software events" },
                                             { "timestamps", "timestamps" },
                                             { "cycles", "cycles" } };
    double undecoded = json_real_value(json_object_get(counts, "undecoded_share"));

    cst_put_format(out, "%s instructions", count_at(counts, "instructions").text);
    for (size_t i = 0; i < CST_LENGTH(extras); i++)
        if (cst_number_of(counts, extras[i][0]))
            cst_put_format(out, ", %s %s", count_at(counts, extras[i][0]).text, extras[i][1]);
    if (undecoded > 0)
        cst_put_format(out, "; %s of the branches not followed", cst_show_share(undecoded).text);
    if (cst_number_of(counts, "losses"))
        cst_put_format(out, "; trace is missing in %s place%s", count_at(counts, "losses").text,
                       cst_plural(cst_number_of(counts, "losses")));
    cst_put_text(out, "\n");
}

static void print_fact(struct cst_output *out, const json_t *fact)
{
    cst_put_format(out, "  %s: %s\n", cst_text_of(fact, "name"), cst_text_of(fact, "value"));
}

static void print_buffer(struct cst_output *out, const json_t *buffer)
{
    cst_put_format(out, "  %-12s %s, %s", cst_text_of(buffer, "name"),
                   cst_show_size(cst_number_of(buffer, "bytes")).text,
                   cst_text_of(buffer, "framing"));
    if (cst_number_of(buffer, "segments") != 1)
        cst_put_format(out, ", %s segments", count_at(buffer, "segments").text);
    cst_put_text(out, json_is_true(json_object_get(buffer, "wrapped")) ? ", wrapped\n" : "\n");
}

static void print_source(struct cst_output *out, const json_t *source)
{
    cst_put_format(out, "  %-12s id 0x%02x  %-5s", cst_text_of(source, "buffer"),
                   (unsigned)cst_number_of(source, "id"), cst_text_of(source, "protocol"));
    if (json_is_integer(json_object_get(source, "cpu")))
        cst_put_format(out, "  cpu %s", count_at(source, "cpu").text);
    if (json_is_true(json_object_get(source, "registers_assumed")))
        cst_put_text(out, "  (ID registers assumed)");
    if (!cst_number_of(source, "bytes")) {
        cst_put_text(out, "  no trace\n");
        return;
    }
    cst_put_format(out, "  %s: ", cst_show_size(cst_number_of(source, "bytes")).text);
    print_counts(out, source);
}

static void print_image(struct cst_output *out, const json_t *image)
{
    const char *status = cst_text_of(image, "status");

    cst_put_format(out, "  %14s  %18s  %s%s\n", count_at(image, "instructions").text,
                   cst_text_of(image, "base"), cst_text_of(image, "file"),
                   !strcmp(status, "wrong")     ? "  (not the code that ran)"
                   : !strcmp(status, "missing") ? "  (not at hand)"
                                                : "");
    if (*cst_text_of(image, "evidence"))
        cst_put_format(out, "  %34s  %s\n", "", cst_text_of(image, "evidence"));
}

static void print_thread(struct cst_output *out, const json_t *thread)
{
    cst_put_format(out, "  %14s  %d/%d  %s\n", count_at(thread, "instructions").text,
                   (int)cst_number_of(thread, "pid"), (int)cst_number_of(thread, "tid"),
                   cst_text_of(thread, "comm"));
}

static void print_problem(struct cst_output *out, const json_t *problem)
{
    cst_put_format(out, "  %s: %s\n", cst_text_of(problem, "code"),
                   cst_text_of(problem, "message"));
}

static void print_rows(struct cst_output *out, const char *heading, const json_t *rows,
                       void (*print)(struct cst_output *, const json_t *))
{
    size_t idle = 0, count = json_array_size(rows), most_idle = MOST_IDLE_ROWS;

    for (size_t i = 0; i < count; i++)
        if (cst_number_of(json_array_get(rows, i), "instructions"))
            most_idle = 0;

    if (count && heading)
        cst_put_format(out, "\n%s\n", heading);
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(rows, i);
        bool is_idle =
            (print == print_image || print == print_thread) && !cst_number_of(row, "instructions");

        if (!is_idle || ++idle <= most_idle)
            print(out, row);
    }
    if (idle > most_idle)
        cst_put_format(out, "  and %s more with no instructions; --json lists them\n",
                       cst_show_count(idle - most_idle).text);
}

static void print_summary(struct cst_output *out, const json_t *summary)
{
    const char *reason;
    json_t *count, *gaps = json_object_get(summary, "gaps");

    cst_put_format(out, "%s (%s): ", cst_text_of(summary, "input"), cst_text_of(summary, "format"));
    print_counts(out, summary);
    print_rows(out, NULL, json_object_get(summary, "facts"), print_fact);
    print_rows(out, "Buffers", json_object_get(summary, "buffers"), print_buffer);
    print_rows(out, "Sources", json_object_get(summary, "sources"), print_source);
    print_rows(out, "Code (instructions, base, file)", json_object_get(summary, "images"),
               print_image);
    print_rows(out, "Threads (instructions, pid/tid, name)", json_object_get(summary, "threads"),
               print_thread);
    if (json_object_size(gaps))
        cst_put_text(out, "\nGaps\n");
    json_object_foreach (gaps, reason, count)
        cst_put_format(out, "  %14s  %s\n",
                       cst_show_count((uint64_t)json_integer_value(count)).text, reason);
    print_rows(out, "Problems", json_object_get(summary, "problems"), print_problem);
}

int cst_view_info(struct cst_job *job, struct cst_error *err)
{
    struct cst_input *input = cst_job_decode(job, 0, err);

    if (!input)
        return -1;
    if (cst_flow_drain(input->flow, NULL, &job->out->failure, err) < 0)
        return -1;

    json_t *summary = cst_summarise(input, &job->request->options->engine);

    if (job->request->json) {
        cst_put_document(job->out, summary, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        cst_put_text(job->out, "\n");
    } else {
        print_summary(job->out, summary);
    }
    json_decref(summary);
    return 0;
}

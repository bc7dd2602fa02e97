/* export --to timeline: Trace Event JSON, for Perfetto and Chrome's viewers. */
#include <stdio.h>

#include "decode/export/slices.h"
#include "decode/job/caveats.h"
#include "decode/job/views.h"

struct ids {
    char text[48];
    size_t length; /* 0 until it is made */
};

struct timeline {
    struct cst_slices slices;
    CST_LIST(struct ids) ids; /* by track index */
};

static void put_ids(struct cst_slices *slices, const struct cst_slice_row *row)
{
    struct ids *ids = CST_SLOT(((struct timeline *)slices)->ids, row->track->index);

    if (!ids->length)
        ids->length = (size_t)snprintf(ids->text, sizeof ids->text, "\"pid\":%d,\"tid\":%d",
                                       row->pid, row->tid);
    cst_put(slices->out, ids->text, ids->length);
}

static void put_microseconds(struct cst_output *out, uint64_t ns)
{
    char *at = cst_write_decimal(cst_output_room(out, 32), ns / 1000);
    unsigned rest = (unsigned)(ns % 1000);

    *at++ = '.';
    *at++ = (char)('0' + rest / 100);
    *at++ = (char)('0' + rest / 10 % 10);
    *at++ = (char)('0' + rest % 10);
    out->at = at;
}

/*
 * Chrome adds "ts" and "dur" as doubles, and drops a slice whose end is rounded past its caller's
 * end or the next start. Where the sum would be off, more decimals make it exact.
 */
static void put_duration(struct cst_output *out, uint64_t start_ns, uint64_t end_ns)
{
    const uint64_t one = 1000000000000000000;
    double start = (double)start_ns / 1000, end = (double)end_ns / 1000;

    if (start + (double)(end_ns - start_ns) / 1000 == end) {
        put_microseconds(out, end_ns - start_ns);
        return;
    }

    uint64_t whole = (uint64_t)(end - start);
    uint64_t decimals = (uint64_t)((end - start - (double)whole) * (double)one);
    char *point = cst_write_decimal(cst_output_room(out, 48), whole);

    out->at = cst_write_decimal(point, one + decimals); /* keeps their leading zeros */
    *point = '.';
}

static void put_span(struct cst_slices *slices, const struct cst_slice_row *row,
                     const struct cst_call_span *span)
{
    struct cst_output *out = slices->out;

    cst_put_text(out, "{\"cat\":\"trace\",");
    put_ids(slices, row);
    cst_put_text(out, ",\"ts\":");
    put_microseconds(out, span->start);
    if (!span->routine) {
        cst_put_text(out, ",\"ph\":\"i\",\"s\":\"t\",\"name\":\"gap: ");
        cst_put_text(out, cst_gap_name(span->gap));
        cst_put_text(out, "\"},\n");
        return;
    }
    cst_put_text(out, ",\"ph\":\"X\",\"dur\":");
    put_duration(out, span->start, span->end);
    cst_put_text(out, ",\"name\":");
    cst_put_text(out, span->routine->quoted);
    cst_put_text(out, ",\"args\":{\"instructions\":");
    cst_put_decimal(out, span->instructions);
    if (span->number) {
        cst_put_text(out, ",\"number\":");
        cst_put_decimal(out, span->number);
    }
    if (span->exception)
        cst_put_format(out, ",\"exception\":\"%s\"%s", span->exception,
                       span->tail_chained ? ",\"tail_chained\":true" : "");
    cst_put_text(out, "}},\n");
}

static void put_metadata(struct cst_slices *slices, const struct cst_slice_row *row,
                         const char *kind, const char *key, const char *value)
{
    struct cst_output *out = slices->out;

    cst_put_text(out, "{\"cat\":\"__metadata\",");
    put_ids(slices, row);
    cst_put_format(out, ",\"ts\":0,\"ph\":\"M\",\"name\":\"%s\",\"args\":{\"%s\":", kind, key);
    cst_put_json_string(out, value);
    cst_put_text(out, "}}");
}

static void put_names(struct cst_slices *slices)
{
    struct cst_output *out = slices->out;
    const char *separator = "";

    CST_EACH (row, slices->rows) {
        if (!row->track)
            continue;

        char *thread = cst_slice_thread_name(row), *process = cst_slice_process_name(row);

        cst_put_text(out, separator);
        separator = ",\n";
        put_metadata(slices, row, "thread_name", "name", thread);
        cst_put_text(out, separator);
        if (process) {
            put_metadata(slices, row, "process_name", "name", process);
            cst_put_text(out, separator);
        }
        put_metadata(slices, row, "process_labels", "labels", cst_slices_label(slices));
        free(thread);
        free(process);
    }
}

static void put_ending(const struct cst_slices *slices, struct cst_job *job)
{
    struct cst_counts counts = cst_job_counts(job);

    cst_put_text(job->out, "],\n\"displayTimeUnit\":\"ns\",\"otherData\":{\"time\":");
    cst_put_json_string(job->out, cst_spans_axis(&slices->spans));
    cst_put_text(job->out, ",");
    cst_put_json_counts(job->out, &counts);
    cst_put_text(job->out, "}}\n");
}

int cst_export_timeline(struct cst_job *job, struct cst_error *err)
{
    struct cst_input *input = cst_job_decode(job, 0, err);
    struct timeline timeline = { .slices.begin = put_span };

    if (!input)
        return -1;
    cst_put_text(job->out, "{\"traceEvents\":[\n");

    int result = cst_write_slices(&timeline.slices, job, input, err);

    if (!result) {
        put_names(&timeline.slices);
        put_ending(&timeline.slices, job);
    }
    free(timeline.ids.at);
    cst_slices_free(&timeline.slices);
    return result;
}

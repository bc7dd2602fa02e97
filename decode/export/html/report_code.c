/* The code of the report's hottest functions, with its counts. */
#include "decode/analysis/annotation.h"
#include "decode/export/html/redaction.h"
#include "decode/export/html/report.h"
#include "decode/export/html/unnamed_code.h"

enum {
    MOST_FUNCTIONS = 400,
    CODE_BYTES = 2000000,
    FUNCTION_BYTES = 400000,
    ROW_BYTES = 60, /* apart from its text */
    LONGEST_TEXT = 200,
    COLD_ROWS_SHOWN = 8, /* in a row */
};

struct writer {
    struct cst_report *report;
    struct cst_annotator annotator;
    struct cst_table by_function; /* the annotator's hot code, by the ID of a named function */
    size_t bytes;
    const char *separator;
};

static void begin_row(struct writer *writer, const char *text)
{
    cst_put_text(writer->report->out, writer->separator);
    cst_put_text(writer->report->out, "{\"text\":");
    writer->separator = ",\n";
    writer->bytes += ROW_BYTES + cst_report_text(writer->report, text, LONGEST_TEXT);
}

/* A row that is no instruction. Frees `text`. */
static void write_note(struct writer *writer, char *text)
{
    begin_row(writer, text);
    cst_put_text(writer->report->out, "}");
    free(text);
}

static void write_source_line(struct writer *writer, const struct cst_code_row *row)
{
    char *text = cst_describe_row_line(&writer->annotator, row);

    begin_row(writer, text);
    cst_put_text(writer->report->out, ",\"source\":true}");
    free(text);
}

/* How a branch went; NULL if there is nothing to tell. The caller frees it. */
static char *describe_branch(struct writer *writer, const struct cst_spot *spot)
{
    const struct cst_branch_target *target = spot->targets;
    char place[CST_PLACE_SIZE];

    if (spot->ending && spot->conditional)
        return cst_format("taken %s of %s (%s)", cst_show_count(spot->taken).text,
                          cst_show_count(spot->count).text,
                          cst_show_share((double)spot->taken / (double)spot->count).text);
    if (!target)
        return NULL;
    cst_name_place(writer->annotator.symbols, target->mapping, target->address, place);
    return cst_format("%s of %s to %s", cst_show_count(target->count).text,
                      cst_show_count(spot->count).text, place);
}

static void write_instruction(struct writer *writer, const struct cst_code_row *row)
{
    struct cst_output *out = writer->report->out;
    char *remark = row->spot ? describe_branch(writer, row->spot) : NULL;
    char place[sizeof "+0x" + 16];

    if (row->new_line)
        write_source_line(writer, row);
    begin_row(writer, row->assembly);
    *cst_write_hex(stpcpy(place, "+0x"), row->offset) = '\0';
    cst_put_text(out, ",\"place\":");
    cst_report_text(writer->report, place, LONGEST_TEXT);
    cst_put_text(out, ",\"count\":");
    cst_put_decimal(out, row->spot ? row->spot->count : 0);
    if (!row->line.file)
        cst_put_text(out, ",\"no_line\":true");
    if (row->hidden && !row->spot)
        cst_put_text(out, ",\"hidden\":true");
    if (remark) {
        cst_put_text(out, ",\"remark\":");
        writer->bytes += cst_report_text(writer->report, remark, LONGEST_TEXT);
    }
    cst_put_text(out, "}");
    free(remark);
}

static void end_cold_rows(struct writer *writer, size_t count)
{
    if (count > COLD_ROWS_SHOWN)
        write_note(writer,
                   cst_format("… %zu more that were not seen to run", count - COLD_ROWS_SHOWN));
}

static void write_rows(struct writer *writer, const struct cst_hot_code *code, size_t limit)
{
    struct cst_report *report = writer->report;
    struct cst_code_row row = { 0 };
    bool in_kernel = cst_is_kernel_address(code->spots.at->address, report->kernel_is_32_bit);
    size_t cold_rows = 0;

    while (writer->bytes < limit && cst_next_code_row(&writer->annotator, code, &row)) {
        if (row.spot)
            end_cold_rows(writer, cold_rows);
        cold_rows = row.spot ? 0 : cold_rows + 1;
        if (in_kernel && !report->keeps_private)
            cst_redact_assembly(row.assembly);
        if (cold_rows <= COLD_ROWS_SHOWN && !row.is_data)
            write_instruction(writer, &row);
    }
    end_cold_rows(writer, cold_rows);
}

static void write_routine(struct writer *writer, const struct cst_routine *routine,
                          cst_code_runs runs, size_t index)
{
    struct cst_output *out = writer->report->out;
    size_t limit = writer->bytes + FUNCTION_BYTES;

    cst_put_text(out, index ? ",\n[" : "[");
    writer->separator = "";
    for (size_t i = 0; i < runs.count && writer->bytes < limit; i++) {
        if (i)
            write_note(writer, cst_copy("…"));
        write_rows(writer, &runs.at[i], limit);
    }
    if (writer->bytes >= limit)
        write_note(writer, cst_copy("… cut short: `cs-decode annotate` shows the rest"));
    cst_put_text(out, "]");
    *(size_t *)cst_table_obtain(&writer->report->annotated, routine->id, 0, sizeof index) = index;
}

/* The caller frees the list. */
static cst_code_runs code_of(struct writer *writer, const struct cst_routine *routine)
{
    struct cst_report *report = writer->report;
    cst_code_runs runs = { 0 };

    if (!routine->function || !routine->function->image)
        return runs;
    if (routine->function->unnamed)
        return cst_unnamed_code(report->counter, cst_flow_stacks(report->input->flow)->routines,
                                &report->costs, routine);

    const struct cst_hot_code *code = cst_table_get(&writer->by_function, routine->function->id, 0);

    if (code)
        CST_APPEND(runs, *code);
    return runs;
}

void cst_report_write_code(struct cst_report *report)
{
    struct writer writer = { .report = report };
    size_t next = 0, written = 0;

    cst_annotator_start(&writer.annotator, report->input->program, &report->decoded,
                        report->counter);
    CST_EACH (code, writer.annotator.hot)
        if (!cst_table_get(&writer.by_function, code->function->id, 0))
            cst_table_put(&writer.by_function, code->function->id, 0, code);
    cst_put_text(report->out, "\"code\":[");
    for (; next < CST_MIN(report->hottest.count, MOST_FUNCTIONS) && writer.bytes < CODE_BYTES;
         next++) {
        const struct cst_routine *routine = report->hottest.at[next].routine;
        cst_code_runs runs = code_of(&writer, routine);

        if (runs.count)
            write_routine(&writer, routine, runs, written++);
        free(runs.at);
    }
    cst_put_text(report->out, "],\n");
    if (next < report->hottest.count)
        cst_report_omit(
            report,
            "Code: all but the %zu hottest functions. `cs-decode annotate` takes any by name.",
            next);
    cst_table_free(&writer.by_function);
    cst_annotator_free(&writer.annotator);
}

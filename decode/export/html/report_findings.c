/* The report's latency histograms, and its summary of a crash. */
#include "decode/analysis/crash/document.h"
#include "decode/analysis/latency/document.h"
#include "decode/export/html/report.h"

enum {
    MOST_HISTOGRAMS = 24,
    FEWEST_CALLS = 5,
    MOST_ITEMS = 100, /* frames of a stack, or bars */
};

static void write_latency(struct cst_report *report)
{
    json_t *rows = json_array();

    CST_EACH (row, report->latency.rows)
        if ((*row)->instructions.count >= FEWEST_CALLS && json_array_size(rows) < MOST_HISTOGRAMS)
            json_array_append_new(rows, cst_latency_row_json(*row));
    cst_report_json(report, rows, MOST_ITEMS);
    json_decref(rows);
}

static void write_crash_in(struct cst_report *report, struct cst_crash_watch *watch)
{
    struct cst_crash crash = cst_find_crash(watch, report->decoded.selection);
    struct cst_dwarf *dwarf = cst_dwarf_open(report->input->symbols);
    json_t *document =
        cst_crash_json(&crash, report->input->recording, report->input->symbols, dwarf);

    cst_report_json(report, document, MOST_ITEMS);
    json_decref(document);
    cst_dwarf_close(dwarf);
}

/* Every block that ran is known by now, whichever thread ran it. */
static bool kernel_may_have_died(const struct cst_input *input)
{
    struct cst_routines *routines = cst_flow_stacks(input->flow)->routines;

    for (uint32_t id = 0; id < cst_program_block_count(input->program); id++) {
        const struct cst_block *block = cst_program_block(input->program, id);
        struct cst_place place = cst_place_at(routines, block->mapping, block->start);

        if (cst_is_named(&place) && cst_routine_of(routines, &place)->kernel_part >= CST_OOPSES)
            return true;
    }
    return false;
}

/* The report's own pass leaves out threads in which the kernel may have died. */
static bool needs_wider_pass(const struct cst_report *report, const struct cst_selection *wider)
{
    const struct cst_recording *rec = report->input->recording;
    bool has_command = false;

    CST_EACH (thread, rec->threads)
        has_command |= (*thread)->targeted;
    return has_command && wider->all != report->decoded.selection->all && !rec->filter.no_kernel &&
           kernel_may_have_died(report->input);
}

static void write_crash(struct cst_report *report)
{
    const struct cst_input *input = report->input;
    struct cst_selection wider = cst_crash_selection(report->decoded.selection);
    size_t problems = input->recording->problems.count;
    struct cst_crash_watch watch = { 0 };
    struct cst_error ignored; /* the report's own pass has read the same trace */
    struct cst_flow *flow = needs_wider_pass(report, &wider)
                                ? cst_flow_open(input->program, input->symbols,
                                                report->decoded.options, &wider, &ignored)
                                : NULL;

    if (flow)
        cst_crash_watch_start(&watch, cst_flow_stacks(flow));

    bool is_wider = flow && cst_flow_drain(flow, NULL, NULL, &ignored) == 0;

    input->recording->problems.count = problems; /* those of other threads are not the report's */
    write_crash_in(report, is_wider ? &watch : &report->crashes);
    cst_crash_watch_free(&watch);
    cst_flow_close(flow);
}

void cst_report_write_findings(struct cst_report *report)
{
    cst_put_text(report->out, "\"latency\":");
    write_latency(report);
    cst_put_text(report->out, ",\n\"crash\":");
    write_crash(report);
    cst_put_text(report->out, ",\n");
}

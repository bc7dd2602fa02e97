#include "decode/views/commands.h"

#include "decode/views/views.h"

const struct cst_command cst_commands[] = {
    { "list", "every executed instruction, annotated (the default)", cst_view_list,
      CST_PAGED | CST_TAKES_FIELDS },
    { "info", "sources, code images, how much decodes, and what is wrong", cst_view_info,
      CST_TAKES_JSON | CST_WRITES_ANYWAY | CST_SHOWS_PROBLEMS },
    { "events", "the decoded stream as JSON Lines", cst_view_events,
      CST_TAKES_JSON | CST_WRITES_ANYWAY },
    { "packets", "the protocol's packets; needs no code", cst_view_packets, CST_PAGED },
    { "profile", "exact instruction counts; sums several inputs", cst_view_profile,
      CST_PAGED | CST_TAKES_JSON | CST_SUMS_INPUTS },
    { "annotate", "FUNCTION's code, or the hottest, with counts and source", cst_view_annotate,
      CST_PAGED | CST_TAKES_FUNCTION },
    { "calls", "the calls and returns in order, indented", cst_view_calls,
      CST_PAGED | CST_TAKES_JSON },
    { "export", "the recording or a view of it, as --to FORMAT says", NULL, 0 },
    { "splice", "the perf.data of --into, with INPUT's trace in it", cst_view_splice,
      CST_WRITES_ITSELF | CST_PASSES_BYTES_ON },
    { 0 },
};

const struct cst_command cst_export_formats[] = {
    { "snapshot", "a self-contained OpenCSD snapshot", cst_export_snapshot,
      CST_WRITES_ITSELF | CST_PASSES_BYTES_ON },
    { "perf", "a perf.data, with its code in OUT.symfs/", cst_export_perf,
      CST_WRITES_ITSELF | CST_PASSES_BYTES_ON },
    { "timeline", "Trace Event JSON, for Perfetto", cst_export_timeline, 0 },
    { "folded", "folded stacks, for flame graphs", cst_export_folded, 0 },
    { "lcov", "line, function and branch coverage; sums several inputs", cst_export_lcov,
      CST_SUMS_INPUTS },
    { "autofdo", "ranges and branches for AutoFDO; sums several inputs", cst_export_autofdo,
      CST_SUMS_INPUTS },
    { "llvm-profgen", "the same, as llvm-profgen reads them", cst_export_llvm_profgen,
      CST_SUMS_INPUTS },
    { "html", "a report in one file", cst_export_html, CST_PASSES_BYTES_ON },
    { 0 },
};

const struct cst_command *cst_find_command(const struct cst_command *table, const char *name)
{
    for (; table->name; table++)
        if (!strcmp(table->name, name))
            return table;
    return NULL;
}

/* What is behind the library's recordings and cursors. cs-decode's views read their insides. */
#ifndef CST_LIBRARY_HANDLES_H
#define CST_LIBRARY_HANDLES_H

#include "decode/analysis/stacks/timed_calls.h"
#include "decode/library/options.h"
#include "decode/library/range_lists.h"
#include "decode/program/disassembly/disassembly.h"
#include "decode/program/dwarf/lines.h"
#include "decode/program/names/name.h"
#include "decode/select/flow.h"

struct cstrace {
    struct cstrace_options *options;
    struct cst_recording *recording;
    struct cst_program *program;
    struct cst_symbols *symbols;
    struct cst_dwarf *dwarf;
    struct cst_disassembler *disassembler;
    struct cstrace_cursor *cursor; /* the newest that is open, or NULL */

    /* The last result of each kind. */
    struct cstrace_problem problem;
    struct cstrace_symbol symbol;
    struct cstrace_line line;
    struct cstrace_instruction instruction;
    char assembly[CST_ASSEMBLY_SIZE];
};

enum cst_cursor_state {
    CST_CURSOR_NEW,
    CST_CURSOR_GIVES_EVENTS,
    CST_CURSOR_GIVES_COLUMNS,
    CST_CURSOR_GIVES_CALLS,
    CST_CURSOR_FAILED,
};

/* A place that a cursor has passed, and can decode from again. */
struct cst_cursor_mark {
    uint64_t instructions; /* ahead of it */
    struct cst_checkpoint *checkpoint;
};

struct cstrace_cursor {
    struct cst_timed_calls timed; /* first, so that it leads to the cursor */
    struct cstrace *trace;
    struct cstrace_cursor *older;
    struct cstrace_options *options;
    enum cst_cursor_state state;
    struct cstrace_totals totals;

    struct cst_flow *flow;
    struct cst_selection selection; /* the flow's: that of `options`, from the time `since` */
    uint64_t since;
    uint64_t skipped;               /* instructions ahead of the flow's start */
    struct cst_batch rest;          /* of the flow's last batch */
    CST_LIST(struct cst_event) cut; /* holds `rest` where a seek has cut its first range */
    CST_LIST(struct cst_cursor_mark) marks;

    struct cstrace_context context;
    struct cstrace_batch batch;
    CST_LIST(struct cstrace_event) events;

    struct cst_range_lists *range_lists;       /* the flow's digester; may be NULL */
    size_t ranges_given;                       /* of the summary that `rest` begins with */
    CST_LIST(const struct cst_block *) blocks; /* by ID */
    CST_LIST(uint16_t) block_sizes;            /* their counts, which so stay in the cache */

    struct cst_name *name;               /* of the calls to give; NULL for all */
    CST_LIST(struct cstrace_call) calls; /* those that ended in the last batch */
    size_t calls_given;
    bool calls_ended;
};

/* As cst_narrow_recording, by the recording's own options. It has no cursor yet. */
int cst_narrow_trace(struct cstrace *trace, struct cst_error *err);

#endif

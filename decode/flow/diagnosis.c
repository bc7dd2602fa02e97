#include "decode/flow/diagnosis.h"

#include <inttypes.h>

void cst_diagnose(struct cst_program *program, const struct cst_engine *engine,
                  const struct cst_engine_options *options, const struct cst_tally *tally)
{
    struct cst_recording *rec = cst_program_recording(program);

    (void)options;
    CST_EACH (entry, tally->holes) {
        const struct cst_hole *hole = entry->value;

        if (hole && hole->reason == CST_GAP_WRONG_CODE)
            cst_add_problem(rec, CST_PROBLEM_WRONG_CODE,
                            cst_engine_verdict(engine, hole->image).set_aside
                                ? "%s is not the code that ran; give the right one"
                                : "the trace contradicts %s in a few places, which are left out",
                            hole->image->name);
    }
    if (tally->total.gaps[CST_GAP_NO_CODE].count)
        cst_add_problem(rec, CST_PROBLEM_NO_CODE, "some code is missing; give it with --elf");
    if (tally->total.gaps[CST_GAP_DAMAGED].count)
        cst_add_problem(rec, CST_PROBLEM_DAMAGED_TRACE, "the trace is damaged at offset %" PRIu64,
                        tally->total.gaps[CST_GAP_DAMAGED].first_offset);
}

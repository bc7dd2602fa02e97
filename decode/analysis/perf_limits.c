#include "decode/analysis/perf_limits.h"

#include "snapshot/perf/perf.h"

enum {
    DEFAULT_PERIOD = 100000, /* of perf's --itrace=i */
    EL1 = 1 << 1,
};

/* Trace of user code alone names EL1 too, at each exception. */
static bool ran_at_el1(const struct cst_recording *rec, const struct cst_totals *totals)
{
    bool ran = totals->levels == EL1;

    CST_EACH (mapping, rec->kernel->mappings)
        ran |= mapping->image->index < totals->images.count &&
               totals->images.at[mapping->image->index];
    CST_EACH (entry, totals->holes) {
        const struct cst_hole *hole = entry->value;

        ran |= hole && hole->level == 1 && hole->branches;
    }
    return ran && totals->levels & EL1;
}

void cst_note_perf_limits(struct cst_recording *rec, const struct cst_totals *totals)
{
    const struct cst_counts *total = &totals->total;

    if (!strcmp(rec->format, "snapshot") || !rec->sources.count ||
        !cst_fact(rec, CST_PERF_CONFIG_FACT))
        return;

    const struct cst_source *first = rec->sources.at[0];
    bool traced = total->instructions || total->gaps[CST_GAP_NO_CODE].count;

    if (cst_fact(rec, CST_PERF_BY_TIME_FACT) && traced && !total->timestamps)
        cst_add_fact(rec, "perf and timestamps",
                     "the event asks for timestamps but the trace has none, so perf shows no "
                     "samples unless it is given --itrace=Zi1i");
    if (ran_at_el1(rec, totals) && first->tid_carrier != CST_TID_IN_CONTEXT_ID &&
        cst_speaks_etm4(first->protocol))
        cst_add_fact(rec, "perf and EL1",
                     "threads are not traced by context ID, so perf 6.12 takes EL1 code for a "
                     "guest's and shows none; " CST_PERF_CURE);
    if (total->instructions && total->instructions < DEFAULT_PERIOD)
        cst_add_fact(rec, "perf and the period",
                     "the trace is shorter than the period of perf's --itrace=i, which is 100,000 "
                     "instructions; give it --itrace=i1i");
}

#include "decode/analysis/stacks/cycle_shares.h"

enum {
    /* A count that is so many times what was to be expected includes time that was not traced. */
    UNLIKELY_EXCESS = 8,
};

/* What so many instructions usually take. */
static uint64_t usual_cycles(const struct cst_cycle_history *history, uint64_t instructions)
{
    if (!history->instructions)
        return instructions;
    return (uint64_t)((double)instructions * (double)history->cycles /
                      (double)history->instructions);
}

/*
 * A count comes with the first range that ends past the threshold. So the ranges before it took
 * less than that together, and a long stall belongs to the last.
 */
static double pace_of(uint64_t cycles, uint64_t instructions, uint64_t last, uint64_t threshold)
{
    double each = (double)cycles / (double)instructions, earlier = (double)(instructions - last);

    return each * earlier > (double)threshold ? (double)threshold / earlier : each;
}

struct cst_cycle_share cst_share_count(struct cst_cycle_history *history, uint64_t count,
                                       uint64_t instructions, uint64_t last)
{
    uint64_t all = history->carried + count, traced = all;

    if (!history->threshold || count < history->threshold)
        history->threshold = count;
    if (history->has_missing_code ||
        (history->began_untraced &&
         (!instructions ||
          all > UNLIKELY_EXCESS * (usual_cycles(history, instructions) + history->threshold)))) {
        traced = CST_MIN(all, usual_cycles(history, instructions));
    } else if (instructions) {
        history->cycles += all;
        history->instructions += instructions;
    }
    history->carried = instructions ? 0 : traced;
    history->began_untraced = false;
    history->has_missing_code = history->in_missing_code;
    return (struct cst_cycle_share){
        .cycles = instructions ? traced : 0,
        .each = instructions ? pace_of(traced, instructions, last, history->threshold) : 0,
        .unseen = history->in_missing_code ? all - traced : 0,
    };
}

bool cst_count_spans_gap(struct cst_cycle_history *history, enum cst_gap gap)
{
    history->has_missing_code = history->in_missing_code = gap <= CST_GAP_PATHLESS;
    /* After any other gap, a trace unit may begin to count afresh. */
    history->began_untraced |= !history->in_missing_code;
    return history->in_missing_code;
}

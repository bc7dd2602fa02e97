#include "decode/analysis/crash/point.h"

#include "decode/analysis/crash/crash.h"
#include "decode/select/filter.h"
#include "decode/select/progress.h"

int cst_find_crash_point(struct cst_criteria *criteria, const struct cst_engine_options *options,
                         uint64_t *events, struct cst_error *err)
{
    struct cst_event_filter *filter = cst_filter_open(criteria, options, err);

    if (!filter)
        return -1;

    struct cst_progress progress = { .listener = options->progress, .task = "searching" };
    struct cst_stacks *stacks = cst_stacks_open(criteria, options);
    struct cst_crash_watch watch;
    struct cst_piece piece;
    int more;

    cst_crash_watch_start(&watch, stacks);
    while ((more = cst_filter_next(filter, &piece, err)) > 0) {
        if (piece.of_chosen_thread)
            cst_stacks_walk(stacks, &piece.batch, true);
        else
            cst_stacks_pass(stacks, &piece.batch);
        cst_progress_step(&progress, cst_filter_engine(filter), piece.batch.count);
    }
    cst_progress_end(&progress);
    cst_stacks_finish(stacks);

    struct cst_crash crash = cst_find_crash(&watch, criteria->selection);

    *events = crash.incident ? crash.incident->events : 0;
    cst_crash_watch_free(&watch);
    cst_stacks_close(stacks);
    cst_filter_close(filter);
    return more;
}

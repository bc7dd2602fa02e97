#include "decode/replay/replay.h"

#include <unistd.h>

#include "decode/analysis/samples/samples.h"
#include "decode/replay/stand_in.h"
#include "decode/replay/start.h"
#include "decode/select/within.h"
#include "snapshot/core_profile.h"

static int find_start(struct cst_replay *replay, struct cst_error *err)
{
    struct cst_replay_history *history = &replay->history;
    enum cst_replay_outcome outcome = replay->criteria.selection->until
                                          ? cst_go_to_until(history, err)
                                          : cst_go_to_instruction(history, 0, err);

    if (outcome == CST_OUTCOME_ENDED)
        return cst_fail(err, "%s: no selected instruction decodes; `info` says why",
                        replay->trace->recording->path);
    replay->stacks = outcome == CST_OUTCOME_FAILED ? NULL : cst_history_stacks(history, err);
    return replay->stacks ? 0 : -1;
}

static void choose_architecture(struct cst_replay *replay)
{
    const struct cst_batch *batch = &cst_piece_here(&replay->history)->piece.batch;
    const struct cst_block *block = cst_stack_now(replay, cst_running_track(replay))->last.block;
    bool aarch32 = block && block->isa != CST_A64;

    replay->arch = replay->machine.arch = cst_architecture_of(aarch32);
    replay->m_profile = aarch32 && cst_is_m_profile(batch->source);
    replay->history.shows_a64 = !aarch32;
    replay->history.shows_aarch32 = aarch32;
    replay->breakpoints.layout = replay->machine.layout = &replay->layout;
    cst_layout_start(&replay->layout, &replay->criteria, aarch32, batch->context.thread,
                     batch->source);
}

static int make_stand_in(struct cst_replay *replay, struct cst_error *err)
{
    const char *parent = getenv("TMPDIR");
    char *folder = cst_format("%s/cs-decode-XXXXXX", parent && *parent == '/' ? parent : "/tmp");

    if (!mkdtemp(folder)) {
        cst_fail_errno(err, "%s (TMPDIR names the folder to use)", folder);
        free(folder);
        return -1;
    }
    replay->folder = folder;
    replay->stand_in = cst_format("%s/trace", folder);
    return cst_write_stand_in(replay->stand_in, replay->arch, &replay->layout, err);
}

static int start(struct cst_replay *replay, struct cst_error *err)
{
    struct cstrace *trace = replay->trace;

    if (cst_criteria_start(&replay->criteria, trace->program, trace->symbols, &replay->options,
                           &trace->options->selection, err) < 0)
        return -1;
    cst_history_start(&replay->history, &replay->criteria, &replay->options);
    if (find_start(replay, err) < 0)
        return -1;
    replay->options.progress = NULL; /* the terminal is gdb's from now on */
    choose_architecture(replay);
    return make_stand_in(replay, err) < 0 ? -1 : cst_replay_settle(replay, err);
}

struct cst_replay *cst_replay_open(struct cstrace *trace, struct cst_error *err)
{
    if (cst_check_has_path(trace->recording, err) < 0 ||
        cst_check_sources(trace->recording, &trace->options->engine, err) < 0)
        return NULL;

    struct cst_replay *replay = cst_alloc(1, sizeof *replay);

    replay->trace = trace;
    replay->options = trace->options->engine;
    if (start(replay, err) == 0)
        return replay;
    cst_replay_close(replay);
    return NULL;
}

void cst_replay_close(struct cst_replay *replay)
{
    if (!replay)
        return;
    if (replay->folder) {
        unlink(replay->stand_in);
        rmdir(replay->folder);
    }
    cst_machine_free(&replay->machine);
    cst_layout_free(&replay->layout);
    cst_history_free(&replay->history);
    cst_criteria_free(&replay->criteria);
    cst_table_free(&replay->tracks_by_id);
    free(replay->breakpoints.addresses.at);
    free(replay->thread_ids.at);
    free(replay->frames.at);
    free(replay->stand_in);
    free(replay->folder);
    free(replay);
}

static bool find_frames(struct cst_replay *replay, const struct cst_track *track)
{
    const struct cst_replay_position *position = &replay->history.position;
    const struct cst_stack *stack = cst_stack_now(replay, track);
    bool in_range = track == cst_running_track(replay) && !position->at_exception;
    uint64_t pc = in_range ? cst_address_in(cst_event_here(&replay->history), position->index)
                           : CST_NO_ADDRESS;

    replay->machine_track = NULL;
    if (stack && cst_show_frames(replay->arch, stack, pc, &replay->frames))
        return true;
    replay->frames.count = 0;
    return false;
}

int cst_replay_settle(struct cst_replay *replay, struct cst_error *err)
{
    const struct cst_stacks *stacks = cst_history_stacks(&replay->history, err);

    if (!stacks)
        return -1;

    const struct cst_batch *batch = &cst_piece_here(&replay->history)->piece.batch;

    cst_layout_enter(&replay->layout, batch->context.thread, batch->source);
    find_frames(replay, cst_running_track(replay));
    CST_EACH (frame, replay->frames)
        cst_layout_place(&replay->layout, frame->mapping);
    return 0;
}

uint32_t cst_thread_id(struct cst_replay *replay, const struct cst_track *track)
{
    uint32_t *id = CST_SLOT(replay->thread_ids, track->index);

    if (!*id) {
        *id = (uint32_t)CST_MAX(track->tid, 1);
        while (cst_table_get(&replay->tracks_by_id, *id, 0))
            *id = *id % INT32_MAX + 1;
        cst_table_put(&replay->tracks_by_id, *id, 0, (void *)track);
    }
    return *id;
}

bool cst_can_show(struct cst_replay *replay, const struct cst_track *track)
{
    if (track == cst_running_track(replay))
        return true;
    if (!find_frames(replay, track))
        return false;
    CST_EACH (frame, replay->frames)
        if (cst_shown_address(&replay->layout, frame->mapping, frame->pc) != frame->pc)
            return false;
    return true;
}

const struct cst_machine *cst_machine_of(struct cst_replay *replay, const struct cst_track *track)
{
    if (replay->machine_track != track) {
        find_frames(replay, track);
        cst_machine_build(&replay->machine, &replay->frames);
        replay->machine_track = track;
    }
    return &replay->machine;
}

/* Returns 1 with the number of the first selected instruction that runs within, 0, or -1. */
static int find_first_within(struct cst_replay *replay, struct cst_within *within,
                             uint64_t *instruction, struct cst_error *err)
{
    struct cst_event_filter *filter = cst_filter_open(&replay->criteria, &replay->options, err);
    struct cst_piece piece;
    int more = filter ? 1 : -1;
    bool found = false;

    while (more > 0 && !found && (more = cst_filter_next(filter, &piece, err)) > 0) {
        if (!piece.of_chosen_thread)
            cst_within_pass(within, &piece.batch);
        for (size_t i = 0; piece.of_chosen_thread && !found && i < piece.batch.count; i++) {
            const struct cst_event *event = &piece.batch.events[i];
            bool counts = piece.selected && event->type == CST_EVENT_RANGE;

            found = cst_within_step(within, &piece.batch, event) && counts;
            *instruction += counts && !found ? event->block->count : 0;
        }
    }
    cst_filter_close(filter);
    return more < 0 ? -1 : found;
}

enum cst_replay_outcome cst_go_to_call(struct cst_replay *replay, const char *name,
                                       struct cst_error *err)
{
    struct cst_selection selection = { .all = true, .within = { &name, 1, 1 } };
    struct cst_criteria criteria;
    uint64_t instruction = 0;
    int found = cst_criteria_start(&criteria, replay->trace->program, replay->trace->symbols,
                                   &replay->options, &selection, err);

    if (!found) {
        struct cst_within *within = cst_within_open(&criteria, &replay->options);

        found = find_first_within(replay, within, &instruction, err);
        cst_within_close(within);
    }
    if (!found) {
        char *why = NULL;

        cst_name_set_explain(&criteria.within, &why);
        cst_fail(err, "%s", why ? why + strspn(why, " ") : "the trace has no such call");
        free(why);
    }
    cst_criteria_free(&criteria);
    return found > 0 ? cst_go_to_instruction(&replay->history, instruction, err)
                     : CST_OUTCOME_FAILED;
}

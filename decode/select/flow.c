#include "decode/select/flow.h"

#include "decode/analysis/diagnosis/diagnosis.h"
#include "decode/analysis/stacks/summing.h"
#include "decode/select/last.h"
#include "decode/select/progress.h"
#include "decode/select/window.h"

enum {
    DIGESTED_BATCH =
        1000 /* events that such a batch is taken to stand for, in reporting progress */
};

/* What has been left out of a source's events since the last ones that were given out. */
struct omission {
    bool any, context, instructions, has_time;
    uint64_t time;
};

struct cst_flow {
    struct cst_criteria criteria;
    struct cst_engine_options options;
    struct cst_last last; /* zeroed if not wanted */
    struct cst_event_filter *filter;
    struct cst_stacks *stacks;
    struct cst_summing *summing; /* may be NULL */
    bool digested;               /* the workers shorten its batches */
    struct cst_progress progress;
    struct cst_totals totals;
    struct cst_totals whole;    /* all events, but only while nothing has been selected */
    struct omission *omissions; /* by source index */
    struct cst_event preface[3];
    struct cst_batch held; /* it follows the preface */
    bool begun, ended;
};

struct cst_flow *cst_flow_open(struct cst_program *program, struct cst_symbols *symbols,
                               const struct cst_engine_options *options,
                               const struct cst_selection *selection, struct cst_error *err)
{
    const struct cst_recording *rec = cst_program_recording(program);
    struct cst_flow *flow = cst_alloc(1, sizeof *flow);
    int result = cst_criteria_start(&flow->criteria, program, symbols, options, selection, err);

    flow->options = *options;
    flow->omissions = cst_alloc(rec->sources.count, sizeof *flow->omissions);
    cst_totals_start(&flow->totals, rec);
    cst_totals_start(&flow->whole, rec);
    if (!result)
        result = cst_find_window(&flow->criteria, &flow->options, err);
    if (!result && cst_selects_last(selection)) {
        result = cst_last_start(&flow->last, &flow->criteria, &flow->options, err);
        flow->options = flow->last.options;
    }
    if (!result)
        flow->filter = cst_filter_open(&flow->criteria, &flow->options, err);
    if (!flow->filter) {
        cst_flow_close(flow);
        return NULL;
    }
    if (cst_selects_last(selection))
        cst_flow_stacks(flow);
    flow->progress = (struct cst_progress){ .listener = options->progress, .task = "decoding" };
    return flow;
}

void cst_flow_close(struct cst_flow *flow)
{
    if (!flow)
        return;
    cst_progress_end(&flow->progress);
    cst_filter_close(flow->filter);
    cst_summing_close(flow->summing);
    cst_stacks_close(flow->stacks);
    cst_last_free(&flow->last);
    cst_criteria_free(&flow->criteria);
    cst_totals_free(&flow->totals);
    cst_totals_free(&flow->whole);
    free(flow->omissions);
    free(flow);
}

static bool has_output(const struct cst_flow *flow)
{
    return flow->totals.total.instructions || flow->totals.total.software_events;
}

static void omit(struct cst_flow *flow, const struct cst_piece *piece)
{
    const struct cst_batch *batch = &piece->batch;
    struct omission *omission = &flow->omissions[batch->source->index];
    bool has_time = false, may_have_time = cst_has_timestamps(batch->source);

    omission->any = true;
    omission->context |= batch->events[0].type == CST_EVENT_CONTEXT;
    for (const struct cst_event *event = batch->events + batch->count;
         event-- > batch->events && (!omission->instructions || (may_have_time && !has_time));) {
        omission->instructions |= event->type == CST_EVENT_RANGE ||
                                  event->type == CST_EVENT_SUMMARY || event->type == CST_EVENT_GAP;
        if (event->type == CST_EVENT_TIME && !has_time) {
            omission->has_time = has_time = true;
            omission->time = event->value;
        }
    }
    if (!has_output(flow)) {
        cst_totals_add(&flow->whole, batch);
        cst_track_of(&flow->criteria.tracks, batch)->chosen |= piece->of_chosen_thread;
    }
}

/* Puts ahead of `batch` what a view must know of the events that were left out. */
static void add_preface(struct cst_flow *flow, struct cst_batch *batch)
{
    struct omission *omission = &flow->omissions[batch->source->index];
    bool has_context = batch->events[0].type == CST_EVENT_CONTEXT;
    size_t count = 0;

    if (omission->context || has_context)
        flow->preface[count++] = (struct cst_event){ .type = CST_EVENT_CONTEXT };
    if (omission->instructions && flow->totals.sources.at[batch->source->index].ranges)
        flow->preface[count++] =
            (struct cst_event){ .type = CST_EVENT_GAP, .code = CST_GAP_TRACE_OFF };
    if (omission->has_time)
        flow->preface[count++] =
            (struct cst_event){ .type = CST_EVENT_TIME, .value = omission->time };
    *omission = (struct omission){ 0 };
    if (count) {
        flow->held = *batch;
        cst_batch_take(&flow->held, has_context);
        batch->events = flow->preface;
        batch->count = count;
    }
}

static void finish(struct cst_flow *flow)
{
    bool missed = !has_output(flow) && flow->whole.total.instructions;

    flow->ended = true;
    cst_progress_end(&flow->progress);
    if (flow->stacks)
        cst_stacks_finish(flow->stacks);
    cst_criteria_say_which(&flow->criteria);
    if (missed)
        cst_criteria_explain_nothing(&flow->criteria, &flow->whole);
    /* With nothing selected, the whole may show why: code may be missing. */
    cst_diagnose(flow->criteria.program, cst_flow_engine(flow), &flow->options,
                 has_output(flow) ? &flow->totals : &flow->whole);
}

/* Returns as cst_flow_next, with a batch that the selection takes. */
static int next_selected(struct cst_flow *flow, struct cst_batch *batch, struct cst_error *err)
{
    struct cst_piece piece;

    do {
        int more = flow->last.criteria ? cst_last_next(&flow->last, flow->filter, &piece, err)
                                       : cst_filter_next(flow->filter, &piece, err);

        if (more <= 0)
            return more;
        cst_progress_step(&flow->progress, cst_flow_engine(flow),
                          flow->digested ? DIGESTED_BATCH : piece.batch.count);
        if (flow->stacks && piece.of_chosen_thread)
            cst_stacks_walk(flow->stacks, &piece.batch, piece.selected);
        else if (flow->stacks)
            cst_stacks_pass(flow->stacks, &piece.batch);
        if (!piece.selected)
            omit(flow, &piece);
    } while (!piece.selected);
    *batch = piece.batch;
    return 1;
}

int cst_flow_next(struct cst_flow *flow, struct cst_batch *batch, struct cst_error *err)
{
    if (flow->ended)
        return 0;
    flow->begun = true;
    if (flow->held.count) {
        *batch = cst_batch_take(&flow->held, flow->held.count);
    } else {
        int more = next_selected(flow, batch, err);

        if (!more)
            finish(flow);
        if (more <= 0) {
            cst_progress_end(&flow->progress);
            return more;
        }
        if (flow->omissions[batch->source->index].any)
            add_preface(flow, batch);
    }
    cst_totals_add(&flow->totals, batch);
    if (!has_output(flow))
        cst_totals_add(&flow->whole, batch);
    return 1;
}

struct cst_engine *cst_flow_engine_to_digest(struct cst_flow *flow)
{
    if (flow->begun || flow->digested || flow->last.criteria ||
        !cst_filter_takes_whole_batches(flow->filter))
        return NULL;
    flow->digested = true;
    return (struct cst_engine *)cst_flow_engine(flow);
}

static bool surely_takes(const void *opaque, const struct cst_context *context,
                         bool has_run_user_code)
{
    return cst_filter_surely_takes(((const struct cst_flow *)opaque)->filter, context,
                                   has_run_user_code);
}

static bool surely_omits(const void *opaque, const struct cst_context *context)
{
    return !cst_criteria_has_thread(&((const struct cst_flow *)opaque)->criteria, context->thread,
                                    cst_tid_of(context));
}

static void shorten_batches(struct cst_flow *flow, struct cst_counter *counter)
{
    struct cst_engine *engine =
        !flow->stacks || cst_can_sum(flow->stacks) ? cst_flow_engine_to_digest(flow) : NULL;
    struct cst_digester digester = { 0 };

    if (!engine)
        return;
    if (flow->stacks) {
        flow->summing = cst_summing_open(flow->stacks, &flow->criteria, cst_engine_threads(engine));
        digester = cst_summing_digester(flow->summing);
    }
    if (counter) {
        cst_counter_runs(counter)->then = digester;
        digester = cst_runs_digester(cst_counter_runs(counter), cst_engine_threads(engine),
                                     (struct cst_context_test){ surely_takes, surely_omits, flow });
    }
    cst_filter_leave_cycles(flow->filter);
    if (flow->stacks && flow->stacks->shared.has_cycles)
        digester = cst_cycle_mapping_digester(&flow->stacks->shared.cycle_maps,
                                              flow->criteria.tracks.rec->sources.count, digester);
    if (digester.digest)
        cst_engine_digest(engine, &digester);
    else
        cst_engine_summarize(engine);
}

void cst_flow_shorten(struct cst_flow *flow)
{
    shorten_batches(flow, NULL);
}

int cst_flow_drain(struct cst_flow *flow, struct cst_counter *counter, const int *failure,
                   struct cst_error *err)
{
    struct cst_batch batch;
    int more = 0;

    shorten_batches(flow, counter);
    while (!(failure && *failure) && (more = cst_flow_next(flow, &batch, err)) > 0)
        if (counter)
            cst_counter_add(counter, &batch);
    if (more)
        cst_engine_stop((struct cst_engine *)cst_flow_engine(flow));
    return more < 0 ? -1 : 0;
}

struct cst_stacks *cst_flow_stacks(struct cst_flow *flow)
{
    if (!flow->stacks) {
        flow->stacks = cst_stacks_open(&flow->criteria, &flow->options);
        flow->stacks->shared.has_cycles = cst_flow_estimate_cycles(flow);
    }
    return flow->stacks;
}

bool cst_flow_estimate_cycles(struct cst_flow *flow)
{
    return cst_filter_estimate_cycles(flow->filter);
}

struct cst_checkpoint *cst_flow_checkpoint(const struct cst_flow *flow)
{
    return flow->held.count || flow->ended || flow->last.criteria
               ? NULL
               : cst_filter_checkpoint(flow->filter);
}

const struct cst_last *cst_flow_last(const struct cst_flow *flow)
{
    return flow->last.criteria ? &flow->last : NULL;
}

bool cst_flow_is_unordered(const struct cst_flow *flow)
{
    size_t sources = 0, untimed = 0;

    CST_EACH (counts, flow->totals.sources) {
        sources += counts->instructions > 0;
        untimed += counts->instructions &&
                   !cst_is_in_order(
                       flow->criteria.tracks.rec->sources.at[counts - flow->totals.sources.at]);
    }
    return sources > 1 && untimed;
}

const struct cst_totals *cst_flow_totals(const struct cst_flow *flow)
{
    return &flow->totals;
}

const struct cst_engine *cst_flow_engine(const struct cst_flow *flow)
{
    return cst_filter_engine(flow->filter);
}

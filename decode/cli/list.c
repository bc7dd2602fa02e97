/* Every executed instruction, in order. The work for a block that ran is to copy its text. */

#include "common/say.h"
#include "decode/cli/backtrace.h"
#include "decode/cli/list_notes.h"
#include "decode/cli/list_text.h"
#include "decode/job/views.h"
#include "decode/select/tracks.h"

#define NO_ORDER "the trace has no timestamps, so there is no order between CPUs"

enum {
    LONGEST_NAME = 100,
    LONGEST_COLUMNS = 256,
    LONGEST_ENDING = 32,
};

/* What is known of one source. */
struct lane {
    const struct cst_source *source;
    struct cst_context context;
    char *title, *name; /* of the context, and of its thread */
    uint64_t ticks, cycles;
    bool timed, counted;   /* `ticks` and `cycles` are known */
    bool stamped, tallied; /* and nothing has happened since they were given */
    bool begun;            /* trace that is off before this is only where the trace starts */
    bool resumed;          /* a gap or another context came after the last timestamp */
    bool stepped_back;     /* the last timestamp was lower than `ticks` */
    struct cst_blind_stretch stretch;
};

struct snippet {
    size_t size;
    char text[LONGEST_COLUMNS + CST_COPY_STEP];
};

struct listing {
    struct cst_output *out;
    struct cst_block_texts texts;
    struct cst_notes notes;
    struct lane *lanes;          /* by source index */
    struct lane *lane, *heading; /* whose batch this is, and whose heading is on show */
    const struct cst_source *last_core;
    bool annotated, said_no_order, after_instruction;
    uint64_t unshown_cycles;
    uint64_t latest;      /* the highest timestamp of any source */
    struct cst_line line; /* the source line on show */
    struct snippet endings[CST_OUTCOME_KINDS][2];
    struct snippet columns[CST_FIELD_COUNT + 1]; /* the varying fields from each column on */
    size_t last_varying;                         /* the last such column */
    bool columns_stale;
};

/* Reads and writes up to CST_COPY_STEP bytes too many, which is quicker than an exact copy. */
static inline char *copy(struct cst_output *out, char *at, const char *text, size_t size)
{
    if (size + CST_COPY_STEP > (size_t)(out->end - at)) {
        out->at = at;
        cst_put(out, text, size);
        return out->at;
    }

    size_t done = 0;

    do
        memcpy(at + done, text + done, CST_COPY_STEP);
    while ((done += CST_COPY_STEP) < size);
    return at + size;
}

static char *write_time(char *at, const struct cst_clock *clock, uint64_t ticks)
{
    if (!clock->frequency)
        return cst_write_decimal(at, ticks);

    uint64_t time = cst_clock_time(clock, ticks);
    char *point = cst_write_decimal(at, time / 1000000000);

    at = cst_write_decimal(point, 1000000000 + time % 1000000000);
    *point = '.';
    return at;
}

static char *write_id(char *at, int64_t id)
{
    return id < 0 ? stpcpy(at, "-") : cst_write_decimal(at, (uint64_t)id);
}

/* Trace that resumes is merged by its next timestamp, so its last one may have been overtaken. */
static bool has_time(const struct listing *listing)
{
    const struct lane *lane = listing->lane;

    return lane->timed && !(lane->resumed && lane->ticks < listing->latest);
}

/* "~" marks a time or a count that is not this instruction's, but the last before it. */
static char *write_varying(const struct listing *listing, char *at, enum cst_field field)
{
    const struct lane *lane = listing->lane;

    switch (field) {
    case CST_FIELD_CPU:
        return write_id(at, lane->source->cpu);
    case CST_FIELD_PID:
        return write_id(at, lane->context.thread ? lane->context.thread->pid : -1);
    case CST_FIELD_TID:
        return write_id(at, lane->context.tid);
    case CST_FIELD_COMM:
        return mempcpy(at, lane->name, strnlen(lane->name, LONGEST_NAME));
    case CST_FIELD_TIME:
        return has_time(listing) ? write_time(stpcpy(at, lane->stamped ? "" : "~"),
                                              &listing->notes.rec->clock, lane->ticks)
                                 : stpcpy(at, "-");
    default:
        return lane->counted ? cst_write_decimal(stpcpy(at, lane->tallied ? "" : "~"), lane->cycles)
                             : stpcpy(at, "-");
    }
}

static void fill_columns(struct listing *listing)
{
    const struct cst_fields *fields = &listing->texts.fields;

    for (size_t i = 0; i < fields->count; i++) {
        struct snippet *snippet = &listing->columns[i];
        char *at = snippet->text;

        if (cst_field_varies(fields->at[i]))
            listing->last_varying = i;
        for (; i < fields->count && cst_field_varies(fields->at[i]); i++)
            at = write_varying(listing, stpcpy(at, at > snippet->text ? " " : ""), fields->at[i]);
        snippet->size = (size_t)(at - snippet->text);
    }
    listing->columns_stale = false;
}

static void let_time_pass(struct listing *listing)
{
    listing->columns_stale |= listing->lane->stamped || listing->lane->tallied;
    listing->lane->stamped = listing->lane->tallied = false;
}

static inline char *copy_pieces(struct listing *listing, char *at, const char *text,
                                const char *end)
{
    bool fresh = listing->lane->stamped || listing->lane->tallied;

    while (text < end) {
        struct cst_text_piece piece;

        memcpy(&piece, text, sizeof piece);
        at = copy(listing->out, at, text + sizeof piece, piece.size);
        text += sizeof piece + piece.size;
        at = copy(listing->out, at, listing->columns[piece.column].text,
                  listing->columns[piece.column].size);
        if (fresh && piece.column == listing->last_varying) {
            let_time_pass(listing);
            fill_columns(listing);
            fresh = false;
        }
    }
    return at;
}

/* The hot loop: `plain` is constant at each call. Returns the first event that is no range. */
static inline __attribute__((always_inline)) const struct cst_event *
copy_ranges(struct listing *listing, const struct cst_event *event, const struct cst_event *end,
            bool plain)
{
    struct cst_output *out = listing->out;
    char *at = out->at;

    for (; event < end && event->type == CST_EVENT_RANGE; event++) {
        const struct cst_block_text *text = cst_block_text(&listing->texts, event);
        const struct snippet *ending = &listing->endings[text->outcome][event->code != 0];
        size_t head = plain ? 0 : text->head_size;

        if (head && !cst_same_line(text->first, listing->line))
            at = copy(out, at, text->text, head);
        if (!plain && text->last.file)
            listing->line = text->last;
        if (!plain && listing->texts.in_pieces)
            at = copy_pieces(listing, at, text->text + head, text->text + text->size);
        else
            at = copy(out, at, text->text + head, text->size - head);
        if ((size_t)(out->end - at) < LONGEST_ENDING) {
            out->at = at;
            at = cst_output_room(out, LONGEST_ENDING);
        }
        at = (char *)memcpy(at, ending->text, LONGEST_ENDING) + ending->size;
    }
    out->at = at;
    return event;
}

static void say_no_order(struct listing *listing)
{
    if (listing->said_no_order)
        return;
    listing->said_no_order = true;
    if (listing->annotated)
        cst_put_note(&listing->notes, listing->notes.palette->notice, NO_ORDER);
    else
        cst_say(NO_ORDER);
}

/* Some traces count at every branch, so a count shares the line of the instruction before it. */
static void show_cycles(struct listing *listing)
{
    struct cst_output *out = listing->out;

    out->at -= listing->after_instruction; /* nothing has been flushed since its newline */
    cst_put_text(out, listing->notes.palette->faint);
    cst_put_text(out, "  +");
    cst_put_decimal(out, listing->unshown_cycles);
    cst_put_text(out, listing->unshown_cycles == 1 ? " cycle" : " cycles");
    cst_put_text(out, listing->notes.palette->plain);
    cst_put_text(out, "\n");
    listing->unshown_cycles = 0;
}

/* Call it before any line. A heading is written only once there is something to put under it. */
static void show_heading(struct listing *listing)
{
    const struct cst_source *source = listing->lane->source, *before = listing->last_core;

    if (listing->unshown_cycles)
        show_cycles(listing);
    listing->after_instruction = false;
    if (listing->heading == listing->lane)
        return;
    listing->heading = listing->lane;
    listing->line = (struct cst_line){ 0 };
    if (!listing->annotated)
        return;
    if (source->cpu >= 0)
        listing->last_core = source;
    if (source->cpu >= 0 && before && before != source &&
        !(cst_is_in_order(before) && cst_is_in_order(source)))
        say_no_order(listing);
    cst_put_note(&listing->notes, listing->notes.palette->heading, "%s", listing->lane->title);
}

static void end_stretch(struct listing *listing)
{
    if (listing->lane->stretch.repeats)
        show_heading(listing);
    cst_end_stretch(&listing->notes, &listing->lane->stretch);
}

static const struct cst_event *list_ranges(struct listing *listing, const struct cst_event *event,
                                           const struct cst_event *end)
{
    end_stretch(listing);
    show_heading(listing);
    listing->after_instruction = listing->lane->begun = true;
    if (listing->texts.in_pieces && listing->columns_stale)
        fill_columns(listing);
    return listing->texts.in_pieces || listing->texts.with_source
               ? copy_ranges(listing, event, end, false)
               : copy_ranges(listing, event, end, true);
}

static void list_time(struct listing *listing, uint64_t ticks)
{
    const struct cst_clock *clock = &listing->notes.rec->clock;
    struct lane *lane = listing->lane;
    bool back = ticks < lane->ticks, news = back ? !lane->stepped_back : ticks > lane->ticks;
    char time[48];

    news |= !lane->timed;
    lane->timed = listing->columns_stale = true;
    lane->stepped_back = back;
    lane->stamped = !back;
    lane->resumed &= back;
    listing->latest = CST_MAX(listing->latest, ticks);
    lane->ticks = CST_MAX(lane->ticks, ticks);
    if (!listing->annotated || !news)
        return;
    show_heading(listing);
    *write_time(time, clock, ticks) = '\0';
    if (back)
        cst_put_note(&listing->notes, listing->notes.palette->notice,
                     "the timestamps step back here, and are left out until they catch up");
    else
        cst_put_note(&listing->notes, listing->notes.palette->faint, "time %s %s", time,
                     clock->frequency ? "s" : "ticks");
}

static void list_cycles(struct listing *listing, uint64_t cycles)
{
    struct lane *lane = listing->lane;

    lane->cycles += cycles;
    lane->counted = lane->tallied = listing->columns_stale = true;
    if (!listing->annotated || !cycles || lane->stretch.number)
        return;
    if (listing->heading != lane)
        show_heading(listing);
    listing->unshown_cycles += cycles;
}

static void list_other(struct listing *listing, const struct cst_event *event)
{
    struct lane *lane = listing->lane;
    bool is_gap = event->type == CST_EVENT_GAP;

    let_time_pass(listing);
    lane->resumed |= is_gap;
    listing->columns_stale = true;
    if (!listing->annotated || (is_gap && event->code == CST_GAP_TRACE_OFF && !lane->begun))
        return;
    lane->begun |= !is_gap || event->code < CST_GAP_TRACE_OFF;
    if (!is_gap) {
        end_stretch(listing);
        show_heading(listing);
        cst_note_event(&listing->notes, lane->source, event);
    } else if (!cst_gap_repeats(&listing->notes, &lane->stretch, lane->source, event)) {
        show_heading(listing);
        cst_note_gap(&listing->notes, &lane->stretch, lane->source, event);
    }
    listing->line = (struct cst_line){ 0 };
}

static void enter(struct listing *listing, const struct cst_batch *batch)
{
    struct lane *lane = &listing->lanes[batch->source->index];
    const struct cst_thread *thread = batch->context.thread;

    listing->columns_stale = true;
    listing->lane = lane;
    if (lane->source && cst_same_context(&lane->context, &batch->context))
        return;
    if (lane->source)
        end_stretch(listing);
    free(lane->title);
    free(lane->name);
    lane->source = batch->source;
    lane->context = batch->context;
    lane->resumed = true;
    lane->title = cst_context_title(batch->source, &batch->context);
    lane->name = cst_printable(thread && thread->name && *thread->name ? thread->name : "-");
    if (listing->heading == lane)
        listing->heading = NULL;
}

static void list_batch(struct listing *listing, const struct cst_batch *batch)
{
    enter(listing, batch);
    for (const struct cst_event *event = batch->events, *end = event + batch->count; event < end;) {
        if (event->type == CST_EVENT_RANGE) {
            event = list_ranges(listing, event, end);
            continue;
        }
        if (event->type == CST_EVENT_TIME)
            list_time(listing, event->value);
        else if (event->type == CST_EVENT_CYCLES)
            list_cycles(listing, event->value);
        else if (event->type != CST_EVENT_CONTEXT)
            list_other(listing, event);
        event++;
    }
}

static void start(struct listing *listing, struct cst_job *job, const struct cst_input *input,
                  const struct cst_fields *fields)
{
    static const char *const outcomes[CST_OUTCOME_KINDS][2] = {
        [CST_OUTCOME_NONE] = { "\n", "\n" },
        [CST_OUTCOME_BRANCH] = { "  not taken\n", "\n" },
        [CST_OUTCOME_CONDITIONAL_BRANCH] = { "  not taken\n", "  taken\n" },
        [CST_OUTCOME_CONDITIONAL_OTHER] = { "  skipped\n", "\n" },
    };
    const struct cst_palette *palette = cst_palette(job->colour);

    listing->out = job->out;
    listing->annotated = !fields->count;
    listing->lanes = cst_alloc(input->recording->sources.count + 1, sizeof *listing->lanes);
    listing->notes = (struct cst_notes){
        .out = job->out, .rec = input->recording, .symbols = input->symbols, .palette = palette
    };
    listing->texts = (struct cst_block_texts){ .rec = input->recording,
                                               .symbols = input->symbols,
                                               .fields = *fields,
                                               .palette = palette,
                                               .with_source = job->request->source };
    for (size_t i = 0; i < fields->count; i++)
        listing->texts.in_pieces |= cst_field_varies(fields->at[i]);
    for (size_t kind = 0; kind < CST_OUTCOME_KINDS; kind++)
        for (size_t taken = 0; taken < 2; taken++) {
            struct snippet *ending = &listing->endings[kind][taken];

            ending->size = (size_t)(stpcpy(ending->text, outcomes[kind][taken]) - ending->text);
        }
}

static void finish(struct listing *listing, size_t sources)
{
    if (listing->unshown_cycles)
        show_cycles(listing);
    for (size_t i = 0; i < sources; i++) {
        listing->lane = &listing->lanes[i];
        if (listing->lane->source)
            end_stretch(listing);
        free(listing->lane->title);
        free(listing->lane->name);
    }
    cst_block_texts_free(&listing->texts);
    cst_notes_free(&listing->notes);
    free(listing->lanes);
}

int cst_view_list(struct cst_job *job, struct cst_error *err)
{
    struct listing listing = { 0 };
    struct cst_fields fields;
    struct cst_batch batch;
    int more = 1;

    if (cst_parse_fields(job->request->fields, &fields, err) < 0)
        return CST_VIEW_MISUSED;

    struct cst_input *input = cst_job_decode(job, 0, err);

    if (!input)
        return -1;
    start(&listing, job, input, &fields);
    while (!job->out->failure && (more = cst_flow_next(input->flow, &batch, err)) > 0)
        list_batch(&listing, &batch);
    finish(&listing, input->recording->sources.count);
    if (!more && listing.texts.sought_line && !listing.texts.found_line)
        cst_say("no source lines: none of this code has DWARF; build it with -g, or give its debug "
                "file with --elf or --symfs");
    if (!more && cst_flow_is_unordered(input->flow))
        say_no_order(&listing);
    if (!more && listing.annotated)
        cst_print_stacks(job, input);
    return more < 0 ? -1 : 0;
}

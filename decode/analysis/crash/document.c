#include "decode/analysis/crash/document.h"

#include <inttypes.h>

#include "common/text.h"

enum {
    LAST_LINES = 12
};

struct writer {
    struct cst_recording *rec;
    struct cst_symbols *symbols;
    struct cst_dwarf *dwarf;
};

/* Frees `text`. */
static void set_text(json_t *object, const char *key, char *text)
{
    json_object_set_new(object, key, json_string(text));
    free(text);
}

static void set_number(json_t *object, const char *key, int64_t value)
{
    if (value >= 0)
        json_object_set_new(object, key, json_integer(value));
}

static void set_time(const struct writer *writer, json_t *object, uint64_t ticks)
{
    const struct cst_clock *clock = &writer->rec->clock;

    set_number(object, clock->frequency ? "time_ns" : "time_ticks",
               (int64_t)cst_time_or_ticks(clock, ticks));
}

/* ---- Places ---- */

static struct cst_line line_at(const struct writer *writer, struct cst_site site)
{
    return site.mapping ? cst_line_at(writer->dwarf, site.mapping, site.address)
                        : (struct cst_line){ 0 };
}

/* Such as "parse+0x10 (input.c:12)". The caller frees it. */
static char *describe(const struct writer *writer, struct cst_site site)
{
    struct cst_line line = line_at(writer, site);
    char place[CST_PLACE_SIZE];

    if (site.address == CST_NO_ADDRESS)
        return cst_copy("an unknown place");
    cst_name_place(writer->symbols, site.mapping, site.address, place);
    return line.file ? cst_format("%s (%s:%u)", place, line.file->name, line.number)
                     : cst_copy(place);
}

/* `routine` is NULL, to look the function up. */
static json_t *site_json(const struct writer *writer, struct cst_site site,
                         const struct cst_routine *routine)
{
    struct cst_line line = line_at(writer, site);
    json_t *object = json_object();
    char place[CST_PLACE_SIZE];

    if (site.address != CST_NO_ADDRESS) {
        const struct cst_function *function =
            cst_function_at(writer->symbols, site.mapping, site.address, NULL);

        cst_name_place(writer->symbols, site.mapping, site.address, place);
        set_text(object, "function", cst_copy(function ? function->name : "[unknown]"));
        set_text(object, "place", cst_copy(place));
        set_text(object, "address", cst_format("0x%" PRIx64, site.address));
    }
    if (routine)
        set_text(object, "function", cst_copy(routine->name));
    if (line.file) {
        set_text(object, "file", cst_printable(line.file->path));
        set_number(object, "line", line.number);
    }
    return object;
}

/* ---- The thread that crashed ---- */

static struct cst_site fault_site(const struct cst_incident *incident)
{
    return (struct cst_site){ incident->exception.mapping, incident->kind == CST_FAULT
                                                               ? incident->exception.address
                                                               : CST_NO_ADDRESS };
}

static struct cst_listed_frame *first_frame(cst_frame_list frames)
{
    CST_EACH (frame, frames)
        if (frame->routine)
            return frame;
    return NULL;
}

/* A branch has led to where there is no code, so the frame that it began is none. */
static bool has_wild_target(const struct cst_incident *incident)
{
    const struct cst_listed_frame *top = first_frame(incident->frames);

    return incident->kind == CST_FAULT && incident->exception.at_entry && top &&
           !top->routine->function && (top->origin == CST_BY_CALL || top->origin == CST_BY_JUMP);
}

cst_frame_list cst_crash_frames(const struct cst_crash *crash)
{
    cst_frame_list frames = (crash->stray ? crash->stray : crash->incident)->frames;

    if (!crash->stray && has_wild_target(crash->incident)) {
        size_t skipped = (size_t)(first_frame(frames) - frames.at) + 1;

        frames.at += skipped;
        frames.count -= skipped;
    }
    return frames;
}

static json_t *stack_json(const struct writer *writer, cst_frame_list frames)
{
    json_t *list = json_array();
    const char *exception = NULL;

    CST_EACH (frame, frames) {
        if (frame->routine) {
            json_t *object = site_json(writer, frame->site, frame->routine);

            if (exception)
                set_text(object, "exception", cst_copy(exception));
            json_array_append_new(list, object);
        }
        exception = frame->exception;
    }
    return list;
}

struct last_lines {
    json_t *list;
    bool has_source; /* for some of them; code without it then has one entry for each function */
    struct cst_line line;
    const struct cst_function *function;
};

static void add_line(const struct writer *writer, struct last_lines *lines, struct cst_site site,
                     bool ends_block)
{
    struct cst_line line = line_at(writer, site);
    const struct cst_function *function =
        cst_function_at(writer->symbols, site.mapping, site.address, NULL);

    if (line.file           ? !cst_same_line(line, lines->line)
        : lines->has_source ? function != lines->function
                            : ends_block) {
        json_t *object = site_json(writer, site, NULL);

        if (line.file)
            set_text(object, "source",
                     cst_describe_line(writer->dwarf, writer->rec, site.mapping, site.address));
        json_array_append_new(lines->list, object);
        if (json_array_size(lines->list) > LAST_LINES)
            json_array_remove(lines->list, 0);
    }
    lines->line = line;
    lines->function = function;
}

static json_t *last_lines_json(const struct writer *writer, const struct cst_incident *incident)
{
    const struct cst_trail *trail = &incident->trail;
    struct last_lines lines = { .list = json_array() };

    for (size_t age = 0; age < cst_trail_length(trail); age++)
        lines.has_source |=
            line_at(writer, cst_last_site_of(cst_trail_at(trail, age))).file != NULL;
    for (size_t age = cst_trail_length(trail); age--;) {
        struct cst_stack_run run = cst_trail_at(trail, age);
        const struct cst_block *block = run.block;

        for (uint64_t at = block->start, next; at < block->end; at = next) {
            next = at + cst_instruction_size(block->isa, block->bytes + (at - block->start));
            add_line(writer, &lines, (struct cst_site){ run.load->mapping, at + run.load->slide },
                     next == block->end);
        }
    }
    if (fault_site(incident).address != CST_NO_ADDRESS)
        add_line(writer, &lines, fault_site(incident), true);
    return lines.list;
}

static char *title_of(const struct cst_thread *life, int32_t tid, const struct cst_source *source)
{
    return cst_track_title(&(struct cst_track){
        .tid = tid, .name = life ? life->name : NULL, .source = tid < 0 ? source : NULL });
}

/* Adds what a stray return did. */
static void tell_of_stray(const struct writer *writer, const struct cst_crash *crash, char **text)
{
    char *target = describe(writer, crash->stray->target),
         *expected = describe(writer, crash->stray->expected);
    uint64_t later = crash->incident->instructions - crash->stray->instructions;

    cst_extend(text, ": ", "returned to %s, expected %s", target, expected);
    if (later) {
        char *fault = describe(writer, fault_site(crash->incident));

        cst_extend(text, "; ", "%s at %s, %s instructions later",
                   crash->incident->exception.exception.name, fault, cst_show_count(later).text);
        free(fault);
    }
    free(target);
    free(expected);
}

/* What happened, in which thread, and where. The caller frees it. */
static char *summarise(const struct writer *writer, const struct cst_crash *crash)
{
    const struct cst_incident *incident = crash->incident;
    cst_frame_list frames = cst_crash_frames(crash);
    const struct cst_listed_frame *resort =
        incident->kind == CST_FAULT ? NULL : cst_find_last_resort(incident);
    const struct cst_listed_frame *frame = first_frame(frames);
    const char *exception = incident->exception.exception.name;

    if (resort && resort + 1 < frames.at + frames.count && resort[1].routine)
        frame = resort + 1;

    struct cst_site site = frame ? frame->site : fault_site(incident);
    char *thread = title_of(incident->life, incident->stack->track->tid, incident->source);
    char *where = describe(writer, site);
    char *text = cst_format("%s%s %s %s, at %s", crash->certain ? "" : "probably ", crash->cause,
                            incident->stack->track->tid < 0 ? "on" : "in", thread, where);

    if (crash->stray)
        tell_of_stray(writer, crash, &text);
    else if (has_wild_target(incident))
        cst_extend(&text, ": ", "%s 0x%" PRIx64 ", where there is no code",
                   first_frame(incident->frames)->origin == CST_BY_CALL ? "called" : "jumped to",
                   incident->exception.address);
    else if (resort)
        cst_extend(&text, ": ", "called %s()", cst_brief_name(resort->routine));
    else if (incident->kind == CST_FAULT && exception != crash->cause)
        cst_extend(&text, ": ", "%s", exception);
    else if (incident->kind == CST_SIGNAL_SENT)
        cst_extend(&text, ": ", "it sent the signal itself");
    else if (incident->kind == CST_LAST_SEEN)
        cst_extend(&text, ": ",
                   "the trace does not show where the signal came from; this thread ran last");
    if (crash->in_handler)
        cst_extend(&text, "; ", "its signal handler did not recover");
    if (!crash->certain)
        cst_extend(&text, "; ", "the trace ends without that fault being handled");
    free(thread);
    free(where);
    return text;
}

/* ---- The other CPUs ---- */

static json_t *cpus_json(const struct writer *writer, const struct cst_incident *incident)
{
    json_t *list = json_array();

    CST_EACH (activity, incident->cpus) {
        const struct cst_source *source = writer->rec->sources.at[activity - incident->cpus.at];

        if (source == incident->source || source->protocol == CST_STM ||
            source->protocol == CST_ITM)
            continue;

        bool timed = cst_has_timestamps(source), seen = timed && activity->run.block;
        json_t *object =
            seen ? site_json(writer, cst_last_site_of(activity->run), NULL) : json_object();
        int32_t tid = cst_tid_of(&activity->context);

        set_text(object, "name", cst_source_title(source));
        set_number(object, "cpu", source->cpu);
        set_text(object, "state",
                 cst_copy(!timed            ? "unknown"
                          : !seen           ? "not-seen"
                          : activity->until ? "stopped"
                                            : "running"));
        if (seen && activity->until)
            set_text(object, "until", cst_copy(activity->until));
        if (seen && tid >= 0) {
            set_text(object, "thread", title_of(activity->context.thread, tid, source));
            set_number(object, "tid", tid);
        }
        if (activity->ticks)
            set_time(writer, object, activity->ticks);
        if (seen && incident->cpu_frames.count)
            json_object_set_new(object, "stack",
                                stack_json(writer, incident->cpu_frames.at[source->index]));
        json_array_append_new(list, object);
    }
    return list;
}

json_t *cst_crash_json(const struct cst_crash *crash, struct cst_recording *rec,
                       struct cst_symbols *symbols, struct cst_dwarf *dwarf)
{
    const struct writer writer = { rec, symbols, dwarf };
    const struct cst_incident *incident = crash->incident;
    json_t *object = json_pack("{sb}", "crashed", crash->cause != NULL);

    if (crash->exit_status)
        set_text(object, "exit_status", cst_printable(crash->exit_status));
    if (!crash->cause) {
        set_text(object, "summary",
                 cst_copy("no crash: the trace has no fault that went unhandled, no fatal signal "
                          "and no oops"));
        return object;
    }
    set_text(object, "cause", cst_copy(crash->cause));
    json_object_set_new(object, "certain", json_boolean(crash->certain));
    if (!incident) {
        set_text(object, "summary",
                 cst_format("%s killed the command, but none of its threads is selected or traced",
                            crash->cause));
        json_object_update_new(object, json_pack("{sn s[]}", "tid", "stack"));
        return object;
    }
    set_text(object, "summary", summarise(&writer, crash));
    json_object_set_new(object, "tid", json_null());
    set_number(object, "tid", incident->stack->track->tid);
    set_number(object, "pid", incident->life ? incident->life->pid : -1);
    set_number(object, "cpu", incident->source->cpu);
    set_text(object, "thread",
             title_of(incident->life, incident->stack->track->tid, incident->source));
    if (incident->timed)
        set_time(&writer, object, incident->ticks);
    if (incident->kind == CST_FAULT) {
        set_text(object, "exception", cst_copy(incident->exception.exception.name));
        json_object_set_new(object, "fault", site_json(&writer, fault_site(incident), NULL));
    }
    if (crash->stray) {
        json_object_set_new(object, "returned_to", site_json(&writer, crash->stray->target, NULL));
        json_object_set_new(object, "expected", site_json(&writer, crash->stray->expected, NULL));
    }
    json_object_set_new(object, "stack", stack_json(&writer, cst_crash_frames(crash)));
    json_object_set_new(object, "last_lines", last_lines_json(&writer, incident));
    json_object_set_new(object, "other_cpus", cpus_json(&writer, incident));
    return object;
}

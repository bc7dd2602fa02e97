#include "decode/cli/list_notes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "snapshot/core_profile.h"
#include "snapshot/jit_code.h"

enum {
    LONGEST_NOTE = 2048,
    MOST_SHOWN_ADDRESSES = 1 << 18,
};

static char *thread_title(const struct cst_context *context)
{
    const struct cst_thread *thread = context->thread;

    if (context->tid < 0)
        return context->has_context_id ? cst_format(" · context 0x%" PRIx32, context->context_id)
                                       : cst_copy("");

    const char *name = thread && thread->name ? thread->name : "thread";

    return thread && thread->pid >= 0 && thread->pid != context->tid
               ? cst_format(" · %s %" PRId32 "/%" PRId32, name, thread->pid, context->tid)
               : cst_format(" · %s %" PRId32, name, context->tid);
}

char *cst_context_title(const struct cst_source *source, const struct cst_context *context)
{
    static const char *const levels[] = { " · user", " · kernel", " · EL2", " · EL3" };
    static const char *const m_modes[] = { " · thread mode", "", "", " · handler mode" };
    bool m_profile = cst_is_m_profile(source);
    char *origin = source->cpu >= 0 ? cst_format("cpu %d", source->cpu) : cst_copy(source->name);
    char *thread = thread_title(context);
    char *machine = context->has_vmid && context->vmid && source->tid_carrier != CST_TID_IN_VMID
                        ? cst_format(" · VM %" PRIu32, context->vmid)
                        : cst_copy("");
    /* An ETMv3 of an M-profile core says "secure" even if the core has no such state. */
    bool usual = context->security == CST_NONSECURE || (m_profile && source->protocol == CST_ETMV3);
    char *title =
        cst_format("%s%s%s%s%s%s", origin, thread, machine,
                   context->level >= 0 ? (m_profile ? m_modes : levels)[context->level & 3] : "",
                   usual ? "" : " · ", usual ? "" : cst_security_name(context->security));
    char *safe = cst_printable(title);

    free(origin);
    free(thread);
    free(machine);
    free(title);
    return safe;
}

void cst_put_note(const struct cst_notes *notes, const char *colour, const char *format, ...)
{
    va_list args;

    cst_put_text(notes->out, colour);
    cst_put_text(notes->out, "── ");
    va_start(args, format);

    int size = vsnprintf(cst_output_room(notes->out, LONGEST_NOTE), LONGEST_NOTE, format, args);

    va_end(args);
    notes->out->at += CST_MIN(CST_MAX(size, 0), LONGEST_NOTE - 1);
    cst_put_text(notes->out, " ──");
    cst_put_text(notes->out, notes->palette->plain);
    cst_put_text(notes->out, "\n");
}

static void put_itm_note(void *notes, const char *note)
{
    cst_put_note(notes, "", "%s", note);
}

static struct cst_itm_listener itm_listener(struct cst_notes *notes)
{
    return (struct cst_itm_listener){ put_itm_note, notes, notes->rec, notes->symbols };
}

static void note_exception(struct cst_notes *notes, const struct cst_source *source,
                           const struct cst_event *event)
{
    struct cst_exception exception = cst_exception_of(source, event->number);
    bool placed = event->code & CST_EXCEPTION_HAS_ADDRESS;
    bool fault = exception.kind == CST_EXCEPTION_FAULT;
    const char *relation = fault ? " at " : ", returns to ";
    struct cst_itm_listener listener = itm_listener(notes);
    char place[CST_PLACE_SIZE] = "", handler[CST_PLACE_SIZE + 3];

    cst_name_handler(&notes->itm, &listener, source, event, handler);
    if (placed)
        cst_name_place(notes->symbols, event->mapping, event->address, place);
    cst_put_note(notes, fault ? notes->palette->alarm : notes->palette->notice,
                 "exception: %s%s%s%s%s", exception.name, handler, placed ? relation : "", place,
                 event->code & CST_EXCEPTION_TAIL_CHAINED ? ", tail-chained" : "");
}

static void note_software(const struct cst_notes *notes, const struct cst_source *source,
                          const struct cst_event *event)
{
    static const char *const origins[] = { "stimulus port", "hardware source", "local time",
                                           "global time" };
    char origin[48], text[8 + sizeof " \"\""] = "";
    int bytes = CST_MIN(event->code / 8, 8), printable = 0;

    if (source->protocol != CST_ITM && event->number == CST_MASTER_UNKNOWN)
        snprintf(origin, sizeof origin, "master unknown");
    else if (source->protocol != CST_ITM)
        snprintf(origin, sizeof origin, "master %" PRIu32 ", channel %u", event->number,
                 event->channel);
    else if (event->number <= CST_ITM_HARDWARE)
        snprintf(origin, sizeof origin, "%s %u", origins[event->number], event->channel);
    else
        snprintf(origin, sizeof origin, "%s", origins[event->number & 3]);
    for (const char *at = (const char *)&event->value;
         printable < bytes && at[printable] >= ' ' && at[printable] <= '~';)
        printable++;
    if (bytes && printable == bytes)
        snprintf(text, sizeof text, " \"%.*s\"", bytes, (const char *)&event->value);
    if (event->code)
        cst_put_note(notes, "", "software: %s: 0x%0*" PRIx64 "%s", origin,
                     CST_MIN((event->code + 3) / 4, 16), event->value, text);
    else
        cst_put_note(notes, "", "software: %s, no data", origin);
}

void cst_note_event(struct cst_notes *notes, const struct cst_source *source,
                    const struct cst_event *event)
{
    const char *colour = notes->palette->notice;
    struct cst_itm_listener listener = itm_listener(notes);

    if (event->type == CST_EVENT_EXCEPTION)
        note_exception(notes, source, event);
    else if (event->type == CST_EVENT_EXCEPTION_RETURN)
        cst_put_note(notes, colour, "exception return");
    else if (event->type == CST_EVENT_SOFTWARE && cst_has_itm_note(source, event))
        cst_note_itm(&notes->itm, &listener, source, event);
    else if (event->type == CST_EVENT_SOFTWARE)
        note_software(notes, source, event);
    else if (event->code <= CST_MARK_INSTRUMENTATION)
        cst_put_note(notes, colour, "%s: 0x%" PRIx64, cst_mark_name(event->code), event->value);
    else
        cst_put_note(notes, colour, "%s", cst_mark_name(event->code));
}

static bool is_blind(const struct cst_event *gap)
{
    return gap->code <= CST_GAP_AMBIGUOUS && gap->channel & CST_GAP_HAS_ADDRESS;
}

bool cst_gap_repeats(struct cst_notes *notes, struct cst_blind_stretch *stretch,
                     const struct cst_source *source, const struct cst_event *gap)
{
    if (!is_blind(gap))
        return false;
    if (!stretch->number)
        *stretch = (struct cst_blind_stretch){ ++notes->stretches, 0, CST_GAP_COUNT, NULL };
    if (notes->shown.used == MOST_SHOWN_ADDRESSES)
        cst_table_free_all(&notes->shown);

    uint64_t *shown_in =
        cst_table_obtain(&notes->shown, gap->address, source->index, sizeof *shown_in);
    bool repeats = *shown_in == stretch->number;

    stretch->repeats += repeats;
    *shown_in = stretch->number;
    return repeats;
}

void cst_end_stretch(const struct cst_notes *notes, struct cst_blind_stretch *stretch)
{
    if (stretch->repeats)
        cst_put_format(notes->out, "%s   · and %s more visit%s to these addresses%s\n",
                       notes->palette->faint, cst_show_count(stretch->repeats).text,
                       cst_plural(stretch->repeats), notes->palette->plain);
    *stretch = (struct cst_blind_stretch){ 0 };
}

/* The remedy is given once for each image. */
static char *cause_of(struct cst_notes *notes, const struct cst_event *gap)
{
    const struct cst_image *image = gap->mapping ? gap->mapping->image : NULL;
    bool advised = cst_table_get(&notes->advised, gap->code, (uintptr_t)image);
    const char *name = image ? basename(image->name) : "the code";

    cst_table_put(&notes->advised, gap->code, (uintptr_t)image, notes);
    if (gap->code == CST_GAP_WRONG_CODE)
        return cst_format(" (the trace contradicts %s%s)", name,
                          advised ? "" : "; --trust-code follows it anyway");
    if (gap->code == CST_GAP_CHANGED_CODE)
        return cst_format(" (%s may have changed at an unknown time%s)", name,
                          advised ? "" : "; --trust-code follows its last copy");
    if (gap->code == CST_GAP_AMBIGUOUS)
        return cst_copy(" (more than one file was mapped there at about that time)");
    if (image && !image->path)
        return cst_format(" (%s is not in the recording%s)", name,
                          advised                          ? ""
                          : cst_is_jit_memory(image->name) ? "; give it with --dump"
                                                           : "; give it with --symfs");
    if (image)
        return cst_format(" (it is not in what we have of %s)", name);
    return cst_copy(advised ? "" : " (give it with --elf, --vmlinux or --dump)");
}

/* Where the code cannot be followed, the trace still gives the targets of indirect branches. */
static void note_blind(struct cst_notes *notes, struct cst_blind_stretch *stretch,
                       const struct cst_event *gap)
{
    static const char *const reasons[] = { "no code", "wrong code", "changed code",
                                           "ambiguous code" };
    const struct cst_image *image = gap->mapping ? gap->mapping->image : NULL;
    const struct cst_palette *palette = notes->palette;
    char place[CST_PLACE_SIZE + 2] = "  ";

    if (cst_function_at(notes->symbols, gap->mapping, gap->address, NULL))
        cst_name_place(notes->symbols, gap->mapping, gap->address, place + 2);
    else
        *place = '\0';

    /* Moving between missing files needs no new heading once each has had its advice. */
    if (stretch->reason == gap->code &&
        (stretch->image == image || cst_table_get(&notes->advised, gap->code, (uintptr_t)image))) {
        cst_put_text(notes->out, palette->faint);
        cst_put_text(notes->out, "   · ");
        cst_put_hex(notes->out, gap->address);
        cst_put_text(notes->out, place);
        cst_put_text(notes->out, palette->plain);
        cst_put_text(notes->out, "\n");
        return;
    }

    char *cause = cause_of(notes, gap), *safe = cst_printable(cause);

    cst_put_note(notes, gap->code == CST_GAP_WRONG_CODE ? palette->alarm : palette->notice,
                 "gap: %s at %" PRIx64 "%s%s", reasons[gap->code], gap->address,
                 *place ? place + 1 : "", safe);
    stretch->reason = gap->code;
    stretch->image = image;
    free(cause);
    free(safe);
}

void cst_note_gap(struct cst_notes *notes, struct cst_blind_stretch *stretch,
                  const struct cst_source *source, const struct cst_event *gap)
{
    static const struct {
        const char *what, *unit;
        bool is_loss;
    } gaps[CST_GAP_COUNT] = {
        [CST_GAP_NO_CODE] = { "no code", "branches", false },
        [CST_GAP_WRONG_CODE] = { "wrong code", "branches", true },
        [CST_GAP_CHANGED_CODE] = { "changed code", "branches", false },
        [CST_GAP_AMBIGUOUS] = { "ambiguous code", "branches", false },
        [CST_GAP_NO_ADDRESS] = { "no address to start from", "branches", false },
        [CST_GAP_PATHLESS] = { "the path is not traced", "instructions", false },
        [CST_GAP_TRACE_OFF] = { "not traced, or not selected", NULL, false },
        [CST_GAP_OVERFLOW] = { "overflow: the trace unit dropped trace", NULL, true },
        [CST_GAP_BREAK] = { "a break in the recording", NULL, false },
        [CST_GAP_UNSYNCED] = { "ahead of a sync point", "bytes", false },
        [CST_GAP_DAMAGED] = { "damaged trace", "bytes", true },
        [CST_GAP_UNSUPPORTED] = { "trace of a kind that cannot be followed", "bytes", true },
    };
    bool lost = gap->channel & CST_GAP_LOST, is_loss = lost || gaps[gap->code].is_loss;
    char offset[48] = "", size[48] = "";
    struct cst_itm_listener listener = itm_listener(notes);

    cst_flush_itm(&notes->itm, &listener, source);
    if (is_blind(gap)) {
        note_blind(notes, stretch, gap);
        return;
    }
    cst_end_stretch(notes, stretch);
    if (is_loss)
        snprintf(offset, sizeof offset, " at offset 0x%" PRIx64, gap->offset);
    if (gaps[gap->code].unit && gap->number)
        snprintf(size, sizeof size, " (%s: %s)", gaps[gap->code].unit,
                 cst_show_count(gap->number).text);
    cst_put_note(notes, is_loss ? notes->palette->alarm : notes->palette->faint, "gap: %s%s%s",
                 lost ? "trace was overwritten or dropped" : gaps[gap->code].what, offset, size);
}

void cst_notes_free(struct cst_notes *notes)
{
    struct cst_itm_listener listener = itm_listener(notes);

    cst_flush_itm(&notes->itm, &listener, NULL);
    cst_itm_notes_free(&notes->itm);
    cst_table_free_all(&notes->shown);
    cst_table_free(&notes->advised);
}

#include "decode/flow/diagnosis/misreading.h"

#include <inttypes.h>

#include "decode/engine/traits.h"
#include "decode/flow/raw/layout.h"
#include "decode/flow/raw/settings.h"

enum {
    LEAST_SOUND = 48, /* bytes that must parse before another protocol is believed */
};

void cst_mark_misread(struct cst_case *c, const struct cst_buffer *buffer)
{
    CST_EACH (source, c->rec->sources)
        c->misread[(*source)->index] |= (*source)->buffer == buffer;
}

/* The largest segment that starts a stretch of trace. `file` is for cst_file_unmap. */
static struct cst_bytes map_sample(const struct cst_buffer *buffer, struct cst_bytes *file)
{
    const struct cst_segment *largest = NULL;
    struct cst_error err;

    CST_EACH (segment, buffer->segments)
        if (!largest || (segment->size > largest->size && !segment->continues))
            largest = segment;
    if (!largest || cst_file_map(largest->path, file, &err) < 0 || largest->offset >= file->size)
        return (struct cst_bytes){ 0 };
    return (struct cst_bytes){ file->at + largest->offset,
                               (size_t)CST_MIN(largest->size, file->size - largest->offset) };
}

static void report_layout(struct cst_case *c, const struct cst_buffer *buffer,
                          struct cst_layout found)
{
    static const char *const framings[] = {
        [CST_FRAMING_MEMORY] = "16-byte frames",
        [CST_FRAMING_NONE] = "one source's bytes with no frames",
        [CST_FRAMING_PORT] = "frames with FSYNC packets between them, as from a trace port",
        [CST_FRAMING_DSTREAM] = "frames with FSYNC packets, in the blocks of a DSTREAM probe",
    };
    struct cst_words words = { 0 };

    if (found.framing == buffer->framing)
        cst_words_add(&words,
                      "the frames of %s are misaligned: the first whole one is %zu byte%s in, as "
                      "when a copy begins at the wrong place. Decode it with",
                      buffer->name, found.start, cst_plural(found.start));
    else
        cst_words_add(&words,
                      "%s is read with the wrong framing: it holds %s, not %s. Decode it with "
                      "--set framing=%s",
                      buffer->name, framings[found.framing], framings[buffer->framing],
                      cst_framing_name(found.framing));
    if (found.start && strcmp(c->rec->format, "raw") != 0)
        cst_words_add(&words, " --set start=%zu", found.start);
    else if (found.start)
        cst_words_add(&words, " --set start=%" PRIu64,
                      (buffer->segments.at[0].offset + found.start) %
                          (found.framing == CST_FRAMING_DSTREAM ? 512 : CST_FRAME_SIZE));
    cst_add_problem(c->rec, CST_PROBLEM_WRONG_PROTOCOL, "%s", words.text);
    cst_mark_misread(c, buffer);
}

/* `source` with other sizes of ID, or other modes; and then every usual unit. */
static cst_units alternatives_to(const struct cst_source *source)
{
    cst_units usual = { 0 }, all = { 0 };

    cst_add_usual_units(&usual);
    cst_add_unit_variants(&all, source);
    CST_EACH (unit, usual) {
        struct cst_source resized = *source;

        cst_set_id_sizes(&resized, unit->regs[CST_TRCIDR2]);
        if (cst_traits_of(source).followed && cst_traits_of(unit).followed)
            cst_add_unit(&all, &resized);
    }
    CST_EACH (unit, usual)
        cst_add_unit(&all, unit);
    free(usual.at);
    return all;
}

/* Damage shows under every reading, so one that has far fewer faults is the right one. */
static bool find_better_unit(const struct cst_source *source, struct cst_bytes stream,
                             struct cst_source *better)
{
    cst_units units = alternatives_to(source);
    struct cst_reading own = cst_try_reading(source, stream);
    struct cst_reading best = cst_best_reading(&units, stream);

    free(units.at);
    *better = best.unit;
    if (!cst_reading_fits(&best) || best.sound < LEAST_SOUND || !cst_reading_beats(&best, &own))
        return false;
    return !own.syncs ? 10 * best.sound >= 9 * best.synced : 4 * best.faults < own.faults;
}

static void describe_cure(const struct cst_source *source, const struct cst_source *better,
                          struct cst_words *cause, struct cst_words *cure)
{
    char *set = source->buffer->framing == CST_FRAMING_NONE
                    ? cst_copy(" --set ")
                    : cst_format(" --set 0x%02x.", source->trace_id);

    if (better->protocol != source->protocol) {
        cst_words_add(cause, "its packets are %s, not %s", cst_protocol_name(better->protocol),
                      cst_protocol_name(source->protocol));
        cst_words_add(cure, "%sprotocol=%s", set, cst_protocol_name(better->protocol));
    } else if (cst_traits_of(better).followed) {
        cst_words_add(cause, "its packets make sense only with other ID registers: TRCIDR2 gives "
                             "the sizes of the context ID and the VMID");
    } else {
        cst_words_add(cause, "its packets make sense only with other settings in ETMCR");
    }

    struct cst_source before =
        better->protocol == source->protocol ? *source : cst_usual_unit(better->protocol);

    for (unsigned reg = CST_TRCIDR0; reg < CST_ETMTRACEIDR; reg++)
        if (better->regs[reg] != before.regs[reg] && reg != CST_TRCAUTHSTATUS)
            cst_words_add(cure, "%s%s=0x%x", set, cst_register_name(reg), better->regs[reg]);
    free(set);
}

static void check_units(struct cst_case *c, const struct cst_buffer *buffer, struct cst_bytes trace)
{
    struct cst_words names = { 0 }, cause = { 0 }, cure = { 0 }, spare = { 0 };
    bool whole, framed = buffer->framing != CST_FRAMING_NONE;
    struct cst_deframer *sample =
        cst_sample_open(trace, (struct cst_layout){ buffer->framing, 0 }, &whole);

    CST_EACH (each, c->rec->sources) {
        const struct cst_source *source = *each;
        struct cst_source better;

        if (source->buffer != buffer || !cst_has_trace(c, source) ||
            (cst_engine_source_census(c->engine, source)->syncs &&
             !cst_counts_of(c, source)->gaps[CST_GAP_DAMAGED].count) ||
            !find_better_unit(
                source, cst_sample_stream(sample, framed ? source->trace_id % CST_TRACE_IDS : 0),
                &better))
            continue;
        cst_words_item(&names, "%s", cst_show_source(source).text);
        describe_cure(source, &better, cause.size ? &spare : &cause, &cure);
        c->misread[source->index] = true;
    }
    cst_sample_close(sample);
    cst_words_end_list(&names);
    if (names.size)
        cst_add_problem(c->rec, CST_PROBLEM_WRONG_PROTOCOL,
                        "the trace of %s is misread: %s. %s, or decode it with%s", names.text,
                        cause.text,
                        strcmp(c->rec->format, "raw") ? "Correct the source's description"
                                                      : "Check that --board is the right one",
                        cure.text);
}

bool cst_diagnose_misreading(struct cst_case *c, const struct cst_buffer *buffer)
{
    struct cst_bytes file = { 0 }, trace = map_sample(buffer, &file);
    struct cst_layout layout = { buffer->framing, 0 };
    cst_units units = { 0 };

    CST_EACH (source, c->rec->sources)
        if ((*source)->buffer == buffer)
            cst_add_unit(&units, *source);

    bool misframed = cst_find_layout(trace, &units, false, &layout) &&
                     (layout.framing != buffer->framing || layout.start);

    if (misframed)
        report_layout(c, buffer, layout);
    else
        check_units(c, buffer, trace);
    free(units.at);
    cst_file_unmap(&file);
    return misframed;
}

#include "decode/open/raw/sources.h"

#include <stdio.h>

#include "decode/engine/traits.h"
#include "snapshot/config_bits.h"

enum {
    LEAST_STREAM = 64,         /* bytes; a flipped bit in an ID leads fewer astray */
    LONGEST_UNNAMED_RUN = 256, /* bytes; a formatter repeats the ID about every 8 frames */
};

/* What one trace ID's bytes have shown. */
struct stream {
    struct cst_bytes bytes;
    struct cst_reading best;
    cst_units fitting; /* those that the best does not beat, itself first; empty if none fits */
};

struct stats {
    struct cst_recording *rec;
    const cst_units *units;
    const cst_settings *settings;
    const struct cst_guess *guess; /* NULL for a board */
    cst_doubts *doubts;
    struct stream streams[CST_TRACE_IDS];
    size_t ids;          /* that have any bytes */
    size_t core_streams; /* that fit a core's trace unit */
    bool framed;
};

/* How trace IDs tell the CPU. */
enum numbering {
    AS_ON_THE_BOARD,
    AFTER_A_RESET, /* before Linux 6.3, writing an ETM's `reset` makes its ID its CPU plus one */
    UNKNOWN_NUMBERING,
};

static bool is_core(const struct cst_source *unit)
{
    return unit->protocol < CST_STM;
}

static struct cst_source with_settings(struct cst_source unit, const cst_settings *settings,
                                       uint8_t id)
{
    cst_set_trace_id(&unit, id);
    cst_settings_apply(settings, &unit);
    return unit;
}

cst_units cst_raw_candidates(const cst_units *units, const cst_settings *settings, uint8_t id)
{
    const struct cst_setting *cpu = cst_find_setting(settings, CST_SET_CPU, id);
    cst_units variants = { 0 }, candidates = { 0 };
    bool cpu_known = false;

    CST_EACH (unit, *units)
        cpu_known |= cpu && unit->cpu == (int)cpu->value;
    CST_EACH (unit, *units) {
        struct cst_source own = with_settings(*unit, settings, id);

        if (!cpu_known || unit->cpu == (int)cpu->value || !is_core(unit))
            cst_add_unit_variants(&variants, &own);
    }
    CST_EACH (variant, variants) {
        struct cst_source own = with_settings(*variant, settings, id);

        cst_add_unit(&candidates, &own);
    }
    free(variants.at);
    return candidates;
}

/* A guess is widened only as far as it takes, which is quicker and leaves fewer doubts. */
static cst_units find_best(const struct stats *stats, struct stream *stream, uint8_t id)
{
    for (enum cst_breadth breadth = CST_LIKELY_UNITS;; breadth++) {
        cst_units guessed =
            stats->guess ? cst_guess_units(stats->guess, breadth, id) : (cst_units){ 0 };
        cst_units candidates =
            cst_raw_candidates(stats->guess ? &guessed : stats->units, stats->settings, id);
        const struct cst_reading *best = &stream->best;

        free(guessed.at);
        stream->best = cst_best_reading(&candidates, stream->bytes);

        bool in_doubt = best->faults || best->shown & 1U << CST_OPTION_CYCLE_COUNTS;

        if (!stats->guess || breadth == CST_ALL_UNITS ||
            (cst_reading_fits(best) &&
             (breadth == CST_RARER_UNITS ? !best->variety || !best->digest : !in_doubt)))
            return candidates;
        free(candidates.at);
    }
}

typedef CST_LIST(struct cst_reading) reading_list;

/* Guessed units that make the same of the packets are one, unless they walk the code differently.
 */
static bool adds_nothing(const reading_list *kept, const struct cst_reading *reading)
{
    struct cst_traits traits = cst_traits_of(&reading->unit);

    if (traits.speculation && !cst_traits_of(&kept->at[0].unit).speculation)
        return true;
    CST_EACH (other, *kept)
        if (traits.is_etm4 && other->digest == reading->digest &&
            cst_traits_of(&other->unit).waypoints == traits.waypoints)
            return true;
    return false;
}

/* A board file that gives ETMCR has said how the trace was made. It is believed if that fits. */
static void keep_stated_modes(const struct stats *stats, struct stream *stream, uint8_t id)
{
    cst_units stated = { 0 };

    CST_EACH (unit, *stats->units) {
        struct cst_source own = with_settings(*unit, stats->settings, id);

        if (unit->regs[CST_ETMCR] & ~(uint32_t)CST_ETMCR_RETURN_STACK &&
            cst_has_unit(&stream->fitting, &own))
            cst_add_unit(&stated, &own);
    }
    if (stated.count) {
        free(stream->fitting.at);
        stream->fitting = stated;
    }
}

static void read_stream(struct stats *stats, struct stream *stream, uint8_t id)
{
    cst_units candidates = find_best(stats, stream, id);
    reading_list kept = { 0 };

    if (cst_reading_fits(&stream->best))
        CST_APPEND(kept, stream->best);
    CST_EACH (unit, candidates) {
        if (!kept.count || cst_units_read_alike(unit, &stream->best.unit))
            continue;

        struct cst_reading reading = cst_try_reading(unit, stream->bytes);

        if (!cst_reading_beats(&stream->best, &reading) &&
            !(stats->guess && adds_nothing(&kept, &reading)))
            CST_APPEND(kept, reading);
    }
    CST_EACH (reading, kept)
        cst_add_unit(&stream->fitting, &reading->unit);
    keep_stated_modes(stats, stream, id);
    free(kept.at);
    free(candidates.at);
    stats->core_streams += stream->fitting.count && is_core(stream->fitting.at);
}

/* The settings of `unit` under which it fits the stream. The caller frees the list. */
static cst_units ways_to_fit(const struct stats *stats, const struct cst_source *unit, uint8_t id)
{
    cst_units one = { (struct cst_source *)unit, 1, 1 };
    cst_units ways = cst_raw_candidates(&one, stats->settings, id);
    size_t kept = 0;

    CST_EACH (way, ways)
        if (cst_has_unit(&stats->streams[id].fitting, way))
            ways.at[kept++] = *way;
    ways.count = kept;
    return ways;
}

static bool may_have_sent(const struct stats *stats, const struct cst_source *unit, uint8_t id)
{
    cst_units ways = ways_to_fit(stats, unit, id);

    free(ways.at);
    return ways.count || !stats->streams[id].fitting.count;
}

static const struct cst_source *unit_numbered(const struct stats *stats, enum numbering numbering,
                                              uint8_t id)
{
    CST_EACH (unit, *stats->units) {
        bool numbered = unit->trace_id == id ? numbering != UNKNOWN_NUMBERING || !is_core(unit)
                                             : numbering == AFTER_A_RESET && unit->cpu + 1 == id;

        if (stats->framed && !stats->guess && numbered && may_have_sent(stats, unit, id))
            return unit;
    }
    return NULL;
}

/* One ID that does not fit a numbering shows that the others fit it by chance. */
static enum numbering find_numbering(const struct stats *stats)
{
    enum numbering numbering = AS_ON_THE_BOARD;

    for (uint8_t id = 0; id < (uint8_t)CST_TRACE_IDS; id++) {
        const struct stream *stream = &stats->streams[id];

        while (stream->fitting.count && is_core(stream->fitting.at) &&
               numbering != UNKNOWN_NUMBERING && !unit_numbered(stats, numbering, id))
            numbering++;
    }
    return numbering;
}

/* The user's word for the CPU goes before the numbering. NULL if neither tells. */
static const struct cst_source *unit_of(const struct stats *stats, enum numbering numbering,
                                        uint8_t id)
{
    const struct cst_setting *cpu = cst_find_setting(stats->settings, CST_SET_CPU, id);

    CST_EACH (unit, *stats->units)
        if (cpu && unit->cpu == (int)cpu->value &&
            (cpu->id == id || stats->streams[id].fitting.count) && may_have_sent(stats, unit, id))
            return unit;
    return unit_numbered(stats, numbering, id);
}

/*
 * For a stream that no unit is known to have sent. Units that read alike may sit in different
 * cores, and a trace ID that the board does not give may be of a core that its file leaves out.
 */
static void forget_core(const struct stats *stats, struct cst_source *source)
{
    size_t alike = 0, cores = 0;

    if (stats->guess)
        return;
    CST_EACH (unit, *stats->units) {
        cores += is_core(unit);
        if (unit->protocol != source->protocol)
            continue;
        alike++;
        source->regs_assumed |= unit->regs_assumed;
        if (source->core_type && !cst_traits_of(source).m_profile &&
            (!unit->core_type || strcmp(unit->core_type, source->core_type) != 0))
            source->core_type = NULL;
    }
    source->regs_assumed |= is_core(source) && stats->core_streams > cores;
    if ((alike > 1 || stats->framed) &&
        !cst_find_setting(stats->settings, CST_SET_CPU, source->trace_id))
        source->cpu = -1;
}

/* `unit` as the recording's next source, with the options whose packets were `shown`. */
static struct cst_source as_source(const struct stats *stats, struct cst_source unit,
                                   unsigned shown)
{
    struct cst_recording *rec = stats->rec;
    char name[16];

    for (unsigned option = 0; option < CST_OPTION_COUNT; option++)
        if (shown >> option & 1)
            cst_switch_option(&unit, option, true);
    cst_settings_apply(stats->settings, &unit);
    snprintf(name, sizeof name, "%s_0x%02x", cst_protocol_name(unit.protocol), unit.trace_id);
    unit.index = rec->sources.count;
    unit.name = cst_keep(rec, name);
    unit.buffer = rec->buffers.at[0];
    unit.core_type = cst_keep(rec, unit.core_type);
    unit.dumps = NULL;
    if (!unit.tid_carrier && cst_traits_of(&unit).is_etm4 &&
        cst_option_is_on(&unit, CST_OPTION_CONTEXT_IDS))
        unit.tid_carrier = CST_TID_IN_CONTEXT_ID;
    return unit;
}

static struct cst_source *add_source(const struct stats *stats, struct cst_source source)
{
    struct cst_source *added = cst_add_source(stats->rec, NULL, source.protocol, NULL);

    *added = source;
    return added;
}

static void add_found_source(struct stats *stats, uint8_t id, const struct cst_source *unit)
{
    struct stream *stream = &stats->streams[id];
    struct cst_doubt doubt = { .ways = unit ? ways_to_fit(stats, unit, id) : stream->fitting };

    if (!unit)
        stream->fitting = (cst_units){ 0 };
    CST_EACH (way, doubt.ways) {
        if (!unit)
            forget_core(stats, way);
        *way = as_source(stats, *way,
                         cst_units_read_alike(way, &stream->best.unit)
                             ? stream->best.shown
                             : cst_try_reading(way, stream->bytes).shown);
    }
    doubt.source = add_source(stats, doubt.ways.at[0]);
    CST_APPEND(*stats->doubts, doubt);
}

/*
 * A stream that fits no unit gets a source all the same, so that decoding can say what is wrong,
 * unless it is a scrap of noise. So does a unit whose trace the sample may have missed, if no
 * setting changes the form of its packets.
 */
static void add_other_source(struct stats *stats, uint8_t id, const struct cst_source *unit,
                             bool whole)
{
    const struct stream *stream = &stats->streams[id];
    const struct cst_setting *cpu = cst_find_setting(stats->settings, CST_SET_CPU, id);
    size_t least = unit || !stats->framed ? 1 : LEAST_STREAM;
    bool real =
        stream->best.syncs || (cpu && cpu->id == id) ||
        (stream->bytes.size >= least && stats->ids <= CST_MOST_REAL_IDS && id != CST_TI_PADDING_ID);

    if (!real && (whole || !unit))
        return;

    struct cst_source source =
        stream->best.syncs && (!unit || cst_protocol_has_modes(unit->protocol))
            ? stream->best.unit
            : with_settings(unit ? *unit : stats->units->at[0], stats->settings, id);

    if (!unit || unit->protocol != source.protocol)
        forget_core(stats, &source);
    else if (!cpu)
        source.cpu = unit->cpu;
    if (whole || stream->best.syncs || !cst_protocol_has_modes(source.protocol))
        add_source(stats, as_source(stats, source, 0));
}

static void note_numbering(const struct stats *stats, enum numbering numbering)
{
    const struct cst_source *unplaced = NULL;
    bool any = false;

    CST_EACH (source, stats->rec->sources) {
        any |= is_core(*source);
        if (is_core(*source) && (*source)->cpu < 0 && !unplaced)
            unplaced = *source;
    }
    if (!any || (stats->guess && stats->core_streams < 2))
        return;
    if (unplaced && stats->framed) {
        char *text =
            cst_format("not known%s; name each with --set 0x%02x.cpu=N",
                       stats->guess ? "" : ", since the trace IDs are not the board's usual ones",
                       unplaced->trace_id);

        cst_add_fact(stats->rec, "CPUs", text);
        free(text);
    } else if (unplaced) {
        cst_add_fact(stats->rec, "CPUs", "unframed trace names none; give it with --set cpu=N");
    } else if (numbering != UNKNOWN_NUMBERING) {
        cst_add_fact(stats->rec, "CPUs",
                     numbering == AS_ON_THE_BOARD
                         ? "by the board's usual trace IDs"
                         : "by the trace IDs that Linux before 6.3 gives after a reset: CPU + 1");
    }
}

void cst_raw_add_sources(struct cst_recording *rec, const struct cst_deframer *sample, bool whole,
                         const struct cst_raw_units *units, cst_doubts *doubts)
{
    const cst_settings *settings = units->settings;
    struct stats *stats = cst_alloc(1, sizeof *stats);
    const struct cst_setting *given = cst_find_setting(settings, CST_SET_ID, -1);
    uint8_t only_id = given ? (uint8_t)given->value : units->guess ? 1 : units->list.at[0].trace_id;

    *stats =
        (struct stats){ rec,          &units->list, settings,
                        units->guess, doubts,       .framed = sample->framing != CST_FRAMING_NONE };
    for (uint8_t id = 0; id < (uint8_t)CST_TRACE_IDS; id++) {
        if (stats->framed ? cst_is_source_id(id) : id == only_id)
            stats->streams[id].bytes = cst_sample_stream(sample, stats->framed ? id : 0);
        /* Stale trace that follows padding has its ID, until the next that a frame names. */
        if (stats->framed && id == CST_TI_PADDING_ID &&
            stats->streams[id].bytes.size < LONGEST_UNNAMED_RUN)
            stats->streams[id].bytes.size = 0;
        stats->ids += stats->streams[id].bytes.size > 0;
        if (stats->streams[id].bytes.size)
            read_stream(stats, &stats->streams[id], id);
    }

    enum numbering numbering = find_numbering(stats);

    for (uint8_t id = 0; id < (uint8_t)CST_TRACE_IDS; id++) {
        const struct cst_source *unit = unit_of(stats, numbering, id);

        if (stats->streams[id].fitting.count)
            add_found_source(stats, id, unit);
        else
            add_other_source(stats, id, unit, whole);
        free(stats->streams[id].fitting.at);
    }
    note_numbering(stats, numbering);
    free(stats);
}

/* Trace that was made, but is not there or cannot be read. */
#include <inttypes.h>

#include "decode/analysis/diagnosis/findings.h"
#include "decode/analysis/losses.h"
#include "decode/engine/traits.h"
#include "snapshot/core_profile.h"

/* Places in buffers, as a list in words. */
struct places {
    struct cst_words words;
    uint64_t count;
};

static void add_place(struct places *places, const struct cst_buffer *buffer, uint64_t offset)
{
    cst_words_item(&places->words, "0x%" PRIx64 " of %s", offset, buffer->name);
    places->count++;
}

struct breaks {
    struct places wraps, drops, ragged;
    bool late_wrap; /* after some trace was kept */
};

/* Where frames have `slipped` out of step, the reader has said so. */
static void find_breaks(const struct cst_buffer *buffer, bool slipped, struct breaks *breaks)
{
    for (struct cst_segment_edge edge = { 0 }; cst_next_segment_edge(buffer, &edge);) {
        if (edge.wrapped)
            add_place(&breaks->wraps, buffer, edge.offset);
        breaks->late_wrap |= edge.wrapped && edge.offset;
        if (edge.truncated && !edge.uncollected) /* the reader has given that cause */
            add_place(&breaks->drops, buffer, edge.offset);
        if (edge.ragged && !(edge.is_inner && slipped))
            add_place(&breaks->ragged, buffer, edge.offset - edge.ragged);
    }
}

static bool is_perf(const struct cst_recording *rec)
{
    return !strcmp(rec->format, "perf.data") || !strcmp(rec->format, "simpleperf");
}

static void report_wraps(const struct cst_findings *c, const struct breaks *breaks)
{
    const char *cure = is_perf(c->rec)
                           ? "record with a larger buffer (perf record -m ,16M) or with filters"
                       : cst_is_firmware(c->rec)
                           ? "halt sooner, filter the trace, or stream it through a trace port"
                           : "capture with --lossless, a larger --buffer-size or a --range";

    if (cst_has_problem(c->rec, CST_PROBLEM_WRAPPED))
        return;
    if (c->rec->lossless)
        cst_add_problem(c->rec, CST_PROBLEM_LOST_TRACE,
                        "the capture was to be lossless, but its buffer wrapped between drains: "
                        "trace is missing before offset%s %s. Capture again with a larger "
                        "--buffer-size, or with fewer CPUs",
                        cst_plural(breaks->wraps.count), breaks->wraps.words.text);
    else if (breaks->late_wrap)
        cst_add_problem(c->rec, CST_PROBLEM_WRAPPED,
                        "the buffer wrapped, so trace is missing before offset%s %s; to keep it "
                        "all, %s",
                        cst_plural(breaks->wraps.count), breaks->wraps.words.text, cure);
    else
        cst_add_problem(c->rec, CST_PROBLEM_WRAPPED,
                        "the buffer wrapped, so only the end of the run is here; to keep the "
                        "start, %s",
                        cure);
}

/* Not every recording notes its wraps, but a source that is enabled starts with a sync point. */
static void report_unnoted_wrap(const struct cst_findings *c)
{
    uint64_t bytes = 0;

    CST_EACH (each, c->rec->sources)
        if (cst_has_trace(c, *each) && !c->misread[(*each)->index] &&
            cst_engine_source_stats(c->engine, *each)->syncs)
            bytes += cst_unsynced_bytes(cst_counts_of(c, *each));
    if (bytes && !cst_has_problem(c->rec, CST_PROBLEM_DAMAGED_TRACE) && !c->options->tail_bytes &&
        !cst_has_problem(c->rec, CST_PROBLEM_WRAPPED))
        cst_add_problem(c->rec, CST_PROBLEM_WRAPPED,
                        "the trace begins in mid-stream, as when the buffer has wrapped: earlier "
                        "trace is gone, and %s ahead of a first sync point is left out; to keep "
                        "more, use a larger buffer or an address filter",
                        cst_show_size(bytes).text);
}

/* A sink's driver puts a barrier where it lost trace, and not every recording notes that. */
static void report_unnoted_breaks(const struct cst_findings *c)
{
    if (c->totals->total.lost_breaks && !cst_has_problem(c->rec, CST_PROBLEM_TRUNCATED) &&
        !cst_has_problem(c->rec, CST_PROBLEM_DAMAGED_TRACE))
        cst_add_problem(c->rec, CST_PROBLEM_TRUNCATED,
                        "the trace breaks off at a barrier or inside a packet, so some is missing "
                        "there; use a larger buffer, and stop the sources before reading the sink");
}

/* A source with no bytes counts too: a wrap may have overwritten them all. */
static bool is_read(const struct cst_findings *c, const struct cst_buffer *buffer)
{
    bool misread = false, sound = false;

    CST_EACH (each, c->rec->sources) {
        if ((*each)->buffer == buffer && cst_has_trace(c, *each)) {
            misread |= c->misread[(*each)->index];
            sound |= !c->misread[(*each)->index];
        }
    }
    return sound || (!misread && (c->options->cpus.any || c->options->ids.any) &&
                     cst_reads_buffer(c->rec, c->options, buffer));
}

static void report_breaks(const struct cst_findings *c)
{
    struct breaks breaks = { 0 };

    CST_EACH (buffer, c->rec->buffers)
        if (is_read(c, *buffer))
            find_breaks(*buffer, cst_has_problem(c->rec, CST_PROBLEM_DAMAGED_TRACE), &breaks);
    cst_words_end_list(&breaks.wraps.words);
    cst_words_end_list(&breaks.drops.words);
    cst_words_end_list(&breaks.ragged.words);
    if (breaks.wraps.count)
        report_wraps(c, &breaks);
    else if (!breaks.drops.count)
        report_unnoted_wrap(c);
    if (breaks.drops.count)
        cst_add_problem(c->rec, c->rec->lossless ? CST_PROBLEM_LOST_TRACE : CST_PROBLEM_TRUNCATED,
                        "the buffer was full, so trace is missing after offset%s %s; %s",
                        cst_plural(breaks.drops.count), breaks.drops.words.text,
                        is_perf(c->rec)
                            ? "record with a larger one (perf record -m ,16M) or with filters"
                            : "capture with a larger --buffer-size or --max-size");
    if (breaks.ragged.count)
        cst_add_problem(c->rec, CST_PROBLEM_TRUNCATED,
                        "the trace's size is not a multiple of 16, so it ends inside the frame%s "
                        "at offset %s, and those last bytes are left out; if the file was cut "
                        "short, copy it again",
                        cst_plural(breaks.ragged.count), breaks.ragged.words.text);
    if (!breaks.wraps.count && !breaks.drops.count)
        report_unnoted_breaks(c);
}

/* Lists each source that has such gaps, with the offset of its first. */
static struct cst_gap_sum list_gaps(const struct cst_findings *c, enum cst_gap reason,
                                    struct cst_words *words)
{
    struct cst_gap_sum sum = { 0 };

    CST_EACH (each, c->rec->sources) {
        const struct cst_counts *counts = cst_counts_of(c, *each);
        const struct cst_gap_sum *own = &counts->gaps[reason];

        if (!own->count || c->misread[(*each)->index])
            continue;
        cst_words_item(words, "%s %s offset 0x%" PRIx64 " of %s", cst_show_source(*each).text,
                       own->count == 1 ? "at" : "first at", own->first_offset,
                       (*each)->buffer->name);
        sum.count += own->count;
        sum.size += own->size;
    }
    cst_words_end_list(words);
    return sum;
}

static void report_overflow(const struct cst_findings *c)
{
    struct cst_words words = { 0 };
    struct cst_gap_sum sum = list_gaps(c, CST_GAP_OVERFLOW, &words);

    if (sum.count)
        cst_add_problem(c->rec, c->rec->lossless ? CST_PROBLEM_LOST_TRACE : CST_PROBLEM_OVERFLOW,
                        "the trace unit made trace faster than the sink took it, and dropped some "
                        "in %s place%s: %s. %s",
                        cst_show_count(sum.count).text, cst_plural(sum.count), words.text,
                        cst_is_firmware(c->rec)
                            ? "Clock the trace port or SWO faster, let the trace unit stall the "
                              "core, or turn off branch broadcast, timestamps and PC samples"
                            : "Trace fewer CPUs or an address range, or turn off cycle counts and "
                              "branch broadcast");
}

static void report_damage(const struct cst_findings *c)
{
    struct cst_words words = { 0 };
    struct cst_gap_sum sum = list_gaps(c, CST_GAP_DAMAGED, &words);
    bool misread_yields = false;

    if (sum.count)
        cst_add_problem(c->rec, CST_PROBLEM_DAMAGED_TRACE,
                        "the trace is damaged in %s place%s: %s. Decoding resumes at the next sync "
                        "point, which costs %s in all. If the file is a copy, compare it with the "
                        "original; else stop the sources before reading the sink",
                        cst_show_count(sum.count).text, cst_plural(sum.count), words.text,
                        cst_show_size(sum.size).text);
    CST_EACH (each, c->rec->sources)
        misread_yields |= c->misread[(*each)->index] && (cst_counts_of(c, *each)->instructions ||
                                                         cst_counts_of(c, *each)->software_events);
    if (misread_yields)
        cst_add_problem(c->rec, CST_PROBLEM_DAMAGED_TRACE,
                        "until the trace is read the right way, do not rely on what decodes");
}

static void report_newer_units(const struct cst_findings *c)
{
    CST_EACH (each, c->rec->sources)
        if (cst_traits_of(*each).is_newer && cst_counts_of(c, *each)->gaps[CST_GAP_DAMAGED].count)
            cst_add_problem(
                c->rec, CST_PROBLEM_NEEDS_NEWER_OPENCSD,
                "%s is newer than ETE 1.3, so what looks like damage may be packets that "
                "this OpenCSD does not know; try a newer OpenCSD and cs-toolkit",
                cst_show_source(*each).text);
}

void cst_diagnose_losses(struct cst_findings *c)
{
    report_breaks(c);
    report_overflow(c);
    report_damage(c);
    report_newer_units(c);
    cst_check_lossless(c->rec, cst_count_losses(c->rec, c->options, c->totals));
}

#include "decode/analysis/losses.h"

#include "snapshot/frames.h"

bool cst_reads_buffer(const struct cst_recording *rec, const struct cst_engine_options *options,
                      const struct cst_buffer *buffer)
{
    CST_EACH (source, rec->sources)
        if ((*source)->buffer == buffer && cst_engine_decodes(options, *source))
            return true;
    return false;
}

bool cst_next_segment_edge(const struct cst_buffer *buffer, struct cst_segment_edge *edge)
{
    size_t count = buffer->segments.count, i = edge->next++;

    if (i > count)
        return false;

    const struct cst_segment *before = i ? &buffer->segments.at[i - 1] : NULL;
    const struct cst_segment *after = i < count ? &buffer->segments.at[i] : NULL;
    bool ends_frames = buffer->framing == CST_FRAMING_MEMORY && !(after && after->continues);

    if (before) {
        edge->offset += before->size;
        edge->stretch = (before->continues ? edge->stretch : 0) + before->size;
    }
    edge->ragged = ends_frames ? edge->stretch % CST_FRAME_SIZE : 0;
    edge->wrapped = after && after->wrapped;
    edge->truncated = before && before->truncated;
    edge->uncollected = before && before->uncollected;
    edge->is_inner = before && after;
    return true;
}

uint64_t cst_unsynced_bytes(const struct cst_counts *counts)
{
    uint64_t bytes = counts->gaps[CST_GAP_UNSYNCED].size;

    return bytes > CST_FRAME_SIZE ? bytes : 0;
}

/* A break in a buffer is one loss, however many of its sources show it as a gap. */
static uint64_t count_breaks(const struct cst_recording *rec, const struct cst_buffer *buffer,
                             const struct cst_totals *totals)
{
    struct cst_segment_edge edge = { 0 };
    uint64_t at_start = 0, later = 0;
    bool unsynced = false;

    while (cst_next_segment_edge(buffer, &edge))
        if (edge.wrapped || edge.truncated || edge.ragged)
            ++*(edge.offset ? &later : &at_start);
    CST_EACH (source, rec->sources) {
        if (!totals || (*source)->buffer != buffer)
            continue;

        const struct cst_counts *counts = &totals->sources.at[(*source)->index];

        later = CST_MAX(later, counts->lost_breaks); /* barriers show only in the trace */
        unsynced |= cst_unsynced_bytes(counts) > 0;
    }
    return CST_MAX(at_start + later, unsynced);
}

uint64_t cst_count_losses(const struct cst_recording *rec, const struct cst_engine_options *options,
                          const struct cst_totals *totals)
{
    static const enum cst_gap reasons[] = { CST_GAP_OVERFLOW, CST_GAP_DAMAGED, CST_GAP_UNSUPPORTED,
                                            CST_GAP_PATHLESS };
    uint64_t losses = rec->losses;

    CST_EACH (buffer, rec->buffers)
        if (cst_reads_buffer(rec, options, *buffer))
            losses += count_breaks(rec, *buffer, totals);
    for (size_t i = 0; totals && i < CST_LENGTH(reasons); i++)
        losses += totals->total.gaps[reasons[i]].count;
    return losses;
}

void cst_check_lossless(struct cst_recording *rec, uint64_t losses)
{
    if (!rec->lossless || !losses || cst_has_problem(rec, CST_PROBLEM_LOST_TRACE))
        return;
    cst_add_problem(rec, CST_PROBLEM_LOST_TRACE,
                    "the capture was to be lossless, but trace is missing in %s place%s; "
                    "cs-decode info says why",
                    cst_show_count(losses).text, cst_plural(losses));
}

/* Sorts the fragments into buffers, and gives each buffer its sources. */
#include <inttypes.h>

#include "common/text.h"
#include "snapshot/perf/shared_sink.h"

struct sorting {
    const struct cst_perf_contents *contents;
    struct cst_table units;   /* by CPU */
    struct cst_table sinks;   /* how many units feed each one that is named */
    struct cst_table buffers; /* by (raw, CPU if raw or else sink) */
};

static enum cst_tid_carrier carrier_of(const struct cst_perf_unit *unit)
{
    if (unit->regs[CST_TRCCONFIGR] & CST_PERF_TRACES_VMID)
        return CST_TID_IN_VMID;
    return unit->regs[CST_TRCCONFIGR] & CST_CONFIGR_CONTEXT_ID ? CST_TID_IN_CONTEXT_ID
                                                               : CST_TID_NOT_TRACED;
}

static void add_source(const struct cst_perf_contents *contents, const struct cst_perf_unit *unit,
                       struct cst_buffer *buffer)
{
    struct cst_recording *rec = contents->rec;
    bool timestamps = contents->attr && contents->attr->config & CST_PERF_CONFIG_TIMESTAMPS;
    char *name = cst_format("%s%d", unit->protocol == CST_ETE ? "ete" : "etm", unit->cpu);
    struct cst_source *source = cst_add_source(rec, name, unit->protocol, buffer);

    memcpy(source->regs, unit->regs, sizeof source->regs);
    source->regs[cst_perf_id_register(unit->protocol)] = source->trace_id = unit->trace_id;
    /* An export has them only in the event, to keep perf 7 from decoding by them. */
    if (timestamps && cst_speaks_etm4(unit->protocol))
        source->regs[CST_TRCCONFIGR] |= CST_CONFIGR_TIMESTAMPS;
    else if (timestamps)
        source->regs[CST_ETMCR] |= CST_ETMCR_TIMESTAMPS;
    source->cpu = unit->cpu;
    source->tid_carrier = carrier_of(unit);
    free(name);
}

static struct cst_buffer *obtain_buffer(struct sorting *sorting, const struct cst_perf_unit *unit,
                                        bool raw)
{
    struct cst_recording *rec = sorting->contents->rec;
    uint64_t key = raw ? (uint64_t)unit->cpu : unit->sink;
    struct cst_buffer *buffer = cst_table_get(&sorting->buffers, raw, key);

    if (!buffer) {
        const size_t *feeders = cst_table_get(&sorting->sinks, unit->sink, 0);
        char *name = !raw && (!feeders || sorting->sinks.used == 1) ? cst_copy("aux")
                     : raw || *feeders == 1 ? cst_format("aux-cpu%d", unit->cpu)
                                            : cst_format("aux-%08" PRIx32, unit->sink);

        buffer = cst_add_buffer(rec, name, raw ? CST_FRAMING_NONE : CST_FRAMING_MEMORY);
        cst_table_put(&sorting->buffers, raw, key, buffer);
        free(name);
    }
    return buffer;
}

/*
 * With a shared sink, one CPU's fragments hold the trace of others too. So all fragments that may
 * come from one sink make one buffer, in which each source's trace is in order.
 */
static void add_fragment(struct sorting *sorting, const struct cst_perf_fragment *fragment,
                         const struct cst_perf_unit *usual)
{
    const struct cst_perf_contents *contents = sorting->contents;
    const struct cst_perf_unit *unit = cst_table_get(&sorting->units, (uint32_t)fragment->cpu, 0);
    struct cst_buffer *buffer = obtain_buffer(sorting, unit ? unit : usual, fragment->raw);
    struct cst_segment segment = fragment->segment;

    segment.path = cst_keep(contents->rec, contents->file->path);
    CST_APPEND(buffer->segments, segment);
}

/* Units that a hardware-ID record names come first: the others' IDs may be only placeholders. */
static struct cst_table claim_ids(const struct cst_perf_contents *contents)
{
    struct cst_table owners = { 0 };

    for (int round = 0; round < 2; round++)
        CST_EACH (unit, contents->metadata.units)
            if (unit->has_hw_id == !round && !cst_table_get(&owners, unit->sink, unit->trace_id))
                cst_table_put(&owners, unit->sink, unit->trace_id, unit);
    return owners;
}

static void add_sources(struct sorting *sorting)
{
    struct cst_recording *rec = sorting->contents->rec;
    struct cst_table owners = claim_ids(sorting->contents);

    CST_EACH (unit, sorting->contents->metadata.units) {
        const struct cst_perf_unit *owner = cst_table_get(&owners, unit->sink, unit->trace_id);
        struct cst_buffer *raw = cst_table_get(&sorting->buffers, true, (uint64_t)unit->cpu);
        struct cst_buffer *framed = cst_table_get(&sorting->buffers, false, unit->sink);

        if (raw && unit == cst_table_get(&sorting->units, (uint32_t)unit->cpu, 0))
            add_source(sorting->contents, unit, raw);
        if (!framed || !owner || !unit->trace_id || unit->trace_id >= 0x70)
            continue;
        if (owner == unit)
            add_source(sorting->contents, unit, framed);
        else if (owner->has_hw_id == unit->has_hw_id)
            cst_add_problem(rec, CST_PROBLEM_BAD_METADATA,
                            "CPUs %d and %d have the duplicate trace ID 0x%02x, which makes perf "
                            "reject the file; its trace is taken for CPU %d's. Record again, "
                            "with distinct IDs",
                            owner->cpu, unit->cpu, unit->trace_id, owner->cpu);
    }
    cst_table_free(&owners);
}

static void report_mismatch(const struct cst_perf_contents *contents,
                            const struct cst_perf_fragments *fragments)
{
    struct cst_recording *rec = contents->rec;

    cst_perf_report_absent(contents, fragments->absent);
    if (fragments->unannounced)
        cst_add_problem(rec, CST_PROBLEM_BAD_METADATA,
                        "%s of trace has no matching AUX record, so its time and its breaks are "
                        "not known; it is decoded, though perf may skip it or crash. To put other "
                        "trace into a perf.data, use cs-decode splice",
                        cst_show_size(fragments->unannounced).text);
}

void cst_perf_add_trace(const struct cst_perf_contents *contents)
{
    struct sorting sorting = { .contents = contents };
    struct cst_perf_fragments fragments = cst_perf_fragments(contents);
    const struct cst_perf_unit *usual = contents->metadata.units.at;
    bool virtual_time = true;

    CST_EACH (unit, contents->metadata.units) {
        cst_table_put(&sorting.units, (uint32_t)unit->cpu, 0, unit);
        usual = unit->has_hw_id && !usual->has_hw_id ? unit : usual;
        virtual_time &= unit->virtual_time;
        if (unit->sink)
            ++*(size_t *)cst_table_obtain(&sorting.sinks, unit->sink, 0, sizeof(size_t));
    }
    /* A CPU that never ran has no record to name its sink. With one sink in all, it is that one. */
    CST_EACH (unit, contents->metadata.units)
        if (!unit->has_hw_id && sorting.sinks.used == 1)
            unit->sink = usual->sink;
    cst_perf_check_shared_sink(contents, &fragments);
    CST_EACH (fragment, fragments.list)
        add_fragment(&sorting, fragment, usual);
    if (!fragments.list.count)
        obtain_buffer(&sorting, usual, false);
    add_sources(&sorting);
    report_mismatch(contents, &fragments);

    /* Other timestamps come from a counter of their own, at a rate that the file does not give. */
    if (virtual_time) {
        contents->rec->clock = contents->clock;
        contents->rec->clock.tied &= contents->timed;
    }
    free(fragments.list.at);
    cst_table_free(&sorting.units);
    cst_table_free_all(&sorting.sinks);
    cst_table_free(&sorting.buffers);
}

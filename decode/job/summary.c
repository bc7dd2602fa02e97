#include "decode/job/summary.h"

#include <inttypes.h>

#include "common/json_text.h"
#include "decode/analysis/losses.h"
#include "decode/program/code/base.h"

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *address(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

static void add_counts(json_t *object, const struct cst_counts *counts)
{
    json_t *gaps = json_object();

    for (unsigned reason = 0; reason < CST_GAP_COUNT; reason++)
        if (counts->gaps[reason].count)
            json_object_set_new(gaps, cst_gap_name(reason), number(counts->gaps[reason].count));
    json_object_update_new(object,
                           json_pack("{so so so so so so sf so}", "instructions",
                                     number(counts->instructions), "ranges", number(counts->ranges),
                                     "exceptions", number(counts->exceptions), "software_events",
                                     number(counts->software_events), "timestamps",
                                     number(counts->timestamps), "cycles", number(counts->cycles),
                                     "undecoded_share", cst_undecoded_share(counts), "gaps", gaps));
}

static json_t *buffers_of(const struct cst_recording *rec)
{
    static const char *const framings[] = { "frames", "unframed", "tpiu", "dstream" };
    json_t *buffers = json_array();

    CST_EACH (each, rec->buffers) {
        bool wrapped = false;

        CST_EACH (segment, (*each)->segments)
            wrapped |= segment->wrapped;
        json_array_append_new(
            buffers, json_pack("{so ss so so sb}", "name", cst_json_text((*each)->name), "framing",
                               framings[(*each)->framing], "bytes", number(cst_buffer_size(*each)),
                               "segments", number((*each)->segments.count), "wrapped", wrapped));
    }
    return buffers;
}

static json_t *sources_of(const struct cst_input *input, const struct cst_engine_options *options)
{
    json_t *sources = json_array();

    CST_EACH (each, input->recording->sources) {
        const struct cst_source *source = *each;

        if (!cst_engine_decodes(options, source))
            continue;

        const struct cst_source_stats *stats =
            cst_engine_source_stats(cst_flow_engine(input->flow), source);
        json_t *row =
            json_pack("{so so si ss so so sb so so}", "name", cst_json_text(source->name), "buffer",
                      cst_json_text(source->buffer->name), "id", source->trace_id, "protocol",
                      cst_protocol_name(source->protocol), "cpu",
                      source->cpu < 0 ? json_null() : json_integer(source->cpu), "core",
                      cst_json_text(source->core_type), "registers_assumed", source->regs_assumed,
                      "bytes", number(stats->bytes), "syncs", number(stats->syncs));

        add_counts(row, &cst_flow_totals(input->flow)->sources.at[source->index]);
        json_array_append_new(sources, row);
    }
    return sources;
}

static json_t *image_row(const struct cst_input *input, const struct cst_mapping *mapping)
{
    const struct cst_image *image = mapping->image;
    const char *status = !image->path ? "missing"
                         : cst_engine_verdict(cst_flow_engine(input->flow), image).set_aside
                             ? "wrong"
                             : "ok";

    return json_pack("{so so so ss so so so}", "file", cst_json_text(image->name), "base",
                     address(cst_base_of(mapping)), "path", cst_json_text(image->path), "status",
                     status, "build_id", cst_json_text(image->build_id), "evidence",
                     cst_json_text(image->evidence), "instructions",
                     number(cst_flow_totals(input->flow)->images.at[image->index]));
}

/* One row for each image, at the first place where it ran or else was mapped. */
static json_t *images_of(const struct cst_input *input)
{
    const struct cst_recording *rec = input->recording;
    const struct cst_mapping **first = cst_alloc(rec->images.count, sizeof *first);
    json_t *images = json_array();

    for (size_t i = 0; i < rec->images.count; i++)
        first[i] = cst_flow_totals(input->flow)->first_mappings.at[i];
    CST_EACH (space, rec->spaces)
        CST_EACH (mapping, (*space)->mappings)
            if (!first[mapping->image->index])
                first[mapping->image->index] = mapping;
    for (size_t i = 0; i < rec->images.count; i++)
        if (first[i])
            json_array_append_new(images, image_row(input, first[i]));
    free(first);
    return images;
}

static json_t *threads_of(const struct cst_input *input)
{
    json_t *threads = json_array();

    CST_EACH (each, input->recording->threads)
        json_array_append_new(
            threads,
            json_pack("{si si so sb so}", "pid", (*each)->pid, "tid", (*each)->tid, "comm",
                      cst_json_text((*each)->name), "captured", (*each)->targeted, "instructions",
                      number(cst_flow_totals(input->flow)->threads.at[(*each)->index])));
    return threads;
}

json_t *cst_summarise(const struct cst_input *input, const struct cst_engine_options *options)
{
    const struct cst_recording *rec = input->recording;
    json_t *summary = json_pack("{so so}", "input", cst_json_text(rec->path), "format",
                                cst_json_text(rec->format));
    json_t *facts = json_array(), *problems = json_array();

    CST_EACH (fact, rec->facts)
        json_array_append_new(facts, json_pack("{so so}", "name", cst_json_text(fact->name),
                                               "value", cst_json_text(fact->value)));
    CST_EACH (problem, rec->problems)
        json_array_append_new(problems,
                              json_pack("{ss so}", "code", cst_problem_name(problem->code),
                                        "message", cst_json_text(problem->message)));
    add_counts(summary, &cst_flow_totals(input->flow)->total);
    if (rec->outcome.exited)
        json_object_set_new(summary, "exit_status", json_integer(rec->outcome.status));
    if (rec->outcome.signal)
        json_object_set_new(summary, "exit_signal", json_integer(rec->outcome.signal));
    json_object_set_new(summary, "losses",
                        number(cst_count_losses(rec, options, cst_flow_totals(input->flow))));
    json_object_update_new(
        summary, json_pack("{so so so so so so}", "facts", facts, "buffers", buffers_of(rec),
                           "sources", sources_of(input, options), "images", images_of(input),
                           "threads", threads_of(input), "problems", problems));
    return summary;
}

#include "decode/analysis/latency/document.h"

#include "common/text.h"

/* A time that is not known is left out. */
static void set_number(json_t *object, const char *key, uint64_t value)
{
    if (value != CST_NO_TIME)
        json_object_set_new(object, key, json_integer((json_int_t)value));
}

static json_t *distribution_json(const struct cst_distribution *distribution, bool estimated)
{
    json_t *object = json_object(), *bars = json_array();
    struct cst_histogram histogram;

    set_number(object, "min", distribution->min);
    set_number(object, "p50", cst_percentile(distribution, 50));
    set_number(object, "p99", cst_percentile(distribution, 99));
    set_number(object, "max", distribution->max);
    if (estimated)
        json_object_set_new(object, "estimated", json_true());
    cst_draw_histogram(distribution, &histogram);
    for (const struct cst_bar *bar = histogram.at; bar < histogram.at + histogram.count; bar++)
        json_array_append_new(bars,
                              json_pack("{sI sI sI}", "from", (json_int_t)bar->from, "to",
                                        (json_int_t)bar->to, "calls", (json_int_t)bar->count));
    json_object_set_new(object, "histogram", bars);
    return object;
}

static json_t *parts_json(const cst_parts *parts)
{
    static const char *const kinds[] = {
        [CST_PART_FUNCTION] = "function",       [CST_PART_HANDLER] = "function",
        [CST_PART_INTERRUPT] = "interrupt",     [CST_PART_EXCEPTION] = "exception",
        [CST_PART_OFF_CPU] = "off-cpu",         [CST_PART_OTHER] = "other",
        [CST_PART_UNEXPLAINED] = "unexplained",
    };
    json_t *list = json_array();

    CST_EACH (part, *parts) {
        json_t *object = json_pack("{ss ss ss*}", "kind", kinds[part->kind], "name", part->name,
                                   "caller", part->caller);

        set_number(object, "calls", part->count);
        set_number(object, "instructions", part->instructions);
        if (part->time)
            set_number(object, "time", part->time);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *calls_json(const struct cst_latency_row *row, const cst_ranking *ranking)
{
    json_t *list = json_array();

    CST_EACH (call, *ranking) {
        json_t *object = json_object();

        if (call->number)
            set_number(object, "number", call->number);
        if (call->track->tid >= 0)
            set_number(object, "tid", (uint64_t)call->track->tid);
        if (call->source->cpu >= 0)
            set_number(object, "cpu", (uint64_t)call->source->cpu);
        set_number(object, "start", call->start);
        set_number(object, "instructions", call->cost.instructions);
        if (row->cycles.count) {
            set_number(object, "cycles", call->cost.cycles);
            json_object_set_new(object, "cycles_estimated", json_true());
        }
        if (call->duration.estimate != CST_NO_TIME) {
            set_number(object, "time", call->duration.estimate);
            json_object_set_new(object, "time_estimated", json_true());
        }
        set_number(object, "at_least", call->duration.at_least);
        set_number(object, "at_most", call->duration.at_most);
        if (row->sample.count)
            json_object_set_new(object, "why", parts_json(&call->parts));
        json_array_append_new(list, object);
    }
    return list;
}

json_t *cst_latency_row_json(const struct cst_latency_row *row)
{
    json_t *object = json_pack("{ss}", "name", row->name);

    if (row->routine && row->routine->name != row->name)
        json_object_set_new(object, "handler", json_string(row->routine->name));
    if (row->routine && *cst_image_name(row->routine)) {
        char *file = cst_printable(cst_image_name(row->routine));

        json_object_set_new(object, "file", json_string(file));
        free(file);
    }
    set_number(object, "calls", row->instructions.count);
    set_number(object, "unfinished", row->unfinished);
    json_object_set_new(object, "instructions", distribution_json(&row->instructions, false));
    if (row->cycles.count)
        json_object_set_new(object, "cycles", distribution_json(&row->cycles, true));
    if (row->time.count)
        json_object_set_new(object, "time", distribution_json(&row->time, true));
    if (row->typical)
        set_number(object, "typical", row->typical);
    json_object_set_new(object, "slowest", calls_json(row, &row->slowest));
    if (row->time.count)
        json_object_set_new(object, "slowest_time", calls_json(row, &row->slowest_time));
    return object;
}

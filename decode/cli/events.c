/* The event stream as JSON Lines. A range's text is made once for each block. */
#include "decode/cli/event_symbols.h"
#include "decode/engine/dwt.h"
#include "decode/job/views.h"

enum {
    RANGE_TEXT = 96, /* copied whole, which is quicker than by its length */
    MOST_RANGE_TEXTS = 1 << 16,
};

struct range_text {
    const struct cst_block *block;
    const struct cst_load *load;
    uint8_t size;
    char text[RANGE_TEXT];
};

struct printer {
    struct cst_output *out;
    const struct cst_recording *rec;
    char **endings; /* by source index */
    struct range_text *ranges;
    struct cst_event_symbols *symbols; /* NULL without --symbols */
};

static void put_address(struct cst_output *out, const char *key, uint64_t address)
{
    cst_put_text(out, key);
    cst_put_text(out, "\"0x");
    cst_put_hex(out, address);
    cst_put_text(out, "\"");
}

static void put_string(struct cst_output *out, const char *key, const char *text)
{
    cst_put_text(out, key);
    cst_put_json_string(out, text);
}

/* For our own words, which need no escaping. */
static void put_word(struct cst_output *out, const char *key, const char *word)
{
    cst_put_text(out, key);
    cst_put_text(out, "\"");
    cst_put_text(out, word);
    cst_put_text(out, "\"");
}

static void put_range(struct printer *printer, const struct cst_event *event)
{
    const struct cst_block *block = event->block;
    struct range_text *range = &printer->ranges[block->id % MOST_RANGE_TEXTS];
    struct cst_output *out = printer->out;

    if (range->block != block || range->load != event->load) {
        char *at =
            cst_write_hex(stpcpy(range->text, "\"range\",\"start\":\"0x"), cst_start_of(event));

        at = cst_write_hex(stpcpy(at, "\",\"end\":\"0x"), cst_end_of(event));
        at = cst_write_decimal(stpcpy(at, "\",\"count\":"), block->count);
        range->size = (uint8_t)(at - range->text);
        range->block = block;
        range->load = event->load;
    }
    out->at =
        (char *)memcpy(cst_output_room(out, RANGE_TEXT), range->text, RANGE_TEXT) + range->size;
    if (block->ending > CST_ENDS_BARRIER && event->code)
        cst_put_text(out, ",\"taken\":true");
    else if (block->ending > CST_ENDS_BARRIER)
        cst_put_text(out, ",\"taken\":false");
    if (printer->symbols)
        cst_put_text(out, cst_symbol_members(printer->symbols, block));
}

static void put_context(struct cst_output *out, const struct cst_batch *batch)
{
    const struct cst_context *context = &batch->context;

    cst_put_text(out, "\"context\"");
    if (batch->source->cpu >= 0)
        cst_put_labelled(out, ",\"cpu\":", (uint64_t)batch->source->cpu);
    if (context->level >= 0)
        cst_put_labelled(out, ",\"el\":", (uint64_t)context->level);
    put_word(out, ",\"security\":", cst_security_name(context->security));
    if (context->has_context_id)
        cst_put_labelled(out, ",\"context_id\":", context->context_id);
    if (context->has_vmid)
        cst_put_labelled(out, ",\"vmid\":", context->vmid);
    if (context->thread && context->thread->pid >= 0)
        cst_put_labelled(out, ",\"pid\":", (uint64_t)context->thread->pid);
    if (context->tid >= 0)
        cst_put_labelled(out, ",\"tid\":", (uint64_t)context->tid);
    if (context->thread && context->thread->name)
        put_string(out, ",\"comm\":", context->thread->name);
}

static void put_gap(struct cst_output *out, const struct cst_event *gap)
{
    const char *unit = gap->code <= CST_GAP_NO_ADDRESS ? ",\"branches\":"
                       : gap->code == CST_GAP_PATHLESS ? ",\"instructions\":"
                       : gap->code >= CST_GAP_UNSYNCED ? ",\"bytes\":"
                                                       : NULL;

    put_word(out, "\"gap\",\"reason\":", cst_gap_name(gap->code));
    cst_put_labelled(out, ",\"offset\":", gap->offset);
    if (gap->channel & CST_GAP_HAS_ADDRESS)
        put_address(out, ",\"address\":", gap->address);
    if (gap->mapping)
        put_string(out, ",\"image\":", gap->mapping->image->name);
    if (unit)
        cst_put_labelled(out, unit, gap->number);
    if (gap->channel & CST_GAP_LOST)
        cst_put_text(out, ",\"lost\":true");
}

static void put_dwt(struct cst_output *out, const struct cst_source *source, struct cst_dwt dwt)
{
    put_word(out, ",\"dwt\":", cst_dwt_name(dwt.kind));
    if (dwt.kind == CST_DWT_PC_SAMPLE || dwt.kind == CST_DWT_ACCESS_PC)
        put_address(out, ",\"pc\":", dwt.value);
    if (dwt.kind >= CST_DWT_MATCH) {
        cst_put_labelled(out, ",\"comparator\":", dwt.comparator);
    } else if (dwt.kind >= CST_DWT_EXCEPTION_ENTRY) {
        cst_put_labelled(out, ",\"number\":", dwt.value);
        put_word(out, ",\"name\":",
                 dwt.value ? cst_exception_of(source, dwt.value).name : "thread mode");
    }
}

static void put_software(struct cst_output *out, const struct cst_source *source,
                         const struct cst_event *event)
{
    static const char *const origins[] = { "stimulus", "hardware", "local-time", "global-time" };

    cst_put_text(out, "\"software\"");
    if (source->protocol == CST_ITM)
        put_word(out, ",\"origin\":", origins[event->number]);
    else if (event->number != CST_MASTER_UNKNOWN)
        cst_put_labelled(out, ",\"master\":", event->number);
    if (event->number != CST_MASTER_UNKNOWN)
        cst_put_labelled(out, ",\"channel\":", event->channel);
    cst_put_labelled(out, ",\"bits\":", event->code);
    put_address(out, ",\"value\":", event->value);
    if (source->protocol == CST_ITM && event->number == CST_ITM_HARDWARE)
        put_dwt(out, source, cst_dwt_of(source, event));
}

static void put_other(const struct printer *printer, const struct cst_batch *batch,
                      const struct cst_event *event)
{
    struct cst_output *out = printer->out;

    switch (event->type) {
    case CST_EVENT_CONTEXT:
        put_context(out, batch);
        break;
    case CST_EVENT_EXCEPTION:
        cst_put_labelled(out, "\"exception\",\"number\":", event->number);
        put_word(out, ",\"name\":", cst_exception_of(batch->source, event->number).name);
        if (event->code & CST_EXCEPTION_HAS_ADDRESS)
            put_address(out, ",\"return\":", event->address);
        if (event->code & CST_EXCEPTION_HAS_TARGET)
            put_address(out, ",\"target\":", event->target);
        if (event->code & CST_EXCEPTION_TAIL_CHAINED)
            cst_put_text(out, ",\"tail_chained\":true");
        break;
    case CST_EVENT_EXCEPTION_RETURN:
        cst_put_text(out, "\"exception-return\"");
        break;
    case CST_EVENT_TIME:
        cst_put_labelled(out, "\"time\",\"ticks\":", event->value);
        if (printer->rec->clock.frequency)
            cst_put_labelled(out, ",\"ns\":", cst_clock_time(&printer->rec->clock, event->value));
        break;
    case CST_EVENT_CYCLES:
        cst_put_labelled(out, "\"cycles\",\"cycles\":", event->value);
        break;
    case CST_EVENT_GAP:
        put_gap(out, event);
        break;
    case CST_EVENT_SOFTWARE:
        put_software(out, batch->source, event);
        break;
    default:
        put_word(out, "\"mark\",\"name\":", cst_mark_name(event->code));
        put_address(out, ",\"value\":", event->value);
    }
}

static void put_batch(struct printer *printer, const struct cst_batch *batch)
{
    char **ending = &printer->endings[batch->source->index];

    if (!*ending) {
        char *name = cst_json_string(batch->source->buffer->name);

        *ending = cst_format(",\"buffer\":%s,\"id\":%u}\n", name, batch->source->trace_id);
        free(name);
    }

    size_t ending_size = strlen(*ending);

    for (const struct cst_event *event = batch->events; event < batch->events + batch->count;
         event++) {
        cst_put_text(printer->out, "{\"type\":");
        if (event->type == CST_EVENT_RANGE)
            put_range(printer, event);
        else
            put_other(printer, batch, event);
        cst_put(printer->out, *ending, ending_size);
    }
}

int cst_view_events(struct cst_job *job, struct cst_error *err)
{
    struct cst_input *input = cst_job_decode(job, 0, err);
    struct cst_batch batch;
    int more = 0;

    if (!input)
        return -1;

    struct printer printer = { job->out, input->recording,
                               cst_alloc(input->recording->sources.count, sizeof *printer.endings),
                               cst_alloc(MOST_RANGE_TEXTS, sizeof *printer.ranges),
                               job->request->symbols ? cst_event_symbols_open(input->symbols)
                                                     : NULL };

    while (!job->out->failure && (more = cst_flow_next(input->flow, &batch, err)) > 0)
        put_batch(&printer, &batch);
    for (size_t i = 0; i < input->recording->sources.count; i++)
        free(printer.endings[i]);
    free(printer.endings);
    free(printer.ranges);
    cst_event_symbols_close(printer.symbols);
    return more < 0 ? -1 : 0;
}

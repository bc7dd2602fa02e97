#include "decode/engine/checkpoint.h"

static bool is_inside_stretch(const struct cst_source_decoder *decoder)
{
    return decoder->accepted &&
           (cst_event_queue_ready(&decoder->current->queue) || decoder->current->paused_at);
}

static void take_source(struct cst_checkpoint *checkpoint, const struct cst_source_decoder *decoder)
{
    const struct cst_source *source = decoder->source;
    struct cst_buffer_checkpoint *buffer = &checkpoint->buffers[source->buffer->index];
    struct cst_stretch_checkpoint *delivered = &checkpoint->stretches[source->index];
    const struct cst_stretch *stretch = decoder->current;
    struct cst_source_state *state = decoder->state;

    *delivered =
        (struct cst_stretch_checkpoint){ decoder->resumed_edition, decoder->resumed_place };
    if (is_inside_stretch(decoder)) {
        *delivered =
            (struct cst_stretch_checkpoint){ stretch->edition, cst_source_decoder_place(decoder) };
    } else if (decoder->accepted) {
        state = stretch->end;
        stretch = stretch->next;
    }
    checkpoint->starts[source->index] =
        (struct cst_source_start){ .window =
                                       stretch ? stretch->window.number : buffer->windows_taken,
                                   .offset = decoder->start_offset,
                                   .state = cst_source_state_share(state) };
    if (stretch && stretch->window.number < buffer->window.number)
        buffer->window = stretch->window;
    buffer->finished &= !stretch;
}

bool cst_merge_is_between_groups(const struct cst_merge *merge)
{
    for (size_t i = 0; i < merge->recording->sources.count; i++) {
        const struct cst_source_decoder *decoder = &merge->decoders[i];

        if (decoder->resumed_edition
                ? decoder->resumed_place.event
                : is_inside_stretch(decoder) && cst_source_decoder_place(decoder).event)
            return false;
    }
    return true;
}

struct cst_checkpoint *cst_checkpoint_take(const struct cst_merge *merge)
{
    for (size_t i = 0; i < merge->recording->buffers.count; i++)
        if (!merge->inputs[i].exhausted &&
            merge->inputs[i].next.number < merge->inputs[i].windows_due)
            return NULL;

    const struct cst_recording *rec = merge->recording;
    const struct cst_verdicts *verdicts = &merge->workers.verdicts;
    struct cst_checkpoint *checkpoint = cst_alloc(1, sizeof *checkpoint);

    *checkpoint = (struct cst_checkpoint){
        .buffers = cst_alloc(rec->buffers.count, sizeof *checkpoint->buffers),
        .starts = cst_alloc(rec->sources.count, sizeof *checkpoint->starts),
        .stretches = cst_alloc(rec->sources.count, sizeof *checkpoint->stretches),
        .source_count = rec->sources.count,
        .edition = verdicts->edition,
    };
    for (size_t i = 0; i < rec->buffers.count; i++) {
        const struct cst_buffer_input *input = &merge->inputs[i];

        checkpoint->buffers[i] =
            (struct cst_buffer_checkpoint){ input->next, input->next.number, input->exhausted };
        CST_EACH (decoder, input->decoders)
            take_source(checkpoint, *decoder);
    }
    for (size_t i = 0; i < verdicts->image_count; i++)
        if (verdicts->images[i].final || verdicts->images[i].contradictions)
            CST_APPEND(checkpoint->images, (struct cst_image_checkpoint){
                                               i, verdicts->images[i], verdicts->set_aside_in[i] });
    return checkpoint;
}

void cst_checkpoint_apply(const struct cst_checkpoint *checkpoint, struct cst_merge *merge)
{
    struct cst_verdicts *verdicts = &merge->workers.verdicts;

    verdicts->edition = checkpoint->edition;
    CST_EACH (image, checkpoint->images) {
        verdicts->images[image->index] = image->evidence;
        verdicts->set_aside_in[image->index] = image->set_aside_in;
    }
    for (size_t i = 0; i < checkpoint->source_count; i++) {
        merge->decoders[i].resumed_edition = checkpoint->stretches[i].edition;
        merge->decoders[i].resumed_place = checkpoint->stretches[i].place;
    }
    for (size_t i = 0; i < merge->recording->buffers.count; i++)
        merge->inputs[i].windows_due = checkpoint->buffers[i].windows_taken;
}

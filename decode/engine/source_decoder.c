#include "decode/engine/source_decoder.h"

static void drop_current(struct cst_source_decoder *decoder)
{
    struct cst_stretch *stretch = decoder->current;

    decoder->current = stretch->next;
    decoder->accepted = false;
    cst_stretch_free(decoder->workers, stretch);
}

void cst_source_decoder_free(struct cst_source_decoder *decoder)
{
    while (decoder->current)
        drop_current(decoder);
    cst_source_state_release(decoder->state);
}

void cst_source_decoder_add(struct cst_source_decoder *decoder, struct cst_stretch *stretch)
{
    stretch->next = NULL;
    *(decoder->current ? &decoder->last->next : &decoder->current) = stretch;
    decoder->last = stretch;
    decoder->stats.bytes += stretch->bytes;
}

struct cst_stretch_place cst_source_decoder_place(const struct cst_source_decoder *decoder)
{
    const struct cst_event_queue *queue = &decoder->current->queue;
    size_t into = queue->delivered - queue->groups.at[queue->group].at;

    return (struct cst_stretch_place){ decoder->before.group + queue->group,
                                       into + (queue->group ? 0 : decoder->before.event) };
}

static void weigh_evidence(struct cst_source_decoder *decoder)
{
    struct cst_stretch *stretch = decoder->current;
    struct cst_verdicts *verdicts = &decoder->workers->verdicts;

    cst_note_entered(verdicts, &stretch->entered);
    stretch->entered.count = 0;
    if (!decoder->resumed_edition && cst_note_contradicted(verdicts, &stretch->contradicted) &&
        decoder->judge.sample)
        decoder->judge.sample(decoder->judge.user, decoder->source->buffer, stretch->window.offset);
}

static void accept_events(struct cst_source_decoder *decoder)
{
    const struct cst_digester *digester = &decoder->workers->digester;

    if (digester->accept)
        digester->accept(decoder->current->part);
    cst_event_queue_pass(&decoder->current->queue, 0);
}

/* All of the events at hand have been delivered. */
static void continue_current(struct cst_source_decoder *decoder)
{
    decoder->before = cst_source_decoder_place(decoder);
    cst_stretch_continue(cst_worker(decoder->workers, 0), decoder->current);
    weigh_evidence(decoder);
    accept_events(decoder);
}

static void skip_to(struct cst_source_decoder *decoder, struct cst_stretch_place place)
{
    for (;; continue_current(decoder)) {
        struct cst_event_queue *queue = &decoder->current->queue;
        uint64_t group = place.group - decoder->before.group, end = UINT64_MAX;

        if (group < queue->groups.count)
            end = queue->groups.at[group].at + place.event - (group ? 0 : decoder->before.event);
        cst_event_queue_pass(queue, CST_MIN(end, queue->events.count));
        if (end <= queue->events.count || !decoder->current->paused_at)
            return;
    }
}

static void accept_current(struct cst_source_decoder *decoder)
{
    struct cst_stretch *stretch = decoder->current;
    struct cst_worker *worker = cst_worker(decoder->workers, 0);
    const struct cst_verdicts *verdicts = &decoder->workers->verdicts;
    uint32_t edition = decoder->resumed_edition ? decoder->resumed_edition : verdicts->edition;
    bool guessed = stretch->start && cst_source_states_agree(stretch->start, decoder->state);

    cst_read_ahead_reach(decoder->read_ahead, stretch, guessed);
    if (!guessed || stretch->edition != edition) {
        decoder->stats.unguessed_bytes += stretch->bytes;
        cst_stretch_decode(worker, stretch, decoder->state, edition);
    }
    weigh_evidence(decoder);
    if (!decoder->resumed_edition && edition != verdicts->edition)
        cst_stretch_decode(worker, stretch, decoder->state, verdicts->edition);
    decoder->accepted = true;
    decoder->before = (struct cst_stretch_place){ 0 };
    decoder->stats.syncs += stretch->syncs;
    accept_events(decoder);
    if (decoder->resumed_edition)
        skip_to(decoder, decoder->resumed_place);
    decoder->resumed_edition = 0;
}

bool cst_source_decoder_advance(struct cst_source_decoder *decoder)
{
    while (decoder->current) {
        struct cst_stretch *stretch = decoder->current;

        if (!decoder->accepted) {
            accept_current(decoder);
        } else if (cst_event_queue_ready(&stretch->queue)) {
            return true;
        } else if (stretch->paused_at) {
            continue_current(decoder);
        } else {
            cst_source_state_release(decoder->state);
            decoder->state = cst_source_state_share(stretch->end);
            drop_current(decoder);
        }
    }
    return false;
}

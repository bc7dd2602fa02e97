#include "decode/analysis/stacks/activity.h"

#include "decode/analysis/stacks/leg.h"

void cst_note_activity(struct cst_activity *activity, const struct cst_batch *batch, uint64_t ticks)
{
    const char *until = NULL;

    for (const struct cst_event *event = batch->events + batch->count; event-- > batch->events;) {
        if (event->type == CST_EVENT_RANGE || event->type == CST_EVENT_SUMMARY) {
            const struct cst_leg *leg = event->digest;
            bool has_leg = event->type == CST_EVENT_SUMMARY && event->code == CST_BEGINS_LEG;

            *activity = (struct cst_activity){
                { has_leg ? leg->early : event->block, event->load }, batch->context, ticks, until
            };
            return;
        }
        if (event->type == CST_EVENT_EXCEPTION)
            until = cst_exception_of(batch->source, event->number).name;
        else if (event->type == CST_EVENT_GAP)
            until = cst_gap_name(event->code);
    }
    if (!activity->until)
        activity->until = until;
}

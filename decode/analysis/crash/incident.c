#include "decode/analysis/crash/incident.h"

static void record_cpus(struct cst_incident *incident, const struct cst_stacks *stacks)
{
    incident->cpus.count = 0;
    for (size_t i = 0; i < stacks->tracks->rec->sources.count; i++)
        CST_APPEND(incident->cpus, stacks->sources[i].activity);
}

static void forget_cpu_stacks(struct cst_incident *incident)
{
    CST_EACH (frames, incident->cpu_frames)
        free(frames->at);
    free(incident->cpu_frames.at);
    incident->cpu_frames.at = NULL;
    incident->cpu_frames.count = incident->cpu_frames.capacity = 0;
}

void cst_record_incident(struct cst_incident *incident, enum cst_incident_kind kind,
                         struct cst_stacks *stacks, const struct cst_stack *stack)
{
    size_t open = stack->interruptions.count;
    bool is_exception = kind == CST_FAULT || kind == CST_SIGNAL_SENT;

    forget_cpu_stacks(incident);
    *incident = (struct cst_incident){
        .kind = kind,
        .stack = stack,
        .life = stack->life,
        .source = stack->source,
        .events = kind == CST_LAST_SEEN ? 0 : cst_stacks_catch_up(stacks) + is_exception,
        .instructions = cst_instructions_run(stack),
        .timed = stacks->sources[stack->source->index].timed,
        .ticks = stack->ticks,
        .frames = incident->frames,
        .cpus = incident->cpus,
    };
    if (is_exception) {
        incident->exception_index = open - 1;
        incident->exception = stack->interruptions.at[open - 1];
    }
    incident->trail = stack->trails[stack->level > 0];
    cst_list_frames(stack, &incident->frames);
    record_cpus(incident, stacks);
}

void cst_record_cpu_stacks(struct cst_incident *incident, const struct cst_stacks *stacks)
{
    record_cpus(incident, stacks);
    forget_cpu_stacks(incident);
    for (size_t i = 0; i < incident->cpus.count; i++) {
        const struct cst_stack *stack = stacks->sources[i].running;
        cst_frame_list frames = { 0 };

        if (stack && stack->source && stack->source->index == i)
            cst_list_frames(stack, &frames);
        CST_APPEND(incident->cpu_frames, frames);
    }
}

void cst_incident_free(struct cst_incident *incident)
{
    forget_cpu_stacks(incident);
    free(incident->frames.at);
    free(incident->cpus.at);
}

#include "decode/analysis/crash/watch.h"

enum {
    /* Returns that stray within so many instructions of the first are taken to follow from it. */
    STRAYING = 1000
};

static struct cst_suspect *suspect_of(struct cst_crash_watch *watch, const struct cst_stack *stack)
{
    struct cst_suspect **slot = CST_SLOT(watch->suspects, stack->track->index);

    if (!*slot)
        *slot = cst_alloc(1, sizeof **slot);
    if ((*slot)->lost) {
        (*slot)->open_count = 0;
        (*slot)->lost = false;
    }
    return *slot;
}

/* Each keeps the other's memory. */
static void swap(struct cst_incident *one, struct cst_incident *other)
{
    struct cst_incident was = *one;

    *one = *other;
    *other = was;
}

bool cst_is_handling_fault(const struct cst_suspect *suspect)
{
    const struct cst_stack *stack = suspect->caught.stack;

    if (!stack || suspect->handler_depth >= stack->frames.count)
        return false;

    const struct cst_frame *frame = &stack->frames.at[suspect->handler_depth];

    /* A signal that the handler raises again is blocked until the handler returns. */
    if (frame->origin == CST_BY_SIGRETURN)
        return suspect->sent_signal && frame->return_address == suspect->caught.exception.address;
    return frame->origin == CST_BY_SIGNAL && frame->serial == suspect->handler_serial;
}

static bool is_one_of(const char *name, const char *const *names)
{
    while (name && *names && strcmp(name, *names) != 0)
        names++;
    return name && *names;
}

static enum cst_incident_kind judge_system_call(struct cst_suspect *suspect, const char *name)
{
    static const char *const senders[] = {
        "tgkill", "tkill", "kill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", NULL
    };
    static const char *const enders[] = { "exit_group", "execve", "execveat", NULL };
    static const char *const unblockers[] = { "rt_sigprocmask", "rt_sigreturn", "sigreturn", NULL };

    suspect->sent_signal =
        is_one_of(name, senders) || (suspect->sent_signal && is_one_of(name, unblockers));
    suspect->ends_process = is_one_of(name, enders);
    return suspect->sent_signal ? CST_SIGNAL_SENT : CST_NO_INCIDENT;
}

static void interrupt(struct cst_observer *observer, const struct cst_stack *stack,
                      const struct cst_interruption *interruption)
{
    struct cst_crash_watch *watch = (struct cst_crash_watch *)observer;
    struct cst_suspect *suspect = suspect_of(watch, stack);
    struct cst_exception exception = interruption->exception;
    enum cst_incident_kind kind = CST_NO_INCIDENT;

    if (exception.kind == CST_EXCEPTION_FAULT) {
        kind = CST_FAULT;
    } else if (exception.kind == CST_EXCEPTION_CALL && interruption->level <= 0) {
        kind = judge_system_call(suspect, interruption->system_call);
    } else if (suspect->open_count && !watch->fatal_cause && !strcmp(exception.name, "reset")) {
        swap(&watch->fatal, suspect->open);
        watch->fatal_cause = watch->fatal.exception.exception.name;
        suspect->open_count = 0;
    }
    if (!kind || !interruption->selected)
        return;
    suspect->signalled &= suspect->open_count > 0;
    suspect->open_count += suspect->open_count < CST_OPEN_INCIDENTS;
    cst_record_incident(&suspect->open[suspect->open_count - 1], kind, watch->stacks, stack);
}

static void resume(struct cst_observer *observer, const struct cst_stack *stack,
                   const struct cst_interruption *interruption, bool returned)
{
    struct cst_crash_watch *watch = (struct cst_crash_watch *)observer;
    struct cst_suspect *suspect = *CST_SLOT(watch->suspects, stack->track->index);

    if (!suspect || !suspect->open_count || suspect->lost)
        return;

    struct cst_incident *incident = &suspect->open[suspect->open_count - 1];

    if (incident->exception_index != (size_t)(interruption - stack->interruptions.at))
        return;
    if (!returned) {
        suspect->lost = true;
        suspect->lost_at = cst_instructions_run(stack);
        return;
    }
    suspect->open_count--;
    if (incident->kind == CST_FAULT && !cst_is_handling_fault(suspect)) {
        swap(&suspect->caught, incident);
        suspect->handler_depth = stack->frames.count;
        suspect->handler_serial = stack->serial + 1;
    }
}

static void stray(struct cst_observer *observer, const struct cst_stack *stack,
                  const struct cst_mapping *mapping, uint64_t address)
{
    struct cst_crash_watch *watch = (struct cst_crash_watch *)observer;
    struct cst_incident *incident = &suspect_of(watch, stack)->stray;
    const struct cst_frame *frame = &stack->frames.at[cst_tail_call_base(stack)];

    if (incident->kind && cst_instructions_run(stack) - incident->instructions < STRAYING)
        return;
    cst_record_incident(incident, CST_STRAY_RETURN, watch->stacks, stack);
    incident->exception.level = stack->level;
    incident->target = (struct cst_site){ mapping, address };
    incident->expected =
        (struct cst_site){ cst_last_site_of(frame->from).mapping, frame->return_address };
}

/* A panic that follows an oops in the same thread is shown where the oops began. */
static void kernel_dies(struct cst_crash_watch *watch, const struct cst_stack *stack, bool panics)
{
    struct cst_suspect *suspect = suspect_of(watch, stack);
    struct cst_incident *last =
        suspect->open_count ? &suspect->open[suspect->open_count - 1] : NULL;

    if (watch->panicked || (watch->fatal_cause && !panics))
        return;
    watch->panicked = panics;
    watch->fatal_cause = panics ? "panic" : "oops";
    if (watch->fatal.stack == stack)
        return;
    if (last && last->kind == CST_FAULT && last->exception.level != 0) {
        swap(&watch->fatal, last);
        suspect->open_count--;
    } else {
        cst_record_incident(&watch->fatal, CST_KERNEL_DIES, watch->stacks, stack);
    }
    watch->died_at = cst_instructions_run(stack);
    cst_record_cpu_stacks(&watch->fatal, watch->stacks);
}

static void enter(struct cst_observer *observer, const struct cst_stack *stack,
                  struct cst_frame *frame)
{
    struct cst_crash_watch *watch = (struct cst_crash_watch *)observer;
    enum cst_kernel_part part = frame->routine->kernel_part;

    if (part == CST_VECTORS)
        watch->sees_linux = true;
    else if (part == CST_SIGNALS_FAULT)
        suspect_of(watch, stack)->signalled = true;
    else if (part == CST_OOPSES || part == CST_PANICS)
        kernel_dies(watch, stack, part == CST_PANICS);
}

void cst_crash_watch_start(struct cst_crash_watch *watch, struct cst_stacks *stacks)
{
    *watch = (struct cst_crash_watch){
        .observer = { .enter = enter,
                      .interrupt = interrupt,
                      .resume = resume,
                      .stray = stray,
                      .ignores_sums = true },
        .stacks = stacks,
    };
    stacks->shared.keeps_trail = true;
    cst_stacks_watch(stacks, &watch->observer);
}

void cst_crash_watch_free(struct cst_crash_watch *watch)
{
    CST_EACH (suspect, watch->suspects) {
        if (!*suspect)
            continue;
        for (size_t i = 0; i < CST_OPEN_INCIDENTS; i++)
            cst_incident_free(&(*suspect)->open[i]);
        cst_incident_free(&(*suspect)->caught);
        cst_incident_free(&(*suspect)->stray);
        free(*suspect);
    }
    free(watch->suspects.at);
    cst_incident_free(&watch->fatal);
}

#include "decode/analysis/crash/crash.h"

#include <fnmatch.h>

#include "common/text.h"
#include "decode/engine/traits.h"

enum {
    /* A stray return is blamed for a crash that follows within so many instructions. */
    STRAY_REACH = 100000,
    /* From the kernel's first sign of dying to the end of a trace that --stop-on ends there. */
    STOP_REACH = 200,
};

/* How strongly an incident is shown to be the crash. */
enum proof {
    NO_PROOF,
    NEVER_RESUMED, /* nothing shows that the fault was handled, nor that it could not be */
    SHOWN_BY_TRACE,
    AGREES_WITH_STATUS,
    FAULT_AGREES_WITH_STATUS,
    SHOWN_AND_AGREES,
};

/* What the recording says of the run's end. */
struct ending {
    int32_t pid;        /* of the command, or 0 */
    const char *status; /* may be NULL */
    const char *signal; /* that killed it, or NULL */
    bool exited;        /* with a status of its own */
    bool cut_short;     /* the trace stops while the workload runs on */
    bool has_command;
};

static bool fits(const char *text, const char *pattern)
{
    return text && !fnmatch(pattern, text, FNM_EXTMATCH);
}

static struct ending ending_of(const struct cst_recording *rec)
{
    const char *process = cst_fact(rec, "process"), *ended_by = cst_fact(rec, "ended by");
    struct ending ending = { .status = cst_fact(rec, "exit status"),
                             .cut_short =
                                 ended_by && !fits(ended_by, "@(a crash|the workload's end)") };
    uint64_t pid;

    if (process && cst_parse_number(process, &pid))
        ending.pid = (int32_t)pid;
    if (fits(ending.status, "killed by @(SIG+([A-Z0-9])|signal +([0-9]))"))
        ending.signal = ending.status + strlen("killed by ");
    ending.exited = fits(ending.status, "+([0-9])");
    CST_EACH (thread, rec->threads)
        ending.has_command |= (*thread)->targeted;
    CST_EACH (buffer, rec->buffers)
        if ((*buffer)->segments.count)
            ending.cut_short |= (*buffer)->segments.at[(*buffer)->segments.count - 1].truncated;
    return ending;
}

static int32_t pid_of(const struct cst_incident *incident)
{
    return incident->life ? incident->life->pid : incident->stack->track->pid;
}

static bool is_in_linux_process(const struct cst_incident *incident)
{
    return incident->exception.level <= 0 && incident->stack->track->tid > 0 &&
           !cst_traits_of(incident->source).m_profile;
}

static const struct cst_incident *stray_before(const struct cst_crash_watch *watch,
                                               const struct cst_incident *incident)
{
    size_t index = incident->stack->track->index;
    const struct cst_suspect *suspect =
        index < watch->suspects.count ? watch->suspects.at[index] : NULL;

    return suspect && suspect->stray.kind && suspect->stray.life == incident->life &&
                   incident->kind == CST_FAULT &&
                   (suspect->stray.exception.level > 0) == (incident->exception.level > 0) &&
                   incident->instructions - suspect->stray.instructions <= STRAY_REACH
               ? &suspect->stray
               : NULL;
}

/* `ended` has the processes that one of their threads was ending. */
static enum proof judge_in_process(const struct cst_crash_watch *watch, const struct ending *ending,
                                   const struct cst_table *ended, const struct cst_suspect *suspect)
{
    const struct cst_incident *incident = suspect->open;
    const struct cst_stack *stack = incident->stack;
    bool is_fault = incident->kind == CST_FAULT;
    bool is_fatal =
        is_fault && (suspect->signalled || fits(incident->exception.exception.name, "alignment*") ||
                     (stray_before(watch, incident) && !incident->exception.mapping));

    if (pid_of(incident) == ending->pid && ending->signal) {
        if (!is_fault)
            return AGREES_WITH_STATUS;
        if (!fits(ending->signal, "SIG@(SEGV|BUS|ILL|TRAP|FPE)"))
            return NO_PROOF;
        return is_fatal ? SHOWN_AND_AGREES : FAULT_AGREES_WITH_STATUS;
    }
    if (pid_of(incident) == ending->pid && ending->exited)
        return NO_PROOF;
    if (is_fatal || (!is_fault && cst_find_last_resort(incident)))
        return SHOWN_BY_TRACE;
    /* The thread may have gone on unseen, or have been ended by another while it waited. */
    if (!is_fault || watch->sees_linux || ending->cut_short || stack->blind_spot ||
        !stack->frames.count || stack->losses != watch->stacks->losses ||
        cst_table_get(ended, (uint32_t)pid_of(incident), 0))
        return NO_PROOF;
    return NEVER_RESUMED;
}

static bool is_in_kernel(const struct cst_stack *stack)
{
    return !stack->frames.count || cst_top_of(stack)->routine->in_kernel;
}

/* Linux shows its own crashes by its functions, and may be in a page fault at any time. */
static enum proof judge_outside_process(const struct cst_crash_watch *watch,
                                        const struct cst_incident *incident)
{
    if (incident->kind != CST_FAULT)
        return NO_PROOF;
    if (cst_traits_of(incident->source).m_profile)
        return SHOWN_BY_TRACE;
    if (watch->sees_linux || incident->stack->track->tid > 0 || incident->exception.address >> 63 ||
        is_in_kernel(incident->stack))
        return NO_PROOF;
    return NEVER_RESUMED;
}

const struct cst_listed_frame *cst_find_last_resort(const struct cst_incident *incident)
{
    static const char names[] = "*(_)@(abort|?(g)raise|gsignal|pthread_kill|assert_?(perror_)fail|"
                                "stack_chk_fail|chk_fail|?(v)panic|die?(_kernel_fault))";
    const struct cst_listed_frame *found = NULL;

    CST_EACH (frame, incident->frames) {
        if (frame->routine && frame->routine->function &&
            fits(frame->routine->function->symbol, names))
            found = frame;
        if (frame->origin == CST_BY_SIGNAL || frame->origin == CST_BY_EXCEPTION)
            break;
    }
    return found;
}

/* Where no status was recorded: the signal that Linux nearly always gives for it. */
static const char *cause_of(const struct cst_incident *incident)
{
    const char *name = incident->exception.exception.name;

    if (!is_in_linux_process(incident))
        return name;
    if (incident->kind == CST_FAULT)
        return fits(name, "alignment*")                       ? "SIGBUS"
               : fits(name, "@(data|instruction|prefetch) *") ? "SIGSEGV"
                                                              : name;
    CST_EACH (frame, incident->frames)
        if (frame->routine && frame->routine->function &&
            fits(frame->routine->function->symbol, "*(_)?(GI_)abort"))
            return "SIGABRT";
    return "signal";
}

static bool is_open(const struct cst_suspect *suspect)
{
    return suspect->open_count &&
           (!suspect->lost || suspect->lost_at == cst_instructions_run(suspect->open->stack));
}

/* Within a process, the others ran on until they were killed. Else the later ended the run. */
static bool is_likelier(const struct cst_incident *incident, const struct cst_incident *other)
{
    return (incident->events < other->events) == (pid_of(incident) == pid_of(other));
}

static void choose_incident(const struct cst_crash_watch *watch, const struct ending *ending,
                            bool command_only, struct cst_crash *crash)
{
    struct cst_table ended = { 0 };
    enum proof best = NO_PROOF;

    for (size_t i = 0; i < watch->suspects.count; i++)
        if (watch->suspects.at[i] && watch->suspects.at[i]->ends_process &&
            watch->stacks->list.at[i]->interruptions.count &&
            watch->stacks->list.at[i]->interruptions.at->exception.kind == CST_EXCEPTION_CALL)
            cst_table_put(&ended, (uint32_t)watch->stacks->tracks->list.at[i]->pid, 0, crash);
    CST_EACH (each, watch->suspects) {
        const struct cst_suspect *suspect = *each;
        enum proof proof = NO_PROOF;

        if (!suspect)
            continue;
        if (is_open(suspect))
            proof = is_in_linux_process(suspect->open)
                        ? judge_in_process(watch, ending, &ended, suspect)
                        : judge_outside_process(watch, suspect->open);

        bool in_handler = cst_is_handling_fault(suspect) &&
                          (proof || suspect->ends_process || suspect->sent_signal);
        const struct cst_incident *incident = in_handler ? &suspect->caught : suspect->open;

        if (in_handler)
            proof = CST_MAX(proof, SHOWN_BY_TRACE);
        if (!proof ||
            (command_only && ending->has_command && !(incident->life && incident->life->targeted)))
            continue;
        if (proof > best || (proof == best && is_likelier(incident, crash->incident))) {
            best = proof;
            crash->incident = incident;
            crash->in_handler = in_handler;
        }
    }
    cst_table_free(&ended);
    crash->certain = best != NEVER_RESUMED;
    if (best)
        crash->cause = best >= AGREES_WITH_STATUS ? ending->signal : cause_of(crash->incident);
}

/* The signal came from outside, or from code that is not traced. */
static const struct cst_incident *find_last_seen(struct cst_crash_watch *watch, int32_t pid)
{
    const struct cst_stack *last = NULL;

    CST_EACH (stack, watch->stacks->list)
        if (*stack && (*stack)->track->pid == pid && (*stack)->spent.instructions &&
            (!last || (*stack)->ticks > last->ticks))
            last = *stack;
    if (!last)
        return NULL;
    cst_record_incident(&watch->fatal, CST_LAST_SEEN, watch->stacks, last);
    return &watch->fatal;
}

/* The end of each CPU's trace then says where it was, more exactly than timestamps do. */
static bool all_cpus_stopped_there(const struct cst_crash_watch *watch)
{
    return watch->fatal.cpu_frames.count &&
           fits(cst_fact(watch->stacks->tracks->rec, "stop-on method"), "cross triggers*") &&
           cst_instructions_run(watch->fatal.stack) - watch->died_at <= STOP_REACH;
}

static bool is_command_only(const struct cst_selection *asked)
{
    return !asked->all && !asked->pids.count && !asked->tids.count;
}

struct cst_selection cst_crash_selection(const struct cst_selection *asked)
{
    struct cst_selection wider = *asked;

    wider.all |= is_command_only(asked);
    return wider;
}

struct cst_crash cst_find_crash(struct cst_crash_watch *watch, const struct cst_selection *asked)
{
    struct ending ending = ending_of(watch->stacks->tracks->rec);
    struct cst_crash crash = { .exit_status = ending.status, .certain = true };

    if (all_cpus_stopped_there(watch))
        cst_record_cpu_stacks(&watch->fatal, watch->stacks);
    if (watch->fatal_cause) {
        crash.cause = watch->fatal_cause;
        crash.incident = &watch->fatal;
    } else {
        choose_incident(watch, &ending, is_command_only(asked), &crash);
    }
    /* The command's own end outweighs what became of a child of it. */
    if (!watch->fatal_cause && ending.signal &&
        (!crash.incident || pid_of(crash.incident) != ending.pid)) {
        const struct cst_incident *seen = find_last_seen(watch, ending.pid);

        if (seen || !crash.cause)
            crash = (struct cst_crash){ ending.signal, seen, .certain = true,
                                        .exit_status = ending.status };
    }
    if (crash.incident)
        crash.stray = stray_before(watch, crash.incident);
    return crash;
}

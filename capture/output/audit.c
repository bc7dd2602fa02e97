#include "capture/output/audit.h"

#include "capture/clock/clock.h"
#include "capture/clock/probe.h"
#include "capture/kernel/kernel.h"
#include "capture/process/whereabouts.h"
#include "common/say.h"
#include "snapshot/config_bits.h"

enum {
    IDR2_VMID_ALWAYS_CONTEXT_ID = 1 << 30,
    MOST_NAMED = 3,
};

struct evidence {
    struct cst_recording *rec;
    const struct cst_runner *runner;
    const struct cst_calibration *calibration;
    const struct cst_workload *workload;
    struct cst_span made;
    struct cst_glimpse ends;
    cst_visits visits;
};

const char *cst_limits_without_time(bool names_threads)
{
    if (names_threads)
        return "code that replaces other code at the same address may be a gap";
    if (cst_in_pid_namespace())
        return "no user code will decode: in a PID namespace, nothing else tells threads apart. "
               "Capture from outside the container, or give cs-decode the code with --elf";
    return "only addresses tell threads apart, as the trace has no thread IDs: user code that two "
           "threads on one CPU both map will be a gap";
}

void cst_say_limits(const struct cst_calibration *calibration)
{
    if (!calibration->route && *calibration->failure.message)
        cst_say("a test trace failed, so threads and times may not decode: %s",
                calibration->failure.message);
    if (cst_lacks_time(calibration))
        cst_say("the trace's timestamps %s, so %s",
                calibration->timebase.kind == CST_TIMEBASE_STOPPED
                    ? "stand still"
                    : "cannot be tied to the system's clock",
                cst_limits_without_time(calibration->carrier != CST_TID_NOT_TRACED));
}

static bool is_etm3(const struct cst_source *source)
{
    return source->protocol == CST_ETMV3 || source->protocol == CST_PTM;
}

static bool has_etm3(const struct cst_recording *rec)
{
    CST_EACH (source, rec->sources)
        if (is_etm3(*source))
            return true;
    return false;
}

static struct cst_span span_of_trace(const struct cst_recording *rec)
{
    struct cst_span made = { CST_FOREVER, 0 };

    CST_EACH (buffer, rec->buffers)
        CST_EACH (segment, (*buffer)->segments) {
            made.from = CST_MIN(made.from, segment->made.from);
            made.until = CST_MAX(made.until, segment->made.until);
        }
    return made;
}

/* Damage may spoil one timestamp in a hundred. The decoder checks each one for itself too. */
static bool trace_agrees(const struct cst_glimpse *ends, const struct cst_clock *clock)
{
    uint64_t margin = clock->slack + CST_MILLISECOND;
    size_t differing = 0;

    CST_EACH (seen, ends->timestamps) {
        uint64_t time = cst_clock_time(clock, seen->ticks);

        differing +=
            time + margin < seen->segment->made.from || time > seen->segment->made.until + margin;
    }
    return differing * 100 <= ends->timestamps.count;
}

static void tie_clock(const struct evidence *e)
{
    const struct cst_timebase *timebase = &e->calibration->timebase;
    uint64_t oldest = e->ends.timestamps.count ? UINT64_MAX : 0;

    CST_EACH (seen, e->ends.timestamps)
        oldest = CST_MIN(oldest, seen->ticks);

    struct cst_clock clock = cst_timebase_clock(timebase, e->made, oldest);

    if (clock.tied && trace_agrees(&e->ends, &clock))
        e->rec->clock = clock;

    char *words = cst_timebase_words(timebase, &e->rec->clock);

    cst_add_fact(e->rec, "timestamps", words);
    free(words);
}

/* The kernel is the same on every CPU, but sysfs cannot set what a trace unit's VMID holds. */
static enum cst_tid_carrier carrier_of(const struct cst_source *source, enum cst_tid_carrier tested)
{
    uint32_t config = source->regs[CST_TRCCONFIGR];
    bool has_id = is_etm3(source)
                      ? (source->regs[CST_ETMCR] & CST_ETMCR_CONTEXT_ID) == CST_ETMCR_CONTEXT_ID
                      : config & CST_CONFIGR_CONTEXT_ID;
    bool has_vmid =
        config & CST_CONFIGR_VMID && (config & CST_CONFIGR_VMID_IS_CONTEXT_ID ||
                                      source->regs[CST_TRCIDR2] & IDR2_VMID_ALWAYS_CONTEXT_ID);

    return (tested == CST_TID_IN_VMID ? has_vmid : has_id) ? tested : CST_TID_NOT_TRACED;
}

/* Returns whether every CPU's trace names its threads. */
static bool set_carriers(const struct evidence *e)
{
    bool all_named = true;

    CST_EACH (source, e->rec->sources)
        if ((*source)->cpu >= 0) {
            (*source)->tid_carrier = carrier_of(*source, e->calibration->carrier);
            all_named &= (*source)->tid_carrier != CST_TID_NOT_TRACED;
        }
    cst_add_fact(e->rec, "threads",
                 all_named            ? "named in the trace"
                 : e->rec->clock.tied ? "by context switches and timestamps"
                                      : "by context switches and addresses");
    return all_named;
}

/*
 * In a PID namespace, thread 0 stands for all threads outside it as well as for idle. An empty
 * space tells the decoder that it runs user code, which may be at any address.
 */
static void describe_outsiders(struct cst_recording *rec)
{
    CST_EACH (thread, rec->threads)
        if ((*thread)->tid == 0 && cst_in_pid_namespace()) {
            (*thread)->name = cst_keep(rec, "[outside]");
            (*thread)->space = cst_add_space(rec);
        }
}

static void add_untraced_runs(const struct evidence *e)
{
    uint64_t runs = 0, places = 0;
    char *where = NULL;

    CST_EACH (visit, e->visits) {
        if (visit->traced || !visit->thread->targeted)
            continue;
        runs += visit->count;
        if (places++ < MOST_NAMED)
            cst_extend(&where, "; ", "thread %d (%s) on CPU %d for %.3f ms, first %.3f s in",
                       visit->thread->tid, visit->thread->name ? visit->thread->name : "unnamed",
                       visit->cpu, (double)visit->total / CST_MILLISECOND,
                       (double)(visit->first - e->runner->first_start) / CST_SECOND);
    }
    if (runs) {
        cst_add_loss(e->rec,
                     "the workload also ran on CPUs that were not traced, and that part is "
                     "missing: %s%s. %s",
                     where, places > MOST_NAMED ? "; and more" : "",
                     e->runner->request->cpus.any
                         ? "Add those to --cpu, or keep the workload from changing its CPUs"
                         : "Keep the workload off them, as with a cpuset or \"taskset -ap\"");
        e->rec->losses += runs - 1;
    }
    free(where);
}

/* With no workload, every CPU matters. */
static bool matters(const struct evidence *e, int cpu)
{
    CST_EACH (visit, e->visits)
        if (visit->cpu == cpu && visit->thread->targeted)
            return true;
    return !e->workload->pid;
}

/* A source that is not seen in the trace may only have been quiet, or overwritten. A test tells. */
static void add_silent_sources(const struct evidence *e)
{
    struct cst_calibration spare = { 0 };
    struct cst_error why;

    CST_EACH (route, e->runner->routes.list) {
        int cpu = route->source->cpu;

        if (cpu >= 0 && route->started && !cst_set_has(&e->ends.cpus, cpu) && matters(e, cpu) &&
            cst_calibrate_on(&spare, e->runner, route, &why) == CST_TEST_SILENT)
            cst_add_loss(e->rec, "what ran on CPU %d is missing: %s", cpu, why.message);
    }
    cst_calibration_free(&spare);
}

static bool report_overflows(const struct cst_recording *rec)
{
    struct cst_overflows overflows = cst_probe_overflows(rec);
    char *cpus = NULL;

    if (has_etm3(rec))
        cst_say("the trace of an ETMv3 or PTM is not checked for overflows; \"cs-decode info\" "
                "exits with 3 if there were any");
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&overflows.cpus, cpu))
            cst_extend(&cpus, ", ", "CPU %d", cpu);
    if (overflows.count)
        cst_say("trace was lost: the trace units overflowed %s time%s (%s), and could not stall "
                "their cores; try fewer CPUs, a filter, or no --cycles and --branch-broadcast",
                cst_show_count(overflows.count).text, cst_plural(overflows.count), cpus);
    free(cpus);
    return overflows.count;
}

static void report_unsaved_code(const struct evidence *e)
{
    const struct cst_request *request = e->runner->request;
    bool *seen = cst_alloc(e->rec->images.count, sizeof *seen), has_kernel = false;
    size_t unsaved = 0;
    char *names = NULL;

    CST_EACH (thread, e->rec->threads)
        if ((*thread)->targeted && (*thread)->space && (*thread)->tid == (*thread)->pid)
            CST_EACH (mapping, (*thread)->space->mappings) {
                const struct cst_image *image = mapping->image;

                /* Anonymous code has a blank image, under the copies that were made of it. */
                if (mapping->unsettled || image->name[0] != '/')
                    continue;
                if (!image->path && !seen[image->index] && unsaved++ < MOST_NAMED)
                    cst_extend(&names, ", ", "%s", image->name);
                seen[image->index] = true;
            }
    if (unsaved && request->levels & CST_LEVEL_USER)
        cst_say("some of the workload's code could not be saved, and is a gap if it ran: %s%s. "
                "Give it to cs-decode with --elf or --dump",
                names, unsaved > MOST_NAMED ? " and more" : "");
    CST_EACH (mapping, e->rec->kernel->mappings)
        has_kernel |= mapping->image->path != NULL;
    if (!has_kernel && request->levels & CST_LEVELS_WITH_KERNEL)
        cst_say("the snapshot has none of the kernel's code, which will not decode without "
                "\"cs-decode -k vmlinux\"");
    free(names);
    free(seen);
}

/* Where a process's own program begins, or 0. */
static uint64_t program_address(const struct cst_space *space)
{
    while (space && space->parent)
        space = space->parent;
    return space && space->mappings.count ? space->mappings.at[0].start : 0;
}

static bool maps(const struct cst_space *space, uint64_t address)
{
    for (; space; space = space->parent)
        CST_EACH (mapping, space->mappings)
            if (mapping->start <= address && address < mapping->end)
                return true;
    return false;
}

/* Another thread that ran on that CPU, and has code where this one has its program; or NULL. */
static const struct cst_thread *rival_of(const struct evidence *e, const struct cst_visit *visit)
{
    uint64_t address = program_address(visit->thread->space);

    CST_EACH (other, e->visits)
        if (other->cpu == visit->cpu && other->thread->tid != visit->thread->tid &&
            maps(other->thread->space, address))
            return other->thread;
    return NULL;
}

/* With neither time nor thread IDs. Returns whether none of the workload's user code decodes. */
static bool report_rivals(const struct evidence *e)
{
    size_t hidden = 0, all = 0;

    CST_EACH (visit, e->visits) {
        if (!visit->traced || !visit->thread->targeted)
            continue;

        const struct cst_thread *rival = rival_of(e, visit);

        all++;
        if (rival && !hidden++)
            cst_say("threads %d and %d ran on CPU %d with code at the same addresses. The trace "
                    "cannot tell such threads apart, so that code is a gap; to see it without its "
                    "thread, give it to cs-decode with --elf",
                    visit->thread->tid, rival->tid, visit->cpu);
    }
    return all && hidden == all;
}

/* Only timestamps put the trace of two CPUs in order. */
static void report_migration(const struct evidence *e)
{
    const struct cst_visit **first = cst_alloc(e->rec->threads.count, sizeof *first);

    CST_EACH (visit, e->visits) {
        const struct cst_visit **earlier = &first[visit->thread->index];

        if (!visit->traced || !visit->thread->targeted)
            continue;
        if (*earlier) {
            cst_add_problem(e->rec, CST_PROBLEM_INCOMPLETE_CAPTURE,
                            "thread %d ran on both CPU %d and CPU %d, and timestamps stand still, "
                            "so its parts may be out of order; keep each thread on one CPU",
                            visit->thread->tid, (*earlier)->cpu, visit->cpu);
            break;
        }
        *earlier = visit;
    }
    free(first);
}

/* Returns whether none of the workload will decode. */
static bool report_threads(const struct evidence *e, bool all_named)
{
    const struct cst_request *request = e->runner->request;
    bool ran = !e->rec->switches.count;

    CST_EACH (visit, e->visits)
        ran |= visit->traced && visit->thread->targeted;
    if (e->workload->pid && !ran && !e->rec->losses)
        cst_say("process %d did not run during the capture; \"cs-decode --all\" shows what did",
                e->workload->pid);
    if (e->workload->pid && !ran)
        return true;
    if (e->rec->clock.tied)
        return false;
    if (!cst_lacks_time(e->calibration))
        cst_say("the trace's timestamps could not be tied to the system's clock, so %s",
                cst_limits_without_time(all_named));
    if (all_named || !(request->levels & CST_LEVEL_USER))
        return false;

    /* Addresses help only in trace that is known to be user code. */
    bool lacks_levels = has_etm3(e->rec) && !e->rec->filter.no_kernel;

    if (!cst_in_pid_namespace() && !lacks_levels)
        return report_rivals(e);
    cst_say("none of the user code will decode%s", lacks_levels ? "; capture it with --user" : "");
    return true;
}

void cst_settle_clock_and_threads(struct cst_recording *rec, const struct cst_runner *runner,
                                  const struct cst_calibration *calibration)
{
    struct evidence e = { rec, runner, calibration, .made = span_of_trace(rec),
                          .ends = cst_probe_ends(rec) };

    tie_clock(&e);
    if (set_carriers(&e) && rec->clock.tied)
        rec->switches.count = 0;
    describe_outsiders(rec);
    free(e.ends.timestamps.at);
}

struct cst_audit cst_audit(struct cst_recording *rec, const struct cst_runner *runner,
                           const struct cst_calibration *calibration,
                           const struct cst_workload *workload)
{
    struct evidence e = { rec, runner, calibration, workload, .made = span_of_trace(rec) };
    struct cst_audit audit = { 0 };

    e.ends = cst_probe_ends(rec);
    e.visits = cst_find_visits(rec, &runner->routes, e.made);
    tie_clock(&e);

    bool all_named = set_carriers(&e);

    describe_outsiders(rec);
    add_untraced_runs(&e);
    if (!runner->touched)
        add_silent_sources(&e);
    audit.overflowed = rec->lossless && report_overflows(rec);
    report_unsaved_code(&e);
    if (calibration->timebase.kind == CST_TIMEBASE_STOPPED)
        report_migration(&e);
    audit.nothing_decodes = report_threads(&e, all_named);
    if (all_named && rec->clock.tied)
        rec->switches.count = 0;
    free(e.ends.timestamps.at);
    free(e.visits.at);
    return audit;
}

#include "capture/output/describe.h"

#include <elf.h>
#include <inttypes.h>
#include <time.h>

#include "capture/kernel/kernel.h"
#include "snapshot/elf.h"

static int add_dump(struct cst_recording *rec, const struct cst_extra_code *code,
                    struct cst_error *err)
{
    struct cst_bytes bytes;

    if (cst_file_map(code->path, &bytes, err) < 0)
        return -1;

    uint64_t end = code->address + bytes.size;

    cst_file_unmap(&bytes);
    if (end <= code->address)
        return cst_fail(err, "%s is empty, or does not fit at that address", code->path);
    cst_add_mapping(rec->kernel, cst_add_image(rec, code->path, code->path), code->address, end, 0);
    return 0;
}

static int add_elf(struct cst_recording *rec, const struct cst_extra_code *code,
                   struct cst_error *err)
{
    struct cst_elf *elf = cst_elf_open(code->path, err);
    int result = 0;

    if (!elf)
        return -1;
    if (!elf->is_arm || !elf->has_code) {
        result = cst_fail(err, "%s holds no Arm code", code->path);
    } else if (!code->has_address && elf->type != ET_EXEC && !elf->base) {
        result = cst_fail(err, "%s can be loaded anywhere; say where, as in %s@0x80000000",
                          code->path, code->path);
    } else {
        struct cst_image *image = cst_add_image(rec, code->path, code->path);

        image->build_id = cst_keep(rec, elf->build_id);
        cst_elf_map(elf, code->has_address ? cst_elf_bias_for(elf, code->address) : 0, rec->kernel,
                    image);
    }
    cst_elf_close(elf);
    return result;
}

int cst_add_extra_code(struct cst_recording *rec, const struct cst_request *request,
                       struct cst_error *err)
{
    CST_EACH (code, request->extra_code)
        if ((code->is_elf ? add_elf : add_dump)(rec, code, err) < 0)
            return cst_wrap(err, code->is_elf ? "--elf" : "--dump");
    return 0;
}

static void add_trace(struct cst_recording *rec, const struct cst_session *session,
                      const struct cst_sink *sink)
{
    struct cst_buffer *buffer = cst_add_buffer(rec, sink->device->name, CST_FRAMING_MEMORY);

    CST_EACH (segment, sink->segments) {
        struct cst_segment *copy = cst_add_segment(rec, buffer, segment->path, 0, 0);
        const char *path = copy->path;

        *copy = *segment;
        copy->path = path;
    }
    CST_EACH (route, session->runner.routes.list) {
        if (route->sink != sink->device || !route->started)
            continue;

        struct cst_source *source =
            cst_add_source(rec, route->source->name, route->source->protocol, buffer);

        memcpy(source->regs, route->regs, sizeof source->regs);
        source->trace_id = route->trace_id;
        source->cpu = route->source->cpu;
        source->core_type = cst_keep(rec, route->source->core_type);
    }
}

/* Takes over `text`, and leaves the fact out if that is NULL. */
static void add_fact(struct cst_recording *rec, const char *name, char *text)
{
    if (text)
        cst_add_fact(rec, name, text);
    free(text);
}

static char *filter_words(const struct cst_request *request)
{
    char *words = NULL;

    CST_EACH (filter, request->filters) {
        cst_extend(&words, ", ", "%s %s", cst_filter_option(filter->role), filter->text);
        if (filter->placed && (filter->symbol || filter->file))
            cst_extend(&words, " ", "(%#" PRIx64 ")", filter->first);
    }
    if (request->strobe_window)
        cst_extend(&words, ", ", "--strobe %u/%" PRIu64, request->strobe_window,
                   (uint64_t)request->strobe_window * request->strobe_periods);
    return words;
}

static bool leaves_out_a_cpu(const struct cst_session *session)
{
    struct cst_set traced = { 0 };

    CST_EACH (route, session->runner.routes.list)
        if (route->started && route->source->cpu >= 0)
            cst_set_add(&traced, route->source->cpu);
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&session->topology->online, cpu) && !cst_set_has(&traced, cpu))
            return true;
    return false;
}

static void add_filter(struct cst_trace_filter *described, const struct cst_session *session)
{
    const struct cst_request *request = session->request;

    described->some_cpus = leaves_out_a_cpu(session);
    described->no_user = !(request->levels & CST_LEVEL_USER);
    described->no_kernel = !(request->levels & CST_LEVELS_WITH_KERNEL);
    described->strobed = request->strobe_window;
    described->intermittent = described->strobed || cst_request_has_state(request);
    CST_EACH (filter, request->filters)
        if (cst_filter_is_range(filter))
            CST_APPEND(described->ranges,
                       (struct cst_filter_range){ .start = filter->first,
                                                  .end = filter->placed ? filter->last + 1 : 0,
                                                  .pid = filter->owner,
                                                  .exclude = filter->role == CST_FILTER_EXCLUDE });
}

static char *untraced_words(const struct cst_runner *runner)
{
    char *words = NULL;

    CST_EACH (note, runner->routes.notes.list)
        cst_extend(&words, "; ", "%s", *note);
    CST_EACH (route, runner->routes.list)
        if (!route->started)
            cst_extend(&words, "; ", "CPU %d is not traced: its trace unit does not start",
                       route->source->cpu);
    return words;
}

static void add_facts(struct cst_recording *rec, const struct cst_session *session, bool interim)
{
    const struct cst_request *request = session->request;
    struct cst_value release = cst_sysfs_text(request->root, "/proc/sys/kernel/osrelease");
    char *command = NULL, date[32];
    time_t now = time(NULL);
    struct tm parts;

    for (char **word = request->command; word && *word; word++)
        cst_extend(&command, " ", "%s", *word);
    if (session->topology->board)
        cst_add_fact(rec, "board", session->topology->board->name);
    if (release.present)
        cst_add_fact(rec, "kernel", release.text);
    if (gmtime_r(&now, &parts) && strftime(date, sizeof date, "%F %T UTC", &parts))
        cst_add_fact(rec, "captured", date);
    add_fact(rec, "command", command);
    if (session->workload.pid)
        add_fact(rec, "process", cst_format("%d", session->workload.pid));
    if (request->run_as)
        cst_add_fact(rec, "run as", request->run_as);
    if (session->outcome)
        cst_add_fact(rec, "exit status", session->outcome);
    add_fact(rec, "filters", filter_words(request));
    if (cst_request_count(request, CST_FILTER_STOP_ON))
        cst_add_fact(rec, "stop-on method", cst_trigger_description(&session->runner.plan.trigger));
    if (request->slower_than)
        add_fact(rec, "slower than",
                 cst_format("%s cycles", cst_show_count(request->slower_than).text));
    cst_add_fact(rec, "ended by",
                 interim           ? "a dropped link"
                 : session->ending ? session->ending
                                   : "SIGUSR1");
    add_fact(rec, "notes", untraced_words(&session->runner));
}

static void add_unwatched_cpus(struct cst_recording *rec, const struct cst_session *session)
{
    for (int cpu = 0; cpu < CST_SET_LIMIT; cpu++)
        if (cst_set_has(&session->unwatched, cpu))
            cst_add_loss(rec,
                         "CPU %d came back online with its trace unit off, so whatever ran there "
                         "first is missing; keep it online, or leave it out of --cpu",
                         cpu);
}

struct cst_recording *cst_describe(struct cst_session *session, const char *dir, bool interim)
{
    const struct cst_request *request = session->request;
    struct cst_recording *rec = cst_recording_new(dir, "snapshot");
    struct cst_error err;

    rec->lossless = request->lossless;
    rec->outcome = cst_workload_end(&session->workload);
    CST_EACH (sink, session->runner.sinks)
        if (sink->segments.count)
            add_trace(rec, session, sink);
    add_facts(rec, session, interim);
    add_filter(&rec->filter, session);
    add_unwatched_cpus(rec, session);
    if (session->monitor) {
        cst_history_build(&session->history, &session->workload, rec, dir);
    }
    if (session->kernel)
        cst_kernel_save(session->kernel, rec, dir);
    if (cst_add_extra_code(rec, request, &err) < 0)
        cst_add_problem(rec, CST_PROBLEM_MISSING_FILE, "%s", err.message);
    if (interim)
        cst_add_loss(rec, "the link to the board dropped, so the end of the capture is missing");
    if (session->monitor && interim)
        cst_settle_clock_and_threads(rec, &session->runner, &session->calibration);
    else if (session->monitor)
        session->audit =
            cst_audit(rec, &session->runner, &session->calibration, &session->workload);
    return rec;
}

#include "capture/plan/request.h"

const char *cst_filter_option(enum cst_filter_role role)
{
    static const char *const names[] = { "--range", "--exclude", "--start", "--stop", "--stop-on" };

    return names[role];
}

size_t cst_request_count(const struct cst_request *request, enum cst_filter_role role)
{
    size_t count = 0;

    CST_EACH (filter, request->filters)
        count += filter->role == role;
    return count;
}

const struct cst_filter *cst_request_stop_on(const struct cst_request *request)
{
    CST_EACH (filter, request->filters)
        if (filter->role == CST_FILTER_STOP_ON)
            return filter;
    return NULL;
}

const char *cst_request_conflict(const struct cst_request *request)
{
    size_t stop_on = cst_request_count(request, CST_FILTER_STOP_ON);
    bool has_workload = request->command || request->pid;

    if (request->command && request->pid)
        return "give COMMAND or --pid, not both";
    if (has_workload && request->task != CST_TASK_CAPTURE && request->task != CST_TASK_DRY_RUN)
        return "--list, --check and --restore take no COMMAND or --pid";
    if ((request->exit_status || request->run_as) && !request->command)
        return "--exit-status and --run-as need a COMMAND";
    if (request->host && *request->host == '-')
        return "--host takes [USER@]HOST; put ssh's options in ~/.ssh/config";
    if (request->json && request->task != CST_TASK_CHECK)
        return "--json goes only with --check";
    if (request->lossless && !has_workload && request->task == CST_TASK_CAPTURE)
        return "--lossless needs a workload to pause: give COMMAND or --pid";
    if (request->lossless && request->no_ptrace)
        return "--lossless pauses the workload through ptrace, so --no-ptrace cannot go with it";
    if (stop_on > 1)
        return "give --stop-on once";
    if (request->slower_than && !stop_on)
        return "--slower-than needs --stop-on, to name the function";
    if (request->slower_than && (request->strobe_window || request->arm))
        return "--slower-than cannot go with --strobe or --arm";
    if (stop_on && (cst_request_streams(request) || cst_request_has_state(request)))
        return "--stop-on lets the buffer wrap until WHAT runs, so --lossless, --max-size, --start "
               "and --stop cannot go with it";
    if (request->lossless && cst_request_has_state(request))
        return "--lossless restarts the trace units at each drain, and they would forget --start "
               "and --stop; use --range, or a larger --buffer-size";
    if (request->stm_only && (request->filters.count || request->strobe_window))
        return "filters act on CPUs, and --stm=only traces none";
    return NULL;
}

void cst_request_free(struct cst_request *request)
{
    CST_EACH (filter, request->filters) {
        free(filter->symbol);
        free(filter->file);
        cst_call_edges_free(&filter->edges);
    }
    CST_EACH (code, request->extra_code)
        free(code->path);
    free(request->filters.at);
    free(request->extra_code.at);
    free(request->sinks.at);
}

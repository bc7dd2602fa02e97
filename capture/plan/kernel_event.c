#include "capture/plan/kernel_event.h"

#include "capture/kernel/regions.h"
#include "capture/plan/locate.h"

struct event {
    const char *name;
    const char *function;
    const char *newer;     /* serves in its place, in a kernel that has it */
    const char *also;      /* another way in, which some kernels lack */
    const char *panics_if; /* the sysctl that turns it into a panic */
};

static const struct event events[] = {
    /*
     * Linux 6.17 moved the body to vpanic(), which has other callers too. An oops can go straight
     * to the crash kernel, whose boot would overwrite the trace.
     */
    { CST_PANIC, "panic", .newer = "vpanic", .also = "crash_kexec" },
    /*
     * Only die() calls oops_enter(), so a WARN or a fault that is fixed up does not. A bad access
     * first prints a dozen lines, and a serial console makes that more trace than an ETF holds.
     */
    { "oops", "oops_enter", .also = "die_kernel_fault", .panics_if = "panic_on_oops" },
    /* report_bug() also serves BUG(), and a WARN_ONCE() that is not printed again. */
    { "warning", "__warn", .panics_if = "panic_on_warn" },
};

static const struct event *const panic = &events[0];

/* 0 if the kernel itself has no such function. */
static uint64_t address_of(const struct cst_recording *symbols, const char *name)
{
    struct cst_extent extent;
    struct cst_error ignored;

    return name && cst_locate_in_kernel(symbols, name, "vmlinux", &extent, &ignored) > 0
               ? extent.first
               : 0;
}

static const char *function_of(const struct event *event, const struct cst_recording *symbols)
{
    return address_of(symbols, event->newer) ? event->newer : event->function;
}

/* A function of the workload has the name first, and its filter then has a file. */
static const struct event *event_of(const struct cst_filter *filter)
{
    for (const struct event *event = events; event < events + CST_LENGTH(events); event++)
        if (filter->role == CST_FILTER_STOP_ON && !filter->file &&
            !strcmp(filter->text, event->name))
            return event;
    return NULL;
}

bool cst_is_kernel_event(const struct cst_filter *filter)
{
    return event_of(filter);
}

const char *cst_kernel_function_for(const struct cst_filter *filter,
                                    const struct cst_recording *symbols)
{
    const struct event *event = event_of(filter);

    return event ? function_of(event, symbols) : filter->symbol;
}

static void also_stop_on(struct cst_request *request, const struct cst_recording *symbols,
                         const char *function)
{
    uint64_t address = address_of(symbols, function);

    CST_EACH (filter, request->filters)
        if (filter->role == CST_FILTER_STOP_ON && filter->first == address)
            return;
    if (address)
        CST_APPEND(request->filters,
                   (struct cst_filter){ CST_FILTER_STOP_ON, function, .placed = true,
                                        .implied = true, .first = address, .last = address });
}

static int check_outlived(const struct cst_request *request, const struct cst_filter *filter,
                          const struct event *event, const struct cst_recording *symbols,
                          struct cst_error *err)
{
    static const char advice[] = "a panic ends cs-capture too, before it can save anything. Use "
                                 "--arm, and afterwards --recover";

    if (filter->first == address_of(symbols, panic->function) ||
        filter->first == address_of(symbols, panic->newer))
        return cst_fail(err, "--stop-on %s: %s", filter->text, advice);
    if (event && event->panics_if &&
        cst_sysfs_number(0, request->root, "/proc/sys/kernel/%s", event->panics_if))
        return cst_fail(err, "--stop-on %s: kernel.%s is set, and %s", filter->text,
                        event->panics_if, advice);
    return 0;
}

int cst_complete_stop_on(struct cst_request *request, struct cst_recording *symbols,
                         struct cst_error *err)
{
    const struct cst_filter *typed = NULL;

    CST_EACH (filter, request->filters)
        if (filter->role == CST_FILTER_STOP_ON && filter->placed && filter->first)
            typed = filter;
    if (!typed)
        return 0;
    if (request->arm && !symbols->symbols.count &&
        cst_kernel_symbols(symbols, request->root, err) < 0)
        return -1;

    const struct event *event = event_of(typed);

    if (event && typed->first != address_of(symbols, function_of(event, symbols)))
        event = NULL;
    if (!request->arm && check_outlived(request, typed, event, symbols, err) < 0)
        return -1;
    if (event)
        also_stop_on(request, symbols, event->also);
    if (request->arm) {
        also_stop_on(request, symbols, function_of(panic, symbols));
        also_stop_on(request, symbols, panic->also);
    }
    return 0;
}

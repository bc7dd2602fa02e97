#include "decode/open/recorded_filter.h"

#include "snapshot/perf/perf.h"

/* The first rule whose words occur in the text decides. */
struct rule {
    const char *words;
    enum cst_recorded_filter filter;
};

static enum cst_recorded_filter match(const struct rule *rule, const char *text)
{
    for (; rule->words; rule++)
        if (strstr(text, rule->words))
            return rule->filter;
    return CST_FILTER_DESCRIBED;
}

static enum cst_recorded_filter filter_of_perf(const char *command)
{
    static const struct rule rules[] = {
        { "/autofdo", CST_FILTER_OPAQUE }, /* the kernel's preset for strobing */
        { ",autofdo", CST_FILTER_OPAQUE },
        { "aux-action", CST_FILTER_OPAQUE },
        { " -C", CST_FILTER_BY_CPU },
        { " -aC", CST_FILTER_BY_CPU },
        { " --cpu", CST_FILTER_BY_CPU },
        { "filter 0x", CST_FILTER_OPAQUE },
        { "start ", CST_FILTER_OPAQUE },
        { "stop ", CST_FILTER_OPAQUE },
        { " / ", CST_FILTER_OPAQUE }, /* a size follows */
        { " --filter", CST_FILTER_BY_FUNCTION },
        { " --addr-filter", CST_FILTER_BY_FUNCTION },
        { 0 },
    };
    const char *workload = strstr(command, " -- ");
    char *options =
        workload ? cst_format("%.*s", (int)(workload - command), command) : cst_copy(command);
    enum cst_recorded_filter filter = match(rules, options);

    free(options);
    return filter;
}

enum cst_recorded_filter cst_recorded_filter(const struct cst_recording *rec)
{
    static const struct rule rules[] = {
        { "--start ", CST_FILTER_OPAQUE },        { "--stop ", CST_FILTER_OPAQUE },
        { "--strobe ", CST_FILTER_OPAQUE },       { "--range 0", CST_FILTER_OPAQUE },
        { "--exclude 0", CST_FILTER_OPAQUE },     { "--range ", CST_FILTER_BY_FUNCTION },
        { "--exclude ", CST_FILTER_BY_FUNCTION }, { 0 },
    };
    const char *filters = cst_fact(rec, "filters"), *command = cst_fact(rec, "command");

    if (rec->filter.ranges.count || rec->filter.intermittent)
        return CST_FILTER_DESCRIBED;
    if (filters)
        return match(rules, filters);
    if (cst_fact(rec, "ended by")) /* cs-capture made it */
        return CST_FILTER_DESCRIBED;
    if (command && cst_fact(rec, CST_PERF_CONFIG_FACT))
        return filter_of_perf(command);
    return CST_FILTER_UNRECORDED;
}

#include "capture/plan/timing.h"

#include "capture/plan/resources.h"

enum {
    CALL_SIZE = 4,
    RANGE = 2, /* comparators */
    /* Selectors 0 and 1 are fixed, and periodic timestamps take the next pair. */
    RESERVED_SELECTORS = 2,
    /* As capture/plan/plan_timing.c uses them, without the one for the CTI's signal */
    SELECTORS_AT_LEAST = 4,
    SELECTORS_FOR_USER_CYCLES = 6,
    SELECTORS_TO_REST = 6,
    SELECTORS_FOR_BODY = 13,
    /* Kernels that set no more than these may also drop the sequencer's steps back. */
    SELECTORS_OF_OLD_KERNELS = 8,
};

struct room {
    unsigned comparators, selectors;
    bool steps_back;
};

static unsigned less(unsigned number, unsigned part)
{
    return number - CST_MIN(number, part);
}

static struct room room_in(const struct cst_request *request, const struct cst_routes *routes,
                           bool freezes_all)
{
    struct room room = { .comparators = CST_MOST_COMPARATORS, .selectors = UINT32_MAX };
    unsigned reserved = RESERVED_SELECTORS * (request->timestamp_period > 0 ? 2U : 1U);

    CST_EACH (route, routes->list)
        if (cst_is_cpu_source(route->source)) {
            room.comparators = CST_MIN(room.comparators, route->source->can.comparators);
            room.selectors = CST_MIN(room.selectors, route->source->can.selectors);
        }
    CST_EACH (filter, request->filters)
        room.comparators = less(room.comparators, cst_filter_is_range(filter) ? RANGE : 0);
    room.steps_back = room.selectors > SELECTORS_OF_OLD_KERNELS;
    room.selectors = less(room.selectors, reserved + freezes_all);
    return room;
}

static bool can_rest(struct room room)
{
    return room.steps_back && room.selectors >= SELECTORS_TO_REST;
}

static void watch_exits(struct cst_timing *timing, enum cst_timing_method method, unsigned most)
{
    const struct cst_filter *filter = timing->filter;

    timing->method = method;
    timing->starts[timing->start_count++] = filter->first;
    CST_EACH (offset, filter->edges.exits)
        if (timing->end_count < most)
            timing->ends[timing->end_count++] = filter->first + *offset;
}

/* Where it comes to its first instruction again, only the callers tell when a call begins. */
static void watch_callers(struct cst_timing *timing)
{
    const struct cst_filter *filter = timing->filter;

    timing->method = CST_BY_CALLERS;
    if (!filter->edges.reenters)
        timing->starts[timing->start_count++] = filter->first;
    CST_EACH (offset, filter->edges.callers) {
        if (filter->edges.reenters)
            timing->starts[timing->start_count++] = filter->first + *offset;
        timing->ends[timing->end_count++] = filter->first + *offset + CALL_SIZE;
    }
}

/* Takes the first method that sees every call end. Returns false if there is none. */
static bool watch_all(struct cst_timing *timing, struct room room, unsigned comparators)
{
    const struct cst_call_edges *edges = &timing->filter->edges;
    size_t callers = edges->callers.count;
    bool exits_fit = edges->readable && !edges->doubtful_exits && edges->exits.count &&
                     edges->exits.count < comparators;
    bool callers_fit = callers && callers + (edges->reenters ? callers : 1) <= comparators &&
                       (!edges->rejoins || can_rest(room));

    if (callers_fit && (!exits_fit || edges->tail_calls || edges->reenters))
        watch_callers(timing);
    else if (exits_fit)
        watch_exits(timing, CST_BY_EXITS, comparators - 1);
    else if (room.steps_back && room.selectors >= SELECTORS_FOR_BODY && comparators > RANGE)
        watch_exits(timing, CST_BY_BODY, comparators - RANGE - 1);
    return timing->start_count;
}

struct cst_timing cst_timing_choose(const struct cst_request *request,
                                    const struct cst_routes *routes, bool freezes_all)
{
    struct room room = room_in(request, routes, freezes_all);
    struct cst_timing timing = { .filter = cst_request_stop_on(request) };
    const struct cst_call_edges *edges = &timing.filter->edges;

    /* Under an arm64 kernel, a range of addresses tells user code. */
    timing.user_cycles = request->levels == CST_LEVEL_USER && timing.filter->in_process &&
                         edges->readable && room.selectors >= SELECTORS_FOR_USER_CYCLES &&
                         watch_all(&timing, room, less(room.comparators, RANGE));
    if (!timing.user_cycles && !watch_all(&timing, room, room.comparators))
        watch_exits(&timing, CST_BY_EXITS,
                    room.selectors < SELECTORS_AT_LEAST ? 0 : less(room.comparators, 1));
    /* After an inner call's return, the outer one is still to be timed. */
    timing.rests = can_rest(room) && (timing.method == CST_BY_CALLERS ||
                                      (timing.method == CST_BY_EXITS && !edges->reenters));
    return timing;
}

static char *method_in_words(const struct cst_timing *timing)
{
    const char *name = timing->filter->text, *plural = cst_plural(timing->end_count);

    if (timing->method == CST_BY_CALLERS)
        return cst_format("each call of %s until it is back in its caller (%u place%s)", name,
                          timing->end_count, plural);
    if (timing->method == CST_BY_EXITS)
        return cst_format("each call of %s from its entry to its return (%u place%s)", name,
                          timing->end_count, plural);
    return cst_format("each call of %s from its entry, for as long as its own code runs; not all "
                      "its returns can be watched, so the trace may go on until its next call",
                      name);
}

static void add_limits(struct cst_names *lines, const struct cst_timing *timing)
{
    const struct cst_call_edges *edges = &timing->filter->edges;
    const char *name = timing->filter->text;
    bool by_body = timing->method == CST_BY_BODY;

    if (!by_body && (edges->doubtful_exits || timing->end_count < edges->exits.count))
        CST_APPEND(lines->list,
                   cst_format("only %u of the %zu ways out of %s can be watched, and a slow call "
                              "that takes another is missed; name a caller of it instead",
                              timing->end_count, edges->exits.count + edges->doubtful_exits, name));
    if (edges->tail_calls || (by_body && (edges->has_parts || edges->doubtful_exits)))
        CST_APPEND(lines->list, cst_format("time after a tail call from %s is not counted; to "
                                           "count it, name a caller instead",
                                           name));
    if (edges->reenters)
        CST_APPEND(lines->list, cst_format("%s calls itself, and the count starts again each time; "
                                           "to time the outermost call, name a caller instead",
                                           name));
}

struct cst_names cst_timing_description(const struct cst_timing *timing)
{
    struct cst_names lines = { 0 };
    char *method = method_in_words(timing);

    CST_APPEND(lines.list, cst_format("--slower-than uses the trace units' counters, which cost "
                                      "the workload nothing. They time %s",
                                      method));
    CST_APPEND(lines.list,
               cst_format("%s count, also while the thread is preempted. A call is not timed if it "
                          "moves to another CPU, or if another call begins on its own",
                          timing->user_cycles ? "the cycles of user code on the call's CPU"
                                              : "all cycles of the call's CPU, the kernel's too,"));
    if (timing->method != CST_BY_CALLERS)
        add_limits(&lines, timing);
    free(method);
    return lines;
}

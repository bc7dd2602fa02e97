#include "capture/session/stop_marks.h"

#include "capture/clock/packets.h"
#include "capture/clock/probe.h"
#include "capture/plan/resources.h"

enum {
    /* Packet headers */
    TRACE_ON = 0x04,
    EXCEPTION = 0x06,
    EVENTS = 0x70,

    LONGEST_PACKET = 32,
    WINDOW = 64 << 10,
};

/* One CPU's trace, up to its first slow call. */
struct cpu_marks {
    struct cst_packet_reader reader;
    bool wrapped, stopped, slow;
    bool in_call; /* the running thread began the last call, and has kept the CPU since */
    uint32_t thread, caller; /* that is running; that began the last call */
    uint64_t first_time, time;

    /* Of the thread that is followed */
    bool ran, called;
    uint64_t call_time, run_time; /* the timestamps before its last call, and its last branch */
};

struct search {
    const struct cst_runner *runner;
    const struct cst_call_sight *sight;
    uint32_t followed;
    uint64_t until; /* what the thread does later is of no concern; CPUs may not all be frozen */
    struct cpu_marks *cpus; /* one for each route */
};

static bool is_followed(const struct search *search, const struct cpu_marks *cpu)
{
    return cpu->thread == search->followed && cpu->time <= search->until;
}

static void take_events(const struct search *search, struct cpu_marks *cpu, unsigned events)
{
    bool begins = events & CST_MARK_CALL;

    cpu->stopped |= events & CST_MARK_STOP;
    /* In a call's first cycle, the count is still that of the one before. A caller's loop can end
     * that one in the same cycle. */
    cpu->slow |= events & CST_MARK_SLOW && (!begins || search->sight->method == CST_BY_CALLERS);
    if (!begins || cpu->slow)
        return;
    cpu->in_call = search->sight->sees_interruptions;
    cpu->caller = cpu->thread;
    if (is_followed(search, cpu)) {
        cpu->called = true;
        cpu->call_time = cpu->time;
    }
}

/* Returns false at the end of the bytes. */
static bool take_packet(const struct search *search, struct cpu_marks *cpu)
{
    struct cst_packet_reader *reader = &cpu->reader;
    uint8_t header = reader->synced ? *reader->at : 0;
    enum cst_packet_kind kind = cst_read_packet(reader);
    enum cst_tid_carrier carrier = search->sight->carrier;
    uint32_t thread = carrier == CST_TID_IN_VMID         ? reader->vmid
                      : carrier == CST_TID_IN_CONTEXT_ID ? reader->context_id
                                                         : 0;

    if ((header & 0xf0) == EVENTS)
        take_events(search, cpu, header & 0xf);
    if (cpu->slow)
        return kind != CST_PACKET_END;
    cpu->in_call &= thread == cpu->thread && header != TRACE_ON && kind != CST_PACKET_OVERFLOW &&
                    (header != EXCEPTION || carrier != CST_TID_NOT_TRACED);
    cpu->thread = thread;
    if (kind == CST_PACKET_TIMESTAMP) {
        cpu->time = reader->ticks;
        cpu->first_time = cpu->first_time ? cpu->first_time : cpu->time;
    } else if (kind == CST_PACKET_ATOMS && is_followed(search, cpu)) {
        cpu->ran = true;
        cpu->run_time = cpu->time;
    }
    return kind != CST_PACKET_END;
}

/* Unless the stream has `ended`, it leaves what may be part of a packet for the next call. */
static void take_stream(const struct search *search, struct cpu_marks *cpu,
                        struct cst_stream *stream, bool ended)
{
    struct cst_packet_reader *reader = &cpu->reader;
    size_t spare = ended ? 0 : LONGEST_PACKET;

    if (stream->bytes.count <= spare)
        return;
    reader->at = stream->bytes.at;
    reader->end = reader->at + stream->bytes.count;
    while (reader->at < reader->end - spare)
        if (!take_packet(search, cpu))
            reader->at = reader->end - spare;
    stream->bytes.count = (size_t)(reader->end - reader->at);
    memmove(stream->bytes.at, reader->at, stream->bytes.count);
}

static void read_segment(const struct search *search, const struct cst_sink *sink, uint64_t tail)
{
    const struct cst_segment *segment = &sink->segments.at[sink->segments.count - 1];
    const struct cst_routes *routes = &search->runner->routes;
    struct cst_deframer deframer = { .framing = CST_FRAMING_MEMORY };
    bool ended = false;

    for (uint64_t from = segment->size - CST_MIN(segment->size, tail); !ended; from += WINDOW) {
        ended = !cst_probe_deframe(&deframer, segment, from, WINDOW);
        CST_EACH (route, routes->list) {
            struct cpu_marks *cpu = &search->cpus[route - routes->list.at];
            struct cst_stream *stream = &deframer.streams[route->trace_id];

            if (route->sink != sink->device || !route->started)
                continue;
            cpu->reader.regs = route->regs;
            cpu->wrapped = segment->wrapped;
            if (route->source->kind == CST_DEVICE_ETM4)
                take_stream(search, cpu, stream, ended);
            else
                stream->bytes.count = 0;
        }
    }
    cst_deframer_free(&deframer);
}

/* Reads the last `tail` bytes of each sink, and follows the thread of `slow`, if that is given. The
 * caller frees the result's `cpus`. */
static struct search read_marks(const struct cst_runner *runner, const struct cst_call_sight *sight,
                                uint64_t tail, const struct cpu_marks *slow)
{
    struct search search = { runner, sight, slow ? slow->thread : 0,
                             slow && slow->time ? slow->time : CST_FOREVER,
                             cst_alloc(runner->routes.list.count, sizeof *search.cpus) };

    CST_EACH (sink, runner->sinks)
        if (sink->segments.count)
            read_segment(&search, sink, tail);
    return search;
}

/* A count is right if the thread has run only on the CPU that counted, since its call began. */
static enum cst_stop_verdict follow_thread(const struct search *found, size_t index)
{
    const struct cst_call_sight *sight = found->sight;
    uint32_t thread = found->cpus[index].thread;
    struct search search = read_marks(found->runner, sight, UINT64_MAX, &found->cpus[index]);
    const struct cpu_marks *own = &search.cpus[index];
    enum cst_stop_verdict verdict = own->called    ? CST_STOP_KEPT
                                    : own->wrapped ? CST_STOP_NO_START
                                                   : CST_STOP_MISTIMED;
    bool is_named = sight->carrier != CST_TID_NOT_TRACED, may_be_another = sight->may_hide;

    for (size_t i = 0; i < found->runner->routes.list.count; i++) {
        const struct cpu_marks *other = &search.cpus[i];
        uint64_t since = own->called ? own->call_time : own->first_time;

        if (other == own)
            continue;
        /* Thread 0 is each CPU's own idle thread, or else stands for any. */
        if (thread && other->ran && other->run_time >= since)
            verdict = CST_STOP_MISTIMED;
        may_be_another |= !is_named && other->called && other->call_time >= since;
    }
    /* A thread that preempts the call may pass the place to which it returns. */
    if (sight->method == CST_BY_CALLERS && own->caller && own->caller != thread)
        verdict = CST_STOP_MISTIMED;
    if (verdict == CST_STOP_KEPT && sight->may_move && may_be_another)
        verdict = CST_STOP_UNSURE;
    free(search.cpus);
    return verdict;
}

static enum cst_stop_verdict judge_cpu(const struct search *search, size_t index)
{
    const struct cpu_marks *cpu = &search->cpus[index];

    if (cpu->slow)
        return cpu->in_call ? CST_STOP_KEPT : follow_thread(search, index);
    if (!cpu->stopped)
        return CST_STOP_UNSEEN;
    if (!search->runner->request->slower_than)
        return CST_STOP_KEPT;
    return search->sight->method == CST_BY_BODY && cpu->wrapped ? CST_STOP_OVERWRITTEN
                                                                : CST_STOP_MISTIMED;
}

static enum cst_stop_verdict judge_tail(const struct cst_runner *runner,
                                        const struct cst_call_sight *sight, uint64_t tail,
                                        bool *settled)
{
    struct search search = read_marks(runner, sight, tail, NULL);
    enum cst_stop_verdict best = CST_STOP_UNSEEN;

    for (size_t i = 0; i < runner->routes.list.count; i++) {
        enum cst_stop_verdict verdict = judge_cpu(&search, i);

        best = CST_MAX(best, verdict);
        *settled |= search.cpus[i].slow || verdict == CST_STOP_KEPT;
    }
    free(search.cpus);
    return best;
}

enum cst_stop_verdict cst_judge_stop(const struct cst_runner *runner,
                                     const struct cst_call_sight *sight)
{
    bool settled = false;
    enum cst_stop_verdict verdict = judge_tail(runner, sight, WINDOW, &settled);

    return settled ? verdict : judge_tail(runner, sight, UINT64_MAX, &settled);
}

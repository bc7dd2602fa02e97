#include "decode/open/raw/seam.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/search.h"
#include "decode/open/raw/layout.h"
#include "decode/open/raw/outcome.h"
#include "decode/open/raw/sync_period.h"
#include "snapshot/core_profile.h"
#include "snapshot/sync.h"

enum {
    LARGEST_WITH_PADDING = 16 << 20, /* dumps in which a seam is sought */
    LARGEST_WITHOUT = 1 << 20,
    MOST_TRIED_PADDINGS = 8,
    MOST_STRETCHES = 1024,
    REACH = 8 * 1024,  /* of the bytes that are tried on each side: two of the longest periods */
    PAST_A_SYNC = 48,  /* far enough to hold its address and timestamp */
    LAST_PACKET = 8,   /* bytes, in which an overflow is told ahead of its sync point */
    OTHER_BUILD = 3,   /* faults on one side alone */
    MEMORY_STEP = 256, /* the size of any sink's memory is a multiple of it */
    FLAGS_AT = CST_FRAME_SIZE - 1,
};

/* The busiest core's bytes, in which a seam is tried. */
struct search {
    const struct cst_recording *rec;
    const struct cst_deframer *deframer;
    struct cst_recording *code;
    const struct cst_source *source; /* NULL if no core has trace */
    bool framed, only_core, in_order;
    struct cst_bytes trace;
    const struct cst_stream *stream;
    CST_LIST(size_t) syncs; /* none if they are too many to try */
    size_t odd;             /* the stretch that is off the period, or the count of `syncs` */
    int scratch;            /* a file for the bytes on trial */
};

/* ---- Trials ---- */

static struct cst_bytes part(const struct search *search, size_t from, size_t to)
{
    return cst_part_of((struct cst_bytes){ search->stream->bytes.at, search->stream->bytes.count },
                       from, to - from);
}

static struct cst_outcome try_joined(const struct search *search, struct cst_bytes first,
                                     struct cst_bytes second)
{
    char *path = cst_format("/proc/self/fd/%d", search->scratch);
    struct cst_segment segment = { path, 0, first.size + second.size, CST_ALWAYS, .tid = -1 };
    struct cst_buffer buffer = { 0, path, CST_FRAMING_NONE, { &segment, 1, 1 } };
    struct cst_source source = *search->source;
    struct cst_outcome outcome = { 0 };

    source.buffer = &buffer;
    if (pwrite(search->scratch, first.at, first.size, 0) == (ssize_t)first.size &&
        pwrite(search->scratch, second.at, second.size, (off_t)first.size) == (ssize_t)second.size)
        outcome = cst_try_source(search->code, &source, 0);
    free(path);
    return outcome;
}

static struct cst_outcome try_part(const struct search *search, size_t from, size_t to)
{
    return try_joined(search, part(search, from, to), part(search, 0, 0));
}

/* The last bytes of the stream, none of them ahead of `from`. */
static struct cst_bytes tail_from(const struct search *search, size_t from)
{
    size_t size = search->stream->bytes.count;

    return part(search, CST_MAX(from, size - CST_MIN(size, (size_t)REACH)), size);
}

/*
 * What leads up to `end`, and `more` bytes. Just after the start of a buffer that has wrapped, the
 * last sync point is at its end.
 */
static struct cst_outcome try_before(const struct search *search, size_t end, size_t more)
{
    struct cst_bytes before = part(search, end - CST_MIN(end, (size_t)REACH), end);

    if (end < REACH &&
        !cst_first_sync(search->source->protocol, before.at, before.at + before.size))
        return try_joined(search, tail_from(search, end), part(search, 0, end + more));
    return try_joined(search, before, part(search, end, end + more));
}

static bool breaks_at(const struct search *search, size_t at)
{
    const size_t *syncs = search->syncs.at, odd = search->odd;

    if (odd < search->syncs.count && syncs[odd] < at && at <= syncs[odd + 1])
        return true;
    return try_before(search, at, REACH).faults >
           try_before(search, at, 0).faults + try_part(search, at, at + REACH).faults;
}

static bool is_other_build(const struct search *search, size_t end, size_t start)
{
    struct cst_outcome before = try_before(search, end, 0),
                       after = try_part(search, start, start + REACH);

    return before.instructions && !before.faults &&
           (after.faults >= OTHER_BUILD || (after.faults && !after.instructions));
}

static size_t position_of(const struct search *search, uint64_t offset)
{
    const struct cst_stream *stream = search->stream;

    return CST_COUNT_LEADING(
        stream->bytes.count, i,
        cst_run_offset(stream->runs.at, stream->runs.count, search->framed, i) < offset);
}

static uint64_t offset_of(const struct search *search, size_t position)
{
    return cst_run_offset(search->stream->runs.at, search->stream->runs.count, search->framed,
                          position);
}

static bool begins_with_run(const struct search *search)
{
    bool names_source = !search->framed || search->trace.at[0] & 1;

    return names_source && (!search->source || !try_part(search, 0, REACH).starts_late);
}

/* Whether the bytes up to `end` can have come after those from `start` on. */
static bool joins_round(const struct search *search, size_t end, size_t start)
{
    if (!search->source)
        return true;

    struct cst_bytes older = tail_from(search, start),
                     newer = part(search, 0, CST_MIN(end, (size_t)REACH));
    struct cst_bytes none = part(search, 0, 0);

    return try_joined(search, older, newer).faults <=
           try_joined(search, older, none).faults + try_joined(search, newer, none).faults;
}

/* ---- Padding, which a flush leaves at the write pointer ---- */

static bool is_blank(const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[CST_FRAME_SIZE];

    return !memcmp(bytes, zeros, size);
}

static bool is_padding_id(unsigned byte)
{
    return byte == 1 || byte == (CST_TI_PADDING_ID << 1 | 1);
}

/* Where in the frame the padding that fills it up begins; or FLAGS_AT. */
static size_t padding_in(const uint8_t *frame)
{
    size_t slot = FLAGS_AT - 1;

    while (slot && !(frame[slot] & 1))
        slot -= 2;

    size_t first = CST_MIN(slot + 1 + (frame[FLAGS_AT] >> slot / 2 & 1), (size_t)FLAGS_AT);

    return is_padding_id(frame[slot]) &&
                   (frame[slot] != 1 || is_blank(frame + first, FLAGS_AT - first))
               ? slot
               : FLAGS_AT;
}

/* A stray bit or two makes no trace. */
static bool is_nearly_blank(const uint8_t *frame)
{
    unsigned used = 0;

    for (size_t i = 0; i < CST_FRAME_SIZE; i++)
        used += frame[i] != 0;
    return used <= 2 && !(frame[0] & 1);
}

/* The first frame from `at` on that has trace again; or the end of the frames. */
static size_t pass_padding(struct cst_bytes trace, size_t at)
{
    while (at + CST_FRAME_SIZE <= trace.size &&
           (is_nearly_blank(trace.at + at) || !padding_in(trace.at + at)))
        at += CST_FRAME_SIZE;
    return at;
}

static bool ends_in_padding(struct cst_bytes trace)
{
    const uint8_t *last = trace.at + (trace.size / CST_FRAME_SIZE - 1) * CST_FRAME_SIZE;

    return is_nearly_blank(last) || padding_in(last) != FLAGS_AT;
}

/*
 * A flush sends whole packets, and a flipped bit amid a packet's zeros looks like a little padding.
 * So that little is believed only after trace that is known to be sound.
 */
static bool follows_whole_packets(struct search search, size_t offset)
{
    enum {
        LITTLE = FLAGS_AT - 6
    };
    bool little = padding_in(search.trace.at + offset - CST_FRAME_SIZE) >= LITTLE &&
                  !is_nearly_blank(search.trace.at + offset - CST_FRAME_SIZE);

    CST_EACH (source, search.rec->sources) {
        search.source = *source;
        search.stream = &search.deframer->streams[(*source)->trace_id % CST_TRACE_IDS];

        size_t end = position_of(&search, offset);
        struct cst_outcome before = end ? try_before(&search, end, 0) : (struct cst_outcome){ 0 };
        bool unread =
            end && (*source)->protocol < CST_STM && !before.instructions && !before.strays;

        if (before.cut_short || (little && (before.faults || unread)))
            return false;
    }
    return true;
}

static struct cst_seam judge_padded_seam(const struct search *search, size_t at)
{
    struct cst_seam seam = { CST_SEAM_BREAK, at, at, "the padding of a flush" };
    size_t position = search->source ? position_of(search, at) : 0;

    if (search->in_order)
        return seam;
    if (begins_with_run(search) || (search->source && is_other_build(search, position, position)))
        seam.kind = CST_SEAM_STALE;
    else if (!ends_in_padding(search->trace) && joins_round(search, position, position))
        seam.kind = CST_SEAM_WRAP;
    return seam;
}

/*
 * Trace that goes on after a flush names its source again, and continues its path. So may older
 * trace, by chance; but a dump with one flush, which is not at its end, must have been stopped
 * there. If it has a second at its end, either that is an earlier run's, or the run went on.
 */
static struct cst_seam find_padded_seam(const struct search *search)
{
    struct cst_bytes trace = search->trace;
    size_t frames_end = trace.size / CST_FRAME_SIZE * CST_FRAME_SIZE, tried = 0, flushes = 0,
           last = 0;
    struct cst_seam none = { CST_NO_SEAM, 0, 0, NULL };

    for (size_t at = 0; at < frames_end && tried < MOST_TRIED_PADDINGS;) {
        bool padded = padding_in(trace.at + at) != FLAGS_AT;

        at += CST_FRAME_SIZE;
        if (!padded || (at = pass_padding(trace, at)) == frames_end)
            continue;

        size_t position = search->source ? position_of(search, at) : 0;
        bool broken = !(trace.at[at] & 1);

        if (flushes++ < MOST_TRIED_PADDINGS && !broken && search->source)
            broken = breaks_at(search, position) || is_other_build(search, position, position);
        if (broken && follows_whole_packets(*search, at))
            return judge_padded_seam(search, at);
        tried += broken;
        last = at;
    }
    if (flushes != 1 || tried || !follows_whole_packets(*search, last))
        return none;

    struct cst_seam only = judge_padded_seam(search, last);

    if (only.kind == CST_SEAM_STALE && ends_in_padding(trace))
        only.kind = CST_SEAM_DOUBT;
    return only.kind != CST_SEAM_BREAK ? only : none;
}

/* ---- No padding: the seam lies in a stretch between two sync points ---- */

static size_t stretch_end(const struct search *search, size_t i)
{
    return i + 1 < search->syncs.count ? search->syncs.at[i + 1] : search->stream->bytes.count;
}

static bool is_faulty(const struct search *search, size_t i)
{
    size_t end = stretch_end(search, i);

    return try_part(search, search->syncs.at[i], end + PAST_A_SYNC).faults >
           try_part(search, end, end + PAST_A_SYNC).faults;
}

/* The count of stretches if there is none. */
static size_t first_faulty(const struct search *search, size_t from)
{
    size_t count = search->syncs.count;

    if (from == count || !try_part(search, search->syncs.at[from], SIZE_MAX).faults)
        return count;
    while (from < count && !is_faulty(search, from))
        from++;
    return from;
}

/* The stretch that alone leads to an address with no code; or the count of stretches. */
static size_t only_stray(const struct search *search)
{
    size_t count = search->syncs.count, found = count;

    for (size_t i = 0; i < count; i++) {
        if (!try_part(search, search->syncs.at[i], stretch_end(search, i)).strays)
            continue;
        if (found < count)
            return count;
        found = i;
    }
    return found;
}

/* Just after the stretch's last debug halt, if the trace is sound that far; or 0. */
static size_t find_halt(const struct search *search, size_t i)
{
    size_t from = search->syncs.at[i], size = stretch_end(search, i) - from;
    uint64_t halts = try_part(search, from, from + size).halts;
    size_t end = from + CST_COUNT_LEADING(halts ? size : 0, n,
                                          try_part(search, from, from + n).halts < halts);

    return halts && !try_part(search, from, end).faults ? end : 0;
}

static struct cst_seam seam_in_stretch(const struct search *search, size_t i, size_t halt)
{
    size_t slack = search->framed ? CST_FRAME_SIZE : 1;
    uint64_t end = offset_of(search, (halt ? halt : search->syncs.at[i] + 1) - 1) / slack * slack;

    if (halt)
        return (struct cst_seam){ CST_NO_SEAM, end + slack, end + slack, "a debug halt" };
    return (struct cst_seam){ CST_NO_SEAM, end + slack, end + CST_FRAME_SIZE,
                              "a break in the path or the sync period; --wrap-at would recover the "
                              "trace from there to the write pointer, which is the newest" };
}

/* A probe's stream, which may have lost bytes, is of any length. */
static bool is_whole_memory(size_t size)
{
    return size % MEMORY_STEP == 0;
}

static struct cst_seam find_unpadded_seam(const struct search *search)
{
    size_t count = search->syncs.count, i = first_faulty(search, 0);
    enum cst_seam_kind unseen = CST_NO_SEAM;
    bool may_wrap = !begins_with_run(search) &&
                    cst_keeps_period_round(search->syncs.at, count, search->stream->bytes.count);

    if (may_wrap && joins_round(search, search->syncs.at[0], search->syncs.at[count - 1]))
        unseen = CST_SEAM_UNSEEN;
    /* A fault may discredit the stretch before its own. */
    if (search->odd < count && (i == count || i + 1 == search->odd))
        i = search->odd;
    /* An address after the seam is completed from the wrong one before it. */
    if (i == count && unseen)
        i = only_stray(search);
    if (i == count)
        return (struct cst_seam){ unseen, 0, 0, NULL };

    size_t halt = find_halt(search, i), next = stretch_end(search, i);
    struct cst_seam seam = seam_in_stretch(search, i, halt);
    bool sink_stopped = halt || (i == search->odd && is_whole_memory(search->trace.size));

    if (is_other_build(search, halt ? halt : search->syncs.at[i], next) ||
        (sink_stopped && begins_with_run(search)))
        seam.kind = CST_SEAM_STALE;
    else if (may_wrap && joins_round(search, search->syncs.at[i], next) &&
             first_faulty(search, i + 1) == count)
        seam.kind = CST_SEAM_WRAP;
    else if (i == search->odd)
        seam.kind = first_faulty(search, i) == i ? CST_SEAM_DOUBT : CST_SEAM_DOUBTFUL_BREAK;
    else
        seam.kind = unseen;
    return seam;
}

/* A unit that starts again sends a sync point at once. Without code, that is taken to be why. */
static bool ends_in_restart(const struct search *search, size_t i)
{
    size_t from = search->syncs.at[i], end = search->syncs.at[i + 1];
    struct cst_outcome whole = try_part(search, from, end + PAST_A_SYNC);

    return !(whole.instructions || whole.faults) ||
           whole.restarts >
               try_part(search, from, end - CST_MIN(end - from, (size_t)LAST_PACKET)).restarts;
}

static void find_syncs(struct search *search)
{
    enum cst_protocol protocol = search->source->protocol;
    const uint8_t *start = search->stream->bytes.at, *end = start + search->stream->bytes.count;

    for (const uint8_t *at = start; (at = cst_first_sync(protocol, at, end));
         at += cst_sync_size(protocol))
        CST_APPEND(search->syncs, (size_t)(at - start));
    if (!search->syncs.count || search->syncs.count > MOST_STRETCHES) {
        search->syncs.count = 0;
        return;
    }

    search->odd =
        cst_find_odd_stretch(search->syncs.at, search->syncs.count, (size_t)(end - start));
    if (search->odd < search->syncs.count && ends_in_restart(search, search->odd))
        search->odd = search->syncs.count;
}

/* ---- Either ---- */

/* The usual dump has one flush, at its end, and is spared the search. */
static bool is_flushed_only_at_end(struct cst_bytes trace)
{
    size_t at = 0;

    while (at + CST_FRAME_SIZE <= trace.size && padding_in(trace.at + at) == FLAGS_AT)
        at += CST_FRAME_SIZE;
    return at + CST_FRAME_SIZE <= trace.size &&
           pass_padding(trace, at + CST_FRAME_SIZE) + CST_FRAME_SIZE > trace.size;
}

/* If the buffer wrapped, its first bytes have the ID that was last named at its end. */
static void split(struct search *search, struct cst_deframer *deframer)
{
    size_t tail = search->trace.size - CST_MIN(search->trace.size, (size_t)REACH), cores = 0;

    cst_split(deframer, cst_part_of(search->trace, tail / CST_FRAME_SIZE * CST_FRAME_SIZE, REACH));
    deframer->state.filled = 0;
    for (size_t id = 0; id < CST_TRACE_IDS; id++)
        deframer->streams[id].bytes.count = deframer->streams[id].runs.count = 0;
    cst_split(deframer, search->trace);
    search->deframer = deframer;
    CST_EACH (each, search->rec->sources) {
        const struct cst_stream *stream =
            &deframer->streams[search->framed ? (*each)->trace_id % CST_TRACE_IDS : 0];

        if ((*each)->protocol >= CST_STM || !stream->bytes.count)
            continue;
        search->only_core = !cores++;
        if (!search->source || stream->bytes.count > search->stream->bytes.count) {
            search->source = *each;
            search->stream = stream;
        }
    }
}

struct cst_seam cst_find_seam(const struct cst_recording *rec, struct cst_bytes trace,
                              struct cst_recording *code)
{
    enum cst_framing framing = rec->buffers.at[0]->framing;
    struct search search = { .rec = rec,
                             .code = code,
                             .framed = framing == CST_FRAMING_MEMORY,
                             .in_order = !cst_is_firmware(rec),
                             .trace = trace };
    struct cst_seam seam = { CST_NO_SEAM, 0, 0, NULL };

    if (framing > CST_FRAMING_NONE || !rec->sources.count || trace.size < CST_FRAME_SIZE ||
        trace.size > LARGEST_WITH_PADDING || (search.framed && is_flushed_only_at_end(trace)) ||
        (search.scratch = memfd_create("seam", MFD_CLOEXEC)) < 0)
        return seam;

    struct cst_deframer *deframer = cst_sample_open(framing);

    split(&search, deframer);
    if (!search.in_order && search.only_core && trace.size <= LARGEST_WITHOUT)
        find_syncs(&search);
    if (search.framed)
        seam = find_padded_seam(&search);
    if (!seam.kind && search.syncs.count)
        seam = find_unpadded_seam(&search);
    free(search.syncs.at);
    cst_sample_close(deframer);
    close(search.scratch);
    return seam;
}

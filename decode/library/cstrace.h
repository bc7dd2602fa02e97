/*
 * libcstrace: the instructions and calls in a recording of Arm CoreSight trace.
 *
 * Open a recording, open a cursor on it, and read the cursor's events or its calls:
 *
 *     struct cstrace_error err;
 *     struct cstrace *trace = cstrace_open("snapshot", NULL, &err);
 *     struct cstrace_cursor *cursor = cstrace_cursor_open(trace, NULL, &err);
 *     const struct cstrace_batch *batch;
 *
 *     while (cstrace_next_events(cursor, &batch, &err) > 0)
 *         ...
 *
 * Errors. A function that can fail returns NULL or -1, and fills in `err`, which must not be NULL.
 * Damaged trace and missing code are not failures: they are gaps, and problems. The library never
 * prints, exits or forks. If memory runs out, it calls abort().
 *
 * Threads. A recording and its cursors are for one thread at a time. Different recordings can be
 * used on different threads. A cursor may decode on threads of its own.
 *
 * Results belong to the library, and last until their recording is closed unless their function
 * says otherwise. Later versions may add members to the end of any struct that the library gives
 * out one at a time, and values to any enum. Text that comes from the input may hold any bytes.
 */
#ifndef CSTRACE_H
#define CSTRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.2.0". */
const char *cstrace_version(void);

enum cstrace_error_code {
    CSTRACE_MISUSED = 1,  /* a wrong option, or a call out of turn */
    CSTRACE_CANNOT_OPEN,  /* the input, or a file that an option names, cannot be used */
    CSTRACE_CANNOT_DECODE /* the trace cannot be read, or the selection cannot be applied to it */
};

struct cstrace_error {
    enum cstrace_error_code code;
    char message[2048]; /* the cause, and the next step */
};

/* ---- Options ---- */

struct cstrace_options;

struct cstrace_options *cstrace_options_new(void);

/* Accepts NULL. */
void cstrace_options_free(struct cstrace_options *options);

/*
 * Sets an option of cs-decode, by its long name without the dashes. It copies `value`, which is
 * NULL for an option that takes none. An option that may be repeated adds to its earlier values.
 *
 *   How to read the input:  elf vmlinux dump maps kallsyms symfs board core wrap-at set
 *   What to select:         cpu id pid tid all user kernel function within time last until
 *                           from-start
 *   How to decode:          trust-code jobs
 */
int cstrace_options_set(struct cstrace_options *options, const char *name, const char *value,
                        struct cstrace_error *err);

/*
 * Is called now and then during a long pass, on the thread that uses the cursor. `task` is
 * "searching" or "decoding", and `share` runs from 0 to 1. When the pass ends, `task` is NULL.
 */
typedef void cstrace_progress(void *user, const char *task, double share);

void cstrace_options_set_progress(struct cstrace_options *options, cstrace_progress *progress,
                                  void *user);

/* ---- Recordings ---- */

struct cstrace;

/* `path` is a snapshot, a perf.data or a raw dump. `options` may be NULL, and is copied. */
struct cstrace *cstrace_open(const char *path, const struct cstrace_options *options,
                             struct cstrace_error *err);

/* Closes its cursors too. Accepts NULL. */
void cstrace_close(struct cstrace *trace);

struct cstrace_problem {
    const char *code; /* such as "no-code": see troubleshooting.md */
    const char *message;
    bool unsound; /* trace was damaged, contradicted, or lost from a lossless capture */
};

/*
 * Problem `index`, from 0, or NULL past the last. Most are found when a cursor reaches its end. The
 * struct is valid until the next call.
 */
const struct cstrace_problem *cstrace_problem(struct cstrace *trace, size_t index);

/* A timestamp on the clock of cs-decode's listing. False if the clock's frequency is not known. */
bool cstrace_nanoseconds(const struct cstrace *trace, uint64_t ticks, uint64_t *nanoseconds);

/* ---- Cursors ---- */

/* A place in a selection of the trace. It gives events, columns or calls, but no mixture. */
struct cstrace_cursor;

/*
 * Selects and decodes as `options` says, or if that is NULL, as the recording's options do. It is
 * copied, and must not say how to read the input. A recording can have many cursors.
 */
struct cstrace_cursor *cstrace_cursor_open(struct cstrace *trace,
                                           const struct cstrace_options *options,
                                           struct cstrace_error *err);

/* At any point. Accepts NULL. */
void cstrace_cursor_close(struct cstrace_cursor *cursor);

struct cstrace_totals {
    uint64_t instructions;
    uint64_t losses;        /* places where trace is missing */
    double undecoded_share; /* of the traced branches, those that could not be followed */
};

/* For what has been read since the last seek, and on the way there. Valid until the next call. */
const struct cstrace_totals *cstrace_totals(struct cstrace_cursor *cursor);

/* ---- Seeking ---- */

#define CSTRACE_NO_TIME UINT64_MAX

/* A selected instruction. It holds for any cursor with the same input, code and selection. */
struct cstrace_position {
    uint64_t instruction; /* its number, from 1 */
    uint64_t since;       /* the time from which they are counted; CSTRACE_NO_TIME for the start */
};

/* Of the next instruction that a cursor's events will give. */
struct cstrace_position cstrace_tell(const struct cstrace_cursor *cursor);

/*
 * The next event is a range that begins at that instruction. Returns 1, 0 if the selection ends
 * before it, or -1. It decodes up to there from the nearest place that the cursor has passed.
 */
int cstrace_seek(struct cstrace_cursor *cursor, struct cstrace_position position,
                 struct cstrace_error *err);

/* The same, for instruction `number` from the start: that line of `cs-decode -F addr`. */
int cstrace_seek_instruction(struct cstrace_cursor *cursor, uint64_t number,
                             struct cstrace_error *err);

/*
 * Goes on with what the listing shows at `time` or later, as the option "time" would: nanoseconds,
 * or ticks if the clock's frequency is not known. A long trace is not read up to there, so calls
 * that began earlier are not `entered`. The selection must have no "time" or "last". Events or
 * calls may follow.
 */
int cstrace_seek_time(struct cstrace_cursor *cursor, uint64_t time, struct cstrace_error *err);

/* ---- Events ---- */

/* Where an address lies: one mapping of a file or of memory, in one process. */
struct cstrace_mapping;

enum cstrace_isa {
    CSTRACE_A64,
    CSTRACE_A32,
    CSTRACE_T32
};

enum cstrace_event_type {
    /* `count` instructions of `isa` ran, from `address` up to `end`. Only the last can branch. */
    CSTRACE_RANGE,
    /* Exception `name`, whose number in the protocol is `value`, returns to `address`. */
    CSTRACE_EXCEPTION,
    CSTRACE_EXCEPTION_RETURN, /* only where the protocol marks one */
    CSTRACE_TIME,             /* a timestamp of `value` ticks; earlier events happened by then */
    CSTRACE_CYCLES,           /* `value` cycles since the last such event */
    /* Trace is missing or not followed, from `address`. `name` and `count` are as in json.md. */
    CSTRACE_GAP,
    /* `value`, `count` bits wide, on `channel` of `master` (for an ITM, its kind of packet). */
    CSTRACE_SOFTWARE,
    CSTRACE_MARK /* `name`, with `value` */
};

enum cstrace_event_flag {
    CSTRACE_HAS_ADDRESS = 1,
    CSTRACE_BRANCH = 2, /* the range ends in a branch */
    CSTRACE_TAKEN = 4,  /* which was taken */
    CSTRACE_LOST = 8    /* at this gap, trace was made but is gone */
};

/* Every event has the last four members. The others are 0 unless its type names them. */
struct cstrace_event {
    uint8_t type;   /* enum cstrace_event_type */
    uint8_t isa;    /* enum cstrace_isa */
    uint16_t flags; /* of enum cstrace_event_flag */
    uint32_t count;
    uint64_t address, end;
    const struct cstrace_mapping *mapping; /* at `address`; NULL if none is known */
    const char *name;
    uint64_t value;
    uint32_t master, channel; /* 0xffff if the STM has not named them yet */
    int32_t tid;              /* these four are as in its batch's context */
    int16_t cpu;
    int8_t exception_level;
    uint8_t trace_id;
};

/* Where something ran. A number that is not known is -1, and a name NULL. */
struct cstrace_context {
    int32_t cpu, trace_id, pid, tid, exception_level;
    const char *comm;
};

/* Events of one source, in one context. */
struct cstrace_batch {
    const struct cstrace_context *context;
    const struct cstrace_event *events;
    size_t count; /* at least 1 */
};

/*
 * Returns 1 with a batch that is valid until the cursor is next used, 0 at the end, or -1. Sources
 * with timestamps are merged in time order; between the others there is no order.
 */
int cstrace_next_events(struct cstrace_cursor *cursor, const struct cstrace_batch **batch,
                        struct cstrace_error *err);

/*
 * The same events, from as many batches as fit in `capacity`, and only those whose type has its bit
 * (1 << type) in `types`. Returns how many it wrote, 0 at the end, or -1.
 */
ptrdiff_t cstrace_read_events(struct cstrace_cursor *cursor, unsigned types,
                              struct cstrace_event *into, size_t capacity,
                              struct cstrace_error *err);

/* An array for each member of a range's event. Those that are NULL are left out. */
struct cstrace_columns {
    uint64_t *address, *end;
    uint16_t *count, *flags;
    const struct cstrace_mapping **mapping;
    int32_t *tid;
    int16_t *cpu;
};

/*
 * The ranges alone, which is several times quicker. Returns as cstrace_read_events. After it, the
 * cursor gives no events until it seeks.
 */
ptrdiff_t cstrace_read_columns(struct cstrace_cursor *cursor, const struct cstrace_columns *into,
                               size_t capacity, struct cstrace_error *err);

/* ---- Calls ---- */

/* A frame of a call stack, once it has ended. The counts are of selected instructions. */
struct cstrace_call {
    const char *function; /* as cs-decode profile names it; valid until the cursor is closed */
    const char *file;     /* the path on the target of its program or library; "" if unknown */
    int32_t pid, tid;     /* -1 if unknown */
    uint32_t depth;       /* the frames known to be beneath it, down to that of "within" */
    uint64_t instructions, own_instructions; /* with its callees, and without */
    bool entered;    /* its first instruction was seen; else it was running already */
    bool returned;   /* else the trace ended, or lost sight of it */
    uint64_t number; /* the N of NAME#N: which call of its function, from 1; 0 if not known */
    uint64_t cycles; /* with its callees: an estimate, or 0 if cycles were not traced */

    /*
     * In the unit of cstrace_seek_time, or CSTRACE_NO_TIME. Only timestamps are measured, so the
     * first two are estimates, and the true duration lies between the other two.
     */
    uint64_t start, duration, at_least, at_most;
};

/*
 * Has the cursor give only the calls of `name`, which is any NAME that cs-decode takes. It comes
 * before the first call is read. If the name fits no call, a problem says why.
 */
int cstrace_choose_calls(struct cstrace_cursor *cursor, const char *name,
                         struct cstrace_error *err);

/*
 * Returns 1 with a call that is valid until the cursor is next used, 0 at the end, or -1. Calls
 * come as they end, so a callee comes before its caller.
 */
int cstrace_next_call(struct cstrace_cursor *cursor, const struct cstrace_call **call,
                      struct cstrace_error *err);

/* ---- Code. The struct that each returns is valid until it is next called. ---- */

struct cstrace_symbol {
    const char *function; /* demangled; NULL if the code has no symbol */
    uint64_t offset;      /* into the function, or if there is none, into the file */
    const char *file;     /* the path on the target of the program or library */
};

/* NULL if `mapping` is NULL, or does not hold `address`. */
const struct cstrace_symbol *
cstrace_symbol(struct cstrace *trace, const struct cstrace_mapping *mapping, uint64_t address);

struct cstrace_line {
    const char *path; /* of the source file, as it was compiled */
    unsigned number;
};

/* From DWARF: in the inlined function, if there is one. NULL if the address has no line. */
const struct cstrace_line *cstrace_line(struct cstrace *trace,
                                        const struct cstrace_mapping *mapping, uint64_t address);

struct cstrace_instruction {
    const uint8_t *bytes;
    unsigned size;
    const char *text; /* such as "b.lt  bubble_sort+0x4"; valid as long as the struct */
};

/*
 * NULL if the code is not at hand. Go through T32 code in order, for the conditions that an IT
 * instruction gives to those after it.
 */
const struct cstrace_instruction *cstrace_disassemble(struct cstrace *trace,
                                                      const struct cstrace_mapping *mapping,
                                                      uint64_t address, enum cstrace_isa isa);

#ifdef __cplusplus
}
#endif

#endif

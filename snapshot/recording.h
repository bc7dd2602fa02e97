/*
 * The one model of a recording, whatever file it came from. Readers and cs-capture fill it in;
 * once decoding starts, only its list of problems changes. The recording owns all that it points
 * to, and what the cst_add functions return stays where it is until cst_recording_free.
 */
#ifndef CST_SNAPSHOT_RECORDING_H
#define CST_SNAPSHOT_RECORDING_H

#include <stdbool.h>
#include <stdint.h>

#include "common/memory.h"
#include "common/table.h"
#include "snapshot/problem.h"

/* A span of time in nanoseconds, on the clock of the side-band records. `until` is exclusive. */
struct cst_span {
    uint64_t from, until;
};
#define CST_FOREVER UINT64_MAX
#define CST_ALWAYS ((struct cst_span){ 0, CST_FOREVER })

/* ---- Code ---- */

/* A function of an image that has no ELF file, at `offset` as its mappings count it. */
struct cst_image_symbol {
    uint64_t offset, size;
    const char *name;
};

/* A file that code comes from: an ELF file, or raw memory. */
struct cst_image {
    size_t index;
    const char *name;     /* its path on the target, a dump's file name, or such as "[vdso]" */
    const char *path;     /* its bytes on this machine; NULL if they are not at hand */
    const char *build_id; /* lower-case hex, or NULL */
    uint64_t checksum;    /* of an ELF file with no build ID, as cst_elf_checksum gives it; or 0 */
    const char *evidence; /* how its address was worked out, in words; NULL if it was given */
    bool withheld;        /* not kept, since it is private to a process outside the command */

    /* For raw memory: an ELF file that describes it, whose addresses are `elf_bias` too low. */
    const char *elf_path;
    uint64_t elf_bias;

    /* For code that came or went, such as a JIT's. If it has any, the symbol list does not apply.
     */
    CST_LIST(struct cst_image_symbol) symbols;
};

/* The exception levels and security states in which a mapping is seen. */
enum {
    CST_IN_EL1_SECURE = 1 << 0, /* EL0 goes with EL1 */
    CST_IN_EL1_NONSECURE = 1 << 1,
    CST_IN_EL2_NONSECURE = 1 << 2,
    CST_IN_EL3 = 1 << 3,
    CST_IN_EL2_SECURE = 1 << 4,
    CST_IN_EL1_REALM = 1 << 5,
    CST_IN_EL2_REALM = 1 << 6,
    CST_IN_ROOT = 1 << 7,
    CST_IN_ANY = 0xff,
};

struct cst_mapping {
    uint64_t start, end; /* `end` is exclusive */
    uint64_t offset;     /* of `start` in the image's file */
    struct cst_image *image;
    struct cst_span life;
    uint8_t seen_in;
    bool unsettled; /* other code than this, its last copy, may have been here during `life` */

    /* For a patched part of a file, which `image` still describes: where its bytes are. */
    struct cst_image *copy;
    uint64_t copy_offset;
};

/* The image that holds a mapping's bytes, and the offset of `start` in it. */
static inline struct cst_image *cst_bytes_image(const struct cst_mapping *mapping)
{
    return mapping->copy ? mapping->copy : mapping->image;
}

static inline uint64_t cst_bytes_offset(const struct cst_mapping *mapping)
{
    return mapping->copy ? mapping->copy_offset : mapping->offset;
}

/*
 * Mappings in the order they were made. Where two overlap, the later replaces the earlier from
 * its life's start on, so a reader need not end the earlier one.
 */
struct cst_space {
    size_t index;
    CST_LIST(struct cst_mapping) mappings;
    struct cst_space *parent; /* made by fork: it began with what `parent` held at `forked_at` */
    uint64_t forked_at;
    uint64_t entry; /* made by exec: its first instruction (the loader's, if any); 0 if unknown */
    struct cst_space *logged; /* the code that its JIT logged, which hides `mappings`; or NULL */
};

/* A symbol at its run-time address, as kallsyms and System.map give it. */
struct cst_listed_symbol {
    uint64_t address;
    const char *name;
    const char *module; /* NULL in the kernel itself */
    char type;          /* nm's letter */
};

/* ---- Threads ---- */

/*
 * One life of a thread ID: exec, a new name, or reuse of the ID starts another. A life lasts
 * until the next one with that ID begins, since a thread runs on for a while after its EXIT record.
 */
struct cst_thread {
    size_t index;
    int32_t pid, tid;
    const char *name;        /* NULL if unknown */
    uint64_t born;           /* 0 if it was there from the start */
    struct cst_space *space; /* NULL for a kernel thread */
    bool by_exec;            /* this life began with exec */
    bool targeted;           /* part of the command or process tree that was captured */
};

/* From `time` on, `cpu` runs thread `tid`; -1 if that is not known. */
struct cst_switch {
    uint64_t time;
    int32_t cpu, tid;
};

/* ---- Trace ---- */

enum cst_framing {
    CST_FRAMING_MEMORY,  /* 16-byte frames from each segment's start */
    CST_FRAMING_NONE,    /* one source's bytes */
    CST_FRAMING_PORT,    /* frames with FSYNC and HSYNC, as a TPIU sends them */
    CST_FRAMING_DSTREAM, /* the same, in 512-byte blocks that end in an 8-byte footer */
};

/* Trace with no hole in it: one drain of a sink, or one perf AUX record. */
struct cst_segment {
    const char *path;
    uint64_t offset, size;
    struct cst_span made; /* when the trace in it was made */
    int32_t tid;          /* the only thread traced in it, or -1 */
    bool continues;       /* its bytes carry straight on from the segment before */
    bool wrapped;         /* trace ahead of it was overwritten */
    bool truncated;       /* trace after it was dropped */
    bool uncollected;     /* that was not for lack of room: Linux left it in a shared sink */
};

/* Records of the Statistical Profiling Extension, with no hole among them. */
struct cst_sample_run {
    struct cst_segment segment;
    int32_t cpu;           /* -1 if unknown */
    bool may_start_inside; /* a record, as a copy of a ring does */
};

struct cst_buffer {
    size_t index;
    const char *name;
    enum cst_framing framing;
    CST_LIST(struct cst_segment) segments; /* oldest first */
};

enum cst_protocol {
    CST_ETMV4,
    CST_ETE,
    CST_ETMV3,
    CST_PTM,
    CST_STM,
    CST_ITM,
    CST_PROTOCOL_COUNT,
};

/* ETE's packets and registers extend those of ETMv4. */
static inline bool cst_speaks_etm4(enum cst_protocol protocol)
{
    return protocol == CST_ETMV4 || protocol == CST_ETE;
}

enum cst_register {
    CST_TRCCONFIGR,
    CST_TRCTRACEIDR,
    CST_TRCIDR0,
    CST_TRCIDR1,
    CST_TRCIDR2,
    CST_TRCIDR8,
    CST_TRCIDR9,
    CST_TRCIDR10,
    CST_TRCIDR11,
    CST_TRCIDR12,
    CST_TRCIDR13,
    CST_TRCAUTHSTATUS,
    CST_TRCDEVARCH,
    CST_ETMCR,
    CST_ETMCCER,
    CST_ETMIDR,
    CST_ETMTRACEIDR,
    CST_STMTCSR,
    CST_ITMTCR,
    CST_REGISTER_COUNT,
};

/* Where a source's trace names the running thread. */
enum cst_tid_carrier {
    CST_TID_NOT_TRACED, /* the segment's tid, or else the recording's switches, must tell */
    CST_TID_IN_CONTEXT_ID,
    CST_TID_IN_VMID,
};

/* One trace unit's stream in one buffer. A unit that feeds two buffers is two sources. */
struct cst_source {
    size_t index;
    const char *name;
    enum cst_protocol protocol;
    uint32_t regs[CST_REGISTER_COUNT];
    bool regs_assumed; /* the ID registers are a guess from a similar core */
    uint8_t trace_id;
    struct cst_buffer *buffer;
    int cpu;                 /* -1 for none, as with an STM */
    const char *core_type;   /* such as "Cortex-A53"; NULL if unknown */
    struct cst_space *dumps; /* the code that its core sees; may be NULL, or shared */
    enum cst_tid_carrier tid_carrier;
};

/* How timestamps in the trace relate to time. */
struct cst_clock {
    uint64_t frequency; /* ticks per second; 0 if unknown */
    bool tied;          /* timestamp `ticks` was side-band time `time`, give or take `slack` ns */
    uint64_t ticks, time, slack;
};

/* An address filter. One on a file's code has the addresses of its last load, in process `pid`. */
struct cst_filter_range {
    uint64_t start, end; /* `end` is exclusive; both are 0 if the code was never loaded */
    int32_t pid;         /* 0 if the addresses are no one process's */
    bool exclude;
};

/* What the trace units were told to leave out. Empty if the input does not say. */
struct cst_trace_filter {
    CST_LIST(struct cst_filter_range) ranges;
    bool no_user, no_kernel;
    bool intermittent; /* trace went on and off by time, or by start and stop addresses */
    bool strobed;      /* by time */
    bool some_cpus;    /* a CPU that was online was not traced */
};

/* A line of provenance for `info`, such as "board", "kernel", "command" or "exit status". */
struct cst_fact {
    const char *name, *value;
};

/* How the captured command ended. */
struct cst_command_end {
    bool exited;
    int32_t status; /* if it exited */
    int32_t signal; /* that ended it, or 0 */
};

/*
 * An address is looked up in `supplied`, the running thread's space, the source's `dumps`, and
 * `kernel`, in that order.
 */
struct cst_recording {
    const char *path;   /* as the user named it */
    const char *format; /* "snapshot", "perf.data", "simpleperf" or "raw" */
    CST_LIST(struct cst_buffer *) buffers;
    CST_LIST(struct cst_source *) sources;
    CST_LIST(struct cst_image *) images;
    CST_LIST(struct cst_space *) spaces;
    CST_LIST(struct cst_thread *) threads;
    CST_LIST(struct cst_switch) switches;       /* in time order */
    CST_LIST(struct cst_listed_symbol) symbols; /* in any order */
    CST_LIST(struct cst_fact) facts;
    CST_LIST(const char *) description_files; /* what was read beside trace and images */
    CST_LIST(const char *) roots; /* where debug files and sources may be; its own folder first */
    CST_LIST(struct cst_problem) problems;
    struct cst_space *supplied; /* code from the command line, for all threads and cores */
    struct cst_space *kernel;   /* code that all threads and cores see: kernel, modules, firmware */
    struct cst_clock clock;
    struct cst_trace_filter filter;
    struct cst_command_end outcome;
    uint64_t losses; /* those that the recorder knew of, and that the trace does not show */
    bool lossless;   /* it was meant to be whole, so a wrap is a loss */
    bool is_sampled; /* it has `spe`, all in one file, in place of buffers and sources */
    CST_LIST(struct cst_sample_run) spe; /* oldest first; its reader has the memory adopted */
    struct cst_table texts;              /* for cst_keep */
    CST_LIST(void *) adopted;
    CST_LIST(int) memory_files; /* descriptors, which are closed with it */
    void *scratch;              /* what holds its files for as long as it lives, or NULL */
    void (*close_scratch)(void *scratch);
};

struct cst_recording *cst_recording_new(const char *path, const char *format);

/* Accepts NULL. */
void cst_recording_free(struct cst_recording *rec);

/* A copy of `text` that lives as long as the recording; equal texts share one. NULL stays NULL. */
const char *cst_keep(struct cst_recording *rec, const char *text);

/* The recording frees `memory` when it is freed itself. */
void cst_adopt(struct cst_recording *rec, void *memory);

/* These copy the text that they are given. */
struct cst_buffer *cst_add_buffer(struct cst_recording *rec, const char *name,
                                  enum cst_framing framing);
struct cst_source *cst_add_source(struct cst_recording *rec, const char *name,
                                  enum cst_protocol protocol, struct cst_buffer *buffer);
struct cst_image *cst_add_image(struct cst_recording *rec, const char *name, const char *path);
struct cst_space *cst_add_space(struct cst_recording *rec);
struct cst_thread *cst_add_thread(struct cst_recording *rec, int32_t pid, int32_t tid,
                                  const char *name);
void cst_add_image_symbol(struct cst_recording *rec, struct cst_image *image, uint64_t offset,
                          uint64_t size, const char *name);
void cst_add_fact(struct cst_recording *rec, const char *name, const char *value);

/* The value of the last fact of that name, or NULL. */
const char *cst_fact(const struct cst_recording *rec, const char *name);

bool cst_has_problem(const struct cst_recording *rec, enum cst_problem_code code);

/* A problem with the same code and message is kept once. */
void cst_add_problem(struct cst_recording *rec, enum cst_problem_code code, const char *format, ...)
    CST_PRINTF(3);

/*
 * Counts a loss that the trace does not show, such as a run on an untraced CPU, and adds it as a
 * problem. Set `lossless` first, since that makes it `lost-trace`.
 */
void cst_add_loss(struct cst_recording *rec, const char *format, ...) CST_PRINTF(2);

/* Both start out unlimited in time; adjust the result, which is valid until the next addition. */
struct cst_segment *cst_add_segment(struct cst_recording *rec, struct cst_buffer *buffer,
                                    const char *path, uint64_t offset, uint64_t size);
struct cst_mapping *cst_add_mapping(struct cst_space *space, struct cst_image *image,
                                    uint64_t start, uint64_t end, uint64_t offset);

uint64_t cst_buffer_size(const struct cst_buffer *buffer);

/* Nanoseconds: side-band time if the clock is tied, else since tick 0. It needs a frequency. */
uint64_t cst_clock_time(const struct cst_clock *clock, uint64_t ticks);

/* What the views show as a time: ticks, where their frequency is not known. */
static inline uint64_t cst_time_or_ticks(const struct cst_clock *clock, uint64_t ticks)
{
    return clock->frequency ? cst_clock_time(clock, ticks) : ticks;
}

/* Such as "ETMv4", and "TRCIDR0". */
const char *cst_protocol_name(enum cst_protocol protocol);
const char *cst_register_name(enum cst_register reg);

#endif

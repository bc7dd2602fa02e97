/* The records of a perf.data that matter to trace, gathered in one walk. */
#ifndef CST_SNAPSHOT_PERF_CONTENTS_H
#define CST_SNAPSHOT_PERF_CONTENTS_H

#include "snapshot/perf/ksymbol.h"
#include "snapshot/perf/metadata.h"
#include "snapshot/sideband.h"

/* An AUXTRACE record: a copy of part of the stream of one CPU, or of one thread. */
struct cst_perf_payload {
    uint64_t start, size; /* in the stream */
    uint64_t offset;      /* in the file */
    int32_t cpu, tid;     /* `cpu` is -1 in per-thread mode */
};

/*
 * A kernel record, with its time made usable: where the file has no times, its order stands in
 * for them.
 */
struct cst_perf_event {
    uint32_t type;
    size_t order;
    struct cst_sideband_record says; /* for the types below, only its time, CPU and thread */
    uint64_t start, size, flags;     /* AUX. For AUX_OUTPUT_HW_ID, `flags` is its word */
    bool leaves_cpu;                 /* SWITCH or EXIT: its thread is traced there no longer */
    bool handed_over;                /* ITRACE_START: the trace unit was running already */
};

struct cst_perf_contents {
    struct cst_perf_file *file;
    struct cst_recording *rec;
    struct cst_perf_metadata metadata;
    const struct cst_perf_attr *attr; /* the cs_etm or SPE event; NULL if the file lacks it */
    CST_LIST(struct cst_perf_payload) payloads;
    CST_LIST(struct cst_perf_event) events;      /* in time order */
    CST_LIST(struct cst_timed_ksymbol) ksymbols; /* in file order */
    struct cst_table build_ids;                  /* kept name -> kept hex */
    struct cst_clock clock;                      /* from TIME_CONV */
    bool timed;                                  /* the times are real */
    size_t malformed;                            /* records that were left out */
    uint64_t first_malformed;
};

/* Texts are kept in `rec`. Release the contents even after a failure. */
int cst_perf_gather(struct cst_perf_contents *contents, struct cst_perf_file *file,
                    struct cst_recording *rec, struct cst_error *err);
void cst_perf_release(struct cst_perf_contents *contents);

/* Completes the recording that was given to cst_perf_gather. */
void cst_perf_fill_recording(struct cst_perf_contents *contents);

/* Parts of that: trace into buffers and sources, provenance into facts, KSYMBOLs into code. */
void cst_perf_add_trace(const struct cst_perf_contents *contents);
void cst_perf_add_samples(const struct cst_perf_contents *contents); /* for SPE, in its place */
void cst_perf_add_facts(const struct cst_perf_contents *contents);
void cst_perf_add_generated_code(const struct cst_perf_contents *contents);

/* Whether tracing was tied to threads, and so stopped whenever one left its CPU. */
static inline bool cst_perf_follows_threads(const struct cst_perf_contents *contents)
{
    return contents->payloads.count && contents->payloads.at[0].tid > 0;
}

#endif

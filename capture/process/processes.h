/* The code of all processes: it follows their records and stops, and looks at their memory. */
#ifndef CST_CAPTURE_PROCESS_PROCESSES_H
#define CST_CAPTURE_PROCESS_PROCESSES_H

#include "capture/process/regions.h"

struct cst_process {
    struct cst_memory memory;
    bool in_workload;  /* it is the command or the --pid, or descends from it */
    bool followed;     /* under ptrace */
    uint64_t cpu_time; /* what it had used before the capture; 0 if it is taken to have run */

    unsigned calls_to_watch; /* edges of system calls at which it should stop, from its next stop */
    bool has_mapped;         /* any code, since its fork */
    bool has_stopped;        /* under ptrace, since its last periodic look */
    bool has_news, has_moved, is_dynamic, is_32_bit;
    uint64_t next_look, cpu_time_at_look;

    int32_t parent;          /* 0 if its fork was not seen */
    unsigned plain_children; /* that were followed to their exit, and had mapped no code */
    bool has_busy_child;     /* one that has mapped or changed code, if only by exec */
    bool has_let_go;         /* some of its children are not followed */

    /* The system call at whose entry it was last looked at. */
    int32_t caller; /* 0 once that has returned */
    struct cst_sideband_record
        call; /* when that look began and ended, and any code that it unmaps */
};

struct cst_processes {
    struct cst_found_code findings;
    struct cst_recording *texts; /* only keeps names */
    struct cst_table by_pid;
    bool calls_reported;      /* by tracepoints */
    struct cst_table mremaps; /* the reports of those that have yet to return, by tid */
    struct cst_table vdsos;   /* by name, size and word length */
    CST_LIST(struct cst_process *) changed; /* in this batch of records */
    CST_LIST(struct cst_process *) dynamic; /* they have code that is in no file */
};

/* NULL if it is not known. */
struct cst_process *cst_process_find(const struct cst_processes *processes, int32_t pid);

/* With no code. It replaces any earlier process that had the ID. */
struct cst_process *cst_process_new(struct cst_processes *processes, int32_t pid, uint64_t born);

/*
 * Takes in a record of a mapping, fork or exec, whose name is from cst_keep. Returns the file that
 * it maps as code, or NULL. Call cst_processes_settle after each batch.
 */
struct cst_saved_code *cst_processes_take(struct cst_processes *processes,
                                          const struct cst_sideband_record *record);

/* Copies new code. Process `held`, if any, has been stopped since its last record. */
void cst_processes_settle(struct cst_processes *processes, int32_t held);

/* Forgets its mappings, and takes those that /proc shows to be there from `time` on. */
void cst_process_list(struct cst_processes *processes, struct cst_process *process, uint64_t time);

/* Its code, or that of CST_ANY_PROCESS, may have been written since `time`. */
void cst_process_note_write(struct cst_processes *processes, int32_t pid, uint64_t time);

/* Before the records of a batch: those of one CPU are missing for a while after `since`. */
void cst_processes_note_hole(struct cst_processes *processes, uint64_t since);

/* It may have code where none is known, after an mremap or a madvise. */
void cst_process_note_move(struct cst_processes *processes, struct cst_process *process);

/* Whether tracepoints tell of its calls of mremap. */
bool cst_process_reports_moves(const struct cst_processes *processes,
                               const struct cst_process *process);

/* It may have mapped anything since it began. */
void cst_process_doubt(struct cst_process *process);

/* Compares what is known with its mappings and its memory. */
void cst_process_look(struct cst_processes *processes, struct cst_process *process,
                      enum cst_look which);

/* Looks again at code that is in no file, as far as that is due. */
void cst_processes_look_again(struct cst_processes *processes);

/* It is stopped, and will run no more. */
void cst_process_finish(struct cst_processes *processes, struct cst_process *process);

/* UINT64_MAX if it is gone. */
uint64_t cst_cpu_time_of(int32_t pid);

void cst_processes_free(struct cst_processes *processes);

#endif

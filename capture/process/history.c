#include "capture/process/history.h"

#include <unistd.h>

#include "capture/clock/clock.h"

enum {
    MOST_SWITCHES = 4 << 20
};

static void append(struct cst_process_history *history, struct cst_sideband_record record)
{
    struct cst_found_code *findings = &history->processes.findings;

    record.order = findings->happenings.count;
    CST_APPEND(findings->happenings,
               (struct cst_happening){ .record = record, .concluded_at = cst_now() });
}

static void add_switch(struct cst_process_history *history,
                       const struct cst_sideband_record *record)
{
    bool first = !cst_table_get(&history->running, (uint32_t)record->cpu, 0);
    int32_t *running =
        cst_table_obtain(&history->running, (uint32_t)record->cpu, 0, sizeof *running);

    if (!first && *running == record->tid)
        return;
    if (history->keeps_the_end && history->switches.count == MOST_SWITCHES) {
        history->switches.count = MOST_SWITCHES / 2;
        memcpy(history->switches.at, history->switches.at + history->switches.count,
               history->switches.count * sizeof *history->switches.at);
    }
    CST_APPEND(history->switches, (struct cst_switch){ record->time, record->cpu, record->tid });
    *running = record->tid;
}

/* Keeps the watch on writes to /proc/PID/mem in step with a thread's life. */
static void watch_memory(struct cst_process_history *history, const struct cst_process *process,
                         const struct cst_sideband_record *record)
{
    struct cst_memory_writes *writes = cst_monitor_writes(history->monitor);
    bool is_listed = record->kind == CST_SIDEBAND_NAME && !record->time;
    bool leads = record->pid == record->tid;

    if (record->kind == CST_SIDEBAND_EXIT)
        cst_memory_writes_unwatch(writes, record->tid);
    if (!history->with_code || !process || !process->memory.copyable)
        return;
    if (record->kind == CST_SIDEBAND_FORK || (is_listed && process->memory.regions.count))
        cst_memory_writes_watch(writes, record->pid, record->tid);
    if (record->kind == CST_SIDEBAND_EXEC || (is_listed && leads && process->memory.regions.count))
        cst_memory_writes_watch_mount(writes, record->pid);
    if (record->kind == CST_SIDEBAND_FORK && leads &&
        cst_memory_writes_since(writes, record->pid, record->time))
        cst_process_note_write(&history->processes, record->pid, record->time);
}

struct cst_saved_code *cst_history_add(struct cst_process_history *history,
                                       const struct cst_sideband_record *record)
{
    struct cst_processes *processes = &history->processes;
    struct cst_sideband_record kept = *record;
    bool maps = record->kind == CST_SIDEBAND_MAP || record->is_data;

    if (record->kind == CST_SIDEBAND_SWITCH) {
        add_switch(history, record);
        return NULL;
    }
    /* From inside a PID namespace, all processes outside it are number 0. */
    if (!record->pid || (maps && !history->with_code))
        return NULL;
    kept.name = cst_keep(processes->texts, record->is_data && !record->inode ? "" : record->name);
    if (!maps)
        append(history, kept);
    cst_jit_files_note(&history->jit_files, &kept);

    bool forks = record->kind == CST_SIDEBAND_FORK && record->pid == record->tid;
    struct cst_saved_code *file = cst_processes_take(processes, &kept);
    struct cst_process *process = cst_process_find(processes, record->pid);

    if (forks) {
        process->in_workload |= record->pid == history->command;
        process->memory.copyable |= history->keeps_all || process->in_workload;
    }
    watch_memory(history, process, record);
    return file;
}

static int32_t number_in(const char *name)
{
    return (int32_t)strtol(name, NULL, 10);
}

static void list_threads(struct cst_process_history *history, int32_t pid, uint64_t time)
{
    struct cst_names tids = cst_sysfs_list("", "/proc/%d/task", pid);

    CST_EACH (tid, tids.list) {
        struct cst_value name = cst_sysfs_text("", "/proc/%d/task/%s/comm", pid, *tid);

        cst_history_add(history, &(struct cst_sideband_record){
                                     CST_SIDEBAND_NAME, time, .pid = pid, .tid = number_in(*tid),
                                     .name = name.present ? name.text : NULL });
    }
    cst_names_free(&tids);
}

static void list_process(struct cst_process_history *history, int32_t pid, bool in_workload)
{
    struct cst_process *process = cst_process_new(&history->processes, pid, 0);

    process->in_workload = in_workload;
    process->memory.copyable = in_workload || history->keeps_all;
    process->cpu_time = in_workload ? 0 : cst_cpu_time_of(pid);
    if (history->with_code)
        cst_process_list(&history->processes, process, 0);
    list_threads(history, pid, 0);
}

void cst_history_begin(struct cst_process_history *history, const struct cst_workload *workload)
{
    struct cst_names pids = cst_sysfs_list("", "/proc");

    history->processes.texts = cst_recording_new("", "");
    history->processes.calls_reported = cst_monitor_reports_calls(history->monitor);
    append(history, (struct cst_sideband_record){ CST_SIDEBAND_NAME, .name = "swapper" });
    /* First, so that our vDSO serves for processes that are gone before theirs can be read. */
    list_process(history, getpid(), false);
    CST_EACH (pid, workload->tree)
        list_process(history, *pid, true);
    CST_EACH (name, pids.list)
        if (number_in(*name) > 0 && !cst_process_find(&history->processes, number_in(*name)))
            list_process(history, number_in(*name), false);
    cst_names_free(&pids);
}

/* Under ptrace it cannot have got past its first stop, and is as its parent is. */
struct cst_process *cst_history_adopt(struct cst_process_history *history, int32_t pid,
                                      uint64_t since)
{
    int32_t parent_pid = (int32_t)cst_sysfs_field(0, "PPid", 10, "", "/proc/%d/status", pid);
    const struct cst_process *parent = cst_process_find(&history->processes, parent_pid);
    bool is_held = parent && parent->followed && !parent->has_let_go;
    uint64_t born = is_held ? cst_now() : CST_MAX(since, parent ? parent->memory.born : 0);

    cst_history_add(history, &(struct cst_sideband_record){ CST_SIDEBAND_FORK, born, .pid = pid,
                                                            .tid = pid, .parent_pid = parent_pid,
                                                            .parent_tid = parent_pid });

    struct cst_process *process = cst_process_find(&history->processes, pid);

    if (!is_held) {
        history->missed_a_process |= process->memory.copyable && process->memory.regions.count;
        cst_process_doubt(process);
    }
    return process;
}

static void catch_up(struct cst_process_history *history, const struct cst_names *pids,
                     uint64_t since, bool afresh)
{
    CST_EACH (name, pids->list) {
        int32_t pid = number_in(*name);
        struct cst_process *process = cst_process_find(&history->processes, pid);

        if (pid <= 0)
            continue;
        if (!process)
            process = cst_history_adopt(history, pid, since);
        list_threads(history, pid, cst_now());
        if (history->with_code && afresh)
            cst_process_list(&history->processes, process, cst_now());
        else if (history->with_code)
            cst_process_look(&history->processes, process, CST_LOOK_ALL);
    }
}

void cst_history_recover(struct cst_process_history *history, uint64_t since)
{
    if (history->trace_ended && since >= history->trace_ended)
        return;

    struct cst_names pids = cst_sysfs_list("", "/proc");

    append(history, (struct cst_sideband_record){ CST_SIDEBAND_LOST, since, cst_now(), .pid = -1 });
    catch_up(history, &pids, since, true);
    cst_names_free(&pids);
}

void cst_history_compare(struct cst_process_history *history, const struct cst_names *pids,
                         uint64_t since)
{
    catch_up(history, pids, since, false);
}

static bool has_slept_throughout(const struct cst_process *process)
{
    return process->cpu_time && cst_cpu_time_of(process->memory.pid) == process->cpu_time;
}

void cst_history_look(struct cst_process_history *history)
{
    CST_EACH (entry, history->processes.by_pid) {
        struct cst_process *process = entry->value;

        if (!process || has_slept_throughout(process))
            continue;
        process->cpu_time = 0;
        if (process->memory.regions.count)
            cst_process_look(&history->processes, process, CST_LOOK_ALL);
    }
}

static int compare_switches(const void *a, const void *b)
{
    return CST_COMPARE(((const struct cst_switch *)a)->time, ((const struct cst_switch *)b)->time);
}

static void add_happenings(struct cst_process_history *history, struct cst_sideband *sideband,
                           struct cst_recording *rec, const char *dir)
{
    struct cst_found_code *findings = &history->processes.findings;

    CST_EACH (code, findings->codes.all)
        (*code)->image = NULL;

    /* A copy, since the capture may go on, and cst_retract needs them in the order of their making.
     */
    CST_LIST(struct cst_happening) by_time = { 0 };

    CST_EACH (happening, findings->happenings)
        if (happening->record.kind != CST_SIDEBAND_OTHER)
            CST_APPEND(by_time, *happening);
    CST_SORT(by_time, cst_compare_records);
    CST_EACH (happening, by_time) {
        struct cst_sideband_record record = happening->record;
        const struct cst_process *process = cst_process_find(&history->processes, record.pid);

        if (process && process->cpu_time)
            continue;
        if (happening->code) {
            cst_code_open(happening->code, &record);
            record.image = cst_code_image(&findings->codes, happening->code, rec, dir);
        }
        if (happening->copy)
            record.copy = cst_code_image(&findings->codes, happening->copy, rec, dir);
        record.cpu = -1; /* the switches are kept apart, as there can be millions */
        cst_sideband_add(sideband, &record);
    }
    free(by_time.at);
}

void cst_history_build(struct cst_process_history *history, const struct cst_workload *workload,
                       struct cst_recording *rec, const char *dir)
{
    struct cst_sideband *sideband = cst_sideband_open(rec);

    if (workload->is_child)
        cst_sideband_target(sideband, workload->pid, true);
    CST_EACH (pid, workload->tree)
        cst_sideband_target(sideband, *pid, false);
    add_happenings(history, sideband, rec, dir);
    cst_sideband_close(sideband);
    cst_jit_files_collect(&history->jit_files, &history->processes.findings.codes,
                          history->keeps_all, rec, dir);
    CST_SORT(history->switches, compare_switches);
    CST_EACH (change, history->switches)
        CST_APPEND(rec->switches, *change);
    if (history->missed_a_process)
        cst_add_loss(rec, "a process began on a CPU that had only just come online, or while "
                          "records were lost, so its first code is not known");
    if (history->processes.findings.out_of_room)
        cst_add_loss(rec,
                     "processes made more than %s of code, and the rest was not copied; "
                     "capture for a shorter time",
                     cst_show_size(history->processes.findings.copied).text);
}

void cst_history_free(struct cst_process_history *history)
{
    cst_processes_free(&history->processes);
    cst_jit_files_free(&history->jit_files);
    cst_table_free_all(&history->running);
    free(history->switches.at);
}

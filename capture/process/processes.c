#include "capture/process/processes.h"

#include <fcntl.h>
#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/hardware/sysfs.h"
#include "capture/process/memory_writes.h"
#include "capture/process/proc_maps.h"

enum {
    /* After a process maps code that it can rewrite, it stops at this many system calls' edges. */
    CALLS_WATCHED = 2000,
    /* The same for code that only an unreported mremap can change. */
    CALLS_WATCHED_FOR_MOVES = 200,
    LARGEST_RAW_FILE_COPIED = 16 << 20,
};

/* Reading a page takes a few microseconds, so looking again takes a small share of one CPU. */
#define REST_PER_PAGE (200 * CST_MICROSECOND)

struct cst_process *cst_process_find(const struct cst_processes *processes, int32_t pid)
{
    return cst_table_get(&processes->by_pid, (uint32_t)pid, 0);
}

struct cst_process *cst_process_new(struct cst_processes *processes, int32_t pid, uint64_t born)
{
    struct cst_process *process =
        cst_table_obtain(&processes->by_pid, (uint32_t)pid, 0, sizeof *process);

    cst_regions_free(&process->memory);
    *process = (struct cst_process){ { &processes->findings, pid, pid, .born = born },
                                     .has_news = process->has_news,
                                     .is_dynamic = process->is_dynamic };
    return process;
}

uint64_t cst_cpu_time_of(int32_t pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) == 0 ? cst_time_on(clock) : UINT64_MAX;
}

static bool names_a_file(const char *name)
{
    return name[0] == '/' && name[1] != '/' && strncmp(name, "/dev/zero", 9) != 0 &&
           strncmp(name, "/SYSV", 5) != 0;
}

static bool names_kernel_page(const char *name)
{
    return !strcmp(name, "[vdso]") || !strcmp(name, "[vectors]") || !strcmp(name, "[sigpage]");
}

/* Every process of one word length has the same. */
static struct cst_saved_code *vdso_for(struct cst_processes *processes,
                                       const struct cst_sideband_record *map)
{
    uint64_t size = map->end - map->start, shape = 2 * size + (map->start > UINT32_MAX);
    struct cst_saved_code *code = cst_table_get(&processes->vdsos, (uintptr_t)map->name, shape);

    if (!code) {
        code = cst_code_new(&processes->findings.codes, map->name);
        code->tried = true;
        cst_table_put(&processes->vdsos, (uintptr_t)map->name, shape, code);
    }
    if (!code->bytes.count) {
        char *path = cst_format("/proc/%d/mem", map->tid);
        int fd = open(path, O_RDONLY | O_CLOEXEC);

        CST_RESERVE(code->bytes, (size_t)size);
        if (pread(fd, code->bytes.at, (size_t)size, (off_t)map->start) == (ssize_t)size)
            code->bytes.count = (size_t)size;
        cst_close_once(&fd);
        free(path);
    }
    return code;
}

/* A JIT's buffer can be a file that it writes, or maps a second time. */
static bool is_buffer(const struct cst_codes *codes, const struct cst_saved_code *file,
                      bool followed)
{
    if (file->fd < 0)
        return false;
    if (cst_code_has_alias(codes, file))
        return true;

    bool small = file->status.st_size <= LARGEST_RAW_FILE_COPIED;

    return (!file->status.st_nlink || file->fresh || (followed && small)) && !cst_code_is_elf(file);
}

bool cst_process_reports_moves(const struct cst_processes *processes,
                               const struct cst_process *process)
{
    return processes->calls_reported && !process->is_32_bit;
}

/* It has generated code at `map`, and an mremap would go unseen. */
static void expect_moves(struct cst_memory *memory, const struct cst_sideband_record *map)
{
    if (!memory->may_cover_files)
        memory->listed_at = map->time;
    memory->may_cover_files = true;
    if (!memory->may_move && cst_regions_have_generated(memory, map))
        cst_regions_expect_moves(memory, map->time);
}

/* A file that is only listed is opened if its process turns out to have run. */
static struct cst_region region_for(struct cst_processes *processes, struct cst_process *process,
                                    struct cst_sideband_record map, bool listed)
{
    struct cst_codes *codes = &processes->findings.codes;
    struct cst_saved_code *file = NULL;

    if (!map.inode)
        map.offset = 0;
    if (!*map.name || !strcmp(map.name, "//anon"))
        map.name = cst_keep(processes->texts, "[anon]");
    if (names_kernel_page(map.name)) {
        file = vdso_for(processes, &map);
        process->is_32_bit = map.start <= UINT32_MAX;
    } else if (names_a_file(map.name)) {
        file = cst_code_for_file(codes, &map);
        file->wanted |= process->memory.copyable;
        if (!listed || process->in_workload || map.shared || !strncmp(map.name, "/memfd:", 7))
            cst_code_open(file, &map);
        if (is_buffer(codes, file, process->followed))
            file = NULL;
    }
    if (!file && process->memory.copyable && strcmp(map.name, "[stack]") != 0 &&
        !cst_process_reports_moves(processes, process))
        expect_moves(&process->memory, &map);
    return cst_region_of(&process->memory, &map, file);
}

static void note_news(struct cst_processes *processes, struct cst_process *process)
{
    if (!process->has_news)
        CST_APPEND(processes->changed, process);
    process->has_news = true;
}

static uint64_t unchanged_since(const struct cst_process *process, int32_t tid)
{
    return process->caller == tid ? process->call.time : CST_FOREVER;
}

static void unmap_all(struct cst_process *process, uint64_t time, uint64_t unchanged)
{
    cst_regions_unmap(&process->memory,
                      &(struct cst_sideband_record){ .time = time, .end = UINT64_MAX }, unchanged);
    cst_regions_free(&process->memory);
    process->memory.written_at = 0;
    process->memory.may_cover_files = process->memory.may_move = false;
}

static void watch_calls(struct cst_process *process, unsigned count)
{
    process->calls_to_watch = CST_MAX(process->calls_to_watch, count);
}

static void mark_busy(const struct cst_processes *processes, struct cst_process *process)
{
    struct cst_process *parent =
        process->has_mapped ? NULL : cst_process_find(processes, process->parent);

    process->has_mapped = true;
    if (parent)
        parent->has_busy_child = true;
}

static struct cst_saved_code *take_map(struct cst_processes *processes, struct cst_process *process,
                                       const struct cst_sideband_record *map)
{
    struct cst_region region = region_for(processes, process, *map, false);

    process->memory.tid = map->tid;
    mark_busy(processes, process);
    cst_regions_map(&process->memory, &region, unchanged_since(process, map->tid));
    if (region.changing)
        watch_calls(process, map->writable || map->inode ? CALLS_WATCHED : CALLS_WATCHED_FOR_MOVES);
    note_news(processes, process);
    return region.file;
}

static void take_fork(struct cst_processes *processes, const struct cst_sideband_record *record)
{
    const struct cst_process *parent = cst_process_find(processes, record->parent_pid);
    struct cst_process *child = cst_process_find(processes, record->pid);

    if (child)
        unmap_all(child, record->time, CST_FOREVER);
    child = cst_process_new(processes, record->pid, record->time);
    if (!parent)
        return;
    child->in_workload = parent->in_workload;
    child->parent = record->parent_pid;
    child->is_32_bit = parent->is_32_bit;
    child->memory.copyable = parent->memory.copyable;
    cst_regions_inherit(&child->memory, &parent->memory);
    if (cst_regions_cost(&child->memory, CST_LOOK_CHANGING))
        watch_calls(child, CALLS_WATCHED);
    note_news(processes, child);
}

struct cst_saved_code *cst_processes_take(struct cst_processes *processes,
                                          const struct cst_sideband_record *record)
{
    struct cst_process *process = cst_process_find(processes, record->pid);

    cst_codes_note_alias(&processes->findings.codes, record);
    if (record->kind == CST_SIDEBAND_FORK && record->pid == record->tid) {
        take_fork(processes, record);
    } else if (!process) {
        return NULL;
    } else if (record->kind == CST_SIDEBAND_MAP) {
        return take_map(processes, process, record);
    } else if (record->is_data) {
        cst_regions_unmap(&process->memory, record, unchanged_since(process, record->tid));
    } else if (record->kind == CST_SIDEBAND_EXEC) {
        bool written = process->memory.written_at; /* before the exec, or after it */

        unmap_all(process, record->time, unchanged_since(process, record->tid));
        process->memory.written_at = written ? record->time : 0;
        process->memory.born = record->time;
        process->memory.tid = record->pid;
        process->calls_to_watch = process->plain_children = 0;
        process->is_32_bit = process->has_busy_child = false;
        process->caller = 0;
    }
    return NULL;
}

static void discover(struct cst_processes *processes, struct cst_process *process,
                     const struct cst_maps *maps, uint64_t time)
{
    if (maps->entries.count)
        process->is_32_bit = maps->entries.at[maps->entries.count - 1].start <= UINT32_MAX;
    CST_EACH (entry, maps->entries) {
        struct cst_sideband_record map = { CST_SIDEBAND_MAP,           time,
                                           .pid = process->memory.pid, .tid = process->memory.tid,
                                           .start = entry->start,      .end = entry->end,
                                           .offset = entry->offset,    .device = entry->device,
                                           .inode = entry->inode,      .writable = entry->writable,
                                           .shared = entry->shared };

        if (!time)
            cst_codes_note_alias(&processes->findings.codes, &map);
        if (!entry->executable || cst_regions_cover(&process->memory, map.start, map.end))
            continue;
        map.name = cst_keep(processes->texts, entry->name);

        struct cst_region region = region_for(processes, process, map, true);

        region.dirty |= region.file && map.inode;
        cst_regions_discover(&process->memory, &region);
    }
}

static void note_if_dynamic(struct cst_processes *processes, struct cst_process *process)
{
    if (process->is_dynamic || !process->memory.copyable ||
        !cst_regions_cost(&process->memory, CST_LOOK_DYNAMIC))
        return;
    process->is_dynamic = true;
    CST_APPEND(processes->dynamic, process);
}

void cst_process_look(struct cst_processes *processes, struct cst_process *process,
                      enum cst_look which)
{
    struct cst_memory *memory = &process->memory;
    uint64_t before = cst_now();
    struct cst_maps maps;

    cst_memory_read_maps(memory, &maps);
    cst_regions_prune(memory, &maps, before);
    if (which == CST_LOOK_ALL)
        discover(processes, process, &maps, before);
    cst_regions_look(memory, which);
    cst_maps_free(&maps);
    note_if_dynamic(processes, process);
}

void cst_process_list(struct cst_processes *processes, struct cst_process *process, uint64_t time)
{
    struct cst_maps maps;

    cst_regions_free(&process->memory);
    cst_memory_read_maps(&process->memory, &maps);
    discover(processes, process, &maps, time);
    cst_maps_free(&maps);
    if (process->memory.copyable || process->memory.pid == getpid())
        cst_regions_look(&process->memory, CST_LOOK_NEW);
    note_if_dynamic(processes, process);
}

static void note_write(struct cst_processes *processes, struct cst_process *process, uint64_t time)
{
    cst_regions_note_write(&process->memory, time);
    note_news(processes, process);
}

void cst_process_note_write(struct cst_processes *processes, int32_t pid, uint64_t time)
{
    struct cst_process *process = cst_process_find(processes, pid);

    if (process) {
        note_write(processes, process, time);
        mark_busy(processes, process);
        watch_calls(process, CALLS_WATCHED);
    }
    if (pid != CST_ANY_PROCESS)
        return;
    CST_EACH (entry, processes->by_pid) {
        process = entry->value;
        if (process && process->memory.copyable && process->memory.regions.count)
            note_write(processes, process, time);
    }
}

void cst_processes_note_hole(struct cst_processes *processes, uint64_t since)
{
    CST_EACH (entry, processes->by_pid) {
        struct cst_process *process = entry->value;

        /* One that is followed stops when it maps code, but not when it moves some. */
        if (process && process->memory.regions.count && (!process->followed || process->is_dynamic))
            note_write(processes, process, since);
    }
}

void cst_process_note_move(struct cst_processes *processes, struct cst_process *process)
{
    process->has_moved = true;
    mark_busy(processes, process);
    note_news(processes, process);
}

void cst_process_doubt(struct cst_process *process)
{
    process->memory.written_at = process->memory.born;
    cst_regions_unmap(&process->memory,
                      &(struct cst_sideband_record){ .time = cst_now(), .end = UINT64_MAX },
                      CST_FOREVER);
    process->memory.written_at = 0;
}

void cst_processes_settle(struct cst_processes *processes, int32_t held)
{
    CST_EACH (at, processes->changed) {
        struct cst_process *process = *at;

        process->has_news = false;
        if (process->memory.written_at || process->has_moved)
            cst_process_look(processes, process, CST_LOOK_ALL);
        else if (process->memory.pid == held)
            cst_regions_look(&process->memory, CST_LOOK_NEW);
        else if (process->memory.copyable && cst_regions_cost(&process->memory, CST_LOOK_NEW))
            cst_process_look(processes, process, CST_LOOK_NEW);
        process->has_moved = false;
        note_if_dynamic(processes, process);
    }
    processes->changed.count = 0;
}

void cst_processes_look_again(struct cst_processes *processes)
{
    size_t kept = 0;

    CST_EACH (at, processes->dynamic) {
        struct cst_process *process = *at;
        uint64_t cpu_time = cst_cpu_time_of(process->memory.pid);

        if (cpu_time != process->cpu_time_at_look && cst_now() >= process->next_look) {
            /* One that is busy with its mappings may be ahead of its records, which tell more. */
            if (process->has_stopped)
                cst_regions_look(&process->memory, CST_LOOK_CHANGING);
            else
                cst_process_look(processes, process, CST_LOOK_DYNAMIC);
            process->has_stopped = false;

            uint64_t cost = cst_regions_cost(&process->memory, CST_LOOK_DYNAMIC);

            process->is_dynamic = cost > 0;
            process->cpu_time_at_look = process->is_dynamic ? cpu_time : 0;
            process->next_look = cst_now() + cost * REST_PER_PAGE;
        }
        if (process->is_dynamic)
            processes->dynamic.at[kept++] = process;
    }
    processes->dynamic.count = kept;
}

void cst_process_finish(struct cst_processes *processes, struct cst_process *process)
{
    struct cst_process *parent = cst_process_find(processes, process->parent);
    bool may_have_moved = process->has_mapped && !cst_process_reports_moves(processes, process);
    uint64_t stopped = cst_now();

    if (parent && !process->has_mapped)
        parent->plain_children++;
    /* Reading its mappings doubles the cost. */
    if (may_have_moved || process->is_dynamic || !process->memory.born)
        cst_process_look(processes, process, CST_LOOK_ALL);
    else
        cst_regions_look(&process->memory, CST_LOOK_ALL);
    process->memory.may_cover_files = false;
    unmap_all(process, cst_now(), stopped);
}

void cst_processes_free(struct cst_processes *processes)
{
    CST_EACH (entry, processes->by_pid)
        if (entry->value)
            cst_regions_free(&((struct cst_process *)entry->value)->memory);
    cst_table_free_all(&processes->by_pid);
    cst_table_free_all(&processes->mremaps);
    cst_table_free(&processes->vdsos);
    cst_codes_free(&processes->findings.codes);
    free(processes->findings.happenings.at);
    free(processes->changed.at);
    free(processes->dynamic.at);
    cst_recording_free(processes->texts);
}

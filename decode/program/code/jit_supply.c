#include "decode/program/code/jit_supply.h"

#include <sys/stat.h>

#include "snapshot/jit_code.h"
#include "snapshot/perf/perf.h"

static int32_t pid_of_log(const char *path)
{
    return CST_MAX(cst_perf_map_pid(path), cst_jitdump_pid(path));
}

bool cst_is_jit_log(const char *path)
{
    return pid_of_log(path) >= 0;
}

static void put_in_recording_time(const struct cst_recording *rec, struct cst_jit_log *log)
{
    if (log->clock == CST_JIT_MONOTONIC && cst_fact(rec, CST_PERF_MONOTONIC_FACT))
        log->clock = CST_JIT_RECORDING;
    /* Only in a perf.data is a tied clock sure to be the system counter. */
    if (log->clock == CST_JIT_COUNTER && rec->clock.tied && !strcmp(rec->format, "perf.data")) {
        CST_EACH (function, log->functions)
            function->time = cst_clock_time(&rec->clock, function->time);
        log->clock = CST_JIT_RECORDING;
    }
}

static void name_dumps_in(struct cst_recording *rec, const struct cst_space *space,
                          struct cst_jit_log *log)
{
    for (size_t i = 0; space && i < space->mappings.count; i++) {
        const struct cst_mapping *mapping = &space->mappings.at[i];
        struct cst_elf *elf = cst_elf_try(mapping->image->path);

        if (!elf && mapping->image->path && !mapping->image->symbols.count)
            cst_name_jit_dump(rec, mapping, log);
        cst_elf_close(elf);
    }
}

/* `space` is NULL if only dumps of memory can take the names. */
static int use_log(struct cst_recording *rec, struct cst_space *space, const char *path,
                   struct cst_error *err)
{
    bool is_dump = cst_jitdump_pid(path) >= 0;
    struct cst_jit_log log = { 0 };
    int result = (is_dump ? cst_jitdump_read : cst_perf_map_read)(rec, path, path, &log, err);

    CST_APPEND(rec->description_files, cst_keep(rec, path));
    put_in_recording_time(rec, &log);
    /* What a damaged dump lacks may have replaced what it has. */
    if (space)
        cst_add_jit_code(rec, space, &log,
                         is_dump && result == 0 ? cst_add_image(rec, basename(path), path) : NULL);
    name_dumps_in(rec, rec->supplied, &log);
    CST_EACH (source, rec->sources)
        name_dumps_in(rec, (*source)->dumps, &log);
    free(log.functions.at);
    return result;
}

/* Takes `path` over. One that came with a stranger's file must not lead elsewhere. */
static void consider(char **found, char *path)
{
    struct stat status;

    if (!*found && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        *found = path;
    else
        free(path);
}

/* The caller frees the result, which may be NULL. */
static char *look_for(const struct cst_lookup *lookup, const char *target_path)
{
    const char *input = lookup->rec->path, *name = basename(target_path);
    char *found = NULL;

    CST_EACH (tree, lookup->trees) {
        if (!strstr(target_path, "../"))
            consider(&found, cst_format("%s/%s", *tree, target_path + (*target_path == '/')));
        consider(&found, cst_format("%s/%s", *tree, name));
    }
    if (strcmp(lookup->rec->format, "snapshot") != 0)
        consider(&found, cst_format("%.*s%s", (int)(basename(input) - input), input, name));
    return found;
}

static void find_log(const struct cst_lookup *lookup, const struct cst_jit_process *process)
{
    char *map = cst_format("/tmp/perf-%d.map", process->thread->pid);
    char *dump = cst_format("/tmp/jit-%d.dump", process->thread->pid);
    char *path = look_for(lookup, process->jitdump ? process->jitdump : dump);
    struct cst_error err;

    path = path ? path : look_for(lookup, map);
    if (path && use_log(lookup->rec, process->thread->space, path, &err) < 0)
        cst_add_problem(lookup->rec, CST_PROBLEM_BAD_METADATA, "%s", err.message);
    free(path);
    free(dump);
    free(map);
}

/* In a container, a process knows itself by another PID than the recording's. */
static const struct cst_jit_process *owner_of(const struct cst_jit_processes *processes,
                                              const char *path)
{
    int32_t pid = pid_of_log(path);

    CST_EACH (process, processes->list)
        if (process->thread->pid == pid)
            return process;
    CST_EACH (process, processes->list)
        if (process->jitdump && cst_jitdump_pid(process->jitdump) == pid)
            return process;
    return processes->list.count == 1 ? processes->list.at : NULL;
}

int cst_supply_jit_code(const struct cst_lookup *lookup, const char *given, struct cst_error *err)
{
    struct cst_jit_processes processes = cst_jit_processes(lookup->rec);
    const struct cst_jit_process *owner = given ? owner_of(&processes, given) : NULL;
    int result = given ? use_log(lookup->rec, owner ? owner->thread->space : NULL, given, err) : 0;

    if (given && !owner && lookup->rec->threads.count)
        cst_add_problem(lookup->rec, CST_PROBLEM_NO_SYMBOLS,
                        "%s names no process's code: no process %d has generated code in the "
                        "recording; rename the file for the PID that \"cs-decode info\" shows",
                        given, pid_of_log(given));
    CST_EACH (process, processes.list)
        if (result == 0 && process != owner && !process->named)
            find_log(lookup, process);
    free(processes.list.at);
    return result;
}

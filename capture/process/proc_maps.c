#include "capture/process/proc_maps.h"

#include "capture/hardware/sysfs.h"

static bool read_maps_of(int32_t tid, struct cst_maps *maps)
{
    char *path = cst_format("/proc/%d/maps", tid);
    struct cst_error ignored;

    if (cst_maps_read(maps, path, &ignored) == 0 && !maps->entries.count)
        cst_maps_free(maps);
    free(path);
    return maps->entries.count;
}

/* A thread that has exited shows none, even the first. */
void cst_memory_read_maps(struct cst_memory *memory, struct cst_maps *maps)
{
    if (read_maps_of(memory->tid, maps))
        return;

    struct cst_names tids = cst_sysfs_list("", "/proc/%d/task", memory->pid);

    CST_EACH (name, tids.list) {
        int32_t tid = (int32_t)strtol(*name, NULL, 10);

        if (tid != memory->tid && !maps->entries.count && read_maps_of(tid, maps))
            memory->tid = tid;
    }
    cst_names_free(&tids);
}

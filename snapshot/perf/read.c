#include <byteswap.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/elf.h"
#include "snapshot/guests.h"
#include "snapshot/perf/handovers.h"
#include "snapshot/perf/perf.h"
#include "snapshot/symbol_list.h"

/* Reads the start of standard input, and leaves it there to be read again. */
static ssize_t peek_at_input(void *start, size_t size)
{
    struct stat status;
    int copy[2];

    if (fstat(STDIN_FILENO, &status) < 0 || S_ISREG(status.st_mode))
        return pread(STDIN_FILENO, start, size, 0);
    if (S_ISSOCK(status.st_mode))
        return recv(STDIN_FILENO, start, size, MSG_PEEK);
    if (pipe2(copy, O_CLOEXEC) < 0)
        return -1;

    ssize_t got = tee(STDIN_FILENO, copy[1], size, 0) > 0 ? read(copy[0], start, size) : -1;

    close(copy[0]);
    close(copy[1]);
    return got;
}

static ssize_t read_start(const char *path, void *start, size_t size)
{
    struct cst_error ignored;
    char *data = cst_perf_data_path(path);
    int fd = cst_file_open(data, NULL, &ignored);
    ssize_t got = fd < 0 ? 0 : read(fd, start, size);

    if (fd >= 0)
        close(fd);
    free(data);
    return got;
}

bool cst_perf_recognise(const char *path)
{
    uint64_t magic = 0, ours = CST_PERF_MAGIC;
    ssize_t got = !strcmp(path, "-") ? peek_at_input(&magic, sizeof magic)
                                     : read_start(path, &magic, sizeof magic);

    /* A part of the magic is enough to tell the user that the file is cut off. */
    return magic == bswap_64(ours) || (got > 0 && !memcmp(&magic, &ours, (size_t)got));
}

/* Returns false for a mapping that does not say where the kernel was, as under kptr_restrict. */
static bool tidy_kernel_map(struct cst_recording *rec, struct cst_sideband_record *map)
{
    const char *anchor = map->name + strlen(CST_PERF_KERNEL);

    /* The offset is the anchor's address, but simpleperf leaves it 0. */
    if (map->offset && map->offset < map->end)
        map->start = map->offset;
    if (!map->start || map->start == CST_PERF_KERNEL_HALF)
        return false;
    if (!map->offset)
        cst_add_fact(rec, "perf and the kernel",
                     "the kernel's mapping has an offset of 0, so perf finds no code in a kernel "
                     "that was relocated; " CST_PERF_CURE);
    cst_add_fact(rec, CST_PERF_ANCHOR_FACT, *anchor ? anchor : "_text");
    map->name = CST_PERF_KERNEL;
    map->offset = 0;
    return true;
}

static void add_map(struct cst_recording *rec, struct cst_sideband *sideband,
                    struct cst_sideband_record map, struct cst_table *known)
{
    if (!strncmp(map.name, CST_PERF_KERNEL, strlen(CST_PERF_KERNEL))) {
        map.kernel = true;
        if (cst_table_get(known, 0, 0) || !tidy_kernel_map(rec, &map))
            return;
        cst_table_put(known, 0, 0, rec);
    } else if (!map.kernel && map.start >= CST_PERF_KERNEL_HALF) {
        /* perf looks for code below the kernel's in each process, so exports repeat it there. */
        if (cst_table_get(known, map.start, (uintptr_t)map.name))
            return;
        cst_table_put(known, map.start, (uintptr_t)map.name, rec);
        map.kernel = true;
    }
    cst_sideband_add(sideband, &map);
}

static void add_idle_switches(const struct cst_perf_contents *contents)
{
    struct cst_recording *rec = contents->rec;

    if (!rec->switches.count)
        CST_EACH (unit, contents->metadata.units)
            CST_APPEND(rec->switches, (struct cst_switch){ .cpu = unit->cpu });
}

static void add_sideband(const struct cst_perf_contents *contents)
{
    struct cst_recording *rec = contents->rec;
    struct cst_sideband *sideband = cst_sideband_open(rec);
    struct cst_table kernel_maps = { 0 };
    bool follows_threads = cst_perf_follows_threads(contents);

    CST_EACH (event, contents->events) {
        struct cst_sideband_record says = event->says;

        /* Trace then starts anew for each turn of a thread, and the CPU is as good as idle before.
         */
        if (follows_threads && event->type == PERF_RECORD_ITRACE_START && says.cpu >= 0) {
            says.kind = CST_SIDEBAND_SWITCH;
            add_idle_switches(contents);
        } else if (follows_threads && says.kind == CST_SIDEBAND_SWITCH) {
            says.cpu = -1;
        }
        if (says.kind == CST_SIDEBAND_MAP)
            add_map(rec, sideband, says, &kernel_maps);
        else
            cst_sideband_add(sideband, &says);
    }
    CST_EACH (image, rec->images)
        if (!(*image)->build_id)
            (*image)->build_id = cst_table_get(&contents->build_ids, (uintptr_t)(*image)->name, 0);
    cst_table_free(&kernel_maps);
    cst_sideband_close(sideband);
}

/* The kernel as it ran, patches and modules included, replaces the files that the records name. */
static void map_kcore(struct cst_recording *rec, const struct cst_elf *kcore, const char *path)
{
    bool has_kernel = false;

    CST_EACH (mapping, rec->kernel->mappings) {
        const struct cst_elf_segment *best = NULL;
        uint64_t start = 0, end = 0;

        CST_EACH (segment, kcore->segments) {
            uint64_t low = CST_MAX(mapping->start, segment->address);
            uint64_t high = CST_MIN(mapping->end, segment->address + segment->size);

            if (low < high && high - low > end - start)
                best = segment, start = low, end = high;
        }
        if (!best)
            continue;
        has_kernel |= !strcmp(mapping->image->name, CST_PERF_KERNEL);
        mapping->image->path = cst_keep(rec, path);
        mapping->start = start;
        mapping->end = end;
        mapping->offset = best->offset + (start - best->address);
    }
    if (!has_kernel)
        cst_elf_map(kcore, 0, rec->kernel, cst_add_image(rec, CST_PERF_KERNEL, path));
}

static void add_kcore(const struct cst_perf_contents *contents)
{
    char *copy = cst_copy(contents->file->path), *dir = cst_format("%s/kcore_dir", dirname(copy));
    char *code = cst_format("%s/kcore", dir), *symbols = cst_format("%s/kallsyms", dir);
    struct cst_error err;

    if (!strcmp(strrchr(contents->file->path, '/') ?: "", "/data") && access(dir, F_OK) == 0) {
        struct cst_elf *kcore = cst_elf_open(code, &err);

        if (kcore)
            map_kcore(contents->rec, kcore, code);
        if (!kcore || cst_symbol_list_read(contents->rec, symbols, &err) < 0)
            cst_add_problem(contents->rec, CST_PROBLEM_MISSING_FILE,
                            "%s; copy the whole directory, or give the kernel with -k",
                            err.message);
        cst_elf_close(kcore);
    }
    free(copy);
    free(dir);
    free(code);
    free(symbols);
}

static void report_damage(const struct cst_perf_contents *contents)
{
    const struct cst_perf_file *file = contents->file;

    if (file->damage)
        cst_add_problem(contents->rec, CST_PROBLEM_DAMAGED_TRACE,
                        "%s. What is whole before that point is used; for the rest, copy or "
                        "record the file again",
                        file->damage);
    if (file->features_lost)
        cst_add_problem(contents->rec, CST_PROBLEM_TRUNCATED,
                        "the file is cut off after its records: the trace is whole, but build IDs "
                        "and other header data may be lost; copy it again");
    if (contents->malformed)
        cst_add_problem(contents->rec, CST_PROBLEM_BAD_METADATA,
                        "offset %" PRIu64 ": a malformed record is left out (%zu in all), so "
                        "threads or code may be missing; copy or record the file again",
                        contents->first_malformed, contents->malformed);
}

/* perf asks for the thread ID as a VMID only there. */
static bool has_kernel_at_el2(const struct cst_perf_contents *contents)
{
    const struct cst_perf_unit *unit = contents->metadata.units.at;

    return unit && (unit->regs[CST_TRCCONFIGR] & CST_PERF_TRACES_VMID) == CST_PERF_TRACES_VMID;
}

void cst_perf_fill_recording(struct cst_perf_contents *contents)
{
    cst_perf_find_handovers(contents);
    report_damage(contents);
    cst_perf_add_facts(contents);
    (contents->metadata.is_spe ? cst_perf_add_samples : cst_perf_add_trace)(contents);
    add_sideband(contents);
    add_kcore(contents);
    cst_perf_add_generated_code(contents);
    if (has_kernel_at_el2(contents))
        cst_leave_el1_to_guests(contents->rec);
}

struct cst_recording *cst_perf_read(const char *path, struct cst_error *err)
{
    struct cst_perf_file *file = cst_perf_open(path, err);
    struct cst_perf_contents contents;

    if (!file)
        return NULL;

    bool android = false;

    for (unsigned bit = 0; bit < 8; bit++)
        android |= file->features[CST_PERF_FEATURE_SIMPLEPERF + bit].at != NULL;

    struct cst_recording *rec = cst_recording_new(path, android ? "simpleperf" : "perf.data");

    if (cst_perf_gather(&contents, file, rec, err) < 0) {
        cst_wrap(err, "%s", strcmp(path, "-") ? path : "standard input");
        cst_recording_free(rec);
        rec = NULL;
    } else {
        cst_perf_fill_recording(&contents);
    }
    cst_perf_release(&contents);
    cst_perf_close(file);
    return rec;
}

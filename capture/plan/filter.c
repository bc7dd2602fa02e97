#include "capture/plan/filter.h"

#include <elf.h>
#include <inttypes.h>

#include "capture/kernel/kernel.h"
#include "capture/plan/kernel_event.h"
#include "capture/plan/libraries.h"
#include "capture/plan/locate.h"
#include "capture/process/workload.h"
#include "common/say.h"
#include "snapshot/maps.h"
#include "snapshot/symbol_list.h"

/* What the searches below return, as capture/plan/locate.h's do. */
enum {
    ABSENT = 0,
    FOUND = 1,
};

struct search {
    const struct cst_request *request;
    struct cst_filter *filter;
    struct cst_recording *kernel; /* its symbols, read on first need */
    bool more_may_load;
    struct cst_error *err;
};

static void set_place(struct cst_filter *filter, struct cst_extent extent, uint64_t bias)
{
    filter->first = extent.first + bias;
    filter->last = extent.last + bias;
    filter->placed = true;
}

static int parse_addresses(struct cst_filter *filter, struct cst_error *err)
{
    char *copy = cst_copy(filter->text), *second = copy;
    const char *first = strsep(&second, "-");
    uint64_t start = 0, end = 0;
    bool sound = cst_parse_hex(first, &start) && (!second || cst_parse_hex(second, &end));
    bool has_end = second, needs_end = cst_filter_is_range(filter) || filter->timed;

    free(copy);
    if (!sound || (needs_end && !has_end))
        return cst_fail(err, "expected %s", needs_end ? "0xSTART-0xEND" : "0xADDRESS");
    if (has_end && end <= start)
        return cst_fail(err, "the end, which is not included, must lie above the start");
    /* No instruction starts at an odd address, so such an end is the last byte already. */
    set_place(filter, (struct cst_extent){ start, has_end ? end - !(end & 1) : start }, 0);
    filter->edges.sought = filter->timed;
    return 0;
}

static void split(struct cst_filter *filter)
{
    const char *text = filter->text, *at = strchr(text, '@');
    bool is_file = strchr(text, '/') || strstr(text, ".so") || strstr(text, ".ko");

    if (at && at > text && at[1] && !memchr(text, '/', (size_t)(at - text))) {
        filter->symbol = cst_format("%.*s", (int)(at - text), text);
        filter->file = cst_copy(at + 1);
    } else {
        *(is_file ? &filter->file : &filter->symbol) = cst_copy(text);
    }
}

/* `name` is how the workload knows the file that `path` reads. */
static bool is_that_file(const char *wanted, const char *name, const char *path,
                         const struct cst_elf *elf)
{
    const char *base = basename(name);
    size_t length = strlen(wanted);

    if (cst_same_file(wanted, path) || !strcmp(wanted, name))
        return true;
    if (strchr(wanted, '/'))
        return false;
    /* libfoo.so also means libfoo.so.1. */
    return !strcmp(wanted, base) || (elf && elf->soname && !strcmp(wanted, elf->soname)) ||
           (strstr(wanted, ".so") && !strncmp(wanted, base, length) && base[length] == '.');
}

/* A file that the filter names must have its symbol. A bare word can also be a file's name. */
static int look_in(struct cst_filter *filter, const struct cst_elf *elf, const char *name,
                   const char *path, struct cst_extent *extent, struct cst_error *err)
{
    if (filter->file && !is_that_file(filter->file, name, path, elf))
        return ABSENT;

    int result = cst_locate_in_elf(elf, filter->symbol, extent, err);

    if (result == FOUND && filter->timed && !filter->edges.sought)
        cst_call_edges_in_elf(&filter->edges, elf, *extent);
    if (result == ABSENT && filter->file)
        return cst_fail(err, "%s has no %s%s; is it stripped, or was the function inlined?", name,
                        filter->symbol ? "function called " : "code",
                        filter->symbol ? filter->symbol : "");
    if (result == ABSENT && cst_filter_is_range(filter) && !strcmp(filter->symbol, basename(name)))
        return cst_locate_in_elf(elf, NULL, extent, err);
    return result;
}

static int look_in_extra_code(struct search *search)
{
    int result = ABSENT;

    CST_EACH (code, search->request->extra_code) {
        struct cst_elf *elf =
            result || !code->is_elf ? NULL : cst_elf_open(code->path, search->err);
        struct cst_extent extent;

        if (elf && (result = look_in(search->filter, elf, code->path, code->path, &extent,
                                     search->err)) == FOUND)
            set_place(search->filter, extent,
                      code->has_address ? cst_elf_bias_for(elf, code->address) : 0);
        cst_elf_close(elf);
    }
    return result;
}

/* From now on the filter is of this file alone. */
static void bind_to(struct cst_filter *filter, const char *name)
{
    if (!filter->file && !strcmp(filter->symbol, basename(name)) && cst_filter_is_range(filter)) {
        free(filter->symbol);
        filter->symbol = NULL;
    }
    if (!filter->file)
        filter->file = cst_copy(name);
    filter->in_process = true;
}

/* In a file that has yet to be loaded. Only one that is linked for an address has one already. */
static int look_ahead(struct search *search, const char *path)
{
    struct cst_error ignored;
    struct cst_elf *elf = cst_elf_open(path, &ignored);
    struct cst_extent extent;
    int result = elf ? look_in(search->filter, elf, path, path, &extent, search->err) : ABSENT;

    if (result == FOUND)
        bind_to(search->filter, path);
    if (result == FOUND && elf->type == ET_EXEC)
        set_place(search->filter, extent, 0);
    cst_elf_close(elf);
    return result;
}

static int look_in_command(struct search *search)
{
    char *path = cst_command_path(search->request->command[0]);
    struct cst_error ignored;
    struct cst_elf *program = path ? cst_elf_open(path, &ignored) : NULL;
    int result = program ? look_ahead(search, path) : ABSENT;
    struct cst_libraries libraries = { 0 };

    if (program && result == ABSENT)
        libraries = cst_libraries_of(program, path);
    search->more_may_load = !program || libraries.incomplete || cst_may_load_more(program);
    CST_EACH (library, libraries.paths.list)
        if (result == ABSENT)
            result = look_ahead(search, *library);
    cst_names_free(&libraries.paths);
    cst_elf_close(program);
    free(path);
    return result;
}

/* In a file that is loaded. */
static int look_in_mapping(struct cst_filter *filter, const struct cst_sideband_record *map,
                           const char *path, struct cst_error *err)
{
    struct cst_error ignored;
    struct cst_elf *elf = cst_elf_open(path, &ignored);
    struct cst_extent extent;
    uint64_t bias;
    int result = elf && cst_load_bias(elf, map->start, map->end, map->offset, &bias)
                     ? look_in(filter, elf, map->name, path, &extent, err)
                     : ABSENT;

    if (result == FOUND) {
        bind_to(filter, map->name);
        set_place(filter, extent, bias);
        filter->owner = map->pid;
    }
    cst_elf_close(elf);
    return result;
}

static int look_in_process(struct search *search)
{
    int pid = search->request->pid, result = ABSENT;
    char *path = cst_format("%s/proc/%d/maps", search->request->root, pid);
    struct cst_maps maps;

    if (cst_maps_read(&maps, path, search->err) < 0)
        result = -1;
    free(path);
    CST_EACH (entry, maps.entries) {
        struct cst_sideband_record map = { .pid = pid,
                                           .name = entry->name,
                                           .start = entry->start,
                                           .end = entry->end,
                                           .offset = entry->offset };

        if (result != ABSENT || !entry->executable || *entry->name != '/')
            continue;
        path = *search->request->root
                   ? cst_format("%s%s", search->request->root, entry->name)
                   : cst_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, map.start, map.end);
        result = look_in_mapping(search->filter, &map, path, search->err);
        free(path);
    }
    cst_maps_free(&maps);
    return result;
}

static bool names_kernel_file(const char *file)
{
    return strstr(file, ".ko") || !strncmp(basename(file), "vmlinux", 7) || *file == '[';
}

static int look_in_kernel(struct search *search)
{
    struct cst_filter *filter = search->filter;
    bool certain = filter->file ? names_kernel_file(filter->file)
                                : !search->request->command && !search->request->pid;
    struct cst_extent extent;

    if (filter->file && !certain && strpbrk(filter->file, "/."))
        return ABSENT;
    if (!search->kernel->symbols.count &&
        cst_kernel_symbols(search->kernel, search->request->root, search->err) < 0)
        return certain ? -1 : ABSENT;

    const char *function = cst_kernel_function_for(filter, search->kernel);
    int result = cst_locate_in_kernel(search->kernel, function, filter->file, &extent, search->err);

    if (result == ABSENT && !filter->file && cst_filter_is_range(filter))
        result = cst_locate_in_kernel(search->kernel, NULL, filter->symbol, &extent, search->err);
    if (result == ABSENT && filter->file && certain)
        return cst_fail(search->err, "/proc/kallsyms does not list it; is the module loaded?");
    if (result == FOUND && (cst_filter_is_range(filter) || filter->timed) &&
        !(search->request->levels & CST_LEVELS_WITH_KERNEL))
        return search->more_may_load && !filter->file
                   ? ABSENT
                   : cst_fail(search->err, "it is in the kernel, which is not traced");
    if (result == FOUND && filter->timed && cst_is_kernel_event(filter))
        return cst_fail(search->err, "--slower-than times a function, and this is an event");
    if (result == FOUND && filter->timed)
        cst_call_edges_in_kernel(&filter->edges, search->kernel, search->request->root, extent);
    if (result == FOUND)
        set_place(filter, extent, 0);
    return result;
}

static int look_in_user_code(struct search *search)
{
    const char *file = search->filter->file;
    int result = ABSENT;

    if (file && names_kernel_file(file))
        return ABSENT;
    if (search->request->command)
        result = look_in_command(search);
    else if (search->request->pid)
        result = look_in_process(search);
    return result == ABSENT && file ? look_ahead(search, file) : result;
}

static int check_outcome(const struct search *search, int result)
{
    const struct cst_request *request = search->request;
    const struct cst_filter *filter = search->filter;
    bool has_workload = request->command || request->pid;

    if (result == ABSENT && filter->file && (strchr(filter->file, '/') || !has_workload) &&
        !search->more_may_load)
        return cst_fail(search->err, "%s is not an ELF file or a loaded module", filter->file);
    if (result == ABSENT && !filter->file && !search->more_may_load)
        return cst_fail(search->err,
                        "%s has no function of that name; for code that is loaded later, or by "
                        "another program, write SYMBOL@FILE",
                        has_workload ? "the workload, with its libraries and the kernel,"
                                     : "the kernel");
    if (filter->role == CST_FILTER_RANGE && filter->in_process &&
        !(request->levels & CST_LEVEL_USER))
        return cst_fail(search->err, "it is user code, which is not traced");
    if (!filter->placed && !has_workload)
        return cst_fail(search->err,
                        "each process loads %s at another address; give COMMAND or "
                        "--pid",
                        filter->file);
    if (!filter->placed && request->no_ptrace)
        return cst_fail(search->err, "its address is known only once it is loaded, and catching "
                                     "that needs ptrace; leave --no-ptrace out");
    return 0;
}

static int prepare(struct search *search)
{
    struct cst_filter *filter = search->filter;
    bool kernel_first = !(search->request->levels & CST_LEVEL_USER);

    if (filter->text[0] == '0' && (filter->text[1] | ' ') == 'x')
        return parse_addresses(filter, search->err);
    split(filter);
    if (!filter->symbol && !cst_filter_is_range(filter))
        return cst_fail(search->err, "name one instruction: SYMBOL, SYMBOL@FILE or 0xADDRESS");

    int result = look_in_extra_code(search);

    if (result == ABSENT)
        result = (kernel_first ? look_in_kernel : look_in_user_code)(search);
    if (result == ABSENT)
        result = (kernel_first ? look_in_user_code : look_in_kernel)(search);
    return result < 0 ? -1 : check_outcome(search, result);
}

int cst_filters_prepare(struct cst_request *request, struct cst_error *err)
{
    struct cst_recording *kernel = cst_recording_new("", "");
    int result = 0;

    CST_EACH (filter, request->filters) {
        struct search search = { request, filter, kernel, false, err };

        if (result == 0 && prepare(&search) < 0)
            result = cst_wrap(err, "%s %s", cst_filter_option(filter->role), filter->text);
    }
    if (result == 0)
        result = cst_complete_stop_on(request, kernel, err);
    cst_recording_free(kernel);
    return result;
}

const struct cst_filter *cst_filters_waiting(const struct cst_request *request)
{
    CST_EACH (filter, request->filters)
        if (!filter->placed)
            return filter;
    return NULL;
}

static bool is_running(int pid)
{
    return pid && cst_sysfs_field(0, "VmSize", 10, "", "/proc/%d/status", pid);
}

/* A comparator holds one address. It moves to a new load of the file once the old one is gone. */
static bool follow(struct cst_filter *filter, const struct cst_sideband_record *map,
                   const char *path)
{
    struct cst_filter before = *filter;
    struct cst_error err;
    const char *option = cst_filter_option(filter->role);

    if (look_in_mapping(filter, map, path, &err) < 0 && !filter->warned) {
        cst_say("%s %s: %s", option, filter->text, err.message);
        filter->warned = true;
    }
    if (filter->placed == before.placed && filter->first == before.first)
        return false;
    if (before.owner == map->pid || !is_running(before.owner))
        return true;
    if (!before.warned)
        cst_say("%s %s stays with process %d; process %d has that code at another address", option,
                filter->text, before.owner, map->pid);
    *filter = before;
    filter->warned = true;
    return false;
}

bool cst_filters_place(struct cst_request *request, const struct cst_sideband_record *map,
                       const char *path)
{
    bool changed = false;

    CST_EACH (filter, request->filters)
        if (!filter->placed || filter->in_process)
            changed |= follow(filter, map, path);
    return changed;
}

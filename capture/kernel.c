#include "capture/kernel.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "capture/code.h"
#include "capture/trampoline.h"
#include "common/lines.h"
#include "snapshot/elf.h"
#include "snapshot/symbol_list.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode number */

enum {
    PAGE = 4096,
    LONGEST_FUNCTION = 64 << 10, /* the last of a module has no symbol after it, and then a PLT */
    WIDEST_GAP = 1 << 20,
    LARGEST_TEXT = 512 << 20,
    DRIVER_SELECTS_THREAD_IDS_SINCE = 5004,
};

struct core {
    int fd;
    CST_LIST(GElf_Phdr) parts;
};

struct collection {
    struct cst_recording *rec;
    const char *dir;
    struct core core;
};

static int open_core(struct core *core, const char *root, struct cst_error *err)
{
    char *path = cst_format("%s/proc/kcore", root);
    size_t count = 0;

    *core = (struct core){ .fd = cst_file_open(path, NULL, err) };
    free(path);
    if (core->fd < 0)
        return cst_wrap(err, "the kernel's code cannot be copied, which needs CONFIG_PROC_KCORE "
                             "(32-bit Arm has none) and no lockdown; give cs-decode -k vmlinux");
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(core->fd, ELF_C_READ, NULL);
    GElf_Phdr part;

    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++)
        if (gelf_getphdr(elf, (int)i, &part) && part.p_type == PT_LOAD)
            CST_APPEND(core->parts, part);
    elf_end(elf);
    return 0;
}

static void close_core(struct core *core)
{
    if (core->fd >= 0)
        close(core->fd);
    free(core->parts.at);
}

/* NULL if it cannot be read. Holes read as zeros. The caller frees it. */
static uint8_t *read_core(const struct core *core, uint64_t start, uint64_t end)
{
    struct cst_error ignored;

    CST_EACH (part, core->parts)
        if (start >= part->p_vaddr && start < end && end - part->p_vaddr <= part->p_filesz &&
            end - start <= LARGEST_TEXT) {
            uint8_t *bytes = cst_alloc((size_t)(end - start), 1);

            if (cst_file_read(core->fd, "kcore", part->p_offset + (start - part->p_vaddr), bytes,
                              (size_t)(end - start), &ignored) == 0)
                return bytes;
            free(bytes);
        }
    return NULL;
}

/* Copies [start, end), less the zeros at its end, and maps it at `address`. */
static struct cst_image *add_text(struct collection *from, const char *name, uint64_t start,
                                  uint64_t end, uint64_t address)
{
    uint8_t *bytes = read_core(&from->core, start, end);
    size_t size = (size_t)(end - start);

    while (bytes && size > 4 && !memcmp(bytes + size - 4, "\0\0\0", 4))
        size -= 4;

    struct cst_image *image = bytes ? cst_store_image(from->rec, from->dir, name, bytes, size)
                                    : cst_add_image(from->rec, name, NULL);

    cst_add_mapping(from->rec->kernel, image, address, address + size, 0);
    free(bytes);
    return image;
}

static int compare_symbols(const void *a, const void *b)
{
    return CST_COMPARE(((const struct cst_listed_symbol *)a)->address,
                       ((const struct cst_listed_symbol *)b)->address);
}

int cst_kernel_symbols(struct cst_recording *rec, const char *root, struct cst_error *err)
{
    char *path = cst_format("%s/proc/kallsyms", root);
    int result = cst_symbol_list_read(rec, path, err);

    free(path);
    if (result < 0)
        return cst_wrap(err, "the kernel's symbols cannot be read, which needs CONFIG_KALLSYMS");
    if (!rec->symbols.count)
        return cst_fail(err, "the kernel hides its addresses; run as root, after "
                             "\"sysctl kernel.kptr_restrict=1\"");
    CST_SORT(rec->symbols, compare_symbols);
    return 0;
}

char *cst_kernel_modules(const char *root)
{
    char *path = cst_format("%s/proc/modules", root);
    struct cst_error ignored;
    struct cst_lines lines;
    int result = cst_lines_read(&lines, path, &ignored);

    free(path);
    return result < 0 ? NULL : lines.text;
}

struct module {
    const char *name;
    uint64_t start, size;
};

struct modules {
    CST_LIST(struct module) list;
    char *text;
};

/* Takes over `text`, which may be NULL. */
static struct modules parse_modules(char *text)
{
    struct modules modules = { .text = text };

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x");
        struct module module = { .start = address ? strtoull(address, NULL, 16) : 0 };

        module.name = cst_next_word(&line);
        if (module.start && cst_parse_number(cst_next_word(&line), &module.size))
            CST_APPEND(modules.list, module);
    }
    return modules;
}

/* The modules that were unloaded during the capture. Other code may be in their place by now. */
static struct modules find_unloaded(const char *root, const char *text_before)
{
    struct modules before = parse_modules(text_before ? cst_copy(text_before) : NULL);
    struct modules now = parse_modules(cst_kernel_modules(root));
    struct cst_table loaded = { 0 };
    size_t count = 0;

    CST_EACH (module, now.list)
        cst_table_put(&loaded, module->start, cst_hash_text(module->name), module);
    CST_EACH (module, before.list)
        if (!cst_table_get(&loaded, module->start, cst_hash_text(module->name)))
            before.list.at[count++] = *module;
    before.list.count = count;
    cst_table_free(&loaded);
    free(now.list.at);
    free(now.text);
    return before;
}

static void add_module(struct collection *from, const struct modules *unloaded, const char *module,
                       uint64_t start, uint64_t end)
{
    char *name = cst_format("[%s]", module);
    bool ambiguous = false;

    CST_EACH (gone, unloaded->list)
        ambiguous |= gone->start >= start && gone->start < end;
    if (!ambiguous)
        add_text(from, name, start, end, start);
    free(name);
}

/* Where modules and BPF programs have their text, only their symbols tell. */
static void add_modules(struct collection *from, const struct modules *unloaded)
{
    const struct cst_listed_symbol *first = NULL, *last = NULL;
    const struct cst_listed_symbol *end = from->rec->symbols.at + from->rec->symbols.count;

    for (const struct cst_listed_symbol *symbol = from->rec->symbols.at;; symbol++) {
        bool is_code = symbol < end && symbol->module && cst_is_text_symbol(symbol);

        if (first && (!is_code || symbol->module != first->module ||
                      symbol->address - last->address > WIDEST_GAP)) {
            uint64_t limit = (last->address + LONGEST_FUNCTION) / PAGE * PAGE;

            add_module(from, unloaded, first->module, first->address,
                       symbol < end ? CST_MIN(limit, symbol->address) : limit);
            first = NULL;
        }
        if (symbol >= end)
            break;
        first = first || !is_code ? first : symbol;
        last = symbol;
    }
    CST_EACH (gone, unloaded->list)
        cst_add_problem(from->rec, CST_PROBLEM_INCOMPLETE_CAPTURE,
                        "the module %s was unloaded during the capture, so its code is missing; "
                        "unload it after the capture",
                        gone->name);
}

/* Under KPTI, exceptions from user code enter through a copy that is mapped far from the rest. */
static void add_trampoline(struct collection *from)
{
    struct cst_recording *rec = from->rec;
    const struct cst_listed_symbol *start = cst_listed_symbol(rec, "tramp_vectors");
    const struct cst_listed_symbol *exit = cst_listed_symbol(rec, "tramp_exit");
    const struct cst_listed_symbol *caller = cst_listed_symbol(rec, "ret_to_user");

    if (!start || !caller)
        return;

    uint8_t *code = read_core(&from->core, caller->address, caller->address + CST_RETURN_PATH_SIZE);
    uint64_t text = start->address / PAGE * PAGE;
    uint64_t alias = code ? cst_trampoline_alias(code, exit ? exit->address - text : 0) : 0;
    uint64_t size = (exit ? exit->address / PAGE * PAGE : text + 2ULL * PAGE) + PAGE - text;
    size_t count = rec->symbols.count;

    free(code);
    if (!alias || size > WIDEST_GAP)
        return;
    add_text(from, "[trampoline]", text, text + size, alias);
    for (size_t i = 0; i < count; i++) {
        struct cst_listed_symbol symbol = rec->symbols.at[i];

        symbol.address -= text;
        if (symbol.address < size && !strncmp(symbol.name, "tramp_", 6))
            CST_APPEND(rec->symbols, (struct cst_listed_symbol){ alias + symbol.address,
                                                                 symbol.name, NULL, 't' });
    }
}

static const char *build_id(struct cst_recording *rec, const char *root)
{
    char *path = cst_format("%s/sys/kernel/notes", root), notes[PAGE];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, notes, sizeof notes);
    char *id = size > 0 ? cst_build_id_in_notes(notes, (size_t)size) : NULL;
    const char *kept = cst_keep(rec, id);

    if (fd >= 0)
        close(fd);
    free(id);
    free(path);
    return kept;
}

void cst_kernel_collect(struct cst_recording *rec, const char *root, const char *modules,
                        const char *dir)
{
    struct collection from = { .rec = rec, .dir = dir };
    struct cst_error err;

    if (cst_kernel_symbols(rec, root, &err) < 0) {
        cst_add_problem(rec, CST_PROBLEM_INCOMPLETE_CAPTURE, "the kernel's code is missing: %s",
                        err.message);
        return;
    }
    if (open_core(&from.core, root, &err) < 0)
        cst_add_problem(rec, CST_PROBLEM_INCOMPLETE_CAPTURE, "%s", err.message);

    const struct cst_listed_symbol *start = cst_listed_symbol(rec, "_stext");
    const struct cst_listed_symbol *end = cst_listed_symbol(rec, "_etext");
    struct modules unloaded = find_unloaded(root, modules);

    if (start && end && start->address < end->address)
        add_text(&from, "[kernel.kallsyms]", start->address, end->address, start->address)
            ->build_id = build_id(rec, root);
    add_modules(&from, &unloaded);
    add_trampoline(&from);
    free(unloaded.list.at);
    free(unloaded.text);
    close_core(&from.core);
}

int cst_kernel_check(const char *root, struct cst_error *err)
{
    struct cst_value first = cst_sysfs_text(root, "/proc/kallsyms");
    struct core core;

    if (!first.present)
        return cst_fail(err, "there is no /proc/kallsyms; build the kernel with CONFIG_KALLSYMS");
    if (cst_sysfs_number(0, root, "/proc/sys/kernel/kptr_restrict") > 1)
        return cst_fail(err,
                        "the kernel hides its addresses; run \"sysctl kernel.kptr_restrict=1\"");

    int result = open_core(&core, root, err);

    close_core(&core);
    return result;
}

/* 1 or 0 as the kernel's configuration has the option on or off; -1 if none is at hand. */
static int configured(const char *root, const char *option)
{
    char *paths[] = { cst_format("%s/proc/config.gz", root),
                      cst_format("%s/boot/config-%s", root,
                                 cst_sysfs_text(root, "/proc/sys/kernel/osrelease").text) };
    char line[256];
    int state = -1;

    for (size_t i = 0; i < CST_LENGTH(paths); i++) {
        gzFile file = state < 0 ? gzopen(paths[i], "rbe") : NULL;

        state = file ? 0 : state;
        while (file && !state && gzgets(file, line, sizeof line))
            state = !strncmp(line, option, strlen(option));
        if (file)
            gzclose(file);
        free(paths[i]);
    }
    return state;
}

bool cst_in_pid_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
}

bool cst_kernel_names_threads(const struct cst_topology *topology, const struct cst_device *source)
{
    /* A 32-bit kernel shifts the ID left to make room for the ASID. */
    if (source->kind != CST_DEVICE_ETM4 || topology->kernel_level != CST_KERNEL_AT_EL1 ||
        (!*topology->root && cst_in_pid_namespace()))
        return false;
    if (topology->version >= DRIVER_SELECTS_THREAD_IDS_SINCE)
        return true;
    return configured(topology->root, "CONFIG_PID_IN_CONTEXTIDR=y") > 0;
}

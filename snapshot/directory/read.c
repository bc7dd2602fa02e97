/* snapshot.ini and trace.ini: which devices and buffers there are, and how they are connected. */
#include <ctype.h>
#include <libgen.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/lines.h"
#include "common/text.h"
#include "snapshot/directory.h"
#include "snapshot/directory/reader.h"

enum {
    MOST_DEVICES = 4 * CST_SET_LIMIT,
    FIRST_RESERVED_ID = 0x70,
};

/* The second half of a key in `names`. */
enum name_kind {
    DEVICE_FILE,
    DEVICE_NAME,
    DEVICE_LOCATION,
    BUFFER_SECTION,
    BUFFER_NAME,
};

struct layout {
    struct cst_reader reader;
    struct cst_ini *root, *trace;
    CST_LIST(struct cst_device_file *) devices;
    struct cst_table names;
    struct cst_table sources; /* by buffer and trace ID */
    size_t core_count;
    bool device_missing;
};

static void *named(struct layout *layout, enum name_kind kind, const char *name)
{
    return cst_table_get(&layout->names, cst_name_key(&layout->reader, name), kind);
}

static void give_name(struct layout *layout, enum name_kind kind, const char *name, void *thing)
{
    cst_table_put(&layout->names, cst_name_key(&layout->reader, name), kind, thing);
}

/* ---- Devices ---- */

static int add_device(struct layout *layout, const struct cst_ini_entry *entry)
{
    struct cst_reader *reader = &layout->reader;
    const char *path = cst_locate(reader, entry->value);
    struct cst_error why;

    if (!*entry->value || named(layout, DEVICE_FILE, path))
        return 0;
    if (!cst_usable(reader, path, NULL, &why)) {
        cst_add_problem(reader->rec, CST_PROBLEM_MISSING_FILE,
                        "%s:%u: a device is left out (%s); restore the file", layout->root->file,
                        entry->line, why.message);
        layout->device_missing = true;
        return 0;
    }

    struct cst_device_file *device = cst_device_read(reader, path);

    if (!device)
        return -1;
    CST_APPEND(layout->devices, device);

    const struct cst_device_file *twin = named(layout, DEVICE_NAME, device->name);

    if (twin)
        return cst_fail(reader->err, "%s:%u: %s is also the name in %s; give each device its own",
                        path, cst_ini_section(device->ini, "device")->line, device->name,
                        twin->ini->file);
    give_name(layout, DEVICE_FILE, path, device);
    give_name(layout, DEVICE_NAME, device->name, device);
    if (device->location)
        give_name(layout, DEVICE_LOCATION, device->location, device);
    layout->core_count += device->is_core;
    return cst_dumps_read(reader, device);
}

/* The 3 of "cpu_3", "CPU3" or "Cortex-A53_3", but not the 53 of "Cortex-A53"; else -1. */
static int number_in_name(const char *name)
{
    const char *digits = name + strlen(name);
    uint64_t number;

    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits - name >= 2 && digits[-2] == '-' && isalpha((unsigned char)digits[-1]))
        return -1;
    return cst_parse_number(digits, &number) && number < CST_SET_LIMIT ? (int)number : -1;
}

/* By name, where each has a number of its own, and otherwise in order. */
static void number_cores(struct layout *layout)
{
    bool taken[CST_SET_LIMIT] = { false }, by_name = true;
    int next = 0;

    CST_EACH (device, layout->devices)
        if ((*device)->is_core && by_name) {
            int cpu = (*device)->cpu = number_in_name((*device)->name);

            by_name = cpu >= 0 && !taken[cpu];
            if (by_name)
                taken[cpu] = true;
        }
    CST_EACH (device, layout->devices)
        if ((*device)->is_core && !by_name)
            (*device)->cpu = next < CST_SET_LIMIT ? next++ : -1;
}

static int read_devices(struct layout *layout)
{
    const struct cst_ini_section *list = cst_ini_section(layout->root, "device_list");

    if (!list)
        return cst_fail(layout->reader.err, "%s:1: no [device_list] section names the device files",
                        layout->root->file);
    if (list->entries.count > MOST_DEVICES)
        return cst_fail(layout->reader.err, "%s:%u: more than the limit of %d devices", list->file,
                        list->line, MOST_DEVICES);
    CST_EACH (entry, list->entries)
        if (add_device(layout, entry) < 0)
            return -1;
    number_cores(layout);
    return 0;
}

/* ---- Buffers ---- */

static void add_files(struct cst_reader *reader, struct cst_buffer *buffer, const char *names)
{
    char *list = cst_copy(names), *rest = list;
    bool continues = false;

    for (const char *name; (name = cst_ini_next_item(&rest));) {
        const char *path = cst_locate(reader, name);
        struct cst_error why;
        uint64_t size;
        bool usable = cst_usable(reader, path, &size, &why);

        if (usable)
            cst_add_segment(reader->rec, buffer, path, 0, size)->continues = continues;
        else
            cst_add_problem(reader->rec, CST_PROBLEM_MISSING_FILE,
                            "the trace of %s cannot be read (%s); restore the file", buffer->name,
                            why.message);
        continues = usable;
    }
    free(list);
}

static int add_buffer(struct layout *layout, const char *section_name, unsigned line)
{
    const struct cst_ini_section *section = cst_ini_section(layout->trace, section_name);
    struct cst_error *err = layout->reader.err;
    const char *name, *files, *format;
    enum cst_framing framing;

    if (!section)
        return cst_fail(err, "%s:%u: there is no section [%s] for this buffer", layout->trace->file,
                        line, section_name);
    if (named(layout, BUFFER_SECTION, section_name))
        return 0;
    name = section->name;
    if (cst_ini_text(section, "name", &name, err) < 0 ||
        !(files = cst_ini_require(section, "file", err)) ||
        !(format = cst_ini_require(section, "format", err)))
        return -1;
    if (!cst_parse_buffer_format(format, &framing))
        return cst_fail(err,
                        "%s:%u: the format of [%s] is \"%.60s\"; write coresight, source_data "
                        "or dstream_coresight",
                        section->file, section->line, section->name, format);
    if (named(layout, BUFFER_NAME, name))
        return cst_fail(err, "%s:%u: two buffers are named %s; give each its own name",
                        section->file, section->line, name);

    struct cst_buffer *buffer = cst_add_buffer(layout->reader.rec, name, framing);

    give_name(layout, BUFFER_SECTION, section_name, buffer);
    give_name(layout, BUFFER_NAME, name, buffer);
    add_files(&layout->reader, buffer, files);
    return 0;
}

static int read_buffers(struct layout *layout)
{
    const struct cst_ini_section *list = cst_ini_section(layout->trace, "trace_buffers");

    if (!list)
        return cst_fail(layout->reader.err, "%s:1: no [trace_buffers] section names the buffers",
                        layout->trace->file);
    CST_EACH (entry, list->entries) {
        char *rest = strcasecmp(entry->key, "buffers") ? NULL : entry->value;

        for (const char *name; (name = cst_ini_next_item(&rest));)
            if (add_buffer(layout, name, entry->line) < 0)
                return -1;
    }
    return cst_ini_number(cst_ini_section(layout->trace, "timestamp"), "frequency",
                          &layout->reader.rec->clock.frequency, layout->reader.err);
}

/* ---- Connections ---- */

/* `name` may be "@LOCATION", or end in "(stream:N)". */
static struct cst_device_file *source_named(struct layout *layout, const char *name)
{
    char *bare = cst_format("%.*s", (int)strcspn(name, "("), name);
    struct cst_device_file *device = named(layout, DEVICE_NAME, name);

    if (!device && *bare == '@')
        device = named(layout, DEVICE_LOCATION, cst_trim(bare + 1));
    else if (!device)
        device = named(layout, DEVICE_NAME, cst_trim(bare));
    free(bare);
    return device && device->is_source ? device : NULL;
}

static void connect_buffers(struct layout *layout)
{
    const struct cst_ini_section *pairs = cst_ini_section(layout->trace, "source_buffers");
    struct cst_recording *rec = layout->reader.rec;

    if (!pairs || !pairs->entries.count) {
        CST_EACH (device, layout->devices)
            if ((*device)->is_source && rec->buffers.count == 1)
                CST_APPEND((*device)->buffers, rec->buffers.at[0]);
        if (rec->buffers.count > 1)
            cst_add_problem(rec, CST_PROBLEM_BAD_METADATA,
                            "%s has several buffers, so it needs [source_buffers] with a line "
                            "SOURCE=BUFFER for each source",
                            layout->trace->file);
        return;
    }
    CST_EACH (entry, pairs->entries) {
        struct cst_device_file *device = source_named(layout, entry->key);
        char *rest = entry->value;

        for (const char *name; (name = cst_ini_next_item(&rest));) {
            struct cst_buffer *buffer = named(layout, BUFFER_NAME, name);

            if (!buffer)
                buffer = named(layout, BUFFER_SECTION, name);
            if (device && buffer)
                CST_APPEND(device->buffers, buffer);
            else if (device || (buffer && !layout->device_missing))
                cst_add_problem(rec, CST_PROBLEM_BAD_METADATA,
                                "%s:%u: no %s is named %s, so this line is ignored", pairs->file,
                                entry->line, device ? "buffer" : "trace source",
                                device ? name : entry->key);
        }
    }
}

static int connect_cores(struct layout *layout)
{
    const struct cst_ini_section *pairs = cst_ini_section(layout->trace, "core_trace_sources");

    if (!pairs)
        return 0;
    CST_EACH (entry, pairs->entries) {
        struct cst_device_file *core = named(layout, DEVICE_NAME, entry->key);
        char *rest = entry->value;

        for (const char *name; (name = cst_ini_next_item(&rest));) {
            struct cst_device_file *source = source_named(layout, name);

            if (!source)
                continue;
            if (source->core_name && strcasecmp(source->core_name, entry->key) != 0)
                return cst_fail(layout->reader.err, "%s:%u: %s already belongs to the core %s",
                                pairs->file, entry->line, name, source->core_name);
            source->core_name = entry->key;
            source->core = core && core->is_core ? core : NULL;
        }
    }
    return 0;
}

static void attach_core(struct layout *layout, struct cst_device_file *device,
                        struct cst_source *source)
{
    bool needs_core = source->protocol != CST_STM && source->protocol != CST_ITM;

    if (needs_core && !device->core_name && layout->core_count == 1 && !layout->device_missing)
        CST_EACH (core, layout->devices)
            if ((*core)->is_core)
                device->core = *core;
    source->cpu = device->core        ? device->core->cpu
                  : device->core_name ? number_in_name(device->core_name)
                                      : -1;
    if (device->core) {
        source->core_type = cst_keep(layout->reader.rec, device->core->type);
        source->dumps = device->core->dumps;
    } else if (needs_core && !layout->device_missing) {
        cst_add_problem(layout->reader.rec, CST_PROBLEM_BAD_METADATA,
                        "%s: %s has no core, and so no dumps; under [core_trace_sources], write "
                        "CORE=%s with the name from a core's device file",
                        layout->trace->file, device->name, device->name);
    }
}

static void add_source(struct layout *layout, const struct cst_device_file *device,
                       const struct cst_source *model, struct cst_buffer *buffer)
{
    struct cst_recording *rec = layout->reader.rec;
    bool framed = buffer->framing != CST_FRAMING_NONE;
    uint64_t id = framed ? model->trace_id : 0;
    const struct cst_source *rival = cst_table_get(&layout->sources, buffer->index, id);

    if (framed && (!id || id >= FIRST_RESERVED_ID)) {
        cst_add_problem(rec, CST_PROBLEM_BAD_METADATA,
                        "%s: %s is not decoded: its trace ID, 0x%02x, is reserved; under [regs], "
                        "give the one that it had, from 0x01 to 0x6f",
                        device->ini->file, model->name, model->trace_id);
    } else if (!rival) {
        struct cst_source *source = cst_add_source(rec, model->name, model->protocol, buffer);
        struct cst_source own = *source;

        *source = *model;
        source->index = own.index;
        source->name = own.name;
        source->buffer = buffer;
        cst_table_put(&layout->sources, buffer->index, id, source);
    } else if (strcmp(rival->name, model->name) != 0) {
        cst_add_problem(rec, CST_PROBLEM_BAD_METADATA,
                        "%s: %s is not decoded: it cannot be told from %s in %s, %s",
                        device->ini->file, model->name, rival->name, buffer->name,
                        framed ? "since they have one trace ID" : "which has no frames");
    }
}

static int add_sources(struct layout *layout)
{
    CST_EACH (device, layout->devices) {
        struct cst_source model = { 0 };
        int decodable =
            (*device)->buffers.count ? cst_device_describe(&layout->reader, *device, &model) : 0;

        if (decodable < 0)
            return -1;
        if (!decodable)
            continue;
        attach_core(layout, *device, &model);
        CST_EACH (buffer, (*device)->buffers)
            add_source(layout, *device, &model, *buffer);
    }
    return 0;
}

/* ---- The whole ---- */

static int read_heading(struct layout *layout)
{
    const struct cst_ini_section *heading = cst_ini_section(layout->root, "snapshot");
    const char *version = "1.0", *description = NULL;
    struct cst_reader *reader = &layout->reader;

    if (cst_ini_text(heading, "version", &version, reader->err) < 0 ||
        cst_ini_text(heading, "description", &description, reader->err) < 0)
        return -1;
    if (heading && strtol(version, NULL, 10) != 1)
        return cst_fail(reader->err,
                        "%s:%u: the snapshot format is version %.20s, and only 1.0 is known",
                        heading->file, heading->line, version);
    if (description)
        cst_add_fact(reader->rec, "description", description);
    return 0;
}

static int read_layout(struct layout *layout, const char *root_name)
{
    struct cst_reader *reader = &layout->reader;
    const char *trace_name = "trace.ini";

    if (!(reader->real_dir = realpath(reader->dir, NULL)))
        return cst_fail_errno(reader->err, "%s", reader->dir);
    if (!(layout->root = cst_reader_ini(reader, root_name)) || cst_side_read(reader) < 0 ||
        read_heading(layout) < 0 || read_devices(layout) < 0 ||
        cst_ini_text(cst_ini_section(layout->root, "trace"), "metadata", &trace_name, reader->err) <
            0 ||
        !(layout->trace = cst_reader_ini(reader, trace_name)) || read_buffers(layout) < 0)
        return -1;
    connect_buffers(layout);
    return connect_cores(layout) < 0 || add_sources(layout) < 0 ? -1 : cst_side_refine(reader);
}

static void free_layout(struct layout *layout)
{
    CST_EACH (device, layout->devices)
        cst_device_free(*device);
    free(layout->devices.at);
    cst_ini_free(layout->root);
    cst_ini_free(layout->trace);
    cst_table_free(&layout->names);
    cst_table_free(&layout->sources);
    cst_side_close(&layout->reader);
    cst_table_free(&layout->reader.listings);
    cst_table_free(&layout->reader.images);
    cst_table_free(&layout->reader.spaces);
    free(layout->reader.real_dir);
}

struct cst_recording *cst_snapshot_read(const char *path, struct cst_error *err)
{
    struct stat status;
    bool is_dir = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    char *root = is_dir ? cst_format("%s/" CST_SNAPSHOT_ROOT, path) : cst_copy(path);
    char *for_dir = cst_copy(root);
    struct cst_recording *rec = cst_recording_new(path, "snapshot");
    struct layout layout = { .reader = { .rec = rec, .dir = dirname(for_dir), .err = err } };
    int result = read_layout(&layout, basename(root));

    free_layout(&layout);
    free(for_dir);
    free(root);
    if (result == 0)
        return rec;
    cst_recording_free(rec);
    return NULL;
}

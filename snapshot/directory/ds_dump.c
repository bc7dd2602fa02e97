#include "snapshot/directory/ds_dump.h"

#include <strings.h>
#include <unistd.h>

#include "common/text.h"
#include "snapshot/core_profile.h"
#include "snapshot/directory.h"
#include "snapshot/directory/reader.h"

#define CONTENTS "contents.ini"
#define SOURCE_PREFIX "trace_"
#define BUFFER_PREFIX "buffer"

enum {
    MOST_ENTRIES = 256 /* buffers, or sources */
};

struct dump {
    struct cst_reader reader;
    struct cst_ini *contents, *trace;
    CST_LIST(struct cst_device_file) units;
};

static bool names_contents(const char *path)
{
    return !strcasecmp(basename(path), CONTENTS);
}

static bool holds(const char *folder, const char *name)
{
    char *path = cst_format("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

bool cst_is_ds_dump(const char *path)
{
    return names_contents(path) || (holds(path, CONTENTS) && !holds(path, CST_SNAPSHOT_ROOT));
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncasecmp(text, prefix, strlen(prefix));
}

static int find_units(struct dump *dump)
{
    struct cst_error *err = dump->reader.err;

    CST_EACH (section, dump->trace->sections) {
        struct cst_device_file unit = { .ini = dump->trace,
                                        .registers = *section,
                                        .name = (*section)->name };

        if (!starts_with((*section)->name, SOURCE_PREFIX))
            continue;
        if (!(unit.type = cst_ini_require(*section, "format", err)) ||
            cst_ini_text(*section, "name", &unit.name, err) < 0 ||
            cst_ini_text(*section, "core", &unit.core_name, err) < 0)
            return -1;
        CST_APPEND(dump->units, unit);
    }
    if (!dump->units.count || dump->units.count > MOST_ENTRIES)
        return cst_fail(
            err, "%s must have from 1 to %d sections such as [trace_16], one for each source",
            dump->trace->file, MOST_ENTRIES);
    return 0;
}

/* `names` is a comma list, or NULL for all. */
static bool is_among(const struct cst_device_file *unit, const char *names)
{
    char *list = cst_copy(names ? names : ""), *rest = list;
    bool found = !names;

    for (const char *name; !found && (name = cst_ini_next_item(&rest));)
        found = !strcasecmp(name, unit->registers->name) || !strcasecmp(name, unit->name);
    free(list);
    return found;
}

/* The number in the section's name is the trace ID, which the registers may leave out. */
static int add_source(struct dump *dump, const struct cst_device_file *unit,
                      struct cst_buffer *buffer)
{
    struct cst_recording *rec = dump->reader.rec;
    struct cst_source described = { .index = rec->sources.count, .buffer = buffer, .cpu = -1 };
    int result = cst_device_describe(&dump->reader, unit, &described);
    uint64_t id = 0;

    if (result <= 0)
        return result;
    if (!described.trace_id && cst_parse_number(unit->registers->name + strlen(SOURCE_PREFIX), &id))
        described.trace_id = id & 0x7f;
    described.name = cst_keep(rec, described.name);
    described.core_type = cst_keep(rec, unit->core_name);
    *cst_add_source(rec, NULL, described.protocol, buffer) = described;
    return 0;
}

/* With no word on its format, a file that is named after a source has that one's bytes. */
static const char *source_by_name(const struct dump *dump, const char *file)
{
    CST_EACH (unit, dump->units)
        if (dump->units.count == 1 ||
            (starts_with(file, unit->name) && file[strlen(unit->name)] == '.'))
            return unit->registers->name;
    return NULL;
}

static int add_buffer(struct dump *dump, const struct cst_ini_entry *entry)
{
    struct cst_reader *reader = &dump->reader;
    const struct cst_ini_section *section = cst_ini_section(dump->trace, entry->key);
    const char *path = cst_locate(reader, entry->value), *format = NULL, *sources = NULL;
    enum cst_framing framing = CST_FRAMING_MEMORY;
    uint64_t size = 0;

    if (cst_ini_text(section, "format", &format, reader->err) < 0 ||
        cst_ini_text(section, "sources", &sources, reader->err) < 0 ||
        !cst_usable(reader, path, &size, reader->err))
        return -1;
    if (format && !cst_parse_buffer_format(format, &framing))
        return cst_fail(reader->err,
                        "%s:%u: the format must be source_data or coresight, not %.40s",
                        section->file, section->line, format);
    if (!sources && (!format || framing == CST_FRAMING_NONE) &&
        (sources = source_by_name(dump, basename(path))))
        framing = CST_FRAMING_NONE;

    struct cst_buffer *buffer = cst_add_buffer(reader->rec, basename(path), framing);
    size_t senders = 0;

    cst_add_segment(reader->rec, buffer, path, 0, size);
    CST_EACH (unit, dump->units)
        if (is_among(unit, sources) && (senders++, add_source(dump, unit, buffer) < 0))
            return -1;
    if (!senders || (framing == CST_FRAMING_NONE && senders > 1))
        return cst_fail(reader->err, "%s: [%s] must say which source wrote %s, as in sources=%s",
                        dump->trace->file, entry->key, entry->value,
                        dump->units.at[0].registers->name);
    return 0;
}

static int read_dump(struct dump *dump)
{
    struct cst_reader *reader = &dump->reader;
    struct cst_recording *rec = reader->rec;
    const char *metadata = "trace.ini";

    if (!(reader->real_dir = realpath(reader->dir, NULL)))
        return cst_fail_errno(reader->err, "%s", reader->dir);
    if (!(dump->contents = cst_reader_ini(reader, CONTENTS)))
        return -1;

    const struct cst_ini_section *files = cst_ini_section(dump->contents, "trace");

    if (cst_ini_text(files, "metadata", &metadata, reader->err) < 0 ||
        !(dump->trace = cst_reader_ini(reader, metadata)) || find_units(dump) < 0 ||
        cst_ini_number(cst_ini_section(dump->trace, "timestamp"), "frequency",
                       &rec->clock.frequency, reader->err) < 0)
        return -1;
    for (size_t i = 0; files && i < files->entries.count && rec->buffers.count <= MOST_ENTRIES; i++)
        if (starts_with(files->entries.at[i].key, BUFFER_PREFIX) &&
            add_buffer(dump, &files->entries.at[i]) < 0)
            return -1;
    if (!rec->buffers.count || rec->buffers.count > MOST_ENTRIES)
        return cst_fail(reader->err,
                        "%s must name from 1 to %d files under [trace], as in buffer0=ETM_0.bin",
                        dump->contents->file, MOST_ENTRIES);
    cst_add_fact(rec, CST_FIRMWARE_FACT, "it is a debugger's dump");
    return 0;
}

struct cst_recording *cst_ds_dump_read(const char *path, struct cst_error *err)
{
    char *folder = names_contents(path) ? cst_folder_of(path) : cst_copy(path);
    struct cst_recording *rec = cst_recording_new(path, "Arm DS dump");
    struct dump dump = { .reader = { .rec = rec, .dir = folder, .err = err } };
    int result = read_dump(&dump);

    cst_ini_free(dump.contents);
    cst_ini_free(dump.trace);
    cst_table_free(&dump.reader.listings);
    free(dump.units.at);
    free(dump.reader.real_dir);
    free(folder);
    if (result == 0)
        return rec;
    cst_recording_free(rec);
    return NULL;
}

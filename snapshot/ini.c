/*
 * iniparser 4.1 and 4.2 lower names, keep only the last of a repeated key, and take quadratic time.
 * So it is given only the values that hold a quote or a comment, in batches, each under a number.
 */
#include "snapshot/ini.h"

#include <ctype.h>
#include <iniparser/iniparser.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/lines.h"
#include "common/text.h"

enum {
    BATCH = 128,
    LONGEST_PARSED_VALUE = 1000, /* iniparser takes no line over 1 KiB */
    /* Stands in for the backslashes of Windows paths, which iniparser would take for escapes. */
    HIDDEN_BACKSLASH = '\1',
};

struct batch {
    char *values[BATCH];
    size_t count;
};

static char *replace_all(char *text, char old, char new)
{
    for (char *at = text; (at = strchr(at, old));)
        *at = new;
    return text;
}

/* Replaces each value, in place, with what iniparser makes of it, which is never longer. */
static int parse_batch(struct batch *batch, const char *file, struct cst_error *err)
{
    int fd = memfd_create("ini", MFD_CLOEXEC);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    char name[32];

    if (!stream)
        return cst_fail_errno(err, "%s: cannot make a file in memory", file);
    for (size_t i = 0; i < batch->count; i++)
        fprintf(stream, "%zu=%s\n", i, replace_all(batch->values[i], '\\', HIDDEN_BACKSLASH));
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);

    dictionary *parsed = fflush(stream) ? NULL : iniparser_load(name);

    fclose(stream);
    if (!parsed)
        return cst_fail(err, "%s: iniparser cannot load it; is /proc mounted?", file);
    for (size_t i = 0; i < batch->count; i++) {
        snprintf(name, sizeof name, ":%zu", i);
        snprintf(batch->values[i], strlen(batch->values[i]) + 1, "%s",
                 iniparser_getstring(parsed, name, ""));
        replace_all(batch->values[i], HIDDEN_BACKSLASH, '\\');
    }
    iniparser_freedict(parsed);
    batch->count = 0;
    return 0;
}

/* The section of that name, or NULL and the key at which it belongs. */
static struct cst_ini_section *find_section(const struct cst_ini *ini, const char *name,
                                            uint64_t key[2])
{
    key[0] = 0;
    for (const char *at = name; *at; at++)
        key[0] = key[0] * 1000003 + (uint64_t)tolower((unsigned char)*at);
    for (key[1] = 0;; key[1]++) {
        struct cst_ini_section *section = cst_table_get(&ini->by_name, key[0], key[1]);

        if (!section || !strcasecmp(section->name, name))
            return section;
    }
}

bool cst_ini_is_dump(const struct cst_ini_section *section)
{
    return !strncasecmp(section->name, "dump", 4);
}

static struct cst_ini_section *open_section(struct cst_ini *ini, char *line, unsigned number,
                                            struct cst_error *err)
{
    char *close = strchr(line, ']');
    uint64_t key[2];

    if (!close || !strchr(";#", *cst_trim(close + 1))) {
        cst_fail(err, "%s:%u: a section's heading is [NAME], alone on its line", ini->file, number);
        return NULL;
    }
    *close = '\0';

    const char *name = cst_trim(line + 1);
    struct cst_ini_section *section = find_section(ini, name, key);

    if (section && !cst_ini_is_dump(section))
        return section;
    section = cst_alloc(1, sizeof *section);
    *section = (struct cst_ini_section){ .name = name, .file = ini->file, .line = number };
    cst_table_put(&ini->by_name, key[0], key[1], section);
    return CST_APPEND(ini->sections, section);
}

static int parse_lines(struct cst_ini *ini, struct cst_lines *lines, struct cst_error *err)
{
    struct cst_ini_section *section = NULL;
    struct batch batch = { .count = 0 };

    for (char *line; (line = cst_lines_next(lines));) {
        if (*line == '[') {
            if (!(section = open_section(ini, line, lines->number, err)))
                return -1;
            continue;
        }

        char *value = line + strcspn(line, "=;#");

        if (*value != '=' || value == line)
            return cst_fail(err,
                            "%s:%u: expected KEY=VALUE, [SECTION] or a ; comment, not \"%.60s\"",
                            ini->file, lines->number, line);
        if (!section)
            return cst_fail(err, "%s:%u: \"%.60s\" needs a [SECTION] heading above it", ini->file,
                            lines->number, line);
        *value++ = '\0';
        if (strlen(value) > LONGEST_PARSED_VALUE)
            value[strcspn(value, ";#")] = '\0';
        value = cst_trim(value);
        CST_APPEND(section->entries,
                   (struct cst_ini_entry){ cst_trim(line), value, lines->number });
        if (strlen(value) <= LONGEST_PARSED_VALUE && strpbrk(value, ";#\"'"))
            batch.values[batch.count++] = value;
        if (batch.count == BATCH && parse_batch(&batch, ini->file, err) < 0)
            return -1;
    }
    return batch.count ? parse_batch(&batch, ini->file, err) : 0;
}

static struct cst_ini *from_lines(const char *name, struct cst_lines *lines, struct cst_error *err)
{
    struct cst_ini *ini = cst_alloc(1, sizeof *ini);

    ini->file = cst_copy(name);
    ini->text = lines->text;
    if (parse_lines(ini, lines, err) == 0)
        return ini;
    cst_ini_free(ini);
    return NULL;
}

struct cst_ini *cst_ini_read(const char *path, struct cst_error *err)
{
    struct cst_lines lines;

    return cst_lines_read(&lines, path, err) < 0 ? NULL : from_lines(path, &lines, err);
}

struct cst_ini *cst_ini_parse(const char *name, const void *text, size_t size,
                              struct cst_error *err)
{
    struct cst_lines lines;

    return cst_lines_copy(&lines, name, text, size, err) < 0 ? NULL : from_lines(name, &lines, err);
}

void cst_ini_free(struct cst_ini *ini)
{
    if (!ini)
        return;
    CST_EACH (section, ini->sections) {
        free((*section)->entries.at);
        free(*section);
    }
    free(ini->sections.at);
    cst_table_free(&ini->by_name);
    free(ini->text);
    free(ini->file);
    free(ini);
}

const struct cst_ini_section *cst_ini_section(const struct cst_ini *ini, const char *name)
{
    uint64_t key[2];

    return find_section(ini, name, key);
}

static bool same_value(const char *a, const char *b)
{
    uint64_t first, second;

    return !strcmp(a, b) ||
           (cst_parse_number(a, &first) && cst_parse_number(b, &second) && first == second);
}

static int find_entry(const struct cst_ini_section *section, const char *key,
                      const struct cst_ini_entry **found, struct cst_error *err)
{
    *found = NULL;
    if (!section)
        return 0;
    CST_EACH (entry, section->entries) {
        if (strcasecmp(entry->key, key) != 0 || !*entry->value)
            continue;
        if (*found && !same_value((*found)->value, entry->value))
            return cst_fail(err, "%s:%u: %s has another value on line %u; keep one of the two",
                            section->file, entry->line, key, (*found)->line);
        *found = entry;
    }
    return 0;
}

int cst_ini_text(const struct cst_ini_section *section, const char *key, const char **value,
                 struct cst_error *err)
{
    const struct cst_ini_entry *entry;

    if (find_entry(section, key, &entry, err) < 0)
        return -1;
    if (entry)
        *value = entry->value;
    return entry != NULL;
}

const char *cst_ini_require(const struct cst_ini_section *section, const char *key,
                            struct cst_error *err)
{
    const char *value = NULL;

    if (cst_ini_text(section, key, &value, err) == 0)
        cst_fail(err, "%s:%u: [%s] needs a line %s=...", section->file, section->line,
                 section->name, key);
    return value;
}

int cst_ini_entry_number(const struct cst_ini_section *section, const struct cst_ini_entry *entry,
                         uint64_t *value, struct cst_error *err)
{
    if (cst_parse_number(entry->value, value))
        return 0;
    return cst_fail(err, "%s:%u: %s is \"%.60s\"; write a number in decimal, or in hex after 0x",
                    section->file, entry->line, entry->key, entry->value);
}

int cst_ini_number(const struct cst_ini_section *section, const char *key, uint64_t *value,
                   struct cst_error *err)
{
    const struct cst_ini_entry *entry;

    if (find_entry(section, key, &entry, err) < 0)
        return -1;
    if (!entry)
        return 0;
    return cst_ini_entry_number(section, entry, value, err) < 0 ? -1 : 1;
}

char *cst_ini_next_item(char **list)
{
    for (char *item; (item = strsep(list, ","));)
        if (*(item = cst_trim(item)))
            return item;
    return NULL;
}

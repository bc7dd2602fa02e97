#include "snapshot/board.h"

#include <strings.h>
#include <sys/stat.h>

#include "common/text.h"
#include "snapshot/symbol_list.h"

#ifndef CST_BOARD_FILES
#define CST_BOARD_FILES "board-configs/juno-r2.ini"
#endif

/* Each file's text ends in a NUL, and an empty text ends the list. */
extern const char cst_board_texts[];
__asm__(".pushsection .rodata\n"
        ".globl cst_board_texts\n"
        "cst_board_texts:\n"
        ".irp file," CST_BOARD_FILES "\n"
        ".incbin \"\\file\"\n"
        ".byte 0\n"
        ".endr\n"
        ".byte 0\n"
        ".popsection");

enum {
    ENTRY_LIMIT = 4096 /* sources, or sections */
};

/* The NAME of a section called [KIND NAME], or NULL if it is of another kind. */
static const char *name_after(const char *kind, const struct cst_ini_section *section)
{
    size_t length = strlen(kind);

    if (strncasecmp(section->name, kind, length) != 0)
        return NULL;

    size_t spaces = strspn(section->name + length, " \t");

    return spaces ? section->name + length + spaces : NULL;
}

static bool among_words(const char *word, const char *words)
{
    size_t length = strlen(word);

    for (const char *at = words; *at; at += strspn(at, " \t")) {
        size_t size = strcspn(at, " \t");

        if (size == length && !strncasecmp(at, word, length))
            return true;
        at += size;
    }
    return false;
}

static int check_keys(const struct cst_ini_section *section, const char *known,
                      struct cst_error *err)
{
    CST_EACH (entry, section->entries)
        if (!among_words(entry->key, known))
            return cst_fail(err, "%s:%u: [%s] has no key \"%s\"; its keys are: %s", section->file,
                            entry->line, section->name, entry->key, known);
    return 0;
}

static int read_flag(const struct cst_ini_section *section, const char *key, bool *flag,
                     struct cst_error *err)
{
    const char *text = "no";

    if (cst_ini_text(section, key, &text, err) < 0)
        return -1;
    *flag = among_words(text, "yes true on 1");
    if (!*flag && !among_words(text, "no false off 0"))
        return cst_fail(err, "%s:%u: in [%s], %s must be yes or no", section->file, section->line,
                        section->name, key);
    return 0;
}

/* Addresses are hex with or without 0x, as device trees and sysfs names have them. */
static int read_address(const struct cst_ini_section *section, const char *key, uint64_t *address,
                        struct cst_error *err)
{
    const char *text = "0";

    if (cst_ini_text(section, key, &text, err) < 0)
        return -1;
    if (!cst_parse_hex(text, address))
        return cst_fail(err, "%s:%u: in [%s], %s must be a hex address, not \"%s\"", section->file,
                        section->line, section->name, key, text);
    return 0;
}

static int read_register(const struct cst_ini_section *section, const struct cst_ini_entry *entry,
                         struct cst_board_source *source, struct cst_error *err)
{
    for (enum cst_register reg = 0; reg < CST_REGISTER_COUNT; reg++) {
        uint64_t value = 0;

        if (strcasecmp(entry->key, cst_register_name(reg)) != 0)
            continue;
        if (cst_ini_number(section, entry->key, &value, err) < 0)
            return -1;
        if (value > UINT32_MAX)
            return cst_fail(err, "%s:%u: %s has 32 bits", section->file, entry->line, entry->key);
        source->regs[reg] = (uint32_t)value;
        return 0;
    }
    return cst_fail(err, "%s:%u: \"%s\" is not protocol, assumed, or a register such as TRCIDR0",
                    section->file, entry->line, entry->key);
}

static int read_core(const struct cst_ini_section *section, struct cst_board_source *source,
                     struct cst_error *err)
{
    const char *protocol = cst_ini_require(section, "protocol", err);

    if (!protocol || read_flag(section, "assumed", &source->regs_assumed, err) < 0)
        return -1;
    for (source->protocol = 0; strcasecmp(protocol, cst_protocol_name(source->protocol)) != 0;)
        if (++source->protocol == CST_PROTOCOL_COUNT)
            return cst_fail(err, "%s:%u: the protocol \"%s\" is not ETMv4, ETE, ETMv3, PTM or STM",
                            section->file, section->line, protocol);
    CST_EACH (entry, section->entries)
        if (!among_words(entry->key, "protocol assumed") &&
            read_register(section, entry, source, err) < 0)
            return -1;
    return 0;
}

static int find_core(const struct cst_board *board, const char *core, unsigned line,
                     struct cst_board_source *source, struct cst_error *err)
{
    CST_EACH (section, board->ini->sections) {
        const char *name = name_after("core", *section);

        if (name && !strcasecmp(name, core)) {
            source->core_type = strcasecmp(core, "STM") ? name : NULL;
            return read_core(*section, source, err);
        }
    }
    source->protocol = CST_STM;
    if (!strcasecmp(core, "STM"))
        return 0;
    return cst_fail(err, "%s:%u: there is no [core %s] section; add one", board->ini->file, line,
                    core);
}

static int read_source(struct cst_board *board, const struct cst_ini_entry *entry,
                       struct cst_error *err)
{
    struct cst_board_source source = { .cpu = -1 };
    const char *file = board->ini->file;
    char *rest = entry->value;
    const char *core = cst_ini_next_item(&rest), *cpu = cst_ini_next_item(&rest);
    const char *id = cst_ini_next_item(&rest);
    uint64_t cpu_number = 0, id_number = 0;
    bool has_cpu = cpu && !among_words(cpu, "none -");

    if (!core || !id || cst_ini_next_item(&rest) || !cst_parse_number(id, &id_number) ||
        (has_cpu && (!cst_parse_number(cpu, &cpu_number) || cpu_number >= CST_SET_LIMIT)))
        return cst_fail(err,
                        "%s:%u: expected \"ADDRESS = CORE, CPU, TRACE ID\", as in "
                        "\"0x22040000 = Cortex-A72, 1, 0x12\"",
                        file, entry->line);
    if (id_number == 0 || id_number >= 0x70)
        return cst_fail(err, "%s:%u: trace ID %s is reserved; use 0x01 to 0x6f", file, entry->line,
                        id);
    if (!cst_parse_hex(entry->key, &source.address)) {
        source.address = 0;
        if (strspn(entry->key, "0123456789"))
            return cst_fail(err, "%s:%u: \"%s\" is not a hex address", file, entry->line,
                            entry->key);
    }
    source.cpu = has_cpu ? (int)cpu_number : -1;
    source.trace_id = (uint8_t)id_number;
    CST_EACH (other, board->sources)
        if (other->trace_id == source.trace_id ||
            (source.address && other->address == source.address))
            return cst_fail(err, "%s:%u: an earlier source has this %s; each needs its own", file,
                            entry->line, other->trace_id == source.trace_id ? "ID" : "address");
    if (find_core(board, core, entry->line, &source, err) < 0)
        return -1;
    CST_APPEND(board->sources, source);
    return 0;
}

static int read_sink(struct cst_board *board, const struct cst_ini_section *section,
                     struct cst_error *err)
{
    struct cst_board_sink sink = { .name = name_after("sink", section) };

    if (check_keys(section, "address needs avoid", err) < 0 ||
        !cst_ini_require(section, "address", err) ||
        read_address(section, "address", &sink.address, err) < 0 ||
        read_address(section, "needs", &sink.needs, err) < 0 ||
        read_flag(section, "avoid", &sink.avoid, err) < 0)
        return -1;
    CST_APPEND(board->sinks, sink);
    return 0;
}

static int read_heading(struct cst_board *board, struct cst_error *err)
{
    const struct cst_ini_section *section = cst_ini_section(board->ini, "board");
    uint64_t version = CST_BOARD_VERSION;

    if (!section)
        return cst_fail(err,
                        "%s has no [board] section; \"cs-capture --list --as-board\" writes "
                        "a board file to start from",
                        board->ini->file);
    if (cst_ini_number(section, "version", &version, err) < 0)
        return -1;
    if (version != CST_BOARD_VERSION)
        return cst_fail(err, "%s is a board file of version %llu, and this release reads %d",
                        board->ini->file, (unsigned long long)version, CST_BOARD_VERSION);
    board->description = board->name = cst_ini_require(section, "name", err);
    board->compatible = "";
    if (!board->name || check_keys(section, "version name description compatible", err) < 0 ||
        cst_ini_text(section, "description", &board->description, err) < 0 ||
        cst_ini_text(section, "compatible", &board->compatible, err) < 0)
        return -1;
    return 0;
}

static int read_sections(struct cst_board *board, struct cst_error *err)
{
    if (board->ini->sections.count > ENTRY_LIMIT)
        return cst_fail(err, "%s has more than %d sections", board->ini->file, ENTRY_LIMIT);
    CST_EACH (at, board->ini->sections) {
        const struct cst_ini_section *section = *at;

        if (!strcasecmp(section->name, "sources")) {
            CST_EACH (entry, section->entries)
                if (read_source(board, entry, err) < 0)
                    return -1;
        } else if (name_after("sink", section)) {
            if (read_sink(board, section, err) < 0)
                return -1;
        } else if (!name_after("core", section) && strcasecmp(section->name, "board") != 0) {
            return cst_fail(err,
                            "%s:%u: [%s] is not [board], [sources], [core NAME] or [sink NAME]",
                            section->file, section->line, section->name);
        }
    }
    return 0;
}

/* Takes over `ini`, which may be NULL after a failure. */
static struct cst_board *board_from(struct cst_ini *ini, struct cst_error *err)
{
    if (!ini)
        return NULL;

    struct cst_board *board = cst_alloc(1, sizeof *board);

    board->ini = ini;
    if (read_heading(board, err) < 0 || read_sections(board, err) < 0) {
        cst_board_close(board);
        return NULL;
    }
    return board;
}

struct cst_board *cst_board_built_in(size_t index)
{
    const char *text = cst_board_texts;
    struct cst_error err;

    for (; index && *text; index--)
        text += strlen(text) + 1;
    return *text ? board_from(cst_ini_parse("built-in board", text, strlen(text), &err), &err)
                 : NULL;
}

char *cst_board_names(void)
{
    char *names = cst_copy("");
    struct cst_board *board;

    for (size_t i = 0; (board = cst_board_built_in(i)); i++) {
        char *longer = cst_format("%s%s%s", names, i ? ", " : "", board->name);

        free(names);
        names = longer;
        cst_board_close(board);
    }
    return names;
}

struct cst_board *cst_board_open(const char *name_or_path, struct cst_error *err)
{
    struct cst_board *board;
    struct stat status;

    for (size_t i = 0; (board = cst_board_built_in(i)); i++) {
        if (!strcasecmp(board->name, name_or_path))
            return board;
        cst_board_close(board);
    }
    if (strchr(name_or_path, '/') || stat(name_or_path, &status) == 0)
        return board_from(cst_ini_read(name_or_path, err), err);

    char *names = cst_board_names();

    cst_fail(err, "\"%s\" is neither a board file nor a built-in board; those are: %s",
             name_or_path, names);
    free(names);
    return NULL;
}

struct cst_board *cst_board_recognise(const char *compatible, size_t size)
{
    for (const char *at = compatible, *end; (end = memchr(at, 0, size));) {
        struct cst_board *board;

        for (size_t i = 0; (board = cst_board_built_in(i)); i++) {
            if (among_words(at, board->compatible))
                return board;
            cst_board_close(board);
        }
        size -= (size_t)(end + 1 - at);
        at = end + 1;
    }
    return NULL;
}

void cst_board_close(struct cst_board *board)
{
    if (!board)
        return;
    cst_ini_free(board->ini);
    free(board->sources.at);
    free(board->sinks.at);
    free(board);
}

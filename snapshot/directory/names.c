#include "snapshot/directory/names.h"

#include <strings.h>

/* Where several words have one value, the first is the one to write. */
struct word {
    const char *text;
    unsigned value;
};

static const struct word source_types[] = {
    { "ETM4", CST_ETMV4 },
    { "ETMv4", CST_ETMV4 },
    { "ETE", CST_ETE },
    { "ETM3", CST_ETMV3 },
    { "ETMv3", CST_ETMV3 },
    { "PTM1", CST_PTM },
    { "PTM", CST_PTM },
    { "PFT", CST_PTM },
    { "STM", CST_STM },
    { "ITM", CST_ITM },
    { 0 },
};

static const struct word buffer_formats[] = {
    { "coresight", CST_FRAMING_MEMORY },
    { "source_data", CST_FRAMING_NONE },
    { "dstream_coresight", CST_FRAMING_DSTREAM },
    { "coresight", CST_FRAMING_PORT },
    { 0 },
};

static const struct word dump_spaces[] = {
    { "N", CST_IN_EL1_NONSECURE | CST_IN_EL2_NONSECURE },
    { "S", CST_IN_EL1_SECURE | CST_IN_EL2_SECURE | CST_IN_EL3 },
    { "R", CST_IN_EL1_REALM | CST_IN_EL2_REALM },
    { "EL1N", CST_IN_EL1_NONSECURE },
    { "EL1S", CST_IN_EL1_SECURE },
    { "EL1R", CST_IN_EL1_REALM },
    { "EL2", CST_IN_EL2_NONSECURE },
    { "EL2S", CST_IN_EL2_SECURE },
    { "EL2R", CST_IN_EL2_REALM },
    { "EL3", CST_IN_EL3 },
    { "ROOT", CST_IN_ROOT },
    { "ANY", CST_IN_ANY },
    { "EL2N", CST_IN_EL2_NONSECURE },
    { "H", CST_IN_EL2_NONSECURE },
    { "P", CST_IN_EL1_NONSECURE },
    { "NP", CST_IN_EL1_NONSECURE },
    { "SP", CST_IN_EL1_SECURE },
    { 0 },
};

static const char *text_of(const struct word *words, unsigned value)
{
    while (words->text && words->value != value)
        words++;
    return words->text;
}

static const struct word *find(const struct word *words, const char *text)
{
    while (words->text && strcasecmp(words->text, text) != 0)
        words++;
    return words;
}

const char *cst_source_type_word(enum cst_protocol protocol)
{
    return text_of(source_types, protocol);
}

bool cst_parse_source_type(const char *word, enum cst_protocol *protocol)
{
    /* A version may follow; the registers say it better. */
    for (const struct word *type = source_types; type->text; type++)
        if (!strncasecmp(word, type->text, strlen(type->text))) {
            *protocol = (enum cst_protocol)type->value;
            return true;
        }
    return false;
}

const char *cst_buffer_format_word(enum cst_framing framing)
{
    return text_of(buffer_formats, framing);
}

bool cst_parse_buffer_format(const char *word, enum cst_framing *framing)
{
    const struct word *format = find(buffer_formats, word);

    *framing = (enum cst_framing)format->value;
    return format->text;
}

const char *cst_dump_space_word(uint8_t seen_in)
{
    return seen_in == CST_IN_ANY ? NULL : text_of(dump_spaces, seen_in);
}

bool cst_parse_dump_space(const char *word, uint8_t *seen_in)
{
    const struct word *space = find(dump_spaces, word);

    if (space->text)
        *seen_in = (uint8_t)space->value;
    return space->text;
}

bool cst_protocol_has_register(enum cst_protocol protocol, enum cst_register reg)
{
    switch (protocol) {
    case CST_ETMV4:
        return reg <= CST_TRCAUTHSTATUS;
    case CST_ETE:
        return reg <= CST_TRCIDR8 || reg == CST_TRCDEVARCH;
    case CST_ETMV3:
    case CST_PTM:
        return reg >= CST_ETMCR && reg <= CST_ETMTRACEIDR;
    case CST_STM:
        return reg == CST_STMTCSR;
    default:
        return reg == CST_ITMTCR;
    }
}

const char *cst_path_within(const char *path, const char *dir)
{
    size_t length = strcmp(dir, "/") ? strlen(dir) : 0;

    return !strncmp(path, dir, length) && path[length] == '/' ? path + length + 1 : NULL;
}

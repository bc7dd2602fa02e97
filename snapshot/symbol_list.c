#include "snapshot/symbol_list.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/lines.h"

bool cst_parse_hex(const char *text, uint64_t *value)
{
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;
    *value = 0;
    if (!*text)
        return false;
    /* By hand, since strtoull would be half the time of reading a kallsyms. */
    for (; *text; text++) {
        unsigned digit = (unsigned)(*text - '0'), letter = (unsigned)((*text | 0x20) - 'a');

        if ((digit > 9 && letter > 5) || *value >> 60)
            return false;
        *value = *value << 4 | (digit > 9 ? letter + 10 : digit);
    }
    return true;
}

/* Cuts a trailing comment and "[module]" off `name`, which may hold spaces if it is demangled. */
static char *cut_module(char *name)
{
    for (char *at = name; *(at += strcspn(at, " \t"));) {
        char *gap = at;

        at += strspn(at, " \t");
        if (*at == '#' || *at == ';') {
            *gap = '\0';
            return NULL;
        }

        size_t length = strcspn(at, " \t");

        if (*at == '[' && length > 2 && at[length - 1] == ']') {
            *gap = at[length - 1] = '\0';
            return at + 1;
        }
    }
    return NULL;
}

/* Returns false if the line is not one of a symbol list. */
static bool add_line(struct cst_recording *rec, char *line)
{
    const char *first = cst_next_word(&line);
    struct cst_listed_symbol symbol = { 0 };
    uint64_t size;

    /* nm gives an undefined symbol no address, and old kernels print a null one in words. */
    if (first[1] == '\0' && strchr("Uvw", *first))
        return true;
    if (!cst_parse_hex(first, &symbol.address) && strcmp(first, "(null)") != 0)
        return false;

    const char *type = cst_next_word(&line);

    if (*type && type[1] && cst_parse_hex(type, &size)) /* nm -S */
        type = cst_next_word(&line);
    if (!*type || type[1] || !*line || !(isalpha((unsigned char)*type) || strchr("?-", *type)))
        return false;
    symbol.type = *type;
    symbol.module = cst_keep(rec, cut_module(line));
    symbol.name = line;
    CST_APPEND(rec->symbols, symbol);
    return true;
}

int cst_symbol_list_read(struct cst_recording *rec, const char *path, struct cst_error *err)
{
    size_t before = rec->symbols.count;
    struct cst_lines lines;
    bool any_address = false;
    char *line;

    if (cst_lines_read(&lines, path, err) < 0)
        return -1;
    while ((line = cst_lines_next(&lines)) && add_line(rec, line))
        ;
    cst_adopt(rec, lines.text);
    if (line) {
        rec->symbols.count = before;
        return cst_fail(err,
                        "%s:%u: expected \"ADDRESS TYPE NAME\", as in /proc/kallsyms or "
                        "System.map; remove the line, or put # before it",
                        path, lines.number);
    }
    for (size_t i = before; i < rec->symbols.count && !any_address; i++)
        any_address = rec->symbols.at[i].address;
    if (rec->symbols.count == before)
        cst_add_problem(rec, CST_PROBLEM_NO_SYMBOLS, "%s lists no symbols", path);
    else if (!any_address)
        cst_add_problem(rec, CST_PROBLEM_NO_SYMBOLS,
                        "every address in %s is zero, because the kernel hid them; read "
                        "/proc/kallsyms as root, with the sysctl kernel.kptr_restrict below 2",
                        path);
    if (!any_address)
        rec->symbols.count = before;
    return 0;
}

void cst_symbol_list_write(const struct cst_recording *rec, struct cst_output *out)
{
    CST_EACH (symbol, rec->symbols) {
        cst_put_format(out, "%016" PRIx64 " %c ", symbol->address,
                       isalpha((unsigned char)symbol->type) ? symbol->type : '?');
        cst_put_printable(out, *symbol->name ? symbol->name : "?");
        if (symbol->module) {
            cst_put_text(out, "\t[");
            cst_put_printable(out, symbol->module);
            cst_put_text(out, "]");
        }
        cst_put_text(out, "\n");
    }
}

const struct cst_listed_symbol *cst_listed_symbol(const struct cst_recording *rec, const char *name)
{
    CST_EACH (symbol, rec->symbols)
        if (!symbol->module && !strcmp(symbol->name, name))
            return symbol;
    return NULL;
}

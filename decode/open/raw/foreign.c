#include "decode/open/raw/foreign.h"

#include <ctype.h>

#include "common/memory.h"

enum {
    LEAST_TEXT = 8,
    MOST_TEXT = 4096,
};

#define MAGIC(text) text, sizeof(text) - 1
#define UNPACK(kind) kind ", not a trace; unpack it, and give what is inside"

/* Trace has zeros in every sync point, and is full of bytes that are no UTF-8. */
bool cst_is_text(struct cst_bytes file)
{
    size_t size = CST_MIN(file.size, (size_t)MOST_TEXT), plain = 0;
    bool is_utf16 =
        size > 2 && (!memcmp(file.at, "\xff\xfe", 2) || !memcmp(file.at, "\xfe\xff", 2));

    /* Some editors and buffers end a text with Ctrl-Z or zeros. */
    while (size == file.size && size && (file.at[size - 1] == 0x1a || !file.at[size - 1]))
        size = --file.size;
    for (size_t i = is_utf16 ? 2 : 0; i < size; i++) {
        if (is_utf16 && !file.at[i] && (i ^ 1) < size && file.at[i ^ 1]) {
            plain++;
            continue;
        }
        if (file.at[i] >= 0xf5 || (iscntrl(file.at[i]) && !isspace(file.at[i])))
            return false;
        plain += file.at[i] < 0x80;
    }
    return size >= LEAST_TEXT && 2 * plain > size;
}

const char *cst_foreign_kind(struct cst_bytes file)
{
    static const struct {
        size_t offset;
        const char *magic;
        size_t size;
        const char *kind;
    } kinds[] = {
        { 0, MAGIC("\177ELF"),
          "an ELF file, not a trace; give the trace as the input, and this file with --elf or -k" },
        { 56, MAGIC("ARM\x64"),
          "a kernel image, not a trace; give the trace as the input, and the kernel's vmlinux "
          "with -k" },
        { 0, MAGIC("\x1f\x8b\x08"), UNPACK("a gzip file") },
        { 0, MAGIC("\3757zXZ"), UNPACK("an xz file") },
        { 4, MAGIC("1AY&SY"), UNPACK("a bzip2 file") },
        { 0, MAGIC("PK\3\4"), UNPACK("a zip archive") },
        { 0, MAGIC("7z\xbc\xaf\x27\x1c"), UNPACK("a 7-Zip archive") },
    };

    for (size_t i = 0; i < CST_LENGTH(kinds); i++)
        if (file.size >= kinds[i].offset + kinds[i].size &&
            !memcmp(file.at + kinds[i].offset, kinds[i].magic, kinds[i].size))
            return kinds[i].kind;
    return NULL;
}

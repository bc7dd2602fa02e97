#include "common/lines.h"

#include <iconv.h>
#include <unistd.h>

#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Returns NULL if `bytes` are not UTF-16. */
static char *from_utf16(char *bytes, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t room = 2 * *size;

    if ((intptr_t)converter == -1)
        return NULL;

    char *text = cst_alloc(room + 1, 1), *end = text;

    if (iconv(converter, &bytes, size, &end, &room) == (size_t)-1) {
        free(text);
        text = NULL;
    } else {
        *size = (size_t)(end - text);
    }
    iconv_close(converter);
    return text;
}

/* Takes over `text`, which has a NUL after its `size` bytes. */
static int start(struct cst_lines *lines, const char *name, char *text, size_t size,
                 struct cst_error *err)
{
    if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2)) {
        char *wide = text;

        text = from_utf16(wide, &size);
        free(wide);
    }
    /* DOS editors end a file with Ctrl-Z, and fixed-size buffers with zeros. */
    while (text && size && (text[size - 1] == '\x1a' || !text[size - 1]))
        text[--size] = '\0';
    if (!text || strlen(text) != size) {
        free(text);
        return cst_fail(err, "%s: not a text file; if it should be one, save it as UTF-8", name);
    }
    /* Text pasted from a web page has these. */
    for (char *at = text; (at = strstr(at, NO_BREAK_SPACE));)
        at[0] = at[1] = ' ';
    *lines = (struct cst_lines){ text, text, 0 };
    return 0;
}

int cst_lines_read(struct cst_lines *lines, const char *path, struct cst_error *err)
{
    uint64_t stated = 0;
    int fd = cst_file_open(path, &stated, err);
    size_t size = 0, room = 0;
    char *text = NULL;
    ssize_t got = 1;

    *lines = (struct cst_lines){ 0 };
    if (fd < 0)
        return -1;
    while (got > 0 && CST_MAX(stated, size) <= CST_TEXT_LIMIT) {
        if (size == room) {
            room = CST_MAX(2 * room, (size_t)stated + 4096);
            text = cst_resize(text, room + 1, 1);
        }
        got = read(fd, text + size, room - size);
        size += got > 0 ? (size_t)got : 0;
    }
    if (got < 0)
        cst_fail_errno(err, "%s", path);
    else if (got > 0)
        cst_fail(err, "%s: larger than the limit of %s for a text file", path,
                 cst_show_size(CST_TEXT_LIMIT).text);
    close(fd);
    if (got) {
        free(text);
        return -1;
    }
    text[size] = '\0';
    return start(lines, path, text, size, err);
}

int cst_lines_copy(struct cst_lines *lines, const char *name, const void *bytes, size_t size,
                   struct cst_error *err)
{
    *lines = (struct cst_lines){ 0 };
    return start(lines, name, memcpy(cst_alloc(size + 1, 1), bytes, size), size, err);
}

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

char *cst_trim(char *text)
{
    while (is_blank(*text))
        text++;
    for (char *end = text + strlen(text); end > text && is_blank(end[-1]);)
        *--end = '\0';
    return text;
}

char *cst_lines_next(struct cst_lines *lines)
{
    while (*lines->next) {
        char *line = lines->next, *end = line + strcspn(line, "\r\n");

        /* A serial console's log may end its lines in CR CR LF. */
        if (*end == '\r' && end[1] == '\r' && end[2] == '\n')
            lines->next = end + 3;
        else
            lines->next = end + (*end == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        lines->number++;
        *end = '\0';
        if (*line == *UTF8_BOM && !strncmp(line, UTF8_BOM, 3))
            line += 3;
        line = cst_trim(line);
        if (*line && *line != '#' && *line != ';')
            return line;
    }
    return NULL;
}

char *cst_next_word(char **line)
{
    char *word = *line, *end = word + strcspn(word, " \t");

    while (is_blank(*end))
        *end++ = '\0';
    *line = end;
    return word;
}

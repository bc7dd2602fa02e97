#include "capture/hardware/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/text.h"

struct path {
    char text[PATH_MAX];
};

static void compose(struct path *path, const char *root, const char *format, va_list args)
{
    size_t used = CST_MIN(strlen(root), sizeof path->text - 1);

    memcpy(path->text, root, used);
    vsnprintf(path->text + used, sizeof path->text - used, format, args);
}

/* Declares `path`, from the `root`, `format` and further arguments of the function it is in. */
#define COMPOSE_PATH()                                                                             \
    struct path path;                                                                              \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    compose(&path, root, format, args);                                                            \
    va_end(args)

/* Returns the size, or -1. The text always ends in a NUL. */
static ssize_t read_start(const struct path *path, char *text, size_t room)
{
    int fd = open(path->text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);

    if (fd >= 0)
        close(fd);
    text[size < 0 ? 0 : size] = '\0';
    return size;
}

static struct cst_value read_value(const struct path *path)
{
    struct cst_value value = { 0 };
    ssize_t size = read_start(path, value.text, sizeof value.text);

    memcpy(value.raw, value.text, sizeof value.raw);
    value.present = size >= 0;
    value.size = size < 0 ? 0 : (size_t)size;
    while (size > 0 && isspace((unsigned char)value.text[size - 1]))
        value.text[--size] = '\0';
    return value;
}

struct cst_value cst_sysfs_text(const char *root, const char *format, ...)
{
    COMPOSE_PATH();
    return read_value(&path);
}

uint64_t cst_sysfs_number(uint64_t fallback, const char *root, const char *format, ...)
{
    COMPOSE_PATH();
    struct cst_value value = read_value(&path);
    uint64_t number;

    return cst_parse_number(value.text, &number) ? number : fallback;
}

bool cst_sysfs_exists(const char *root, const char *format, ...)
{
    COMPOSE_PATH();
    return access(path.text, F_OK) == 0;
}

uint64_t cst_sysfs_field(uint64_t fallback, const char *key, int base, const char *root,
                         const char *format, ...)
{
    COMPOSE_PATH();
    char text[8192];
    size_t length = strlen(key);

    read_start(&path, text, sizeof text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (!strncmp(line, key, length) && line[length] == ':')
            return strtoull(line + length + 1, NULL, base);
    return fallback;
}

struct cst_set cst_cpus_online(const char *root)
{
    struct cst_set online = { 0 };

    cst_parse_set(cst_sysfs_text(root, "/sys/devices/system/cpu/online").text, &online);
    return online;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

struct cst_names cst_sysfs_list(const char *root, const char *format, ...)
{
    COMPOSE_PATH();
    struct cst_names names = { 0 };
    DIR *dir = opendir(path.text);

    if (!dir)
        return names;
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            CST_APPEND(names.list, cst_copy(entry->d_name));
    closedir(dir);
    CST_SORT(names.list, compare_names);
    return names;
}

void cst_names_free(struct cst_names *names)
{
    CST_EACH (name, names->list)
        free(*name);
    free(names->list.at);
    *names = (struct cst_names){ 0 };
}

int cst_write_all(int fd, const void *data, size_t size)
{
    for (const char *at = data; size;) {
        ssize_t done = write(fd, at, size);

        if (done == 0)
            errno = EIO;
        if (done <= 0)
            return -1;
        at += done;
        size -= (size_t)done;
    }
    return 0;
}

void cst_close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int cst_sysfs_write(const char *root, const char *path, const char *value)
{
    char *whole = cst_format("%s%s", root, path), *line = cst_format("%s\n", value);
    int fd = open(whole, O_WRONLY | O_TRUNC | O_NONBLOCK | O_CLOEXEC);
    int result = fd < 0 ? -1 : cst_write_all(fd, line, strlen(line)), cause = errno;

    if (fd >= 0)
        close(fd);
    free(whole);
    free(line);
    errno = cause;
    return result;
}

struct cst_value cst_boot_id(const char *root)
{
    return cst_sysfs_text(root, "/proc/sys/kernel/random/boot_id");
}

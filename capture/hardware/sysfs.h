/* The small files of /sys and /proc. Every path is a format, and lies under `root` ("" for /). */
#ifndef CST_CAPTURE_HARDWARE_SYSFS_H
#define CST_CAPTURE_HARDWARE_SYSFS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/memory.h"
#include "common/text.h"

#define CST_DEVICES "/sys/bus/coresight/devices"

struct cst_value {
    bool present;   /* it could be read */
    size_t size;    /* in bytes, before trimming */
    char text[512]; /* without white space at its end */
    uint8_t raw[8]; /* its first bytes as they are */
};

struct cst_value cst_sysfs_text(const char *root, const char *format, ...) CST_PRINTF(2);

/* Decimal or 0x hex; `fallback` if the file is absent or holds something else. */
uint64_t cst_sysfs_number(uint64_t fallback, const char *root, const char *format, ...)
    CST_PRINTF(3);

bool cst_sysfs_exists(const char *root, const char *format, ...) CST_PRINTF(2);

/* The number after "KEY:" in a file such as meminfo; `fallback` if there is none. */
uint64_t cst_sysfs_field(uint64_t fallback, const char *key, int base, const char *root,
                         const char *format, ...) CST_PRINTF(5);

/* Empty if it is not known. */
struct cst_set cst_cpus_online(const char *root);

/* A UUID that is new at each boot. */
struct cst_value cst_boot_id(const char *root);

struct cst_names {
    CST_LIST(char *) list;
};

/* A directory's entries but for those that begin with a dot, in version order. May be empty. */
struct cst_names cst_sysfs_list(const char *root, const char *format, ...) CST_PRINTF(2);
void cst_names_free(struct cst_names *names);

/* One write of a line to a file that exists. Returns 0, or -1 and errno. */
int cst_sysfs_write(const char *root, const char *path, const char *value);

/* All of `size` bytes. Returns 0, or -1 and errno. */
int cst_write_all(int fd, const void *data, size_t size);

/* Closes a descriptor unless it is -1, and makes it -1. */
void cst_close_once(int *fd);

static inline void cst_set_add(struct cst_set *set, int cpu)
{
    set->bits[cpu / 8] |= (uint8_t)(1U << cpu % 8);
    set->any = true;
}

#endif

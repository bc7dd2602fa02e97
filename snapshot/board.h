/* Board files: what sysfs, or a raw dump of a sink, cannot tell. See docs/board-files.md. */
#ifndef CST_SNAPSHOT_BOARD_H
#define CST_SNAPSHOT_BOARD_H

#include "snapshot/ini.h"
#include "snapshot/recording.h"

enum {
    CST_BOARD_VERSION = 1
};

struct cst_board_source {
    uint64_t address;      /* 0 if the file names it some other way */
    const char *core_type; /* such as "Cortex-A53"; NULL for an STM */
    int cpu;               /* its usual number, which a running kernel overrules; -1 for none */
    uint8_t trace_id;      /* the one that Linux gives it */
    enum cst_protocol protocol;
    uint32_t regs[CST_REGISTER_COUNT]; /* those that the file gives; the rest are 0 */
    bool regs_assumed;                 /* they are a guess from a similar core */
};

struct cst_board_sink {
    const char *name;
    uint64_t address;
    uint64_t needs; /* it gets no trace unless the kernel drives a device here; 0 for none */
    bool avoid;     /* use it only when it is asked for */
};

struct cst_board {
    const char *name, *description;
    const char *compatible; /* device-tree strings, with spaces between them */
    CST_LIST(struct cst_board_source) sources;
    CST_LIST(struct cst_board_sink) sinks;
    struct cst_ini *ini; /* holds the text */
};

/* A built-in board by name, in any letter case, or a file. Returns NULL on failure. */
struct cst_board *cst_board_open(const char *name_or_path, struct cst_error *err);

/* The built-in boards in turn; NULL when `index` is past the last. The caller closes it. */
struct cst_board *cst_board_built_in(size_t index);

/*
 * The built-in board that a device tree's `compatible` property names, or NULL. Its strings each
 * end in a NUL, and the most specific comes first.
 */
struct cst_board *cst_board_recognise(const char *compatible, size_t size);

/* The names of the built-in boards, with commas between them. The caller frees it. */
char *cst_board_names(void);

/* Accepts NULL. */
void cst_board_close(struct cst_board *board);

#endif

/* The running kernel: its code as it is after boot-time patching, its symbols, and its options. */
#ifndef CST_CAPTURE_KERNEL_H
#define CST_CAPTURE_KERNEL_H

#include "capture/topology.h"

/* Appends /proc/kallsyms to rec->symbols, in address order. */
int cst_kernel_symbols(struct cst_recording *rec, const char *root, struct cst_error *err);

static inline bool cst_is_text_symbol(const struct cst_listed_symbol *symbol)
{
    return symbol->type && strchr("tTwW", symbol->type);
}

/* The text of /proc/modules, or NULL. The caller frees it. */
char *cst_kernel_modules(const char *root);

/*
 * Adds the symbols, and the code of the kernel, its modules and its entry trampoline, as files in
 * `dir`. `modules` is as it was before the capture. What cannot be had becomes a problem.
 */
void cst_kernel_collect(struct cst_recording *rec, const char *root, const char *modules,
                        const char *dir);

/* Fails if the kernel's code cannot be read, with what to do about it. */
int cst_kernel_check(const char *root, struct cst_error *err);

/* Whether this source's context ID is the running thread's ID, as this process knows it. */
bool cst_kernel_names_threads(const struct cst_topology *topology, const struct cst_device *source);

bool cst_in_pid_namespace(void);

#endif

/* The pieces of kernel code that there were during a capture, each copied as soon as it is known.
 */
#ifndef CST_CAPTURE_KERNEL_REGIONS_H
#define CST_CAPTURE_KERNEL_REGIONS_H

#include "capture/kernel/events.h"
#include "capture/kernel/kcore.h"

/* The kernel's text, a module's, BPF programs, or a page of kprobe slots. */
struct cst_kernel_region {
    const char *name;
    const char *symbol; /* its one function, if a KSYMBOL record made it */
    uint64_t start, end;
    bool is_module;
    bool gone;            /* its memory was freed, so there is no later copy */
    struct cst_span life; /* nothing else can have run at its addresses */
    uint32_t *first;      /* the first copy; NULL if that came too soon or too late */
    uint64_t copied;      /* when that was done */
};

struct cst_kernel_regions {
    const char *root;
    struct cst_kcore kcore;
    struct cst_recording *listed; /* the symbols at the start, in address order; it keeps names */
    CST_LIST(struct cst_kernel_region) list; /* the kernel's text comes first */
};

/* Appends /proc/kallsyms to rec->symbols, in address order. */
int cst_kernel_symbols(struct cst_recording *rec, const char *root, struct cst_error *err);

static inline bool cst_is_text_symbol(const struct cst_listed_symbol *symbol)
{
    return symbol->type && strchr("tTwW", symbol->type);
}

/* Copies the text, and the regions that the symbols show. */
void cst_kernel_regions_begin(struct cst_kernel_regions *regions);

/* Adds and ends regions as the news says. With `thorough`, it looks at the modules in any case. */
void cst_kernel_regions_update(struct cst_kernel_regions *regions, struct cst_kernel_events *events,
                               bool thorough);

/* Adds the init code of each new module that is still starting, as one is that has oopsed there. */
void cst_kernel_regions_add_inits(struct cst_kernel_regions *regions);

void cst_kernel_regions_free(struct cst_kernel_regions *regions);

#endif

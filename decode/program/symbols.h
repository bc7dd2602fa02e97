/* Names for addresses. Each image's symbols load on first use. For one thread only. */
#ifndef CST_PROGRAM_SYMBOLS_H
#define CST_PROGRAM_SYMBOLS_H

#include "snapshot/recording.h"

/* One function of one image, however many processes map it and wherever they do. */
struct cst_function {
    uint32_t id;                   /* dense, from 0 */
    const char *name;              /* demangled, and safe for a terminal */
    const char *symbol;            /* as the symbol table spells it */
    const struct cst_image *image; /* NULL if only a symbol list knows it */
    uint64_t size;
    bool unnamed; /* it stands for an image's code that has no symbol; `name` is the file's */
    bool stub;    /* a PLT entry, named "function@plt" */
};

struct cst_symbols;

/* `rec` must outlive the result. */
struct cst_symbols *cst_symbols_open(const struct cst_recording *rec);

/* Accepts NULL. */
void cst_symbols_close(struct cst_symbols *symbols);

/*
 * The function at `address`, and the offset into it (into the file, for an unnamed one). With a
 * mapping that holds the address the result is never NULL. With `mapping` NULL, only the
 * recording's symbol list and kernel are searched.
 */
const struct cst_function *cst_function_at(struct cst_symbols *symbols,
                                           const struct cst_mapping *mapping, uint64_t address,
                                           uint64_t *offset);

#endif

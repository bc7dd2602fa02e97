/* Takes out of text what should not be passed on: kernel addresses, which defeat KASLR. */
#ifndef CST_EXPORT_HTML_REDACTION_H
#define CST_EXPORT_HTML_REDACTION_H

#include "decode/select/totals.h"

enum {
    CST_FEWEST_ADDRESS_DIGITS = 8
};

#define CST_REDACTED "[kernel address]"

/* Whether the recording may have a kernel in the top of a 32-bit address space. */
bool cst_may_have_32_bit_kernel(const struct cst_recording *rec, const struct cst_totals *totals);

bool cst_is_kernel_address(uint64_t value, bool kernel_is_32_bit);

/* A copy of `text` with CST_REDACTED for each kernel address in hex. The caller frees it. */
char *cst_redact_kernel_addresses(const char *text, bool kernel_is_32_bit);

/* Cuts off the operand of an instruction that loads part of an address, as BPF and veneers do. */
void cst_redact_assembly(char *assembly);

#endif

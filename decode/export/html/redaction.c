#include "decode/export/html/redaction.h"

#include <ctype.h>

#include "decode/engine/traits.h"

/* The lowest module address, of a 1G/3G split. The very top has fixed pages and negative numbers.
 */
#define KERNEL_START_32 0x3f000000ULL
#define KERNEL_END_32 0xff000000ULL

/* Linux has at most 52 bits of address. */
#define KERNEL_START_64 0xfff0000000000000ULL
#define KERNEL_END_64 0xffffffff00000000ULL

static bool has_32_bit_kernel_address(const struct cst_space *space)
{
    CST_EACH (mapping, space->mappings)
        if (mapping->start >= KERNEL_START_32 && mapping->start < KERNEL_END_32)
            return true;
    return false;
}

bool cst_may_have_32_bit_kernel(const struct cst_recording *rec, const struct cst_totals *totals)
{
    if (has_32_bit_kernel_address(rec->kernel) || has_32_bit_kernel_address(rec->supplied))
        return true;
    CST_EACH (entry, totals->holes) {
        const struct cst_hole *hole = entry->value;

        if (hole && hole->level > 0 && hole->highest >= KERNEL_START_32 &&
            hole->lowest < KERNEL_END_32)
            return true;
    }
    CST_EACH (source, rec->sources)
        if (((*source)->protocol == CST_ETMV3 || (*source)->protocol == CST_PTM) &&
            !cst_traits_of(*source).m_profile)
            return true;
    return false;
}

bool cst_is_kernel_address(uint64_t value, bool kernel_is_32_bit)
{
    return (value >= KERNEL_START_64 && value < KERNEL_END_64) ||
           (kernel_is_32_bit && value >= KERNEL_START_32 && value < KERNEL_END_32);
}

char *cst_redact_kernel_addresses(const char *text, bool kernel_is_32_bit)
{
    char *copy = cst_alloc(strlen(text) + 1, sizeof CST_REDACTED / 8), *to = copy;

    while (*text) {
        const char *digits = text + (text[0] == '0' && text[1] == 'x' ? 2 : 0);
        size_t length = 0;

        while (isxdigit((unsigned char)digits[length]))
            length++;

        const char *end = CST_MAX(digits + length, text + 1);

        to = length >= CST_FEWEST_ADDRESS_DIGITS &&
                     cst_is_kernel_address(strtoull(digits, NULL, 16), kernel_is_32_bit)
                 ? stpcpy(to, CST_REDACTED)
                 : mempcpy(to, text, (size_t)(end - text));
        text = end;
    }
    return copy;
}

void cst_redact_assembly(char *assembly)
{
    char *operand = strchr(assembly, '#');

    if (operand && (!strncmp(assembly, "movk", 4) || !strncmp(assembly, "movt", 4)))
        memcpy(operand, "#?", sizeof "#?");
}

#include "decode/program/disassembly/a64_extensions.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/memory.h"

/*
 * The parts of a word:
 *   d n m    the X register in bits 4:0, 9:5, 20:16; in capitals, 31 is sp rather than xzr
 *   t s u v  bits 4:0 and 20:16 as wide as bits 31:30 say, and the register after each (a pair)
 *   T S      the first of those pairs, whose width is in bit 30
 *   w y W    bits 4:0 and 20:16 as wide as bit 31 says; for W, 31 is sp
 *   Z B      the value that a MOVZ or MOVN moves, and a bitmask immediate
 *   z        "b" or "h" for a narrow access
 *   a c      the ordering of an atomic operation, and of a compare-and-swap
 *   o k h    the operation, the key (bit 10), and a comparison (bits 23:21)
 *   q        the condition in bits 3:0
 *   i j g    offsets: 9 bits unscaled, 10 bits in doublewords, 9 bits in tag granules
 *   e f b    immediates: bits 15:0, bits 20:15, bit 8
 */
static const struct cst_form forms[] = {
    /* Aliases */
    { 0x7f800000, 0x52800000, "mov %w, #%Z" },
    { 0x7f800000, 0x12800000, "mov %w, #%Z" },
    { 0x7f8003e0, 0x320003e0, "mov %W, #%B" },
    { 0xff00001e, 0x54000002, "b.%q" },
    /* Unprivileged loads, which Capstone refuses if they overwrite their base */
    { 0x3fe00c00, 0x38400800, "ldtr%z %t, [%N%i]" },
    { 0xbfe00c00, 0x38800800, "ldtrs%z %d, [%N%i]" },
    { 0xbfe00c00, 0x38c00800, "ldtrs%z %t, [%N%i]" },
    { 0xffe00c00, 0xb8800800, "ldtrsw %d, [%N%i]" },
    { 0x3fe00c00, 0x38000800, "sttr%z %t, [%N%i]" },
    /* Atomics, and acquire and release */
    { 0x3fa08c1f, 0x3820001f, "st%o%a%z %s, [%N]" },
    { 0x3f208c00, 0x38200000, "ld%o%a%z %s, %t, [%N]" },
    { 0x3f20fc00, 0x38208000, "swp%a%z %s, %t, [%N]" },
    { 0x3fa07c00, 0x08a07c00, "cas%c%z %s, %t, [%N]" },
    { 0xbfa17c01, 0x08207c00, "casp%c %S, %v, %T, %u, [%N]" },
    { 0x3ffffc00, 0x38bfc000, "ldapr%z %t, [%N]" },
    { 0x3ffffc00, 0x08df7c00, "ldlar%z %t, [%N]" },
    { 0x3ffffc00, 0x089f7c00, "stllr%z %t, [%N]" },
    { 0x3fe00c00, 0x19000000, "stlur%z %t, [%N%i]" },
    { 0x3fe00c00, 0x19400000, "ldapur%z %t, [%N%i]" },
    { 0xbfe00c00, 0x19800000, "ldapurs%z %d, [%N%i]" },
    { 0xbfe00c00, 0x19c00000, "ldapurs%z %t, [%N%i]" },
    { 0xffe00c00, 0x99800000, "ldapursw %d, [%N%i]" },
    /* Pointer authentication */
    { 0xfffff800, 0xdac10000, "paci%k %d, %N" },
    { 0xfffff800, 0xdac10800, "pacd%k %d, %N" },
    { 0xfffff800, 0xdac11000, "auti%k %d, %N" },
    { 0xfffff800, 0xdac11800, "autd%k %d, %N" },
    { 0xfffffbe0, 0xdac123e0, "paciz%k %d" },
    { 0xfffffbe0, 0xdac12be0, "pacdz%k %d" },
    { 0xfffffbe0, 0xdac133e0, "autiz%k %d" },
    { 0xfffffbe0, 0xdac13be0, "autdz%k %d" },
    { 0xffffffe0, 0xdac143e0, "xpaci %d" },
    { 0xffffffe0, 0xdac147e0, "xpacd %d" },
    { 0xffe0fc00, 0x9ac03000, "pacga %d, %n, %M" },
    { 0xfffff81f, 0xd61f081f, "bra%kz %n" },
    { 0xfffff81f, 0xd63f081f, "blra%kz %n" },
    { 0xfffff800, 0xd71f0800, "bra%k %n, %D" },
    { 0xfffff800, 0xd73f0800, "blra%k %n, %D" },
    { 0xfffffbff, 0xd65f0bff, "reta%k" },
    { 0xfffffbff, 0xd69f0bff, "ereta%k" },
    { 0xfffffbe0, 0xd65f0be0, "reta%ksppcr %d" },
    { 0xffe0001f, 0x5500001f, "retaasppc" },
    { 0xffe0001f, 0x5520001f, "retabsppc" },
    { 0xffe0001f, 0xf380001f, "autiasppc" },
    { 0xffe0001f, 0xf3a0001f, "autibsppc" },
    { 0xfffffbff, 0xdac1a3fe, "paci%ksppc" },
    { 0xfffffbff, 0xdac183fe, "pacnbi%ksppc" },
    { 0xfffff81f, 0xdac1901e, "auti%ksppcr %n" },
    { 0xffa00c00, 0xf8200400, "ldraa %d, [%N%j]" },
    { 0xffa00c00, 0xf8200c00, "ldraa %d, [%N%j]!" },
    { 0xffa00c00, 0xf8a00400, "ldrab %d, [%N%j]" },
    { 0xffa00c00, 0xf8a00c00, "ldrab %d, [%N%j]!" },
    /* Memory tags */
    { 0xfffffc00, 0x9adf1000, "irg %D, %N" },
    { 0xffe0fc00, 0x9ac01000, "irg %D, %N, %m" },
    { 0xffe0fc00, 0x9ac01400, "gmi %d, %N, %m" },
    { 0xffe00c00, 0xd9600000, "ldg %d, [%N%g]" },
    { 0xffe00c00, 0xd9200800, "stg %D, [%N%g]" },
    { 0xffe00c00, 0xd9600800, "stzg %D, [%N%g]" },
    { 0xffe00c00, 0xd9a00800, "st2g %D, [%N%g]" },
    { 0xffe00c00, 0xd9e00800, "stz2g %D, [%N%g]" },
    /* The guarded control stack */
    { 0xffffffe0, 0xd50b7700, "gcspushm %d" },
    { 0xffffffff, 0xd52b773f, "gcspopm" },
    { 0xffffffe0, 0xd52b7720, "gcspopm %d" },
    { 0xffffffe0, 0xd50b7740, "gcsss1 %d" },
    { 0xffffffe0, 0xd52b7760, "gcsss2 %d" },
    /* Branches, transactions, and processor state */
    { 0xff000010, 0x54000010, "bc.%q" },
    { 0x7f00c000, 0x74000000, "cb%h %w, %y," },
    { 0xff00c000, 0x74008000, "cbb%h %w, %y," },
    { 0xff00c000, 0x7400c000, "cbh%h %w, %y," },
    { 0x7f004000, 0x75000000, "cb%h %w, #%f," },
    { 0xffffffe0, 0xd5233060, "tstart %d" },
    { 0xffffffe0, 0xd5233160, "ttest %d" },
    { 0xffffffff, 0xd503307f, "tcommit" },
    { 0xffffffe0, 0xd5031000, "wfet %d" },
    { 0xffffffe0, 0xd5031020, "wfit %d" },
    { 0xffffffe0, 0xd50b72e0, "trcit %d" },
    { 0xffffffff, 0xd50330ff, "sb" },
    { 0xffffffff, 0xd503309f, "ssbb" },
    { 0xffffffff, 0xd503349f, "pssbb" },
    { 0xfffffeff, 0xd500409f, "msr pan, #%b" },
    { 0xfffffeff, 0xd500407f, "msr uao, #%b" },
    { 0xfffffeff, 0xd503403f, "msr ssbs, #%b" },
    { 0xfffffeff, 0xd503405f, "msr dit, #%b" },
    { 0xfffffeff, 0xd503409f, "msr tco, #%b" },
    { 0xffff0000, 0x00000000, "udf #%e" },
};

static const char *const hints[128] = {
    [6] = "dgh",          [7] = "xpaclri",    [8] = "pacia1716", [10] = "pacib1716",
    [12] = "autia1716",   [14] = "autib1716", [16] = "esb",      [17] = "psb csync",
    [18] = "tsb csync",   [20] = "csdb",      [22] = "clrbhb",   [24] = "paciaz",
    [25] = "paciasp",     [26] = "pacibz",    [27] = "pacibsp",  [28] = "autiaz",
    [29] = "autiasp",     [30] = "autibz",    [31] = "autibsp",  [32] = "bti",
    [34] = "bti c",       [36] = "bti j",     [38] = "bti jc",   [39] = "pacm",
    [40] = "chkfeat x16",
};

static char *put_register(char *at, uint32_t number, bool wide, bool may_be_sp)
{
    if (number % 32 == 31)
        return stpcpy(at, may_be_sp ? (wide ? "sp" : "wsp") : wide ? "xzr" : "wzr");
    return at + sprintf(at, "%c%u", wide ? 'x' : 'w', number % 32);
}

/* `field` has `bits` bits, the highest of them its sign. */
static char *put_offset(char *at, uint32_t field, unsigned bits, int scale)
{
    int sign = 1 << (bits - 1), offset = (((int)(field % (1U << bits)) ^ sign) - sign) * scale;

    return offset ? at + sprintf(at, ", #%d", offset) : at;
}

static uint64_t register_mask(uint32_t word)
{
    return word >> 31 ? UINT64_MAX : UINT32_MAX;
}

static bool fits_halfword(uint64_t value)
{
    return !value || value >> (__builtin_ctzll(value) & ~15) <= UINT16_MAX;
}

/* The alias is for the one encoding that an assembler picks for a value. */
static char *put_wide_immediate(char *at, uint32_t word)
{
    unsigned shift = 16 * (word >> 21 & 3);
    uint64_t field = word >> 5 & 0xffff, value = field << shift;
    bool inverts = !(word >> 30 & 1);

    if (inverts)
        value = ~value & register_mask(word);
    if ((shift && !field) || (shift > 16 && !(word >> 31)) || (inverts && fits_halfword(value)))
        return stpcpy(at, "?");
    return at + sprintf(at, "0x%" PRIx64, value);
}

static char *put_bitmask(char *at, uint32_t word)
{
    uint32_t sizes = (word >> 16 & 64) | (~word >> 10 & 63);
    unsigned size = sizes > 1 ? 1U << (31 - __builtin_clz(sizes)) : 1;
    unsigned ones = (word >> 10 & (size - 1)) + 1, turn = word >> 16 & (size - 1);
    uint64_t value = 0;

    if (ones == size || (size == 64 && !(word >> 31)))
        return stpcpy(at, "?");
    for (unsigned bit = 0; bit < 64; bit++)
        value |= (uint64_t)((bit + turn) % size < ones) << bit;
    value &= register_mask(word);
    if (word % 32 != 31 && (fits_halfword(value) || fits_halfword(~value & register_mask(word))))
        return stpcpy(at, "?");
    return at + sprintf(at, "0x%" PRIx64, value);
}

static const char *word_part(char code, uint32_t word)
{
    static const char *const sizes[] = { "b", "h", "", "" };
    static const char *const orders[] = { "", "l", "a", "al" };
    static const char *const operations[] = { "add",  "clr",  "eor",  "set",
                                              "smax", "smin", "umax", "umin" };
    static const char *const comparisons[] = { "gt", "ge", "hi", "hs", "?", "?", "eq", "ne",
                                               "gt", "lt", "hi", "lo", "?", "?", "eq", "ne" };

    switch (code) {
    case 'z':
        return sizes[word >> 30];
    case 'a':
        return orders[word >> 22 & 3];
    case 'c':
        return orders[(word >> 21 & 2) | (word >> 15 & 1)];
    case 'o':
        return operations[word >> 12 & 7];
    case 'h':
        return comparisons[word >> 21 & 15];
    case 'q':
        return cst_condition_name(word);
    case 'k':
        return word >> 10 & 1 ? "b" : "a";
    default:
        return word >> 8 & 1 ? "1" : "0";
    }
}

static char *put_part(char *at, char code, uint32_t word)
{
    uint32_t low = strchr("nN", code) ? word >> 5 : strchr("mMsSvy", code) ? word >> 16 : word;

    if (strchr("dnmDNM", code))
        return put_register(at, low, true, code < 'a');
    if (strchr("ts", code))
        return put_register(at, low, word >> 30 == 3, false);
    if (strchr("TSuv", code))
        return put_register(at, low + (code >= 'a'), word >> 30 & 1, false);
    if (strchr("wyW", code))
        return put_register(at, low, word >> 31, code == 'W');
    if (strchr("ZB", code))
        return (code == 'Z' ? put_wide_immediate : put_bitmask)(at, word);
    if (strchr("ig", code))
        return put_offset(at, word >> 12, 9, code == 'g' ? 16 : 1);
    if (code == 'j')
        return put_offset(at, (word >> 13 & 0x200) | (word >> 12 & 0x1ff), 10, 8);
    if (strchr("ef", code))
        return at + sprintf(at, "%u", code == 'e' ? word & 0xffff : word >> 15 & 63);
    return stpcpy(at, word_part(code, word));
}

static const char *form_of(uint32_t word)
{
    if ((word & 0xfffff01f) == 0xd503201f)
        return hints[word >> 5 & 127];
    for (size_t i = 0; i < CST_LENGTH(forms); i++)
        if ((word & forms[i].mask) == forms[i].value)
            return forms[i].text;
    return NULL;
}

bool cst_name_a64_extension(uint32_t word, struct cst_assembly *assembly)
{
    const char *form = form_of(word);

    return form && cst_fill_form(form, word, put_part, assembly);
}

void cst_prefer_a64_alias(struct cst_assembly *assembly)
{
    char *mnemonic = assembly->mnemonic, *last = strrchr(assembly->operands, ',');

    if (!strcmp(mnemonic, "ins"))
        memcpy(mnemonic, "mov", sizeof "mov");
    if (strchr("su", *mnemonic) && !strncmp(mnemonic + 1, "shll", 4) && last &&
        !strcmp(last, ", #0")) {
        memmove(mnemonic + 4, mnemonic + 5, sizeof "2"); /* SSHLL2 by nothing is SXTL2 */
        mnemonic[1] = 'x';
        mnemonic[2] = 't';
        *last = '\0';
    }
}

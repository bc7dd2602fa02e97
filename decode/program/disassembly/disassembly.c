#include "decode/program/disassembly/disassembly.h"

#include <capstone/capstone.h>
#include <stdio.h>

#include "decode/program/code/waypoint.h"
#include "decode/program/disassembly/a64_extensions.h"
#include "decode/program/disassembly/t32_extensions.h"

enum {
    MNEMONIC_WIDTH = 6,
    REMEMBERED_LIMIT = 1 << 18,
};

/* No one mode of Capstone knows all of an instruction set; they are tried in this order. */
static const struct {
    enum cst_isa isa;
    cs_arch architecture;
    unsigned mode;
} dialects[] = {
    { CST_A64, CS_ARCH_ARM64, CS_MODE_ARM },
    { CST_A32, CS_ARCH_ARM, CS_MODE_ARM },
    { CST_A32, CS_ARCH_ARM, CS_MODE_ARM | CS_MODE_V8 },
    { CST_T32, CS_ARCH_ARM, CS_MODE_THUMB },
    { CST_T32, CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_V8 },
    { CST_T32, CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS },
};

struct dialect {
    csh handle;
    cs_insn *instruction; /* NULL until it is opened */
    uint64_t next;        /* the address at which its memory of an IT block is right */
};

struct cst_disassembler {
    struct cst_symbols *symbols;
    struct dialect dialects[CST_LENGTH(dialects)];
    struct cst_table remembered; /* A64 text by word: Capstone is slow, and words repeat */
};

struct cst_disassembler *cst_disassembler_open(struct cst_symbols *symbols)
{
    struct cst_disassembler *disassembler = cst_alloc(1, sizeof *disassembler);

    disassembler->symbols = symbols;
    return disassembler;
}

void cst_disassembler_close(struct cst_disassembler *disassembler)
{
    if (!disassembler)
        return;
    for (size_t i = 0; i < CST_LENGTH(dialects); i++)
        if (disassembler->dialects[i].instruction) {
            cs_free(disassembler->dialects[i].instruction, 1);
            cs_close(&disassembler->dialects[i].handle);
        }
    cst_table_free_all(&disassembler->remembered);
    free(disassembler);
}

/* A wide T32 instruction has its first halfword on top. */
static uint32_t word_of(enum cst_isa isa, const uint8_t *bytes)
{
    uint32_t first = bytes[0] | (uint32_t)bytes[1] << 8;

    if (cst_instruction_size(isa, bytes) == 2)
        return first;

    uint32_t second = bytes[2] | (uint32_t)bytes[3] << 8;

    return isa == CST_T32 ? first << 16 | second : second << 16 | first;
}

size_t cst_show_opcode(enum cst_isa isa, const uint8_t *bytes, char text[CST_OPCODE_SIZE])
{
    uint32_t word = word_of(isa, bytes);
    size_t length = 0;

    for (unsigned digits = 2 * cst_instruction_size(isa, bytes); digits--;) {
        text[length++] = "0123456789abcdef"[word >> 4 * digits & 15];
        if (digits == 4 && isa == CST_T32)
            text[length++] = ' ';
    }
    text[length] = '\0';
    return length;
}

static bool ask_dialect(struct dialect *dialect, const uint8_t *bytes, size_t size,
                        uint64_t address, bool has_memory)
{
    if (has_memory && address != dialect->next) { /* cs_disasm forgets an open IT block */
        cs_insn *none = NULL;

        cs_disasm(dialect->handle, bytes, 0, address, 1, &none);
    }
    dialect->next = address + size;
    return cs_disasm_iter(dialect->handle, &bytes, &size, &address, dialect->instruction);
}

/* MRS and MSR with a register number in the low byte, which the other profiles keep zero. */
static bool is_m_profile(uint32_t word)
{
    return ((word & 0xfffff000) == 0xf3ef8000 || (word & 0xfff0f300) == 0xf3808000) &&
           word & 0xff && !(word & 0x20);
}

static bool ask_capstone(struct cst_disassembler *disassembler, enum cst_isa isa,
                         const uint8_t *bytes, uint64_t address, struct cst_assembly *assembly)
{
    bool m_profile = isa == CST_T32 && is_m_profile(word_of(isa, bytes));

    for (size_t i = 0; i < CST_LENGTH(dialects); i++) {
        struct dialect *dialect = &disassembler->dialects[i];

        if (dialects[i].isa != isa || (m_profile && !(dialects[i].mode & CS_MODE_MCLASS)))
            continue;
        if (!dialect->instruction &&
            cs_open(dialects[i].architecture, (cs_mode)dialects[i].mode, &dialect->handle) == 0)
            dialect->instruction = cs_malloc(dialect->handle);
        if (dialect->instruction && ask_dialect(dialect, bytes, cst_instruction_size(isa, bytes),
                                                address, isa == CST_T32)) {
            memcpy(assembly->mnemonic, dialect->instruction->mnemonic, sizeof assembly->mnemonic);
            memcpy(assembly->operands, dialect->instruction->op_str, sizeof assembly->operands);
            return true;
        }
    }
    return false;
}

static bool is_direct(const struct cst_waypoint *waypoint)
{
    return waypoint->ending == CST_ENDS_JUMP || waypoint->ending == CST_ENDS_CALL;
}

/* Writes all but a direct branch's target, and returns the end. */
static char *spell(struct cst_disassembler *disassembler, enum cst_isa isa, const uint8_t *bytes,
                   uint64_t address, bool direct, char *text)
{
    struct cst_assembly assembly;
    uint32_t word = word_of(isa, bytes);

    if (isa == CST_A64 ? cst_name_a64_extension(word, &assembly)
                       : isa == CST_T32 && cst_name_t32_extension(word, &assembly)) {
        /* named */
    } else if (ask_capstone(disassembler, isa, bytes, address, &assembly)) {
        if (isa == CST_A64)
            cst_prefer_a64_alias(&assembly);

        char *target = direct ? strrchr(assembly.operands, '#') : NULL;

        if (target)
            target[target > assembly.operands ? -1 : 0] = '\0';
    } else {
        strcpy(assembly.mnemonic, ".inst"); /* NOLINT(*.strcpy): it fits */
        snprintf(assembly.operands, sizeof assembly.operands, "0x%0*x%s",
                 2 * (int)cst_instruction_size(isa, bytes), word, direct ? "," : "");
    }

    char *end = stpcpy(text, assembly.mnemonic);

    if (*assembly.operands || direct)
        do
            *end++ = ' ';
        while (end < text + MNEMONIC_WIDTH);
    end = stpcpy(end, assembly.operands);
    return stpcpy(end, direct && *assembly.operands ? " " : "");
}

/* ADR and ADRP, and loads of literals. Capstone shows AArch32's as offsets from the PC. */
static bool has_address_operand(uint32_t a64_word)
{
    return (a64_word & 0x1f000000) == 0x10000000 || (a64_word & 0x3b000000) == 0x18000000;
}

bool cst_ends_in_address(enum cst_isa isa, const uint8_t *bytes, const char *text,
                         uint64_t *address)
{
    const char *operand = strrchr(text, ' ');

    if (isa != CST_A64 || !has_address_operand(word_of(isa, bytes)) || !operand)
        return false;
    *address = strtoull(operand + strspn(operand, " #"), NULL, 0);
    return true;
}

/* The bits of an A64 word that its text depends on; 0 if that also depends on the address. */
static uint32_t telling_bits(uint32_t word, bool direct)
{
    if (!direct)
        return has_address_operand(word) ? 0 : ~0U;
    if ((word & 0x7c000000) == 0x14000000) /* B and BL */
        return 0xfc000000;
    if ((word & 0x7e000000) == 0x36000000) /* TBZ and TBNZ */
        return 0xfff8001f;
    return (word & 0x7e000000) == 0x74000000 ? ~0U : 0xff00001f;
}

size_t cst_disassemble(struct cst_disassembler *disassembler, const struct cst_mapping *mapping,
                       enum cst_isa isa, const uint8_t *bytes, uint64_t address,
                       char text[CST_ASSEMBLY_SIZE])
{
    struct cst_waypoint waypoint = cst_classify(isa, bytes, address);
    bool direct = is_direct(&waypoint);
    uint32_t word = word_of(isa, bytes), bits = isa == CST_A64 ? telling_bits(word, direct) : 0;
    const char *known = bits ? cst_table_get(&disassembler->remembered, word & bits, 0) : NULL;
    char *end =
        known ? stpcpy(text, known) : spell(disassembler, isa, bytes, address, direct, text);

    if (bits && !known && disassembler->remembered.used < REMEMBERED_LIMIT)
        cst_table_put(&disassembler->remembered, word & bits, 0, cst_copy(text));
    if (direct) {
        cst_name_place(disassembler->symbols, mapping, waypoint.target, end);
        end += strlen(end);
    }
    return (size_t)(end - text);
}

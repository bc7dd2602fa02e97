#include "snapshot/core_profile.h"

#include <ctype.h>
#include <gelf.h>

enum {
    /* TRCIDR2: the sizes of an instruction address, a context ID and a VMID. */
    IDR2_ADDRESS_SIZE = 0x1f,
    IDR2_SIZES = 0x7fff,
    IDR2_32_BIT_ADDRESS = 4,

    ETMIDR_SECURITY_EXTENSIONS = 1 << 19,
    ETMIDR_ALTERNATIVE_BRANCHES = 1 << 20,

    /* The build attributes of Arm's ABI. */
    TAG_FILE = 1,
    TAG_CPU_RAW_NAME = 4,
    TAG_CPU_NAME = 5,
    TAG_CPU_ARCH_PROFILE = 7,
    TAG_COMPATIBILITY = 32,
};

/*
 * Only M-profile cores have no context ID to trace. Of the cores with an ETMv3, only they use its
 * alternative branch encoding, and lack the Security Extensions.
 */
static bool has_m_profile_registers(const struct cst_source *source)
{
    uint32_t features = ETMIDR_ALTERNATIVE_BRANCHES | ETMIDR_SECURITY_EXTENSIONS;

    if (source->protocol == CST_ETMV3)
        return (source->regs[CST_ETMIDR] & features) == ETMIDR_ALTERNATIVE_BRANCHES;
    return source->protocol == CST_ETMV4 &&
           (source->regs[CST_TRCIDR2] & IDR2_SIZES) == IDR2_32_BIT_ADDRESS;
}

/* "Cortex-M33" or "ARMv8.1-M". */
static bool names_m_profile(const char *core)
{
    const char *dash = core ? strrchr(core, '-') : NULL;

    return dash && toupper((unsigned char)dash[1]) == 'M' &&
           (!dash[2] || isdigit((unsigned char)dash[2]));
}

bool cst_is_m_profile(const struct cst_source *source)
{
    return has_m_profile_registers(source) || names_m_profile(source->core_type);
}

static bool may_be_m_profile(const struct cst_source *source)
{
    bool has_64_bits = (source->regs[CST_TRCIDR2] & IDR2_ADDRESS_SIZE) > IDR2_32_BIT_ADDRESS;

    return source->protocol == CST_ETMV3 ||
           (source->protocol == CST_ETMV4 && (source->regs_assumed || !has_64_bits));
}

/* The letter of Tag_CPU_arch_profile, or 0. Each tag is followed by a number, a string, or both. */
static uint8_t profile_in_attributes(const uint8_t *at, const uint8_t *end)
{
    while (end - at >= 2) {
        uint8_t tag = *at++;
        bool has_string = tag == TAG_CPU_RAW_NAME || tag == TAG_CPU_NAME ||
                          tag == TAG_COMPATIBILITY || (tag > TAG_COMPATIBILITY && tag % 2);

        if (tag == TAG_CPU_ARCH_PROFILE)
            return *at;
        if (!has_string || tag == TAG_COMPATIBILITY)
            while (at < end && *at++ & 0x80)
                continue;
        while (has_string && at < end && *at++)
            continue;
    }
    return 0;
}

uint8_t cst_elf_profile(const struct cst_elf *elf)
{
    static const char public_start[] = { 'a', 'e', 'a', 'b', 'i', 0, TAG_FILE };
    const size_t head_size = sizeof public_start + sizeof(uint32_t); /* with the tag's length */
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
        bool attributes = gelf_getshdr(section, &header) && header.sh_type == SHT_ARM_ATTRIBUTES;
        const Elf_Data *data = attributes ? elf_rawdata(section, NULL) : NULL;

        if (!data || !data->d_buf)
            continue;

        const uint8_t *start = memmem(data->d_buf, data->d_size, public_start, sizeof public_start);
        const uint8_t *end = (const uint8_t *)data->d_buf + data->d_size;

        if (start && (size_t)(end - start) > head_size)
            return profile_in_attributes(start + head_size, end);
    }
    return 0;
}

static bool is_all_m_profile_code(const struct cst_recording *rec)
{
    bool any = false;

    CST_EACH (image, rec->images) {
        const char *path = (*image)->elf_path ? (*image)->elf_path : (*image)->path;
        struct cst_elf *elf = path ? cst_elf_open(path, &(struct cst_error){ "" }) : NULL;

        if (!elf)
            continue;
        any = elf->machine == EM_ARM && cst_elf_profile(elf) == 'M';
        cst_elf_close(elf);
        if (!any)
            return false;
    }
    return any;
}

void cst_take_profile_from_code(struct cst_recording *rec)
{
    bool in_doubt = false;

    CST_EACH (source, rec->sources) {
        if (cst_is_m_profile(*source))
            return;
        in_doubt |= may_be_m_profile(*source);
    }
    if (!in_doubt || !is_all_m_profile_code(rec))
        return;
    CST_EACH (source, rec->sources)
        if (may_be_m_profile(*source))
            (*source)->core_type = (*source)->protocol == CST_ETMV3 ? "ARMv7-M" : "ARMv8-M";
}

bool cst_is_firmware(const struct cst_recording *rec)
{
    bool any = false;

    if (cst_fact(rec, CST_FIRMWARE_FACT))
        return true;
    CST_EACH (source, rec->sources) {
        any = (*source)->protocol == CST_ITM || cst_is_m_profile(*source);
        if (!any)
            break;
    }
    return any;
}

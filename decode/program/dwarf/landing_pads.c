#include "decode/program/dwarf/landing_pads.h"

#include <dwarf.h>

#include "common/search.h"
#include "decode/program/dwarf/libdw.h"
#include "snapshot/debug_file.h"

/* A place in a section. It fails, and gives zeros, rather than read past `end`. */
struct reader {
    const uint8_t *at, *end;
    uint64_t bias; /* from a pointer to its link address */
    unsigned address_size;
    bool failed;
};

/* How the FDEs of one CIE encode their function's address, and that of its call-site table. */
struct encodings {
    uint8_t function, table;
};

static uint64_t read_bytes(struct reader *reader, unsigned size)
{
    uint64_t value = 0;

    reader->failed |= reader->end - reader->at < size;
    for (unsigned i = 0; i < size && !reader->failed; i++)
        value |= (uint64_t)*reader->at++ << 8 * i;
    return value;
}

static uint64_t read_uleb128(struct reader *reader)
{
    uint64_t value = 0, byte = 0x80;

    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = read_bytes(reader, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* `encoding` is a DW_EH_PE_ value. Zero stays zero, for it stands for no address. */
static uint64_t read_encoded(struct reader *reader, uint64_t encoding)
{
    uint64_t here = (uintptr_t)reader->at + reader->bias, value = 0;

    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        value = read_bytes(reader, reader->address_size);
        break;
    case DW_EH_PE_uleb128:
        value = read_uleb128(reader);
        break;
    case DW_EH_PE_udata4:
        value = read_bytes(reader, 4);
        break;
    case DW_EH_PE_sdata4:
        value = (uint64_t)(int32_t)read_bytes(reader, 4);
        break;
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        value = read_bytes(reader, 8);
        break;
    default:
        reader->failed = true;
    }
    reader->failed |= (encoding & 0x70) > DW_EH_PE_pcrel;
    return value && encoding & DW_EH_PE_pcrel ? value + here : value;
}

static Elf_Data *open_section(const struct cst_elf *elf, const char *name, struct reader *reader)
{
    GElf_Shdr header;
    Elf_Scn *section = elf->handle ? cst_elf_section(elf->handle, name, &header) : NULL;
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

    if (!data || !data->d_buf)
        return NULL;
    *reader =
        (struct reader){ data->d_buf, (const uint8_t *)data->d_buf + data->d_size,
                         header.sh_addr - (uintptr_t)data->d_buf, elf->is_64_bit ? 8 : 4, false };
    return data;
}

static struct encodings read_cie(const Dwarf_CIE *cie, struct reader reader)
{
    struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };

    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return encodings;
    reader.at = cie->augmentation_data;
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            encodings.function = (uint8_t)read_bytes(&reader, 1);
        else if (*letter == 'L')
            encodings.table = (uint8_t)read_bytes(&reader, 1);
        else if (*letter == 'P')
            read_encoded(&reader, read_bytes(&reader, 1)); /* the personality routine */
    }
    return reader.failed ? (struct encodings){ .table = DW_EH_PE_omit } : encodings;
}

static void read_call_sites(struct cst_landing_pads *pads, struct reader table, uint64_t function,
                            size_t limit)
{
    uint64_t encoding = read_bytes(&table, 1);
    uint64_t base = encoding == DW_EH_PE_omit ? function : read_encoded(&table, encoding);

    if (read_bytes(&table, 1) != DW_EH_PE_omit)
        read_uleb128(&table); /* where the types are */
    encoding = read_bytes(&table, 1);

    uint64_t size = read_uleb128(&table);

    table.end = table.at + CST_MIN(size, (uint64_t)(table.end - table.at));
    while (table.at < table.end && !table.failed && pads->sites.count < limit) {
        uint64_t start = function + read_encoded(&table, encoding);
        uint64_t length = read_encoded(&table, encoding);
        uint64_t pad = read_encoded(&table, encoding);

        read_uleb128(&table); /* the action */
        CST_APPEND(pads->sites, (struct cst_call_site){ pad && !table.failed ? base + pad : 0,
                                                        start, start + length });
    }
}

static void read_fde(struct cst_landing_pads *pads, struct reader fde, struct encodings encodings,
                     struct reader tables)
{
    size_t size = (size_t)(tables.end - tables.at);
    uint64_t function = read_encoded(&fde, encodings.function);

    read_encoded(&fde, encodings.function); /* its length */
    read_uleb128(&fde);                     /* that of the augmentation data */

    uint64_t offset = read_encoded(&fde, encodings.table) - ((uintptr_t)tables.at + tables.bias);

    if (fde.failed || offset >= size)
        return;
    tables.at += offset;
    /* No sound file has more sites than bytes, but a damaged one may name a table many times. */
    read_call_sites(pads, tables, function, size);
}

static int by_pad_and_start(const void *a, const void *b)
{
    const struct cst_call_site *one = a, *other = b;

    return one->pad != other->pad ? CST_COMPARE(one->pad, other->pad)
                                  : CST_COMPARE(one->start, other->start);
}

struct cst_landing_pads cst_read_landing_pads(const struct cst_elf *elf)
{
    struct cst_landing_pads pads = { 0 };
    struct cst_table cies = { 0 }; /* of struct encodings, by offset */
    struct reader tables, frames;
    Elf_Data *data = open_section(elf, ".gcc_except_table", &tables)
                         ? open_section(elf, ".eh_frame", &frames)
                         : NULL;
    Dwarf_CFI_Entry entry;

    for (Dwarf_Off offset = 0, next;
         data && !dwarf_next_cfi(elf->bytes.at, data, true, offset, &next, &entry); offset = next) {
        struct encodings *encodings;

        if (dwarf_cfi_cie_p(&entry)) {
            encodings = cst_table_obtain(&cies, offset, 0, sizeof *encodings);
            *encodings = read_cie(&entry.cie, frames);
            continue;
        }
        encodings = cst_table_get(&cies, entry.fde.CIE_pointer, 0);
        frames.at = entry.fde.start;
        if (encodings && encodings->table != DW_EH_PE_omit)
            read_fde(&pads, frames, *encodings, tables);
    }
    cst_table_free_all(&cies);
    CST_SORT(pads.sites, by_pad_and_start);
    return pads;
}

/* The last site of `pad` that starts at or before `call`, or NULL. */
static const struct cst_call_site *site_before(const struct cst_landing_pads *pads, uint64_t call,
                                               uint64_t pad)
{
    struct cst_call_site key = { pad, call, 0 };
    size_t count =
        CST_COUNT_LEADING(pads->sites.count, i, by_pad_and_start(&pads->sites.at[i], &key) <= 0);

    return pad && count && pads->sites.at[count - 1].pad == pad ? &pads->sites.at[count - 1] : NULL;
}

bool cst_is_landing_pad(const struct cst_landing_pads *pads, uint64_t address)
{
    return site_before(pads, UINT64_MAX, address);
}

bool cst_call_lands_at(const struct cst_landing_pads *pads, uint64_t call, uint64_t pad)
{
    const struct cst_call_site *site = site_before(pads, call, pad);

    return site && call < site->end;
}

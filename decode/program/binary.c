#include "decode/program/binary.h"

struct cst_binary *cst_binary_open(const struct cst_image *image, const char *const *roots,
                                   size_t root_count)
{
    const char *path = image->elf_path ? image->elf_path : image->path;
    struct cst_error ignored;
    struct cst_elf *elf = path ? cst_elf_open(path, &ignored) : NULL;
    GElf_Shdr section;

    if (!elf)
        return NULL;

    struct cst_binary *binary = cst_alloc(1, sizeof *binary);

    *binary = (struct cst_binary){ .image = image, .elf = elf };
    if (!cst_elf_section(elf, ".debug_info", &section))
        binary->dwarf_path = cst_find_debug_file(elf, path, image->name, roots, root_count);
    if (binary->dwarf_path)
        binary->debug = cst_elf_open(binary->dwarf_path, &ignored);
    else
        binary->dwarf_path = cst_copy(path);
    return binary;
}

void cst_binary_close(struct cst_binary *binary)
{
    if (!binary)
        return;
    cst_elf_close(binary->elf);
    cst_elf_close(binary->debug);
    free(binary->dwarf_path);
    free(binary);
}

uint64_t cst_binary_address(const struct cst_binary *binary, const struct cst_mapping *mapping,
                            uint64_t address)
{
    uint64_t offset = address - mapping->start + mapping->offset, linked;

    if (binary->image->elf_path)
        return address - binary->image->elf_bias;
    if (cst_elf_address_of(binary->elf, offset, &linked))
        return linked;
    return offset | 1ULL << 62; /* in no segment, so it must meet no symbol or line */
}

struct cst_bytes cst_binary_code(const struct cst_binary *binary, uint64_t address)
{
    CST_EACH (segment, binary->elf->segments) {
        uint64_t into = address - segment->address;

        if (binary->elf->has_code && segment->executable && into < segment->size)
            return (struct cst_bytes){ binary->elf->bytes.at + segment->offset + into,
                                       segment->size - into };
    }
    return (struct cst_bytes){ 0 };
}

#include "decode/replay/layout.h"

#include <elf.h>
#include <unistd.h>

#include "decode/program/code/spaces.h"

enum {
    PAGE = 4096,
    MOST_ANCESTORS = 64, /* a damaged file can have a loop of them */
};

static bool holds(const struct cst_mapping *mapping, uint64_t address)
{
    return mapping && address >= mapping->start && address < mapping->end;
}

/* A separate debug file has no code to lay out, but an unstripped copy serves for both. */
static const char *path_of(const struct cst_binary *binary)
{
    if (binary->debug && binary->debug->has_code)
        return binary->dwarf_path;
    return binary->by_bias ? binary->image->elf_path : binary->image->path;
}

/* A linked module, for one, is a file in this process's memory. The caller frees the result. */
static char *path_for_gdb(const char *path)
{
    static const char own[] = "/proc/self/";

    if (!strncmp(path, own, strlen(own)))
        return cst_format("/proc/%d/%s", getpid(), path + strlen(own));

    char *whole = realpath(path, NULL);

    return whole ? whole : cst_copy(path);
}

static struct cst_loaded_file *file_of(struct cst_memory_layout *layout,
                                       const struct cst_image *image)
{
    struct cst_loaded_file **known = &layout->by_image[image->index];
    const struct cst_binary *binary = *known ? NULL : cst_binary_of(layout->symbols, image);

    if (!binary || !binary->elf->is_arm || binary->elf->is_64_bit == layout->aarch32)
        return *known;

    struct cst_loaded_file file = { .binary = binary, .start = UINT64_MAX };

    CST_EACH (other, layout->files)
        if (!strcmp(path_of((*other)->binary), path_of(binary)))
            return *known = *other;
    CST_EACH (segment, binary->elf->segments) {
        if (segment->executable) {
            file.start = CST_MIN(file.start, segment->address);
            file.end = CST_MAX(file.end, segment->address + segment->size);
        }
    }
    if (file.start >= file.end)
        return NULL;
    file.path = path_for_gdb(path_of(binary));
    return *known =
               CST_APPEND(layout->files, memcpy(cst_alloc(1, sizeof file), &file, sizeof file));
}

/* False if the mapping holds none of the file's code. */
static bool find_bias(const struct cst_memory_layout *layout, const struct cst_mapping *mapping,
                      uint64_t *bias)
{
    const struct cst_binary *binary = cst_binary_of(layout->symbols, mapping->image);

    *bias = mapping->image->elf_bias;
    if (binary->by_bias)
        return true;
    CST_EACH (segment, binary->elf->segments) {
        if (segment->executable && segment->offset + segment->size > mapping->offset &&
            segment->offset < mapping->offset + (mapping->end - mapping->start)) {
            *bias = mapping->start - mapping->offset + segment->offset - segment->address;
            return true;
        }
    }
    return false;
}

static bool overlaps(const struct cst_loaded_file *file, uint64_t bias,
                     const struct cst_loaded_file *other)
{
    return other != file && other->placed && file->start + bias < other->end + other->bias &&
           other->start + other->bias < file->end + bias;
}

/* Each address keeps its offset in the page, which the search for breakpoints relies on. */
static void park(struct cst_memory_layout *layout, struct cst_loaded_file *file)
{
    file->bias = layout->parking - file->start / PAGE * PAGE + file->bias % PAGE;
    file->placed = false;
    layout->parking += ((file->end - file->start) / PAGE + 3) * PAGE;
    if (layout->aarch32 && layout->parking > 0xb0000000)
        layout->parking = 0x80000000;
}

static void place(struct cst_memory_layout *layout, const struct cst_mapping *mapping,
                  bool by_force)
{
    struct cst_loaded_file *file = mapping ? file_of(layout, mapping->image) : NULL;
    bool is_free = true;
    uint64_t bias;

    if (!file || !find_bias(layout, mapping, &bias) || (file->placed && file->bias == bias))
        return;
    CST_EACH (other, layout->files) {
        if (!overlaps(file, bias, *other))
            continue;
        (*other)->contested = file->contested = true;
        is_free = false;
        if (by_force)
            park(layout, *other);
    }
    if (!by_force && file->placed)
        return;
    file->bias = bias;
    file->placed = layout->changed = true;
    if (!by_force && !is_free)
        park(layout, file);
}

void cst_layout_place(struct cst_memory_layout *layout, const struct cst_mapping *mapping)
{
    place(layout, mapping, true);
}

/* The spaces in which an address is looked up, in that order. Some may be NULL. */
struct spaces {
    const struct cst_space *at[MOST_ANCESTORS + 3];
    size_t count;
};

static struct spaces spaces_of(const struct cst_memory_layout *layout)
{
    const struct cst_recording *rec = cst_program_recording(layout->program);
    struct spaces spaces = { { rec->supplied }, 1 };

    for (const struct cst_space *space = layout->process; space && spaces.count <= MOST_ANCESTORS;
         space = space->parent)
        spaces.at[spaces.count++] = space;
    spaces.at[spaces.count++] = layout->dumps;
    spaces.at[spaces.count++] = rec->kernel;
    return spaces;
}

static void place_space(struct cst_memory_layout *layout, const struct cst_space *space,
                        bool by_force)
{
    for (size_t i = 0; space && i < space->mappings.count; i++)
        place(layout, &space->mappings.at[i], by_force);
}

static void place_process(struct cst_memory_layout *layout)
{
    struct spaces spaces = spaces_of(layout);

    while (spaces.count)
        place_space(layout, spaces.at[--spaces.count], true);
}

void cst_layout_enter(struct cst_memory_layout *layout, const struct cst_thread *thread,
                      const struct cst_source *source)
{
    const struct cst_space *process = thread && thread->space ? thread->space : layout->process;

    if (process == layout->process && source->dumps == layout->dumps)
        return;
    layout->process = process;
    layout->dumps = source->dumps;
    place_process(layout);
}

static bool is_program(const struct cst_loaded_file *file)
{
    return file && file->placed && file->binary->elf->type != ET_REL && !file->binary->elf->soname;
}

/* exec maps the program ahead of its libraries. */
static void find_main(struct cst_memory_layout *layout)
{
    struct spaces spaces = spaces_of(layout);

    for (size_t i = 0; i < spaces.count; i++) {
        const struct cst_space *space = spaces.at[(i + 1) % spaces.count];

        for (size_t j = 0; space && !layout->main && j < space->mappings.count; j++)
            if (is_program(layout->by_image[space->mappings.at[j].image->index]))
                layout->main = layout->by_image[space->mappings.at[j].image->index];
    }
    layout->main_bias = layout->main ? layout->main->bias : 0;
}

void cst_layout_start(struct cst_memory_layout *layout, const struct cst_criteria *criteria,
                      bool aarch32, const struct cst_thread *thread,
                      const struct cst_source *source)
{
    const struct cst_recording *rec = cst_program_recording(criteria->program);

    *layout = (struct cst_memory_layout){ .program = criteria->program,
                                          .symbols = criteria->routines.symbols,
                                          .aarch32 = aarch32,
                                          .by_image = cst_alloc(rec->images.count,
                                                                sizeof *layout->by_image),
                                          .process = thread ? thread->space : NULL,
                                          .dumps = source->dumps,
                                          .parking = aarch32 ? 0x80000000 : 0x20ULL << 48 };
    place_process(layout);
    find_main(layout);
    CST_EACH (other, rec->threads)
        if (cst_criteria_has_thread(criteria, *other, (*other)->tid))
            place_space(layout, (*other)->space, false);
    CST_EACH (other, rec->sources)
        place_space(layout, (*other)->dumps, false);
    layout->changed = false;
}

void cst_layout_free(struct cst_memory_layout *layout)
{
    CST_EACH (file, layout->files) {
        free((*file)->path);
        free(*file);
    }
    free(layout->files.at);
    free(layout->by_image);
}

uint64_t cst_shown_address(const struct cst_memory_layout *layout,
                           const struct cst_mapping *mapping, uint64_t address)
{
    const struct cst_loaded_file *file = mapping ? layout->by_image[mapping->image->index] : NULL;
    uint64_t bias;

    return file && find_bias(layout, mapping, &bias) ? address - bias + file->bias : address;
}

static bool has_code_at(const struct cst_loaded_file *file, uint64_t link_address)
{
    return link_address >= file->start && link_address < file->end;
}

const struct cst_loaded_file *cst_file_at(const struct cst_memory_layout *layout, uint64_t address)
{
    CST_EACH (file, layout->files)
        if (has_code_at(*file, address - (*file)->bias))
            return *file;
    return NULL;
}

const struct cst_loaded_file *cst_loader_of(const struct cst_memory_layout *layout)
{
    const char *path = layout->main ? layout->main->binary->elf->loader : NULL;

    CST_EACH (file, layout->files)
        if (path && (*file)->binary->elf->soname &&
            !strcmp((*file)->binary->elf->soname, basename(path)))
            return *file;
    return NULL;
}

bool cst_is_in_fixed_main(const struct cst_memory_layout *layout, uint64_t address)
{
    return layout->main_is_fixed && has_code_at(layout->main, address - layout->main_bias);
}

/* The file whose code gdb has at `*address`, which becomes a link address; or NULL. */
static const struct cst_loaded_file *link_address(const struct cst_memory_layout *layout,
                                                  uint64_t *address)
{
    const struct cst_loaded_file *file = cst_file_at(layout, *address);

    if (!file && !cst_is_in_fixed_main(layout, *address))
        return NULL;
    *address -= file ? file->bias : layout->main_bias;
    return file ? file : layout->main;
}

const char *cst_section_at(const struct cst_memory_layout *layout, uint64_t address,
                           GElf_Shdr *header)
{
    const struct cst_loaded_file *file = link_address(layout, &address);
    const struct cst_elf *elf = file ? file->binary->elf : NULL;
    size_t names;

    if (!elf || elf->type == ET_REL || elf_getshdrstrndx(elf->handle, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, header) && header->sh_flags & SHF_ALLOC &&
            !(header->sh_flags & SHF_TLS) && address - header->sh_addr < header->sh_size)
            return elf_strptr(elf->handle, names, header->sh_name);
    return NULL;
}

static const struct cst_mapping *mapping_at(const struct cst_memory_layout *layout,
                                            uint64_t address)
{
    struct spaces spaces = spaces_of(layout);

    for (size_t i = 0; i < spaces.count; i++)
        for (size_t j = spaces.at[i] ? spaces.at[i]->mappings.count : 0; j--;)
            if (holds(&spaces.at[i]->mappings.at[j], address))
                return &spaces.at[i]->mappings.at[j];
    return NULL;
}

void cst_list_code(const struct cst_memory_layout *layout,
                   void (*add)(void *user, uint64_t start, uint64_t size), void *user)
{
    struct spaces spaces = spaces_of(layout);
    unsigned spare = layout->aarch32 ? 2 : 0; /* gdb reads a word at the last Thumb instruction */

    CST_EACH (file, layout->files)
        add(user, (*file)->start + (*file)->bias, (*file)->end - (*file)->start + spare);
    for (size_t i = 0; i < spaces.count; i++) {
        for (size_t j = 0; spaces.at[i] && j < spaces.at[i]->mappings.count; j++) {
            const struct cst_mapping *mapping = &spaces.at[i]->mappings.at[j];

            if (!layout->by_image[mapping->image->index])
                add(user, mapping->start, mapping->end - mapping->start + spare);
        }
    }
}

/* Firmware can have the first values of its variables in one segment with its code. */
static struct cst_bytes without_variables(const struct cst_memory_layout *layout, uint64_t address,
                                          struct cst_bytes bytes)
{
    GElf_Shdr header;

    if (!cst_section_at(layout, address, &header))
        return bytes;
    if ((header.sh_flags & (SHF_WRITE | SHF_EXECINSTR)) == SHF_WRITE)
        return (struct cst_bytes){ 0 };
    link_address(layout, &address);
    bytes.size = (size_t)CST_MIN(bytes.size, header.sh_addr + header.sh_size - address);
    return bytes;
}

/* A mapping may reach past its file's code, over the first values of variables. */
static bool is_past_code(const struct cst_memory_layout *layout, const struct cst_mapping *mapping,
                         uint64_t address)
{
    const struct cst_loaded_file *file = layout->by_image[mapping->image->index];

    return file && !has_code_at(file, address - file->bias);
}

struct cst_bytes cst_code_at(const struct cst_memory_layout *layout,
                             const struct cst_mapping *running, uint64_t address)
{
    const struct cst_mapping *mapping = mapping_at(layout, address);

    if (holds(running, address) && (!mapping || !mapping->copy || running->copy))
        mapping = running;
    if (mapping && cst_shown_address(layout, mapping, address) == address) {
        struct cst_bytes bytes = cst_mapping_bytes(layout->program, mapping);
        uint64_t into = address - mapping->start;

        if (into >= bytes.size || (mapping->unsettled && mapping != running) ||
            is_past_code(layout, mapping, address))
            return (struct cst_bytes){ 0 };
        return without_variables(layout, address,
                                 (struct cst_bytes){ bytes.at + into, bytes.size - into });
    }

    uint64_t linked = address;
    const struct cst_loaded_file *file = link_address(layout, &linked);

    return file ? without_variables(layout, address, cst_binary_code(file->binary, linked))
                : (struct cst_bytes){ 0 };
}

#include "decode/replay/documents.h"

#include <inttypes.h>
#include <stdio.h>

static void add_register(char **xml, const char *name, unsigned bits, const char *type)
{
    cst_extend(xml, "", "<reg name='%s' bitsize='%u' type='%s'/>", name, bits, type);
}

/* They are never available, but gdb looks for them after `finish`. */
static void add_vector_registers(char **xml, bool aarch32)
{
    cst_extend(xml, "", "</feature><feature name='org.gnu.gdb.%s'>",
               aarch32 ? "arm.vfp" : "aarch64.fpu");
    for (unsigned i = 0; i < 32; i++)
        cst_extend(xml, "",
                   aarch32 ? "<reg name='d%u' bitsize='64' type='ieee_double'/>"
                           : "<reg name='v%u' bitsize='128' type='uint128'/>",
                   i);
    add_register(xml, aarch32 ? "fpscr" : "fpsr", 32, "int");
    if (!aarch32)
        add_register(xml, "fpcr", 32, "int");
}

char *cst_describe_target(struct cst_replay *replay)
{
    const struct cst_architecture *arch = replay->arch;
    unsigned bits = 8 * arch->word_size;
    char *xml = cst_format("<target><architecture>%s</architecture><osabi>GNU/Linux</osabi>"
                           "<feature name='org.gnu.gdb.%s'>",
                           arch->aarch32 ? "arm" : "aarch64",
                           !arch->aarch32      ? "aarch64.core"
                           : replay->m_profile ? "arm.m-profile"
                                               : "arm.core");

    for (unsigned i = 0; i < arch->sp; i++)
        cst_extend(&xml, "", "<reg name='%c%u' bitsize='%u'/>", arch->aarch32 ? 'r' : 'x', i, bits);
    add_register(&xml, "sp", bits, "data_ptr");
    if (arch->aarch32)
        add_register(&xml, "lr", bits, "int");
    add_register(&xml, "pc", bits, "code_ptr");
    add_register(&xml, replay->m_profile ? "xpsr" : "cpsr", 32, "int");
    cst_extend(&xml, "", "</feature><feature name='org.cs-toolkit.replay'>");
    add_register(&xml, "instruction", 64, "uint64");
    add_vector_registers(&xml, arch->aarch32);
    cst_extend(&xml, "", "</feature></target>");
    return xml;
}

static void add_attribute(char **xml, const char *name, const char *value)
{
    cst_extend(xml, "", " %s='", name);
    while (*value) {
        int plain = (int)strcspn(value, "<&'");

        cst_extend(xml, "", "%.*s", plain, value);
        value += plain;
        if (*value)
            cst_extend(xml, "", "&#%d;", *value++);
    }
    cst_extend(xml, "", "'");
}

char *cst_describe_threads(struct cst_replay *replay)
{
    char *xml = cst_copy("<threads>");

    CST_EACH (stack, replay->stacks->list) {
        const struct cst_track *track = *stack ? (*stack)->track : NULL;

        if (!track || !cst_can_show(replay, track))
            continue;

        char *title = cst_track_title(track);
        char *thread = cst_format("<thread id='%" PRIx32 "'", cst_thread_id(replay, track));

        add_attribute(&thread, "name", title);
        cst_extend(&xml, "", "%s/>", thread);
        free(thread);
        free(title);
    }
    cst_extend(&xml, "", "</threads>");
    return xml;
}

static void add_memory(void *xml, uint64_t start, uint64_t size)
{
    fprintf(xml, "<memory start='0x%" PRIx64 "' length='0x%" PRIx64 "'/>", start,
            CST_MIN(size, (uint64_t)INT32_MAX)); /* gdb keeps it in an int */
}

static void add_stack_words(FILE *xml, const struct cst_machine *machine)
{
    const struct cst_stack_word *words = machine->words.at;
    const struct cst_architecture *arch = machine->arch;

    /* gdb searches the whole list at each read, so those above the stack go as one. */
    for (size_t first = 0, last; first < machine->words.count; first = last + 1) {
        for (last = first; last + 1 < machine->words.count; last++)
            if (words[first].address < arch->stack_top
                    ? words[last + 1].address - words[last].address > arch->word_size
                    : words[last + 1].address - words[first].address > INT32_MAX / 2)
                break;
        add_memory(xml, words[first].address,
                   words[last].address - words[first].address + arch->word_size);
    }
}

char *cst_describe_known_memory(struct cst_replay *replay)
{
    char *text;
    size_t size;
    FILE *xml = open_memstream(&text, &size);

    if (!xml)
        cst_out_of_memory();
    fputs("<traceframe-info>", xml);
    cst_list_code(&replay->layout, add_memory, xml);
    add_memory(xml, cst_placeholder_start(replay->arch, 0),
               (uint64_t)CST_PLACEHOLDER_COUNT * CST_PLACEHOLDER_SIZE);
    CST_EACH (stack, replay->stacks->list)
        if (*stack && cst_can_show(replay, (*stack)->track))
            add_stack_words(xml, cst_machine_of(replay, (*stack)->track));
    fputs("</traceframe-info>", xml);
    if (fclose(xml) != 0)
        cst_out_of_memory();
    return text;
}

/* XML cannot hold every path. One that it cannot would spoil the whole list. */
static void add_library(char **xml, const char *path, uint64_t bias, uint64_t dynamic)
{
    char *safe = cst_printable(path);

    if (!strcmp(path, safe)) {
        cst_extend(xml, "", "<library lm='0' lmid='0' l_addr='0x%" PRIx64 "' l_ld='0x%" PRIx64 "'",
                   bias, dynamic + bias);
        add_attribute(xml, "name", path);
        cst_extend(xml, "", "/>");
    }
    free(safe);
}

char *cst_describe_libraries(struct cst_replay *replay)
{
    const struct cst_memory_layout *layout = &replay->layout;
    char *xml = cst_copy("<library-list-svr4 version='1.0' main-lm='1'>");

    add_library(&xml, replay->stand_in, 0, 0);
    CST_EACH (each, layout->files) {
        const struct cst_loaded_file *file = *each;
        GElf_Shdr dynamic;

        if (file->binary->elf->type == ET_REL ||
            (file == layout->main && layout->main_is_fixed && file->bias == layout->main_bias))
            continue;
        add_library(
            &xml, file->path, file->bias,
            cst_elf_section(file->binary->elf->handle, ".dynamic", &dynamic) ? dynamic.sh_addr : 0);
    }
    cst_extend(&xml, "", "</library-list-svr4>");
    return xml;
}

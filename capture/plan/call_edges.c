#include "capture/plan/call_edges.h"

#include "capture/kernel/kcore.h"
#include "snapshot/symbol_list.h"

enum {
    WORD = 4,
    LINK_REGISTER = 30,
    MOST_PARTS = 8,
    LONGEST_DETOUR = 32, /* instructions */
    LONGEST_FUNCTION = 4 << 20,
};

enum branch_kind {
    NO_BRANCH,
    JUMP,
    CONDITIONAL_JUMP,
    CALL,
    RETURN,
    INDIRECT_JUMP,
};

struct branch {
    enum branch_kind kind;
    uint64_t target; /* of a direct one */
};

struct survey {
    const struct cst_elf *elf; /* NULL for the kernel */
    const struct cst_kcore *kcore;
    struct cst_call_edges *edges;
    struct cst_extent parts[MOST_PARTS]; /* the function, then code that only it jumps to */
    size_t part_count;
};

static uint64_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
    uint64_t sign = 1ULL << (bits - 1);

    return ((word >> low & (2 * sign - 1)) ^ sign) - sign;
}

static unsigned base_register(uint32_t word)
{
    return word >> 5 & 31;
}

static struct branch branch_of(uint32_t word, uint64_t address)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return (struct branch){ word >> 31 ? CALL : JUMP,
                                address + WORD * signed_field(word, 0, 26) };
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        return (struct branch){ CONDITIONAL_JUMP, address + WORD * signed_field(word, 5, 19) };
    if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        return (struct branch){ CONDITIONAL_JUMP, address + WORD * signed_field(word, 5, 14) };
    if ((word & 0xfffff000) == 0xd65f0000 || (word & 0xffc0001f) == 0x5500001f) /* ret, retaa... */
        return (struct branch){ RETURN, 0 };
    if ((word & 0xfefff000) == 0xd61f0000) /* br, braa... */
        return (struct branch){ INDIRECT_JUMP, 0 };
    return (struct branch){ NO_BRANCH, 0 };
}

static bool is_direct_jump(struct branch branch)
{
    return branch.kind == JUMP || branch.kind == CONDITIONAL_JUMP;
}

static bool contains(struct cst_extent extent, uint64_t address)
{
    return address >= extent.first && address <= extent.last;
}

static bool is_own(const struct survey *survey, uint64_t address)
{
    for (size_t i = 0; i < survey->part_count; i++)
        if (contains(survey->parts[i], address))
            return true;
    return false;
}

/* NULL if there is no code there. Past the end of the file are zeros. The caller frees it. */
static uint32_t *read_words(const struct survey *survey, uint64_t address, size_t count)
{
    const struct cst_elf *elf = survey->elf;
    uint64_t offset;

    if (!elf)
        return cst_kcore_read(survey->kcore, address, address + WORD * count);
    if (!cst_elf_offset_of(elf, address, &offset) || offset >= elf->bytes.size)
        return NULL;
    return memcpy(cst_alloc(count, WORD), elf->bytes.at + offset,
                  CST_MIN(WORD * count, elf->bytes.size - (size_t)offset));
}

/* How the rest of an ELF file refers to some code. */
struct references {
    struct cst_extent to;
    cst_offsets calls;
    bool others;        /* a jump, or a pointer to it */
    uint64_t pages[32]; /* what the last adrp left in each register */
};

static void note_instruction(const struct survey *survey, struct references *found, uint32_t word,
                             uint64_t address)
{
    struct branch branch = branch_of(word, address);
    uint64_t relative = signed_field(word, 5, 19) << 2 | (word >> 29 & 3);

    if (branch.kind == CALL && contains(found->to, branch.target))
        CST_APPEND(found->calls, address);
    else if (is_direct_jump(branch) && contains(found->to, branch.target))
        found->others |= !contains(found->to, address) && !is_own(survey, address);
    else if ((word & 0x9f000000) == 0x90000000) /* adrp */
        found->pages[word & 31] = (address & ~0xfffULL) + (relative << 12);
    else if ((word & 0x9f000000) == 0x10000000) /* adr */
        found->others |= address + relative == found->to.first;
    else if ((word & 0xffc00000) == 0x91000000) /* add */
        found->others |=
            found->pages[base_register(word)] + (word >> 10 & 0xfff) == found->to.first;
}

/* The loaded bytes hold every pointer: in data, in relocations, and in the exported symbols. */
static struct references references_to(const struct survey *survey, struct cst_extent code)
{
    const struct cst_bytes *file = &survey->elf->bytes;
    struct references found = { .to = code };

    CST_EACH (segment, survey->elf->segments) {
        uint64_t end = CST_MIN(segment->offset + segment->size, file->size);

        for (uint64_t at = segment->offset + -segment->address % WORD; at + WORD <= end;
             at += WORD) {
            uint64_t value = 0;

            memcpy(&value, file->at + at, (size_t)CST_MIN(sizeof value, end - at));
            found.others |= value == code.first;
            if (segment->executable)
                note_instruction(survey, &found, (uint32_t)value,
                                 segment->address + at - segment->offset);
        }
    }
    return found;
}

/* A return from code that others share would end the timing at the wrong moment. */
static bool adopt_part(struct survey *survey, uint64_t target)
{
    if (survey->part_count == MOST_PARTS)
        return false;

    struct cst_elf_symbols all = cst_elf_functions(survey->elf);
    struct cst_extent part = { 0 };

    CST_EACH (symbol, all.list)
        if (target - symbol->address < symbol->size)
            part = (struct cst_extent){ symbol->address, symbol->address + symbol->size - 1 };
    free(all.list.at);
    if (!part.last)
        return false;

    struct references found = references_to(survey, part);
    bool is_private = !found.others && !found.calls.count;

    free(found.calls.at);
    if (is_private)
        survey->parts[survey->part_count++] = part;
    return is_private;
}

/* A few instructions that lie apart and jump back, as a linker's fix for an erratum does. */
static bool is_detour(const struct survey *survey, uint64_t target)
{
    uint32_t *words = read_words(survey, target, LONGEST_DETOUR);
    struct branch branch = { NO_BRANCH, 0 };

    for (size_t i = 0; words && i < LONGEST_DETOUR; i++) {
        branch = branch_of(words[i], target + WORD * i);
        if (branch.kind == JUMP || branch.kind == RETURN || branch.kind == INDIRECT_JUMP)
            break;
    }
    free(words);
    return branch.kind == JUMP && is_own(survey, branch.target) &&
           branch.target != survey->parts[0].first;
}

static void add_exit(struct survey *survey, uint64_t address, bool is_tail_call)
{
    CST_APPEND(survey->edges->exits, address - survey->parts[0].first);
    survey->edges->tail_calls += is_tail_call;
}

/* Compilers add a table's entry to reach a switch's case. GCC makes tail calls through x16 or x17.
 */
static void note_indirect_jump(struct survey *survey, uint64_t address, uint32_t word,
                               uint32_t before)
{
    unsigned through = base_register(word);

    if (before >> 24 == 0x8b && (before & 31) == through)
        return;
    if (through == 16 || through == 17 || through == LINK_REGISTER)
        add_exit(survey, address, through != LINK_REGISTER);
    else
        survey->edges->doubtful_exits++;
}

static bool read_part(struct survey *survey, struct cst_extent part)
{
    struct cst_call_edges *edges = survey->edges;
    uint64_t size = part.last - part.first + 1;
    size_t count = size <= LONGEST_FUNCTION ? (size_t)size / WORD : 0;
    uint32_t *words = count ? read_words(survey, part.first, count) : NULL;

    if (!words)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = part.first + WORD * i;
        struct branch branch = branch_of(words[i], address);
        /* The kernel is built without tail calls, and its jumps to alternatives come back. */
        bool leaves = survey->elf && is_direct_jump(branch) && !is_own(survey, branch.target) &&
                      !adopt_part(survey, branch.target) && !is_detour(survey, branch.target);

        edges->reenters |= branch.target == survey->parts[0].first;
        if (branch.kind == RETURN || (leaves && branch.kind == JUMP))
            add_exit(survey, address, leaves);
        else if (leaves) /* a comparator matches whether it is taken or not */
            edges->doubtful_exits++;
        else if (branch.kind == INDIRECT_JUMP)
            note_indirect_jump(survey, address, words[i], i ? words[i - 1] : 0);
    }
    free(words);
    return true;
}

static void read_function(struct survey *survey)
{
    survey->edges->readable = true;
    for (size_t i = 0; i < survey->part_count; i++)
        survey->edges->readable &= read_part(survey, survey->parts[i]);
    survey->edges->has_parts = survey->part_count > 1;
}

static bool is_jumped_to(const struct survey *survey, uint64_t address)
{
    struct references found = references_to(survey, (struct cst_extent){ address, address });

    free(found.calls.at);
    return found.others;
}

/* By the names that it has or imports. */
static bool may_unwind(const struct cst_elf *elf)
{
    static const char *const names[] = { "setjmp", "setcontext", "swapcontext", "_Unwind_",
                                         "_personality" };

    for (size_t i = 0; i < CST_LENGTH(names); i++)
        if (memmem(elf->bytes.at, elf->bytes.size, names[i], strlen(names[i])))
            return true;
    return false;
}

/* After a call that never returned, another path to its return address would pass for its end. */
static void find_callers(struct survey *survey)
{
    enum {
        MOST_CALLERS = 15 /* a trace unit has at most 16 comparators */
    };
    struct references found = references_to(survey, survey->parts[0]);
    cst_offsets *callers = &survey->edges->callers;
    bool complete = !found.others, *rejoins = &survey->edges->rejoins;

    CST_EACH (call, found.calls)
        if (complete && !is_own(survey, *call)) {
            CST_APPEND(*callers, *call - survey->parts[0].first);
            complete = callers->count <= MOST_CALLERS;
            *rejoins = *rejoins || is_jumped_to(survey, *call + WORD);
        }
    if (!complete || (*rejoins && may_unwind(survey->elf)))
        callers->count = 0;
    free(found.calls.at);
}

void cst_call_edges_in_elf(struct cst_call_edges *edges, const struct cst_elf *elf,
                           struct cst_extent function)
{
    struct survey survey = { elf, NULL, edges, { function }, 1 };

    edges->sought = true;
    /* A module's branches have yet to be given their targets. */
    if (elf->machine != EM_AARCH64 || elf->type == ET_REL || !elf->has_code)
        return;
    read_function(&survey);
    find_callers(&survey);
}

void cst_call_edges_in_kernel(struct cst_call_edges *edges, const struct cst_recording *symbols,
                              const char *root, struct cst_extent function)
{
    const struct cst_listed_symbol *start = cst_listed_symbol(symbols, "_stext");
    const struct cst_listed_symbol *end = cst_listed_symbol(symbols, "_etext");
    struct cst_kcore kcore = { .fd = -1 };
    struct survey survey = { NULL, &kcore, edges, { function }, 1 };
    struct cst_error ignored;

    edges->sought = true;
    /* Only arm64 has /proc/kcore. */
    if (start && end && cst_kcore_open(&kcore, root, start->address, end->address, &ignored) == 0)
        read_function(&survey);
    cst_kcore_close(&kcore);
}

void cst_call_edges_free(struct cst_call_edges *edges)
{
    free(edges->exits.at);
    free(edges->callers.at);
}

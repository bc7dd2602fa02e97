#include "decode/program/spaces.h"

#include "common/search.h"
#include "decode/program/state.h"

enum {
    PAGE = 4096
};

/* One look-up. `start` and `end` close in on the address as the edges of mappings are met. */
struct query {
    struct cst_program *program;
    uint64_t address, start, end;
    uint8_t seen_in;
};

static int compare_starts(const void *a, const void *b)
{
    const struct cst_indexed_mapping *x = a, *y = b;

    return CST_COMPARE(x->mapping->start, y->mapping->start);
}

static int compare_edges(const void *a, const void *b)
{
    return CST_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Mappings that begin together are in the order of their list. */
static int compare_births(const void *a, const void *b)
{
    const struct cst_candidate *x = a, *y = b;

    return x->life.from != y->life.from ? CST_COMPARE(x->life.from, y->life.from)
                                        : CST_COMPARE(x->mapping, y->mapping);
}

static const struct cst_space_index *index_of(struct cst_program *program,
                                              const struct cst_space *space)
{
    struct cst_space_index *index = &program->indexes[space->index];
    size_t count = space->mappings.count;
    uint64_t highest = 0;

    if (index->by_start)
        return index;
    index->by_start = cst_alloc(count, sizeof *index->by_start);
    index->edges = cst_alloc(2 * count, sizeof *index->edges);
    for (size_t i = 0; i < count; i++) {
        index->by_start[i].mapping = &space->mappings.at[i];
        index->edges[2 * i] = space->mappings.at[i].start;
        index->edges[2 * i + 1] = space->mappings.at[i].end;
    }
    qsort(index->by_start, count, sizeof *index->by_start, compare_starts);
    qsort(index->edges, 2 * count, sizeof *index->edges, compare_edges);
    for (size_t i = 0; i < count; i++) {
        highest = CST_MAX(highest, index->by_start[i].mapping->end);
        index->by_start[i].highest_end = highest;
    }
    return index;
}

/* Leaves in the program's candidates every mapping that `space` ever made at the address. */
static void gather(struct query *query, const struct cst_space *space)
{
    const struct cst_space_index *index = index_of(query->program, space);
    size_t count = space->mappings.count;
    size_t below = CST_COUNT_LEADING(2 * count, i, index->edges[i] <= query->address);
    size_t n = CST_COUNT_LEADING(count, i, index->by_start[i].mapping->start <= query->address);

    if (below > 0)
        query->start = CST_MAX(query->start, index->edges[below - 1]);
    if (below < 2 * count)
        query->end = CST_MIN(query->end, index->edges[below]);
    query->program->candidates.count = 0;
    while (n > 0 && index->by_start[--n].highest_end > query->address) {
        const struct cst_mapping *mapping = index->by_start[n].mapping;

        if (mapping->end > query->address && mapping->seen_in & query->seen_in)
            CST_APPEND(query->program->candidates,
                       (struct cst_candidate){ mapping, mapping->life });
    }
    CST_SORT(query->program->candidates, compare_births);
}

static const struct cst_mapping *inherited(struct query *query, const struct cst_space *space)
{
    /* The count stops a loop of parents in a damaged file. */
    for (size_t left = query->program->space_count; space->parent && left; left--) {
        const struct cst_candidate *last = NULL;

        gather(query, space->parent);
        CST_EACH (candidate, query->program->candidates)
            if (candidate->life.from <= space->forked_at)
                last = candidate;
        if (last)
            return last->life.until > space->forked_at ? last->mapping : NULL;
        space = space->parent;
    }
    return NULL;
}

/*
 * Cuts each candidate's life short where the next replaces it, and joins neighbours that map the
 * same code. The first life reaches back to the start: nothing else is known to have been there.
 */
static size_t make_timeline(struct cst_candidate *at, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct cst_candidate next = at[i];

        if (i + 1 < count)
            next.life.until = CST_MIN(next.life.until, at[i + 1].life.from);
        if (next.life.until <= next.life.from)
            continue;
        if (kept == 0)
            next.life.from = 0;
        if (kept > 0 && cst_same_code(at[kept - 1].mapping, next.mapping))
            at[kept - 1].life.until = next.life.until;
        else
            at[kept++] = next;
    }
    return kept;
}

static struct cst_found find_in(struct query *query, const struct cst_space *space,
                                struct cst_span when)
{
    const struct cst_mapping *from_parent = inherited(query, space);
    struct cst_program *program = query->program;
    struct cst_found found = { .valid = CST_ALWAYS };

    gather(query, space);
    if (from_parent) {
        CST_RESERVE(program->candidates, program->candidates.count + 1);
        memmove(program->candidates.at + 1, program->candidates.at,
                program->candidates.count++ * sizeof *program->candidates.at);
        program->candidates.at[0] = (struct cst_candidate){ from_parent, CST_ALWAYS };
    }
    program->candidates.count = make_timeline(program->candidates.at, program->candidates.count);
    if (program->candidates.count)
        found.valid = when;
    CST_EACH (candidate, program->candidates) {
        if (candidate->life.from >= when.until || candidate->life.until <= when.from)
            continue;
        found.ambiguous |= found.mapping && !cst_same_code(found.mapping, candidate->mapping);
        found.valid = found.mapping ? when : candidate->life;
        found.mapping = candidate->mapping;
    }
    return found;
}

/* What is encoded relative to the PC's page stays right only if the code moves by whole pages. */
static void share_blocks(struct cst_program *program, struct cst_code *code)
{
    uint64_t shape = (code->end - code->start) * PAGE + code->start % PAGE;
    struct cst_code *first = cst_table_get(&program->first_loads, (uintptr_t)code->bytes, shape);

    if (first) {
        code->first = first;
        code->load.slide = code->start - first->start;
    } else {
        cst_table_put(&program->first_loads, (uintptr_t)code->bytes, shape, code);
    }
}

static const struct cst_code *code_of(const struct query *query, const struct cst_mapping *mapping,
                                      bool in_process)
{
    struct cst_bytes file = cst_program_image_bytes(query->program, mapping->image);

    if (mapping->offset >= file.size ||
        query->address - mapping->start >= file.size - mapping->offset)
        return NULL;

    uint64_t offset = mapping->offset + (query->start - mapping->start);
    uint64_t end = query->start + CST_MIN(query->end - query->start, file.size - offset);

    for (uint64_t key = query->start;; key++) {
        struct cst_code *code =
            cst_table_obtain(&query->program->codes, key, (uintptr_t)mapping, sizeof *code);

        if (!code->first) {
            *code = (struct cst_code){ .load.mapping = mapping,
                                       .start = query->start,
                                       .end = end,
                                       .bytes = file.at + offset,
                                       .first = code };
            /* Other code may have its symbols by address, not by its offset in a file. */
            if (in_process && !mapping->image->elf_path)
                share_blocks(query->program, code);
        }
        if (code->start == query->start && code->end == end)
            return code;
    }
}

struct cst_found cst_find_code(struct cst_program *program, const struct cst_viewpoint *from,
                               uint64_t address, struct cst_span when)
{
    const struct cst_space *layers[] = { program->recording->supplied, from->process, from->dumps,
                                         program->recording->kernel };
    struct query query = { program, address, 0, UINT64_MAX, from->seen_in };
    struct cst_found result = { .valid = CST_ALWAYS };

    for (size_t i = 0; i < CST_LENGTH(layers) && !result.code && !result.ambiguous; i++) {
        if (!layers[i])
            continue;

        struct cst_found found = find_in(&query, layers[i], when);

        result.valid.from = CST_MAX(result.valid.from, found.valid.from);
        result.valid.until = CST_MIN(result.valid.until, found.valid.until);
        result.ambiguous = found.ambiguous;
        if (found.mapping && !found.ambiguous)
            result.code = code_of(&query, found.mapping, layers[i] == from->process);
        if (result.code || !result.mapping)
            result.mapping = found.mapping;
    }
    return result;
}

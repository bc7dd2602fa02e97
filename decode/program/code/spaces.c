#include "decode/program/code/spaces.h"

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
    bool trust_code;
};

/* What one space has had between two neighbouring edges, in order, with no overlap in time. */
struct timeline {
    size_t count;
    struct cst_candidate at[];
};

static int compare_starts(const void *a, const void *b)
{
    const struct cst_indexed_mapping *x = a, *y = b;

    return CST_COMPARE(x->mapping->start, y->mapping->start);
}

/* Mappings that begin together are in the order of their list. */
static int compare_births(const void *a, const void *b)
{
    const struct cst_candidate *x = a, *y = b;

    return x->life.from != y->life.from ? CST_COMPARE(x->life.from, y->life.from)
                                        : CST_COMPARE(x->mapping, y->mapping);
}

/* A sorted array is a search tree, with its root in the middle. Returns the root's highest end. */
static uint64_t note_highest_ends(struct cst_indexed_mapping *at, size_t count)
{
    if (!count)
        return 0;

    struct cst_indexed_mapping *root = at + count / 2;
    uint64_t left = note_highest_ends(at, count / 2);
    uint64_t right = note_highest_ends(root + 1, (count - 1) / 2);

    return root->highest_end = CST_MAX(root->mapping->end, CST_MAX(left, right));
}

static const struct cst_space_index *index_of(struct cst_program *program,
                                              const struct cst_space *space)
{
    struct cst_space_index *index = &program->indexes[space->index];
    size_t count = space->mappings.count;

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
    qsort(index->edges, 2 * count, sizeof *index->edges, cst_compare_numbers);
    note_highest_ends(index->by_start, count);
    return index;
}

/* One that only casts doubt, and has no bytes to follow, leaves the earlier code in sight. */
static bool is_seen(const struct query *query, const struct cst_mapping *mapping)
{
    return mapping->seen_in & query->seen_in &&
           !(query->trust_code && mapping->unsettled && !cst_bytes_image(mapping)->path);
}

/* Adds the mappings that hold the address to the program's candidates. */
static void gather(const struct query *query, const struct cst_indexed_mapping *at, size_t count)
{
    const struct cst_indexed_mapping *root = at + count / 2;

    if (!count || root->highest_end <= query->address)
        return;
    gather(query, at, count / 2);
    if (root->mapping->start > query->address)
        return;
    if (root->mapping->end > query->address && is_seen(query, root->mapping))
        CST_APPEND(query->program->candidates,
                   (struct cst_candidate){ root->mapping, root->mapping->life });
    gather(query, root + 1, (count - 1) / 2);
}

/* Cuts each life short where the next replaces it, and joins neighbours that map the same code. */
static struct timeline *make_timeline(const struct cst_candidate *at, size_t count)
{
    struct timeline *line = cst_alloc(1, sizeof *line + count * sizeof *at);

    for (size_t i = 0; i < count; i++) {
        struct cst_candidate next = at[i];

        if (i + 1 < count)
            next.life.until = CST_MIN(next.life.until, at[i + 1].life.from);
        if (next.life.until <= next.life.from)
            continue;
        if (line->count && cst_same_code(line->at[line->count - 1].mapping, next.mapping))
            line->at[line->count - 1].life.until = next.life.until;
        else
            line->at[line->count++] = next;
    }
    return line;
}

/* Of the mappings that `space` itself made at the address. */
static const struct timeline *timeline_of(struct query *query, const struct cst_space *space)
{
    static const struct timeline empty;
    struct cst_program *program = query->program;
    const struct cst_space_index *index = index_of(program, space);
    size_t count = space->mappings.count;
    size_t below = CST_COUNT_LEADING(2 * count, i, index->edges[i] <= query->address);
    uint64_t view = ((uint64_t)space->index << 8 | query->seen_in) << 1 | query->trust_code;

    if (below > 0)
        query->start = CST_MAX(query->start, index->edges[below - 1]);
    if (below < 2 * count)
        query->end = CST_MIN(query->end, index->edges[below]);
    if (below == 0 || below == 2 * count)
        return &empty;

    struct timeline *line = cst_table_get(&program->timelines, view, below);

    if (!line) {
        program->candidates.count = 0;
        gather(query, index->by_start, count);
        CST_SORT(program->candidates, compare_births);
        line = make_timeline(program->candidates.at, program->candidates.count);
        cst_table_put(&program->timelines, view, below, line);
    }
    return line;
}

static const struct cst_mapping *inherited(struct query *query, const struct cst_space *space)
{
    /* The count stops a loop of parents in a damaged file. */
    for (size_t left = query->program->space_count; space->parent && left; left--) {
        const struct timeline *line = timeline_of(query, space->parent);
        size_t n = CST_COUNT_LEADING(line->count, i, line->at[i].life.from <= space->forked_at);

        if (n)
            return line->at[n - 1].life.until > space->forked_at ? line->at[n - 1].mapping : NULL;
        space = space->parent;
    }
    return NULL;
}

/* Takes in, in time order, one more mapping that may have been there `when`. */
static void consider(const struct query *query, struct cst_found *found,
                     struct cst_candidate candidate, struct cst_span when)
{
    const struct cst_mapping *earlier = found->mapping, *mapping = candidate.mapping;

    if (candidate.life.from >= when.until || candidate.life.until <= when.from)
        return;
    if (earlier && !earlier->unsettled && !mapping->unsettled)
        found->ambiguous |= !cst_same_code(earlier, mapping);
    found->changed = mapping->unsettled && !query->trust_code;
    found->valid = earlier ? when : candidate.life;
    found->mapping = mapping;
}

static struct cst_found find_in(struct query *query, const struct cst_space *space,
                                struct cst_span when)
{
    const struct cst_mapping *from_parent = inherited(query, space);
    const struct timeline *line = timeline_of(query, space);
    struct cst_found found = { .valid = line->count ? when : CST_ALWAYS };
    struct cst_span before = { 0, line->count ? line->at[0].life.from : CST_FOREVER };

    if (from_parent)
        consider(query, &found, (struct cst_candidate){ from_parent, before }, when);
    for (size_t n = CST_COUNT_LEADING(line->count, i, line->at[i].life.until <= when.from);
         n < line->count && !found.ambiguous && !found.changed; n++) {
        struct cst_candidate next = line->at[n];

        /* The first life reaches back to the start if nothing else is known to have been there. */
        if (n == 0 && (!from_parent || cst_same_code(from_parent, next.mapping)))
            next.life.from = 0;
        if (next.life.from >= when.until)
            break;
        consider(query, &found, next, when);
    }
    return found;
}

static struct cst_bytes mapped_part(struct cst_bytes file, const struct cst_mapping *mapping)
{
    uint64_t offset = cst_bytes_offset(mapping);

    if (offset >= file.size)
        return (struct cst_bytes){ 0 };
    return (struct cst_bytes){ file.at + offset,
                               (size_t)CST_MIN(file.size - offset, mapping->end - mapping->start) };
}

struct cst_bytes cst_mapping_bytes(struct cst_program *program, const struct cst_mapping *mapping)
{
    return mapped_part(cst_program_image_bytes(program, cst_bytes_image(mapping)), mapping);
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
    struct cst_bytes bytes =
        mapped_part(cst_image_file_bytes(query->program, cst_bytes_image(mapping)), mapping);

    if (query->address - mapping->start >= bytes.size)
        return NULL;

    uint64_t offset = query->start - mapping->start;
    uint64_t end = query->start + CST_MIN(query->end - query->start, bytes.size - offset);

    for (uint64_t key = query->start;; key++) {
        struct cst_code *code =
            cst_table_obtain(&query->program->codes, key, (uintptr_t)mapping, sizeof *code);

        if (!code->first) {
            *code = (struct cst_code){ .load.mapping = mapping,
                                       .start = query->start,
                                       .end = end,
                                       .bytes = bytes.at + offset,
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
    const struct cst_space *layers[] = { program->recording->supplied,
                                         from->process ? from->process->logged : NULL,
                                         from->process, from->dumps, program->recording->kernel };
    struct query query = { program, address, 0, UINT64_MAX, from->seen_in, from->trust_code };
    struct cst_found result = { .valid = CST_ALWAYS };

    pthread_mutex_lock(&program->lock);
    for (size_t i = 0;
         i < CST_LENGTH(layers) && !result.code && !result.ambiguous && !result.changed; i++) {
        if (!layers[i])
            continue;

        struct cst_found found = find_in(&query, layers[i], when);

        result.valid.from = CST_MAX(result.valid.from, found.valid.from);
        result.valid.until = CST_MIN(result.valid.until, found.valid.until);
        result.ambiguous = found.ambiguous;
        result.changed = found.changed;
        if (found.mapping && !found.ambiguous && !found.changed)
            result.code = code_of(&query, found.mapping, layers[i] == from->process);
        if (result.code || result.changed || !result.mapping)
            result.mapping = found.mapping;
    }
    pthread_mutex_unlock(&program->lock);
    result.addresses = (struct cst_span){ query.start, query.end };
    return result;
}

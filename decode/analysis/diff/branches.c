#include "decode/analysis/diff/branches.h"

#include <endian.h>

#include "common/search.h"
#include "common/table.h"
#include "common/text.h"
#include "decode/program/code/spaces.h"

enum {
    RETRY_REACH = 16, /* bytes from an exclusive access to the branches of its loop */
    MOST_NODES = 2048,
    ASSEMBLY_REACH = 1024, /* bytes: no string function of glibc is longer */
};

const uint8_t *cst_bytes_at(const struct cst_function_code *code, uint64_t offset)
{
    uint64_t size = code->end - code->start;

    if (offset >= size || size - offset < 2)
        return NULL;

    const uint8_t *bytes = code->bytes.at + (code->start - code->mapping->start) + offset;

    return size - offset >= cst_instruction_size(code->isa, bytes) ? bytes : NULL;
}

struct cst_waypoint cst_next_branch(const struct cst_function_code *code, uint64_t *offset)
{
    for (const uint8_t *bytes; (bytes = cst_bytes_at(code, *offset));
         *offset += cst_instruction_size(code->isa, bytes)) {
        struct cst_waypoint branch = cst_classify(code->isa, bytes, code->start + *offset);

        branch.target -= code->start;
        if (branch.ending >= CST_ENDS_JUMP)
            return branch;
    }
    return (struct cst_waypoint){ .ending = CST_ENDS_PLAIN };
}

uint64_t cst_offset_after(const struct cst_function_code *code, uint64_t offset)
{
    return offset + cst_instruction_size(code->isa, cst_bytes_at(code, offset));
}

/* A compiler may swap the two ways of a branch. That flips this bit, and "<" for "<=" does not. */
static bool is_negated(enum cst_isa isa, const uint8_t *bytes)
{
    if (isa == CST_A64)
        return bytes[3] == 0x54 ? bytes[0] & 1 : bytes[3] & 1;
    if (isa == CST_A32)
        return bytes[3] & 0x10;
    if (cst_instruction_size(isa, bytes) == 4)
        return bytes[0] & 0x40;
    return bytes[1] & ((bytes[1] & 0xf0) == 0xb0 ? 8 : 1);
}

static uint64_t shape_of(const struct cst_function_code *code)
{
    uint64_t shape = code->isa;

    CST_EACH (at, code->branches) {
        uint64_t offset = *at;
        struct cst_waypoint branch = cst_next_branch(code, &offset);

        shape = cst_mix(shape, branch.ending);
        if (branch.conditional)
            shape = cst_mix(shape, 1 + is_negated(code->isa, cst_bytes_at(code, offset)));
        if (branch.ending == CST_ENDS_JUMP)
            shape = cst_mix(shape, cst_branch_number(code, branch.target));
    }
    return shape;
}

struct cst_function_code cst_read_function(struct cst_program *program,
                                           const struct cst_function *function,
                                           const struct cst_mapping *mapping, enum cst_isa isa,
                                           uint64_t start)
{
    struct cst_bytes bytes = cst_mapping_bytes(program, mapping);
    struct cst_function_code code = {
        .function = function,
        .mapping = mapping,
        .bytes = bytes,
        .start = function->unnamed ? mapping->start : CST_MAX(start, mapping->start),
        .end = mapping->start + bytes.size,
        .isa = isa,
    };

    if (function->unnamed)
        return code;
    code.end = CST_MAX(code.start, CST_MIN(code.end, start + CST_MIN(function->size, UINT32_MAX)));
    for (uint64_t at = 0; cst_next_branch(&code, &at).ending; at = cst_offset_after(&code, at))
        CST_APPEND(code.branches, (uint32_t)at);
    code.shape = shape_of(&code);
    return code;
}

uint64_t cst_branch_number(const struct cst_function_code *code, uint64_t offset)
{
    if (code->function->unnamed)
        return code->mapping->offset + offset;
    return CST_COUNT_LEADING(code->branches.count, i, code->branches.at[i] < offset);
}

uint64_t cst_branch_offset(const struct cst_function_code *code, uint64_t number)
{
    if (code->function->unnamed)
        return number - code->mapping->offset;
    return number < code->branches.count ? code->branches.at[number] : code->end - code->start;
}

static bool is_exclusive(enum cst_isa isa, const uint8_t *bytes)
{
    if (isa == CST_A64)
        return (bytes[3] & 0x3f) == 0x08 && !(bytes[2] & 0x80);
    if (isa == CST_A32)
        return (bytes[3] & 0x0f) == 1 && bytes[2] & 0x80 && (bytes[1] & 0x0e) == 0x0e &&
               (bytes[0] & 0xf0) == 0x90;
    return bytes[1] == 0xe8 && (bytes[0] & 0xe0) == 0x40;
}

bool cst_is_retry(const struct cst_function_code *code, uint64_t offset)
{
    unsigned step = code->isa == CST_T32 ? 2 : 4;

    for (uint64_t back = step; back <= CST_MIN(offset, RETRY_REACH); back += step) {
        const uint8_t *bytes = cst_bytes_at(code, offset - back);

        if (!bytes || cst_classify(code->isa, bytes, 0).ending >= CST_ENDS_JUMP)
            return false;
        if (is_exclusive(code->isa, bytes))
            return true;
    }
    return false;
}

/*
 * A stripped glibc calls them by no name, and may jump to them. They are assembly, which starts on
 * a 64-byte boundary with a NOP or a BTI, and makes no frame record.
 */
bool cst_is_in_libc_assembly(struct cst_program *program, const struct cst_function *function,
                             uint64_t offset)
{
    if (!function->unnamed || strncmp(basename(function->image->name), "libc.so", 7) != 0)
        return false;

    struct cst_bytes file = cst_program_image_bytes(program, function->image);
    uint32_t word;

    for (uint64_t at = offset;
         offset - at < ASSEMBLY_REACH && at < file.size && file.size - at >= sizeof word;
         at -= sizeof word) {
        memcpy(&word, file.at + at, sizeof word);
        word = le32toh(word);
        if (at % 64 == 0 && (word == 0xd503201f || word == 0xd503245f))
            return true;
        if ((word & 0xfe007fff) == 0xa8007bfd ||
            word >> 26 == 0x25) /* x29 and x30 to or from the stack; BL */
            break;
    }
    return false;
}

/* ---- Meeting again ---- */

struct node {
    uint64_t offset;
    struct node *next[2]; /* NULL where the way ends */
    bool exits;           /* it may leave the function */
    bool is_compared;     /* the runs' paths have a step for it */
    struct node *from;    /* in the search numbered `search` */
    unsigned search;
};

/* The branches that can be reached from the two ways. */
struct graph {
    const struct cst_function_code *code;
    struct cst_table by_offset;
    CST_LIST(struct node *) nodes, queue;
    unsigned search;
};

/* A way that runs off the function's end has passed a call that never returns. */
static struct node *node_from(struct graph *graph, uint64_t offset)
{
    if (!cst_next_branch(graph->code, &offset).ending)
        return NULL;

    struct node *node = cst_table_get(&graph->by_offset, offset, 0);

    if (!node) {
        node = cst_table_obtain(&graph->by_offset, offset, 0, sizeof *node);
        node->offset = offset;
        CST_APPEND(graph->nodes, node);
    }
    return node;
}

/* Where a jump through a register leads is not known, and does not count. */
static void link_node(struct graph *graph, struct node *node)
{
    const struct cst_function_code *code = graph->code;
    struct cst_waypoint branch = cst_next_branch(code, &node->offset);
    bool calls = branch.ending == CST_ENDS_CALL || branch.ending == CST_ENDS_INDIRECT_CALL;
    bool jumps = branch.ending == CST_ENDS_JUMP;

    node->is_compared = calls || branch.ending == CST_ENDS_INDIRECT_JUMP ||
                        (branch.conditional && !cst_is_retry(code, node->offset));
    node->exits = branch.ending >= CST_ENDS_RETURN || graph->nodes.count >= MOST_NODES ||
                  (jumps && !cst_bytes_at(code, branch.target));
    if (graph->nodes.count >= MOST_NODES)
        return;
    if (calls || branch.conditional)
        node->next[0] = node_from(graph, cst_offset_after(code, node->offset));
    if (jumps)
        node->next[1] = node_from(graph, branch.target);
}

static void visit(struct graph *graph, struct node *node, struct node *from)
{
    if (!node || node->search == graph->search)
        return;
    node->search = graph->search;
    node->from = from;
    CST_APPEND(graph->queue, node);
}

/* The nearest node that exits, on a way from `start` that does not pass `avoided`; or NULL. */
static struct node *find_exit(struct graph *graph, struct node *start, const struct node *avoided)
{
    graph->search++;
    graph->queue.count = 0;
    visit(graph, start, NULL);
    for (size_t i = 0; i < graph->queue.count; i++) {
        struct node *node = graph->queue.at[i];

        if (node == avoided)
            continue;
        if (node->exits)
            return node;
        visit(graph, node->next[0], node);
        visit(graph, node->next[1], node);
    }
    return NULL;
}

static uint64_t first_on_all_ways(struct graph *graph, struct node *const ways[2])
{
    CST_LIST(struct node *) path = { 0 };
    uint64_t meeting = CST_AT_RETURN;

    if (!find_exit(graph, ways[1], NULL))
        return meeting;
    for (struct node *node = find_exit(graph, ways[0], NULL); node; node = node->from)
        CST_APPEND(path, node);
    while (path.count && meeting == CST_AT_RETURN) {
        const struct node *node = path.at[--path.count];

        if (node->is_compared && !find_exit(graph, ways[0], node) &&
            !find_exit(graph, ways[1], node))
            meeting = node->offset;
    }
    free(path.at);
    return meeting;
}

uint64_t cst_find_meeting(const struct cst_function_code *code, uint64_t fork,
                          const uint64_t ways[2])
{
    struct graph graph = { .code = code };
    struct node *starts[] = { node_from(&graph, ways[0]), node_from(&graph, ways[1]) };
    struct node *again = node_from(&graph, fork);

    for (size_t i = 0; i < graph.nodes.count; i++)
        link_node(&graph, graph.nodes.at[i]);
    /* In a loop with no way out, such as a switch in a loop, they meet by its next round. */
    if (again && (!find_exit(&graph, starts[0], NULL) || !find_exit(&graph, starts[1], NULL)))
        again->exits = true;

    uint64_t meeting = first_on_all_ways(&graph, starts);

    cst_table_free_all(&graph.by_offset);
    free(graph.nodes.at);
    free(graph.queue.at);
    return meeting;
}

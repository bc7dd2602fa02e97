/* The branches in one function's code, and where two ways through it must meet again. */
#ifndef CST_ANALYSIS_DIFF_BRANCHES_H
#define CST_ANALYSIS_DIFF_BRANCHES_H

#include "decode/program/code/waypoint.h"
#include "decode/program/program.h"
#include "decode/program/symbols/symbols.h"

/* Without symbols, the function is all of its mapping. */
struct cst_function_code {
    const struct cst_function *function;
    const struct cst_mapping *mapping;
    struct cst_bytes bytes; /* of the mapping */
    uint64_t start, end;
    enum cst_isa isa;

    /* A hash of the kinds of its branches and where they lead, but not of any other instruction. */
    uint64_t shape;
    CST_LIST(uint32_t) branches; /* their offsets, calls included; empty without symbols */
};

static inline uint64_t cst_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

/* The function begins at `start`. The caller frees `branches.at`. */
struct cst_function_code cst_read_function(struct cst_program *program,
                                           const struct cst_function *function,
                                           const struct cst_mapping *mapping, enum cst_isa isa,
                                           uint64_t start);

/* The instruction at `offset`, or NULL past the function's end. */
const uint8_t *cst_bytes_at(const struct cst_function_code *code, uint64_t offset);
uint64_t cst_offset_after(const struct cst_function_code *code, uint64_t offset);

/* Moves `*offset` on to a branch, whose `target` is an offset too. PLAIN means there is none. */
struct cst_waypoint cst_next_branch(const struct cst_function_code *code, uint64_t *offset);

/*
 * Numbers the first branch from `offset` on. The number means the same branch in any function of
 * the same shape. Without symbols, it is the offset itself.
 */
uint64_t cst_branch_number(const struct cst_function_code *code, uint64_t offset);
uint64_t cst_branch_offset(const struct cst_function_code *code, uint64_t number);

/* Whether the branch retries an exclusive access, which any interrupt makes fail. */
bool cst_is_retry(const struct cst_function_code *code, uint64_t offset);

/* Whether an offset in code without symbols is in one of glibc's string functions. */
bool cst_is_in_libc_assembly(struct cst_program *program, const struct cst_function *function,
                             uint64_t offset);

#define CST_AT_RETURN UINT64_MAX

/*
 * The branch at `fork` has led to the two offsets. Returns the offset of the first conditional
 * branch or call that both ways must come to (their post-dominator), or CST_AT_RETURN.
 */
uint64_t cst_find_meeting(const struct cst_function_code *code, uint64_t fork,
                          const uint64_t ways[2]);

#endif

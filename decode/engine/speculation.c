#include "decode/engine/speculation.h"

#include "decode/engine/events.h"

enum {
    MOST_PENDING = 4096, /* far more than any core can have in flight */
};

/* The architecture's P0 elements. */
static bool is_counted(const struct cst_speculation *state, const struct cst_element *element)
{
    switch (element->kind) {
    case CST_ELEMENT_ATOMS:
    case CST_ELEMENT_EXCEPTION:
    case CST_ELEMENT_SOURCE_ADDRESS:
    case CST_ELEMENT_COUNTED:
        return true;
    case CST_ELEMENT_EXCEPTION_RETURN:
        return state->traits.m_profile;
    case CST_ELEMENT_MARK:
        return element->detail == CST_MARK_TRANSACTION_START && state->traits.transactions_commit;
    default:
        return false;
    }
}

static bool outlives_cancel(const struct cst_element *element)
{
    return element->kind == CST_ELEMENT_TIME || element->kind == CST_ELEMENT_CYCLES ||
           element->kind == CST_ELEMENT_SYNC ||
           (element->kind == CST_ELEMENT_MARK && element->detail == CST_MARK_EVENT);
}

/* What follows the last committed element stays: a mispredict or cancel cannot reach past it. */
static bool commit(struct cst_speculation *state, uint64_t count, cst_elements *out)
{
    uint64_t unseen = CST_MIN(count, state->unseen);

    state->unseen -= unseen;
    count -= unseen;
    if (count > state->depth)
        return false;
    for (state->depth -= count; count; state->oldest++) {
        count -= is_counted(state, &state->pending.at[state->oldest]);
        CST_APPEND(*out, state->pending.at[state->oldest]);
    }
    if (2 * state->oldest > state->pending.count) {
        state->pending.count -= state->oldest;
        memmove(state->pending.at, state->pending.at + state->oldest,
                state->pending.count * sizeof *state->pending.at);
        state->oldest = 0;
    }
    return true;
}

static bool cancel(struct cst_speculation *state, uint64_t count)
{
    size_t from = state->pending.count, kept;

    if (count > state->depth + state->unseen)
        return false;
    for (; count && from > state->oldest; from--) {
        bool counted = is_counted(state, &state->pending.at[from - 1]);

        count -= counted;
        state->depth -= counted;
    }
    state->unseen -= count;
    for (kept = from; from < state->pending.count; from++)
        if (outlives_cancel(&state->pending.at[from]))
            state->pending.at[kept++] = state->pending.at[from];
    state->pending.count = kept;
    return true;
}

/* Turns the newest atom over, and drops the addresses that it had led to. */
static bool mispredict(struct cst_speculation *state)
{
    struct cst_element *all = state->pending.at;
    size_t after = state->pending.count, kept;

    while (after > state->oldest && all[after - 1].kind != CST_ELEMENT_ATOMS)
        after--;
    if (after > state->oldest)
        all[after - 1].taken ^= 1;
    else if (!state->unseen)
        return false;
    kept = after;
    for (size_t i = after; i < state->pending.count; i++)
        if (all[i].kind != CST_ELEMENT_ADDRESS)
            all[kept++] = all[i];
    state->pending.count = kept;
    return true;
}

/* The trace breaks off: what was never committed may not have run. */
static void discard(struct cst_speculation *state, cst_elements *out)
{
    bool certain = !state->unseen;

    for (size_t i = state->oldest; i < state->pending.count; i++) {
        certain &= !is_counted(state, &state->pending.at[i]);
        if (certain || outlives_cancel(&state->pending.at[i]))
            CST_APPEND(*out, state->pending.at[i]);
    }
    state->pending.count = state->oldest = state->depth = state->unseen = 0;
}

static bool hold(struct cst_speculation *state, struct cst_element element, cst_elements *out)
{
    CST_APPEND(state->pending, element);
    state->depth += is_counted(state, &element);
    if (state->depth + state->unseen > state->traits.speculation)
        commit(state, state->depth + state->unseen - state->traits.speculation, out);
    if (!state->depth && !state->unseen && state->pending.count - state->oldest > MOST_PENDING)
        discard(state, out);
    return state->pending.count - state->oldest <= MOST_PENDING;
}

/* Returns false if the trace makes no sense. */
static bool resolve(struct cst_speculation *state, struct cst_element element, cst_elements *out)
{
    for (; element.atoms; element.atoms--, element.taken >>= 1)
        if (!hold(state, (struct cst_element){ CST_ELEMENT_ATOMS, 1, 0, { element.taken & 1 }, 0 },
                  out))
            return false;
    switch (element.kind) {
    case CST_ELEMENT_ATOMS:
        return true;
    case CST_ELEMENT_COMMIT:
        return commit(state, element.value, out);
    case CST_ELEMENT_CANCEL:
        return cancel(state, element.value);
    case CST_ELEMENT_MISPREDICT:
        return mispredict(state);
    default:
        return hold(state, element, out);
    }
}

void cst_resolve_speculation(struct cst_speculation *state, const struct cst_element *elements,
                             size_t count, cst_elements *out)
{
    for (const struct cst_element *element = elements; element < elements + count; element++) {
        if (element->kind == CST_ELEMENT_LOST || element->kind == CST_ELEMENT_BEGIN ||
            element->kind == CST_ELEMENT_END) {
            discard(state, out);
            state->synced &=
                element->kind == CST_ELEMENT_LOST && element->detail == CST_GAP_TRACE_OFF;
            CST_APPEND(*out, *element);
            continue;
        }
        if (element->kind == CST_ELEMENT_SYNC) {
            state->sync_offset = element->value;
            if (!state->synced)
                state->unseen = element->number;
            state->synced = true;
        }
        if (!state->synced && outlives_cancel(element) && !element->atoms) {
            CST_APPEND(*out, *element);
        } else if (state->synced && !resolve(state, *element, out)) {
            discard(state, out);
            state->synced = false;
            CST_APPEND(*out, (struct cst_element){ .kind = CST_ELEMENT_LOST,
                                                   .detail = CST_GAP_DAMAGED,
                                                   .value = state->sync_offset });
        }
    }
}

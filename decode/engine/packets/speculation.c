#include "decode/engine/packets/speculation.h"

#include "decode/engine/events.h"

enum {
    MOST_PENDING = 4096, /* far more than any core can have in flight */
};

/* The architecture's P0 elements, beside atoms. */
static bool is_counted(const struct cst_speculation *state, const struct cst_element *element)
{
    switch (element->kind) {
    case CST_ELEMENT_EXCEPTION:
    case CST_ELEMENT_SOURCE_ADDRESS:
    case CST_ELEMENT_COUNTED:
        return true;
    case CST_ELEMENT_EXCEPTION_RETURN:
        return state->traits->m_profile;
    case CST_ELEMENT_MARK:
        return element->detail == CST_MARK_TRANSACTION_START && state->traits->transactions_commit;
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

static uint32_t lowest_bits(uint32_t bits, unsigned count)
{
    return bits & (uint32_t)((1ULL << count) - 1);
}

/* What follows the last committed element stays: a mispredict or cancel can still reach it. */
static bool commit(struct cst_speculation *state, uint64_t count, cst_elements *out)
{
    uint64_t unseen = CST_MIN(count, state->unseen);

    state->unseen -= unseen;
    count -= unseen;
    if (count > state->depth)
        return false;
    for (state->depth -= count; count; state->oldest++) {
        struct cst_element *oldest = &state->pending.at[state->oldest];

        CST_APPEND(*out, *oldest);
        if (count <= oldest->atoms) {
            out->at[out->count - 1].kind = CST_ELEMENT_ATOMS;
            out->at[out->count - 1].atoms = (uint8_t)count;
            out->at[out->count - 1].taken = lowest_bits(oldest->taken, (unsigned)count);
            oldest->atoms -= (uint8_t)count;
            oldest->taken = (uint32_t)((uint64_t)oldest->taken >> count);
            state->oldest += !oldest->atoms && oldest->kind == CST_ELEMENT_ATOMS;
            break;
        }
        count -= (uint64_t)oldest->atoms + is_counted(state, oldest);
    }
    if (state->oldest > MOST_PENDING) {
        CST_DROP_FIRST(state->pending, state->oldest);
        state->oldest = 0;
    }
    return true;
}

static bool cancel(struct cst_speculation *state, uint64_t count)
{
    if (count > state->depth + state->unseen)
        return false;
    for (size_t i = state->pending.count; count && i > state->oldest; i--) {
        struct cst_element *newest = &state->pending.at[i - 1];
        bool counted = is_counted(state, newest);
        uint8_t atoms = (uint8_t)CST_MIN(count - counted, newest->atoms);

        if (!outlives_cancel(newest))
            newest->kind = CST_ELEMENT_ATOMS;
        if (atoms) {
            newest->atoms -= atoms;
            newest->taken = lowest_bits(newest->taken, newest->atoms);
        }
        count -= (uint64_t)counted + atoms;
        state->depth -= (uint64_t)counted + atoms;
    }
    state->unseen -= count;
    return true;
}

/* Turns the newest atom over, and drops the addresses that it had led to. */
static bool mispredict(struct cst_speculation *state)
{
    for (size_t i = state->pending.count; i > state->oldest; i--) {
        struct cst_element *newest = &state->pending.at[i - 1];

        if (newest->kind == CST_ELEMENT_ADDRESS)
            newest->kind = CST_ELEMENT_ATOMS;
        if (newest->atoms) {
            newest->taken ^= 1U << (newest->atoms - 1);
            return true;
        }
    }
    return state->unseen;
}

/* The trace breaks off: what was never committed may not have run. */
static void discard(struct cst_speculation *state, cst_elements *out)
{
    bool certain = !state->unseen;

    for (size_t i = state->oldest; i < state->pending.count; i++) {
        struct cst_element element = state->pending.at[i];

        certain &= !element.atoms && !is_counted(state, &element);
        element.atoms = 0;
        if (certain || outlives_cancel(&element))
            CST_APPEND(*out, element);
    }
    state->pending.count = state->oldest = state->depth = state->unseen = 0;
}

/* Holds the element's atoms, and an element of `kind` after them. */
static bool hold(struct cst_speculation *state, const struct cst_element *element, uint8_t kind,
                 cst_elements *out)
{
    if (kind == CST_ELEMENT_ATOMS && !element->atoms)
        return true;
    CST_APPEND(state->pending, *element);
    state->pending.at[state->pending.count - 1].kind = kind;
    state->depth += (uint64_t)element->atoms + is_counted(state, element);
    if (state->depth + state->unseen > state->traits->speculation)
        commit(state, state->depth + state->unseen - state->traits->speculation, out);
    if (!state->depth && !state->unseen && state->pending.count - state->oldest > MOST_PENDING)
        discard(state, out);
    return state->pending.count - state->oldest <= MOST_PENDING;
}

/* Returns false if the trace makes no sense. */
static bool resolve(struct cst_speculation *state, const struct cst_element *element,
                    cst_elements *out)
{
    switch (element->kind) {
    case CST_ELEMENT_COMMIT:
        return hold(state, element, CST_ELEMENT_ATOMS, out) && commit(state, element->value, out);
    case CST_ELEMENT_CANCEL:
        return hold(state, element, CST_ELEMENT_ATOMS, out) && cancel(state, element->value);
    case CST_ELEMENT_MISPREDICT:
        return hold(state, element, CST_ELEMENT_ATOMS, out) && mispredict(state);
    default:
        return hold(state, element, element->kind, out);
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
        } else if (state->synced && !resolve(state, element, out)) {
            discard(state, out);
            state->synced = false;
            CST_APPEND(*out, (struct cst_element){ .kind = CST_ELEMENT_LOST,
                                                   .detail = CST_GAP_DAMAGED,
                                                   .value = state->sync_offset });
        }
    }
}

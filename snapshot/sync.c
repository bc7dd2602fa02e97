#include "snapshot/sync.h"

/* A sync point is a run of one byte, and then another. */
struct sync_pattern {
    size_t run;
    uint8_t filler, last;
};

static struct sync_pattern pattern_of(enum cst_protocol protocol)
{
    if (protocol == CST_STM)
        return (struct sync_pattern){ 10, 0xff, 0x0f };
    return (struct sync_pattern){ cst_speaks_etm4(protocol) ? 11 : 5, 0, 0x80 };
}

static size_t filler_before(struct sync_pattern sync, const uint8_t *start, const uint8_t *at)
{
    size_t count = 0;

    while (count < sync.run && at - count > start && *(at - count - 1) == sync.filler)
        count++;
    return count;
}

/* The first of `i`, `i` + 2 and so on with four fillers, or `size`. Each run has such a place. */
static size_t find_fillers(const uint8_t *at, size_t i, size_t size, uint8_t filler)
{
    typedef uint16_t pairs __attribute__((vector_size(16)));
    const uint16_t two = (uint16_t)(filler * 0x101U);

    for (pairs first, second; size - i >= sizeof(pairs) + 2; i += sizeof(pairs)) {
        uint64_t halves[2];

        memcpy(&first, at + i, sizeof first);
        memcpy(&second, at + i + 2, sizeof second);
        first = (pairs)((first == two) & (second == two));
        memcpy(halves, &first, sizeof halves);
        if (halves[0] | halves[1])
            break;
    }
    for (uint32_t four; size - i >= sizeof four; i += 2) {
        memcpy(&four, at + i, sizeof four);
        if (four == two * 0x10001U)
            return i;
    }
    return size;
}

const uint8_t *cst_first_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end)
{
    struct sync_pattern sync = pattern_of(protocol);
    size_t size = at < end ? (size_t)(end - at) : 0;

    for (size_t i = 0; (i = find_fillers(at, i, size, sync.filler)) < size;) {
        while (i < size && at[i] == sync.filler)
            i++;
        if (i < size && at[i] == sync.last && filler_before(sync, at, at + i) == sync.run)
            return at + i - sync.run;
        /* An STM sends nibbles, so its sync point can start in the upper half of a byte. */
        if (protocol == CST_STM && i < size && i > sync.run && !(at[i] & 15) &&
            filler_before(sync, at, at + i) == sync.run && at[i - sync.run - 1] >> 4 == 15)
            return at + i - sync.run - 1;
    }
    return NULL;
}

const uint8_t *cst_last_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end)
{
    struct sync_pattern sync = pattern_of(protocol);

    while ((end = memrchr(at, sync.last, (size_t)(end - at))))
        if (filler_before(sync, at, end) == sync.run)
            return end - sync.run;
    return NULL;
}

size_t cst_sync_size(enum cst_protocol protocol)
{
    return pattern_of(protocol).run + 1;
}

size_t cst_unfinished_sync(enum cst_protocol protocol, const uint8_t *at, const uint8_t *end)
{
    return filler_before(pattern_of(protocol), at, end);
}

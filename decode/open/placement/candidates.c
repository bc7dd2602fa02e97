#include "decode/open/placement/candidates.h"

#include <elf.h>

#include "common/search.h"
#include "decode/program/code/waypoint.h"
#include "snapshot/config_bits.h"

enum {
    WORD_BITS = 2,
    PAGE_BITS = 12,
    KERNEL_ALIGNMENT_BITS = 16,
    MOST_PAIRS = 20 << 20,
    MOST_BIASES = 1 << 20,
    MOST_NOMINEES = 256,
    RAREST_VOTES = 16,          /* a true bias has the votes of more than one target in so many */
    RAREST_UNALIGNED_VOTES = 3, /* there are a thousand times as many biases to weigh */
    CLEAR_LEAD = 16,
};

struct ballot {
    unsigned bits;            /* a bias is a multiple of 2^bits */
    CST_LIST(uint64_t) sites; /* rotated, so that the page offset comes first */
    CST_LIST(uint64_t) voters;
    unsigned step;                  /* an instruction may start at every so many bytes */
    struct cst_table sites_in_page; /* the value is the count */
    bool broadcast;                 /* the trace gives the targets of direct branches too */
    struct cst_table votes;         /* by bias; the value is the count */
};

static uint64_t rotate_right(uint64_t value, unsigned bits)
{
    return value >> bits | value << (64 - bits);
}

/* Counts in a table's values. */
static void count_in(struct cst_table *table, uint64_t key)
{
    uintptr_t count = (uintptr_t)cst_table_get(table, key, 0);

    if (count || table->used < MOST_BIASES)
        cst_table_put(table, key, 0, (void *)(count + 1)); /* NOLINT(performance-no-int-to-ptr) */
}

static void add_site(struct ballot *ballot, uint64_t address)
{
    CST_APPEND(ballot->sites, rotate_right(address, ballot->bits));
}

static bool is_system_call(enum cst_isa isa, const uint8_t *bytes)
{
    return isa == CST_A64 && bytes[3] == 0xd4 && !(bytes[2] & 0xe0) && (bytes[0] & 0x1f) == 1;
}

static void add_return_sites(struct ballot *ballot, const struct cst_elf *elf, enum cst_isa isa)
{
    unsigned step = ballot->step = isa == CST_T32 ? 2 : 4;

    CST_EACH (segment, elf->segments) {
        const uint8_t *bytes = elf->bytes.at + segment->offset;

        for (uint64_t at = -segment->address % step; segment->executable && at + 4 <= segment->size;
             at += step) {
            struct cst_waypoint waypoint = cst_classify(isa, bytes + at, segment->address + at);
            enum cst_ending ending = waypoint.ending;

            if (ballot->broadcast && (ending == CST_ENDS_JUMP || ending == CST_ENDS_CALL) &&
                waypoint.target - segment->address < segment->size)
                add_site(ballot, waypoint.target);
            if (ending == CST_ENDS_CALL || ending == CST_ENDS_INDIRECT_CALL ||
                is_system_call(isa, bytes + at))
                add_site(ballot, segment->address + at + cst_instruction_size(isa, bytes + at));
        }
    }
}

/* Raw memory does not say what it is code for, but the trace units do. */
static bool is_a64(const struct cst_trace_sample *sample, const struct cst_elf *elf)
{
    enum {
        ADDRESS_SIZE_64 = 8 /* in TRCIDR2 */
    };
    bool any = false;

    CST_EACH (source, sample->rec->sources)
        any |= ((*source)->regs[CST_TRCIDR2] & 0x1f) == ADDRESS_SIZE_64;
    return elf->machine ? elf->machine == EM_AARCH64 : any;
}

static void find_sites(struct ballot *ballot, const struct cst_trace_sample *sample,
                       const struct cst_elf *elf)
{
    struct cst_elf_symbols functions = cst_elf_functions(elf);
    uint64_t offset;
    size_t kept = 0;

    CST_EACH (source, sample->rec->sources)
        ballot->broadcast |= (*source)->regs[CST_TRCCONFIGR] & CST_CONFIGR_BROADCAST ||
                             (*source)->regs[CST_ETMCR] & CST_ETMCR_BROADCAST;
    if (is_a64(sample, elf)) {
        add_return_sites(ballot, elf, CST_A64);
    } else {
        add_return_sites(ballot, elf, CST_A32);
        add_return_sites(ballot, elf, CST_T32);
    }
    CST_EACH (function, functions.list)
        if (cst_elf_offset_of(elf, function->address, &offset))
            add_site(ballot, function->address);
    if (elf->entry)
        add_site(ballot, elf->entry);
    free(functions.list.at);
    CST_SORT(ballot->sites, cst_compare_numbers);
    CST_EACH (site, ballot->sites)
        if (!kept || *site != ballot->sites.at[kept - 1])
            ballot->sites.at[kept++] = *site;
    ballot->sites.count = kept;
    CST_EACH (site, ballot->sites)
        count_in(&ballot->sites_in_page, rotate_right(*site, 64 - ballot->bits) >> PAGE_BITS);
}

/* A huge file meets only an even sample of a long trace's targets. */
static void find_voters(struct ballot *ballot, const struct cst_trace_sample *sample,
                        const struct cst_offer *offer, const struct cst_candidate_bases *candidates)
{
    bool *taken = cst_alloc(sample->targets.count, sizeof *taken);
    uint64_t pairs = sample->targets.count * (1 + (ballot->sites.count >> (ballot->bits - 2)));
    size_t stride = 1 + (size_t)(pairs / (offer->unaligned ? MOST_BIASES : MOST_PAIRS));

    CST_EACH (candidate, candidates->list)
        for (size_t i = cst_targets_below(sample, candidate->start);
             candidate->placed && i < sample->targets.count &&
             sample->targets.at[i].address < candidate->end;
             i++)
            taken[i] = true;
    for (size_t i = 0; i < sample->targets.count; i += stride) {
        uint64_t address = sample->targets.at[i].address;

        if (!taken[i] && (!offer->is_kernel || !offer->elf->is_64_bit || address >> 63))
            CST_APPEND(ballot->voters, address);
    }
    free(taken);
}

static void cast_votes(struct ballot *ballot)
{
    unsigned rest = 64 - ballot->bits;

    CST_EACH (voter, ballot->voters) {
        uint64_t in_page = rotate_right(*voter, ballot->bits) >> rest;
        size_t first =
            CST_COUNT_LEADING(ballot->sites.count, i, ballot->sites.at[i] >> rest < in_page);

        for (size_t i = first; i < ballot->sites.count && ballot->sites.at[i] >> rest == in_page;
             i++) {
            count_in(&ballot->votes, *voter - rotate_right(ballot->sites.at[i], rest));
        }
    }
}

struct cst_candidate_base cst_candidate_at(struct cst_offer *offer, uint64_t bias)
{
    struct cst_candidate_base candidate = { .offer = offer, .bias = bias, .start = UINT64_MAX };

    CST_EACH (segment, offer->elf->segments)
        if (segment->executable) {
            candidate.start = CST_MIN(candidate.start, segment->address + bias);
            candidate.end = CST_MAX(candidate.end, segment->address + bias + segment->size);
        }
    return candidate;
}

static size_t voters_below(const struct ballot *ballot, uint64_t address)
{
    return CST_COUNT_LEADING(ballot->voters.count, i, ballot->voters.at[i] < address);
}

/*
 * By chance alone, a target votes as often as its page has sites. The lead over chance, in standard
 * deviations squared, is weighed by the share of the targets in range that it accounts for.
 */
static double lead_of(const struct ballot *ballot, const struct cst_candidate_base *candidate)
{
    size_t first = voters_below(ballot, candidate->start),
           end = voters_below(ballot, candidate->end);
    unsigned rarest = candidate->offer->unaligned ? RAREST_UNALIGNED_VOTES : RAREST_VOTES;
    double expected = 0;

    if (candidate->votes * rarest < end - first || candidate->votes > end - first)
        return 0;
    for (size_t i = first; i < end; i++)
        expected += (double)(uintptr_t)cst_table_get(
            &ballot->sites_in_page, (ballot->voters.at[i] - candidate->bias) >> PAGE_BITS, 0);
    expected *= (double)ballot->step / (1U << PAGE_BITS);

    double excess = (double)candidate->votes - expected;

    return excess > 0 ? excess * excess / (expected + 1) * excess / (double)(end - first + 1) : 0;
}

static int compare_leads(const void *a, const void *b)
{
    const struct cst_candidate_base *x = a, *y = b;

    return x->lead != y->lead ? CST_COMPARE(y->lead, x->lead) : CST_COMPARE(x->bias, y->bias);
}

static bool is_new(const struct cst_candidate_bases *candidates,
                   const struct cst_candidate_base *nominee)
{
    CST_EACH (known, candidates->list)
        if (known->offer == nominee->offer &&
            (known->bias == nominee->bias || (known->placed && cst_bases_overlap(known, nominee))))
            return false;
    return true;
}

void cst_nominate(const struct cst_trace_sample *sample, struct cst_offer *offer, size_t few,
                  struct cst_candidate_bases *candidates)
{
    struct ballot ballot = { .bits = offer->is_kernel   ? KERNEL_ALIGNMENT_BITS
                                     : offer->unaligned ? WORD_BITS
                                                        : PAGE_BITS };
    struct cst_candidate_bases ranking = { 0 };
    size_t added = 0;

    find_sites(&ballot, sample, offer->elf);
    find_voters(&ballot, sample, offer, candidates);
    cast_votes(&ballot);
    CST_EACH (entry, ballot.votes) {
        if ((uintptr_t)entry->value < 2)
            continue;

        struct cst_candidate_base nominee = cst_candidate_at(offer, entry->a);

        nominee.votes = (uintptr_t)entry->value;
        if (nominee.start < nominee.end && (nominee.lead = lead_of(&ballot, &nominee)) > 0)
            CST_APPEND(ranking.list, nominee);
    }
    CST_SORT(ranking.list, compare_leads);
    CST_EACH (nominee, ranking.list) {
        if (added == MOST_NOMINEES ||
            (added >= few && (nominee->lead < CLEAR_LEAD || offer->unaligned)))
            break;
        if (is_new(candidates, nominee)) {
            CST_APPEND(candidates->list, *nominee);
            added++;
        }
    }
    free(ranking.list.at);
    free(ballot.sites.at);
    free(ballot.voters.at);
    cst_table_free(&ballot.votes);
    cst_table_free(&ballot.sites_in_page);
}

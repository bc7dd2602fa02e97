/* The last links of the chain: is the code at hand, and is it the code that ran? */
#include <inttypes.h>

#include "decode/flow/diagnosis/case.h"
#include "decode/flow/placement.h"
#include "decode/flow/raw/return_stack.h"
#include "decode/flow/raw/settings.h"
#include "snapshot/perf/perf.h"

enum {
    MOST_LINES = 3,                 /* of one kind; the rest share one more */
    NEIGHBOURING = 4 * 1024 * 1024, /* ranges closer than this are told as one */
};

typedef CST_LIST(struct cst_hole) hole_list;

enum land {
    USER,
    KERNEL,
    FIRMWARE,
    UNTOLD,
};

static enum land land_of(const struct cst_hole *hole)
{
    const uint64_t kernel_32 = 0xbf000000;
    bool high = hole->lowest >> 63 || (hole->lowest >= kernel_32 && hole->lowest <= UINT32_MAX);

    if (hole->level == 0)
        return USER;
    if (high && hole->level < 3)
        return KERNEL;
    return hole->level < 0 ? UNTOLD : FIRMWARE;
}

static struct cst_shown share_of(const struct cst_case *c, uint64_t branches)
{
    return branches ? cst_show_share(cst_share_of_branches(&c->tally->total, branches))
                    : (struct cst_shown){ "under 0.1%" };
}

static int by_address(const void *a, const void *b)
{
    return CST_COMPARE(((const struct cst_hole *)a)->lowest, ((const struct cst_hole *)b)->lowest);
}

static int by_weight(const void *left, const void *right)
{
    const struct cst_hole *a = left, *b = right;

    if (a->branches != b->branches)
        return CST_COMPARE(b->branches, a->branches);
    return a->image && b->image ? CST_COMPARE(a->image->index, b->image->index) : by_address(a, b);
}

static void join_neighbours(hole_list *holes)
{
    size_t kept = 0;

    CST_SORT(*holes, by_address);
    CST_EACH (hole, *holes) {
        struct cst_hole *last = kept ? &holes->at[kept - 1] : NULL;

        if (last && hole->lowest - CST_MIN(hole->lowest, last->highest) < NEIGHBOURING &&
            land_of(last) == land_of(hole)) {
            last->highest = CST_MAX(last->highest, hole->highest);
            last->branches += hole->branches;
        } else {
            holes->at[kept++] = *hole;
        }
    }
    holes->count = kept;
}

enum whose {
    OF_IMAGES = 1,
    UNMAPPED = 2,
    THREADLESS = 4,
};

/* The largest first. The caller frees the list. */
static hole_list holes_of(const struct cst_case *c, enum cst_gap reason, unsigned whose)
{
    hole_list holes = { 0 };

    CST_EACH (entry, c->tally->holes) {
        const struct cst_hole *hole = entry->value;

        if (hole && hole->reason == reason &&
            whose & (hole->image        ? OF_IMAGES
                     : hole->threadless ? THREADLESS
                                        : UNMAPPED))
            CST_APPEND(holes, *hole);
    }
    if (whose == UNMAPPED)
        join_neighbours(&holes);
    CST_SORT(holes, by_weight);
    return holes;
}

static uint64_t branches_in(const hole_list *holes, size_t from)
{
    uint64_t branches = 0;

    for (size_t i = from; i < holes->count; i++)
        branches += holes->at[i].branches;
    return branches;
}

static const char *kernel_advice(const struct cst_recording *rec)
{
    return rec->symbols.count ? "-k vmlinux (kallsyms names addresses, but gives no code)"
                              : "-k vmlinux";
}

static void report_missing_image(const struct cst_case *c, const struct cst_hole *hole)
{
    const struct cst_image *image = hole->image;
    struct cst_words words = { 0 };

    cst_words_add(&words, "%s of the trace is in %.400s", share_of(c, hole->branches).text,
                  image->name);
    if (image->build_id)
        cst_words_add(&words, " (build ID %s)", image->build_id);
    if (image->path)
        cst_words_add(&words,
                      ", at addresses such as 0x%" PRIx64 " for which its file has no bytes; give "
                      "the whole file, not a cut copy or a debug file, with --elf",
                      hole->lowest);
    else if (!strcmp(image->name, CST_PERF_KERNEL))
        cst_words_add(&words, ", which is not at hand; give it with %s", kernel_advice(c->rec));
    else if (!strncmp(image->name, "//", 2) || !strncmp(image->name, "[anon", 5))
        cst_words_add(&words,
                      ", code that was made at run time and not saved (near 0x%" PRIx64
                      "); give a copy of that memory with --dump FILE@ADDRESS",
                      hole->lowest);
    else
        cst_words_add(&words, ", which is not at hand; give it with --elf FILE, or the board's "
                              "files with --symfs DIR");
    cst_add_problem(c->rec, CST_PROBLEM_NO_CODE, "%s", words.text);
}

static void report_missing_images(const struct cst_case *c)
{
    hole_list holes = holes_of(c, CST_GAP_NO_CODE, OF_IMAGES);
    size_t lines = holes.count > MOST_LINES + 1 ? MOST_LINES : holes.count;
    struct cst_words words = { 0 };

    for (size_t i = 0; i < holes.count; i++) {
        if (i < lines)
            report_missing_image(c, &holes.at[i]);
        else
            cst_words_item(&words, "%.200s", holes.at[i].image->name);
    }
    cst_words_end_list(&words);
    if (words.size)
        cst_add_problem(c->rec, CST_PROBLEM_NO_CODE,
                        "%s more is in other files that are not at hand: %s. cs-decode info "
                        "--json lists them with their build IDs, for --symfs DIR",
                        share_of(c, branches_in(&holes, lines)).text, words.text);
    free(holes.at);
}

/* Code that is described at places where the trace never goes, if that is true of all of it. */
static void list_idle_code(const struct cst_case *c, struct cst_words *words)
{
    bool *listed = cst_alloc(c->rec->images.count, sizeof *listed), met = c->fruitful;
    struct cst_words list = { 0 };

    CST_EACH (entry, c->tally->holes)
        met |= entry->value && ((const struct cst_hole *)entry->value)->image;
    CST_EACH (space, c->rec->spaces) {
        CST_EACH (mapping, (*space)->mappings) {
            if (!listed[mapping->image->index])
                cst_words_item(&list, "%.100s at 0x%" PRIx64, mapping->image->name, mapping->start);
            listed[mapping->image->index] = true;
        }
    }
    cst_words_end_list(&list);
    if (!met && list.size)
        cst_words_add(words,
                      " The trace never goes where the code is said to be (%s). Load addresses "
                      "change from run to run, so these may be another run's, or the code that "
                      "ran may be other code.",
                      list.text);
    free(listed);
}

static void report_unmapped(const struct cst_case *c)
{
    static const char *const lands[] = { "user", "kernel", "firmware or bare metal",
                                         "user or bare metal" };
    hole_list holes = holes_of(c, CST_GAP_NO_CODE, UNMAPPED);
    struct cst_words words = { 0 };
    bool has[CST_LENGTH(lands)] = { 0 };

    if (!holes.count)
        return;
    cst_words_add(&words, "%s of the trace is at addresses where no code is mapped: ",
                  share_of(c, branches_in(&holes, 0)).text);
    CST_EACH (hole, holes) {
        if (hole->lowest == hole->highest)
            cst_words_item(&words, "0x%" PRIx64 " (%s, %s)", hole->lowest, lands[land_of(hole)],
                           share_of(c, hole->branches).text);
        else
            cst_words_item(&words, "0x%" PRIx64 "-0x%" PRIx64 " (%s, %s)", hole->lowest,
                           hole->highest, lands[land_of(hole)], share_of(c, hole->branches).text);
        has[land_of(hole)] = true;
    }
    cst_words_end_list(&words);
    cst_words_add(&words, ".");
    list_idle_code(c, &words);
    cst_words_add(&words, " Give ");
    if (has[KERNEL])
        cst_words_item(&words, "the kernel with %s and its modules with --elf FILE",
                       kernel_advice(c->rec));
    if (has[USER] || has[UNTOLD])
        cst_words_item(&words, "each program and library with --elf FILE (its load address is "
                               "worked out)");
    if (has[FIRMWARE])
        cst_words_item(&words, "firmware with --elf FILE");
    cst_words_add(&words, ", or a copy of the memory with --dump FILE@ADDRESS");
    cst_add_problem(c->rec, CST_PROBLEM_NO_CODE, "%s", words.text);
    free(holes.at);
}

static void report_threadless(const struct cst_case *c)
{
    hole_list holes = holes_of(c, CST_GAP_NO_CODE, THREADLESS);
    hole_list lost = holes_of(c, CST_GAP_AMBIGUOUS, THREADLESS);
    struct cst_words words = { 0 };
    struct cst_table listed = { 0 };

    CST_EACH (hole, lost)
        if (hole->tid < 0)
            CST_APPEND(holes, *hole);
    CST_EACH (hole, holes) {
        if (hole->tid >= 0 && !cst_table_get(&listed, (uint64_t)hole->tid, 0))
            cst_words_item(&words, "%d", hole->tid);
        cst_table_put(&listed, (uint64_t)hole->tid, 0, hole);
    }
    cst_words_end_list(&words);
    if (words.size)
        cst_add_problem(c->rec, CST_PROBLEM_UNKNOWN_THREAD,
                        "%s of the trace is user code of threads for which nothing is recorded as "
                        "mapped (thread ID %s), so their code is not known. Record those "
                        "processes too, or give the code with --elf FILE or --maps FILE",
                        share_of(c, branches_in(&holes, 0)).text, words.text);
    else if (holes.count)
        cst_add_problem(c->rec, CST_PROBLEM_UNKNOWN_THREAD,
                        "%s of the trace is user code whose thread cannot be told, so its code is "
                        "not known either. Trace thread IDs (a kernel with "
                        "CONFIG_PID_IN_CONTEXTIDR, and context IDs on), or give the code with "
                        "--elf FILE",
                        share_of(c, branches_in(&holes, 0)).text);
    cst_table_free(&listed);
    free(holes.at);
    free(lost.at);
}

static void report_ambiguous(const struct cst_case *c)
{
    hole_list holes = holes_of(c, CST_GAP_AMBIGUOUS, OF_IMAGES | UNMAPPED | THREADLESS);
    struct cst_words words = { 0 };
    uint64_t branches = 0;

    CST_EACH (hole, holes) {
        if (hole->threadless && hole->tid < 0)
            continue;
        cst_words_item(&words, "0x%" PRIx64, hole->lowest);
        branches += hole->branches;
    }
    cst_words_end_list(&words);
    if (words.size)
        cst_add_problem(c->rec, CST_PROBLEM_AMBIGUOUS_CODE,
                        "%s of the trace is left out because its addresses (near %s) held "
                        "different code at different times, as after exec or dlopen, and the "
                        "trace does not show which ran. Trace with timestamps, or choose the code "
                        "with --elf FILE@BASE",
                        share_of(c, branches).text, words.text);
    free(holes.at);
}

/* The right code is contradicted at every return if the registers leave the return stack out. */
static bool report_return_stack(const struct cst_case *c)
{
    enum cst_answer *answers = cst_alloc(c->rec->sources.count, sizeof *answers);
    struct cst_error err;
    bool found = false;

    if (cst_find_return_stacks(c->rec, c->options, answers, &err) == 0)
        CST_EACH (source, c->rec->sources)
            found |= answers[(*source)->index] == CST_YES &&
                     !cst_option_is_on(*source, CST_OPTION_RETURN_STACK);
    if (found)
        cst_add_problem(c->rec, CST_PROBLEM_WRONG_PROTOCOL,
                        "returns in the trace come with no address, so it was made with the return "
                        "stack on, but its registers say off. Decode it with --set "
                        "return-stack=on");
    free(answers);
    return found;
}

static void report_set_aside(const struct cst_case *c, const struct cst_hole *hole)
{
    struct cst_verdict verdict = cst_engine_verdict(c->engine, hole->image);
    bool kernel = land_of(hole) == KERNEL;

    cst_add_problem(c->rec, CST_PROBLEM_WRONG_CODE,
                    "%.400s is not the code that ran there: the trace contradicts %s of the %s "
                    "pieces that were tried, so none of it is used, which costs %s of the trace. "
                    "It is another build, or at the wrong address. Give the one that ran with %s; "
                    "--trust-code follows this one anyway, and may list what never ran",
                    hole->image->name, cst_show_count(verdict.contradicted).text,
                    cst_show_count(verdict.blocks).text, share_of(c, hole->branches).text,
                    kernel ? "-k vmlinux" : "--elf FILE");
}

static void report_patched(const struct cst_case *c, const hole_list *patched)
{
    struct cst_words words = { 0 };
    bool kernel = false;

    CST_EACH (hole, *patched) {
        cst_words_item(&words, "%.200s (such as from 0x%" PRIx64 ")", hole->image->name,
                       hole->lowest);
        kernel |= land_of(hole) == KERNEL;
    }
    cst_words_end_list(&words);
    cst_add_problem(c->rec, CST_PROBLEM_WRONG_CODE,
                    "the trace contradicts a few places in %s; those stretches, %s of the trace, "
                    "are left out, and the rest of the code is used. %s",
                    words.text, share_of(c, branches_in(patched, 0)).text,
                    c->tally->total.gaps[CST_GAP_DAMAGED].count
                        ? "The damage to the trace may be the cause"
                    : kernel ? "A kernel patches itself as it runs, so vmlinux differs from its "
                               "memory; cs-capture saves the code as it was, from /proc/kcore"
                             : "The code was changed as it ran (breakpoints, probes), or is a "
                               "slightly different build, or bits of the trace are flipped");
}

static void report_wrong_code(const struct cst_case *c)
{
    hole_list holes = holes_of(c, CST_GAP_WRONG_CODE, OF_IMAGES), patched = { 0 };
    struct cst_words others = { 0 };
    size_t lines = 0;

    if (holes.count && report_return_stack(c)) {
        cst_add_problem(c->rec, CST_PROBLEM_WRONG_CODE,
                        "read without the return stack, the trace contradicts %.400s, and %s of "
                        "it is left out",
                        holes.at[0].image->name, share_of(c, branches_in(&holes, 0)).text);
        holes.count = 0;
    }
    CST_EACH (hole, holes) {
        if (!cst_engine_verdict(c->engine, hole->image).set_aside)
            CST_APPEND(patched, *hole);
        else if (lines++ < MOST_LINES)
            report_set_aside(c, hole);
        else
            cst_words_item(&others, "%.200s", hole->image->name);
    }
    cst_words_end_list(&others);
    if (others.size)
        cst_add_problem(c->rec, CST_PROBLEM_WRONG_CODE, "the same goes for %s", others.text);
    if (patched.count)
        report_patched(c, &patched);
    free(patched.at);
    free(holes.at);
}

/* Code that is set aside, or never entered while other code is missing, may belong elsewhere. */
static void suggest_addresses(const struct cst_case *c)
{
    CST_LIST(const struct cst_image *) suspects = { 0 };
    bool unmapped = false;

    CST_EACH (entry, c->tally->holes)
        unmapped |= entry->value && !((const struct cst_hole *)entry->value)->image;
    CST_EACH (image, c->rec->images) {
        struct cst_verdict verdict = cst_engine_verdict(c->engine, *image);

        if ((*image)->path &&
            (verdict.set_aside || (unmapped && !verdict.blocks && !c->rec->threads.count)))
            CST_APPEND(suspects, *image);
    }
    if (suspects.count)
        cst_suggest_addresses(c->rec, suspects.at, suspects.count, c->options);
    free(suspects.at);
}

void cst_diagnose_code(struct cst_case *c)
{
    bool all_misread = true;

    CST_EACH (source, c->rec->sources)
        all_misread &= !cst_has_trace(c, *source) || c->misread[(*source)->index];
    if (all_misread)
        return;
    report_missing_images(c);
    report_unmapped(c);
    report_threadless(c);
    report_ambiguous(c);
    report_wrong_code(c);
    if (!cst_has_problem(c->rec, CST_PROBLEM_WRONG_PROTOCOL))
        suggest_addresses(c);
}

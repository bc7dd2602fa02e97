#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "snapshot/sideband.h"

#define MAP(at, id, file)                                                                          \
    {                                                                                              \
        CST_SIDEBAND_MAP, at, .pid = (id), .tid = (id), .name = (file), .end = 0x1000              \
    }
#define FORK(at, id, thread, parent)                                                               \
    {                                                                                              \
        CST_SIDEBAND_FORK, at, .pid = (id), .tid = (thread), .parent_pid = (parent),               \
                               .parent_tid = (parent)                                              \
    }
#define NAMED(kind, at, id, text)                                                                  \
    {                                                                                              \
        CST_SIDEBAND_##kind, at, .pid = (id), .tid = (id), .name = (text)                          \
    }

/* Each life as "TID NAME SPACE", with * if it is targeted; a space as its first file, or parent. */
static char *lives_of(const struct cst_recording *rec)
{
    char *text = cst_copy("");

    CST_EACH (at, rec->threads) {
        const struct cst_thread *life = *at;
        const struct cst_space *space = life->space;
        const char *code = !space                  ? "none"
                           : space->mappings.count ? space->mappings.at[0].image->name
                           : space->parent         ? "forked"
                                                   : "empty";
        char *longer = cst_format("%s%d %s %s%s; ", text, life->tid, life->name ? life->name : "?",
                                  code, life->targeted ? "*" : "");

        free(text);
        text = longer;
    }
    return text;
}

static void test_records_become_lives(void **state)
{
    static const struct {
        struct cst_sideband_record records[8];
        const char *lives;
    } cases[] = {
        { { NAMED(NAME, 0, 2, "kthreadd"), FORK(1, 3, 3, 2) },
          "2 kthreadd none; 3 kthreadd none; " },
        { { NAMED(NAME, 0, 5, "tool"), MAP(0, 5, "/tool"), FORK(1, 7, 7, 5),
            NAMED(EXEC, 2, 7, "ls"), MAP(3, 7, "/ls"), FORK(4, 8, 8, 7) },
          "5 tool /tool; 7 tool forked; 7 ls /ls*; 8 ls forked*; " },
        { { NAMED(NAME, 0, 5, "old"), NAMED(NAME, 4, 5, "new"), MAP(5, 5, "/a") },
          "5 old /a; 5 new /a; " },
        /* The caller of exec keeps its old ID in CONTEXTIDR for a while. */
        { { NAMED(NAME, 0, 5, "a"), FORK(1, 5, 6, 5), NAMED(EXIT, 2, 5, NULL),
            NAMED(EXEC, 3, 5, "b"), MAP(4, 5, "/b") },
          "5 a none; 6 a none; 5 b /b; 6 b /b; " },
        /* An ID that is used again belongs to its new parent's tree. */
        { { NAMED(EXEC, 1, 7, "ls"), NAMED(EXIT, 2, 7, NULL), FORK(3, 7, 7, 1) },
          "7 ls empty*; 7 ? none; " },
    };

    (void)state;
    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        struct cst_recording *rec = cst_recording_new("", "");
        struct cst_sideband *sideband = cst_sideband_open(rec);

        cst_sideband_target(sideband, 7, true);
        for (const struct cst_sideband_record *record = cases[i].records; record->kind; record++)
            cst_sideband_add(sideband, record);

        char *lives = lives_of(rec);

        assert_string_equal(lives, cases[i].lives);
        free(lives);
        cst_sideband_close(sideband);
        cst_recording_free(rec);
    }
}

static void test_a_record_is_read_whole_or_not_at_all(void **state)
{
    struct {
        struct perf_event_header header;
        int32_t pid, tid;
        uint64_t start, size, offset, device, inode, generation;
        int32_t protection, flags;
        char name[8];
        uint64_t time;
    } bytes = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, sizeof bytes },
                .pid = 5,
                .start = 0x1000,
                .size = 0x2000,
                .protection = PROT_READ | PROT_EXEC,
                .name = "/bin/ls",
                .time = 99 };
    const uint8_t *raw = (const uint8_t *)&bytes;
    struct cst_sideband_record record;

    (void)state;
    assert_true(cst_sideband_parse(raw, sizeof bytes, PERF_SAMPLE_TIME, &record));
    assert_int_equal(record.kind, CST_SIDEBAND_MAP);
    assert_int_equal(record.end, 0x3000);
    assert_int_equal(record.time, 99);
    assert_string_equal(record.name, "/bin/ls");
    bytes.protection = PROT_READ;
    assert_true(cst_sideband_parse(raw, sizeof bytes, PERF_SAMPLE_TIME, &record));
    assert_int_equal(record.kind, CST_SIDEBAND_OTHER);
    while (bytes.header.size--)
        assert_false(cst_sideband_parse(raw, bytes.header.size, PERF_SAMPLE_TIME, &record));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_records_become_lives),
        cmocka_unit_test(test_a_record_is_read_whole_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

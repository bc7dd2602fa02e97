/* Real captures of every protocol, cut as finely as can be. It needs ../shared/corpus. */
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>

#include "snapshot/directory.h"
#include "tests/unit/support/decoded.h"

#include <cmocka.h>

static uint64_t fingerprint(const decoded_events *events, const struct cst_source *source)
{
    uint64_t hash = 0;

    CST_EACH (each, *events)
        if (each->source == source)
            hash = ((hash * 31 + each->event.type) * 31 + each->event.code) * 1000003 +
                   each->event.value;
    return hash;
}

static void test_a_cut_changes_nothing_in_the_corpus(void **state)
{
    glob_t found;

    (void)state;
    if (glob("../shared/corpus/snapshots/*", 0, NULL, &found))
        skip();
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct cst_error err;
        struct cst_recording *rec = cst_snapshot_read(found.gl_pathv[i], &err);

        assert_non_null(rec);

        decoded_events whole = decode_all(rec, &(struct cst_engine_options){ .trust_code = true });
        decoded_events cut = decode_all(
            rec,
            &(struct cst_engine_options){ .trust_code = true, .threads = 2, .window_bytes = 100 });

        CST_EACH (source, rec->sources)
            if (fingerprint(&whole, *source) != fingerprint(&cut, *source))
                fail_msg("%s: ID 0x%x differs", found.gl_pathv[i], (*source)->trace_id);
        free(whole.at);
        free(cut.at);
        cst_recording_free(rec);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        test_a_cut_changes_nothing_in_the_corpus) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/clock.h"
#include "capture/sysfs.h"

/* A sync point, an address with its context, and a timestamp, in frames of one source. */
static void write_trace(int fd, uint32_t ticks)
{
    uint8_t stream[56] = { [11] = 0x80, 0x01, 0x01, 0x00, 0x04, 0x85, [25] = 0xb0, [30] = 0x02 };

    for (unsigned i = 0; i < 5; i++)
        stream[31 + i] = (uint8_t)((ticks >> 7 * i & 0x7f) | (i < 4 ? 0x80 : 0));
    for (const uint8_t *at = stream; at < stream + sizeof stream; at += 14) {
        uint8_t frame[16] = { 0x10 << 1 | 1 };

        memcpy(frame + 1, at, 14);
        for (unsigned slot = 2; slot < 16; slot += 2) {
            frame[15] |= (uint8_t)((frame[slot] & 1) << slot / 2);
            frame[slot] &= 0xfe;
        }
        assert_int_equal(cst_write_all(fd, frame, sizeof frame), 0);
    }
}

static void test_timestamps_are_tied_only_if_they_fall_within_the_capture(void **state)
{
    static const struct {
        uint32_t ticks;
        bool tied;
    } cases[] = { { 10500001, true }, { 0, false }, { 9000000, false }, { 13000000, false } };
    /* The capture ran from tick 10,000,000 to tick 12,000,000. */
    const struct cst_clock start = { 1000000, true, 10000000, 5 * CST_SECOND, 0 };

    (void)state;
    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        struct cst_recording *rec = cst_recording_new("", "");
        int fd = memfd_create("trace", 0);
        char *path = cst_format("/proc/self/fd/%d", fd);

        write_trace(fd, cases[i].ticks);
        cst_add_segment(rec, cst_add_buffer(rec, "sink", CST_FRAMING_MEMORY), path, 0, 64)->made =
            (struct cst_span){ 5 * CST_SECOND, 7 * CST_SECOND };
        cst_clock_tie(rec, &start);
        assert_int_equal(rec->clock.tied, cases[i].tied);
        cst_recording_free(rec);
        free(path);
        close(fd);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_timestamps_are_tied_only_if_they_fall_within_the_capture),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What cs-capture reads in its own trace, without OpenCSD. */
#include <glob.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/clock/packets.h"
#include "capture/clock/probe.h"
#include "snapshot/directory.h"
#include "tests/unit/support/decoded.h"
#include "tests/unit/support/etm_model.h"

#include <cmocka.h>

static void add_bytes(byte_list *stream, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        CST_APPEND(*stream, bytes[i]);
}

/* Long enough that sync points and overflows fall across the edges of the probe's windows. */
static void test_overflows_are_counted_and_their_look_alikes_are_not(void **state)
{
    static const uint8_t sync[] = { [11] = 0x80, 0x01, 0x01, 0x00, 0x04 };
    static const uint8_t look_alikes[] = { 0x9a, 0x00, 0x05, 0x00, 0x05, 0xf7, 0x02, 0x00, 0x05 };
    static const uint8_t overflow[] = { 0x00, 0x05 };
    struct cst_recording *rec = cst_recording_new("", "");
    struct cst_buffer *buffer = cst_add_buffer(rec, "sink", CST_FRAMING_MEMORY);
    byte_list streams[2] = { 0 };
    uint64_t random = 1, expected = 0;

    (void)state;
    for (int cpu = 0; cpu < 2; cpu++) {
        struct cst_source *source = cst_add_source(rec, "etm", CST_ETMV4, buffer);

        source->cpu = cpu;
        source->trace_id = (uint8_t)(0x10 + cpu);
        while (streams[cpu].count < 1 << 20) {
            add_bytes(&streams[cpu], sync, sizeof sync);
            for (uint32_t left = next_random(&random, 4); left; left--)
                add_bytes(&streams[cpu], look_alikes, sizeof look_alikes);
            if (cpu == 1) {
                add_bytes(&streams[cpu], overflow, sizeof overflow);
                expected++;
            }
        }
    }

    byte_list framed = frame_streams(streams, 2, 100);

    cst_add_segment(rec, buffer, file_of(rec, framed.at, framed.count), 0, framed.count);

    struct cst_overflows found = cst_probe_overflows(rec);

    assert_int_equal(found.count, expected);
    assert_true(cst_set_has(&found.cpus, 1) && !cst_set_has(&found.cpus, 0));
    free(framed.at);
    free(streams[0].at);
    free(streams[1].at);
    free_with_files(rec);
}

/* Returns how many timestamps the decoder gives for the source. The probe must read the same. */
static size_t compare_timestamps(const struct cst_source *source, const decoded_events *events)
{
    const struct cst_segment *segment = &source->buffer->segments.at[0];
    struct cst_deframer deframer = { .framing = source->buffer->framing };
    const struct cst_stream *stream =
        &deframer.streams[deframer.framing == CST_FRAMING_NONE ? 0 : source->trace_id];
    size_t count = 0;

    cst_probe_deframe(&deframer, segment, 0, segment->size);

    struct cst_packet_reader reader = { stream->bytes.at, stream->bytes.at + stream->bytes.count,
                                        .regs = source->regs };

    CST_EACH (each, *events) {
        if (each->source != source || each->event.type != CST_EVENT_TIME)
            continue;
        for (enum cst_packet_kind kind; (kind = cst_read_packet(&reader)) != CST_PACKET_TIMESTAMP;)
            assert_int_not_equal(kind, CST_PACKET_END);
        assert_int_equal(reader.ticks, each->event.value);
        count++;
    }
    cst_deframer_free(&deframer);
    return count;
}

static void test_real_captures_give_the_decoders_overflows_and_timestamps(void **state)
{
    uint64_t all_overflows = 0, all_timestamps = 0;
    const char *corpus = getenv("CST_CORPUS");
    char pattern[PATH_MAX];
    struct cst_error err;
    glob_t found;

    (void)state;
    snprintf(pattern, sizeof pattern, "%s/snapshots/{*juno*,ete*,ts_marker}",
             corpus ? corpus : "../shared/corpus");
    if (glob(pattern, GLOB_BRACE, NULL, &found))
        skip();
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct cst_recording *rec = cst_snapshot_read(found.gl_pathv[i], &err);
        decoded_events events = decode_all(rec, &(struct cst_engine_options){ 0 });
        uint64_t overflows = 0;

        CST_EACH (each, events)
            overflows += each->event.type == CST_EVENT_GAP && each->event.code == CST_GAP_OVERFLOW;
        CST_EACH (source, rec->sources) {
            (*source)->cpu = 0;
            if (cst_speaks_etm4((*source)->protocol))
                all_timestamps += compare_timestamps(*source, &events);
        }
        assert_int_equal(cst_probe_overflows(rec).count, overflows);
        all_overflows += overflows;
        free(events.at);
        cst_recording_free(rec);
    }
    assert_true(all_overflows >= 43 && all_timestamps > 0);
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_overflows_are_counted_and_their_look_alikes_are_not),
        cmocka_unit_test(test_real_captures_give_the_decoders_overflows_and_timestamps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/fuzz/fuzzing.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "decode/engine/engine.h"

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static char path[32];
    static int fd;

    if (!*path) {
        fd = memfd_create("fuzz", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    if (ftruncate(fd, (off_t)size) < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return path;
}

static void check_batch(const struct cst_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct cst_event *range = &batch->events[i];

        if (range->type != CST_EVENT_RANGE)
            continue;
        assert(range->block->count && cst_start_of(range) < cst_end_of(range));
        assert(cst_start_of(range) >= range->load->mapping->start &&
               cst_end_of(range) <= range->load->mapping->end);
    }
}

void fuzz_decode(struct cst_recording *rec, size_t window_bytes, bool trust_code)
{
    struct cst_engine_options options = { .threads = 1,
                                          .window_bytes = window_bytes,
                                          .trust_code = trust_code };
    struct cst_error err;
    struct cst_batch batch;

    if (!rec)
        return;

    struct cst_program *program = cst_program_open(rec);
    struct cst_engine *engine = cst_engine_open(program, &options, &err);

    while (engine && cst_engine_next(engine, &batch, &err) > 0)
        check_batch(&batch);
    cst_engine_close(engine);
    cst_program_close(program);
    cst_recording_free(rec);
}

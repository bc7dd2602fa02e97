#include "snapshot/perf/perf.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cst_error err;

    fuzz_decode(cst_perf_read(fuzz_file(data, size), &err), 0, false);
    return 0;
}

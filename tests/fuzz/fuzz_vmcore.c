#include "capture/kernel/vmcore.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t memory[3 << 12];
    struct cst_vmcore vmcore;
    struct cst_error err;

    if (cst_vmcore_open(&vmcore, fuzz_file(data, size), &err) == 0)
        cst_vmcore_read(&vmcore, 0xffff000000000800, memory, sizeof memory);
    cst_vmcore_close(&vmcore);
    return 0;
}

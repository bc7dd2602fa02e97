#include "snapshot/board.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cst_error err;

    cst_board_close(cst_board_open(fuzz_file(data, size), &err));
    return 0;
}

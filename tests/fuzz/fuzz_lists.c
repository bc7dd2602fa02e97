/* The input is read as a maps file, and as a symbol list. */
#include "snapshot/maps.h"
#include "snapshot/symbol_list.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    struct cst_recording *rec = cst_recording_new(path, "raw");
    struct cst_error err;
    struct cst_maps maps;

    if (cst_maps_read(&maps, path, &err) == 0)
        cst_maps_free(&maps);
    cst_symbol_list_read(rec, path, &err);
    cst_recording_free(rec);
    return 0;
}

/* What the fuzz targets share. */
#ifndef CST_TESTS_FUZZING_H
#define CST_TESTS_FUZZING_H

#include "snapshot/recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file in memory that holds `data`, until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* Decodes all of `rec`, checks each range against its mapping, and frees `rec`. Accepts NULL. */
void fuzz_decode(struct cst_recording *rec, size_t window_bytes, bool trust_code);

#endif

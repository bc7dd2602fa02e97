#include "common/no_library.h"

#include <stdlib.h>

void cst_missing_library(const char *name, const char *why)
{
    (void)name, (void)why;
    abort();
}

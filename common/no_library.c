#include "common/no_library.h"

#include <err.h>

#include "common/memory.h"

void cst_missing_library(const char *name, const char *why)
{
    errx(CST_EXIT_FAILED, "%s; install %s", why, name);
}

#include "decode/program/dwarf/libdw.h"

#include <dlfcn.h>
#include <err.h>

#include "common/memory.h"

void *cst_find_in_libdw(const char *name)
{
    void *library = dlopen("libdw.so.1", RTLD_LAZY);
    void *function = library ? dlsym(library, name) : NULL;

    if (!function)
        errx(CST_EXIT_FAILED, "%s; install libdw (libdw1 on Debian)", dlerror());
    return function;
}

#include "decode/program/dwarf/libdw.h"

#include <dlfcn.h>

#include "common/no_library.h"

void *cst_find_in_libdw(const char *name, void *_Atomic *found)
{
    void *function = *found;

    if (function)
        return function;

    void *library = dlopen("libdw.so.1", RTLD_LAZY);

    function = library ? dlsym(library, name) : NULL;
    if (!function)
        cst_missing_library("libdw", dlerror());
    *found = function;
    return function;
}

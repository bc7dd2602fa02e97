/* What happens when a library that is loaded on first use is not installed. */
#ifndef CST_COMMON_NO_LIBRARY_H
#define CST_COMMON_NO_LIBRARY_H

/* The programs say so and exit. libcstrace, which never prints, aborts. */
_Noreturn void cst_missing_library(const char *name, const char *why);

#endif

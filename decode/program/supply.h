/* Code and symbols from the command line, added to a recording before it is decoded. */
#ifndef CST_PROGRAM_SUPPLY_H
#define CST_PROGRAM_SUPPLY_H

#include "snapshot/recording.h"

/* The options' arguments, as typed. */
struct cst_supplies {
    CST_LIST(const char *) elves; /* FILE[@BASE] */
    CST_LIST(const char *) dumps; /* FILE@ADDRESS */
    CST_LIST(const char *) maps;
    CST_LIST(const char *) symfs;
    const char *vmlinux; /* FILE[@BASE] */
    const char *kallsyms;
};

#endif

/*
 * Include this instead of libdw's own headers. The library is loaded when one of its functions is
 * first called, since most commands need none. To use another function, add it to the list.
 */
#ifndef CST_PROGRAM_DWARF_LIBDW_H
#define CST_PROGRAM_DWARF_LIBDW_H

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>

/* `found` remembers the answer. Without libdw the process ends, as if it had been linked to it. */
void *cst_find_in_libdw(const char *name, void *_Atomic *found);

#define CST_FROM_LIBDW(name)                                                                       \
    __extension__({                                                                                \
        static void *_Atomic found_;                                                               \
        (__typeof__(name) *)cst_find_in_libdw(#name, &found_);                                     \
    })

#define dwarf_attr CST_FROM_LIBDW(dwarf_attr)
#define dwarf_attr_integrate CST_FROM_LIBDW(dwarf_attr_integrate)
#define dwarf_begin_elf CST_FROM_LIBDW(dwarf_begin_elf)
#define dwarf_cfi_addrframe CST_FROM_LIBDW(dwarf_cfi_addrframe)
#define dwarf_cfi_end CST_FROM_LIBDW(dwarf_cfi_end)
#define dwarf_child CST_FROM_LIBDW(dwarf_child)
#define dwarf_cu_die CST_FROM_LIBDW(dwarf_cu_die)
#define dwarf_cu_getdwarf CST_FROM_LIBDW(dwarf_cu_getdwarf)
#define dwarf_cu_info CST_FROM_LIBDW(dwarf_cu_info)
#define dwarf_die_addr_die CST_FROM_LIBDW(dwarf_die_addr_die)
#define dwarf_diename CST_FROM_LIBDW(dwarf_diename)
#define dwarf_dieoffset CST_FROM_LIBDW(dwarf_dieoffset)
#define dwarf_end CST_FROM_LIBDW(dwarf_end)
#define dwarf_filesrc CST_FROM_LIBDW(dwarf_filesrc)
#define dwarf_formref_die CST_FROM_LIBDW(dwarf_formref_die)
#define dwarf_formstring CST_FROM_LIBDW(dwarf_formstring)
#define dwarf_formudata CST_FROM_LIBDW(dwarf_formudata)
#define dwarf_frame_cfa CST_FROM_LIBDW(dwarf_frame_cfa)
#define dwarf_frame_register CST_FROM_LIBDW(dwarf_frame_register)
#define dwarf_get_units CST_FROM_LIBDW(dwarf_get_units)
#define dwarf_getarangeinfo CST_FROM_LIBDW(dwarf_getarangeinfo)
#define dwarf_getaranges CST_FROM_LIBDW(dwarf_getaranges)
#define dwarf_getcfi CST_FROM_LIBDW(dwarf_getcfi)
#define dwarf_getcfi_elf CST_FROM_LIBDW(dwarf_getcfi_elf)
#define dwarf_getelf CST_FROM_LIBDW(dwarf_getelf)
#define dwarf_getfuncs CST_FROM_LIBDW(dwarf_getfuncs)
#define dwarf_getscopes_die CST_FROM_LIBDW(dwarf_getscopes_die)
#define dwarf_getsrcfiles CST_FROM_LIBDW(dwarf_getsrcfiles)
#define dwarf_getsrclines CST_FROM_LIBDW(dwarf_getsrclines)
#define dwarf_hasattr CST_FROM_LIBDW(dwarf_hasattr)
#define dwarf_hasattr_integrate CST_FROM_LIBDW(dwarf_hasattr_integrate)
#define dwarf_haschildren CST_FROM_LIBDW(dwarf_haschildren)
#define dwarf_lineaddr CST_FROM_LIBDW(dwarf_lineaddr)
#define dwarf_linebeginstatement CST_FROM_LIBDW(dwarf_linebeginstatement)
#define dwarf_lineendsequence CST_FROM_LIBDW(dwarf_lineendsequence)
#define dwarf_lineno CST_FROM_LIBDW(dwarf_lineno)
#define dwarf_linesrc CST_FROM_LIBDW(dwarf_linesrc)
#define dwarf_next_cfi CST_FROM_LIBDW(dwarf_next_cfi)
#define dwarf_offdie CST_FROM_LIBDW(dwarf_offdie)
#define dwarf_onearange CST_FROM_LIBDW(dwarf_onearange)
#define dwarf_onesrcline CST_FROM_LIBDW(dwarf_onesrcline)
#define dwarf_ranges CST_FROM_LIBDW(dwarf_ranges)
#define dwarf_setalt CST_FROM_LIBDW(dwarf_setalt)
#define dwarf_siblingof CST_FROM_LIBDW(dwarf_siblingof)
#define dwarf_srclang CST_FROM_LIBDW(dwarf_srclang)
#define dwarf_tag CST_FROM_LIBDW(dwarf_tag)
#define dwelf_dwarf_gnu_debugaltlink CST_FROM_LIBDW(dwelf_dwarf_gnu_debugaltlink)
#define dwfl_begin CST_FROM_LIBDW(dwfl_begin)
#define dwfl_end CST_FROM_LIBDW(dwfl_end)
#define dwfl_module_getdwarf CST_FROM_LIBDW(dwfl_module_getdwarf)
#define dwfl_offline_section_address CST_FROM_LIBDW(dwfl_offline_section_address)
#define dwfl_report_elf CST_FROM_LIBDW(dwfl_report_elf)
#define dwfl_report_end CST_FROM_LIBDW(dwfl_report_end)

#endif

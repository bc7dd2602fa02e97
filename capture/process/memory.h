/* What is known of one process's executable memory, and the list of what has been concluded. */
#ifndef CST_CAPTURE_PROCESS_MEMORY_H
#define CST_CAPTURE_PROCESS_MEMORY_H

#include <unistd.h>

#include "capture/process/code.h"

/* A side-band record, from the kernel or of our own making. */
struct cst_happening {
    struct cst_sideband_record record;
    struct cst_saved_code *code, *copy; /* of a MAP: they become its `image` and `copy` */
    uint64_t concluded_at;
};

/* What all processes share. */
struct cst_found_code {
    CST_LIST(struct cst_happening) happenings;
    struct cst_codes codes;
    uint64_t taken_until; /* all records before this time have been taken in */
    uint64_t copied;      /* bytes of memory */
    bool out_of_room;     /* so some were not copied */
};

/* Pages that were mapped alike. One that is not `live` remembers what was there. */
struct cst_region {
    struct cst_sideband_record map;
    struct cst_saved_code *file; /* what its pages hold until they are written; NULL for zeros */
    bool live;                   /* it is executable */
    bool changing;               /* it can be written with no record */
    bool dirty;                  /* it has a file, and may have private copies of its pages */
    bool unread;                 /* it is waiting for its first look */
    bool backdated;      /* that look counts from map.time, as it cannot have changed since */
    uint64_t since;      /* the last time at which its contents were known */
    uint64_t unproven;   /* `since` as it was, should a record show that its last looks came late */
    uint64_t unsealed;   /* when it last became `changing`; or 0 */
    uint64_t read_until; /* when its first look ended */
    uint64_t looked_until; /* and when its last did */
    uint64_t cost;         /* of a look, in pages */
};

typedef CST_LIST(struct cst_region) cst_region_list;

struct cst_memory {
    struct cst_found_code *findings;
    int32_t pid, tid; /* `tid` is a thread through which /proc shows the memory */
    uint64_t born;    /* by fork or exec */
    bool copyable;    /* its private code may be kept */
    /* An mremap that nothing reports may put generated code over a file's; or over other such. */
    bool may_cover_files, may_move;
    uint64_t listed_at;  /* when its mappings were last read, or may_cover_files was set */
    uint64_t written_at; /* /proc/PID/mem was written after this time, and no look has followed */
    cst_region_list regions; /* by address */
    struct cst_table pages;  /* the last copies, by address */
    struct cst_table copies; /* the codes that hold them, by name */
};

static inline uint64_t cst_whole_pages(uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();

    return (size + page - 1) / page * page;
}

#endif

/* The mappings that /proc shows of a running process. */
#ifndef CST_CAPTURE_PROCESS_PROC_MAPS_H
#define CST_CAPTURE_PROCESS_PROC_MAPS_H

#include "capture/process/memory.h"
#include "snapshot/maps.h"

/* They are empty if the process is gone. It may choose another memory->tid. */
void cst_memory_read_maps(struct cst_memory *memory, struct cst_maps *maps);

#endif

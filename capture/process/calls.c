#include "capture/process/calls.h"

#include <unistd.h>

#include "capture/clock/clock.h"
#include "capture/process/moves.h"

static void take_move(struct cst_processes *processes, struct cst_process *process,
                      struct cst_move move)
{
    if (cst_memory_move(&process->memory, move))
        cst_process_note_move(processes, process);
}

static void enter_call(struct cst_processes *processes, struct cst_process *process,
                       const struct cst_thread_registers *registers)
{
    struct cst_memory *memory = &process->memory;
    uint64_t start = registers->arguments[0];
    struct cst_sideband_record call = { .time = cst_now(),
                                        .start = start,
                                        .end = start + cst_whole_pages(registers->arguments[1]) };
    bool names_code = call.start % (uint64_t)getpagesize() == 0 && call.start < call.end &&
                      cst_regions_touch(memory, call.start, call.end);
    bool moves_code =
        names_code && (registers->call == CST_CALL_MUNMAP || registers->call == CST_CALL_MREMAP);

    process->caller = 0;
    if (registers->call == CST_CALL_EXEC)
        cst_process_look(processes, process, CST_LOOK_ALL);
    else if (names_code && memory->may_cover_files)
        cst_process_look(processes, process, CST_LOOK_QUICKLY);
    else
        cst_regions_look(memory, CST_LOOK_QUICKLY);
    if (moves_code)
        cst_regions_look_in(memory, call.start, call.end);
    else
        call.end = call.start;
    call.until = cst_now();
    process->caller = memory->tid;
    process->call = call;
}

static void leave_call(struct cst_processes *processes, struct cst_process *process,
                       const struct cst_thread_registers *registers)
{
    struct cst_sideband_record range = process->call;
    const uint64_t *arguments = registers->arguments;

    if (process->caller != process->memory.tid)
        return;
    process->caller = 0;
    range.time = cst_now();
    if (cst_call_result(registers) < 0)
        return;
    if (registers->call == CST_CALL_MUNMAP && range.start < range.end)
        cst_regions_unmap(&process->memory, &range, process->call.time);
    if (registers->call == CST_CALL_MREMAP && !cst_process_reports_moves(processes, process)) {
        take_move(processes, process,
                  (struct cst_move){ process->call.until, range.time, range.start, arguments[1],
                                     arguments[0], arguments[2] });
        cst_processes_settle(processes, process->memory.pid);
    }
}

void cst_process_at_call(struct cst_processes *processes, struct cst_process *process,
                         const struct cst_thread_registers *registers)
{
    (registers->entering ? enter_call : leave_call)(processes, process, registers);
}

static bool had_code_at(const struct cst_memory *memory, uint64_t address, uint64_t time)
{
    cst_region_list parts = cst_regions_copy(memory, address, address + sizeof address);
    bool had = false;

    CST_EACH (part, parts)
        had |= cst_region_was_code(part, time);
    free(parts.at);
    return had;
}

/* The call names its target by an ID that may be another namespace's, so the address must tell. */
static void take_poke(struct cst_processes *processes, const struct cst_reported_call *call)
{
    CST_EACH (entry, processes->by_pid) {
        const struct cst_process *process = entry->value;

        if (process && !process->followed && process->memory.pid != call->pid &&
            had_code_at(&process->memory, call->arguments[2], call->time))
            cst_process_note_write(processes, process->memory.pid, call->time);
    }
}

static void take_mremap(struct cst_processes *processes, struct cst_process *process,
                        const struct cst_reported_call *call, uint64_t since)
{
    struct cst_reported_call *entry =
        cst_table_obtain(&processes->mremaps, (uint32_t)call->tid, 0, sizeof *entry);
    const uint64_t *arguments = call->arguments;

    if (call->tracepoint == CST_ENTER_MREMAP) {
        *entry = *call;
        return;
    }
    /* An error is no page's address. */
    bool failed = arguments[0] % (uint64_t)getpagesize() != 0;

    if (!failed && entry->time &&
        !memcmp(entry->arguments + 1, arguments + 1, 2 * sizeof *arguments))
        take_move(processes, process,
                  (struct cst_move){ entry->time, call->time, entry->arguments[0], arguments[1],
                                     arguments[0], arguments[2] });
    else if (!failed) /* it began on a CPU whose ring had just been read */
        cst_process_note_write(processes, call->pid, since);
    entry->time = 0;
}

void cst_processes_take_call(struct cst_processes *processes, const struct cst_reported_call *call,
                             uint64_t since)
{
    struct cst_process *process = cst_process_find(processes, call->pid);

    if (call->tracepoint == CST_ENTER_POKE)
        take_poke(processes, call);
    else if (!process || call->tracepoint == CST_ENTER_EXEC)
        return;
    else if (call->tracepoint != CST_ENTER_DISCARD)
        take_mremap(processes, process, call, since);
    else if (cst_memory_discard(&process->memory, call->arguments[0], call->arguments[1],
                                call->time))
        cst_process_note_move(processes, process);
}

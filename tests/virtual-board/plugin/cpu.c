/*
 * A translation block holds at most one waypoint, at its end. It is reported when the next block
 * or an exception shows how far it got and where execution went.
 */
#include "cpu.h"

#include <err.h>
#include <string.h>

#include "common/memory.h"
#include "device.h"
#include "etm.h"
#include "qemu.h"
#include "record.h"

/* It has no address: QEMU shares a translation between all mappings of a physical page. */
struct block {
    enum waypoint last;
    bool conditional, sets_context_id;
    unsigned count;
    uint32_t opcodes[];
};

static struct cpu {
    const struct qemu_registers *registers;
    struct etm *etm;
    unsigned index;
    const struct block *block; /* running now, or NULL */
    uint64_t block_start, return_address;
    struct context context;
    uint32_t written_context_id; /* takes effect at the next waypoint or exception */
    bool in_eret, in_aarch32;
} __attribute__((aligned(64))) cpus[MAX_CPUS];

static void report(struct cpu *cpu, unsigned count, enum waypoint last)
{
    struct run run = { cpu->block_start, count, last, cpu->context };

    record_run(cpu->index, &run, cpu->etm ? etm_execute(cpu->etm, &run) : count);
    cpu->block = NULL;
}

static void complete_block(struct cpu *cpu, uint64_t next)
{
    const struct block *block = cpu->block;
    bool fell_through;

    if (!block)
        return;
    fell_through = block->conditional && next == cpu->block_start + 4ULL * block->count;
    report(cpu, block->count, fell_through ? BRANCH_NOT_TAKEN : block->last);
    if (block->sets_context_id) {
        unsigned source = block->opcodes[block->count - 1] & 31;

        cpu->written_context_id = source == 31 ? 0 : (uint32_t)cpu->registers->x[source];
    }
    if (block->last != NO_WAYPOINT)
        cpu->context.id = cpu->written_context_id;
}

static void on_block(unsigned index, void *block)
{
    struct cpu *cpu = &cpus[index];

    if (cpu->in_aarch32)
        return;
    complete_block(cpu, cpu->registers->pc);
    cpu->block = block;
    cpu->block_start = cpu->registers->pc;
}

static void on_eret(unsigned index, void *unused)
{
    (void)unused;
    cpus[index].in_eret = true;
}

static bool accesses_memory(uint32_t opcode)
{
    bool load_or_store = (opcode & 0x0a000000) == 0x08000000;
    bool cache_maintenance = (opcode & 0xfffff000) == 0xd50b7000;

    return load_or_store || cache_maintenance;
}

static bool calls_supervisor(uint32_t opcode)
{
    return (opcode & 0xffe0001c) == 0xd4000000;
}

static void take_exception(struct cpu *cpu, uint64_t vector)
{
    static const enum exception by_vector[] = { INSTRUCTION_FAULT, IRQ, FIQ, SYSTEM_ERROR };
    const struct block *block = cpu->block;
    uint64_t completed = (cpu->return_address - cpu->block_start) / 4;
    enum exception type = by_vector[vector >> 7 & 3];
    bool from_this_block = block && type == INSTRUCTION_FAULT;

    if (from_this_block && completed < block->count) {
        type = accesses_memory(block->opcodes[completed]) ? DATA_FAULT : TRAP;
        report(cpu, (unsigned)completed, NO_WAYPOINT);
    } else if (from_this_block && calls_supervisor(block->opcodes[block->count - 1])) {
        type = SYSTEM_CALL;
    }
    complete_block(cpu, cpu->return_address);
    if (cpu->etm)
        etm_take_exception(cpu->etm, type, cpu->return_address, cpu->context);
}

/* Both hooks fire for an exception and for an exception return. */
static void before_level_change(void *state, void *opaque)
{
    struct cpu *cpu = opaque;

    (void)state;
    cpu->return_address = cpu->registers->pc;
}

static void after_level_change(void *state, void *opaque)
{
    struct cpu *cpu = opaque;

    (void)state;
    if (cpu->in_eret)
        complete_block(cpu, cpu->registers->pc);
    else if (!cpu->in_aarch32)
        take_exception(cpu, cpu->registers->pc);
    cpu->in_eret = false;
    cpu->in_aarch32 = !cpu->registers->aarch64;
    cpu->context = (struct context){ cpu->written_context_id, cpu->registers->pstate >> 2 & 3 };
    if (cpu->in_aarch32 && cpu->etm)
        etm_lose_sight(cpu->etm);
}

static void classify(struct block *block, uint32_t opcode)
{
    static const struct {
        uint32_t mask, value;
        enum waypoint kind;
        bool conditional;
    } waypoints[] = {
        { 0xfc000000, 0x14000000, BRANCH, false },           /* b */
        { 0xfc000000, 0x94000000, CALL, false },             /* bl */
        { 0xff000000, 0x54000000, BRANCH, true },            /* b.cond */
        { 0x7c000000, 0x34000000, BRANCH, true },            /* cbz, cbnz, tbz, tbnz */
        { 0xffffffff, 0xd69f03e0, EXCEPTION_RETURN, false }, /* eret */
        { 0xfffffc1f, 0xd63f0000, INDIRECT_CALL, false },    /* blr */
        { 0xffbffc1f, 0xd61f0000, INDIRECT_BRANCH, false },  /* br, ret */
        { 0xfffff0ff, 0xd50330df, BARRIER, false },          /* isb */
    };

    block->sets_context_id = (opcode & 0xffffffe0) == 0xd518d020; /* msr contextidr_el1 */
    for (size_t i = 0; i < CST_LENGTH(waypoints); i++) {
        if ((opcode & waypoints[i].mask) == waypoints[i].value) {
            block->last = waypoints[i].kind;
            block->conditional = waypoints[i].conditional;
        }
    }
}

void cpu_instrument(uint64_t plugin, void *translation)
{
    size_t count = qemu_plugin_tb_n_insns(translation);
    struct block *block = g_malloc0(sizeof *block + count * sizeof *block->opcodes);
    void *instruction = NULL;

    (void)plugin;
    block->count = (unsigned)count;
    for (size_t i = 0; i < count; i++) {
        instruction = qemu_plugin_tb_get_insn(translation, i);
        if (qemu_plugin_insn_size(instruction) == 4)
            memcpy(&block->opcodes[i], qemu_plugin_insn_data(instruction), 4);
    }
    classify(block, block->opcodes[count - 1]);
    if (block->last == EXCEPTION_RETURN)
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_eret, 0, NULL);
    qemu_plugin_register_vcpu_tb_exec_cb(translation, on_block, 0, block);
}

/* Asking QEMU for the PC at every block is slow, so mark it once and see where it is kept. */
static const struct qemu_registers *find_registers(void *state)
{
    enum {
        GDB_PC = 32,
        SEARCH_WORDS = 8192
    };
    uint64_t mark = 0x1badc0de0ddba110, zero = 0;
    const uint64_t *words = state;

    aarch64_cpu_gdb_write_register(state, &mark, GDB_PC);
    for (size_t i = GDB_PC; i < SEARCH_WORDS; i++) {
        if (words[i] == mark) {
            aarch64_cpu_gdb_write_register(state, &zero, GDB_PC);
            return (const struct qemu_registers *)&words[i - GDB_PC];
        }
    }
    errx(1, "this QEMU keeps a CPU's registers where the board cannot find them");
}

void cpu_follow(unsigned index)
{
    void *state = qemu_get_cpu((int)index);

    cpus[index] = (struct cpu){
        .registers = find_registers(state),
        .etm = etm_of_cpu(index),
        .index = index,
        .context.level = 1,
    };
    arm_register_pre_el_change_hook(state, before_level_change, &cpus[index]);
    arm_register_el_change_hook(state, after_level_change, &cpus[index]);
}

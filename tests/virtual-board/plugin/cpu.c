/*
 * A translation block holds at most one waypoint, at its end. It is reported when the next block
 * or an exception shows how far it got and where execution went.
 */
#include "cpu.h"

#include <err.h>
#include <unistd.h>

#include "device.h"
#include "etm.h"
#include "instruction_cache.h"
#include "isa.h"
#include "qemu.h"
#include "record.h"
#include "settings.h"
#include "stacks.h"

/* It has no address: QEMU shares a translation between all mappings of a physical page. */
struct block {
    enum isa isa;
    struct meaning last;
    bool sets_stack;
    struct cached_code cached;
    unsigned count;
    struct instruction code[];
};

/* Where a CPU is. `pc` carries THUMB. */
struct position {
    uint64_t pc, sp, link;
};

static struct cpu {
    const struct qemu_registers *registers;
    struct etm *etm;
    unsigned index, spins;
    const struct block *block; /* running now, or NULL */
    uint64_t block_start;
    struct cached_code *translated; /* since its last block or exception, or NULL */
    struct position before_change;  /* of exception level */
    struct context context;
    uint32_t written_thread; /* takes effect at the next waypoint or exception */
    bool in_eret;
    bool needs_attention; /* at the next block: it changes its thread, or has lost power */
} __attribute__((aligned(64))) cpus[MAX_CPUS];

/* QEMU translates on the CPU's own thread. NULL until its first exception, so in A64. */
static _Thread_local struct cpu *this_cpu;

/* Cores stay on until then, since the drivers of a real board do not probe otherwise either. */
static atomic_bool init_has_started;

static struct position position_of(const struct qemu_registers *registers)
{
    if (registers->aarch64)
        return (struct position){ registers->pc, registers->x[31], registers->x[30] };
    return (struct position){ registers->r[15] | registers->thumb, registers->r[13],
                              registers->r[14] };
}

static uint64_t address_at(const struct cpu *cpu, unsigned index)
{
    return cpu->block_start + cpu->block->code[index].offset;
}

static void report(struct cpu *cpu, unsigned count, enum waypoint last)
{
    struct run run = { cpu->block_start, cpu->block->code, count, last, cpu->context };

    record_run(cpu->index, &run, cpu->etm ? etm_execute(cpu->etm, &run) : count);
    if (cpu->block->sets_stack && record_wants_stacks(cpu->context.level))
        stack_pointer_replaced(cpu->index);
}

static void follow_stack(const struct cpu *cpu, enum waypoint last, const struct position *next)
{
    const struct block *block = cpu->block;
    struct transfer branch = {
        .site = address_at(cpu, block->count - 1),
        .link = address_at(cpu, block->count),
        .target = next->pc,
        .sp = next->sp,
        .context = cpu->context,
    };

    if (last == CALL || last == INDIRECT_CALL)
        stack_call(cpu->index, &branch);
    else if (last == INDIRECT_BRANCH)
        stack_jump(cpu->index, &branch, block->last.traits & RETURNS);
}

static bool is_watched(const struct cpu *cpu)
{
    return record_is_on() || (cpu->etm && etm_is_enabled(cpu->etm));
}

/* Out of line, so that on_block is cheap while nothing watches. */
__attribute__((noinline)) static void complete_block(struct cpu *cpu, const struct position *next)
{
    const struct block *block = cpu->block;
    enum waypoint last;

    if (!block)
        return;
    last = block->last.waypoint;
    if ((block->last.traits & CONDITIONAL && next->pc == address_at(cpu, block->count)) ||
        (block->last.traits & TO_NEXT && settings.quirks))
        last = BRANCH_NOT_TAKEN;
    report(cpu, block->count, last);
    if (record_wants_stacks(cpu->context.level))
        follow_stack(cpu, last, next);
    if (block->last.traits & SETS_THREAD) {
        unsigned source = block->code[block->count - 1].word & 31;

        cpu->written_thread = source == 31 ? 0 : (uint32_t)cpu->registers->x[source];
    }
    if (last != NO_WAYPOINT)
        cpu->context.thread = cpu->written_thread;
    cpu->block = NULL;
}

static void end_translation(struct cpu *cpu)
{
    if (!cpu->translated)
        return;
    cache_add(cpu->translated);
    cpu->translated = NULL;
}

static void on_block(unsigned index, void *block)
{
    struct cpu *cpu = &cpus[index];

    end_translation(cpu);
    if (cpu->needs_attention || is_watched(cpu)) {
        struct position here = position_of(cpu->registers);

        if (cpu->etm && cpu->needs_attention)
            etm_power_up(cpu->etm);
        complete_block(cpu, &here);
        cpu->needs_attention = cpu->context.thread != cpu->written_thread;
    }
    cpu->block = block;
    cpu->block_start = position_of(cpu->registers).pc;
}

static void on_thread_switch(unsigned index, void *block)
{
    on_block(index, block);
    cpus[index].needs_attention = true;
}

/*
 * QEMU answers PSCI calls itself. On a board they go to secure firmware, which is not traced.
 * The kernel loads the arguments before such a block, and nothing in it can fault.
 */
static void on_firmware_call(unsigned index, void *block)
{
    const uint32_t cpu_suspend = 0xc4000001, cpu_off = 0x84000002;
    struct cpu *cpu = &cpus[index];
    uint32_t function = (uint32_t)cpu->registers->x[0];
    struct position after = position_of(cpu->registers);

    on_block(index, block);
    if (cpu->context.level == 0)
        return;
    after.pc = address_at(cpu, cpu->block->count);
    complete_block(cpu, &after);
    if (!cpu->etm)
        return;
    etm_take_exception(cpu->etm, SYSTEM_CALL, after.pc, cpu->context);
    etm_lose_sight(cpu->etm);
    if (function == cpu_off || (function == cpu_suspend && init_has_started))
        etm_power_down(cpu->etm);
    cpu->needs_attention = true;
    if (function == cpu_off)
        cpu->context.thread = cpu->written_thread = 0;
}

/* The CPU that is waited for may itself be waiting for one of the host's. */
static void on_spin(unsigned index, void *unused)
{
    enum {
        SPINS_BETWEEN_NAPS = 256,
        NAP_MICROSECONDS = 50
    };

    (void)unused;
    if (++cpus[index].spins % SPINS_BETWEEN_NAPS == 0)
        usleep(NAP_MICROSECONDS);
}

static void on_eret(unsigned index, void *unused)
{
    (void)unused;
    cpus[index].in_eret = true;
}

/* Reports the instructions before the one that the exception returns to, if that is in the block.
 */
static bool stop_in_block(struct cpu *cpu, enum exception *type)
{
    const struct block *block = cpu->block;

    for (unsigned i = 0; i < block->count; i++) {
        if (address_at(cpu, i) == cpu->before_change.pc) {
            *type = isa_meaning(block->isa, block->code[i].word).traits & ACCESSES_MEMORY
                        ? DATA_FAULT
                        : TRAP;
            report(cpu, i, NO_WAYPOINT);
            cpu->block = NULL;
            return true;
        }
    }
    return false;
}

static void take_exception(struct cpu *cpu, struct position vector)
{
    static const enum exception by_vector[] = { INSTRUCTION_FAULT, IRQ, FIQ, SYSTEM_ERROR };
    struct position from = cpu->before_change;
    struct transfer exception = { from.pc, from.pc, vector.pc, from.sp, vector.sp, cpu->context };
    enum exception type = by_vector[vector.pc >> 7 & 3];

    if (cpu->block && type == INSTRUCTION_FAULT && !stop_in_block(cpu, &type) &&
        cpu->block->last.traits & CALLS_KERNEL) {
        type = SYSTEM_CALL;
        exception.site = address_at(cpu, cpu->block->count - 1);
    }
    complete_block(cpu, &from);
    if (cpu->etm)
        etm_take_exception(cpu->etm, type, from.pc, cpu->context);
    if (record_wants_stacks(cpu->context.level))
        stack_take_exception(cpu->index, &exception);
}

static void leave_exception(struct cpu *cpu, struct position to, struct context context)
{
    struct transfer resumption = {
        .link = to.link,
        .target = to.pc,
        .sp = to.sp,
        .kernel_sp = cpu->before_change.sp,
        .context = context,
    };

    complete_block(cpu, &to);
    if (record_wants_stacks(context.level))
        stack_leave_exception(cpu->index, &resumption);
    if (context.level == 0 && !init_has_started)
        init_has_started = true;
}

/* Both hooks fire for an exception and for an exception return. */
static void before_level_change(void *state, void *opaque)
{
    struct cpu *cpu = opaque;

    (void)state;
    this_cpu = cpu;
    end_translation(cpu);
    cpu->before_change = position_of(cpu->registers);
}

static void after_level_change(void *state, void *opaque)
{
    struct cpu *cpu = opaque;
    const struct qemu_registers *registers = cpu->registers;
    struct context context = {
        .thread = cpu->written_thread,
        .level = registers->aarch64 ? registers->pstate >> 2 & 3 : 0,
        .aarch32 = !registers->aarch64,
    };

    (void)state;
    if (cpu->in_eret)
        leave_exception(cpu, position_of(registers), context);
    else
        take_exception(cpu, position_of(registers));
    cpu->in_eret = false;
    cpu->context = context;
    cpu->context.thread = cpu->written_thread;
}

/* Returns its size. QEMU's own is too large where it has looked ahead at the end of a page. */
static unsigned read_word(const void *instruction, enum isa isa, uint32_t *word)
{
    const uint16_t *halves = qemu_plugin_insn_data(instruction);

    if (isa == T32 && halves[0] < 0xe800) {
        *word = halves[0];
        return 2;
    }
    *word = (uint32_t)halves[isa != T32] << 16 | halves[isa == T32];
    return 4;
}

void cpu_instrument(uint64_t plugin, void *translation)
{
    const struct qemu_registers *registers = this_cpu ? this_cpu->registers : NULL;
    size_t count = qemu_plugin_tb_n_insns(translation);
    struct block *block = g_malloc0(sizeof *block + (count + 1) * sizeof *block->code);
    void (*callback)(unsigned, void *) = on_block;
    void *instruction = qemu_plugin_tb_get_insn(translation, 0);

    (void)plugin;
    block->isa = !registers || registers->aarch64 ? A64 : registers->thumb ? T32 : A32;
    block->count = (unsigned)count;
    block->cached = (struct cached_code){ block->code, block->count,
                                          qemu_plugin_insn_haddr(instruction), NULL };
    if (this_cpu && block->isa == A64 && block->cached.memory)
        this_cpu->translated = &block->cached;
    for (size_t i = 0; i < count; i++) {
        struct instruction *code = &block->code[i];

        instruction = qemu_plugin_tb_get_insn(translation, i);
        code[1].offset = (uint16_t)(code->offset + read_word(instruction, block->isa, &code->word));
        block->last = isa_meaning(block->isa, code->word);
        block->sets_stack |= (block->last.traits & SETS_STACK) != 0;
        code[1].cycles = (uint16_t)(code->cycles + isa_cycles(block->last));
        if (block->last.traits & SPINS)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_spin, 0, NULL);
        if (block->last.traits & INVALIDATES_CODE)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, cache_invalidate, 0, NULL);
    }
    if (block->last.waypoint == EXCEPTION_RETURN)
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_eret, 0, NULL);
    if (block->last.traits & CALLS_FIRMWARE)
        callback = on_firmware_call;
    else if (block->last.traits & SETS_THREAD)
        callback = on_thread_switch;
    qemu_plugin_register_vcpu_tb_exec_cb(translation, callback, 0, block);
}

/* Asking QEMU for the PC at every block is slow, so mark it once and see where it is kept. */
static const struct qemu_registers *find_registers(void *state)
{
    enum {
        GDB_PC = 32,
        PC_WORD = offsetof(struct qemu_registers, pc) / 8,
        SEARCH_WORDS = 8192
    };
    uint64_t mark = 0x1badc0de0ddba110, zero = 0;
    const uint64_t *words = state;

    aarch64_cpu_gdb_write_register(state, &mark, GDB_PC);
    for (size_t i = PC_WORD; i < SEARCH_WORDS; i++) {
        if (words[i] == mark) {
            aarch64_cpu_gdb_write_register(state, &zero, GDB_PC);
            return (const struct qemu_registers *)&words[i - PC_WORD];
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
        .context.level = settings.el2 ? 2 : 1,
    };
    arm_register_pre_el_change_hook(state, before_level_change, &cpus[index]);
    arm_register_el_change_hook(state, after_level_change, &cpus[index]);
}

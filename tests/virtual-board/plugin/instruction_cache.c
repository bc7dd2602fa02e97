#include "instruction_cache.h"

#include "qemu.h"

_Atomic uint64_t cache_invalidations = 1;

void cache_invalidate(unsigned cpu, void *unused)
{
    (void)cpu;
    (void)unused;
    cache_invalidations++;
}

void cache_compare(unsigned cpu, struct cached_code *cached, const struct instruction *code,
                   unsigned count)
{
    uint64_t invalidations = cache_invalidations;

    for (unsigned i = 0; cached->memory && i < count; i++) {
        if (cached->memory[i] != code[i].word) {
            uint64_t address = qemu_ram_addr_from_host(&cached->memory[i]);

            tb_invalidate_phys_range(address, address + sizeof *cached->memory);
            cpu_loop_exit_noexc(qemu_get_cpu((int)cpu));
        }
    }
    atomic_store_explicit(&cached->compared_after, invalidations, memory_order_relaxed);
}

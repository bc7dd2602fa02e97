#include "instruction_cache.h"

#include <stdatomic.h>

#include "device.h"
#include "qemu.h"

static struct cached_code *_Atomic newest;
static const struct cached_code *newest_compared[MAX_CPUS];

static void drop_if_stale(const struct cached_code *cached)
{
    for (unsigned i = 0; i < cached->count; i++) {
        if (cached->memory[i] != cached->code[i].word) {
            uint64_t address = qemu_ram_addr_from_host(&cached->memory[i]);

            tb_invalidate_phys_range(address, address + sizeof *cached->memory);
            return;
        }
    }
}

void cache_add(struct cached_code *cached)
{
    cached->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &cached->older, cached))
        continue;
    drop_if_stale(cached);
}

void cache_invalidate(unsigned cpu, void *unused)
{
    const struct cached_code *first = newest;

    (void)unused;
    for (const struct cached_code *each = first; each != newest_compared[cpu]; each = each->older)
        drop_if_stale(each);
    newest_compared[cpu] = first;
}

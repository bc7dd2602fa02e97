/* What the plugin calls in qemu-system-aarch64 7.2. Debian ships no header for any of it. */
#ifndef CST_BOARD_QEMU_H
#define CST_BOARD_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The public plugin interface, version 1. */
void qemu_plugin_register_vcpu_init_cb(uint64_t id, void (*)(uint64_t, unsigned));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *tb, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_insn_exec_cb(void *insn, void (*)(unsigned, void *), int, void *);
size_t qemu_plugin_tb_n_insns(const void *tb);
void *qemu_plugin_tb_get_insn(const void *tb, size_t index);
const void *qemu_plugin_insn_data(const void *insn);
void *qemu_plugin_insn_haddr(const void *insn);

/* The rest is internal, and reachable because a QEMU with module support exports it. */
struct qemu_mmio_ops {
    uint64_t (*read)(void *opaque, uint64_t offset, unsigned size);
    void (*write)(void *opaque, uint64_t offset, uint64_t value, unsigned size);
    /* Instead of those two. They return 1 for a bus error, else 0. */
    uint32_t (*try_read)(void *opaque, uint64_t offset, uint64_t *value, unsigned size,
                         uint32_t attributes);
    uint32_t (*try_write)(void *opaque, uint64_t offset, uint64_t value, unsigned size,
                          uint32_t attributes);
    int endianness;
    struct {
        unsigned min, max;
        bool unaligned;
        void *accepts;
    } valid;
    struct {
        unsigned min, max;
        bool unaligned;
    } implemented;
};

/* A part of CPUARMState. It is up to date at the start of a block and in the hooks below. */
struct qemu_registers {
    uint32_t r[16]; /* in AArch32 */
    uint64_t x[32], pc;
    uint32_t pstate;
    bool aarch64, thumb;
};

void *get_system_memory(void);
void memory_region_init_io(void *region, void *owner, const struct qemu_mmio_ops *ops, void *opaque,
                           const char *name, uint64_t size);
void memory_region_add_subregion_overlap(void *parent, uint64_t at, void *region, int priority);
void cpu_physical_memory_rw(uint64_t address, void *data, uint64_t length, bool write);
void *qemu_get_cpu(int index);
void arm_register_pre_el_change_hook(void *cpu, void (*)(void *, void *), void *opaque);
void arm_register_el_change_hook(void *cpu, void (*)(void *, void *), void *opaque);
int aarch64_cpu_gdb_write_register(void *cpu, void *bytes, int number);
int64_t qemu_clock_get_ns(int clock);
uint64_t qemu_ram_addr_from_host(void *memory);
void tb_invalidate_phys_range(uint64_t start, uint64_t end);

/* GLib's, which QEMU has loaded. They end the program rather than run out of memory. */
struct glib_table;
void *g_malloc0(size_t size) __attribute__((returns_nonnull));
void g_free(void *memory);
struct glib_table *g_hash_table_new_full(unsigned (*hash)(const void *),
                                         int (*equal)(const void *, const void *),
                                         void (*free_key)(void *), void (*free_value)(void *));
void g_hash_table_destroy(struct glib_table *table);
int g_hash_table_add(struct glib_table *table, const void *key);
int g_hash_table_insert(struct glib_table *table, const void *key, const void *value);
void *g_hash_table_lookup(struct glib_table *table, const void *key);
unsigned g_hash_table_size(struct glib_table *table);
void g_hash_table_foreach(struct glib_table *table, void (*)(void *, void *, void *), void *opaque);

enum {
    GENERIC_COUNTER_HZ = 62500000
};

/* What the guest reads from CNTVCT_EL0: QEMU's virtual clock. */
static inline uint64_t generic_counter(void)
{
    return (uint64_t)qemu_clock_get_ns(1) / (1000000000 / GENERIC_COUNTER_HZ);
}

static inline void map_mmio(const char *name, uint64_t base, uint64_t size,
                            const struct qemu_mmio_ops *ops, void *opaque)
{
    void *region = g_malloc0(4096); /* opaque, and far smaller than this */

    memory_region_init_io(region, NULL, ops, opaque, name, size);
    memory_region_add_subregion_overlap(get_system_memory(), base, region, 1);
}

#endif

/* Funnels, replicators, and a trace port that leads nowhere. */
#include "device.h"

enum {
    FUNNEL_CONTROL = 0x000,
    IDFILTER0 = 0x000,
    TPIU_FFSR = 0x300,
    TPIU_FFCR = 0x304
};

enum {
    TPIU_STOPPED = BIT(1),
    TPIU_FLUSH = BIT(6)
};

static void funnel_accept(struct device *funnel, unsigned port, uint8_t id, struct bytes trace)
{
    if (REG(funnel, FUNNEL_CONTROL) & BIT(port))
        device_send(funnel, 0, id, trace);
}

static void replicator_accept(struct device *device, unsigned port, uint8_t id, struct bytes trace)
{
    (void)port;
    for (unsigned output = 0; output < 2; output++)
        if (!(REG(device, IDFILTER0 + 4 * output) & BIT(id >> 4)))
            device_send(device, output, id, trace);
}

static uint32_t tpiu_read(struct device *tpiu, unsigned offset)
{
    if (offset == TPIU_FFSR)
        return TPIU_STOPPED;
    return offset == TPIU_FFCR ? REG(tpiu, offset) & ~(uint32_t)TPIU_FLUSH : REG(tpiu, offset);
}

const struct model funnel_model = { .name = "funnel", .type = 0x12, .accept = funnel_accept };
const struct model replicator_model = {
    .name = "replicator",
    .type = 0x22,
    .accept = replicator_accept,
};
const struct model tpiu_model = { .name = "tpiu", .type = 0x11, .read = tpiu_read };

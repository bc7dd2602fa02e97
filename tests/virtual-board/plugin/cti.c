/* Cross triggers: every CTI is on one matrix of four channels. Triggers are pulses, not levels. */
#include "device.h"

enum {
    CONTROL = 0x000,
    APPSET = 0x014,
    APPPULSE = 0x01c,
    INEN = 0x020,
    OUTEN = 0x0a0
};

enum {
    GATE = 0x140,
    ALL_CHANNELS = 0xf
};

static void raise_outputs(struct device *cti, uint32_t channels)
{
    if (!(REG(cti, CONTROL) & 1))
        return;
    for (unsigned signal = 0; signal < MAX_SIGNALS; signal++)
        if (REG(cti, OUTEN + 4 * signal) & channels)
            device_signal(cti, signal);
}

/* The gate keeps a channel from the other CTIs, not from this one's own outputs. */
static void pulse(struct device *cti, uint32_t channels)
{
    if (!(REG(cti, CONTROL) & 1))
        return;
    raise_outputs(cti, channels);
    for (struct device *other = cti->next; other != cti; other = other->next)
        if (other->model == &cti_model)
            raise_outputs(other, channels & REG(cti, GATE));
}

static void cti_trigger(struct device *cti, unsigned signal)
{
    pulse(cti, REG(cti, INEN + 4 * signal));
}

static void cti_written(struct device *cti, unsigned offset, uint32_t before)
{
    (void)before;
    if (offset == APPSET || offset == APPPULSE)
        pulse(cti, REG(cti, offset));
}

static void cti_reset(struct device *cti)
{
    REG(cti, DEVID) = 4 << 16 | MAX_SIGNALS << 8;
    REG(cti, GATE) = ALL_CHANNELS;
}

const struct model cti_model = {
    .name = "cti",
    .type = 0x14,
    .reset = cti_reset,
    .written = cti_written,
    .trigger = cti_trigger,
};

#include "capture/clock/timebase.h"

#include "capture/clock/clock.h"

enum {
    LEAST_STEPS = 3,
    /* Two crystals keep their ratio only as long as their temperatures do. */
    WANDER_PPM = 2,
};

static uint64_t length_of(struct cst_span span)
{
    return span.until - span.from;
}

static uint64_t middle_of(struct cst_span span)
{
    return span.from + length_of(span) / 2;
}

static uint64_t step_time(const struct cst_timebase *timebase, uint64_t frequency)
{
    return cst_clock_time(&(struct cst_clock){ .frequency = frequency }, timebase->step) + 1;
}

/* Returns how often the timestamps moved, and leaves the smallest move in `step`. */
static size_t measure_steps(const cst_stamps *stamps, uint64_t *step)
{
    size_t moves = 0;

    for (size_t i = 1; i < stamps->count; i++) {
        uint64_t move = stamps->at[i].ticks - stamps->at[i - 1].ticks;

        if (move && (!moves++ || move < *step))
            *step = move;
    }
    return moves;
}

/* A timestamp may lag the counter by a step, and the counter's slack then grows by as much. */
static bool follows_counter(struct cst_timebase *timebase, const cst_stamps *stamps)
{
    struct cst_clock *counter = &timebase->counter;
    uint64_t lag = 0;

    if (!counter->tied)
        return false;

    uint64_t slack = counter->slack + CST_SECOND / counter->frequency + 1;
    uint64_t step = step_time(timebase, counter->frequency);

    CST_EACH (stamp, *stamps) {
        uint64_t time = cst_clock_time(counter, stamp->ticks);

        if (time > stamp->taken.until + slack || time + slack + step < stamp->taken.from)
            return false;
        lag = time + slack < stamp->taken.from ? step : lag;
    }
    counter->slack += lag;
    return true;
}

/* An interrupt may have come during any one mark. */
static struct cst_stamp most_exact(const cst_stamps *stamps, size_t from, size_t until)
{
    struct cst_stamp best = stamps->at[from];

    for (size_t i = from; i < until; i++)
        if (length_of(stamps->at[i].taken) < length_of(best.taken))
            best = stamps->at[i];
    return best;
}

void cst_timebase_learn(struct cst_timebase *timebase, const cst_stamps *stamps)
{
    uint64_t step = 0;
    bool runs = measure_steps(stamps, &step) >= LEAST_STEPS;

    if (timebase->kind == CST_TIMEBASE_UNKNOWN && stamps->count > LEAST_STEPS) {
        timebase->step = step;
        timebase->kind = !runs                               ? CST_TIMEBASE_STOPPED
                         : follows_counter(timebase, stamps) ? CST_TIMEBASE_SYSTEM_COUNTER
                                                             : CST_TIMEBASE_INDEPENDENT;
    }
    if (timebase->kind != CST_TIMEBASE_INDEPENDENT || !runs)
        return;
    CST_APPEND(timebase->stamps, most_exact(stamps, 0, stamps->count / 2));
    /* The last eighth of the marks take over half of their time. */
    CST_APPEND(timebase->stamps, most_exact(stamps, stamps->count * 7 / 8, stamps->count));
}

/* The counter may have parted from the clock since it was read, as over a suspend. */
static struct cst_clock counter_clock(const struct cst_clock *start)
{
    struct cst_clock clock = *start, end = cst_clock_read();

    if (start->tied)
        clock.slack += CST_SECOND / start->frequency +
                       cst_distance(cst_clock_time(start, end.ticks), end.time);
    return clock;
}

/*
 * The line through two stamps. Each is off by at most half its span and half a step, which bounds
 * the line between them; any other timestamp is off that line by half a step more.
 */
static struct cst_clock fit(const struct cst_timebase *timebase, const struct cst_stamp *early,
                            const struct cst_stamp *late, struct cst_span made, uint64_t oldest)
{
    uint64_t start = middle_of(early->taken), end = middle_of(late->taken);
    double rate = (double)(late->ticks - early->ticks) / (double)(end - start) * CST_SECOND;

    if (late->ticks <= early->ticks || end <= start || rate < 1 || rate > 1e12)
        return (struct cst_clock){ 0 };

    struct cst_clock clock = { (uint64_t)(rate + 0.5), true, late->ticks, end, 0 };
    uint64_t step = step_time(timebase, clock.frequency);
    uint64_t error = (CST_MAX(length_of(early->taken), length_of(late->taken)) + step) / 2 + 1;
    uint64_t beyond = made.until - CST_MIN(made.until, end);
    uint64_t age = end - CST_MIN(end, CST_MAX(made.from, cst_clock_time(&clock, oldest)));
    uint64_t rounding = CST_MAX(age, beyond) / clock.frequency / 2 + 2; /* to whole hertz */
    uint64_t from_a_mark = CST_MAX(beyond, CST_MIN(age, (end - start) / 2));

    clock.slack = error + step / 2 + rounding + from_a_mark / (1000000 / WANDER_PPM) +
                  (uint64_t)(2.0 * (double)error * (double)beyond / (double)(end - start));
    return clock;
}

struct cst_clock cst_timebase_clock(const struct cst_timebase *timebase, struct cst_span made,
                                    uint64_t oldest)
{
    if (timebase->kind == CST_TIMEBASE_STOPPED)
        return (struct cst_clock){ 0 };
    if (timebase->kind != CST_TIMEBASE_INDEPENDENT)
        return counter_clock(&timebase->counter);

    const struct cst_stamp *early = timebase->stamps.at, *late = early;
    const struct cst_stamp *last = early + timebase->stamps.count - 1;

    /* The nearest on either side. With none after the trace, the widest pair reaches furthest. */
    while (late < last && late->taken.from < made.until)
        late++;
    while (late->taken.from >= made.until && early + 1 < late && early[1].taken.until <= made.from)
        early++;
    return fit(timebase, early, late, made, oldest);
}

char *cst_timebase_words(const struct cst_timebase *timebase, const struct cst_clock *clock)
{
    double megahertz = (double)clock->frequency / 1e6, slack = (double)clock->slack / 1e3;

    if (timebase->kind == CST_TIMEBASE_STOPPED)
        return cst_copy("they stand still");
    if (!clock->tied)
        return cst_copy("they could not be tied to the system's clock");
    if (timebase->kind != CST_TIMEBASE_INDEPENDENT)
        return cst_format("from the system counter, %g MHz", megahertz);
    return cst_format("from a clock of their own, %.5g MHz, tied to the system's within %.1f us",
                      megahertz, slack);
}

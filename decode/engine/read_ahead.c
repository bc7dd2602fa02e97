#include "decode/engine/read_ahead.h"

enum {
    /* Bytes after a sync point, by which the context, the address and the time have come. */
    ETM4_LEAD_IN = 256,
    OTHER_LEAD_IN = 1536, /* there they have periods of their own */
    LONGEST_LEAD_IN = 64 * 1024,
    MOST_MISSES = 2, /* guesses that fail in a row, before lead-ins begin a sync point earlier */
};

/* One source's feeds. All but the first two belong to the thread whose turn it is to read. */
struct supply {
    struct cst_feed *oldest;
    _Atomic unsigned misses;
    struct cst_feed *newest;
    uint64_t from_window, from_offset;
    bool open, resumed;
    size_t first_segment;
    struct cst_stretch *latest; /* until the window after its own is read */
    struct cst_feeds lead_in;   /* for the next stretch */
    uint64_t lead_in_bytes;
};

struct slot {
    struct cst_task task;
    struct cst_read_ahead *ahead;
    uint64_t number;
    struct cst_window_stretches window;
    bool failed;
};

struct cst_read_ahead {
    struct cst_workers *workers;
    const struct cst_recording *rec;
    struct slot *slots;
    size_t depth;
    uint64_t next; /* how many windows have been asked for */

    /* Frames carry state from one window to the next, so reading takes turns. */
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    uint64_t turn;
    struct cst_window_reader *reader;
    struct cst_window window;
    struct supply *supplies;              /* by source index */
    struct cst_window_stretches upcoming; /* read, so that the window before can look ahead */
    bool exhausted, failed;
    struct cst_error err;
};

static bool is_wanted(const struct supply *supply, const struct cst_window *window,
                      const struct cst_section *section)
{
    return window->place.number >= supply->from_window &&
           section->offset + section->size >= supply->from_offset;
}

static struct cst_stretch *begin_stretch(struct cst_read_ahead *ahead, struct supply *supply,
                                         const struct cst_feed *first)
{
    struct cst_stretch *stretch = cst_alloc(1, sizeof *stretch);

    *stretch = (struct cst_stretch){ .next = ahead->upcoming.first,
                                     .source = first->portion.source,
                                     .window = ahead->window.place,
                                     .feeds.first = first,
                                     .lead_in = supply->lead_in,
                                     .is_first = !supply->newest && !supply->resumed };
    stretch->lead_in.last = supply->newest;
    return ahead->upcoming.first = stretch;
}

/* It takes the portion's memory over. */
static void add_feed(struct cst_read_ahead *ahead, const struct cst_section *section,
                     struct cst_portion *portion)
{
    const struct cst_window *window = &ahead->window;
    const struct cst_segment *segment = &portion->source->buffer->segments.at[section->segment];
    struct supply *supply = &ahead->supplies[portion->source->index];

    if (!is_wanted(supply, window, section))
        return;

    struct cst_feed *feed = cst_alloc(1, sizeof *feed);

    if (!supply->open)
        supply->first_segment = section->segment;
    supply->open = !section->ends;
    *feed = (struct cst_feed){
        .portion = *portion,
        .origin = { window->place.number, (uint64_t)(section - window->sections.at),
                    segment->made.until },
        .first_segment = supply->first_segment,
        .offset = section->offset,
        .ends = section->ends,
        .cut_frame = section->cut_frame,
    };
    portion->runs = NULL;
    if (!supply->latest)
        supply->latest = begin_stretch(ahead, supply, feed);
    *(supply->newest ? &supply->newest->next : &supply->oldest) = feed;
    supply->newest = feed;
    supply->latest->feeds.last = supply->latest->feeds.last_ahead = feed;
    supply->latest->lead_in.last_ahead = feed;
    supply->latest->bytes += portion->size;
}

static void add_section(struct cst_read_ahead *ahead, const struct cst_section *section)
{
    for (size_t i = 0; i < section->portion_count; i++)
        add_feed(ahead, section, &ahead->window.portions.at[section->first_portion + i]);
    for (size_t i = 0; section->ends && i < ahead->rec->sources.count; i++)
        if (ahead->supplies[i].open)
            add_feed(ahead, section, &(struct cst_portion){ .source = ahead->rec->sources.at[i] });
}

/*
 * With a return stack, atoms may come before a sync point's address, and only an earlier one tells
 * their calls. Other state may come late too, such as a timestamp just ahead of the next.
 */
static bool needs_two_syncs(const struct cst_read_ahead *ahead, size_t source)
{
    return ahead->supplies[source].misses >= MOST_MISSES ||
           ahead->workers->traits[source].return_stack;
}

/* Moves the source's lead-in up to the last sync point that is far enough from the end. */
static void find_lead_in(struct cst_read_ahead *ahead, const struct cst_stretch *stretch)
{
    struct supply *supply = &ahead->supplies[stretch->source->index];
    enum cst_protocol protocol = stretch->source->protocol;
    uint64_t least = cst_speaks_etm4(protocol) ? ETM4_LEAD_IN : OTHER_LEAD_IN;
    uint64_t left = stretch->bytes;

    supply->lead_in_bytes += left;
    for (const struct cst_feed *feed = stretch->feeds.first; left > least; feed = feed->next) {
        const uint8_t *bytes = feed->portion.bytes;
        size_t size = CST_MIN(feed->portion.size, left - least);
        const uint8_t *sync = size ? cst_last_sync(protocol, bytes, bytes + size) : NULL;

        if (sync && needs_two_syncs(ahead, stretch->source->index))
            sync = cst_last_sync(protocol, bytes, sync);
        if (sync) {
            supply->lead_in = (struct cst_feeds){ .first = feed, .from = (size_t)(sync - bytes) };
            supply->lead_in_bytes = left - supply->lead_in.from;
        }
        left -= feed->portion.size;
    }
    if (supply->lead_in_bytes > LONGEST_LEAD_IN || protocol == CST_ITM)
        supply->lead_in.first = NULL;
}

/* Replaces `upcoming`, and lets the stretches of `before` look ahead into it. */
static void read_window(struct cst_read_ahead *ahead, const struct cst_window_stretches *before)
{
    struct cst_window *window = &ahead->window;

    ahead->upcoming = (struct cst_window_stretches){ 0 };
    for (struct cst_stretch *stretch = before->first; stretch; stretch = stretch->next)
        ahead->supplies[stretch->source->index].latest = NULL;
    ahead->failed = cst_window_read(ahead->reader, window, &ahead->err) < 0;
    if (ahead->failed)
        return;
    CST_EACH (section, window->sections)
        add_section(ahead, section);
    ahead->upcoming.stats = window->stats;
    ahead->upcoming.next = cst_window_reader_place(ahead->reader);
    ahead->upcoming.last = window->last;
    for (struct cst_stretch *stretch = before->first; stretch; stretch = stretch->next)
        stretch->feeds.last_ahead = ahead->supplies[stretch->source->index].newest;
    for (struct cst_stretch *stretch = ahead->upcoming.first; stretch && ahead->workers->count > 1;
         stretch = stretch->next)
        find_lead_in(ahead, stretch);
}

static void take_turn(struct cst_read_ahead *ahead, struct slot *slot)
{
    if (!slot->number)
        read_window(ahead, &slot->window);
    slot->failed = ahead->failed;
    slot->window = ahead->upcoming;
    ahead->upcoming.first = NULL;
    ahead->exhausted = slot->failed || slot->window.last;
    if (!ahead->exhausted)
        read_window(ahead, &slot->window);
}

static void fill(struct cst_task *task, unsigned worker)
{
    struct slot *slot = (struct slot *)task;
    struct cst_read_ahead *ahead = slot->ahead;

    pthread_mutex_lock(&ahead->lock);
    while (ahead->turn != slot->number)
        pthread_cond_wait(&ahead->turn_passed, &ahead->lock);
    if (!ahead->exhausted)
        take_turn(ahead, slot);
    ahead->turn++;
    pthread_cond_broadcast(&ahead->turn_passed);
    pthread_mutex_unlock(&ahead->lock);

    /* One thread alone need not guess: it decodes each stretch when its start is known. */
    for (struct cst_stretch *stretch = slot->window.first; stretch && ahead->workers->count > 1;
         stretch = stretch->next)
        cst_stretch_guess(cst_worker(ahead->workers, worker), stretch);
}

static void submit(struct cst_read_ahead *ahead, uint64_t number)
{
    struct slot *slot = &ahead->slots[number % ahead->depth];

    *slot = (struct slot){ .task.run = fill, .ahead = ahead, .number = number };
    cst_pool_submit(ahead->workers->pool, &slot->task);
}

struct cst_read_ahead *cst_read_ahead_open(struct cst_workers *workers,
                                           struct cst_window_reader *reader,
                                           const struct cst_source_start *starts, size_t depth)
{
    struct cst_read_ahead *ahead = cst_alloc(1, sizeof *ahead);
    const struct cst_recording *rec = cst_program_recording(workers->program);

    ahead->workers = workers;
    ahead->rec = rec;
    ahead->reader = reader;
    ahead->depth = depth;
    ahead->slots = cst_alloc(depth, sizeof *ahead->slots);
    ahead->supplies = cst_alloc(rec->sources.count, sizeof *ahead->supplies);
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->turn_passed, NULL);
    for (size_t i = 0; i < rec->sources.count; i++) {
        const struct cst_source_state *state = starts[i].state;
        const struct cst_buffer *buffer = rec->sources.at[i]->buffer;
        struct supply *supply = &ahead->supplies[i];

        supply->from_window = starts[i].window;
        supply->from_offset = starts[i].offset;
        supply->resumed = state != NULL;
        supply->open = state && state->open && buffer == cst_window_reader_buffer(reader);
        if (supply->open && state->follower.who.segment)
            supply->first_segment = (size_t)(state->follower.who.segment - buffer->segments.at);
    }
    return ahead;
}

static void free_stretches(struct cst_read_ahead *ahead, struct cst_stretch *stretch)
{
    for (struct cst_stretch *next; stretch; stretch = next) {
        next = stretch->next;
        cst_stretch_free(ahead->workers, stretch);
    }
}

static void free_feeds_before(struct supply *supply, const struct cst_feed *kept)
{
    while (supply->oldest != kept) {
        struct cst_feed *feed = supply->oldest;

        supply->oldest = feed->next;
        free(feed->portion.runs);
        free(feed);
    }
}

void cst_read_ahead_close(struct cst_read_ahead *ahead)
{
    if (!ahead)
        return;
    for (size_t i = 0; i < ahead->depth; i++)
        free_stretches(ahead, ahead->slots[i].window.first);
    free_stretches(ahead, ahead->upcoming.first);
    for (size_t i = 0; i < ahead->rec->sources.count; i++)
        free_feeds_before(&ahead->supplies[i], NULL);
    cst_window_free(&ahead->window);
    cst_window_reader_close(ahead->reader);
    free(ahead->supplies);
    free(ahead->slots);
    free(ahead);
}

int cst_read_ahead_next(struct cst_read_ahead *ahead, struct cst_window_stretches *window,
                        struct cst_error *err)
{
    struct slot *slot = &ahead->slots[ahead->next % ahead->depth];

    for (size_t i = 0; !ahead->next && i < ahead->depth; i++)
        submit(ahead, i);
    cst_pool_wait(ahead->workers->pool, &slot->task);
    if (slot->failed) {
        *err = ahead->err;
        return -1;
    }
    *window = slot->window;
    slot->window.first = NULL;
    if (!window->last)
        submit(ahead, ahead->next + ahead->depth);
    ahead->next++;
    return 0;
}

void cst_read_ahead_reach(struct cst_read_ahead *ahead, const struct cst_stretch *stretch,
                          bool guessed)
{
    struct supply *supply = &ahead->supplies[stretch->source->index];

    if (stretch->start && supply->misses < MOST_MISSES)
        supply->misses = guessed ? 0 : supply->misses + 1;
    free_feeds_before(supply,
                      stretch->lead_in.first ? stretch->lead_in.first : stretch->feeds.first);
}

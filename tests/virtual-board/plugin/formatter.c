#include "formatter.h"

#include <string.h>

enum {
    PAIRS = FRAME_SIZE / 2,
    FLAGS = FRAME_SIZE - 1,
    FRAMES_PER_ID = 8,
    NO_ID = 0xff
};

bool formatter_add(struct formatter *formatter, uint8_t id, uint8_t byte)
{
    formatter->queue[formatter->queued].id = id;
    formatter->queue[formatter->queued].byte = byte;
    return ++formatter->queued == FRAME_SIZE;
}

void formatter_take(struct formatter *formatter, uint8_t frame[FRAME_SIZE])
{
    __typeof__(*formatter->queue) *queue = formatter->queue;
    unsigned used = 0, flags = 0;

    memset(queue + formatter->queued, 0, (FRAME_SIZE - formatter->queued) * sizeof *queue);
    if (formatter->frames++ % FRAMES_PER_ID == 0)
        formatter->id = NO_ID; /* repeat it, for a reader that starts after a wrap */
    for (unsigned pair = 0; pair < PAIRS; pair++) {
        bool has_odd_byte = pair < PAIRS - 1;

        if (queue[used].id != formatter->id) {
            formatter->id = queue[used].id;
            frame[2 * pair] = (uint8_t)(formatter->id << 1 | 1);
        } else if (has_odd_byte && queue[used + 1].id != formatter->id) {
            formatter->id = queue[used + 1].id;
            frame[2 * pair] = (uint8_t)(formatter->id << 1 | 1);
            flags |= 1U << pair; /* the odd byte still has the old ID */
        } else {
            frame[2 * pair] = queue[used].byte & 0xfe;
            flags |= (queue[used++].byte & 1U) << pair;
        }
        if (has_odd_byte)
            frame[2 * pair + 1] = queue[used++].byte;
    }
    frame[FLAGS] = (uint8_t)flags;
    formatter->queued = used < formatter->queued ? formatter->queued - used : 0;
    memmove(queue, queue + used, formatter->queued * sizeof *queue);
}

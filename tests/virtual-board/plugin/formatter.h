/* Packs the bytes of several sources into 16-byte CoreSight frames. */
#ifndef CST_BOARD_FORMATTER_H
#define CST_BOARD_FORMATTER_H

#include <stdbool.h>
#include <stdint.h>

enum {
    FRAME_SIZE = 16
};

/* Empty when zeroed. */
struct formatter {
    struct {
        uint8_t id, byte;
    } queue[FRAME_SIZE];
    unsigned queued, frames;
    uint8_t id;
};

/* True when the queue is full: take a frame before adding more. */
bool formatter_add(struct formatter *formatter, uint8_t id, uint8_t byte);

/* Makes a frame of the oldest bytes, padded with ID 0 if there are too few. */
void formatter_take(struct formatter *formatter, uint8_t frame[FRAME_SIZE]);

#endif

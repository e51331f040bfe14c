/* A ring of events in shared memory, with one writer and one reader at a time. */
#ifndef ASSAY_EVENT_RING_H
#define ASSAY_EVENT_RING_H

#include <stdalign.h>
#include <stdatomic.h>

#include "event/event.h"

/* Enough for every name and scope that a process may define, so those never have to wait. */
#define RING_BYTES ((size_t)4 << 20)

struct ring {
    alignas(64) _Atomic uint64_t written;
    alignas(64) _Atomic uint64_t read;
    alignas(64) char bytes[RING_BYTES];
};

/* Adds whole events, `size` bytes in all. False, with nothing added, if there is no room. */
bool ring_write(struct ring *ring, const void *events, size_t size);

enum ring_result { RING_EVENT, RING_EMPTY, RING_CORRUPT };

/* Takes the next event. The writer is another program, so nothing in the ring is trusted. */
enum ring_result ring_read(struct ring *ring, union event_buffer *event);

#endif

#include "event/ring.h"

#include <string.h>

#include "base/macros.h"

bool ring_write(struct ring *ring, const void *events, size_t size)
{
    const uint64_t written = atomic_load_explicit(&ring->written, memory_order_relaxed);
    if (written + size - atomic_load_explicit(&ring->read, memory_order_acquire) > RING_BYTES)
        return false;
    const size_t offset = written % RING_BYTES, before_end = MIN(size, RING_BYTES - offset);
    memcpy(ring->bytes + offset, events, before_end);
    memcpy(ring->bytes, (const char *)events + before_end, size - before_end);
    atomic_store_explicit(&ring->written, written + size, memory_order_release);
    return true;
}

static void copy_out(const struct ring *ring, uint64_t position, void *out, size_t size)
{
    const size_t offset = position % RING_BYTES, before_end = MIN(size, RING_BYTES - offset);
    memcpy(out, ring->bytes + offset, before_end);
    memcpy((char *)out + before_end, ring->bytes, size - before_end);
}

enum ring_result ring_read(struct ring *ring, union event_buffer *event)
{
    const uint64_t read = atomic_load_explicit(&ring->read, memory_order_relaxed);
    const uint64_t waiting = atomic_load_explicit(&ring->written, memory_order_acquire) - read;
    if (!waiting)
        return RING_EMPTY;
    const size_t header_size = sizeof event->header;
    copy_out(ring, read, event, header_size);
    if (waiting > RING_BYTES || !event_is_sound(&event->header) || event->header.size > waiting)
        return RING_CORRUPT;
    copy_out(ring, read + header_size, event->bytes + header_size,
             event->header.size - header_size);
    atomic_store_explicit(&ring->read, read + event->header.size, memory_order_release);
    return RING_EVENT;
}

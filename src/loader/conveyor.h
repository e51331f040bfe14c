/*
 * A ring of slots that takes chunks to the device in order, and frees each when its copy has
 * landed.
 *
 * Reading is quickest into small slots, which stay in the processor's cache, but the link idles for
 * microseconds between two copies. So only a few flights are in the air at a time. The slots that
 * fill meanwhile leave together, and the pieces of one tensor in them become one copy.
 *
 * A driver has one lock, and threads that meet there go to sleep for longer than a copy takes. So
 * no reader waits for it: whichever finds the conveyor idle turns it for all, and the others read
 * on.
 */
#ifndef ASSAY_LOADER_CONVEYOR_H
#define ASSAY_LOADER_CONVEYOR_H

#include <stdatomic.h>

#include "loader/chunks.h"
#include "loader/link.h"

struct slot {
    _Atomic bool is_ready; /* filled, and not yet sent */
    struct load_chunk chunk;
    const uint8_t *data; /* the chunk's first byte */
};

struct conveyor {
    struct link *link;
    struct slot slots[LOAD_MOST_THREADS * LOAD_MOST_DEPTH]; /* chunk n takes n % slot_count */
    size_t slot_count, most_flights;
    _Atomic uint64_t landed_chunks;
    _Atomic bool is_taken; /* its taker has all that follows */
    uint64_t sent_chunks, sent_flights, landed_flights;
    uint64_t flight_ends[LOAD_MOST_FLIGHTS]; /* counts of chunks */
    struct copy_list copies;
};

/* It starts as taken, so nothing is sent until conveyor_give_back. */
void conveyor_start(struct conveyor *conveyor, struct link *link, const struct tuning *tuning);

/* For the reader of that chunk to fill. NULL while the slot holds an earlier one. */
struct slot *conveyor_slot_for(struct conveyor *conveyor, uint64_t chunk);

bool conveyor_try_take(struct conveyor *conveyor);
void conveyor_give_back(struct conveyor *conveyor);

/* For its taker, who has entered the link. It doesn't wait. After a failure, never give it back. */
enum status conveyor_turn(struct conveyor *conveyor, struct error *error);

#endif

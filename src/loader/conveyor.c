#include "loader/conveyor.h"

/* A flight holds its slots until all have landed, so a longer one would keep readers waiting. */
enum { LEAST_FLIGHTS_PER_LAP = 4 };

void conveyor_start(struct conveyor *conveyor, struct link *link, const struct tuning *tuning)
{
    conveyor->link = link;
    conveyor->slot_count = tuning->threads * tuning->depth;
    conveyor->most_flights = tuning->flights;
    conveyor->is_taken = true;
    conveyor->landed_chunks = conveyor->sent_chunks = 0;
    conveyor->landed_flights = conveyor->sent_flights = 0;
    conveyor->copies.count = 0;
    for (size_t i = 0; i < conveyor->slot_count; i++)
        conveyor->slots[i].is_ready = false;
}

struct slot *conveyor_slot_for(struct conveyor *conveyor, uint64_t chunk)
{
    return chunk < conveyor->landed_chunks + conveyor->slot_count
               ? &conveyor->slots[chunk % conveyor->slot_count]
               : NULL;
}

bool conveyor_try_take(struct conveyor *conveyor)
{
    return !conveyor->is_taken && !atomic_exchange(&conveyor->is_taken, true);
}

void conveyor_give_back(struct conveyor *conveyor)
{
    conveyor->is_taken = false;
}

/* No two flights in the air share a number. */
static size_t number_of(const struct conveyor *conveyor, uint64_t flight)
{
    return flight % conveyor->most_flights;
}

static enum status send_copies(struct conveyor *conveyor, struct error *error)
{
    struct link *link = conveyor->link;
    const enum status status =
        conveyor->copies.count ? link->ops->send(link, &conveyor->copies, error) : STATUS_OK;
    conveyor->copies.count = 0;
    return status;
}

/*
 * `last` is the span of the latest copy. Two spans never share a copy, even if they are neighbours
 * on both sides, because a driver refuses one that crosses from an allocation into the next.
 */
static enum status board(struct conveyor *conveyor, const struct slot *slot,
                         const struct load_span **last, struct error *error)
{
    struct copy_list *copies = &conveyor->copies;
    for (size_t i = 0; i < slot->chunk.span_count; i++) {
        const struct load_span piece = chunk_piece(&slot->chunk, i);
        const uintptr_t from = (uintptr_t)slot->data + (piece.offset - slot->chunk.offset);
        const size_t latest = copies->count - 1;
        if (*last == &slot->chunk.spans[i] &&
            copies->from[latest] + copies->sizes[latest] == from) {
            copies->sizes[latest] += piece.size;
            continue;
        }
        if (copies->count == LINK_MOST_COPIES && send_copies(conveyor, error))
            return error_status(error);
        copies->to[copies->count] = piece.destination;
        copies->from[copies->count] = from;
        copies->sizes[copies->count++] = piece.size;
        *last = &slot->chunk.spans[i];
    }
    return STATUS_OK;
}

static enum status send_ready(struct conveyor *conveyor, struct error *error)
{
    struct link *link = conveyor->link;
    const struct load_span *last = NULL;
    const uint64_t first = conveyor->sent_chunks;
    const uint64_t end = first + howmany(conveyor->slot_count, LEAST_FLIGHTS_PER_LAP);
    for (; conveyor->sent_chunks < end; conveyor->sent_chunks++) {
        struct slot *slot = &conveyor->slots[conveyor->sent_chunks % conveyor->slot_count];
        if (!slot->is_ready)
            break;
        slot->is_ready = false;
        if (board(conveyor, slot, &last, error))
            return error_status(error);
    }
    if (conveyor->sent_chunks == first)
        return STATUS_OK;
    const size_t flight = number_of(conveyor, conveyor->sent_flights);
    if (send_copies(conveyor, error) || (link->ops->seal && link->ops->seal(link, flight, error)))
        return error_status(error);
    conveyor->flight_ends[flight] = conveyor->sent_chunks;
    conveyor->sent_flights++;
    return STATUS_OK;
}

static enum status free_landed(struct conveyor *conveyor, struct error *error)
{
    struct link *link = conveyor->link;
    for (; conveyor->landed_flights < conveyor->sent_flights; conveyor->landed_flights++) {
        const size_t flight = number_of(conveyor, conveyor->landed_flights);
        bool has_landed = true;
        if (link->ops->poll && link->ops->poll(link, flight, &has_landed, error))
            return error_status(error);
        if (!has_landed)
            break;
        conveyor->landed_chunks = conveyor->flight_ends[flight];
    }
    return STATUS_OK;
}

enum status conveyor_turn(struct conveyor *conveyor, struct error *error)
{
    if (free_landed(conveyor, error))
        return error_status(error);
    const bool has_room =
        conveyor->sent_flights - conveyor->landed_flights < conveyor->most_flights;
    return has_room ? send_ready(conveyor, error) : STATUS_OK;
}

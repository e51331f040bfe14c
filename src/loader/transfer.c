#include "loader/transfer.h"

#include <sched.h>
#include <string.h>

#include "base/clock.h"
#include "loader/staging.h"

/* On the host, smaller pieces are read together and copied apart, which saves system calls. */
#define LEAST_OWN_READ_BYTES (16 * KIB)

#define NAP_NS (30 * MICROSECOND)
#define LAST_SPIN_NS (2 * MILLISECOND)

enum { DEVICE_ALIGNMENT_BYTES = 256 };

struct reader {
    struct transfer *transfer;
    size_t number;
    bool has_entered; /* the link; not at the start, when pinning holds the driver's lock */
    struct error error;
};

void transfer_fail(struct transfer *transfer, const struct error *error)
{
    if (!atomic_exchange(&transfer->failed, true))
        transfer->error = *error;
}

static bool must_stop(struct transfer *transfer)
{
    if (transfer->cancel && *transfer->cancel && !atomic_exchange(&transfer->failed, true)) {
        transfer->was_cancelled = true;
        error_set(&transfer->error, STATUS_UNAVAILABLE, "", "the load was cancelled");
    }
    return transfer->failed;
}

static void turn_if_idle(struct reader *reader)
{
    struct conveyor *conveyor = reader->transfer->conveyor;
    if (!conveyor_try_take(conveyor))
        return;
    reader->has_entered = reader->has_entered || !link_enter(conveyor->link, &reader->error);
    if (!reader->has_entered || conveyor_turn(conveyor, &reader->error))
        transfer_fail(reader->transfer, &reader->error);
    else
        conveyor_give_back(conveyor);
}

/* Waking takes longer than a copy does, so a short wait only offers the core to others. */
static void pause_since(int64_t since_ns, int64_t spin_ns)
{
    if (clock_now_ns() - since_ns < spin_ns)
        sched_yield();
    else
        clock_sleep_ns(NAP_NS);
}

static struct slot *await_slot(struct reader *reader, uint64_t number)
{
    struct transfer *transfer = reader->transfer;
    const struct tuning *tuning = &transfer->tuning;
    const int64_t since_ns = clock_now_ns();
    for (bool has_turned = false; !must_stop(transfer); has_turned = true) {
        struct slot *slot = conveyor_slot_for(transfer->conveyor, number);
        if (slot)
            return slot;
        if (has_turned)
            pause_since(since_ns, (int64_t)tuning->spin_us * MICROSECOND);
        if (!tuning->dispatcher)
            turn_if_idle(reader);
    }
    return NULL;
}

/* A fault within a read holds the lock of the whole address space, which the driver needs too. */
static void fault_in(volatile uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += LOAD_BLOCK_BYTES)
        bytes[at] = 0;
}

static void count_bytes(const struct load_chunk *chunk, _Atomic uint64_t *total)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < chunk->span_count; i++)
        bytes += chunk_piece(chunk, i).size;
    *total += bytes;
}

/* Whether the chunk was read past the cache. It counts the chunk's bytes either way. */
static bool read_direct(struct transfer *transfer, const struct load_chunk *chunk, uint8_t *room)
{
    struct load_source *source = &transfer->sources[chunk->shard];
    const bool wanted = load_source_wants_direct(source, chunk);
    const bool done = wanted && load_source_read_direct(source, chunk, room);
    if (wanted && source->refusal)
        transfer->refusing_shard = chunk->shard + 1;
    count_bytes(chunk, done ? &transfer->direct_bytes : &transfer->cached_bytes);
    return done;
}

static enum status read_cached(struct reader *reader, size_t shard, uint64_t offset, void *bytes,
                               size_t size)
{
    return catalog_read(reader->transfer->sources[shard].catalog, offset, bytes, size,
                        &reader->error);
}

static enum status read_to_host(struct reader *reader, const struct load_chunk *chunk)
{
    struct transfer *transfer = reader->transfer;
    uint8_t *room = transfer->slots + reader->number * transfer->slot_stride_bytes;
    uint8_t *data = room + chunk->offset % LOAD_BLOCK_BYTES;
    bool is_staged = read_direct(transfer, chunk, room);
    if (!is_staged && chunk->span_count > 1 + chunk->size / LEAST_OWN_READ_BYTES) {
        if (read_cached(reader, chunk->shard, chunk->offset, data, chunk->size))
            return error_status(&reader->error);
        is_staged = true;
    }
    for (size_t i = 0; i < chunk->span_count; i++) {
        const struct load_span piece = chunk_piece(chunk, i);
        void *destination = (void *)(uintptr_t)piece.destination;
        if (is_staged)
            memcpy(destination, data + (piece.offset - chunk->offset), piece.size);
        else if (read_cached(reader, piece.shard, piece.offset, destination, piece.size))
            return error_status(&reader->error);
    }
    return STATUS_OK;
}

static enum status read_to_device(struct reader *reader, const struct load_chunk *chunk,
                                  uint64_t number)
{
    struct transfer *transfer = reader->transfer;
    struct slot *slot = await_slot(reader, number);
    if (!slot)
        return STATUS_OK;
    uint8_t *room =
        transfer->slots + (size_t)(slot - transfer->conveyor->slots) * transfer->slot_stride_bytes;
    uint8_t *data = room + chunk->offset % LOAD_BLOCK_BYTES;
    if (number < transfer->conveyor->slot_count)
        fault_in(data, chunk->size);
    if (!read_direct(transfer, chunk, room)) {
        /* The slot's bytes can line up with the page cache's or the destination's, but not both. */
        if (transfer->tuning.align)
            data = room + (chunk->spans->destination + chunk->offset - chunk->spans->offset) %
                              DEVICE_ALIGNMENT_BYTES;
        if (read_cached(reader, chunk->shard, chunk->offset, data, chunk->size))
            return error_status(&reader->error);
    }
    slot->chunk = *chunk;
    slot->data = data;
    slot->is_ready = true;
    if (!transfer->tuning.dispatcher)
        turn_if_idle(reader);
    return STATUS_OK;
}

void transfer_read(void *argument, size_t number)
{
    struct transfer *transfer = argument;
    struct reader reader = {.transfer = transfer, .number = number};
    for (uint64_t next;
         !must_stop(transfer) && (next = transfer->next_chunk++) < transfer->plan.count;) {
        const struct load_chunk chunk = chunks_get(&transfer->plan, next);
        if (transfer->conveyor ? read_to_device(&reader, &chunk, next)
                               : read_to_host(&reader, &chunk))
            transfer_fail(transfer, &reader.error);
    }
    if (reader.has_entered)
        link_leave(transfer->conveyor->link);
}

void transfer_convey(struct transfer *transfer)
{
    struct reader caller = {.transfer = transfer, .has_entered = true};
    uint64_t seen_chunks = 0;
    int64_t since_ns = clock_now_ns();
    while (!must_stop(transfer) && transfer->conveyor->landed_chunks < transfer->plan.count) {
        if (seen_chunks != transfer->next_chunk) {
            seen_chunks = transfer->next_chunk;
            since_ns = clock_now_ns();
        }
        pause_since(since_ns, LAST_SPIN_NS);
        turn_if_idle(&caller);
    }
}

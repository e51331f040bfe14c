/* One load while it runs: what its readers share, and what each of them does. */
#ifndef ASSAY_LOADER_TRANSFER_H
#define ASSAY_LOADER_TRANSFER_H

#include "loader/conveyor.h"
#include "loader/source.h"

struct transfer {
    struct tuning tuning; /* with nothing left to choose */
    struct chunk_plan plan;
    struct load_source *sources; /* one for each shard */
    struct conveyor *conveyor;   /* NULL if the destinations are on the host */
    uint8_t *slots;              /* the conveyor's, or else one for each reader */
    size_t slot_stride_bytes;
    const volatile int *cancel;

    _Atomic uint64_t next_chunk, cached_bytes, direct_bytes;
    _Atomic bool failed, was_cancelled;
    _Atomic size_t refusing_shard; /* from 1: one that should have been read directly */
    struct error error;            /* the first */
};

/* Reads chunks of the transfer `argument` until none is left. Readers are numbered from 0. */
void transfer_read(void *argument, size_t number);

/* Turns the conveyor until every chunk has landed, or the transfer has failed. */
void transfer_convey(struct transfer *transfer);

void transfer_fail(struct transfer *transfer, const struct error *error);

#endif

/* The simulation's loop, the same for every back end. */
#ifndef SPIKES_SIMULATE_H
#define SPIKES_SIMULATE_H

#include "backend.h"

struct outcome {
    uint64_t spikes;
    uint64_t unforced_spikes; /* of neurons outside the forced population */
    uint64_t contributions;
    uint64_t digest; /* 64-bit FNV-1a of every spike's step and neuron, 32 bits each */
    double loop_seconds;
};

/* Runs `steps` steps of a back end that has been opened as `state`. */
struct outcome simulate(const struct backend *backend, void *state, uint32_t neuron_count,
                        uint32_t steps);

#endif

/*
 * The CUDA kernels, as C functions. Each queues work on a stream and returns without waiting.
 * Arrays are in device memory, and no count may be zero.
 */
#ifndef SPIKES_KERNELS_H
#define SPIKES_KERNELS_H

#include "model.h"
#include "network.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where work is queued, and the scratch memory that CUB's algorithms take turns with. */
struct workspace {
    cudaStream_t stream;
    void *scratch;
    size_t scratch_bytes;
};

/* Input on its way to neurons: `synapses[i]` is for `targets[i]`. */
struct contributions {
    uint32_t *targets;
    int32_t *synapses;
};

/* Finds the scratch memory that is enough for any step of a network of this size. */
cudaError_t measure_scratch(uint32_t neuron_count, uint32_t edge_count, size_t *bytes);

cudaError_t launch_rest(struct workspace work, struct neuron *neurons, uint32_t count);

cudaError_t launch_update(struct workspace work, struct neuron *neurons, uint32_t count,
                          uint8_t *fired);

cudaError_t launch_force(struct workspace work, struct neuron *neurons, uint32_t forced_count,
                         uint32_t seed, uint32_t step, uint8_t *fired);

/* Writes the numbers of the flagged neurons in ascending order, and how many they are. */
cudaError_t launch_list(struct workspace work, const uint8_t *fired, uint32_t neuron_count,
                        uint32_t *queue, uint32_t *spike_count);

/* Writes where each spike's contributions start. `offsets[spike_count]` gets their total. */
cudaError_t launch_offsets(struct workspace work, struct network network, const uint32_t *queue,
                           uint32_t spike_count, uint32_t *offsets);

/* Writes one contribution for each edge of each spike. */
cudaError_t launch_expand(struct workspace work, struct network network, const uint32_t *queue,
                          uint32_t spike_count, const uint32_t *offsets,
                          struct contributions expanded);

/* Sorts by target. The sort is stable, so the order is canonical: target, source, edge. */
cudaError_t launch_sort(struct workspace work, struct contributions expanded, uint32_t count,
                        uint32_t neuron_count, struct contributions sorted);

/* Writes one sum for each run of equal targets, and how many runs there are. */
cudaError_t launch_reduce(struct workspace work, struct contributions sorted, uint32_t count,
                          struct contributions sums, uint32_t *sum_count);

cudaError_t launch_receive(struct workspace work, struct contributions sums, uint32_t sum_count,
                           struct neuron *neurons);

#ifdef __cplusplus
}
#endif

#endif

/*
 * The tuned mode's kernels, as C functions. Each queues work on a stream and returns without
 * waiting. No argument depends on a result or on the time, so a graph can replay the launches.
 *
 * A spike takes DELAY_STEPS to arrive. So within a window of that many steps no neuron can affect
 * another, and all of the window's input is known from the spikes of the window before.
 */
#ifndef SPIKES_KERNELS_TUNED_H
#define SPIKES_KERNELS_TUNED_H

#include "model.h"
#include "network.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WINDOW_STEPS = DELAY_STEPS, NEURONS_PER_WORD = 32 };

/*
 * A raster has a row of this many words for each step. Neuron n fired if bit n % 32 of word n / 32
 * is set. Unlike a list, it has the same size however many fire, and needs no sort.
 */
MODEL_FUNCTION uint32_t row_words(uint32_t neuron_count)
{
    return (neuron_count + NEURONS_PER_WORD - 1) / NEURONS_PER_WORD;
}

/* What lasts from one window to the next. Every pointer is to device memory. */
struct simulation {
    uint32_t seed;
    struct network network;
    struct neuron *neurons;
    int32_t *input_synapses; /* for each step of a window, a sum for each neuron */
    uint32_t *clock_steps;   /* the number of the step that the running graph began with */
};

/*
 * Adds the spikes of the last window's raster to this window's input, and the number of edges that
 * they cross to each step's `contributions`.
 */
cudaError_t launch_scatter(cudaStream_t stream, struct simulation simulation,
                           const uint32_t *last_raster, uint32_t *contributions);

/* Runs the window that begins `offset_steps` after the clock, and leaves its input zeroed. */
cudaError_t launch_window(cudaStream_t stream, struct simulation simulation, uint32_t offset_steps,
                          uint32_t *raster);

cudaError_t launch_tick(cudaStream_t stream, struct simulation simulation, uint32_t steps);

#ifdef __cplusplus
}
#endif

#endif

/* The tuned mode's kernels and their launchers. */
#include "kernels_tuned.h"

#include "grid.cuh"

constexpr uint32_t WARP_THREADS = 32;
constexpr uint32_t WHOLE_WARP = 0xffffffff;

static_assert(NEURONS_PER_WORD == WARP_THREADS, "a warp's vote is one word of a raster");
static_assert(BLOCK_THREADS % WARP_THREADS == 0, "every thread of a warp must vote");

/* Kernels */

/*
 * One warp for each word of the raster, and one row of blocks for each step. Sums of integers don't
 * depend on their order, so atomic additions give what a sort and a reduction would.
 */
__global__ void scatter_spikes(simulation sim, const uint32_t *last_raster, uint32_t *contributions)
{
    const uint32_t words = row_words(sim.network.neuron_count);
    const uint32_t word = thread_index() / WARP_THREADS;
    const uint32_t lane = thread_index() % WARP_THREADS;
    const size_t row = blockIdx.y;
    if (word >= words)
        return;

    int32_t *input_synapses = sim.input_synapses + row * sim.network.neuron_count;
    for (uint32_t bits = last_raster[row * words + word]; bits; bits &= bits - 1) {
        const uint32_t source = word * NEURONS_PER_WORD + __ffs(bits) - 1;
        const uint32_t first = sim.network.first_edge[source];
        const uint32_t end = sim.network.first_edge[source + 1];
        for (uint32_t i = first + lane; i < end; i += WARP_THREADS) {
            const edge crossed = sim.network.edges[i];
            atomicAdd(&input_synapses[crossed.target], crossed.synapses);
        }
        if (lane == 0)
            atomicAdd(&contributions[row], end - first);
    }
}

/* One thread for each neuron. Those beyond the last one stay, because their warp needs the vote. */
__global__ void run_window(simulation sim, uint32_t offset_steps, uint32_t *raster)
{
    const uint32_t count = sim.network.neuron_count;
    const uint32_t first_step = *sim.clock_steps + offset_steps;
    const uint32_t n = thread_index();
    const bool exists = n < count;

    neuron state = exists ? sim.neurons[n] : resting_neuron();
    for (uint32_t row = 0; row < WINDOW_STEPS; row++) {
        bool fired = false;
        if (exists) {
            fired = neuron_update(&state);
            if (n < forced_population(count) && neuron_force(&state, sim.seed, first_step + row, n))
                fired = true;
            int32_t *input_synapses = &sim.input_synapses[(size_t)row * count + n];
            neuron_receive(&state, *input_synapses);
            *input_synapses = 0;
        }
        const uint32_t bits = __ballot_sync(WHOLE_WARP, fired);
        if (exists && n % NEURONS_PER_WORD == 0)
            raster[(size_t)row * row_words(count) + n / NEURONS_PER_WORD] = bits;
    }
    if (exists)
        sim.neurons[n] = state;
}

__global__ void tick_clock(uint32_t *clock_steps, uint32_t steps)
{
    *clock_steps += steps;
}

/* Launchers */

cudaError_t launch_scatter(cudaStream_t stream, struct simulation simulation,
                           const uint32_t *last_raster, uint32_t *contributions)
{
    const uint32_t words = row_words(simulation.network.neuron_count);
    const dim3 blocks(blocks_for(words * WARP_THREADS), WINDOW_STEPS);
    scatter_spikes<<<blocks, BLOCK_THREADS, 0, stream>>>(simulation, last_raster, contributions);
    return cudaGetLastError();
}

cudaError_t launch_window(cudaStream_t stream, struct simulation simulation, uint32_t offset_steps,
                          uint32_t *raster)
{
    const uint32_t blocks = blocks_for(simulation.network.neuron_count);
    run_window<<<blocks, BLOCK_THREADS, 0, stream>>>(simulation, offset_steps, raster);
    return cudaGetLastError();
}

cudaError_t launch_tick(cudaStream_t stream, struct simulation simulation, uint32_t steps)
{
    tick_clock<<<1, 1, 0, stream>>>(simulation.clock_steps, steps);
    return cudaGetLastError();
}

/* How kernels are laid out in blocks and threads. */
#ifndef SPIKES_GRID_CUH
#define SPIKES_GRID_CUH

#include <stdint.h>

constexpr uint32_t BLOCK_THREADS = 256;

static inline uint32_t blocks_for(uint32_t threads)
{
    return (threads + BLOCK_THREADS - 1) / BLOCK_THREADS;
}

static inline __device__ uint32_t thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

#endif

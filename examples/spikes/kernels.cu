/* The CUDA kernels and their launchers. Selection, scan, sort and reduction are CUB's. */
#include "kernels.h"

#include "grid.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include <algorithm>

/* Kernels */

__global__ void rest_neurons(neuron *neurons, uint32_t count)
{
    const uint32_t n = thread_index();
    if (n < count)
        neurons[n] = resting_neuron();
}

__global__ void update_neurons(neuron *neurons, uint32_t count, uint8_t *fired)
{
    const uint32_t n = thread_index();
    if (n < count)
        fired[n] = neuron_update(&neurons[n]);
}

__global__ void force_spikes(neuron *neurons, uint32_t forced_count, uint32_t seed, uint32_t step,
                             uint8_t *fired)
{
    const uint32_t n = thread_index();
    if (n < forced_count && neuron_force(&neurons[n], seed, step, n))
        fired[n] = true;
}

/* Ends with an extra zero, which an exclusive scan turns into the total. */
__global__ void count_edges(const uint32_t *first_edge, const uint32_t *queue, uint32_t spike_count,
                            uint32_t *counts)
{
    const uint32_t spike = thread_index();
    if (spike < spike_count)
        counts[spike] = first_edge[queue[spike] + 1] - first_edge[queue[spike]];
    else if (spike == spike_count)
        counts[spike] = 0;
}

/* One block for each spike. */
__global__ void expand_spikes(const uint32_t *first_edge, const edge *edges, const uint32_t *queue,
                              const uint32_t *offsets, contributions expanded)
{
    const uint32_t source = queue[blockIdx.x];
    const uint32_t first = first_edge[source];
    const uint32_t count = first_edge[source + 1] - first;
    const uint32_t offset = offsets[blockIdx.x];
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        expanded.targets[offset + i] = edges[first + i].target;
        expanded.synapses[offset + i] = edges[first + i].synapses;
    }
}

/* A target has only one sum, so no two threads touch the same neuron. */
__global__ void receive_sums(contributions sums, uint32_t sum_count, neuron *neurons)
{
    const uint32_t i = thread_index();
    if (i < sum_count)
        neuron_receive(&neurons[sums.targets[i]], sums.synapses[i]);
}

/* CUB's algorithms. Given no scratch memory, each only sets `scratch_bytes` to what it needs. */

struct add_synapses {
    __host__ __device__ int32_t operator()(int32_t left, int32_t right) const
    {
        return left + right;
    }
};

static cudaError_t select_flagged(workspace &work, const uint8_t *flags, int count,
                                  uint32_t *selected, uint32_t *selected_count)
{
    return cub::DeviceSelect::Flagged(work.scratch, work.scratch_bytes,
                                      thrust::counting_iterator<uint32_t>(0), flags, selected,
                                      selected_count, count, work.stream);
}

static cudaError_t scan_in_place(workspace &work, uint32_t *values, int count)
{
    return cub::DeviceScan::ExclusiveSum(work.scratch, work.scratch_bytes, values, values, count,
                                         work.stream);
}

static cudaError_t sort_by_target(workspace &work, contributions input, int count,
                                  uint32_t neuron_count, contributions output)
{
    /* A radix sort's passes depend on the key's width, so leave out the bits that are all zero. */
    int target_bits = 1;
    while ((neuron_count - 1) >> target_bits)
        target_bits++;
    return cub::DeviceRadixSort::SortPairs(work.scratch, work.scratch_bytes, input.targets,
                                           output.targets, input.synapses, output.synapses, count,
                                           0, target_bits, work.stream);
}

static cudaError_t sum_by_target(workspace &work, contributions input, int count,
                                 contributions sums, uint32_t *sum_count)
{
    return cub::DeviceReduce::ReduceByKey(work.scratch, work.scratch_bytes, input.targets,
                                          sums.targets, input.synapses, sums.synapses, sum_count,
                                          add_synapses(), count, work.stream);
}

cudaError_t measure_scratch(uint32_t neuron_count, uint32_t edge_count, size_t *bytes)
{
    workspace select = {}, scan = {}, sort = {}, sum = {};
    cudaError_t status = select_flagged(select, nullptr, neuron_count, nullptr, nullptr);
    if (status == cudaSuccess)
        status = scan_in_place(scan, nullptr, neuron_count + 1);
    if (status == cudaSuccess)
        status = sort_by_target(sort, {}, edge_count, neuron_count, {});
    if (status == cudaSuccess)
        status = sum_by_target(sum, {}, edge_count, {}, nullptr);
    *bytes =
        std::max({select.scratch_bytes, scan.scratch_bytes, sort.scratch_bytes, sum.scratch_bytes});
    return status;
}

/* Launchers */

cudaError_t launch_rest(workspace work, neuron *neurons, uint32_t count)
{
    rest_neurons<<<blocks_for(count), BLOCK_THREADS, 0, work.stream>>>(neurons, count);
    return cudaGetLastError();
}

cudaError_t launch_update(workspace work, neuron *neurons, uint32_t count, uint8_t *fired)
{
    update_neurons<<<blocks_for(count), BLOCK_THREADS, 0, work.stream>>>(neurons, count, fired);
    return cudaGetLastError();
}

cudaError_t launch_force(workspace work, neuron *neurons, uint32_t forced_count, uint32_t seed,
                         uint32_t step, uint8_t *fired)
{
    force_spikes<<<blocks_for(forced_count), BLOCK_THREADS, 0, work.stream>>>(neurons, forced_count,
                                                                              seed, step, fired);
    return cudaGetLastError();
}

cudaError_t launch_list(workspace work, const uint8_t *fired, uint32_t neuron_count,
                        uint32_t *queue, uint32_t *spike_count)
{
    return select_flagged(work, fired, neuron_count, queue, spike_count);
}

cudaError_t launch_offsets(workspace work, struct network network, const uint32_t *queue,
                           uint32_t spike_count, uint32_t *offsets)
{
    count_edges<<<blocks_for(spike_count + 1), BLOCK_THREADS, 0, work.stream>>>(
        network.first_edge, queue, spike_count, offsets);
    const cudaError_t status = cudaGetLastError();
    return status == cudaSuccess ? scan_in_place(work, offsets, spike_count + 1) : status;
}

cudaError_t launch_expand(workspace work, struct network network, const uint32_t *queue,
                          uint32_t spike_count, const uint32_t *offsets, contributions expanded)
{
    expand_spikes<<<spike_count, BLOCK_THREADS, 0, work.stream>>>(network.first_edge, network.edges,
                                                                  queue, offsets, expanded);
    return cudaGetLastError();
}

cudaError_t launch_sort(workspace work, contributions expanded, uint32_t count,
                        uint32_t neuron_count, contributions sorted)
{
    return sort_by_target(work, expanded, count, neuron_count, sorted);
}

cudaError_t launch_reduce(workspace work, contributions sorted, uint32_t count, contributions sums,
                          uint32_t *sum_count)
{
    return sum_by_target(work, sorted, count, sums, sum_count);
}

cudaError_t launch_receive(workspace work, contributions sums, uint32_t sum_count, neuron *neurons)
{
    receive_sums<<<blocks_for(sum_count), BLOCK_THREADS, 0, work.stream>>>(sums, sum_count,
                                                                           neurons);
    return cudaGetLastError();
}

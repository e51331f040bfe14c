/*
 * The simulation on a GPU, written the straightforward way: whenever the size of the next launch
 * depends on the last one's result, the host waits for it. An audit shows what those waits cost.
 */
#include "backend.h"
#include "cuda_support.h"
#include "kernels.h"
#include "support.h"

#include <stdlib.h>

struct queue {
    uint32_t *neurons; /* on the device */
    uint32_t count;
};

/* Every array is on the device, except `readback`. */
struct gpu {
    uint32_t seed;
    struct workspace work;
    struct network network;
    struct neuron *neurons;
    uint8_t *fired;
    struct queue ring[QUEUE_COUNT];
    uint32_t *offsets;
    struct contributions expanded, sorted, sums;
    uint32_t *result_count; /* where a list or a reduction leaves its length */
    uint32_t *readback;     /* pinned, with room for a number for each neuron */
};

/* Memory */

static struct contributions new_contributions(uint32_t count)
{
    return (struct contributions){
        .targets = device_array(count, sizeof(uint32_t)),
        .synapses = device_array(count, sizeof(int32_t)),
    };
}

static void free_contributions(struct contributions contributions)
{
    cudaFree(contributions.targets);
    cudaFree(contributions.synapses);
}

/* Waits for the device, and returns its numbers. They are valid until the next call. */
static const uint32_t *read_back(struct gpu *gpu, const uint32_t *numbers, uint32_t count)
{
    require(cudaMemcpyAsync(gpu->readback, numbers, count * sizeof *numbers, cudaMemcpyDeviceToHost,
                            gpu->work.stream),
            "read a result back");
    require(cudaStreamSynchronize(gpu->work.stream), "finish its queued work");
    return gpu->readback;
}

/* The back end */

/* Arrays are sized for a step in which every neuron fires, so the loop allocates nothing. */
static void *cuda_open(const struct network *network, uint32_t seed)
{
    const uint32_t neuron_count = network->neuron_count;
    struct gpu *gpu = allocate(1, sizeof *gpu);
    gpu->seed = seed;

    require(cudaStreamCreate(&gpu->work.stream), "create a stream");
    require(measure_scratch(neuron_count, network->edge_count, &gpu->work.scratch_bytes),
            "size the scratch memory");
    gpu->work.scratch = device_array(gpu->work.scratch_bytes, 1);

    gpu->network = upload_network(network);
    gpu->neurons = device_array(neuron_count, sizeof *gpu->neurons);
    gpu->fired = device_array(neuron_count, sizeof *gpu->fired);
    for (int i = 0; i < QUEUE_COUNT; i++)
        gpu->ring[i].neurons = device_array(neuron_count, sizeof(uint32_t));
    gpu->offsets = device_array(neuron_count + 1, sizeof *gpu->offsets);
    gpu->expanded = new_contributions(network->edge_count);
    gpu->sorted = new_contributions(network->edge_count);
    gpu->sums = new_contributions(neuron_count);
    gpu->result_count = device_array(1, sizeof *gpu->result_count);
    gpu->readback = pinned_array(neuron_count, sizeof *gpu->readback);

    require(launch_rest(gpu->work, gpu->neurons, neuron_count), "put the neurons at rest");
    require(cudaDeviceSynchronize(), "finish setting up");
    return gpu;
}

static void cuda_update(void *state)
{
    struct gpu *gpu = state;
    require(launch_update(gpu->work, gpu->neurons, gpu->network.neuron_count, gpu->fired),
            "update the neurons");
}

static void cuda_force(void *state, uint32_t step)
{
    struct gpu *gpu = state;
    const uint32_t forced_count = forced_population(gpu->network.neuron_count);
    require(launch_force(gpu->work, gpu->neurons, forced_count, gpu->seed, step, gpu->fired),
            "force spikes");
}

static struct fired cuda_list(void *state, uint32_t step)
{
    struct gpu *gpu = state;
    struct queue *queue = &gpu->ring[departing_queue(step)];
    require(launch_list(gpu->work, gpu->fired, gpu->network.neuron_count, queue->neurons,
                        gpu->result_count),
            "list the spikes");
    queue->count = *read_back(gpu, gpu->result_count, 1);
    if (queue->count == 0)
        return (struct fired){0};
    return (struct fired){read_back(gpu, queue->neurons, queue->count), queue->count};
}

static uint32_t cuda_deliver(void *state, uint32_t step)
{
    struct gpu *gpu = state;
    const struct queue *queue = &gpu->ring[arriving_queue(step)];
    if (queue->count == 0)
        return 0;

    require(launch_offsets(gpu->work, gpu->network, queue->neurons, queue->count, gpu->offsets),
            "count the contributions");
    const uint32_t count = *read_back(gpu, gpu->offsets + queue->count, 1);
    if (count == 0)
        return 0;

    require(launch_expand(gpu->work, gpu->network, queue->neurons, queue->count, gpu->offsets,
                          gpu->expanded),
            "expand the spikes");
    require(launch_sort(gpu->work, gpu->expanded, count, gpu->network.neuron_count, gpu->sorted),
            "sort the contributions");
    require(launch_reduce(gpu->work, gpu->sorted, count, gpu->sums, gpu->result_count),
            "sum the contributions");
    const uint32_t sum_count = *read_back(gpu, gpu->result_count, 1);

    require(launch_receive(gpu->work, gpu->sums, sum_count, gpu->neurons), "deliver the sums");
    return count;
}

static void cuda_finish(void *state)
{
    struct gpu *gpu = state;
    require(cudaStreamSynchronize(gpu->work.stream), "finish the last step");
}

static void cuda_close(void *state)
{
    struct gpu *gpu = state;
    cudaFreeHost(gpu->readback);
    cudaFree(gpu->result_count);
    free_contributions(gpu->sums);
    free_contributions(gpu->sorted);
    free_contributions(gpu->expanded);
    cudaFree(gpu->offsets);
    for (int i = 0; i < QUEUE_COUNT; i++)
        cudaFree(gpu->ring[i].neurons);
    cudaFree(gpu->fired);
    cudaFree(gpu->neurons);
    free_uploaded_network(gpu->network);
    cudaFree(gpu->work.scratch);
    cudaStreamDestroy(gpu->work.stream);
    free(gpu);
}

const struct backend cuda_backend = {
    .name = "cuda",
    .open = cuda_open,
    .update = cuda_update,
    .force = cuda_force,
    .list = cuda_list,
    .deliver = cuda_deliver,
    .finish = cuda_finish,
    .close = cuda_close,
};

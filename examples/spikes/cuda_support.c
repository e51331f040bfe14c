/* Starts CUDA, and allocates its memory. */
#include "cuda_support.h"

#include "backend.h"
#include "support.h"

#include <err.h>
#include <stdlib.h>

void require(cudaError_t status, const char *action)
{
    if (status != cudaSuccess)
        errx(EXIT_UNAVAILABLE, "CUDA could not %s: %s", action, cudaGetErrorString(status));
}

const char *cuda_start(void)
{
    /* By default a kernel is loaded at its first launch, which would be inside the timed loop. */
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    int device_count = 0;
    const cudaError_t status = cudaGetDeviceCount(&device_count);
    if (status == cudaErrorInsufficientDriver)
        return "the NVIDIA driver is missing or too old";
    return status == cudaSuccess ? NULL : cudaGetErrorString(status);
}

void *device_array(size_t count, size_t item_bytes)
{
    void *array;
    require(cudaMalloc(&array, count * item_bytes), "allocate device memory");
    return array;
}

void *pinned_array(size_t count, size_t item_bytes)
{
    void *array;
    require(cudaMallocHost(&array, count * item_bytes), "pin host memory");
    return array;
}

static void *device_copy(const void *items, size_t count, size_t item_bytes)
{
    void *array = device_array(count, item_bytes);
    require(cudaMemcpy(array, items, count * item_bytes, cudaMemcpyHostToDevice),
            "upload the network");
    return array;
}

struct network upload_network(const struct network *network)
{
    return (struct network){
        .neuron_count = network->neuron_count,
        .edge_count = network->edge_count,
        .first_edge = device_copy(network->first_edge, network->neuron_count + 1, sizeof(uint32_t)),
        .edges = device_copy(network->edges, network->edge_count, sizeof(struct edge)),
    };
}

void free_uploaded_network(struct network network)
{
    cudaFree(network.edges);
    cudaFree(network.first_edge);
}

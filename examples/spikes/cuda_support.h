/* What the CUDA back ends share on the host. Each function ends the program when it fails. */
#ifndef SPIKES_CUDA_SUPPORT_H
#define SPIKES_CUDA_SUPPORT_H

#include "network.h"

#include <cuda_runtime_api.h>

/* `action` completes the message "CUDA could not ...". */
void require(cudaError_t status, const char *action);

/* Neither is zeroed. */
void *device_array(size_t count, size_t item_bytes);
void *pinned_array(size_t count, size_t item_bytes);

/* Returns the same network with its arrays in device memory. */
struct network upload_network(const struct network *network);

void free_uploaded_network(struct network network);

#endif

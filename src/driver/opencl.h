/* The part of the OpenCL loader that Assay calls. */
#ifndef ASSAY_DRIVER_OPENCL_H
#define ASSAY_DRIVER_OPENCL_H

#include <CL/cl.h>
#include <stdbool.h>

#include "base/error.h"

struct opencl {
    __typeof__(clGetPlatformIDs) *platforms;
    __typeof__(clGetDeviceIDs) *devices;
    __typeof__(clGetDeviceInfo) *device_info;
    const char *path;
};

enum status opencl_open(struct opencl *opencl, struct error *error);

/* Every platform's devices, up to `limit`. */
size_t opencl_list_devices(const struct opencl *opencl, cl_device_id *devices, size_t limit);

/* The CUDA toolkit's loader, for one, ignores OPENCL_LAYERS. */
bool opencl_takes_layers(const struct opencl *opencl);

#endif

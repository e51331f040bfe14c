/* The OpenCL device. Each function ends the program when it fails. */
#ifndef BLUR_DEVICE_H
#define BLUR_DEVICE_H

#include "image.h"

/* OpenCL 1.2 is all that this needs, and all that some devices offer. */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

struct device {
    char name[256];
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem input;
    cl_mem output;
};

struct device open_device(const struct image *image);

void close_device(const struct device *device);

void upload(const struct device *device, const struct image *image);

void blur(const struct device *device, int size);

void download(const struct device *device, const struct image *image);

#endif

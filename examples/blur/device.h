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
    size_t grid[2];
    cl_mem current; /* the image as the work queued so far leaves it */
    cl_mem spare;
};

/* `tuned` chooses the kernel. */
struct device open_device(const struct image *image, bool tuned);

void close_device(const struct device *device);

/* Returns when the copy is done, as `download` does. */
void upload(const struct device *device, const struct image *image);

/* Queues one blur of the image on the device, and returns without waiting. */
void queue_blur(struct device *device);

void finish_blurs(const struct device *device);

void download(const struct device *device, const struct image *image);

#endif

/* Finds an OpenCL device, builds the kernel, and queues copies and launches. */
#include "device.h"

#include "status.h"

#include <err.h>

enum { MAX_PLATFORMS = 16, GROUP_ITEMS = 16 };

/* The width of the vectors in the kernel `blur_strips`. */
enum { STRIP_PIXELS = 16 };

static const unsigned char kernel_source[] = {
#include "blur.cl.inc"
};

static void require(cl_int status, const char *action)
{
    if (status != CL_SUCCESS)
        errx(EXIT_UNAVAILABLE, "OpenCL could not %s (error %d)", action, status);
}

static cl_device_id choose_device(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        count = 0;

    const cl_device_type preferences[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
    for (size_t rank = 0; rank < sizeof preferences / sizeof *preferences; rank++) {
        for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
            cl_device_id id;
            if (clGetDeviceIDs(platforms[i], preferences[rank], 1, &id, NULL) == CL_SUCCESS)
                return id;
        }
    }
    errx(EXIT_UNAVAILABLE, "no OpenCL device was found; install your GPU's OpenCL driver, or PoCL "
                           "(pocl-opencl-icd) to run on the CPU");
}

static cl_kernel build_kernel(cl_context context, cl_device_id id, const char *name)
{
    const char *source = (const char *)kernel_source;
    const size_t length = sizeof kernel_source;
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, &length, &status);
    require(status, "load the kernel's source");
    /* No warnings: PoCL prints a count of them when a vector is wider than the CPU's. */
    if (clBuildProgram(program, 1, &id, "-w", NULL, NULL) != CL_SUCCESS) {
        char log[16384] = "";
        clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        errx(EXIT_UNAVAILABLE, "OpenCL could not build the kernel:\n%s", log);
    }
    cl_kernel kernel = clCreateKernel(program, name, &status);
    require(status, "create the kernel");
    clReleaseProgram(program);
    return kernel;
}

/* Rounded up, because an awkward size would leave the driver only tiny work-groups to pick. */
static size_t items_for(size_t pixels, size_t item_pixels)
{
    const size_t group_pixels = GROUP_ITEMS * item_pixels;
    return (pixels + group_pixels - 1) / group_pixels * GROUP_ITEMS;
}

struct device open_device(const struct image *image, bool tuned)
{
    struct device device = {
        .grid = {items_for(image->size, tuned ? STRIP_PIXELS : 1), items_for(image->size, 1)},
    };
    cl_device_id id = choose_device();
    require(clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name, device.name, NULL),
            "name the device");

    cl_int status;
    device.context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
    require(status, "create a context");
    device.queue = clCreateCommandQueue(device.context, id, 0, &status);
    require(status, "create a queue");
    device.current = clCreateBuffer(device.context, CL_MEM_READ_WRITE, image->bytes, NULL, &status);
    require(status, "allocate the image");
    device.spare = clCreateBuffer(device.context, CL_MEM_READ_WRITE, image->bytes, NULL, &status);
    require(status, "allocate a second image");

    device.kernel = build_kernel(device.context, id, tuned ? "blur_strips" : "blur");
    require(clSetKernelArg(device.kernel, 2, sizeof(cl_int), &image->size), "pass the size");
    return device;
}

void close_device(const struct device *device)
{
    clReleaseKernel(device->kernel);
    clReleaseMemObject(device->spare);
    clReleaseMemObject(device->current);
    clReleaseCommandQueue(device->queue);
    clReleaseContext(device->context);
}

void upload(const struct device *device, const struct image *image)
{
    require(clEnqueueWriteBuffer(device->queue, device->current, CL_TRUE, 0, image->bytes,
                                 image->pixels, 0, NULL, NULL),
            "upload the image");
}

void queue_blur(struct device *device)
{
    cl_mem input = device->current;
    cl_mem output = device->spare;
    require(clSetKernelArg(device->kernel, 0, sizeof(cl_mem), &input), "pass the input");
    require(clSetKernelArg(device->kernel, 1, sizeof(cl_mem), &output), "pass the output");
    require(clEnqueueNDRangeKernel(device->queue, device->kernel, 2, NULL, device->grid, NULL, 0,
                                   NULL, NULL),
            "launch the kernel");
    device->current = output;
    device->spare = input;
}

void finish_blurs(const struct device *device)
{
    require(clFinish(device->queue), "finish the kernel");
}

void download(const struct device *device, const struct image *image)
{
    require(clEnqueueReadBuffer(device->queue, device->current, CL_TRUE, 0, image->bytes,
                                image->pixels, 0, NULL, NULL),
            "download the image");
}

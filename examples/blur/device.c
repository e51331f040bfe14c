/* Finds an OpenCL device, builds the kernel, and queues copies and launches. */
#include "device.h"

#include "status.h"

#include <err.h>

enum { MAX_PLATFORMS = 16, GROUP_PIXELS = 16 };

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

static cl_kernel build_kernel(cl_context context, cl_device_id id)
{
    const char *source = (const char *)kernel_source;
    const size_t length = sizeof kernel_source;
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, &length, &status);
    require(status, "load the kernel's source");
    if (clBuildProgram(program, 1, &id, NULL, NULL, NULL) != CL_SUCCESS) {
        char log[16384] = "";
        clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        errx(EXIT_UNAVAILABLE, "OpenCL could not build the kernel:\n%s", log);
    }
    cl_kernel kernel = clCreateKernel(program, "blur", &status);
    require(status, "create the kernel");
    clReleaseProgram(program);
    return kernel;
}

struct device open_device(const struct image *image)
{
    struct device device = {0};
    cl_device_id id = choose_device();
    require(clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name, device.name, NULL),
            "name the device");

    cl_int status;
    device.context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
    require(status, "create a context");
    device.queue = clCreateCommandQueue(device.context, id, 0, &status);
    require(status, "create a queue");
    device.input = clCreateBuffer(device.context, CL_MEM_READ_ONLY, image->bytes, NULL, &status);
    require(status, "allocate the input");
    device.output = clCreateBuffer(device.context, CL_MEM_WRITE_ONLY, image->bytes, NULL, &status);
    require(status, "allocate the output");

    device.kernel = build_kernel(device.context, id);
    require(clSetKernelArg(device.kernel, 0, sizeof(cl_mem), &device.input), "pass the input");
    require(clSetKernelArg(device.kernel, 1, sizeof(cl_mem), &device.output), "pass the output");
    require(clSetKernelArg(device.kernel, 2, sizeof(cl_int), &image->size), "pass the size");
    return device;
}

void close_device(const struct device *device)
{
    clReleaseKernel(device->kernel);
    clReleaseMemObject(device->output);
    clReleaseMemObject(device->input);
    clReleaseCommandQueue(device->queue);
    clReleaseContext(device->context);
}

void upload(const struct device *device, const struct image *image)
{
    require(clEnqueueWriteBuffer(device->queue, device->input, CL_TRUE, 0, image->bytes,
                                 image->pixels, 0, NULL, NULL),
            "upload the image");
}

void blur(const struct device *device, int size)
{
    /* Rounded up, because an awkward size would leave the driver only tiny work-groups to pick. */
    const size_t side = ((size_t)size + GROUP_PIXELS - 1) / GROUP_PIXELS * GROUP_PIXELS;
    const size_t grid[] = {side, side};
    require(
        clEnqueueNDRangeKernel(device->queue, device->kernel, 2, NULL, grid, NULL, 0, NULL, NULL),
        "launch the kernel");
    /* Without this wait, the download would be charged for the kernel's time. */
    require(clFinish(device->queue), "finish the kernel");
}

void download(const struct device *device, const struct image *image)
{
    require(clEnqueueReadBuffer(device->queue, device->output, CL_TRUE, 0, image->bytes,
                                image->pixels, 0, NULL, NULL),
            "download the image");
}

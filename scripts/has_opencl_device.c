/* Exits with 0 if OpenCL has a device. A vendor file proves nothing: its hardware may be absent. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

enum { MAX_PLATFORMS = 16 };

int main(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 1;
    for (cl_uint index = 0; index < platform_count && index < MAX_PLATFORMS; index++) {
        cl_device_id device;
        if (clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS)
            return 0;
    }
    return 1;
}

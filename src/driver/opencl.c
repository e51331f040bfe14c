#include "driver/opencl.h"

#include <string.h>

#include "base/file.h"
#include "base/macros.h"
#include "driver/library.h"

static const struct symbol symbols[] = {
    {"clGetPlatformIDs", offsetof(struct opencl, platforms), true},
    {"clGetDeviceIDs", offsetof(struct opencl, devices), true},
    {"clGetDeviceInfo", offsetof(struct opencl, device_info), true},
};

enum status opencl_open(struct opencl *opencl, struct error *error)
{
    void *library;
    *opencl = (struct opencl){0};
    if (library_open("libOpenCL.so.1", "install an OpenCL loader (ocl-icd)", &library, error))
        return error_status(error);
    opencl->path = library_path(library);
    return library_bind(library, opencl->path, symbols, LENGTH(symbols), opencl, error);
}

size_t opencl_list_devices(const struct opencl *opencl, cl_device_id *devices, size_t limit)
{
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    size_t count = 0;
    if (opencl->platforms(LENGTH(platforms), platforms, &platform_count) != CL_SUCCESS)
        return 0;
    for (size_t i = 0; i < MIN(platform_count, LENGTH(platforms)) && count < limit; i++) {
        cl_uint found;
        if (opencl->devices(platforms[i], CL_DEVICE_TYPE_ALL, (cl_uint)(limit - count),
                            devices + count, &found) == CL_SUCCESS)
            count += MIN(found, limit - count);
    }
    return count;
}

/* There is no call that asks, but a loader that reads the variable holds its name. */
bool opencl_takes_layers(const struct opencl *opencl)
{
    static const char variable[] = "OPENCL_LAYERS";
    struct text loader = {0};
    const bool takes = file_slurp(&loader, "%s", opencl->path) &&
                       memmem(text_string(&loader), loader.length, variable, sizeof variable);
    text_free(&loader);
    return takes;
}

/*
 * A stand-in for libcuda.so.1, for one thread. It honours CUDA_VISIBLE_DEVICES and
 * CUDA_INJECTION64_PATH. A function's handle is its symbol, and it runs nothing.
 *
 *   STANDIN_CUDA_VERSION  what cuDriverGetVersion gives
 *   STANDIN_OTHER_UUIDS   the UUIDs aren't NVML's, as those of MIG instances aren't
 */
#include <dlfcn.h>
#include <unistd.h>

#include "machine.h"
#include "tracing.h"

void (*standin_tracer)(CUpti_CallbackId id, const CUpti_CallbackData *call);

static unsigned visible[GPU_COUNT];
static int visible_count;
static CUdevice current;

static CUresult trace(CUpti_CallbackId id, const void *parameters, CUresult result)
{
    static uint32_t serial;
    CUpti_CallbackData call = {
        .callbackSite = CUPTI_API_ENTER,
        .functionParams = parameters,
        .functionReturnValue = &result,
        .context = (CUcontext)&visible[current],
        .correlationId = ++serial,
    };
    if (standin_tracer) {
        standin_tracer(id, &call);
        call.callbackSite = CUPTI_API_EXIT;
        standin_tracer(id, &call);
    }
    return result;
}

static void inject(void)
{
    const char *path = setting("CUDA_INJECTION64_PATH");
    void *library = *path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialise)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialise)
        initialise();
}

CUresult cuInit(unsigned Flags)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    visible_count = 0;
    for (list = list ? list : "0,1,2"; *list && visible_count < GPU_COUNT; list++) {
        if (*list >= '0' && *list < '0' + GPU_COUNT)
            visible[visible_count++] = (unsigned)(*list - '0');
    }
    inject();
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = (int)number_setting("STANDIN_CUDA_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, GPU_NAME_FORMAT, visible[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        uuid->bytes[i] = (char)(i + number_setting("STANDIN_OTHER_UUIDS", 0));
    uuid->bytes[sizeof uuid->bytes - 1] = (char)(FIRST_UUID_BYTE + visible[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    *pi = attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? FIRST_PCI_BUS + (int)visible[dev] : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = current;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    if (dev >= visible_count)
        return CUDA_ERROR_INVALID_DEVICE;
    FILE *users = open_users(visible[dev], "ae");
    if (users) {
        fprintf(users, "%d\n", getpid());
        fclose(users);
    }
    current = dev;
    *pctx = (CUcontext)&visible[dev];
    return trace(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain,
                 &(cuDevicePrimaryCtxRetain_params){pctx, dev}, CUDA_SUCCESS);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    const cuLaunchKernel_params parameters = {.f = f, .gridDimX = gridDimX, .hStream = hStream};
    return trace(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &parameters,
                 gridDimX ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return trace(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize,
                 &(cuStreamSynchronize_params){hStream}, CUDA_SUCCESS);
}

/* A call that the agent must find, and whose arguments make no difference here. */
#define ALWAYS(result, symbol)                       \
    CUresult always_##symbol(void) __asm__(#symbol); \
    CUresult always_##symbol(void)                   \
    {                                                \
        return result;                               \
    }

ALWAYS(CUDA_SUCCESS, cuCtxPushCurrent_v2)
ALWAYS(CUDA_SUCCESS, cuCtxPopCurrent_v2)
ALWAYS(CUDA_ERROR_NOT_READY, cuStreamQuery)
ALWAYS(CUDA_SUCCESS, cuStreamIsCapturing)
ALWAYS(CUDA_SUCCESS, cuThreadExchangeStreamCaptureMode)
ALWAYS(CUDA_SUCCESS, cuEventCreate)
ALWAYS(CUDA_SUCCESS, cuEventRecord)
ALWAYS(CUDA_SUCCESS, cuEventSynchronize)
ALWAYS(CUDA_SUCCESS, cuEventDestroy_v2)
ALWAYS(CUDA_ERROR_NOT_SUPPORTED, cuPointerGetAttributes)
ALWAYS(CUDA_ERROR_NOT_SUPPORTED, cuGraphGetNodes)
ALWAYS(CUDA_ERROR_NOT_SUPPORTED, cuGraphNodeGetType)
ALWAYS(CUDA_ERROR_NOT_SUPPORTED, cuGraphMemcpyNodeGetParams)
ALWAYS(CUDA_ERROR_NOT_SUPPORTED, cuGraphChildGraphNodeGetGraph)

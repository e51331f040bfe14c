/* The forwarder's memory. Structs and flags are translated by name, never by value. */
#include <stdbool.h>
#include <sys/param.h>

#include "forwarder.h"

#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

enum { UNIT_BYTES = 32 << 20, MOST_RESERVATIONS = 256 };

static struct reservation {
    CUdeviceptr begin, end;
} reservations[MOST_RESERVATIONS];
static size_t reservation_count;

static const CUmemAllocationProp device_pages = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};

hipError_t hipMalloc(void **ptr, size_t size)
{
    CUdeviceptr address = 0;
    const hipError_t error = FORWARD(size ? cuMemAlloc(&address, size) : CUDA_SUCCESS);
    *ptr = (void *)address;
    return error;
}

hipError_t hipFree(void *ptr)
{
    const hipError_t error = FORWARD(cuCtxSynchronize());
    return error || !ptr ? error : FORWARD(cuMemFree(ADDRESS(ptr)));
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags)
{
    if (flags & ~(hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined |
                  hipHostMallocCoherent | hipHostMallocNonCoherent))
        return refuse(hipErrorInvalidValue);
    const unsigned combined =
        flags & hipHostMallocWriteCombined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0;
    return FORWARD(cuMemHostAlloc(ptr, size, CU_MEMHOSTALLOC_DEVICEMAP | combined));
}

hipError_t hipHostFree(void *ptr)
{
    return FORWARD(cuMemFreeHost(ptr));
}

hipError_t hipHostGetDevicePointer(void **devPtr, void *hstPtr, unsigned flags)
{
    CUdeviceptr address = 0;
    const hipError_t error = FORWARD(cuMemHostGetDevicePointer(&address, hstPtr, flags));
    *devPtr = (void *)address;
    return error;
}

hipError_t hipHostRegister(void *hostPtr, size_t sizeBytes, unsigned flags)
{
    if (flags & ~(hipHostRegisterPortable | hipHostRegisterMapped))
        return refuse(hipErrorInvalidValue);
    return FORWARD(cuMemHostRegister(hostPtr, sizeBytes, CU_MEMHOSTREGISTER_DEVICEMAP));
}

hipError_t hipHostUnregister(void *hostPtr)
{
    return FORWARD(cuMemHostUnregister(hostPtr));
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    return FORWARD(cuMemcpyAsync(ADDRESS(dst), ADDRESS(src), sizeBytes, (CUstream)stream));
}

hipError_t copy_and_wait(void *to, const void *from, size_t bytes)
{
    const hipError_t error = FORWARD(cuMemcpyAsync(ADDRESS(to), ADDRESS(from), bytes, NULL));
    return error ? error : FORWARD(cuStreamSynchronize(NULL));
}

hipError_t hipMemcpy(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind)
{
    return copy_and_wait(dst, src, sizeBytes);
}

hipError_t hipMemcpyDtoH(void *dst, hipDeviceptr_t src, size_t sizeBytes)
{
    return FORWARD(cuMemcpyDtoH(dst, ADDRESS(src), sizeBytes));
}

#if HIP_VERSION_MAJOR >= 7
typedef const void *host_source;
#else
typedef void *host_source;
#endif

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, host_source src, size_t sizeBytes,
                              hipStream_t stream)
{
    return FORWARD(cuMemcpyHtoDAsync(ADDRESS(dst), src, sizeBytes, (CUstream)stream));
}

hipError_t hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t sizeBytes, hipStream_t stream)
{
    return FORWARD(cuMemcpyDtoHAsync(dst, ADDRESS(src), sizeBytes, (CUstream)stream));
}

hipError_t hipMemsetD8Async(hipDeviceptr_t dest, unsigned char value, size_t count,
                            hipStream_t stream)
{
    return FORWARD(cuMemsetD8Async(ADDRESS(dest), value, count, (CUstream)stream));
}

static bool is_the_device(hipMemLocation location)
{
    return location.type == hipMemLocationTypeDevice && location.id == 0;
}

static bool are_device_pages(const hipMemAllocationProp *properties)
{
    return properties->type == hipMemAllocationTypePinned && is_the_device(properties->location) &&
           properties->requestedHandleType == hipMemHandleTypeNone;
}

hipError_t hipMemGetAllocationGranularity(size_t *granularity, const hipMemAllocationProp *prop,
                                          hipMemAllocationGranularity_flags option)
{
    if (!are_device_pages(prop))
        return refuse(hipErrorInvalidValue);
    return FORWARD(cuMemGetAllocationGranularity(granularity, &device_pages,
                                                 option == hipMemAllocationGranularityMinimum
                                                     ? CU_MEM_ALLOC_GRANULARITY_MINIMUM
                                                     : CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
}

static bool is_reserved(CUdeviceptr unit)
{
    for (size_t i = 0; i < reservation_count; i++)
        if (unit >= reservations[i].begin && unit < reservations[i].end)
            return true;
    return false;
}

/* At `*address`, or anywhere if that is 0. The reservation is kept. */
static CUresult reserve(CUdeviceptr *address, size_t bytes)
{
    CUdeviceptr granted = 0;
    const CUresult result = cuMemAddressReserve(&granted, bytes, 0, *address, 0);
    if (result)
        return result;
    if ((*address && granted != *address) || reservation_count == MOST_RESERVATIONS) {
        cuMemAddressFree(granted, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    reservations[reservation_count++] = (struct reservation){granted, granted + bytes};
    *address = granted;
    return CUDA_SUCCESS;
}

/* CUDA grants an address only in whole units, so they are taken around it. */
static CUresult reserve_around(CUdeviceptr address, size_t bytes)
{
    CUdeviceptr begin = address / UNIT_BYTES * UNIT_BYTES;
    CUdeviceptr end = roundup(address + bytes, UNIT_BYTES);
    while (begin < end && is_reserved(begin))
        begin += UNIT_BYTES;
    while (begin < end && is_reserved(end - UNIT_BYTES))
        end -= UNIT_BYTES;
    return begin == end ? CUDA_SUCCESS : reserve(&begin, end - begin);
}

/* For one thread. */
hipError_t hipMemAddressReserve(void **ptr, size_t size, size_t alignment, void *addr,
                                unsigned long long flags)
{
    if (flags)
        return refuse(hipErrorInvalidValue);
    if (getenv("FORWARDER_NO_VIRTUAL_MEMORY")) {
        *ptr = NULL;
        return hipSuccess;
    }
    CUdeviceptr address = ADDRESS(addr);
    const hipError_t error =
        FORWARD(address ? reserve_around(address, size) : reserve(&address, size));
    *ptr = error ? NULL : (void *)address;
    return error;
}

hipError_t hipMemAddressFree(void *devPtr, size_t size)
{
    return is_reserved(ADDRESS(devPtr)) ? hipSuccess : refuse(hipErrorInvalidValue);
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *handle, size_t size,
                        const hipMemAllocationProp *prop, unsigned long long flags)
{
    if (!are_device_pages(prop))
        return refuse(hipErrorInvalidValue);
    CUmemGenericAllocationHandle pages = 0;
    const hipError_t error = FORWARD(cuMemCreate(&pages, size, &device_pages, flags));
    *handle = (hipMemGenericAllocationHandle_t)pages;
    return error;
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle)
{
    return FORWARD(cuMemRelease((uintptr_t)handle));
}

hipError_t hipMemMap(void *ptr, size_t size, size_t offset, hipMemGenericAllocationHandle_t handle,
                     unsigned long long flags)
{
    return FORWARD(cuMemMap(ADDRESS(ptr), size, offset, (uintptr_t)handle, flags));
}

hipError_t hipMemUnmap(void *ptr, size_t size)
{
    return FORWARD(cuMemUnmap(ADDRESS(ptr), size));
}

hipError_t hipMemSetAccess(void *ptr, size_t size, const hipMemAccessDesc *desc, size_t count)
{
    const CUmemAccessDesc access = {device_pages.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (count != 1 || !is_the_device(desc->location) ||
        desc->flags != hipMemAccessFlagsProtReadWrite)
        return refuse(hipErrorInvalidValue);
    return FORWARD(cuMemSetAccess(ADDRESS(ptr), size, &access, 1));
}

/*
 * Device memory at given addresses. Addresses are reserved in large units, and only the pages that
 * are wanted get memory, so a write to the rest faults. Reservations are kept until the device is
 * closed: the next launch of a capture wants much the same ones, and nothing else can take them.
 * Where a mapping must fill its reservation, they go with the memory instead.
 */
#include <inttypes.h>

#include "base/macros.h"
#include "device/gpu.h"

static int by_address(const void *a, const void *b)
{
    return THREE_WAY(((const struct device_range *)a)->address,
                     ((const struct device_range *)b)->address);
}

/* The start of `range` up to the first edge of any of `list`, and whether it is inside one. */
static struct device_range first_part(const range_list *list, struct device_range range,
                                      bool *is_inside)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (range_end(list->items[middle]) <= range.address)
            low = middle + 1;
        else
            high = middle;
    }
    *is_inside = low < list->count && list->items[low].address <= range.address;
    if (low < list->count) {
        const uint64_t edge = *is_inside ? range_end(list->items[low]) : list->items[low].address;
        range.bytes = MIN(range.bytes, edge - range.address);
    }
    return range;
}

static void advance(struct device_range *range, uint64_t bytes)
{
    range->address += bytes;
    range->bytes -= bytes;
}

uint64_t gpu_unbroken_bytes(const struct gpu_backend *device, struct device_range range)
{
    bool is_mapped;
    return first_part(&device->mappings, range, &is_mapped).bytes;
}

/* Reserves what isn't ours yet. */
static enum status reserve(struct gpu_backend *device, struct device_range range,
                           struct error *error)
{
    for (struct device_range part; range.bytes; advance(&range, part.bytes)) {
        bool is_ours;
        part = first_part(&device->reservations, range, &is_ours);
        if (is_ours)
            continue;
        gpu_address granted = 0;
        const gpu_result result = device->calls.reserve(&granted, part.bytes, 0, part.address, 0);
        if (!result && granted == part.address && ARRAY_APPEND(device->reservations, part)) {
            ARRAY_SORT(device->reservations, by_address);
            continue;
        }
        if (!result)
            device->calls.unreserve(granted, part.bytes);
        return FAIL(error, STATUS_UNAVAILABLE, "try again, or make the capture again",
                    "the %" PRIu64 " MiB at 0x%" PRIx64 " are taken: %s gave 0x%llx and %s",
                    part.bytes / MIB, part.address, GPU_SYMBOL(&device->calls, reserve), granted,
                    gpu_result_name(&device->calls, result));
    }
    return STATUS_OK;
}

/* HIP 5.2 has the calls, but they succeed and do nothing. */
static enum status check_any_address_is_granted(struct gpu_backend *device, struct error *error)
{
    const uint64_t unit = device->vendor->reservation_bytes;
    gpu_address granted = 0;
    const gpu_result result = device->calls.reserve(&granted, unit, 0, 0, 0);
    if (!result && !granted)
        return FAIL(error, STATUS_UNAVAILABLE, "use a newer driver; on AMD, ROCm 6 or later",
                    "a replay needs virtual memory, and this %s has none: %s gives no address",
                    device->calls.label, GPU_SYMBOL(&device->calls, reserve));
    if (!result)
        device->calls.unreserve(granted, unit);
    return STATUS_OK;
}

static enum status reserve_all(struct gpu_backend *device, const range_list *spans,
                               struct error *error)
{
    const uint64_t unit = device->vendor->reservation_bytes;
    range_list units = {0};
    enum status status = ranges_widen(spans, unit, 0, &units, error);
    for (size_t i = 0; !status && i < units.count; i++) {
        status = reserve(device, units.items[i], error);
        device->base.address_taken = status && !check_any_address_is_granted(device, error);
    }
    /* Guards keep later allocations away. One that is taken was a neighbour of the program too. */
    for (size_t i = 0; !status && i < units.count; i++) {
        struct error ignored;
        const uint64_t before = units.items[i].address - unit;
        reserve(device, (struct device_range){before, unit}, &ignored);
        reserve(device, (struct device_range){range_end(units.items[i]), unit}, &ignored);
    }
    ARRAY_FREE(units);
    return status;
}

static enum status map(struct gpu_backend *device, struct device_range range, struct error *error)
{
    const gpu_access access = {{GPU_ON_DEVICE, device->id}, GPU_READ_WRITE};
    gpu_pages pages;
    if (GPU_CALL(device, error, pages_create, &pages, range.bytes, &device->pages, 0))
        return error_status(error);
    const enum status status =
        GPU_CALL(device, error, map, range.address, range.bytes, 0, pages, 0);
    device->calls.pages_release(pages); /* the mapping keeps them */
    if (status)
        return status;
    if (!ARRAY_APPEND(device->mappings, range)) {
        device->calls.unmap(range.address, range.bytes);
        return FAIL_NO_MEMORY(error);
    }
    ARRAY_SORT(device->mappings, by_address);
    return GPU_CALL(device, error, set_access, range.address, range.bytes, &access, 1);
}

enum status gpu_place(struct device *base, const range_list *ranges, range_list *spans,
                      struct error *error)
{
    struct gpu_backend *device = as_gpu(base);
    const uint64_t least_bytes =
        device->vendor->maps_whole ? device->vendor->reservation_bytes : DEVICE_BLOCK_BYTES;
    size_t page_bytes = 0;
    base->address_taken = false;
    spans->count = 0;
    if (GPU_CALL(device, error, page_size, &page_bytes, &device->pages, GPU_SMALLEST_PAGE) ||
        ranges_widen(ranges, MAX(page_bytes, least_bytes), 0, spans, error) ||
        reserve_all(device, spans, error))
        return error_status(error);
    ARRAY_EACH(span, *spans) {
        for (struct device_range left = *span, part; left.bytes; advance(&left, part.bytes)) {
            bool is_ours;
            part = first_part(&device->reservations, left, &is_ours);
            if (map(device, part, error))
                return error_status(error);
        }
    }
    return STATUS_OK;
}

bool gpu_allocate(struct device *base, uint64_t bytes, uint64_t *address)
{
    struct gpu_backend *device = as_gpu(base);
    struct error ignored;
    gpu_address allocated;
    /* The tools come first, because the caller may take all the memory that is left. */
    gpu_make_tools(device, &ignored);
    if (device->calls.allocate(&allocated, MAX(bytes, 1)))
        return false;
    *address = allocated;
    if (ARRAY_APPEND(device->allocations, allocated))
        return true;
    device->calls.release(allocated);
    return false;
}

void gpu_release(struct device *base, uint64_t address)
{
    struct gpu_backend *device = as_gpu(base);
    device->calls.stream_synchronize(device->stream);
    ARRAY_EACH(allocation, device->allocations) {
        if (*allocation == address) {
            device->calls.release(address);
            *allocation = device->allocations.items[--device->allocations.count];
            return;
        }
    }
}

void gpu_free_memory(struct gpu_backend *device)
{
    ARRAY_EACH(allocation, device->allocations)
        device->calls.release(*allocation);
    ARRAY_EACH(mapping, device->mappings)
        device->calls.unmap(mapping->address, mapping->bytes);
    ARRAY_FREE(device->allocations);
    ARRAY_FREE(device->mappings);
    device->sweep = (struct device_range){0};
    if (device->vendor->maps_whole)
        gpu_free_addresses(device);
}

void gpu_free_addresses(struct gpu_backend *device)
{
    ARRAY_EACH(reservation, device->reservations)
        device->calls.unreserve(reservation->address, reservation->bytes);
    ARRAY_FREE(device->reservations);
}

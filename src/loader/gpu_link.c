/* A link to a CUDA or HIP device that the caller already uses, over streams of its own. */
#include "loader/gpu_link.h"

#include <stdlib.h>

#include "driver/hip.h"

/* A thread may enter again, and gets its own mode back when it leaves for the last time. */
static _Thread_local unsigned entries;
static _Thread_local gpu_capture_mode capture_mode;

#define TRY(link, deed, call) gpu_link_check(&(link)->gpu, (link)->gpu.call, deed, error)

enum status gpu_link_check(const struct gpu *gpu, gpu_result result, const char *deed,
                           struct error *error)
{
    if (result == GPU_SUCCESS)
        return STATUS_OK;
    const char *remedy = result == GPU_OUT_OF_MEMORY ? "free some of the device's memory"
                         : result == GPU_NOT_INITIALISED && gpu->api == API_CUDA
                             ? "initialise CUDA, and allocate the destinations first"
                         : result == GPU_INVALID_VALUE
                             ? "check that each destination is on that device, and large enough"
                             : "see what `assay doctor` says";
    return FAIL(error, STATUS_UNAVAILABLE, remedy, "%s couldn't %s: %s", gpu->label, deed,
                gpu_result_name(gpu, result));
}

static struct gpu_link *as_gpu(struct link *link)
{
    return (struct gpu_link *)link;
}

static enum status enter(struct link *base, struct error *error)
{
    struct gpu_link *link = as_gpu(base);
    if (gpu_link_check(&link->gpu, link->vendor->push(link, !entries), "use the device", error))
        return error_status(error);
    if (entries++)
        return STATUS_OK;
    /* Or asking about an event would break a graph that another thread is capturing. */
    capture_mode = GPU_CAPTURE_RELAXED;
    link->gpu.exchange_capture_mode(&capture_mode);
    return STATUS_OK;
}

static void leave(struct link *base)
{
    struct gpu_link *link = as_gpu(base);
    if (!--entries)
        link->gpu.exchange_capture_mode(&capture_mode);
    link->vendor->pop(link, !entries);
}

static uint8_t *allocate(struct link *base, size_t size, enum pinning pinning)
{
    void *bytes;
    const unsigned flags = pinning == PIN_WRITE_COMBINED ? GPU_HOST_WRITE_COMBINED : 0;
    return as_gpu(base)->gpu.host_allocate(&bytes, size, flags) ? NULL : bytes;
}

static void release(struct link *base, uint8_t *bytes)
{
    as_gpu(base)->gpu.host_release(bytes);
}

static bool pin(struct link *base, uint8_t *bytes, size_t size)
{
    return as_gpu(base)->gpu.pin(bytes, size, 0) == GPU_SUCCESS;
}

static void unpin(struct link *base, uint8_t *bytes)
{
    as_gpu(base)->gpu.unpin(bytes);
}

static enum status record(struct gpu_link *link, gpu_event *event, gpu_stream stream,
                          struct error *error)
{
    if (!*event && TRY(link, "make an event", event_create(event, GPU_EVENT_UNTIMED)))
        return error_status(error);
    return TRY(link, "record an event", event_record(*event, stream));
}

static enum status begin(struct link *base, const struct tuning *tuning, void *stream,
                         struct error *error)
{
    struct gpu_link *link = as_gpu(base);
    gpu_capture_status capture;
    if (TRY(link, "use the stream", stream_is_capturing(stream, &capture)))
        return error_status(error);
    if (capture != GPU_CAPTURE_NONE)
        return FAIL(error, STATUS_BAD_INPUT, "load before the capture begins",
                    "the stream is being captured into a graph");
    base->fallback = NULL;
    link->stream_count = tuning->streams;
    link->lane = 0;
    link->least_batch = link->has_batches ? tuning->batch : 0;
    for (size_t i = 0; i < link->stream_count; i++) {
        link->follows_start[i] = false;
        if (!link->streams[i] &&
            TRY(link, "make a stream", stream_create(&link->streams[i], GPU_STREAM_NON_BLOCKING)))
            return error_status(error);
    }
    return record(link, &link->start, stream, error);
}

static bool send_batch(struct gpu_link *link, struct copy_list *copies, gpu_stream stream)
{
    const gpu_result result = link->vendor->send_batch(link, copies, stream);
    if (result) {
        link->least_batch = 0;
        link->base.fallback = "CUDA refused a batch of copies, so they were sent one by one";
    }
    return !result;
}

static enum status send(struct link *base, struct copy_list *copies, struct error *error)
{
    struct gpu_link *link = as_gpu(base);
    const size_t lane = link->lane;
    gpu_stream stream = link->streams[lane];
    if (!link->follows_start[lane] &&
        TRY(link, "wait for the stream", stream_wait(stream, link->start, 0)))
        return error_status(error);
    link->follows_start[lane] = true;
    if (link->least_batch && copies->count >= link->least_batch && send_batch(link, copies, stream))
        return STATUS_OK;
    for (size_t i = 0; i < copies->count; i++) {
        if (TRY(link, "copy to the device",
                upload(copies->to[i], (const void *)copies->from[i], copies->sizes[i], stream)))
            return error_status(error);
    }
    return STATUS_OK;
}

static enum status seal(struct link *base, size_t flight, struct error *error)
{
    struct gpu_link *link = as_gpu(base);
    gpu_stream stream = link->streams[link->lane];
    link->lane = (link->lane + 1) % link->stream_count;
    return record(link, &link->landings[flight], stream, error);
}

static enum status poll(struct link *base, size_t flight, bool *landed, struct error *error)
{
    struct gpu_link *link = as_gpu(base);
    const gpu_result result = link->gpu.event_query(link->landings[flight]);
    *landed = result == GPU_SUCCESS;
    return result == GPU_NOT_READY ? STATUS_OK
                                   : gpu_link_check(&link->gpu, result, "finish a copy", error);
}

static void drain(struct link *base)
{
    struct gpu_link *link = as_gpu(base);
    for (size_t i = 0; i < LENGTH(link->streams) && link->streams[i]; i++)
        link->gpu.stream_synchronize(link->streams[i]);
}

static const struct link_ops ops = {enter, leave, allocate, release, pin,  unpin,
                                    begin, send,  seal,     poll,    drain};

static enum status check_ordinal(const struct gpu *gpu, int ordinal, struct error *error)
{
    int count = 0;
    if (gpu->api == API_HIP
            ? hip_count_devices(gpu, &count, error)
            : gpu_link_check(gpu, gpu->device_count(&count), "count its devices", error))
        return error_status(error);
    if (ordinal >= count)
        return FAIL(error, STATUS_BAD_INPUT, "`assay doctor` lists the devices",
                    "there is no %s:%d", gpu->prefix, ordinal);
    return STATUS_OK;
}

enum status gpu_link_open(enum device_api api, int ordinal, struct link *known, struct link **link,
                          struct error *error)
{
#if ASSAY_HAVE_CUPTI
    __typeof__(hip_link_open) *const open_link = api == API_HIP ? hip_link_open : cuda_link_open;
#else
    __typeof__(hip_link_open) *const open_link = hip_link_open;
    if (api != API_HIP)
        return FAIL(error, STATUS_UNAVAILABLE, "build it where the CUDA toolkit is installed",
                    "this libassay was built without CUDA");
#endif
    struct gpu_link *earlier = known && as_gpu(known)->gpu.api == api ? as_gpu(known) : NULL;
    struct gpu_link *opened;
    struct gpu gpu;
    if (earlier)
        gpu = earlier->gpu;
    if ((!earlier && gpu_open(&gpu, api, error)) || check_ordinal(&gpu, ordinal, error) ||
        open_link(&gpu, ordinal, earlier, &opened, error))
        return error_status(error);
    opened->base.ops = &ops;
    opened->gpu = gpu;
    *link = &opened->base;
    return STATUS_OK;
}

void gpu_link_close(struct link *base)
{
    struct gpu_link *link = as_gpu(base);
    struct error ignored;
    if (link && !enter(base, &ignored)) {
        for (size_t i = 0; i < LENGTH(link->streams) && link->streams[i]; i++)
            link->gpu.stream_destroy(link->streams[i]);
        for (size_t i = 0; i < LENGTH(link->landings) && link->landings[i]; i++)
            link->gpu.event_destroy(link->landings[i]);
        if (link->start)
            link->gpu.event_destroy(link->start);
        leave(base);
    }
    free(link);
}

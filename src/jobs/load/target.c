/* The host and OpenCL as targets, and what all targets share. */
#include "jobs/load/target.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/units.h"

/* Tensors share allocations of up to this size, aligned as PyTorch aligns them. */
#define SLAB_BYTES (128 * MIB)
enum { TENSOR_ALIGNMENT_BYTES = 512 };

#define STRIPE_BYTES (2 * MIB)

struct stripes {
    uint8_t *to;
    const uint8_t *from; /* NULL for poison */
    uint64_t bytes;
};

static void write_stripe(void *argument, size_t index, UNUSED size_t worker)
{
    const struct stripes *stripes = argument;
    const size_t offset = index * STRIPE_BYTES, size = MIN(stripes->bytes - offset, STRIPE_BYTES);
    if (stripes->from)
        memcpy(stripes->to + offset, stripes->from + offset, size);
    else
        memset(stripes->to + offset, TARGET_POISON, size);
}

static void write_on_all_cores(struct stripes stripes)
{
    parallel_for(howmany(stripes.bytes, STRIPE_BYTES), write_stripe, &stripes);
}

/* The kernel would grant it, and then kill some process to find it. */
static bool host_has_room(uint64_t bytes)
{
    char figures[512];
    const char *line = file_peek(figures, sizeof figures, "/proc/meminfo")
                           ? strstr(figures, "MemAvailable:")
                           : NULL;
    return !line || bytes <= strtoull(strchr(line, ':') + 1, NULL, 10) * KIB / 10 * 9;
}

static uint8_t *host_memory(uint64_t bytes)
{
    uint8_t *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_HUGEPAGE);
    write_on_all_cores((struct stripes){memory, NULL, bytes});
    return memory;
}

static enum status make_sample(struct target *target, uint64_t bytes, struct error *error)
{
    target->sample = target->sample ? target->sample : host_memory(bytes);
    return target->sample ? STATUS_OK : FAIL_NO_MEMORY(error);
}

static bool host_allocate(UNUSED struct target *target, uint64_t bytes, uint64_t *address)
{
    *address = (uintptr_t)host_memory(bytes);
    return *address;
}

static enum status host_copy(UNUSED struct target *target, struct device_range to,
                             const void *bytes, UNUSED struct error *error)
{
    memcpy((void *)(uintptr_t)to.address, bytes, to.bytes);
    return STATUS_OK;
}

static enum status host_copy_fastest(struct target *target, struct device_range to,
                                     struct error *error)
{
    if (make_sample(target, to.bytes, error))
        return error_status(error);
    write_on_all_cores(
        (struct stripes){(uint8_t *)(uintptr_t)to.address, target->sample, to.bytes});
    return STATUS_OK;
}

static enum status host_read_back(UNUSED void *target, struct load_span block, UNUSED size_t worker,
                                  const uint8_t **bytes, UNUSED struct error *error)
{
    *bytes = (const uint8_t *)(uintptr_t)block.destination;
    return STATUS_OK;
}

static const struct target_ops host_ops = {"memory copy", host_allocate, host_copy,
                                           host_copy_fastest, host_read_back};

struct opencl_target {
    struct target base;
    struct link link;
    pthread_mutex_t lock; /* a device serves one thread at a time */
};

/* Its memory comes filled with zeros. */
static bool opencl_target_allocate(struct target *target, uint64_t bytes, uint64_t *address)
{
    struct device *device = target->device;
    struct error ignored;
    return device->ops->allocate(device, bytes, address) &&
           !device->ops->invert(device, (struct device_range){*address, bytes}, &ignored);
}

static enum status opencl_target_copy(struct target *target, struct device_range to,
                                      const void *bytes, struct error *error)
{
    return target->device->ops->upload(target->device, to, bytes, error);
}

static enum status opencl_copy_fastest(struct target *target, struct device_range to,
                                       struct error *error)
{
    return make_sample(target, to.bytes, error)
               ? error_status(error)
               : opencl_target_copy(target, to, target->sample, error);
}

static enum status opencl_read_back(void *self, struct load_span block, UNUSED size_t worker,
                                    const uint8_t **bytes, struct error *error)
{
    struct opencl_target *target = self;
    struct device *device = target->base.device;
    pthread_mutex_lock(&target->lock);
    const enum status status = device->ops->download(
        device, (struct device_range){block.destination, block.size}, (uint8_t *)*bytes, error);
    pthread_mutex_unlock(&target->lock);
    return status;
}

static enum status opencl_send(struct link *link, struct copy_list *copies, struct error *error)
{
    struct target *target = (struct target *)((char *)link - offsetof(struct opencl_target, link));
    for (size_t i = 0; i < copies->count; i++) {
        if (opencl_target_copy(target, (struct device_range){copies->to[i], copies->sizes[i]},
                               (const void *)(uintptr_t)copies->from[i], error))
            return error_status(error);
    }
    return STATUS_OK;
}

static const struct link_ops opencl_link_ops = {.send = opencl_send};
static const struct target_ops opencl_ops = {"one plain copy", opencl_target_allocate,
                                             opencl_target_copy, opencl_copy_fastest,
                                             opencl_read_back};

enum status target_open(bool upload, const char *id, struct target **target, struct error *error)
{
    static struct target host = {.ops = &host_ops};
    static struct opencl_target opencl = {{.ops = &opencl_ops, .link = &opencl.link},
                                          {.ops = &opencl_link_ops},
                                          PTHREAD_MUTEX_INITIALIZER};
    *target = &host;
    if (!upload)
        return STATUS_OK;
    if (!id || starts_with(id, "cuda:")) {
        struct device *device;
        const enum status status = device_open(id, API_CUDA, &device, error);
        if (!status)
            return cuda_target_open(device, target, error);
        if (id)
            return status;
    }
    if (id && starts_with(id, "hip:"))
        return hip_target_open(id, target, error);
    /* Without the kernel's driver, HIP's runtime isn't worth the time that it takes to load. */
    if (!id && access("/dev/kfd", R_OK | W_OK) == 0 && !hip_target_open("hip:0", target, error))
        return STATUS_OK;
    *target = &opencl.base;
    return device_open(id, API_OPENCL, &opencl.base.device, error);
}

static uint64_t room_for(const struct load_span *span)
{
    return roundup(span->size, TENSOR_ALIGNMENT_BYTES);
}

enum status target_place(struct target *target, struct selection *selection, struct error *error)
{
    struct load_span *span = selection->spans.items, *const end = span + selection->spans.count;
    bool fits = target->device || host_has_room(selection->bytes);
    while (fits && span < end) {
        uint64_t bytes = room_for(span), address = 0;
        const struct load_span *beyond = span + 1;
        while (beyond < end && bytes + room_for(beyond) <= SLAB_BYTES)
            bytes += room_for(beyond++);
        fits = target->ops->allocate(target, bytes, &address);
        for (; span < beyond; address += room_for(span++))
            span->destination = address;
    }
    if (fits)
        return STATUS_OK;
    return FAIL(error, STATUS_UNAVAILABLE, "free some, or choose fewer tensors with --tensor",
                "%s has too little memory for %s", target->device ? target->device->id : "the host",
                format_bytes((double)selection->bytes).text);
}

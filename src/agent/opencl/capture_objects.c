/* What OpenCL won't tell afterwards: which handles are live, and what arguments were set to. */
#include <string.h>

#include "agent/guest.h"
#include "agent/opencl/capture.h"
#include "base/macros.h"
#include "base/table.h"

struct object {
    TABLE_ITEM; /* by its handle */
    enum object_kind kind;
    int references; /* of a queue, by the program */
};

struct kernel {
    TABLE_ITEM;
    ARRAY(struct set_argument) arguments;
    struct parameter *parameters;
    bool reaches_shared_memory;
};

static cl_icd_dispatch below;

/* A driver may hold its own locks when it says that memory has gone, so that has a lock under which
 * the driver is never called. The queues' lock is the kernels' too. */
static struct registry {
    pthread_mutex_t lock;
    struct object *objects;
} queues = {.lock = PTHREAD_MUTEX_INITIALIZER}, passable = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct kernel *kernels;

static void forget_locks(void)
{
    pthread_mutex_init(&queues.lock, NULL);
    pthread_mutex_init(&passable.lock, NULL);
}
ON_FORK(forget_locks)

void objects_lock(void)
{
    pthread_mutex_lock(&queues.lock);
}

void objects_unlock(void)
{
    pthread_mutex_unlock(&queues.lock);
}

enum object_kind objects_kind_of(const void *handle)
{
    pthread_mutex_lock(&passable.lock);
    const struct object *object = table_find(passable.objects, (uintptr_t)handle);
    const enum object_kind kind = object ? object->kind : OBJECT_UNKNOWN;
    pthread_mutex_unlock(&passable.lock);
    return kind;
}

const struct set_argument *objects_argument(cl_kernel kernel, cl_uint index)
{
    const struct kernel *known = table_find(kernels, (uintptr_t)kernel);
    return known && index < known->arguments.count && known->arguments.items[index].is_set
               ? &known->arguments.items[index]
               : NULL;
}

const struct parameter *objects_parameters(cl_kernel kernel)
{
    const struct kernel *known = table_find(kernels, (uintptr_t)kernel);
    return known ? known->parameters : NULL;
}

void objects_keep_parameters(cl_kernel kernel, struct parameter *parameters)
{
    struct kernel *known = TABLE_GET(kernels, (uintptr_t)kernel);
    if (known && !known->parameters)
        known->parameters = parameters;
    else
        free(parameters);
}

bool objects_reaches_shared_memory(cl_kernel kernel)
{
    const struct kernel *known = table_find(kernels, (uintptr_t)kernel);
    return known && known->reaches_shared_memory;
}

void objects_each_queue(void (*visit)(void *self, cl_command_queue queue), void *self)
{
    TABLE_EACH(queue, queues.objects)
        visit(self, (cl_command_queue)queue->key);
}

static void *made(void *handle, enum object_kind kind)
{
    KEEP_ERRNO;
    struct registry *registry = kind == OBJECT_QUEUE ? &queues : &passable;
    pthread_mutex_lock(&registry->lock);
    struct object *object = handle ? TABLE_GET(registry->objects, (uintptr_t)handle) : NULL;
    if (object) {
        object->kind = kind;
        object->references = 1;
    }
    pthread_mutex_unlock(&registry->lock);
    return handle;
}

static void refer(struct registry *registry, const void *handle, int change)
{
    KEEP_ERRNO;
    pthread_mutex_lock(&registry->lock);
    struct object *object = table_find(registry->objects, (uintptr_t)handle);
    if (object && (object->references += change) == 0)
        TABLE_DELETE(registry->objects, object);
    pthread_mutex_unlock(&registry->lock);
}

static void CL_CALLBACK memory_destroyed(cl_mem memory, UNUSED void *unused)
{
    refer(&passable, memory, -1);
}

static cl_mem made_memory(cl_mem memory)
{
    if (memory && !opencl_next.clSetMemObjectDestructorCallback(memory, memory_destroyed, NULL))
        made(memory, OBJECT_MEMORY);
    return memory;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *result)
{
    return made_memory(below.clCreateBuffer(context, flags, size, host, result));
}

static cl_mem create_buffer_with(cl_context context, const cl_mem_properties *properties,
                                 cl_mem_flags flags, size_t size, void *host, cl_int *result)
{
    return made_memory(
        below.clCreateBufferWithProperties(context, properties, flags, size, host, result));
}

static cl_mem create_part(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                          const void *place, cl_int *result)
{
    return made_memory(below.clCreateSubBuffer(buffer, flags, type, place, result));
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *result)
{
    return made_memory(below.clCreateImage(context, flags, format, shape, host, result));
}

static cl_mem create_image_with(cl_context context, const cl_mem_properties *properties,
                                cl_mem_flags flags, const cl_image_format *format,
                                const cl_image_desc *shape, void *host, cl_int *result)
{
    return made_memory(
        below.clCreateImageWithProperties(context, properties, flags, format, shape, host, result));
}

static cl_mem create_plane(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           size_t width, size_t height, size_t pitch, void *host, cl_int *result)
{
    return made_memory(
        below.clCreateImage2D(context, flags, format, width, height, pitch, host, result));
}

static cl_mem create_volume(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                            size_t width, size_t height, size_t depth, size_t row, size_t slice,
                            void *host, cl_int *result)
{
    return made_memory(below.clCreateImage3D(context, flags, format, width, height, depth, row,
                                             slice, host, result));
}

static cl_mem create_pipe(cl_context context, cl_mem_flags flags, cl_uint packet_bytes,
                          cl_uint packets, const cl_pipe_properties *properties, cl_int *result)
{
    return made_memory(
        below.clCreatePipe(context, flags, packet_bytes, packets, properties, result));
}

static cl_sampler create_sampler(cl_context context, cl_bool normalised, cl_addressing_mode edges,
                                 cl_filter_mode filter, cl_int *result)
{
    return made(below.clCreateSampler(context, normalised, edges, filter, result), OBJECT_SAMPLER);
}

static cl_sampler create_sampler_with(cl_context context, const cl_sampler_properties *properties,
                                      cl_int *result)
{
    return made(below.clCreateSamplerWithProperties(context, properties, result), OBJECT_SAMPLER);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties flags, cl_int *result)
{
    return made(below.clCreateCommandQueue(context, device, flags, result), OBJECT_QUEUE);
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
                                          const cl_queue_properties *properties, cl_int *result)
{
    return made(below.clCreateCommandQueueWithProperties(context, device, properties, result),
                OBJECT_QUEUE);
}

static cl_int retain_queue(cl_command_queue queue)
{
    refer(&queues, queue, 1);
    return below.clRetainCommandQueue(queue);
}

static cl_int release_queue(cl_command_queue queue)
{
    refer(&queues, queue, -1);
    return below.clReleaseCommandQueue(queue);
}

/* Under the lock. If memory runs out the argument is unset, and a capture says so. */
static void keep_argument(cl_kernel kernel, cl_uint index, struct set_argument given)
{
    struct kernel *known = TABLE_GET(kernels, (uintptr_t)kernel);
    if (!known || !ARRAY_GROW(known->arguments, (size_t)index + 1))
        return;
    struct set_argument *kept = &known->arguments.items[index];
    free(kept->value);
    *kept = given;
    kept->value = given.value ? malloc(given.bytes) : NULL;
    if (kept->value)
        memcpy(kept->value, given.value, given.bytes);
    kept->is_set &= kept->value || !given.value;
}

static cl_int note_argument(cl_int result, cl_kernel kernel, cl_uint index,
                            struct set_argument given)
{
    KEEP_ERRNO;
    objects_lock();
    if (result == CL_SUCCESS)
        keep_argument(kernel, index, given);
    objects_unlock();
    return result;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    return note_argument(
        below.clSetKernelArg(kernel, index, size, value), kernel, index,
        (struct set_argument){.is_set = true, .bytes = size, .value = (void *)value});
}

static cl_int set_shared_argument(cl_kernel kernel, cl_uint index, const void *pointer)
{
    return note_argument(below.clSetKernelArgSVMPointer(kernel, index, pointer), kernel, index,
                         (struct set_argument){.is_set = true, .is_shared_memory = true});
}

static cl_int set_execution_info(cl_kernel kernel, cl_kernel_exec_info what, size_t size,
                                 const void *value)
{
    const cl_int result = below.clSetKernelExecInfo(kernel, what, size, value);
    KEEP_ERRNO;
    objects_lock();
    struct kernel *known = result ? NULL : TABLE_GET(kernels, (uintptr_t)kernel);
    if (known && what == CL_KERNEL_EXEC_INFO_SVM_PTRS)
        known->reaches_shared_memory = size != 0;
    objects_unlock();
    return result;
}

/* A handle may be used again, so this comes when a kernel is made as well as when it goes. */
static cl_kernel forget_kernel(cl_kernel kernel)
{
    KEEP_ERRNO;
    objects_lock();
    struct kernel *known = table_find(kernels, (uintptr_t)kernel);
    if (known) {
        ARRAY_EACH(argument, known->arguments)
            free(argument->value);
        ARRAY_FREE(known->arguments);
        free(known->parameters);
        TABLE_DELETE(kernels, known);
    }
    objects_unlock();
    return kernel;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *result)
{
    return forget_kernel(below.clCreateKernel(program, name, result));
}

static cl_kernel clone_kernel(cl_kernel source, cl_int *result)
{
    cl_kernel clone = forget_kernel(below.clCloneKernel(source, result));
    KEEP_ERRNO;
    objects_lock();
    const struct kernel *original = table_find(kernels, (uintptr_t)source);
    struct kernel *copy = clone && original ? TABLE_GET(kernels, (uintptr_t)clone) : NULL;
    for (cl_uint i = 0; copy && i < original->arguments.count; i++)
        keep_argument(clone, i, original->arguments.items[i]);
    if (copy)
        copy->reaches_shared_memory = original->reaches_shared_memory;
    objects_unlock();
    return clone;
}

static cl_int release_kernel(cl_kernel kernel)
{
    cl_uint references = 0;
    if (kernel)
        below.clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, sizeof references, &references,
                              NULL);
    if (references == 1)
        forget_kernel(kernel);
    return below.clReleaseKernel(kernel);
}

void objects_hook(cl_icd_dispatch *table)
{
    below = *table;
    table->clCreateBuffer = create_buffer;
    table->clCreateBufferWithProperties = create_buffer_with;
    table->clCreateSubBuffer = create_part;
    table->clCreateImage = create_image;
    table->clCreateImageWithProperties = create_image_with;
    table->clCreateImage2D = create_plane;
    table->clCreateImage3D = create_volume;
    table->clCreatePipe = create_pipe;
    table->clCreateSampler = create_sampler;
    table->clCreateSamplerWithProperties = create_sampler_with;
    table->clCreateCommandQueue = create_queue;
    table->clCreateCommandQueueWithProperties = create_queue_with;
    table->clRetainCommandQueue = retain_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clSetKernelArg = set_argument;
    table->clSetKernelArgSVMPointer = set_shared_argument;
    table->clSetKernelExecInfo = set_execution_info;
    table->clCreateKernel = create_kernel;
    table->clCloneKernel = clone_kernel;
    table->clReleaseKernel = release_kernel;
}

/* The code and the arguments of a held launch. */
#include <stdio.h>
#include <string.h>

#include "agent/opencl/capture.h"
#include "base/macros.h"
#include "base/text.h"

#define ONLY_BUFFERS "a capture holds only buffers, local memory and values; pass a buffer instead"

static cl_program program_of(cl_kernel kernel)
{
    cl_program program = NULL;
    opencl_next.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL);
    return program;
}

/* Into the window's data. Gives its length, or 0 if the program wasn't made from source. */
static size_t read_source(cl_program program, struct capture_window *window)
{
    size_t size = 0;
    if (opencl_next.clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof window->data, window->data,
                                     &size))
        return 0;
    return strnlen(window->data, size);
}

static enum status read_binary(struct order *order, cl_program program)
{
    enum { MOST_DEVICES = 64 };
    cl_device_id devices[MOST_DEVICES] = {0};
    size_t sizes[MOST_DEVICES] = {0}, own = 0, total = 0;
    unsigned char *places[MOST_DEVICES] = {0};
    opencl_next.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, NULL);
    opencl_next.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL);
    /* Not every driver skips a device that is given no place. */
    for (size_t i = 0; i < MOST_DEVICES; i++) {
        own = devices[i] == held_command.device ? i : own;
        places[i] = (unsigned char *)order->window->data + MIN(total, CAPTURE_DATA_BYTES - 1);
        total += sizes[i];
    }
    if (!sizes[own] || total >= CAPTURE_DATA_BYTES)
        return FAIL(order->error, STATUS_UNAVAILABLE, "build the kernel from one string of source",
                    "its program has no source, and %s",
                    sizes[own] ? "a binary of over 32 MiB" : "the driver gives no binary");
    if (opencl_check(
            order,
            opencl_next.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof places, places, NULL),
            "clGetProgramInfo"))
        return error_status(order->error);
    memmove(order->window->data, places[own], sizes[own]);
    order->window->launch.code_bytes = sizes[own];
    order->window->launch.code_is_binary = true;
    return STATUS_OK;
}

static bool includes_files(const char *source)
{
    for (const char *mark = source; (mark = strchr(mark, '#')); mark++) {
        if (starts_with(mark + 1 + strspn(mark + 1, " \t"), "include"))
            return true;
    }
    return false;
}

struct capture_shape opencl_held_shape(void)
{
    const struct held_command *held = &held_command;
    struct capture_shape shape = {0};
    for (cl_uint i = 0; i < 3; i++) {
        const bool used = i < held->dimensions;
        shape.grid[i] = used ? held->global[i] : 1;
        shape.block[i] = used && held->local ? held->local[i] : held->local != NULL;
    }
    return shape;
}

enum status opencl_describe(struct order *order)
{
    const struct held_command *held = &held_command;
    struct capture_launch *launch = &order->window->launch;
    *launch = (struct capture_launch){.is_opencl = true, .dimensions = held->dimensions};
    const struct capture_shape shape = opencl_held_shape();
    for (cl_uint i = 0; i < 3; i++) {
        launch->grid[i] = shape.grid[i];
        launch->block[i] = shape.block[i];
        launch->offset[i] = i < held->dimensions && held->offset ? held->offset[i] : 0;
    }
    opencl_next.clGetDeviceInfo(held->device, CL_DEVICE_NAME, sizeof launch->device, launch->device,
                                NULL);
    cl_program program = program_of(held->kernel);
    if (opencl_check(
            order,
            opencl_next.clGetProgramBuildInfo(program, held->device, CL_PROGRAM_BUILD_OPTIONS,
                                              sizeof launch->options, launch->options, NULL),
            "clGetProgramBuildInfo"))
        return error_status(order->error);
    size_t variable_bytes = 0;
    opencl_next.clGetProgramBuildInfo(program, held->device,
                                      CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE,
                                      sizeof variable_bytes, &variable_bytes, NULL);
    if (variable_bytes)
        snprintf(launch->omission, sizeof launch->omission,
                 "The program has global variables, which OpenCL can't read; keep what changes in "
                 "a buffer.");

    /* A capture must work where the included files aren't. */
    launch->code_bytes = read_source(program, order->window);
    return launch->code_bytes && !includes_files(order->window->data) ? STATUS_OK
                                                                      : read_binary(order, program);
}

/* A kernel that can name its arguments: the program's own, or one built to. NULL if neither. */
static cl_kernel informative_kernel(struct capture_window *window)
{
    const struct held_command *held = &held_command;
    size_t size;
    if (opencl_next.clGetKernelArgInfo(held->kernel, 0, CL_KERNEL_ARG_NAME, 0, NULL, &size) == 0) {
        opencl_next.clRetainKernel(held->kernel);
        return held->kernel;
    }
    const char *source = window->data;
    char *options = string_printf("%s -w -cl-kernel-arg-info", window->launch.options);
    cl_program twin =
        options && read_source(program_of(held->kernel), window)
            ? opencl_next.clCreateProgramWithSource(held->context, 1, &source, NULL, NULL)
            : NULL;
    cl_kernel kernel = NULL;
    if (twin && !opencl_next.clBuildProgram(twin, 1, &held->device, options, NULL, NULL))
        kernel = opencl_next.clCreateKernel(twin, held->name, NULL);
    if (twin)
        opencl_next.clReleaseProgram(twin);
    free(options);
    return kernel;
}

/* Once for each kernel, because it may take a build of the whole program. */
static void learn_parameters(struct capture_window *window, cl_uint count)
{
    objects_lock();
    const bool is_known = objects_parameters(held_command.kernel);
    objects_unlock();
    struct parameter *all = count && !is_known ? calloc(count, sizeof *all) : NULL;
    if (!all)
        return;
    cl_kernel kernel = informative_kernel(window);
    for (cl_uint i = 0; kernel && i < count; i++) {
        struct parameter *one = &all[i];
        opencl_next.clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_NAME, sizeof one->name, one->name,
                                       NULL);
        opencl_next.clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof one->type,
                                       one->type, NULL);
        opencl_next.clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER,
                                       sizeof one->space, &one->space, NULL);
    }
    if (kernel)
        opencl_next.clReleaseKernel(kernel);
    objects_lock();
    objects_keep_parameters(held_command.kernel, all);
    objects_unlock();
}

/* Under the objects' lock. Gives the argument's address space, or 0 if it isn't known. */
static cl_kernel_arg_address_qualifier name_argument(cl_uint index,
                                                     struct capture_argument *argument)
{
    const struct parameter *parameters = objects_parameters(held_command.kernel);
    *argument = (struct capture_argument){0};
    if (!parameters)
        return 0;
    memcpy(argument->name, parameters[index].name, sizeof argument->name);
    memcpy(argument->type, parameters[index].type, sizeof argument->type);
    return parameters[index].space;
}

static enum status refuse(struct order *order, cl_uint index, const char *what)
{
    const char *name = order->window->arguments[index].name;
    return FAIL(order->error, STATUS_UNAVAILABLE, ONLY_BUFFERS, "argument %u%s%s%s is %s", index,
                *name ? " (" : "", name, *name ? ")" : "", what);
}

static enum status take_buffer(struct order *order, cl_uint index, cl_mem memory)
{
    struct capture_argument *argument = &order->window->arguments[index];
    cl_mem_object_type type = 0;
    cl_mem whole = NULL;
    size_t bytes = 0, offset = 0;
    opencl_next.clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (type != CL_MEM_OBJECT_BUFFER)
        return refuse(order, index, type == CL_MEM_OBJECT_PIPE ? "a pipe" : "an image");
    opencl_next.clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    opencl_next.clGetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof offset, &offset, NULL);
    opencl_next.clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &whole,
                                   NULL);
    whole = whole ? whole : memory;
    argument->kind = PASSED_BUFFER;
    argument->bytes = bytes;
    argument->offset = offset;
    argument->region = (uintptr_t)whole;
    ARRAY_EACH(buffer, held_command.buffers) {
        if (*buffer == whole)
            return STATUS_OK;
    }
    if (!ARRAY_APPEND(held_command.buffers, whole))
        return FAIL_NO_MEMORY(order->error);
    opencl_next.clRetainMemObject(whole);
    return STATUS_OK;
}

/* Under the objects' lock. Where the space isn't known, a live handle is taken for one. */
static enum status take_argument(struct order *order, cl_uint index,
                                 cl_kernel_arg_address_qualifier space, uint64_t *used_bytes)
{
    struct capture_argument *argument = &order->window->arguments[index];
    const struct set_argument *given = objects_argument(held_command.kernel, index);
    if (!given) {
        order->setback = SETBACK_PASSING;
        return FAIL(order->error, STATUS_UNAVAILABLE, "set it with clSetKernelArg",
                    "argument %u isn't set", index);
    }
    if (given->is_shared_memory)
        return refuse(order, index, "shared virtual memory");
    void *handle = given->value && given->bytes == sizeof handle ? *(void **)given->value : NULL;
    const enum object_kind kind = objects_kind_of(handle);
    const bool is_pointer =
        space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    if (space ? strcmp(argument->type, "sampler_t") == 0 : kind == OBJECT_SAMPLER)
        return refuse(order, index, "a sampler");
    if (kind == OBJECT_MEMORY && (is_pointer || !space))
        return take_buffer(order, index, handle);
    if (is_pointer && handle)
        return refuse(order, index, "memory that another API or an extension made");
    if (is_pointer) {
        argument->kind = PASSED_BUFFER;
        return STATUS_OK;
    }
    argument->kind = given->value ? PASSED_VALUE : PASSED_LOCAL;
    argument->bytes = given->bytes;
    if (!given->value)
        return STATUS_OK;
    if (given->bytes > CAPTURE_DATA_BYTES - *used_bytes)
        return refuse(order, index, "too large");
    argument->offset = *used_bytes;
    memcpy(order->window->data + *used_bytes, given->value, given->bytes);
    *used_bytes += given->bytes;
    return STATUS_OK;
}

enum status opencl_copy_arguments(struct order *order)
{
    struct capture_window *window = order->window;
    cl_uint count = 0;
    opencl_next.clGetKernelInfo(held_command.kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count,
                                NULL);
    if (count > CAPTURE_MOST_ARGUMENTS)
        return FAIL(order->error, STATUS_UNAVAILABLE, "", "it has %u arguments", count);
    window->count = count;
    learn_parameters(window, count);
    uint64_t used_bytes = 0;
    objects_lock();
    enum status status = objects_reaches_shared_memory(held_command.kernel)
                             ? FAIL(order->error, STATUS_UNAVAILABLE, ONLY_BUFFERS,
                                    "the kernel follows pointers into shared virtual memory")
                             : STATUS_OK;
    for (cl_uint i = 0; status == STATUS_OK && i < count; i++)
        status = take_argument(order, i, name_argument(i, &window->arguments[i]), &used_bytes);
    objects_unlock();
    return status;
}

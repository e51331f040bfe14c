/* What the files that capture OpenCL launches share. */
#ifndef ASSAY_AGENT_OPENCL_CAPTURE_H
#define ASSAY_AGENT_OPENCL_CAPTURE_H

#include "agent/capture.h"
#include "agent/opencl/layer.h"
#include "base/array.h"

/* The launch that this thread holds back. */
extern _Thread_local struct held_command {
    cl_command_queue queue;
    cl_kernel kernel;
    const char *name;
    cl_uint dimensions;
    const size_t *offset, *global, *local;
    cl_uint wait_count;
    const cl_event *waits;
    cl_context context; /* these three once the device has settled */
    cl_device_id device;
    cl_command_queue own_queue;
    ARRAY(cl_mem) buffers; /* whole ones, each retained */
} held_command;

/* An argument as the program last set it. */
struct set_argument {
    bool is_set, is_shared_memory;
    size_t bytes;
    void *value; /* NULL for local memory, and for a null buffer */
};

/* What a kernel declares of an argument. All zeros if the driver wouldn't say. */
struct parameter {
    cl_kernel_arg_address_qualifier space;
    char name[CAPTURE_ARGUMENT_TEXT_BYTES], type[CAPTURE_ARGUMENT_TEXT_BYTES];
};

enum object_kind { OBJECT_UNKNOWN, OBJECT_MEMORY, OBJECT_SAMPLER, OBJECT_QUEUE };

/* capture_objects.c. The functions after the lock need it. */
void objects_hook(cl_icd_dispatch *table);
void objects_lock(void);
void objects_unlock(void);
enum object_kind objects_kind_of(const void *handle);
const struct set_argument *objects_argument(cl_kernel kernel, cl_uint index); /* NULL if unset */
const struct parameter *objects_parameters(cl_kernel kernel); /* NULL until they are kept */
void objects_keep_parameters(cl_kernel kernel, struct parameter *parameters); /* takes them */
bool objects_reaches_shared_memory(cl_kernel kernel);
void objects_each_queue(void (*visit)(void *self, cl_command_queue queue), void *self);

/* capture_kernel.c */
struct capture_shape opencl_held_shape(void);
order_handler opencl_describe, opencl_copy_arguments;

/* capture_launch.c */
enum status opencl_check(struct order *order, cl_int result, const char *call);

#endif

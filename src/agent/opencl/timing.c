/* --kernels for OpenCL: each command's event reports its profiling times when it completes. */
#include <stdlib.h>

#include "agent/channel.h"
#include "agent/guest.h"
#include "agent/opencl/layer.h"
#include "base/clock.h"
#include "base/macros.h"

/* Drivers call back some time after a wait has returned. An exit waits this long for the next. */
#define CALLBACK_DELAY_NS (100 * MILLISECOND)

enum { CALIBRATION_TRIES = 8 };

static _Atomic uint64_t pending;

static void forget_pending(void)
{
    pending = 0;
}
ON_FORK(forget_pending)

static bool profiling_time(cl_event event, cl_profiling_info which, int64_t *time_ns)
{
    return opencl_next.clGetEventProfilingInfo(event, which, sizeof *time_ns, time_ns, NULL) ==
           CL_SUCCESS;
}

/* A command is queued after the call begins, so each try bounds the offset from below. */
int64_t opencl_calibrate(cl_context context, cl_device_id device)
{
    int64_t offset_ns = INT64_MIN;
    cl_command_queue queue =
        opencl_next.clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    for (int i = 0; queue && i < CALIBRATION_TRIES; i++) {
        cl_event marker;
        const int64_t before_ns = clock_now_ns();
        if (opencl_next.clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker) != CL_SUCCESS)
            break;
        int64_t queued_ns;
        opencl_next.clWaitForEvents(1, &marker);
        if (profiling_time(marker, CL_PROFILING_COMMAND_QUEUED, &queued_ns) && queued_ns)
            offset_ns = MAX(offset_ns, before_ns - queued_ns);
        opencl_next.clReleaseEvent(marker);
    }
    if (queue)
        opencl_next.clReleaseCommandQueue(queue);
    if (offset_ns != INT64_MIN)
        return offset_ns;
    channel_notice(NOTICE_NO_KERNELS, "the OpenCL driver gives no profiling times");
    return 0;
}

/* Until the command completes, `start_ns` holds the clock's offset. */
static void on_complete(cl_event event, cl_int status, void *data)
{
    KEEP_ERRNO;
    struct event_activity *activity = data;
    int64_t start_ns, end_ns;
    if (status == CL_COMPLETE && profiling_time(event, CL_PROFILING_COMMAND_START, &start_ns) &&
        profiling_time(event, CL_PROFILING_COMMAND_END, &end_ns) && end_ns >= start_ns) {
        activity->start_ns += start_ns;
        activity->duration_ns = end_ns - start_ns;
        channel_send(activity, sizeof *activity);
    } else {
        channel_lost_activities(1);
    }
    free(activity);
    opencl_next.clReleaseEvent(event);
    pending--;
}

static void await_callbacks(void)
{
    uint64_t last = pending;
    for (int64_t since_ns = clock_now_ns();
         last && clock_now_ns() - since_ns < CALLBACK_DELAY_NS;) {
        clock_sleep_ns(MILLISECOND / 4);
        const uint64_t left = pending;
        if (left < last) {
            last = left;
            since_ns = clock_now_ns();
        }
    }
}

static uint16_t kernel_number(cl_kernel kernel)
{
    char name[KIB];
    const cl_int result =
        opencl_next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    return tally_kernel(result == CL_SUCCESS ? name : NULL);
}

void opencl_time_command(cl_command_queue queue, cl_event event, cl_kernel kernel,
                         enum activity kind, scope_id scope)
{
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&registered))
        atexit(await_callbacks);

    const struct opencl_device *device = opencl_device_of(queue);
    struct event_activity *activity = device ? malloc(sizeof *activity) : NULL;
    if (activity) {
        *activity = (struct event_activity){
            EVENT_HEADER(EVENT_ACTIVITY, *activity),
            .start_ns = device->clock_offset_ns,
            .stream = (uint32_t)(uintptr_t)queue,
            .kernel = kernel ? kernel_number(kernel) : 0,
            .scope = scope,
            .kind = kind,
            .device = device->index,
        };
        pending++;
        if (opencl_next.clSetEventCallback(event, CL_COMPLETE, on_complete, activity) == CL_SUCCESS)
            return;
        pending--;
        free(activity);
    }
    channel_lost_activities(1);
    opencl_next.clReleaseEvent(event);
}

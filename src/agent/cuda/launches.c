/* Calls that launch a kernel, fill memory, wait for the device, or bracket a profiled span. */
#include <stdatomic.h>

#include "agent/cuda/hooks.h"
#include "agent/phases.h"
#include "base/macros.h"

static void launch(UNUSED const struct hook *hook, UNUSED const void *parameters,
                   struct submission *out)
{
    out->work.amounts[TALLY_LAUNCHES] = 1;
}

static void launch_configured(const struct hook *hook, const void *parameters,
                              struct submission *out)
{
    const CUlaunchConfig *configuration = ((const cuLaunchKernelEx_params *)parameters)->config;
    launch(hook, parameters, out);
    out->asynchronous = true;
    out->stream = configuration ? configuration->hStream : NULL;
}

/* A fill is no launch and no copy, but it is device work: it has a scope, and the range waits. */
static void fill(UNUSED const struct hook *hook, UNUSED const void *parameters,
                 UNUSED struct submission *out)
{
}

static void synchronise(UNUSED const struct hook *hook, UNUSED const void *parameters,
                        struct submission *out)
{
    out->wait = TALLY_SYNC_WAIT_NS;
}

static _Atomic uint64_t profiler_span;

static void profiler_start(UNUSED const void *parameters)
{
    if (!profiler_span)
        profiler_span = phase_span_begin("cudaProfiler");
}

static void profiler_stop(UNUSED const void *parameters)
{
    phase_span_end(atomic_exchange(&profiler_span, 0));
}

#define ON_STREAM(call, what)                                                            \
    {                                                                                    \
        .name = #call, .describe = (what), .stream_at = offsetof(call##_params, hStream) \
    }
#define PLAIN(call, what)                                       \
    {                                                           \
        .name = #call, .describe = (what), .stream_at = NOWHERE \
    }

const struct hook launch_hooks[] = {
    ON_STREAM(cuLaunchKernel, launch),
    ON_STREAM(cuLaunchCooperativeKernel, launch),
    ON_STREAM(cuLaunchGridAsync, launch),
    PLAIN(cuLaunchKernelEx, launch_configured),
    PLAIN(cuLaunchGrid, launch),
    PLAIN(cuLaunch, launch),

    ON_STREAM(cuMemsetD8Async, fill),
    ON_STREAM(cuMemsetD16Async, fill),
    ON_STREAM(cuMemsetD32Async, fill),
    ON_STREAM(cuMemsetD2D8Async, fill),
    ON_STREAM(cuMemsetD2D16Async, fill),
    ON_STREAM(cuMemsetD2D32Async, fill),
    PLAIN(cuMemsetD8_v2, fill),
    PLAIN(cuMemsetD16_v2, fill),
    PLAIN(cuMemsetD32_v2, fill),
    PLAIN(cuMemsetD2D8_v2, fill),
    PLAIN(cuMemsetD2D16_v2, fill),
    PLAIN(cuMemsetD2D32_v2, fill),

    PLAIN(cuCtxSynchronize, synchronise),
    PLAIN(cuCtxSynchronize_v2, synchronise),
    PLAIN(cuStreamSynchronize, synchronise),
    PLAIN(cuEventSynchronize, synchronise),

    {.name = "cuProfilerStart", .role = HOOK_AFTER, .act = profiler_start},
    {.name = "cuProfilerStop", .role = HOOK_BEFORE, .act = profiler_stop},
    {0},
};

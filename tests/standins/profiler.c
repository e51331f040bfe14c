/* Another vendor's profiler, for CUDA_INJECTION64_PATH. It prints a line for each launch. */
#include <stdio.h>

#include "base/macros.h"
#include "tracing.h"

static void on_launch(UNUSED void *data, UNUSED CUpti_CallbackDomain domain,
                      UNUSED CUpti_CallbackId id, const void *call)
{
    if (((const CUpti_CallbackData *)call)->callbackSite == CUPTI_API_EXIT)
        puts("profiled 1");
}

EXPORTED int InitializeInjection(void);

int InitializeInjection(void)
{
    CUpti_SubscriberHandle handle;
    return cuptiSubscribe(&handle, on_launch, NULL) == CUPTI_SUCCESS &&
           cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API,
                               CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) == CUPTI_SUCCESS;
}

/* The least that any tool built on CUPTI's callbacks can cost: one that does nothing in them. */
#include <stdlib.h>

#include "base/macros.h"
#include "driver/cuda.h"
#include "driver/cupti.h"

static void ignore(UNUSED void *self, UNUSED CUpti_CallbackDomain domain,
                   UNUSED CUpti_CallbackId id, UNUSED const void *data)
{
}

EXPORTED int InitializeInjection(void);

int InitializeInjection(void)
{
    static struct cuda cuda;
    static struct cupti cupti;
    struct error error;
    int version;
    CUpti_SubscriberHandle subscriber;
    if (cuda_open(&cuda, &error) || cuda.driver_version(&version) ||
        cupti_open(&cupti, NULL, version, &error) || cupti.subscribe(&subscriber, ignore, NULL) ||
        cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                              CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) ||
        cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                              CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx))
        abort(); /* or the benchmark would time a bare program under this name */
    return 1;
}

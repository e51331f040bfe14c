/* The driver calls that the agent hooks, and what each means. */
#ifndef ASSAY_AGENT_CUDA_CALLS_H
#define ASSAY_AGENT_CUDA_CALLS_H

#include "agent/cuda/session.h"

void calls_enable(CUpti_SubscriberHandle subscriber);
void calls_on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const void *data);

#endif

/* --kernels for CUDA: CUPTI's activity records of kernels, copies and fills. */
#ifndef ASSAY_AGENT_CUDA_ACTIVITY_H
#define ASSAY_AGENT_CUDA_ACTIVITY_H

#include "agent/scopes.h"

void activity_start(void);

/* Sends what has been recorded, and stops. Does nothing if recording is off. */
void activity_stop(void);

/* The call with this correlation id was made in this scope; its records come later. */
void activity_note_scope(uint32_t correlation, scope_id scope);

#endif

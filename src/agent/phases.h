/*
 * Which phases are open. Nested phases belong to a thread; spans belong to the whole process.
 *
 * A thread with no phase of its own works for one that has: the one that last launched inside a
 * phase, or else the main thread. That is how a backward pass, which PyTorch runs on a thread of
 * its own, is charged to its step.
 */
#ifndef ASSAY_AGENT_PHASES_H
#define ASSAY_AGENT_PHASES_H

#include "agent/scopes.h"

/* `stack` tells apart sources of phases, such as NVTX domains, that don't nest in each other. */
void phase_push(const void *stack, const char *name);
void phase_pop(const void *stack);

/* Any thread may end a span, with the token that began it. The token is never 0. */
uint64_t phase_span_begin(const char *name);
void phase_span_end(uint64_t token);

/* The scope to which this thread's work is charged. The board must be there. */
scope_id phase_scope(void);

/* The same for a launch, which also makes this thread the one that others work for. */
scope_id phase_scope_of_launch(void);

#endif

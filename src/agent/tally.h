/* What every back end reports: devices, work submitted, waits, and timed activity. */
#ifndef ASSAY_AGENT_TALLY_H
#define ASSAY_AGENT_TALLY_H

#include "agent/scopes.h"
#include "event/event.h"

/* What one call submits to a device. */
struct work {
    uint64_t amounts[TALLY_COUNT];
};

/* `direction` is one of the TALLY_BYTES_ tallies. */
static inline void work_add_copy(struct work *work, enum tally direction, uint64_t bytes)
{
    work->amounts[TALLY_COPIES]++;
    work->amounts[direction] += bytes;
}

/* Charges work that was submitted without error. */
void tally_work(scope_id scope, const struct work *work);

/* Brackets a call in which the host waits. `kind` is TALLY_SYNC_WAIT_NS or TALLY_COPY_WAIT_NS. */
void tally_wait_begin(scope_id scope, enum tally kind);
void tally_wait_end(scope_id scope, enum tally kind);

/* Says that the process uses a device, and gives its index. `key` identifies it within its API. */
uint8_t tally_device(uint64_t key, const struct event_device *device, const char *name);

/* A kernel's number for event_activity. */
uint16_t tally_kernel(const char *symbol);

#endif

/* A run's totals, overall and for each phase, over all its processes. */
#ifndef ASSAY_SUMMARY_PHASES_H
#define ASSAY_SUMMARY_PHASES_H

#include "summary/run_log.h"

/* A phase includes the phases inside it. */
struct phase_totals {
    const struct log_scope *home; /* where it was opened most often; it is listed there */
    int64_t tallies[TALLY_COUNT];
    int64_t own_wait_ns, own_early_wait_ns; /* with no other phase inside */

    ARRAY(struct log_counter) counters;
};

struct run_totals {
    struct phase_totals whole;
    ARRAY(struct phase_totals) phases; /* by the log's numbers for names */
};

/* False if memory ran out. Free the totals even then. */
bool run_totals_add_up(const struct run_log *log, struct run_totals *totals);
void run_totals_free(struct run_totals *totals);

/* The next scope outwards whose phase is charged with this one's work; 0 when there is none. */
size_t next_charged_scope(const struct log_process *process, size_t scope);

#define FOR_CHARGED_SCOPES(outer, process, scope) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (size_t outer = next_charged_scope(process, scope); outer;                                 \
         (outer) = next_charged_scope(process, (process)->scopes.items[outer].parent))

static inline int64_t phase_wait_ns(const struct phase_totals *phase)
{
    return phase->tallies[TALLY_SYNC_WAIT_NS] + phase->tallies[TALLY_COPY_WAIT_NS];
}

static inline int64_t phase_copied_bytes(const struct phase_totals *phase)
{
    return phase->tallies[TALLY_BYTES_TO_DEVICE] + phase->tallies[TALLY_BYTES_TO_HOST] +
           phase->tallies[TALLY_BYTES_ON_DEVICE];
}

/* The kernels that its launches ran, directly or in graphs. */
static inline int64_t phase_kernels(const struct phase_totals *phase)
{
    return phase->tallies[TALLY_LAUNCHES] + phase->tallies[TALLY_GRAPH_KERNELS];
}

#endif

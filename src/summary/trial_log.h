/*
 * A comparison's runs, and which of their outputs are in dispute. The job feeds one as it goes, to
 * know when to stop; the summary feeds another from the raw data.
 */
#ifndef ASSAY_SUMMARY_TRIAL_LOG_H
#define ASSAY_SUMMARY_TRIAL_LOG_H

#include "summary/trial.h"

/* The first time that an arm's output differed from the baseline's first. */
struct dispute {
    size_t arm;
    char *output, *sentence;
};

enum halt {
    HALT_NONE,
    HALT_INTERRUPTED,
    HALT_RUN_FAILED,
    HALT_BAD_INPUT,    /* the plan names something that the programs don't give */
    HALT_UNMEASURABLE, /* the judged metric can't be measured */
};

struct trial_log {
    const struct plan *plan;
    struct trial_reader *reader;
    bool reading;
    ARRAY(struct trial) trials;
    size_t reference; /* the baseline's first run, plus one */
    size_t text_bytes;
    ARRAY(struct dispute) disputes;
    json_t *seen; /* "versions" and "devices" */
    enum halt halt;
    struct text why; /* for the halt */
    struct event_trials_end end;
    bool failed; /* memory ran out */
};

/* Free it even if `failed` is set. */
void trial_log_start(struct trial_log *log, const struct plan *plan);
struct event_sink trial_log_sink(struct trial_log *log);
void trial_log_free(struct trial_log *log);

/*
 * For the baseline, how it disagreed with itself. For a candidate, how it was wrong about an output
 * on which the baseline didn't. NULL if neither.
 */
const struct dispute *trial_log_dispute(const struct trial_log *log, size_t arm);

#endif

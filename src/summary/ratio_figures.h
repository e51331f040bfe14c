/* The statistics of a comparison: `comparisons`, and each arm's `metrics`. */
#ifndef ASSAY_SUMMARY_RATIO_FIGURES_H
#define ASSAY_SUMMARY_RATIO_FIGURES_H

#include "analysis/paired.h"
#include "record/figures.h"
#include "summary/trial_log.h"

/* Of the judged metric, over every candidate and condition. */
struct speed_tally {
    size_t of[SPEED_SAME + 1];
};

/*
 * The ratio, its interval, the ratio of totals and the speed, as every comparison has them.
 * `too_few`, unless it is NULL, says more closely why there may be no interval.
 */
void write_verdict(const struct figures *item, const struct paired_verdict *verdict,
                   const char *missing, const char *too_few);

/* `arms` must be in the document already. False if memory ran out. */
bool write_ratio_figures(const struct trial_log *log, const struct figures *root,
                         struct speed_tally *tally);

#endif

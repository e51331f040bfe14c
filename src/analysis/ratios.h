/*
 * The median of paired ratios, with an interval that assumes no distribution.
 *
 * Pairs come in balanced blocks, so those of one block aren't independent: a disturbance of the
 * right period pushes them all the same way. What is random is each block's order, so blocks are
 * what is counted. docs/compare.md has the method.
 */
#ifndef ASSAY_ANALYSIS_RATIOS_H
#define ASSAY_ANALYSIS_RATIOS_H

#include <stdbool.h>
#include <stddef.h>

#define RATIOS_LONGEST_BLOCK 26

struct interval_rule {
    size_t block_pairs;
    double tail;     /* the chance that is allowed of being wrong on each side */
    bool sequential; /* it must hold however the count came to be chosen */
    bool pooled;     /* the rounds of all the blocks were shuffled together */
};

struct ratio_interval {
    double median, low, high;
    bool bounded; /* false if there are too few pairs */
};

/* `ratios` are in the order measured, and `sorted` holds the same, ascending. `count` isn't 0. */
struct ratio_interval ratio_interval(const double *ratios, const double *sorted, size_t count,
                                     struct interval_rule rule);

/* The fewest pairs that give an interval. */
size_t ratio_pairs_needed(struct interval_rule rule);

void sort_doubles(double *values, size_t count);

/* Of sorted values, interpolated as NumPy does by default. `count` isn't 0. */
double quantile(const double *sorted, size_t count, double share);

#endif

/* A set of spans of time: the whole run, or the occurrences of a range. */
#ifndef ASSAY_ANALYSIS_WINDOWS_H
#define ASSAY_ANALYSIS_WINDOWS_H

#include <stdint.h>

#include "base/array.h"

struct span {
    int64_t begin_ns, end_ns;
};

struct windows {
    ARRAY(struct span) spans;
};

/* Sorts the spans and joins those that touch. The functions below need that done. */
void windows_normalise(struct windows *windows);

int64_t windows_total_ns(const struct windows *windows);

/* How much of a span lies inside the windows. */
int64_t windows_overlap_ns(const struct windows *windows, struct span span);

/* Whether one window holds the whole of a span. */
bool windows_contain(const struct windows *windows, struct span span);

/*
 * A copy in which a gap is closed if it is under a twentieth of the window before it, so that a
 * slow sensor can see a tight loop of short ones. False if memory ran out.
 */
bool windows_bridge(const struct windows *windows, struct windows *bridged);

#endif

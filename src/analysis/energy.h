/*
 * Energy from a counter that moves in ticks, about ten a second.
 *
 * Reading it before and after a short span mostly gives zero. So each new value is dated to its
 * tick, and the energy up to any moment is interpolated between the ticks on either side.
 */
#ifndef ASSAY_ANALYSIS_ENERGY_H
#define ASSAY_ANALYSIS_ENERGY_H

#include "analysis/windows.h"

struct energy_tick {
    int64_t seen_ns;
    int64_t unseen_ns; /* how long before that the old value was last read */
    uint64_t millijoules;
};

/* All zeros is an empty series. */
struct energy_series {
    ARRAY(struct energy_tick) ticks;
    int64_t last_reading_ns;
    bool broken; /* the counter went backwards, or memory ran out */
};

void energy_add_reading(struct energy_series *series, int64_t time_ns, uint64_t millijoules);

enum energy_outcome { ENERGY_MEASURED, ENERGY_BELOW_RESOLUTION, ENERGY_BROKEN };

struct energy_estimate {
    enum energy_outcome outcome;
    double mean_watts;
    double uncertainty_watts; /* from the ticks alone; the sensor's own error is unknown */
    int64_t period_ns;        /* 0 if the counter wasn't seen to tick twice */
};

/* Windows under two ticks long are passed over; they may be a tenth of the time at most. */
struct energy_estimate energy_estimate(const struct energy_series *series,
                                       const struct windows *windows);

#endif

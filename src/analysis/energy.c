#include "analysis/energy.h"

#include "base/clock.h"
#include "base/macros.h"

void energy_add_reading(struct energy_series *series, int64_t time_ns, uint64_t millijoules)
{
    const struct energy_tick *last =
        series->ticks.count ? &series->ticks.items[series->ticks.count - 1] : NULL;
    const struct energy_tick tick = {time_ns, last ? time_ns - series->last_reading_ns : INT64_MAX,
                                     millijoules};
    if (last && (millijoules < last->millijoules || tick.unseen_ns <= 0))
        series->broken = true;
    else if (!last || millijoules != last->millijoules)
        series->broken |= !ARRAY_APPEND(series->ticks, tick);
    series->last_reading_ns = time_ns;
}

static int ascending(const void *a, const void *b)
{
    return THREE_WAY(*(const int64_t *)a, *(const int64_t *)b);
}

/* Cards differ. Sparse readings make it look longer than it is, hence a low quantile. */
static int64_t find_period_ns(const struct energy_series *series)
{
    int64_t spacings[64];
    size_t count = 0;
    const size_t stride = series->ticks.count / LENGTH(spacings) + 1;
    for (size_t i = 2; i < series->ticks.count && count < LENGTH(spacings); i += stride)
        spacings[count++] = series->ticks.items[i].seen_ns - series->ticks.items[i - 1].seen_ns;
    qsort(spacings, count, sizeof *spacings, ascending);
    return count ? spacings[count / 3] : 0;
}

struct curve {
    const struct energy_series *series;
    int64_t period_ns;
};

static int64_t tick_time_ns(const struct curve *curve, size_t index)
{
    const struct energy_tick *tick = &curve->series->ticks.items[index];
    return tick->seen_ns - MIN(tick->unseen_ns, curve->period_ns) / 2;
}

struct point {
    double joules, doubt_joules;
    int64_t outside_ns; /* how far it lies beyond the ticks that were seen */
};

static struct point point_at(const struct curve *curve, int64_t time_ns)
{
    const struct energy_tick *ticks = curve->series->ticks.items;
    size_t low = 0, high = curve->series->ticks.count - 1;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        *(tick_time_ns(curve, middle) <= time_ns ? &low : &high) = middle;
    }
    const int64_t begin_ns = tick_time_ns(curve, low), end_ns = tick_time_ns(curve, high);
    const double joules = (double)(ticks[high].millijoules - ticks[low].millijoules) / 1000;
    const double watts = joules / ns_seconds(MAX(end_ns - begin_ns, 1));
    const int64_t outside_ns = time_ns < begin_ns ? begin_ns - time_ns : MAX(time_ns - end_ns, 0);
    return (struct point){
        .joules = (double)(ticks[low].millijoules - ticks[0].millijoules) / 1000 +
                  watts * ns_seconds(time_ns - begin_ns),
        .doubt_joules = joules / 2 + watts * ns_seconds(outside_ns),
        .outside_ns = outside_ns,
    };
}

struct energy_estimate energy_estimate(const struct energy_series *series,
                                       const struct windows *windows)
{
    const struct curve curve = {series, find_period_ns(series)};
    struct energy_estimate estimate = {ENERGY_BELOW_RESOLUTION, 0, 0, curve.period_ns};
    if (series->broken)
        estimate.outcome = ENERGY_BROKEN;
    if (series->broken || !curve.period_ns)
        return estimate;

    double joules = 0, doubt_joules = 0;
    int64_t covered_ns = 0;
    ARRAY_EACH(window, windows->spans) {
        const int64_t length_ns = window->end_ns - window->begin_ns;
        const struct point begin = point_at(&curve, window->begin_ns);
        const struct point end = point_at(&curve, window->end_ns);
        if (length_ns < 2 * curve.period_ns || begin.outside_ns + end.outside_ns > length_ns / 2)
            continue;
        joules += end.joules - begin.joules;
        doubt_joules += begin.doubt_joules + end.doubt_joules;
        covered_ns += length_ns;
    }
    if (covered_ns && covered_ns >= windows_total_ns(windows) / 10 * 9) {
        estimate.outcome = ENERGY_MEASURED;
        estimate.mean_watts = joules / ns_seconds(covered_ns);
        estimate.uncertainty_watts = doubt_joules / ns_seconds(covered_ns);
    }
    return estimate;
}

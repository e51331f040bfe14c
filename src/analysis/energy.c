#include "analysis/energy.h"

#include "base/clock.h"
#include "base/macros.h"

enum { NEIGHBOURS = 3 };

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

static int64_t spacing_ns(const struct energy_series *series, size_t index)
{
    return series->ticks.items[index].seen_ns - series->ticks.items[index - 1].seen_ns;
}

/* Cards differ. Sparse readings make it look longer than it is, so it is taken from close ones. */
static int64_t find_period_ns(const struct energy_series *series)
{
    int64_t spacings[64], total_ns = 0, usual = 0;
    size_t count = 0;
    for (size_t i = 2; i < series->ticks.count && count < LENGTH(spacings); i++)
        spacings[count++] = spacing_ns(series, i);
    qsort(spacings, count, sizeof *spacings, ascending);
    for (size_t i = 0; i < count && spacings[i] <= 2 * spacings[count / 3]; i++, usual++)
        total_ns += spacings[i];
    return usual ? total_ns / usual : 0;
}

struct curve {
    const struct energy_series *series;
    int64_t period_ns;
};

/* Whether the readings were close enough to see that this tick is the one after the last. */
static bool follows_directly(const struct curve *curve, size_t index)
{
    const struct energy_series *series = curve->series;
    if (!index || index >= series->ticks.count)
        return false;
    return series->ticks.items[index].unseen_ns < curve->period_ns &&
           (index == 1 ||
            llabs(spacing_ns(series, index) - curve->period_ns) < curve->period_ns / 2);
}

static int64_t rough_time_ns(const struct curve *curve, size_t index)
{
    const struct energy_tick *tick = &curve->series->ticks.items[index];
    return tick->seen_ns - MIN(tick->unseen_ns, curve->period_ns) / 2;
}

/* Ticks are evenly spaced, so each neighbour is one more witness to when this one came. */
static int64_t tick_time_ns(const struct curve *curve, size_t index)
{
    size_t first = index, last = index;
    while (index - first < NEIGHBOURS && follows_directly(curve, first))
        first--;
    while (last - index < NEIGHBOURS && follows_directly(curve, last + 1))
        last++;
    first += first == 0 && last > 0; /* nothing is known of when the first value came */
    const int64_t rough_ns = rough_time_ns(curve, index);
    int64_t correction_ns = 0;
    for (size_t i = first; i <= last; i++)
        correction_ns +=
            rough_time_ns(curve, i) - ((int64_t)i - (int64_t)index) * curve->period_ns - rough_ns;
    return rough_ns + correction_ns / (int64_t)(last - first + 1);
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

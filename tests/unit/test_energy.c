/* analysis/energy, against a simulated card whose counter moves in ticks. */
#include "analysis/energy.h"
#include "base/clock.h"
#include "support.h"

#define ORIGIN_NS (1000 * SECOND)

struct card {
    int64_t period_ns, phase_ns;
    double idle_watts, busy_watts;
    struct span busy;
};

static uint64_t counter_at(const struct card *card, int64_t time_ns)
{
    const int64_t tick_ns = time_ns - (time_ns - card->phase_ns) % card->period_ns;
    const int64_t busy_ns = MAX(MIN(tick_ns, card->busy.end_ns) - card->busy.begin_ns, 0);
    return (uint64_t)(1000 * (card->idle_watts * ns_seconds(tick_ns - busy_ns) +
                              card->busy_watts * ns_seconds(busy_ns)));
}

/* Reads the counter with some jitter, from before the first span until after the last. */
static struct energy_estimate measure(const struct card *card, int64_t interval_ns,
                                      struct span *spans, size_t count)
{
    struct energy_series series = {0};
    const int64_t until_ns = spans[count - 1].end_ns + SECOND;
    for (int64_t ns = spans[0].begin_ns - SECOND; ns < until_ns;
         ns += interval_ns + random_below(interval_ns / 10))
        energy_add_reading(&series, ns, counter_at(card, ns));
    const struct energy_estimate estimate =
        energy_estimate(&series, &(struct windows){{spans, count, count}});
    ARRAY_FREE(series.ticks);
    return estimate;
}

static struct card random_card(int64_t period_ns, double idle_watts, int64_t busy_ns)
{
    return (struct card){
        period_ns, random_below(period_ns), idle_watts, 400, {ORIGIN_NS, ORIGIN_NS + busy_ns}};
}

TEST(steady_power_is_found_whatever_the_period)
{
    random_seed(1);
    for (int round = 0; round < 300; round++) {
        const int64_t period_ns = (20 + random_below(100)) * MILLISECOND;
        struct card card = random_card(period_ns, 400, 2 * SECOND + random_below(8 * SECOND));
        const struct energy_estimate estimate = measure(&card, 10 * MILLISECOND, &card.busy, 1);
        assert_int_equal(estimate.outcome, ENERGY_MEASURED);
        assert_near(estimate.mean_watts, 400, 4);
        assert_near(estimate.period_ns, period_ns, 11 * MILLISECOND);
    }
}

/* The last two intervals are those at which the sensors are sampled. */
TEST(the_uncertainty_covers_the_error_of_a_burst)
{
    static const int64_t intervals_ms[] = {10, 37, 237};
    random_seed(2);
    for (size_t round = 0; round < 2000; round++) {
        struct card card = random_card(100 * MILLISECOND, 70, SECOND + random_below(SECOND));
        const int64_t interval_ns = intervals_ms[round % LENGTH(intervals_ms)] * MILLISECOND;
        const struct energy_estimate estimate = measure(&card, interval_ns, &card.busy, 1);
        assert_int_equal(estimate.outcome, ENERGY_MEASURED);
        assert_near(estimate.mean_watts, 400, estimate.uncertainty_watts);
        assert_true(estimate.uncertainty_watts < 400);
    }
}

TEST(the_time_between_windows_is_left_out)
{
    random_seed(3);
    struct span spans[] = {{ORIGIN_NS - 9 * SECOND, ORIGIN_NS - SECOND},
                           {ORIGIN_NS + 6 * SECOND, ORIGIN_NS + 14 * SECOND}};
    const struct card card = random_card(100 * MILLISECOND, 70, 5 * SECOND);
    assert_near(measure(&card, 10 * MILLISECOND, spans, 2).mean_watts, 70, 0.5);
}

TEST(a_span_shorter_than_a_tick_is_below_resolution)
{
    random_seed(4);
    for (int round = 0; round < 300; round++) {
        struct card card = random_card(100 * MILLISECOND, 70, random_below(100 * MILLISECOND));
        assert_int_equal(measure(&card, 10 * MILLISECOND, &card.busy, 1).outcome,
                         ENERGY_BELOW_RESOLUTION);
    }
}

static enum energy_outcome outcome_of(const uint64_t *readings, size_t count, int64_t end_ns)
{
    struct energy_series series = {0};
    struct span span = {ORIGIN_NS, ORIGIN_NS + end_ns};
    for (size_t i = 0; i < count; i++)
        energy_add_reading(&series, ORIGIN_NS + (int64_t)i * 100 * MILLISECOND, readings[i]);
    const enum energy_outcome outcome =
        energy_estimate(&series, &(struct windows){{&span, 1, 1}}).outcome;
    ARRAY_FREE(series.ticks);
    return outcome;
}

TEST(a_faulty_counter_gives_no_figure)
{
    const uint64_t rising[] = {10, 20, 30, 40, 50}, stuck[] = {10, 10, 10, 10, 10};
    const uint64_t reset[] = {10, 20, 30, 1, 11};
    assert_int_equal(outcome_of(rising, 5, 400 * MILLISECOND), ENERGY_MEASURED);
    assert_int_equal(outcome_of(rising, 0, 400 * MILLISECOND), ENERGY_BELOW_RESOLUTION);
    assert_int_equal(outcome_of(rising, 5, 60 * SECOND), ENERGY_BELOW_RESOLUTION);
    assert_int_equal(outcome_of(stuck, 5, 400 * MILLISECOND), ENERGY_BELOW_RESOLUTION);
    assert_int_equal(outcome_of(reset, 5, 400 * MILLISECOND), ENERGY_BROKEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_power_is_found_whatever_the_period),
        cmocka_unit_test(the_uncertainty_covers_the_error_of_a_burst),
        cmocka_unit_test(the_time_between_windows_is_left_out),
        cmocka_unit_test(a_span_shorter_than_a_tick_is_below_resolution),
        cmocka_unit_test(a_faulty_counter_gives_no_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

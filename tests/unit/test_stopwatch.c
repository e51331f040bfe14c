/* The board's stopwatch, against a running sum of the open spans. */
#include "base/clock.h"
#include "event/board.h"
#include "support.h"

static void check_random_spans(int64_t now_ns)
{
    _Atomic uint64_t watch = 0;
    uint64_t last_reading = 0;
    int64_t open = 0, truth_ns = 0;
    for (int step = 0; step < 5000; step++) {
        const int64_t passed_ns = random_below(SECOND);
        now_ns += passed_ns;
        truth_ns += open * passed_ns;
        const bool stops = open && random_below(2);
        (stops ? stopwatch_stop : stopwatch_start)(&watch, now_ns);
        open += stops ? -1 : 1;
        if (random_below(4))
            continue;
        const uint64_t reading = stopwatch_reading(watch, now_ns);
        assert_int_equal(stopwatch_between_ns(last_reading, reading), truth_ns);
        last_reading = reading;
        truth_ns = 0;
    }
}

TEST(readings_are_exact_at_any_uptime)
{
    const int64_t wrap_ns = (int64_t)1 << (64 - STOPWATCH_OPEN_BITS);
    random_seed(1);
    check_random_spans(0);
    check_random_spans(wrap_ns - 1000 * SECOND);
    check_random_spans(10 * 365 * (86400 * SECOND));
}

TEST(thousands_of_spans_may_be_open)
{
    _Atomic uint64_t watch = 0;
    for (int i = 0; i < 4000; i++)
        stopwatch_start(&watch, 5 * SECOND);
    assert_int_equal(stopwatch_between_ns(0, stopwatch_reading(watch, 7 * SECOND)), 8000 * SECOND);
}

/* A reader takes the time and then the word, and a span may begin between the two. */
TEST(a_reading_with_a_stale_time_is_made_good_by_the_next)
{
    _Atomic uint64_t watch = 0;
    stopwatch_start(&watch, 1000);
    const uint64_t stale = stopwatch_reading(watch, 990);
    stopwatch_stop(&watch, 1500);
    const uint64_t last = stopwatch_reading(watch, 2000);
    assert_int_equal(stopwatch_between_ns(0, stale) + stopwatch_between_ns(stale, last), 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_are_exact_at_any_uptime),
        cmocka_unit_test(thousands_of_spans_may_be_open),
        cmocka_unit_test(a_reading_with_a_stale_time_is_made_good_by_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

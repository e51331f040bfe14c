/* analysis/windows, against a map of every nanosecond. */
#include "analysis/windows.h"
#include "support.h"

enum { HORIZON_NS = 200 };

static struct span random_span(int64_t shortest_ns)
{
    const int64_t begin_ns = random_below(HORIZON_NS - 30);
    return (struct span){begin_ns, begin_ns + shortest_ns + random_below(25)};
}

static int64_t count_covered(const bool *covered, struct span span)
{
    int64_t count = 0;
    for (int64_t ns = span.begin_ns; ns < span.end_ns; ns++)
        count += covered[ns];
    return count;
}

TEST(totals_overlaps_and_containment_match_the_map)
{
    random_seed(1);
    for (int round = 0; round < 2000; round++) {
        struct windows windows = {0};
        bool covered[HORIZON_NS] = {0};
        for (int64_t left = random_below(12); left > 0; left--) {
            const struct span span = random_span(-3); /* some are empty or backwards */
            assert_true(ARRAY_APPEND(windows.spans, span));
            for (int64_t ns = span.begin_ns; ns < span.end_ns; ns++)
                covered[ns] = true;
        }
        windows_normalise(&windows);
        assert_int_equal(windows_total_ns(&windows),
                         count_covered(covered, (struct span){0, HORIZON_NS}));
        for (int query = 0; query < 20; query++) {
            const struct span span = random_span(1);
            const int64_t inside_ns = count_covered(covered, span);
            assert_int_equal(windows_overlap_ns(&windows, span), inside_ns);
            assert_int_equal(windows_contain(&windows, span),
                             inside_ns == span.end_ns - span.begin_ns);
        }
        ARRAY_FREE(windows.spans);
    }
}

TEST(only_slight_gaps_are_bridged)
{
    struct span spans[] = {{0, 100}, {104, 204}, {208, 308}, {320, 330}, {334, 400}};
    const struct span expected[] = {{0, 308}, {320, 330}, {334, 400}};
    const struct windows windows = {{spans, LENGTH(spans), LENGTH(spans)}};
    struct windows bridged;
    assert_true(windows_bridge(&windows, &bridged));
    assert_int_equal(bridged.spans.count, LENGTH(expected));
    assert_memory_equal(bridged.spans.items, expected, sizeof expected);
    ARRAY_FREE(bridged.spans);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_overlaps_and_containment_match_the_map),
        cmocka_unit_test(only_slight_gaps_are_bridged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* summarise_run, on raw data whose figures can be worked out by hand or by counting. */
#include "synthetic_run.h"

enum { HORIZON_US = 300 };

TEST(overlap_counts_once_and_gaps_are_found)
{
    run_begin(RUN_KERNELS, NULL);
    run_activity(ACTIVITY_KERNEL, 1, 0, 500, 600);
    run_activity(ACTIVITY_KERNEL, 1, 0, 100, 200);
    run_activity(ACTIVITY_KERNEL, 1, 0, 150, 250);
    run_activity(ACTIVITY_COPY, 1, 0, 240, 300);
    run_activity(ACTIVITY_FILL, 1, 0, 650, 660);
    run_end(1000);
    assert_string_equal(json_get_text(run_summarise(), "status"), "passed");
    assert_figure("wall_seconds", 1000e-6);
    assert_figure("cpu.percent", 50);
    assert_figure("kernels[work].count", 3);
    assert_figure("kernels[work].device_seconds", 300e-6);
    assert_figure("device_time.kernel_busy_seconds", 250e-6);
    assert_figure("device_time.copy_seconds", 60e-6);
    assert_figure("device_time.busy_seconds", 310e-6);
    assert_figure("device_time.gaps", 2);
    assert_figure("device_time.idle_seconds", 250e-6);
    assert_figure("device_time.longest_gap_seconds", 200e-6);
}

/* For each device and microsecond, a bit for each scope that had work running. */
static double seconds_covered(uint8_t running[2][HORIZON_US], unsigned scopes)
{
    int count = 0;
    for (size_t us = 0; us < HORIZON_US; us++)
        count += !!(running[0][us] & scopes) + !!(running[1][us] & scopes);
    return count * 1e-6;
}

TEST(device_time_of_phases_matches_a_map_of_every_microsecond)
{
    random_seed(1);
    for (int round = 0; round < 200; round++) {
        uint8_t running[2][HORIZON_US] = {0};
        run_begin(RUN_KERNELS, NULL);
        const uint16_t outer = run_phase(0, "outer"), inner = run_phase(outer, "inner");
        const uint16_t recursive = run_phase_again(inner, outer), alone = run_phase_again(0, inner);
        for (int i = 0; i < 30; i++) {
            const int64_t from = random_below(HORIZON_US - 30), to = from + random_below(30);
            const int64_t device = random_below(2), scope = random_below(5);
            run_activity(ACTIVITY_KERNEL, device + 1, scope, from, to);
            for (int64_t us = from; us < to; us++)
                running[device][us] |= 1U << scope;
        }
        run_end(HORIZON_US);
        run_summarise();
        const unsigned nested = 1U << inner | 1U << recursive;
        assert_figure("device_time.busy_seconds", seconds_covered(running, 0xff));
        assert_figure("phases[outer].device_seconds",
                      seconds_covered(running, nested | 1U << outer));
        assert_figure("phases[inner].device_seconds",
                      seconds_covered(running, nested | 1U << alone));
    }
}

TEST(a_recursive_phase_is_charged_once)
{
    run_begin(0, NULL);
    const uint16_t outer = run_phase(0, "solve"), inner = run_phase_again(outer, outer);
    run_tally(outer, TALLY_HOST_NS, 800 * MICROSECOND);
    run_tally(inner, TALLY_HOST_NS, 500 * MICROSECOND);
    run_tally(0, TALLY_LAUNCHES, 1);
    run_tally(outer, TALLY_LAUNCHES, 10);
    run_tally(inner, TALLY_LAUNCHES, 100);
    run_end(1000);
    run_summarise();
    assert_figure("launches", 111);
    assert_figure("phases[solve].launches", 110);
    assert_figure("phases[solve].count", 2);
    assert_figure("phases[solve].host_seconds", 800e-6);
    assert_contains(run_reason("phases[solve].device_seconds"), "--kernels");
}

/* More copies than the summary holds at once come and go before the kernel's record does. */
TEST(a_long_kernel_whose_record_comes_last_hides_the_gaps_beneath_it)
{
    const int64_t count = 2200000;
    run_begin(RUN_KERNELS, NULL);
    for (int64_t i = 0; i < count; i++)
        run_activity(ACTIVITY_COPY, 1, 0, 2 * i + 1, 2 * i + 2);
    run_activity(ACTIVITY_KERNEL, 1, 0, 0, 2 * count);
    run_end(2 * count);
    run_summarise();
    assert_figure("device_time.busy_seconds", 4.4);
    assert_figure("device_time.copy_seconds", 2.2);
    assert_figure("device_time.gaps", 0);
    assert_figure("kernels[work].count", 1);
}

TEST(a_range_covers_its_occurrences_until_their_work_is_done)
{
    run_begin(RUN_KERNELS, "step");
    const uint16_t step = run_phase(0, "step");
    run_edge(RANGE_BEGIN, 100, 10);
    run_edge(RANGE_HOST_END, 110, 0);
    run_edge(RANGE_BEGIN, 120, 20); /* before the first one's work is done */
    run_edge(RANGE_DONE, 200, 30);
    run_edge(RANGE_DONE, 300, 40);
    run_edge(RANGE_BEGIN, 700, 400);
    run_edge(RANGE_DONE, 800, 430);
    run_activity(ACTIVITY_KERNEL, 1, step, 110, 290);
    run_activity(ACTIVITY_KERNEL, 1, 0, 400, 600);
    run_activity(ACTIVITY_KERNEL, 1, step, 720, 800);
    run_end(1000);
    run_summarise();
    assert_figure("wall_seconds", 300e-6);
    assert_figure("cpu.percent", 20);
    assert_figure("launches", 2);
    assert_figure("device_time.busy_seconds", 260e-6);
    assert_figure("device_time.idle_seconds", 30e-6);
    assert_figure("program.wall_seconds", 1000e-6);
}

TEST(launches_without_records_are_not_taken_for_idleness)
{
    run_begin(RUN_KERNELS, NULL);
    run_tally(run_phase(0, "lost"), TALLY_LAUNCHES, 4);
    run_end(1000);
    run_summarise();
    assert_contains(run_reason("kernels"), "outnumber");

    run_activity(ACTIVITY_KERNEL, 1, 0, 100, 200);
    run_summarise();
    assert_figure("device_time.missing_records", 4);
    assert_contains(run_reason("device_time.idle_seconds"), "no record");
    assert_contains(run_reason("phases[lost].device_seconds"), "record");
}

TEST(a_diagnosis_does_not_rest_on_a_tenth_of_the_kernels)
{
    run_begin(RUN_KERNELS, NULL);
    run_activity(ACTIVITY_KERNEL, 1, 0, 0, 100000);
    run_tally(0, TALLY_LAUNCHES, 9);
    run_tally(0, TALLY_WAITS, 1);
    run_tally(0, TALLY_SYNC_WAIT_NS, 990 * MILLISECOND);
    run_end(1000000);
    const char *text = json_string_value(figure_find(run_summarise(), "diagnosis.text"));
    assert_contains(text, "Device-bound");
}

TEST(a_run_without_an_end_is_incomplete_up_to_its_last_sign_of_life)
{
    const struct event_progress alive = {EVENT_HEADER(EVENT_PROGRESS, alive),
                                         .time_ns = at_us(700)};
    run_begin(0, NULL);
    run_tally(0, TALLY_LAUNCHES, 3);
    run_add_own(&alive.header, NULL);
    assert_string_equal(json_get_text(run_summarise(), "status"), "incomplete");
    assert_figure("wall_seconds", 700e-6);
    assert_figure("launches", 3);
    assert_contains(run_reason("program.exit_status"), "ends before");
}

TEST(events_of_a_later_version_are_skipped)
{
    run_begin(0, NULL);
    for (int type = 20; type < 256; type += 30)
        run_add(&(struct event){(uint8_t)type, 1, 8, 0}, "from the future");
    run_tally(0, TALLY_LAUNCHES, 3);
    run_end(1000);
    assert_string_equal(json_get_text(run_summarise(), "status"), "passed");
    assert_figure("launches", 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_counts_once_and_gaps_are_found),
        cmocka_unit_test(device_time_of_phases_matches_a_map_of_every_microsecond),
        cmocka_unit_test(a_recursive_phase_is_charged_once),
        cmocka_unit_test(a_long_kernel_whose_record_comes_last_hides_the_gaps_beneath_it),
        cmocka_unit_test(a_range_covers_its_occurrences_until_their_work_is_done),
        cmocka_unit_test(launches_without_records_are_not_taken_for_idleness),
        cmocka_unit_test(a_diagnosis_does_not_rest_on_a_tenth_of_the_kernels),
        cmocka_unit_test(a_run_without_an_end_is_incomplete_up_to_its_last_sign_of_life),
        cmocka_unit_test(events_of_a_later_version_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* analysis/diagnosis: a plain case of each kind, and the numbers that it quotes. */
#include "analysis/diagnosis.h"
#include "support.h"

static struct symptoms ten_seconds(double launches, enum busy_source source, double busy_share)
{
    return (struct symptoms){
        .wall_seconds = 11,
        .startup_seconds = 1,
        .working_seconds = 10,
        .copying_seconds = 10,
        .launches = launches,
        .busy_source = source,
        .busy_share = busy_share,
    };
}

static void check(const struct symptoms *symptoms, const char *kind, const char *quoted)
{
    struct diagnosis diagnosis = diagnose(symptoms);
    assert_string_equal(diagnosis.kind, kind);
    assert_contains(text_string(&diagnosis.text), quoted);
    text_free(&diagnosis.text);
}

TEST(a_busy_device_is_the_limit_however_long_the_host_waits)
{
    struct symptoms symptoms = ten_seconds(1000, BUSY_FROM_SENSOR, 0.97);
    check(&symptoms, "device-bound", "97%");
    symptoms.waits = 1000;
    symptoms.wait_seconds = 9.5;
    check(&symptoms, "device-bound", "95%");
    symptoms.busy_source = BUSY_UNKNOWN;
    check(&symptoms, "device-bound", "--kernels");
}

TEST(an_idle_device_is_launch_bound_only_if_launches_are_dense)
{
    struct symptoms symptoms = ten_seconds(1e6, BUSY_FROM_KERNELS, 0.2);
    check(&symptoms, "launch-bound", "one every 10.0 µs");
    symptoms.launches = 100;
    check(&symptoms, "host-bound", "one every 100 ms");
}

TEST(many_short_waits_are_a_stall_in_their_phase)
{
    struct symptoms symptoms = ten_seconds(3e5, BUSY_FROM_KERNELS, 0.3);
    symptoms.waits = 3e5;
    symptoms.wait_seconds = 8;
    symptoms.waiting_phase = "read back";
    symptoms.phase_wait_seconds = 6;
    check(&symptoms, "stalled-on-waits", "'read back' has 75%");
    symptoms.busy_source = BUSY_UNKNOWN;
    check(&symptoms, "stalled-on-waits", "300,000 times");
}

TEST(copies_are_the_limit_only_if_they_move_enough)
{
    struct symptoms symptoms = ten_seconds(100, BUSY_UNKNOWN, 0);
    symptoms.waits = 100;
    symptoms.wait_seconds = symptoms.copy_wait_seconds = 9;
    symptoms.link_bytes = symptoms.blocking_bytes = 100 * 0x1p30;
    check(&symptoms, "copy-bound", "100 GiB");
    /* Reading one number back waits for the kernels before it. */
    symptoms.link_bytes = symptoms.blocking_bytes = 400;
    check(&symptoms, "device-bound", "100 times");
}

TEST(copies_hidden_behind_kernels_are_not_the_limit)
{
    struct symptoms symptoms = ten_seconds(100, BUSY_FROM_KERNELS, 0.95);
    symptoms.device_copy_seconds = 6;
    check(&symptoms, "device-bound", "95%");
    symptoms.busy_share = 0.1;
    check(&symptoms, "copy-bound", "60%");
}

TEST(a_long_start_comes_first)
{
    struct symptoms symptoms = ten_seconds(1000, BUSY_FROM_SENSOR, 0.97);
    symptoms.wall_seconds = 40;
    symptoms.startup_seconds = 30;
    check(&symptoms, "mostly-start-up", "30.0 s of the 40.0 s");
    check(&symptoms, "mostly-start-up", "device-bound");
}

static double random_amount(void)
{
    static const double amounts[] = {0, 1e-9, 1e-3, 1, 50, 1e9};
    return amounts[random_below(LENGTH(amounts))];
}

TEST(no_symptoms_make_it_print_a_non_number)
{
    random_seed(1);
    for (int round = 0; round < 20000; round++) {
        struct symptoms s = ten_seconds((double)random_below(3), random_below(3), random_amount());
        double *amounts[] = {&s.startup_seconds, &s.working_seconds,     &s.copying_seconds,
                             &s.wait_seconds,    &s.device_copy_seconds, &s.link_bytes,
                             &s.blocking_bytes,  &s.copy_wait_seconds,   &s.waits};
        for (size_t i = 0; i < LENGTH(amounts); i++)
            *amounts[i] = random_amount();
        if (s.launches == 0 && s.busy_source == BUSY_FROM_KERNELS)
            s.busy_share = 0;
        struct diagnosis diagnosis = diagnose(&s);
        const char *text = text_string(&diagnosis.text);
        if (!*text || strstr(text, "nan") || strstr(text, "inf") || strstr(text, " 0 launches"))
            fail_msg("round %d: %s", round, text);
        text_free(&diagnosis.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_device_is_the_limit_however_long_the_host_waits),
        cmocka_unit_test(an_idle_device_is_launch_bound_only_if_launches_are_dense),
        cmocka_unit_test(many_short_waits_are_a_stall_in_their_phase),
        cmocka_unit_test(copies_are_the_limit_only_if_they_move_enough),
        cmocka_unit_test(copies_hidden_behind_kernels_are_not_the_limit),
        cmocka_unit_test(a_long_start_comes_first),
        cmocka_unit_test(no_symptoms_make_it_print_a_non_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* base/units: quantities as they are written and read. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "support.h"

static const struct {
    struct quantity (*format)(double value);
    double value;
    const char *text;
} cases[] = {
    {format_seconds, 0, "0 s"},
    {format_seconds, 1.234e-3, "1.23 ms"},
    {format_seconds, 0.99996, "1.00 s"},
    {format_seconds, 9.9996e-6, "10.0 µs"},
    {format_seconds, 5e-9, "5.00 ns"},
    {format_seconds, 86400, "86400 s"},
    {format_byte_rate, 2e9, "2.00 GB/s"},
    {format_byte_rate, 999.6e6, "1.00 GB/s"},
    {format_byte_rate, 450e6, "450 MB/s"},
    {format_bytes, 0, "0 B"},
    {format_bytes, 1023, "1023 B"},
    {format_bytes, 1024, "1.00 KiB"},
    {format_bytes, 80.0 * 1024 * 1024 * 1024, "80.0 GiB"},
    {format_number, 0, "0"},
    {format_number, 999, "999"},
    {format_number, 999.7, "1,000"},
    {format_number, -1234567, "-1,234,567"},
    {format_number, 0.12345, "0.123"},
    {format_percent, 0, "0%"},
    {format_percent, 0.004, "<0.1%"},
    {format_percent, 0.42, "0.4%"},
    {format_percent, 197.2, "197%"},
};

TEST(known_quantities_read_as_expected)
{
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_string_equal(cases[i].format(cases[i].value).text, cases[i].text);
}

TEST(a_printed_time_is_within_half_a_percent)
{
    random_seed(1);
    for (int round = 0; round < 20000; round++) {
        const double seconds = pow(10, -9 + (double)random_below(15000000) / 1e6);
        const struct quantity shown = format_seconds(seconds);
        char *unit;
        const double number = strtod(shown.text, &unit);
        const double scale = unit[1] == 's'   ? 1
                             : unit[1] == 'm' ? 1e-3
                             : unit[1] == 'n' ? 1e-9
                                              : 1e-6;
        assert_near(number * scale, seconds, seconds * 0.00501);
    }
}

TEST(any_double_fits_its_text)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, 1e308, -1e308, 9.99e17, 5e-324};
    for (size_t i = 0; i < LENGTH(odd) * LENGTH(cases); i++) {
        const struct quantity shown = cases[i % LENGTH(cases)].format(odd[i / LENGTH(cases)]);
        assert_true(*shown.text && memchr(shown.text, '\0', sizeof shown.text));
    }
}

TEST(durations_are_read_in_every_unit)
{
    static const struct {
        const char *text;
        int64_t ns;
    } good[] = {{"90", 90 * SECOND},  {"1.5s", 1500 * MILLISECOND}, {"200ms", 200 * MILLISECOND},
                {"2m", 120 * SECOND}, {"2 min", 120 * SECOND},      {"1h", 3600 * SECOND},
                {"500us", 500000}};
    for (size_t i = 0; i < LENGTH(good); i++) {
        int64_t ns = 0;
        assert_true(parse_duration(good[i].text, &ns));
        assert_int_equal(ns, good[i].ns);
    }
}

TEST(what_is_no_duration_is_refused)
{
    static const char *const bad[] = {"", "s", "0", "-1", "nan", "inf", "1e99", "5x", "1s2", "1,5"};
    int64_t ns;
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(parse_duration(bad[i], &ns));
}

TEST(sizes_are_binary_unless_spelt_as_decimal)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"4096", 4096},        {"7B", 7},
                {"512MiB", 512 << 20}, {"1.5G", 3ULL << 29},
                {"2 tib", 2ULL << 40}, {"40GB", 40000000000}};
    static const char *const bad[] = {"", "G", "0", "-1K", "nan", "1e30", "5iB", "5X", "1GiBs"};
    uint64_t bytes = 0;
    for (size_t i = 0; i < LENGTH(good); i++) {
        assert_true(parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(parse_size(bad[i], &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_quantities_read_as_expected),
        cmocka_unit_test(a_printed_time_is_within_half_a_percent),
        cmocka_unit_test(any_double_fits_its_text),
        cmocka_unit_test(durations_are_read_in_every_unit),
        cmocka_unit_test(what_is_no_duration_is_refused),
        cmocka_unit_test(sizes_are_binary_unless_spelt_as_decimal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "record/figures_unit.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

/* A key's unit is the first of these that it ends with, as whole words. */
static const struct {
    const char *words, *unit, *example;
} units[] = {
    {"bytes_per_second", "bytes/s", "2GB/s"},
    {"per_second", "1/s", "500/s"},
    {"seconds", "s", "250ms"},
    {"bytes", "bytes", "40MiB"},
    {"bytes_per_repeat", "bytes", "40MiB"},
    {"joules", "J", "30J"},
    {"watts", "W", "300W"},
    {"percent", "%", "90%"},
    {"mhz", "MHz", "1500MHz"},
    {"celsius", "Cel", "80C"},
    {"db", "dB", "40dB"},
    {"rank", "", "10"}, /* these two lie among figures that have a unit */
    {"ranks", "", "10"},
};

/* Sizes and times are left to base/units.h, so that they read as in every other option. */
static const struct {
    const char *unit, *suffix;
    long double scale;
} multiples[] = {
    {"J", "uJ", 1e-6L}, {"J", "µJ", 1e-6L},   {"J", "mJ", 1e-3L},  {"J", "kJ", 1e3L},
    {"J", "MJ", 1e6L},  {"J", "Wh", 3600},    {"J", "kWh", 36e5L}, {"W", "mW", 1e-3L},
    {"W", "kW", 1e3L},  {"MHz", "GHz", 1e3L}, {"Cel", "C", 1},     {"Cel", "°C", 1},
    {"1/s", "/s", 1},
};

const char *figure_unit(const char *key, const char *inherited)
{
    for (size_t i = 0; i < LENGTH(units); i++) {
        const size_t before = strlen(key) - strlen(units[i].words);
        if (ends_with(key, units[i].words) && (!before || key[before - 1] == '_'))
            return units[i].unit;
    }
    return inherited;
}

static long double size_scale(const char *suffix, size_t length)
{
    char one[8];
    uint64_t bytes;
    const bool fits = snprintf(one, sizeof one, "1%.*s", (int)length, suffix) < (int)sizeof one;
    return fits && isalpha((unsigned char)*suffix) && parse_size(one, &bytes) ? bytes : 0;
}

long double figure_unit_scale(const char *unit, const char *suffix)
{
    if (!*suffix || strcmp(suffix, unit) == 0)
        return 1;
    if (strcmp(unit, "s") == 0)
        return time_unit_ns(suffix) / 1e9L;
    if (strcmp(unit, "bytes") == 0)
        return size_scale(suffix, strlen(suffix));
    if (strcmp(unit, "bytes/s") == 0)
        return ends_with(suffix, "/s") ? size_scale(suffix, strlen(suffix) - 2) : 0;
    for (size_t i = 0; i < LENGTH(multiples); i++) {
        if (strcmp(unit, multiples[i].unit) == 0 && strcmp(suffix, multiples[i].suffix) == 0)
            return multiples[i].scale;
    }
    return 0;
}

const char *figure_unit_example(const char *unit)
{
    size_t i = 0;
    while (i + 1 < LENGTH(units) && strcmp(unit, units[i].unit) != 0)
        i++;
    return units[i].example;
}

struct quantity format_figure(double value, const char *unit)
{
    if (strcmp(unit, "s") == 0)
        return format_seconds(value);
    if (strcmp(unit, "bytes") == 0)
        return format_bytes(value);
    if (strcmp(unit, "bytes/s") == 0)
        return format_byte_rate(value);
    struct quantity quantity = format_number(value);
    const char *ending = strcmp(unit, "1/s") == 0 ? "/s" : strcmp(unit, "Cel") == 0 ? "°C" : unit;
    const size_t length = strlen(quantity.text);
    snprintf(quantity.text + length, sizeof quantity.text - length, "%s%s",
             strchr("/%", *ending) ? "" : " ", ending);
    return quantity;
}

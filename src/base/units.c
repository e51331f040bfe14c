#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

static double magnitude(double number)
{
    return number < 0 ? -number : number;
}

/* Three significant digits, or all the whole digits if there are more. */
static struct quantity rounded(double value, const char *unit)
{
    const double size = magnitude(value);
    const int decimals = size == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, size > 1e15 ? "%.*g%s" : "%.*f%s",
             size > 1e15 ? 3 : decimals, value, unit);
    return quantity;
}

struct quantity format_seconds(double seconds)
{
    static const char *const units[] = {" s", " ms", " µs", " ns"};
    size_t unit = 0;
    for (; seconds != 0 && magnitude(seconds) < 0.9995 && unit + 1 < LENGTH(units); unit++)
        seconds *= 1000;
    return rounded(seconds, units[unit]);
}

struct quantity format_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    size_t unit = 0;
    for (; magnitude(bytes) >= 1024 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    struct quantity quantity = rounded(bytes, units[unit]);
    if (unit == 0)
        snprintf(quantity.text, sizeof quantity.text, "%.0f B", bytes);
    return quantity;
}

struct quantity format_byte_rate(double bytes_per_second)
{
    static const char *const units[] = {" B/s", " kB/s", " MB/s", " GB/s", " TB/s"};
    size_t unit = 0;
    for (; magnitude(bytes_per_second) >= 999.5 && unit + 1 < LENGTH(units); unit++)
        bytes_per_second /= 1000;
    return rounded(bytes_per_second, units[unit]);
}

struct quantity format_number(double number)
{
    struct quantity quantity;
    const double size = magnitude(number);
    if (!(size < 1e18) || (size < 99.95 && size != (double)(long long)size)) {
        snprintf(quantity.text, sizeof quantity.text, "%.3g", number);
        return quantity;
    }
    char digits[24], *out = quantity.text;
    const int length = snprintf(digits, sizeof digits, "%.0f", size);
    if (number < 0)
        *out++ = '-';
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    return quantity;
}

struct quantity format_percent(double percent)
{
    struct quantity quantity = {"<0.1%"};
    const double size = magnitude(percent);
    if (size == 0 || size >= 0.1)
        snprintf(quantity.text, sizeof quantity.text, "%.*f%%", size != 0 && size < 1, percent);
    return quantity;
}

int64_t time_unit_ns(const char *suffix)
{
    static const struct {
        const char *suffix;
        int64_t ns;
    } units[] = {{"ns", 1},           {"us", 1000},         {"µs", 1000},
                 {"ms", MILLISECOND}, {"", SECOND},         {"s", SECOND},
                 {"m", 60 * SECOND},  {"min", 60 * SECOND}, {"h", 3600 * SECOND}};
    for (size_t i = 0; i < LENGTH(units); i++) {
        if (strcmp(suffix, units[i].suffix) == 0)
            return units[i].ns;
    }
    return 0;
}

bool parse_duration(const char *text, int64_t *ns)
{
    const double year_ns = 366 * 86400e9;
    char *suffix;
    const double value = strtod(text, &suffix);
    const double total = value * (double)time_unit_ns(suffix + strspn(suffix, " "));
    if (!(total >= 1 && total < year_ns))
        return false;
    *ns = (int64_t)total;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    char *suffix;
    double value = strtod(text, &suffix);
    suffix += strspn(suffix, " ");
    const char *prefix = *suffix ? strchr(prefixes, *suffix | ' ') : NULL;
    suffix += prefix != NULL;
    const bool decimal = strcasecmp(suffix, "B") == 0;
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        value *= decimal ? 1000 : 1024;
    if (!(value >= 1 && value <= 0x1p60) ||
        (*suffix && !decimal && !(prefix && strcasecmp(suffix, "iB") == 0)))
        return false;
    *bytes = (uint64_t)value;
    return true;
}

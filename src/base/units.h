/* Quantities as people write and read them. */
#ifndef ASSAY_BASE_UNITS_H
#define ASSAY_BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `format_seconds(x).text` can stand in a printf call. */
struct quantity {
    char text[40];
};

struct quantity format_seconds(double seconds); /* 1.23 ms */
struct quantity format_bytes(double bytes);     /* 4.00 MiB */
struct quantity format_number(double number);   /* 12,345 or 0.123 */
struct quantity format_percent(double percent); /* 97% or 0.4%; never 0% unless it is zero */

/* 2.00 GB/s. Unlike sizes, rates are decimal, as links and disks are rated. */
struct quantity format_byte_rate(double bytes_per_second);

/* Of "ns", "us", "µs", "ms", "s" or none, "m" or "min", and "h". Anything else gives 0. */
int64_t time_unit_ns(const char *suffix);

/* Reads "90", "1.5s", "200ms", "2m" or "1h". False unless it is a positive time under a year. */
bool parse_duration(const char *text, int64_t *ns);

/* Reads "4096", "512MiB", "1.5G" (binary too) or "40GB". False unless it is from 1 B to 1 EiB. */
bool parse_size(const char *text, uint64_t *bytes);

#endif

/* What every unit test needs: cmocka, seeded random numbers, and a few more assertions. */
#ifndef UNIT_SUPPORT_H
#define UNIT_SUPPORT_H

/* cmocka 1.1 needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

#define TEST(name) static void name(UNUSED void **state)

/* The same seed gives the same numbers on every machine. */
void random_seed(uint64_t seed);
uint64_t random_bits(void);
int64_t random_below(int64_t limit);
void random_fill(void *bytes, size_t size);

void check_near(double value, double truth, double tolerance, const char *file, int line);
#define assert_near(value, truth, tolerance) check_near(value, truth, tolerance, __FILE__, __LINE__)

void check_contains(const char *text, const char *part, const char *file, int line);
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

#endif

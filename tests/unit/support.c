/* Seeded random numbers (SplitMix64), and assertions that print what they compared. */
#include "support.h"

#include <math.h>

static uint64_t random_state;

void random_seed(uint64_t seed)
{
    random_state = seed;
}

uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t random_below(int64_t limit)
{
    return (int64_t)(random_bits() % (uint64_t)limit);
}

void random_fill(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)random_bits();
}

void check_near(double value, double truth, double tolerance, const char *file, int line)
{
    if (!(fabs(value - truth) <= tolerance))
        fail_msg("%s:%d: %.12g is not within %g of %.12g", file, line, value, tolerance, truth);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part))
        fail_msg("%s:%d: \"%s\" lacks \"%s\"", file, line, text ? text : "(null)", part);
}

#include "base/random.h"

#include <sys/random.h>

#include "base/clock.h"

uint64_t random_fresh_seed(void)
{
    uint64_t seed = (uint64_t)clock_now_ns();
    return getrandom(&seed, sizeof seed, GRND_NONBLOCK) < 0 ? random_next(&seed) : seed;
}

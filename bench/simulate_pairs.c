/*
 * simulate-pairs ARMS PAIRS COMPARISONS NOISE PERIOD PHASE: compares an imagined program with
 * itself through the paired engine, with a threshold of 0, and prints in how many comparisons some
 * candidate was called faster or slower. PAIRS below 0 stops when the verdict is clear, with a
 * budget of that many pairs. NOISE names any of drift, walk, sine, square, outliers and tails.
 * PERIOD and PHASE are the wave's, in runs. The same arguments give the same result.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/paired.h"
#include "base/random.h"

struct noise {
    bool drift, walk, sine, square, outliers, tails;
    double period, phase, level;
    uint64_t random;
};

static double uniform(struct noise *noise)
{
    return ((double)(random_next(&noise->random) >> 12) + 0.5) * 0x1p-52;
}

static double normal(struct noise *noise)
{
    const double radius = sqrt(-2 * log(uniform(noise)));
    return radius * cos(2 * M_PI * uniform(noise));
}

/* It depends on when the run is made, and never on the arm. */
static double time_of_run(struct noise *noise, int64_t run)
{
    const double cycle = fmod((double)run + noise->phase, noise->period) / noise->period;
    double time = exp(0.01 * normal(noise));
    if (noise->drift)
        time *= 1 + 0.02 * (double)run;
    if (noise->walk)
        time *= exp(noise->level += 0.03 * normal(noise));
    if (noise->sine)
        time *= 1 + 0.2 * sin(2 * M_PI * cycle);
    if (noise->square && cycle < 0.5)
        time *= 1.3;
    if (noise->outliers && uniform(noise) < 0.05)
        time *= 10;
    if (noise->tails) /* Pareto, with no finite variance */
        time *= pow(uniform(noise), -1 / 1.2);
    return time;
}

static bool gives_false_verdict(const struct paired_options *options, struct noise *noise)
{
    struct paired_engine engine;
    struct paired_turn turn;
    int64_t runs = 0;
    noise->level = 0;
    paired_start(&engine, options);
    for (; paired_next(&engine, runs, &turn); runs++)
        paired_observe(&engine, time_of_run(noise, runs));
    const struct paired_table table = {engine.values.items, (size_t)runs / options->arms};
    bool wrong = false;
    for (size_t arm = 1; arm < options->arms; arm++) {
        struct paired_verdict verdict;
        if (engine.stop == STOP_NO_MEMORY || !paired_judge(options, table, arm, &verdict))
            abort();
        wrong |= verdict.speed == SPEED_FASTER || verdict.speed == SPEED_SLOWER;
    }
    paired_free(&engine);
    return wrong;
}

static struct noise noise_named(const char *names, const char *period, const char *phase)
{
    return (struct noise){
        .drift = strstr(names, "drift"),
        .walk = strstr(names, "walk"),
        .sine = strstr(names, "sine"),
        .square = strstr(names, "square"),
        .outliers = strstr(names, "outliers"),
        .tails = strstr(names, "tails"),
        .period = strtod(period, NULL),
        .phase = strtod(phase, NULL),
    };
}

int main(int count, char **words)
{
    const long arms = count == 7 ? strtol(words[1], NULL, 10) : 0;
    if (arms < 2 || arms > PAIRED_MOST_ARMS) {
        fputs("usage: simulate-pairs ARMS PAIRS COMPARISONS NOISE PERIOD PHASE\n", stderr);
        return 2;
    }
    const long pairs = strtol(words[2], NULL, 10);
    struct noise noise = noise_named(words[4], words[5], words[6]);
    /* The engine's clock counts runs. */
    struct paired_options options = {.arms = (size_t)arms,
                                     .pairs = pairs > 0 ? (uint64_t)pairs : 0,
                                     .budget_ns = pairs > 0 ? 0 : -pairs * arms};
    long wrong = 0;
    for (long left = strtol(words[3], NULL, 10); left > 0; left--) {
        options.seed = random_next(&noise.random);
        wrong += gives_false_verdict(&options, &noise);
    }
    printf("%ld\n", wrong);
    return 0;
}

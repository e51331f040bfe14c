#include "analysis/ratios.h"

#include <math.h>

#include "base/array.h"
#include "base/macros.h"

static int ascending(const void *a, const void *b)
{
    return THREE_WAY(*(const double *)a, *(const double *)b);
}

void sort_doubles(double *values, size_t count)
{
    if (count)
        qsort(values, count, sizeof *values, ascending);
}

double quantile(const double *sorted, size_t count, double share)
{
    const double place = share * (double)(count - 1);
    const size_t below = (size_t)place, above = MIN(below + 1, count - 1);
    return sorted[below] + (place - (double)below) * (sorted[above] - sorted[below]);
}

/* How many blocks have each lead: their pairs beyond a bound, less those that aren't. */
struct leads {
    size_t blocks[2 * RATIOS_LONGEST_BLOCK + 1]; /* by the lead plus the block's length */
    size_t pairs, pairs_beyond;
};

/* The chance of `heads` or more in `tosses` of a fair coin. */
static double coin_tail(size_t heads, size_t tosses)
{
    if (2 * heads <= tosses)
        return 1; /* a half or more, and no caller needs to know more than that */
    int sign;
    const double n = (double)tosses, k = (double)heads;
    double term = exp(lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign) -
                      n * M_LN2);
    double sum = 0;
    for (size_t i = heads; i <= tosses && term > sum * 1e-12; i++) {
        sum += term;
        term *= (double)(tosses - i) / (double)(i + 1);
    }
    return sum;
}

/*
 * A gambler stakes a share of their wealth on each block's lead. At the true median that is a fair
 * game, so the wealth ever reaches 1 / tail with a chance of at most `tail` (Ville's inequality).
 * The capital is split: bold stakes settle a plain difference soon, and timid ones a slight one.
 */
static double wealth(const struct leads *leads, size_t block_pairs)
{
    static const double stakes[] = {1, 0.8, 0.6, 0.4, 0.25, 0.12, 0.06, 0.02};
    static const double capital[] = {0.2, 0.2, 0.15, 0.15, 0.1, 0.08, 0.07, 0.05};
    double total = 0;
    for (size_t i = 0; i < LENGTH(stakes); i++) {
        double growth = 0;
        for (size_t index = 0; index <= 2 * block_pairs; index++) {
            const double lead = (double)index / (double)block_pairs - 1;
            if (leads->blocks[index])
                growth += (double)leads->blocks[index] * log(1 + stakes[i] * lead);
        }
        total += capital[i] * exp(growth);
    }
    return total;
}

static bool is_convincing(const struct leads *leads, struct interval_rule rule)
{
    if (rule.sequential)
        return wealth(leads, rule.block_pairs) * rule.tail >= 1;
    if (coin_tail(leads->pairs_beyond, leads->pairs) > rule.tail)
        return false;
    /* Balance leaves fewer orders than tossing a coin for each pair would: about one pair fewer. */
    if (rule.pooled)
        return coin_tail(leads->pairs - 1, leads->pairs - 1) <= rule.tail;
    size_t ahead = 0, behind = 0;
    for (size_t lead = 1; lead <= rule.block_pairs; lead++) {
        ahead += leads->blocks[rule.block_pairs + lead];
        behind += leads->blocks[rule.block_pairs - lead];
    }
    return coin_tail(ahead, ahead + behind) <= rule.tail;
}

/* Whether the median surely lies above `bound`, or with a `side` of -1, below it. */
static bool lies_beyond(const double *ratios, size_t count, struct interval_rule rule, double bound,
                        int side)
{
    struct leads leads = {.pairs = count};
    for (size_t first = 0; first < count; first += rule.block_pairs) {
        size_t index = rule.block_pairs;
        for (size_t i = first; i < MIN(first + rule.block_pairs, count); i++) {
            const bool beyond = side * ratios[i] >= side * bound;
            index = beyond ? index + 1 : index - 1;
            leads.pairs_beyond += beyond;
        }
        leads.blocks[index]++;
    }
    return is_convincing(&leads, rule);
}

/* The innermost ratio that is still sure, given that the outermost is. */
static double find_bound(const double *ratios, const double *sorted, size_t count,
                         struct interval_rule rule, int side)
{
    size_t sure = 0, unsure = (count + 1) / 2;
    while (unsure - sure > 1) {
        const size_t rank = sure + (unsure - sure) / 2;
        const double bound = sorted[side > 0 ? rank : count - 1 - rank];
        *(lies_beyond(ratios, count, rule, bound, side) ? &sure : &unsure) = rank;
    }
    return sorted[side > 0 ? sure : count - 1 - sure];
}

struct ratio_interval ratio_interval(const double *ratios, const double *sorted, size_t count,
                                     struct interval_rule rule)
{
    struct ratio_interval interval = {.median = quantile(sorted, count, 0.5)};
    interval.bounded = lies_beyond(ratios, count, rule, sorted[0], 1);
    if (interval.bounded) {
        interval.low = find_bound(ratios, sorted, count, rule, 1);
        interval.high = find_bound(ratios, sorted, count, rule, -1);
    }
    return interval;
}

size_t ratio_pairs_needed(struct interval_rule rule)
{
    for (size_t pairs = 1;; pairs++) {
        struct leads all_ahead = {.pairs = pairs, .pairs_beyond = pairs};
        all_ahead.blocks[2 * rule.block_pairs] = pairs / rule.block_pairs;
        if (pairs % rule.block_pairs)
            all_ahead.blocks[rule.block_pairs + pairs % rule.block_pairs] = 1;
        if (is_convincing(&all_ahead, rule))
            return pairs;
    }
}

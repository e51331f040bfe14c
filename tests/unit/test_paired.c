/* analysis/paired and analysis/ratios: the order of turns, known values, and seeded error rates. */
#include <math.h>

#include "analysis/paired.h"
#include "base/clock.h"
#include "support.h"

typedef double model(struct paired_turn turn, int64_t run);

struct outcome {
    enum paired_stop stop;
    struct paired_verdict verdicts[PAIRED_MOST_ARMS];
};

/* Every run after the warm-up takes `run_ns` of the budget. */
static struct outcome play(struct paired_options options, model *value_of, int64_t run_ns)
{
    struct paired_engine engine;
    struct paired_turn turn;
    int64_t runs = 0;
    paired_start(&engine, &options);
    for (; paired_next(&engine, runs * run_ns, &turn); runs += !turn.warmup)
        paired_observe(&engine, value_of(turn, runs));
    struct outcome outcome = {.stop = engine.stop};
    const struct paired_table table = {engine.values.items, (size_t)runs / options.arms};
    for (size_t arm = 1; arm < options.arms; arm++)
        assert_true(paired_judge(&options, table, arm, &outcome.verdicts[arm]));
    paired_free(&engine);
    return outcome;
}

static double level(UNUSED struct paired_turn turn, UNUSED int64_t run)
{
    return 1;
}

static double halved(struct paired_turn turn, UNUSED int64_t run)
{
    return turn.warmup ? 1000 : turn.arm ? 1 : 2;
}

static double undecidable(struct paired_turn turn, UNUSED int64_t run)
{
    return !turn.arm ? 1 : turn.round % 2 ? 2 : 0.5;
}

static double erratic(struct paired_turn turn, UNUSED int64_t run)
{
    return !turn.arm ? 1 : turn.round == 3 ? 40 : 0.5;
}

/* Drift, a square wave as long as a block of two arms, and a heavy tail. */
static double disturbed(UNUSED struct paired_turn turn, int64_t run)
{
    const double tail = pow((double)(1 + random_below(1000000)) / 1e6, -0.1);
    return (1 + 0.01 * (double)run) * ((run + 1) % 4 < 2 ? 1.3 : 1) * tail;
}

static double disturbed_and_faster(struct paired_turn turn, int64_t run)
{
    return disturbed(turn, run) * (turn.arm ? 0.6 : 1);
}

static void take_order(size_t arms, uint64_t seed, uint8_t *order, size_t turns)
{
    struct paired_engine engine;
    struct paired_turn turn;
    paired_start(&engine,
                 &(struct paired_options){.arms = arms, .seed = seed, .pairs = PAIRED_MOST_PAIRS});
    for (size_t i = 0; i < turns; i++) {
        assert_true(paired_next(&engine, 0, &turn));
        assert_int_equal(turn.round, i / arms);
        order[i] = (uint8_t)turn.arm;
        paired_observe(&engine, 1);
    }
    paired_free(&engine);
}

/* The ratios are 1 to `count`, in an order that gives each block a low and a high one. */
static struct paired_verdict judge_ranks(size_t count, size_t arms)
{
    double values[4 * 100];
    for (size_t i = 0; i < count * arms; i++) {
        const size_t round = i / arms, rank = round % 2 ? count - round / 2 : 1 + round / 2;
        values[i] = i % arms ? (double)rank : 1;
    }
    struct paired_verdict verdict;
    assert_true(paired_judge(&(struct paired_options){.arms = arms, .pairs = count},
                             (struct paired_table){values, count}, 1, &verdict));
    return verdict;
}

TEST(every_block_is_a_latin_square)
{
    for (size_t arms = 2; arms <= PAIRED_MOST_ARMS; arms++) {
        uint8_t order[3 * PAIRED_MOST_ARMS * PAIRED_MOST_ARMS];
        take_order(arms, arms, order, 3 * arms * arms);
        for (size_t line = 0; line < 3 * arms; line++) {
            const uint8_t *block = order + line / arms * arms * arms;
            uint32_t in_round = 0, in_position = 0;
            for (size_t i = 0; i < arms; i++) {
                in_round |= 1U << block[line % arms * arms + i];
                in_position |= 1U << block[i * arms + line % arms];
            }
            assert_int_equal(in_round, (1U << arms) - 1);
            assert_int_equal(in_position, (1U << arms) - 1);
        }
    }
}

TEST(a_few_pairs_are_one_balanced_block_in_any_order)
{
    enum { PAIRS = 8, BALANCED_ORDERS = 70 };
    bool seen[1 << PAIRS] = {false};
    size_t distinct = 0;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct paired_engine engine;
        paired_start(&engine, &(struct paired_options){.arms = 2, .seed = seed, .pairs = PAIRS});
        unsigned leaders = 0;
        for (struct paired_turn turn; paired_next(&engine, 0, &turn); paired_observe(&engine, 1))
            leaders |= engine.turns % 2 ? 0 : (unsigned)turn.arm << turn.round;
        paired_free(&engine);
        assert_int_equal(__builtin_popcount(leaders), PAIRS / 2);
        distinct += !seen[leaders];
        seen[leaders] = true;
    }
    assert_int_equal(distinct, BALANCED_ORDERS);
}

TEST(the_order_follows_the_seed_and_no_pattern)
{
    enum { BLOCKS = 2000, TURNS = 4 * BLOCKS };
    uint8_t order[TURNS], again[TURNS], other[TURNS];
    take_order(2, 7, order, TURNS);
    take_order(2, 7, again, TURNS);
    take_order(2, 8, other, TURNS);
    assert_memory_equal(order, again, TURNS);
    assert_memory_not_equal(order, other, TURNS);
    for (size_t lag = 1; lag <= 64; lag++) {
        double repeats = 0;
        for (size_t block = lag; block < BLOCKS; block++)
            repeats += order[4 * block] == order[4 * (block - lag)];
        assert_near(repeats / (double)(BLOCKS - lag), 0.5, 0.05);
    }
}

TEST(an_arm_is_described_by_its_own_values)
{
    const double values[] = {9, 3, 9, 100, 9, 1, 9, 4, 9, 2};
    struct arm_statistics statistics;
    assert_true(paired_describe(2, (struct paired_table){values, 5}, 1, &statistics));
    assert_near(statistics.median, 3, 0);
    assert_near(statistics.mean, 22, 0);
    assert_near(statistics.p95, 4 + 0.8 * 96, 1e-9);
    assert_near(statistics.max, 100, 0);
    assert_false(paired_describe(2, (struct paired_table){values, 0}, 1, &statistics));
}

/* The lower rank is the largest k with P(Binomial(count, 1/2) < k) <= 2.5% / candidates. */
TEST(a_fixed_count_gives_the_sign_tests_interval)
{
    static const struct {
        size_t arms, count, rank;
    } known[] = {{2, 7, 1}, {2, 8, 1}, {2, 9, 2}, {2, 10, 2}, {2, 100, 40}, {4, 8, 1}, {4, 20, 5}};
    for (size_t i = 0; i < LENGTH(known); i++) {
        const struct paired_verdict verdict = judge_ranks(known[i].count, known[i].arms);
        const double middle = (double)(known[i].count + 1) / 2;
        assert_near(verdict.ratio.median, middle, 0);
        assert_near(verdict.total_ratio, middle, 0);
        assert_near(verdict.ratio.low, (double)known[i].rank, 0);
        assert_near(verdict.ratio.high, 2 * middle - (double)known[i].rank, 0);
    }
}

TEST(pairs_that_move_with_their_block_widen_the_interval)
{
    const double ratios[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    const struct ratio_interval alone = ratio_interval(
        ratios, ratios, LENGTH(ratios), (struct interval_rule){.block_pairs = 1, .tail = 0.025});
    const struct ratio_interval blocked = ratio_interval(
        ratios, ratios, LENGTH(ratios), (struct interval_rule){.block_pairs = 2, .tail = 0.025});
    assert_true(alone.low == 3 && alone.high == 10);
    assert_true(blocked.low == 1 && blocked.high == 12);
}

TEST(too_few_pairs_give_no_interval_and_no_verdict)
{
    for (uint64_t pairs = 1; pairs <= 40; pairs++) {
        const struct outcome outcome =
            play((struct paired_options){.arms = 2, .pairs = pairs}, halved, 1);
        assert_int_equal(outcome.stop, STOP_COUNT);
        assert_int_equal(outcome.verdicts[1].pairs, pairs);
        assert_true(pairs >= 7 || outcome.verdicts[1].pairs_needed == 7);
        assert_int_equal(outcome.verdicts[1].ratio.bounded, pairs >= 7);
        assert_int_equal(outcome.verdicts[1].speed, pairs >= 7 ? SPEED_FASTER : SPEED_UNRESOLVED);
    }
}

TEST(a_plain_difference_stops_early_and_the_warm_up_is_not_counted)
{
    const struct outcome outcome = play((struct paired_options){.arms = 2, .warmup = 3}, halved, 1);
    assert_int_equal(outcome.stop, STOP_CLEAR);
    assert_int_equal(outcome.verdicts[1].pairs, 14);
    assert_int_equal(outcome.verdicts[1].speed, SPEED_FASTER);
    assert_near(outcome.verdicts[1].total_ratio, 0.5, 0);
}

TEST(same_means_within_the_threshold)
{
    assert_int_equal(play((struct paired_options){.arms = 2}, level, 1).verdicts[1].speed,
                     SPEED_SAME);
    struct paired_options options = {.arms = 2, .threshold = 0.5};
    assert_int_equal(play(options, halved, 1).verdicts[1].speed, SPEED_SAME);
    options.threshold = 0.49;
    assert_int_equal(play(options, halved, 1).verdicts[1].speed, SPEED_FASTER);
}

TEST(totals_that_disagree_leave_it_unresolved)
{
    const struct paired_verdict verdict =
        play((struct paired_options){.arms = 2, .pairs = 20}, erratic, 1).verdicts[1];
    assert_int_equal(verdict.by_median, SPEED_FASTER);
    assert_near(verdict.total_ratio, (19 * 0.5 + 40) / 20, 1e-12);
    assert_int_equal(verdict.speed, SPEED_UNRESOLVED);
    /* The totals come round after 80 pairs, which must not be taken as the moment to stop. */
    assert_int_equal(play((struct paired_options){.arms = 2, .budget_ns = 400}, erratic, 1).stop,
                     STOP_BUDGET);
}

TEST(a_rate_turns_the_verdict_round_and_is_totalled_as_times)
{
    struct paired_options options = {.arms = 2, .pairs = 10, .higher_is_better = true};
    assert_int_equal(play(options, halved, 1).verdicts[1].speed, SPEED_SLOWER);
    assert_near(play(options, undecidable, 1).verdicts[1].total_ratio, 2 / (0.5 + 2), 1e-12);
}

TEST(the_budget_ends_it_with_the_block)
{
    const struct outcome outcome =
        play((struct paired_options){.arms = 3, .budget_ns = 19}, undecidable, 1);
    assert_int_equal(outcome.stop, STOP_BUDGET);
    assert_int_equal(outcome.verdicts[1].pairs, 9);
    const struct paired_options usual = {.arms = 2};
    assert_int_equal(play(usual, undecidable, SECOND / 4).verdicts[1].pairs, 60);
    assert_int_equal(play(usual, undecidable, 0).verdicts[1].pairs, PAIRED_MOST_PAIRS);
    assert_int_equal(play(usual, halved, 60 * SECOND).verdicts[1].speed, SPEED_FASTER);
}

TEST(intervals_cover_the_truth_and_false_verdicts_are_rare)
{
    enum { COMPARISONS = 400 };
    const struct paired_options all[] = {{.arms = 2, .budget_ns = 160},
                                         {.arms = 4, .budget_ns = 320},
                                         {.arms = 2, .pairs = 12},
                                         {.arms = 4, .pairs = 32}};
    random_seed(1);
    for (size_t i = 0; i < LENGTH(all); i++) {
        struct paired_options options = all[i];
        int wrong = 0, missed = 0, found = 0;
        for (options.seed = 0; options.seed < COMPARISONS; options.seed++) {
            const struct outcome equal = play(options, disturbed, 1);
            const struct outcome unequal = play(options, disturbed_and_faster, 1);
            bool any_wrong = false, any_missed = false;
            for (size_t arm = 1; arm < options.arms; arm++) {
                const struct ratio_interval ratio = unequal.verdicts[arm].ratio;
                any_wrong |= equal.verdicts[arm].speed != SPEED_UNRESOLVED;
                any_missed |= ratio.low > 0.6 || ratio.high < 0.6;
            }
            wrong += any_wrong;
            missed += any_missed;
            found += unequal.verdicts[1].speed == SPEED_FASTER;
        }
        assert_in_range(wrong, 0, COMPARISONS / 20);
        assert_in_range(missed, 0, COMPARISONS / 20);
        assert_in_range(found, COMPARISONS / 2, COMPARISONS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_is_a_latin_square),
        cmocka_unit_test(a_few_pairs_are_one_balanced_block_in_any_order),
        cmocka_unit_test(the_order_follows_the_seed_and_no_pattern),
        cmocka_unit_test(an_arm_is_described_by_its_own_values),
        cmocka_unit_test(a_fixed_count_gives_the_sign_tests_interval),
        cmocka_unit_test(pairs_that_move_with_their_block_widen_the_interval),
        cmocka_unit_test(too_few_pairs_give_no_interval_and_no_verdict),
        cmocka_unit_test(a_plain_difference_stops_early_and_the_warm_up_is_not_counted),
        cmocka_unit_test(same_means_within_the_threshold),
        cmocka_unit_test(totals_that_disagree_leave_it_unresolved),
        cmocka_unit_test(a_rate_turns_the_verdict_round_and_is_totalled_as_times),
        cmocka_unit_test(the_budget_ends_it_with_the_block),
        cmocka_unit_test(intervals_cover_the_truth_and_false_verdicts_are_rare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

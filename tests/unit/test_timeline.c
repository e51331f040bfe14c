/* analysis/timeline: its order, its bound on memory, late items, and the union of spans. */
#include "analysis/timeline.h"
#include "support.h"

enum { COUNT = 1000, SPACING_NS = 10, LONGEST_NS = 25 };

struct visits {
    size_t count;
    uint32_t order[COUNT];
    struct coverage coverage;
};

static struct timeline_item items[COUNT];

static void visit(void *self, const struct timeline_item *item)
{
    struct visits *visits = self;
    visits->order[visits->count++] = item->process;
    coverage_add(&visits->coverage, item->span);
}

/* Numbers the items in the order of their starts, and shuffles each block of them. */
static void make_items(size_t block)
{
    for (size_t i = 0; i < COUNT; i++) {
        const int64_t begin_ns = (int64_t)i * SPACING_NS + 1;
        const size_t other = i - (size_t)random_below((int64_t)(i % block) + 1);
        items[i] = items[other];
        items[other] = (struct timeline_item){{begin_ns, begin_ns + random_below(LONGEST_NS)},
                                              .process = (uint32_t)i};
    }
}

/* Gives whether an item was late. */
static bool play(size_t reach, struct visits *visits)
{
    struct timeline timeline = {.visit = visit, .self = visits, .reach = reach};
    for (size_t i = 0; i < COUNT; i++) {
        timeline_add(&timeline, items[i]);
        assert_true(timeline.waiting.count / 2 <= reach);
    }
    timeline_finish(&timeline);
    assert_int_equal(visits->count, COUNT);
    return timeline.late;
}

static bool is_in_order(const struct visits *visits)
{
    for (size_t i = 0; i < COUNT; i++) {
        if (visits->order[i] != i)
            return false;
    }
    return true;
}

static int64_t covered_by_counting(void)
{
    bool covered[COUNT * SPACING_NS + LONGEST_NS] = {0};
    int64_t count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        for (int64_t ns = items[i].span.begin_ns; ns < items[i].span.end_ns; ns++) {
            count += !covered[ns];
            covered[ns] = true;
        }
    }
    return count;
}

TEST(disorder_within_reach_is_undone_and_overlap_counts_once)
{
    random_seed(1);
    for (size_t reach = 1; reach < 2 * COUNT; reach += reach / 4 + 1) {
        struct visits visits = {0};
        make_items(reach);
        assert_false(play(reach, &visits));
        assert_true(is_in_order(&visits));
        assert_int_equal(visits.coverage.covered_ns, covered_by_counting());
    }
}

TEST(a_wrong_order_is_always_flagged)
{
    size_t late_rounds = 0;
    random_seed(2);
    for (int round = 0; round < 300; round++) {
        struct visits visits = {0};
        make_items((size_t)random_below(40) + 1);
        const bool late = play((size_t)random_below(40) + 1, &visits);
        assert_int_equal(late, !is_in_order(&visits));
        late_rounds += late;
    }
    assert_true(late_rounds > 30 && late_rounds < 270);
}

TEST(unlimited_reach_sorts_anything)
{
    struct visits visits = {0};
    random_seed(3);
    make_items(COUNT);
    assert_false(play(SIZE_MAX, &visits));
    assert_true(is_in_order(&visits));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(disorder_within_reach_is_undone_and_overlap_counts_once),
        cmocka_unit_test(a_wrong_order_is_always_flagged),
        cmocka_unit_test(unlimited_reach_sorts_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

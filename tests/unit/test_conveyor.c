/* loader/conveyor: the order of copies, their joining, and when a slot may be filled again. */
#include "loader/conveyor.h"
#include "support.h"

enum { SLOT_BYTES = 16384, SLOTS = 16, MOST_SEEN = 64 };

static struct conveyor conveyor;
static struct chunk_plan plan;
static uint8_t ring[SLOTS * SLOT_BYTES];
static struct {
    uint64_t to, size;
} seen[MOST_SEEN];
static size_t seen_count, may_land;

static enum status see(UNUSED struct link *link, struct copy_list *copies,
                       UNUSED struct error *error)
{
    for (size_t i = 0; i < copies->count; i++, seen_count++) {
        assert_true(copies->from[i] + copies->sizes[i] <= (uintptr_t)ring + sizeof ring);
        seen[seen_count].to = copies->to[i];
        seen[seen_count].size = copies->sizes[i];
    }
    return STATUS_OK;
}

static enum status land(UNUSED struct link *link, UNUSED size_t flight, bool *landed,
                        UNUSED struct error *error)
{
    *landed = may_land > 0;
    may_land -= *landed;
    return STATUS_OK;
}

/* The spans' destinations are their offsets in the file. */
static void start(struct load_span *spans, size_t count)
{
    static const struct link_ops ops = {.send = see, .poll = land};
    static struct link link = {.ops = &ops};
    const struct tuning tuning = {.threads = SLOTS, .depth = 1, .flights = 2};
    span_list list = {.items = spans, .count = count};
    struct error error;
    ARRAY_FREE(plan.extents);
    assert_int_equal(chunks_plan(&list, SLOT_BYTES, &plan, &error), STATUS_OK);
    conveyor_start(&conveyor, &link, &tuning);
    seen_count = may_land = 0;
}

static void fill(uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end; number++) {
        struct slot *slot = conveyor_slot_for(&conveyor, number);
        assert_non_null(slot);
        slot->chunk = chunks_get(&plan, number);
        slot->data = ring + (slot - conveyor.slots) * SLOT_BYTES;
        slot->is_ready = true;
    }
}

/* Gives how many copies have been sent in all. */
static size_t turn(size_t landings)
{
    struct error error;
    may_land = landings;
    assert_int_equal(conveyor_turn(&conveyor, &error), STATUS_OK);
    return seen_count;
}

static void expect_copy(size_t index, uint64_t first_chunk, uint64_t chunks)
{
    assert_int_equal(seen[index].to, first_chunk * SLOT_BYTES);
    assert_int_equal(seen[index].size, chunks * SLOT_BYTES);
}

static void slots_that_wait_become_one_copy(UNUSED void **state)
{
    struct load_span span = {.size = sizeof ring};
    start(&span, 1);
    fill(1, 2);
    assert_int_equal(turn(0), 0);
    fill(0, 1);
    assert_int_equal(turn(0), 1);
    fill(2, 3);
    assert_int_equal(turn(0), 2);
    fill(3, 9);
    assert_int_equal(turn(0), 2);
    assert_int_equal(turn(1), 3);
    expect_copy(0, 0, 2);
    expect_copy(1, 2, 1);
    expect_copy(2, 3, SLOTS / 4);
}

static void neighbouring_tensors_stay_apart(UNUSED void **state)
{
    struct load_span spans[] = {{.size = SLOT_BYTES}, {0, SLOT_BYTES, SLOT_BYTES, SLOT_BYTES}};
    start(spans, LENGTH(spans));
    fill(0, 2);
    assert_int_equal(turn(0), 2);
    expect_copy(1, 1, 1);
}

static void a_slot_is_free_once_landed_and_a_copy_ends_with_the_ring(UNUSED void **state)
{
    struct load_span span = {.size = 2 * sizeof ring};
    start(&span, 1);
    fill(0, 2);
    turn(0);
    fill(2, SLOTS);
    assert_null(conveyor_slot_for(&conveyor, SLOTS));
    turn(1);
    fill(SLOTS, SLOTS + 2);
    assert_null(conveyor_slot_for(&conveyor, SLOTS + 2));
    turn(1);
    turn(1);
    assert_int_equal(turn(1), 6);
    expect_copy(4, SLOTS - 2, 2);
    expect_copy(5, SLOTS, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_that_wait_become_one_copy),
        cmocka_unit_test(neighbouring_tensors_stay_apart),
        cmocka_unit_test(a_slot_is_free_once_landed_and_a_copy_ends_with_the_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* event/ring: wrapping, filling, a writer on another thread, and a writer that scribbles. */
#include <pthread.h>
#include <sched.h>

#include "event/ring.h"
#include "support.h"

enum { RACED_EVENTS = 5000 };

static struct ring ring;

static void reset(uint64_t position)
{
    ring.written = ring.read = position;
}

/* Its size and every byte follow from its number. */
static void make_event(uint32_t number, union event_buffer *event)
{
    const uint16_t size = (uint16_t)(8 + number * 2654435761U % 1021 * 8);
    for (size_t i = 0; i < size; i++)
        event->bytes[i] = (char)(number + i * 7);
    event->header = (struct event){EVENT_NAME, 1, size, number};
}

static bool write_event(uint32_t number)
{
    union event_buffer event;
    make_event(number, &event);
    return ring_write(&ring, &event, event.header.size);
}

/* False if the ring is empty. */
static bool expect_event(uint32_t number)
{
    static union event_buffer event, expected;
    const enum ring_result result = ring_read(&ring, &event);
    if (result == RING_EMPTY)
        return false;
    assert_int_equal(result, RING_EVENT);
    make_event(number, &expected);
    assert_memory_equal(&event, &expected, expected.header.size);
    return true;
}

TEST(an_event_wraps_at_every_word)
{
    for (uint64_t before_end = 0; before_end <= 8192; before_end += 8) {
        reset(RING_BYTES - before_end);
        assert_true(write_event(1) && write_event(2));
        assert_true(expect_event(1) && expect_event(2));
        assert_false(expect_event(3));
    }
}

TEST(a_full_ring_refuses_and_loses_nothing)
{
    uint32_t count = 0;
    reset(RING_BYTES / 2);
    while (write_event(count))
        count++;
    assert_true(ring.written - ring.read > RING_BYTES - 8192);
    for (uint32_t i = 0; i < count; i++)
        assert_true(expect_event(i));
    assert_false(expect_event(count));
    assert_true(write_event(count) && expect_event(count));
}

TEST(every_byte_of_it_can_be_used)
{
    const struct event smallest = {EVENT_NAME, 1, 8, 0};
    size_t count = 0;
    reset(0);
    while (count <= RING_BYTES / 8 && ring_write(&ring, &smallest, sizeof smallest))
        count++;
    assert_int_equal(count, RING_BYTES / 8);
}

static void *write_all_events(UNUSED void *unused)
{
    for (uint32_t i = 0; i < RACED_EVENTS; i++) {
        while (!write_event(i))
            sched_yield();
    }
    return NULL;
}

TEST(a_reader_keeps_up_with_another_thread)
{
    pthread_t writer;
    reset(0);
    assert_int_equal(pthread_create(&writer, NULL, write_all_events, NULL), 0);
    for (uint32_t i = 0; i < RACED_EVENTS; i++) {
        while (!expect_event(i))
            sched_yield();
    }
    pthread_join(writer, NULL);
    assert_true(ring.read > 2 * RING_BYTES);
}

TEST(bad_headers_and_positions_are_corrupt)
{
    static const struct event bad[] = {{1, 1, 0, 0}, {1, 0, 8, 0}, {1, 1, 12, 0}, {1, 1, 16, 0}};
    static union event_buffer event;
    for (size_t i = 0; i < LENGTH(bad); i++) {
        reset(0);
        ring_write(&ring, &bad[i], sizeof bad[i]);
        assert_int_equal(ring_read(&ring, &event), RING_CORRUPT);
    }
    reset(64);
    write_event(1);
    ring.written = 0;
    assert_int_equal(ring_read(&ring, &event), RING_CORRUPT);
}

TEST(random_contents_give_only_sound_events)
{
    static union event_buffer event;
    size_t events = 0;
    random_seed(1);
    random_fill(ring.bytes, sizeof ring.bytes);
    for (int round = 0; round < 20000; round++) {
        reset(random_bits());
        ring.written += (uint64_t)random_below(2 * RING_BYTES);
        for (; ring_read(&ring, &event) == RING_EVENT; events++)
            assert_true(event_is_sound(&event.header));
    }
    assert_true(events > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_wraps_at_every_word),
        cmocka_unit_test(a_full_ring_refuses_and_loses_nothing),
        cmocka_unit_test(every_byte_of_it_can_be_used),
        cmocka_unit_test(a_reader_keeps_up_with_another_thread),
        cmocka_unit_test(bad_headers_and_positions_are_corrupt),
        cmocka_unit_test(random_contents_give_only_sound_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

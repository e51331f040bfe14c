/* event/event: composing, and reading what older and newer writers wrote. */
#include <errno.h>

#include "base/text.h"
#include "event/event.h"
#include "support.h"

static const struct event_name name = {EVENT_HEADER(EVENT_NAME, name), .id = 7};
static union event_buffer buffer;

TEST(fields_and_strings_come_back)
{
    struct event_name read;
    event_compose(&buffer, sizeof buffer, &name.header, "first", "second");
    assert_true(event_is_sound(&buffer.header));
    EVENT_READ(&buffer.header, read);
    assert_int_equal(read.id, 7);
    assert_string_equal(event_text(&buffer.header, 0), "first");
    assert_string_equal(event_text(&buffer.header, 1), "second");
    assert_string_equal(event_text(&buffer.header, 9), "");
}

TEST(text_is_cut_to_any_capacity_between_characters)
{
    const char *text = "世界世界世界世界世界世界世界世界";
    for (size_t capacity = sizeof name + 8; capacity < 160; capacity += 8) {
        memset(&buffer, 'x', 200);
        event_compose(&buffer, capacity, &name.header, text, text);
        assert_true(event_is_sound(&buffer.header) && buffer.header.size <= capacity);
        assert_int_equal(buffer.bytes[capacity], 'x');
        for (unsigned i = 0; i < 2; i++) {
            const char *kept = event_text(&buffer.header, i);
            assert_true(*kept && starts_with(text, kept) && strlen(kept) % 3 == 0);
        }
    }
}

TEST(fields_that_an_older_writer_lacked_are_zero)
{
    const struct event_digest older = {{EVENT_DIGEST, 2, 16, 0}, 5, 6, 7, 8};
    struct event_digest read = older;
    EVENT_READ(&older.header, read);
    assert_int_equal(read.name, 5);
    assert_int_equal(read.bytes | read.high | read.low, 0);
}

TEST(fields_of_a_newer_writer_are_skipped)
{
    const struct event_digest newer = {EVENT_HEADER(EVENT_NAME, newer), 5, 6, 7, 8};
    struct event_name read;
    event_compose(&buffer, sizeof buffer, &newer.header, "text", NULL);
    EVENT_READ(&buffer.header, read);
    assert_int_equal(read.id, 5);
    assert_string_equal(event_text(&buffer.header, 0), "text");
}

TEST(unterminated_text_is_no_text)
{
    memset(&buffer, 'x', 64);
    buffer.header = (struct event){EVENT_VERSION, 1, 16, 0};
    assert_string_equal(event_text(&buffer.header, 0), "");
}

TEST(impossible_sizes_are_unsound)
{
    static const struct event bad[] = {{1, 0, 8, 0}, {1, 1, 0, 0}, {1, 1, 12, 0}, {1, 3, 16, 0}};
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(event_is_sound(&bad[i]));
}

TEST(exit_statuses_are_a_shells)
{
    assert_int_equal(run_exit_status(&(struct event_run_end){.exit_code = 42}), 42);
    assert_int_equal(run_exit_status(&(struct event_run_end){.signal = 11}), 139);
    assert_int_equal(run_exit_status(&(struct event_run_end){.signal = 9, .timed_out = 1}), 124);
    assert_int_equal(run_exit_status(&(struct event_run_end){.start_errno = ENOENT}), 127);
    assert_int_equal(run_exit_status(&(struct event_run_end){.start_errno = EACCES}), 126);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_and_strings_come_back),
        cmocka_unit_test(text_is_cut_to_any_capacity_between_characters),
        cmocka_unit_test(fields_that_an_older_writer_lacked_are_zero),
        cmocka_unit_test(fields_of_a_newer_writer_are_skipped),
        cmocka_unit_test(unterminated_text_is_no_text),
        cmocka_unit_test(impossible_sizes_are_unsound),
        cmocka_unit_test(exit_statuses_are_a_shells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

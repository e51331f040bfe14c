/* record/stream: what comes back from a whole file, a cut one and a damaged one. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/journal.h"
#include "record/stream.h"
#include "support.h"

enum { FLUSHES = 12, EVENTS_PER_FLUSH = 3 };

/* In the working directory, which is the test's own. */
static char name[64];

/* Its size and every byte follow from its number. */
static const struct event *make_event(uint32_t number)
{
    static union event_buffer event;
    const uint16_t size = number % 500 == 499 ? EVENT_MAX_BYTES : (uint16_t)(8 + number % 7 * 8);
    random_seed(number);
    random_fill(&event, size);
    event.header = (struct event){(uint8_t)number, 1, size, number};
    return &event.header;
}

struct outcome {
    enum status status;
    uint32_t count, wrong;
    bool whole;
};

static void check_event(void *self, const struct event *event)
{
    struct outcome *outcome = self;
    const struct event *expected = make_event(outcome->count++);
    outcome->wrong += event->size != expected->size || memcmp(event, expected, event->size) != 0;
}

static struct outcome read_back(void)
{
    struct outcome outcome = {0};
    struct error error;
    outcome.status = stream_read(AT_FDCWD, name, (struct event_sink){check_event, &outcome},
                                 &outcome.whole, &error);
    return outcome;
}

static off_t file_size(void)
{
    struct stat status = {0};
    assert_int_equal(stat(name, &status), 0);
    return status.st_size;
}

/* Gives the file's size after each flush. */
static void write_stream(uint32_t events_per_flush, off_t flushed_sizes[FLUSHES])
{
    struct stream *stream;
    struct error error;
    snprintf(name, sizeof name, "test-stream-%d.zst", getpid());
    assert_int_equal(stream_create(AT_FDCWD, name, &stream, &error), STATUS_OK);
    for (uint32_t flush = 0; flush < FLUSHES; flush++) {
        for (uint32_t i = 0; i < events_per_flush; i++)
            stream_write(stream, make_event(flush * events_per_flush + i));
        stream_flush(stream);
        flushed_sizes[flush] = file_size();
    }
    assert_int_equal(stream_close(stream, &error), STATUS_OK);
}

TEST(a_long_stream_comes_back_whole)
{
    off_t sizes[FLUSHES];
    write_stream(3000, sizes);
    const struct outcome outcome = read_back();
    unlink(name);
    assert_true(outcome.status == STATUS_OK && outcome.whole && !outcome.wrong);
    assert_int_equal(outcome.count, FLUSHES * 3000);
}

TEST(cut_at_any_length_it_keeps_what_was_flushed)
{
    off_t sizes[FLUSHES];
    write_stream(EVENTS_PER_FLUSH, sizes);
    for (off_t length = file_size() - 1; length >= 0; length--) {
        assert_int_equal(truncate(name, length), 0);
        uint32_t flushed = 0;
        while (flushed < FLUSHES && sizes[flushed] <= length)
            flushed++;
        const struct outcome outcome = read_back();
        assert_true(outcome.status == STATUS_OK && !outcome.whole && !outcome.wrong);
        assert_true(outcome.count >= flushed * EVENTS_PER_FLUSH);
    }
    unlink(name);
}

static void flip_bit(off_t offset)
{
    unsigned char byte = 0;
    const int fd = open(name, O_RDWR);
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 1U << offset % 8;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

TEST(a_flipped_bit_never_passes_for_other_data)
{
    off_t sizes[FLUSHES];
    write_stream(EVENTS_PER_FLUSH, sizes);
    for (off_t offset = file_size() - 1; offset >= 0; offset--) {
        flip_bit(offset);
        const struct outcome outcome = read_back();
        if (outcome.status == STATUS_OK && outcome.whole)
            assert_true(!outcome.wrong && outcome.count == FLUSHES * EVENTS_PER_FLUSH);
        flip_bit(offset);
    }
    unlink(name);
}

TEST(an_existing_file_is_not_overwritten)
{
    off_t sizes[FLUSHES];
    struct stream *second;
    struct error error;
    write_stream(EVENTS_PER_FLUSH, sizes);
    assert_true(stream_create(AT_FDCWD, name, &second, &error) != STATUS_OK);
    stream_close(second, &error);
    assert_true(read_back().whole);
    unlink(name);
}

static void a_journal_is_nearly_full_well_before_it_is_unreadable(UNUSED void **state)
{
    static const union event_buffer event = {.header = {.size = EVENT_MAX_BYTES}};
    struct stream *stream;
    struct error error;
    uint64_t bytes = 0;
    assert_int_equal(stream_create(AT_FDCWD, "full.zst", &stream, &error), STATUS_OK);
    for (; !journal_is_nearly_full(stream) && bytes < 512 * MIB; bytes += EVENT_MAX_BYTES)
        stream_write(stream, &event.header);
    assert_in_range(bytes, 384 * MIB, 385 * MIB);
    stream_close(stream, &error);
    unlink("full.zst");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_stream_comes_back_whole),
        cmocka_unit_test(cut_at_any_length_it_keeps_what_was_flushed),
        cmocka_unit_test(a_flipped_bit_never_passes_for_other_data),
        cmocka_unit_test(an_existing_file_is_not_overwritten),
        cmocka_unit_test(a_journal_is_nearly_full_well_before_it_is_unreadable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

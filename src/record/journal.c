#include "record/journal.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define LARGEST_JOURNAL_BYTES (512 * MIB)

/* Text: the next part of an entry, as compact JSON in ASCII. */
struct event_journal_piece {
    struct event header;
    uint64_t is_last;
};

static void to_stream(void *stream, const struct event *event)
{
    stream_write(stream, event);
}

static enum status emit(struct event_sink sink, const json_t *entry, struct error *error)
{
    const size_t room = EVENT_MAX_BYTES - sizeof(struct event_journal_piece) - 1;
    char *text = json_spell(entry, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        return FAIL_NO_MEMORY(error);
    for (size_t offset = 0, length = strlen(text); offset < length; offset += room) {
        const struct event_journal_piece piece = {EVENT_HEADER(EVENT_JOURNAL_PIECE, piece),
                                                  .is_last = length - offset <= room};
        event_emit(sink, &piece.header, text + offset, NULL);
    }
    free(text);
    return STATUS_OK;
}

static enum status replay_entries(const void *entries, enum raw_stream stream,
                                  struct event_sink sink, bool *whole, struct error *error)
{
    *whole = true;
    for (size_t i = 0; stream == RAW_JOURNAL && i < json_array_size(entries); i++) {
        if (emit(sink, json_array_get(entries, i), error))
            return error_status(error);
    }
    return STATUS_OK;
}

struct raw_source journal_in_memory(const json_t *entries)
{
    return (struct raw_source){replay_entries, entries};
}

enum status journal_add(struct stream *stream, json_t *entry, struct error *error)
{
    const enum status status = emit((struct event_sink){to_stream, stream}, entry, error);
    json_decref(entry);
    if (status)
        return status;
    stream_flush(stream);
    if (stream_has_failed(stream))
        return FAIL(error, STATUS_UNAVAILABLE, "is the disk full?", "can't write %s",
                    raw_stream_names[RAW_JOURNAL]);
    return STATUS_OK;
}

bool journal_is_nearly_full(const struct stream *stream)
{
    return stream_event_bytes(stream) > LARGEST_JOURNAL_BYTES / 4 * 3;
}

struct reader {
    json_t *entries;
    struct text entry;
    size_t bytes;
    bool damaged;
};

static void on_piece(void *self, const struct event *event)
{
    struct reader *reader = self;
    struct event_journal_piece piece;
    reader->bytes += event->size;
    reader->damaged |= reader->bytes > LARGEST_JOURNAL_BYTES;
    if (event->type != EVENT_JOURNAL_PIECE || reader->damaged)
        return;
    EVENT_READ(event, piece);
    text_add(&reader->entry, event_text(event, 0));
    if (!piece.is_last)
        return;
    json_t *entry = json_loads(text_string(&reader->entry), 0, NULL);
    reader->damaged = !json_is_object(entry);
    reader->damaged |= json_array_append_new(reader->entries, entry) != 0;
    text_truncate(&reader->entry, 0);
}

enum status journal_read(struct raw_source source, json_t **entries, bool *whole,
                         struct error *error)
{
    struct reader reader = {.entries = json_array()};
    enum status status = source.replay(source.self, RAW_JOURNAL,
                                       (struct event_sink){on_piece, &reader}, whole, error);
    text_free(&reader.entry);
    if (!status && reader.damaged)
        status = FAIL(error, STATUS_BAD_INPUT, "restore it from a good copy",
                      "%s is damaged, or over the limit of 512 MiB", raw_stream_names[RAW_JOURNAL]);
    if (status)
        json_decref(reader.entries);
    *entries = status ? NULL : reader.entries;
    return status;
}

bool journal_entry_is(const json_t *entry, const char *kind)
{
    return strcmp(json_get_text(entry, "entry"), kind) == 0;
}

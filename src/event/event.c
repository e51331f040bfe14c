#include "event/event.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "events are little-endian");
static_assert(sizeof(struct event) == 8, "the header is released");
static_assert(sizeof(struct event_device) % 8 == 0 && sizeof(struct event_activity) % 8 == 0,
              "events are whole words");

int run_exit_status(const struct event_run_end *end)
{
    if (end->start_errno)
        return end->start_errno == ENOENT ? RUN_EXIT_NOT_FOUND : RUN_EXIT_NOT_EXECUTABLE;
    if (end->timed_out)
        return 124;
    if (end->dismissed)
        return 0;
    return end->signal ? 128 + (end->signal & 127) : end->exit_code;
}

void event_compose(void *out, size_t capacity, const struct event *fixed, const char *first,
                   const char *second)
{
    char *bytes = out;
    size_t size = (size_t)fixed->fixed_words * 8;
    memcpy(bytes, fixed, size);

    const char *strings[] = {first, second};
    const size_t room = (capacity - size) / (second ? 2 : 1);
    for (size_t i = 0; i < 2 && strings[i]; i++) {
        const size_t length = utf8_prefix(strings[i], room - 1);
        memcpy(bytes + size, strings[i], length);
        size += length;
        bytes[size++] = '\0';
    }
    while (size % 8)
        bytes[size++] = '\0';
    ((struct event *)out)->size = (uint16_t)size;
}

void event_emit(struct event_sink sink, const struct event *fixed, const char *first,
                const char *second)
{
    union event_buffer buffer;
    event_compose(&buffer, sizeof buffer, fixed, first, second);
    sink.write(sink.self, &buffer.header);
}

void event_emit_notice(struct event_sink sink, enum notice kind, const char *text)
{
    const struct event_notice notice = {EVENT_HEADER(EVENT_NOTICE, notice), .kind = kind};
    event_emit(sink, &notice.header, text, NULL);
}

void events_replay(const char *events, size_t size, struct event_sink sink)
{
    for (size_t offset = 0; offset < size;) {
        const struct event *event = (const struct event *)(events + offset);
        sink.write(sink.self, event);
        offset += event->size;
    }
}

void event_read(const struct event *event, void *structure, size_t size)
{
    const size_t fixed = (size_t)event->fixed_words * 8;
    memcpy(structure, event, fixed < size ? fixed : size);
    if (fixed < size)
        memset((char *)structure + fixed, 0, size - fixed);
}

const char *event_text(const struct event *event, unsigned index)
{
    const char *text = (const char *)event + (size_t)event->fixed_words * 8;
    const char *end = (const char *)event + event->size;
    for (;; index--) {
        const char *terminator = memchr(text, '\0', (size_t)(end - text));
        if (!terminator)
            return "";
        if (index == 0)
            return text;
        text = terminator + 1;
    }
}

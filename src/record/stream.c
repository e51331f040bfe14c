#include "record/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/macros.h"

#define CHUNK_BYTES (256 * KIB)

enum { COMPRESSION_LEVEL = 1, LARGEST_WINDOW_LOG = 23 };

struct stream {
    const char *name;
    int fd;
    int failure; /* an errno */
    ZSTD_CCtx *compressor;
    size_t pending;
    uint64_t event_bytes;
    bool unflushed;
    char input[CHUNK_BYTES], output[CHUNK_BYTES];
};

enum status stream_create(int directory_fd, const char *name, struct stream **stream,
                          struct error *error)
{
    *stream = calloc(1, sizeof **stream);
    if (!*stream)
        return FAIL_NO_MEMORY(error);
    (*stream)->name = name;
    (*stream)->fd = openat(directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if ((*stream)->fd < 0) {
        (*stream)->failure = errno;
        return FAIL_ERRNO(error, "can't create %s", name);
    }
    (*stream)->compressor = ZSTD_createCCtx();
    if (!(*stream)->compressor) {
        (*stream)->failure = ENOMEM;
        return FAIL_NO_MEMORY(error);
    }
    ZSTD_CCtx_setParameter((*stream)->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter((*stream)->compressor, ZSTD_c_checksumFlag, 1);
    return STATUS_OK;
}

static void compress(struct stream *stream, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {stream->input, stream->pending, 0};
    for (bool done = false; !done && !stream->failure;) {
        ZSTD_outBuffer out = {stream->output, sizeof stream->output, 0};
        const size_t left = ZSTD_compressStream2(stream->compressor, &out, &in, directive);
        if (ZSTD_isError(left))
            stream->failure = ENOMEM;
        else if (!write_all(stream->fd, out.dst, out.pos))
            stream->failure = errno;
        done = directive == ZSTD_e_continue ? in.pos == in.size : left == 0;
    }
    stream->pending = 0;
}

void stream_write(struct stream *stream, const struct event *event)
{
    if (stream->pending + event->size > sizeof stream->input)
        compress(stream, ZSTD_e_continue);
    memcpy(stream->input + stream->pending, event, event->size);
    stream->pending += event->size;
    stream->event_bytes += event->size;
    stream->unflushed = true;
}

void stream_flush(struct stream *stream)
{
    if (stream->unflushed)
        compress(stream, ZSTD_e_flush);
    stream->unflushed = false;
}

uint64_t stream_event_bytes(const struct stream *stream)
{
    return stream->event_bytes;
}

bool stream_has_failed(const struct stream *stream)
{
    return stream->failure != 0;
}

enum status stream_close(struct stream *stream, struct error *error)
{
    if (!stream)
        return STATUS_OK;
    if (stream->fd >= 0) {
        compress(stream, ZSTD_e_end);
        if (close(stream->fd) != 0 && !stream->failure)
            stream->failure = errno;
    }
    errno = stream->failure;
    const enum status status =
        errno ? FAIL_ERRNO(error, "can't write %s", stream->name) : STATUS_OK;
    ZSTD_freeCCtx(stream->compressor);
    free(stream);
    return status;
}

struct reader {
    char input[CHUNK_BYTES];
    alignas(8) char events[CHUNK_BYTES];
    size_t filled;
};

/* Passes on the whole events in the buffer and keeps the rest. False at a malformed one. */
static bool deliver(struct reader *reader, struct event_sink sink)
{
    size_t used = 0;
    while (reader->filled - used >= sizeof(struct event)) {
        const struct event *event = (const struct event *)(reader->events + used);
        if (!event_is_sound(event))
            return false;
        if (event->size > reader->filled - used)
            break;
        sink.write(sink.self, event);
        used += event->size;
    }
    reader->filled -= used;
    memmove(reader->events, reader->events + used, reader->filled);
    return true;
}

static enum status decompress(int fd, const char *name, struct reader *reader, ZSTD_DCtx *context,
                              struct event_sink sink, bool *whole, struct error *error)
{
    for (size_t wanted = 1;;) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(fd, reader->input, sizeof reader->input));
        if (size < 0)
            return FAIL_ERRNO(error, "can't read %s", name);
        if (size == 0) {
            *whole = wanted == 0 && reader->filled == 0;
            return STATUS_OK;
        }
        ZSTD_inBuffer in = {reader->input, (size_t)size, 0};
        for (bool more = false; in.pos < in.size || more;) {
            ZSTD_outBuffer out = {reader->events, sizeof reader->events, reader->filled};
            wanted = ZSTD_decompressStream(context, &out, &in);
            more = out.pos == out.size && wanted != 0;
            reader->filled = out.pos;
            if (ZSTD_isError(wanted) || !deliver(reader, sink))
                return FAIL(error, STATUS_BAD_INPUT, "restore it from a good copy",
                            "%s is damaged: %s", name,
                            ZSTD_isError(wanted) ? ZSTD_getErrorName(wanted) : "a malformed event");
        }
    }
}

enum status stream_read(int directory_fd, const char *name, struct event_sink sink, bool *whole,
                        struct error *error)
{
    int fd;
    *whole = false;
    if (file_open_regular(directory_fd, name, O_NOFOLLOW, &fd, error))
        return error_status(error);
    struct reader *reader = calloc(1, sizeof *reader);
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    const enum status status = reader && context
                                   ? decompress(fd, name, reader, context, sink, whole, error)
                                   : FAIL_NO_MEMORY(error);
    ZSTD_freeDCtx(context);
    free(reader);
    close(fd);
    return status;
}

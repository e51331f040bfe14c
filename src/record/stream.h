/*
 * A stream: a file of events, compressed with zstd. What was flushed can be read even if the file
 * was never closed.
 */
#ifndef ASSAY_RECORD_STREAM_H
#define ASSAY_RECORD_STREAM_H

#include "base/error.h"
#include "event/event.h"

struct stream;

enum status stream_create(int directory_fd, const char *name, struct stream **stream,
                          struct error *error);

/* After a failure these do nothing, so the file stays readable, and stream_close reports it. */
void stream_write(struct stream *stream, const struct event *event);
void stream_flush(struct stream *stream);

bool stream_has_failed(const struct stream *stream);

/* Of all the events written, before compression. */
uint64_t stream_event_bytes(const struct stream *stream);

/* Takes NULL. */
enum status stream_close(struct stream *stream, struct error *error);

/* Sends each event to `sink`. `whole` says whether the stream ended as a closed one does. */
enum status stream_read(int directory_fd, const char *name, struct event_sink sink, bool *whole,
                        struct error *error);

#endif

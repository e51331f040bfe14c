#include "record/raw.h"

const char *const raw_stream_names[] = {"events.zst", "kernels.zst", "samples.zst"};

enum status raw_create(int directory_fd, struct raw_writer *writer, struct error *error)
{
    *writer = (struct raw_writer){0};
    for (size_t i = 0; i < RAW_STREAM_COUNT; i++) {
        if (stream_create(directory_fd, raw_stream_names[i], &writer->streams[i], error))
            return error_status(error);
    }
    return STATUS_OK;
}

static void route(void *self, const struct event *event)
{
    const struct raw_writer *writer = self;
    const enum raw_stream stream = event->type >= EVENT_HOST_SAMPLE   ? RAW_SAMPLES
                                   : event->type >= EVENT_KERNEL_NAME ? RAW_KERNELS
                                                                      : RAW_EVENTS;
    stream_write(writer->streams[stream], event);
}

struct event_sink raw_sink(struct raw_writer *writer)
{
    return (struct event_sink){route, writer};
}

void raw_flush(struct raw_writer *writer)
{
    for (size_t i = 0; i < RAW_STREAM_COUNT; i++)
        stream_flush(writer->streams[i]);
}

enum status raw_close(struct raw_writer *writer, struct error *error)
{
    enum status status = STATUS_OK;
    for (size_t i = 0; i < RAW_STREAM_COUNT; i++) {
        if (stream_close(writer->streams[i], error))
            status = error_status(error);
        writer->streams[i] = NULL;
    }
    return status;
}

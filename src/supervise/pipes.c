#include "supervise/pipes.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"

/* Roomy, so that a program seldom waits for us. */
#define PIPE_BYTES MIB

#define MOST_HELD_BYTES (256 * MIB)

enum status pipes_open(struct pipes *pipes, struct error *error)
{
    *pipes = PIPES_INIT;
    pipes->program_fds[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < LENGTH(pipes->read_fds); i++) {
        int ends[2];
        if (pipes->program_fds[0] < 0 || pipe2(ends, O_CLOEXEC) != 0)
            return FAIL_ERRNO(error, "can't make a pipe");
        pipes->read_fds[i] = ends[0];
        pipes->program_fds[i + 1] = ends[1];
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_BYTES);
    }
    return STATUS_OK;
}

static void pass_on(struct pipes *pipes, struct event_sink sink)
{
    events_replay(pipes->held.bytes, pipes->held.length, sink);
    text_truncate(&pipes->held, 0);
}

static void hold(struct pipes *pipes, const struct event *event, struct event_sink sink)
{
    text_append(&pipes->held, (const char *)event, event->size);
    if (pipes->held.failed || pipes->held.length > MOST_HELD_BYTES)
        pass_on(pipes, sink);
    if (pipes->held.failed)
        sink.write(sink.self, event);
}

void pipes_drain(struct pipes *pipes, struct event_sink sink)
{
    union event_buffer buffer;
    struct event_output *output = (struct event_output *)&buffer;
    char *bytes = buffer.bytes + sizeof *output;
    for (uint32_t i = 0; i < LENGTH(pipes->read_fds); i++) {
        /* One pipeful at most, so that an endless writer can't keep us from its timeout. */
        for (size_t taken = 0; taken < PIPE_BYTES; taken += output->length) {
            const ssize_t length = read(pipes->read_fds[i], bytes, 32 * KIB);
            if (length <= 0)
                break;
            const size_t padded = ((size_t)length + 7) / 8 * 8;
            memset(bytes + length, 0, padded - (size_t)length);
            *output =
                (struct event_output){EVENT_HEADER(EVENT_OUTPUT, *output), i + 1, (uint32_t)length};
            output->header.size += (uint16_t)padded;
            hold(pipes, &output->header, sink);
        }
    }
}

void pipes_deliver(struct pipes *pipes, struct event_sink sink)
{
    pass_on(pipes, sink);
    /* Programs share these, and one may have made them non-blocking. */
    fcntl(pipes->program_fds[1], F_SETFL, 0);
    fcntl(pipes->program_fds[2], F_SETFL, 0);
}

void pipes_close(struct pipes *pipes)
{
    text_free(&pipes->held);
    for (size_t i = 0; i < LENGTH(pipes->program_fds); i++)
        close_fd(&pipes->program_fds[i]);
    for (size_t i = 0; i < LENGTH(pipes->read_fds); i++)
        close_fd(&pipes->read_fds[i]);
}

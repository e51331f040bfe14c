/*
 * The starter: a tiny process that starts programs for `assay`, as `assay`'s own children.
 *
 * It exists for two reasons. A program's peak memory begins at that of the process it came from,
 * so that process must be small. And it shares `assay`'s process group, so it can tell a signal
 * sent to the whole group, which the program has had already, from one sent to `assay` alone.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/socket.h"
#include "supervise/starter_protocol.h"

struct launch {
    char **words, **variables;
    const int *fds;
    bool own_group;
    const sigset_t *mask;
    struct starter_reply reply;
};

/* Runs in the starter's memory, which is suspended until the exec. */
static int become_program(void *argument)
{
    struct launch *launch = argument;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (launch->fds[fd] >= 0)
            dup2(launch->fds[fd], fd);
    }
    if (launch->own_group)
        setpgid(0, 0);
    sigprocmask(SIG_SETMASK, launch->mask, NULL);
    environ = launch->variables;
    launch->reply.start_ns = clock_now_ns();
    execvp(launch->words[0], launch->words);
    launch->reply.failure = errno;
    _exit(127);
}

static char **point_at(char **list, size_t count, char **strings)
{
    for (size_t i = 0; i < count; i++, *strings += strlen(*strings) + 1)
        list[i] = *strings;
    return list;
}

static struct starter_reply start(int socket_fd, const struct starter_request *request,
                                  const int *fds, const sigset_t *mask)
{
    /* For a script without #!, execvp copies the list of words onto the stack. */
    const size_t lists_bytes = ((size_t)request->words + request->variables + 2) * sizeof(char *);
    const size_t stack_bytes = (64 * KIB + lists_bytes) / 64 * 64;
    char *memory = calloc(1, stack_bytes + lists_bytes + request->bytes);
    if (!memory)
        exit(EXIT_FAILURE);
    char **lists = (char **)(memory + stack_bytes), *strings = (char *)lists + lists_bytes;
    if (recv(socket_fd, strings, request->bytes, MSG_WAITALL) != (ssize_t)request->bytes)
        exit(EXIT_FAILURE);

    struct launch launch = {.fds = fds, .own_group = request->own_group, .mask = mask};
    launch.words = point_at(lists, request->words, &strings);
    launch.variables = point_at(lists + request->words + 1, request->variables, &strings);
    launch.reply.answer = clone(become_program, memory + stack_bytes,
                                CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &launch);
    if (launch.reply.answer < 0)
        launch.reply.failure = errno;
    environ = NULL;
    free(memory);
    return launch.reply;
}

static struct starter_reply take_signal(int signal)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    return (struct starter_reply){.answer = sigtimedwait(&wanted, NULL, &(struct timespec){0}) > 0};
}

int main(int count, char **words)
{
    if (count != 2)
        return EXIT_FAILURE;
    occupy_closed_streams();
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited);
    const int socket_fd = (int)strtol(words[1], NULL, 10);
    fcntl(socket_fd, F_SETFD, FD_CLOEXEC);

    struct starter_request request;
    int fds[SOCKET_MAX_FDS];
    while (socket_receive(socket_fd, &request, sizeof request, fds) == sizeof request) {
        const struct starter_reply reply = request.signal
                                               ? take_signal(request.signal)
                                               : start(socket_fd, &request, fds, &inherited);
        for (size_t i = 0; i < SOCKET_MAX_FDS && fds[i] >= 0; i++)
            close(fds[i]);
        socket_send(socket_fd, &reply, sizeof reply, NULL, 0);
    }
    return EXIT_SUCCESS;
}

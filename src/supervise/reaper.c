#include "supervise/reaper.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

static void *await_end(void *argument)
{
    struct reaper *reaper = argument;
    siginfo_t info;
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)reaper->pid, &info, WEXITED | WNOWAIT));
    reaper->end_ns = clock_now_ns();
    eventfd_write(reaper->ended_fd, 1);
    return NULL;
}

void reaper_keep_watch(struct reaper *reaper)
{
    int event_fd = reaper->threaded ? -1 : eventfd(0, EFD_CLOEXEC), process_fd = reaper->ended_fd;
    if (event_fd < 0)
        return;
    reaper->ended_fd = event_fd;
    reaper->threaded = thread_start(&reaper->thread, "assay-reaper", await_end, reaper);
    if (!reaper->threaded)
        reaper->ended_fd = process_fd;
    close_fd(reaper->threaded ? &process_fd : &event_fd);
}

enum status reaper_start(struct reaper *reaper, pid_t pid, struct error *error)
{
    *reaper = (struct reaper){.pid = pid, .ended_fd = (int)syscall(SYS_pidfd_open, pid, 0)};
    if (reaper->ended_fd < 0) /* before Linux 5.3 */
        reaper_keep_watch(reaper);
    if (reaper->ended_fd >= 0)
        return STATUS_OK;
    return FAIL(error, STATUS_UNAVAILABLE, "check the limits on processes and files (ulimit -a)",
                "can't start a thread to wait for the program");
}

void reaper_collect(struct reaper *reaper, struct process_tree *tree)
{
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
            return;
        const bool is_program = !reaper->reaped && info.si_pid == reaper->pid;
        if (is_program && reaper->threaded)
            pthread_join(reaper->thread, NULL);
        else if (is_program)
            reaper->end_ns = clock_now_ns();
        int wait_status = 0;
        struct rusage usage = {0};
        wait4(info.si_pid, &wait_status, 0, &usage);
        tree_reaped(tree, info.si_pid, &usage);
        if (is_program) {
            close_fd(&reaper->ended_fd);
            reaper->reaped = true;
            reaper->wait_status = wait_status;
        }
    }
}

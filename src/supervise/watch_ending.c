/* Signals, stops, and what becomes of the processes that outlive a program. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervise/watch.h"

/* From SIGTERM to SIGKILL. */
#define GRACE_NS (2 * SECOND)

/* A program that goes on for longer took the signal for something else, such as a reload. */
#define LONGEST_SHUTDOWN_NS (60 * SECOND)

void watch_end_tree(struct watch *watch)
{
    tree_scan(&watch->tree);
    tree_signal(&watch->tree, watch->ending ? SIGKILL : SIGTERM);
    watch->deadline_ns = clock_now_ns() + GRACE_NS;
    watch->ending = true;
}

/* A program that signals its own group, as `kill 0` does, wasn't stopped by anyone. */
static void note_stop(struct watch *watch, struct caught_signal caught)
{
    const int number = caught.number;
    if ((number == SIGINT || number == SIGTERM || number == SIGHUP) &&
        caught.sender != watch->child.pid && !tree_find(&watch->tree, caught.sender) &&
        !process_descends_from_us(caught.sender)) {
        watch->stop_signal = number;
        watch->stop_ns = clock_now_ns();
    }
}

int watch_stop_signal(const struct watch *watch)
{
    const int status = watch->reaper.wait_status;
    const bool died_of_it = WIFSIGNALED(status) && WTERMSIG(status) == watch->stop_signal;
    return died_of_it || watch->reaper.end_ns - watch->stop_ns < LONGEST_SHUTDOWN_NS
               ? watch->stop_signal
               : 0;
}

void watch_pass_on(struct watch *watch, struct caught_signal caught)
{
    const pid_t pid = watch->child.pid;
    if (watch->program->role == PROGRAM_GUEST)
        note_stop(watch, caught);
    if (watch->program->role != PROGRAM_GUEST) {
        watch->interruption = caught.number;
        watch_end_tree(watch);
    } else if (!watch->reaper.reaped && caught.sender != pid &&
               !(caught.whole_group && getpgid(pid) == getpgrp())) {
        kill(pid, caught.number);
    }
}

/* Nothing of the program may live on. A dying process can still fork, so repeat. */
static void end_survivors(struct watch *watch)
{
    const int64_t give_up_ns = watch->deadline_ns + GRACE_NS;
    for (int64_t now_ns; (now_ns = clock_now_ns()) < give_up_ns; clock_sleep_ns(5 * MILLISECOND)) {
        tree_scan(&watch->tree);
        const size_t alive = tree_signal(&watch->tree, now_ns < watch->deadline_ns ? 0 : SIGKILL);
        reaper_collect(&watch->reaper, &watch->tree);
        if (!alive)
            return;
    }
}

size_t watch_await_survivors(struct watch *watch)
{
    const int64_t give_up_ns = clock_now_ns() + GRACE_NS;
    size_t alive;
    while ((alive = tree_signal(&watch->tree, 0)) && clock_now_ns() < give_up_ns) {
        clock_sleep_ns(5 * MILLISECOND);
        reaper_collect(&watch->reaper, &watch->tree);
    }
    return alive;
}

size_t watch_deal_with_survivors(struct watch *watch)
{
    const enum program_role role = watch->program->role;
    const size_t survivors = tree_signal(&watch->tree, 0);
    if (survivors && role == PROGRAM_TRIAL && !watch->ending)
        watch_end_tree(watch);
    if (watch->ending) {
        end_survivors(watch);
        return role == PROGRAM_TRIAL ? survivors : 0;
    }
    if (role == PROGRAM_ERRAND)
        supervisor_spare(watch->supervisor, &watch->tree);
    return survivors;
}

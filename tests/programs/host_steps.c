/* Steps that spend the host's time and memory, keep pace with a test, or end the process. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "steps.h"

static void *held;
static size_t held_bytes;
static volatile sig_atomic_t signals_caught;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void nap(char **milliseconds)
{
    sleep_milliseconds(whole_number(*milliseconds));
}

/* By the thread's CPU clock, so that the amount is the same on a loaded machine. */
static void burn(char **milliseconds)
{
    const double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + whole_number(*milliseconds) / 1e3;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < until)
        continue;
}

static void hold(char **mebibytes)
{
    held_bytes = (size_t)whole_number(*mebibytes) << 20;
    held = mmap(NULL, held_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(held != MAP_FAILED, "map memory");
    memset(held, 1, held_bytes);
}

static void release(UNUSED char **none)
{
    munmap(held, held_bytes);
}

static void stamp(char **name)
{
    tell_time(*name);
}

static void stamp_cpu(char **name)
{
    tell(*name, seconds_on(CLOCK_PROCESS_CPUTIME_ID));
}

static void stamp_pid(char **name)
{
    tell(*name, getpid());
}

/* Goes on when standard input has a byte, or ends. */
static void await_input(UNUSED char **none)
{
    char byte;
    require(TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) >= 0, "read standard input");
}

static void on_signal(UNUSED int number)
{
    signals_caught++;
}

static void catch_signal(char **number)
{
    const struct sigaction action = {.sa_handler = on_signal};
    require(sigaction((int)whole_number(*number), &action, NULL) == 0, "catch a signal");
}

/* Waits for a signal, then long enough for a copy of it to follow, and tells how many came. */
static void count_signals(UNUSED char **none)
{
    for (int tries = 0; !signals_caught && tries < 20000; tries++)
        sleep_milliseconds(1);
    sleep_milliseconds(150);
    const int caught = signals_caught;
    signals_caught = 0;
    tell("signals", caught);
}

static void raise_signal(char **number)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal((int)whole_number(*number), SIG_DFL);
    raise((int)whole_number(*number));
}

static void leave(char **status)
{
    exit((int)whole_number(*status));
}

static void leave_abruptly(char **status)
{
    _exit((int)whole_number(*status));
}

/* As a daemon does. */
static void close_descriptors(UNUSED char **none)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

static void new_session(UNUSED char **none)
{
    require(setsid() > 0, "start a session");
}

const struct step host_steps[] = {
    {"sleep", 1, nap},
    {"burn", 1, burn},
    {"hold", 1, hold},
    {"release", 0, release},
    {"stamp", 1, stamp},
    {"stamp-cpu", 1, stamp_cpu},
    {"stamp-pid", 1, stamp_pid},
    {"await-input", 0, await_input},
    {"catch", 1, catch_signal},
    {"count-signals", 0, count_signals},
    {"raise", 1, raise_signal},
    {"exit", 1, leave},
    {"_exit", 1, leave_abruptly},
    {"close-descriptors", 0, close_descriptors},
    {"new-session", 0, new_session},
    {0},
};

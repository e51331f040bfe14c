/* `assay`'s side of the starter (starter_main.c), and the signals that `assay` takes. */
#ifndef ASSAY_SUPERVISE_STARTER_H
#define ASSAY_SUPERVISE_STARTER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct starter {
    pid_t pid; /* 0 under another profiler, when `assay` starts programs itself */
    sigset_t inherited_mask;
    int socket_fd;
    int signal_fd; /* readable when starter_next_signal has something */
};

#define STARTER_INIT ((struct starter){.socket_fd = -1, .signal_fd = -1})

/*
 * Programs get the descriptors, limits and signal settings that `assay` has at this call, so make
 * it early. From then on `assay` adopts orphans, and no ordinary signal ends it.
 */
enum status starter_open(struct starter *starter, struct error *error);

struct launch {
    char *const *words;
    char *const *variables;
    const int *standard_fds; /* input, output and error; NULL to inherit them */
    bool own_group;
};

struct child {
    pid_t pid;   /* to be reaped even if `failure` is set */
    int failure; /* the errno of its exec */
    int64_t start_ns;
};

enum status starter_launch(const struct starter *starter, const struct launch *launch,
                           struct child *child, struct error *error);

struct caught_signal {
    int number;
    pid_t sender;
    bool whole_group; /* everything in our process group had it */
};

/* False if none is waiting. */
bool starter_next_signal(const struct starter *starter, struct caught_signal *caught);

void starter_close(struct starter *starter);

#endif

/* Waits for a program, and for the orphans that it leaves to us. */
#ifndef ASSAY_SUPERVISE_REAPER_H
#define ASSAY_SUPERVISE_REAPER_H

#include <pthread.h>

#include "base/error.h"
#include "sensor/process.h"

struct reaper {
    pid_t pid;
    int ended_fd; /* readable once the program has ended */
    pthread_t thread;
    bool threaded, reaped;
    int64_t end_ns;
    int wait_status;
};

enum status reaper_start(struct reaper *reaper, pid_t pid, struct error *error);

/*
 * From here on a thread notes the moment of the end, so that no other work of ours can add to the
 * wall time. Call it before such work; a very brief program is over before there is any.
 */
void reaper_keep_watch(struct reaper *reaper);

/* Reaps whatever has ended, without waiting. `reaped` says whether the program was among them. */
void reaper_collect(struct reaper *reaper, struct process_tree *tree);

#endif

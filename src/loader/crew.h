/* Threads that sleep between loads, because starting them costs as much as loading a tensor. */
#ifndef ASSAY_LOADER_CREW_H
#define ASSAY_LOADER_CREW_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#include "loader/tuning.h"

/* All zeros is a crew of none. It must not move. */
struct load_crew {
    struct hand {
        struct load_crew *crew;
        pthread_t thread;
        sem_t wanted, done;
    } hands[LOAD_MOST_THREADS];
    size_t count, called;
    void (*task)(void *argument, size_t hand); /* NULL tells them to end */
    void *argument;
};

/* Has this many run the task, numbered from 0, or as many as can be started. Gives how many. */
size_t crew_call(struct load_crew *crew, size_t count, void (*task)(void *, size_t),
                 void *argument);

void crew_wait(struct load_crew *crew);
void crew_dismiss(struct load_crew *crew);

#endif

#include "loader/crew.h"

#include "base/thread.h"

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue; /* a signal's handler ran */
}

static void *serve(void *argument)
{
    struct hand *hand = argument;
    struct load_crew *crew = hand->crew;
    for (take(&hand->wanted); crew->task; take(&hand->wanted)) {
        crew->task(crew->argument, (size_t)(hand - crew->hands));
        sem_post(&hand->done);
    }
    return NULL;
}

static bool hire(struct load_crew *crew)
{
    struct hand *hand = &crew->hands[crew->count];
    hand->crew = crew;
    sem_init(&hand->wanted, 0, 0);
    sem_init(&hand->done, 0, 0);
    const bool started = thread_start(&hand->thread, "assay-load", serve, hand);
    crew->count += started;
    return started;
}

size_t crew_call(struct load_crew *crew, size_t count, void (*task)(void *, size_t), void *argument)
{
    crew->task = task;
    crew->argument = argument;
    /* All are hired first: a new stack would wait behind every page fault of those at work. */
    while (crew->count < count && hire(crew))
        continue;
    while (crew->called < MIN(count, crew->count))
        sem_post(&crew->hands[crew->called++].wanted);
    return crew->called;
}

void crew_wait(struct load_crew *crew)
{
    while (crew->called)
        take(&crew->hands[--crew->called].done);
}

void crew_dismiss(struct load_crew *crew)
{
    crew->task = NULL;
    for (size_t i = 0; i < crew->count; i++)
        sem_post(&crew->hands[i].wanted);
    while (crew->count)
        pthread_join(crew->hands[--crew->count].thread, NULL);
}

/* Threads that stay out of the way of the process's signals. */
#ifndef ASSAY_BASE_THREAD_H
#define ASSAY_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread with every signal blocked. `name` has at most 15 bytes. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Waits on a condition until a CLOCK_MONOTONIC time. False once that time has come. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);

#endif

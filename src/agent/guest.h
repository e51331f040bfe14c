/* The manners of code that runs inside someone else's program. */
#ifndef ASSAY_AGENT_GUEST_H
#define ASSAY_AGENT_GUEST_H

#include <errno.h>
#include <pthread.h>

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Put first in every function that the program can call: errno is as it was on return. */
#define KEEP_ERRNO const int saved_errno __attribute__((cleanup(restore_errno), unused)) = errno

/*
 * Runs `reset` in the child of a fork. The child is a new process to Assay, so `reset` forgets
 * everything, locks included: no lock needs to be held across the fork.
 */
#define ON_FORK(reset)                                              \
    __attribute__((constructor)) static void register_##reset(void) \
    {                                                               \
        pthread_atfork(NULL, NULL, reset);                          \
    }

#endif

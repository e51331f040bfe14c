/* What a device must do to run the simulation. */
#ifndef SPIKES_BACKEND_H
#define SPIKES_BACKEND_H

#include "network.h"

#include <stdint.h>

/* The neurons that fired in one step, in ascending order, in the back end's host memory. */
struct fired {
    const uint32_t *neurons;
    uint32_t count;
};

struct step_result {
    struct fired fired;
    uint32_t contributions; /* how many edges carried a spike to its target */
};

/* Has either a function for each phase of a step, from `update` to `deliver`, or `collect`. */
struct backend {
    const char *name;

    /* Returns the state that the other functions take. The network must outlive it. */
    void *(*open)(const struct network *network, uint32_t seed);

    /* Advances every neuron by one step, and flags those that cross the threshold. */
    void (*update)(void *state);

    /* Makes some of the forced population fire, refractory or not. */
    void (*force)(void *state, uint32_t step);

    /* Queues the flagged neurons. The result is valid until the next call. */
    struct fired (*list)(void *state, uint32_t step);

    /* Hands the spikes that are due to their targets, and returns how many edges carried one. */
    uint32_t (*deliver)(void *state, uint32_t step);

    /*
     * Returns the result of a step from a device that runs ahead by itself. Call it for each of the
     * `steps` steps in order. The result is valid until the next call.
     */
    struct step_result (*collect)(void *state, uint32_t step, uint32_t steps);

    /* Waits for work that is still running. NULL where there never is any. */
    void (*finish)(void *state);

    void (*close)(void *state);
};

extern const struct backend cpu_backend;

#ifdef SPIKES_HAVE_CUDA
extern const struct backend cuda_backend;
extern const struct backend tuned_backend;

/* Starts the CUDA driver. Returns NULL if there is a device, or else why there is none. */
const char *cuda_start(void);
#endif

#endif

/*
 * The leaky integrate-and-fire neuron, compiled for both the CPU and the GPU.
 *
 *     dv/dt = (-52 mV - v + g) / 20 ms        dg/dt = -g / 5 ms
 *
 * Three things make the spikes equal bit for bit, however the work is scheduled: the build forbids
 * fused multiply-adds, input is summed in whole synapses, and random numbers keep no state.
 */
#ifndef SPIKES_MODEL_H
#define SPIKES_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define MODEL_FUNCTION static inline __host__ __device__
#else
#define MODEL_FUNCTION static inline
#endif

enum {
    STEPS_PER_MS = 10,
    REFRACTORY_STEPS = 22,
    DELAY_STEPS = 18,
    QUEUE_COUNT = DELAY_STEPS + 1,
    STEPS_PER_FORCED_SPIKE = 100, /* on average: 100 Hz */
};

#define REST_MV (-52.0f)
#define THRESHOLD_MV (-45.0f)
#define SYNAPSE_MV 0.275f

/* The exact solution over one step, written out so that no maths library can round it its way. */
#define V_DECAY 0.995012479193f    /* exp(-0.1 / 20) */
#define G_DECAY 0.980198673307f    /* exp(-0.1 / 5) */
#define G_INTO_V 0.00493793529531f /* (V_DECAY - G_DECAY) * 5 / (20 - 5) */

enum random_stream { RANDOM_FORCING = 1, RANDOM_DEGREE, RANDOM_SIGN, RANDOM_EDGE };

struct neuron {
    float v_mv;
    float g_mv;
    uint32_t refractory_steps;
};

/* SplitMix64's output number `index` for `seed`. */
MODEL_FUNCTION uint64_t splitmix(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

MODEL_FUNCTION uint64_t random_bits(uint32_t seed, enum random_stream stream, uint64_t index)
{
    return splitmix(splitmix(seed, stream), index);
}

/* The forced population is the first twentieth of the neurons, rounded up. */
MODEL_FUNCTION uint32_t forced_population(uint32_t neuron_count)
{
    return (neuron_count + 19) / 20;
}

MODEL_FUNCTION bool is_forced(uint32_t seed, uint32_t step, uint32_t neuron)
{
    const uint64_t index = (uint64_t)step << 32 | neuron;
    return random_bits(seed, RANDOM_FORCING, index) % STEPS_PER_FORCED_SPIKE == 0;
}

/* The queue in the ring that takes the spikes of this step. */
MODEL_FUNCTION uint32_t departing_queue(uint32_t step)
{
    return step % QUEUE_COUNT;
}

/* The queue that was filled DELAY_STEPS ago, whose spikes arrive at the end of this step. */
MODEL_FUNCTION uint32_t arriving_queue(uint32_t step)
{
    return (step + QUEUE_COUNT - DELAY_STEPS) % QUEUE_COUNT;
}

MODEL_FUNCTION struct neuron resting_neuron(void)
{
    const struct neuron neuron = {REST_MV, 0.0f, 0};
    return neuron;
}

MODEL_FUNCTION void neuron_fire(struct neuron *neuron)
{
    *neuron = resting_neuron();
    neuron->refractory_steps = REFRACTORY_STEPS;
}

/* Advances by one step, and returns whether the neuron fired. */
MODEL_FUNCTION bool neuron_update(struct neuron *neuron)
{
    if (neuron->refractory_steps > 0) {
        neuron->refractory_steps--;
        return false;
    }
    neuron->v_mv = REST_MV + ((neuron->v_mv - REST_MV) * V_DECAY + neuron->g_mv * G_INTO_V);
    neuron->g_mv *= G_DECAY;
    if (neuron->v_mv <= THRESHOLD_MV)
        return false;
    neuron_fire(neuron);
    return true;
}

/* Fires neuron `n` of the forced population if this step is its turn, and returns whether it is. */
MODEL_FUNCTION bool neuron_force(struct neuron *neuron, uint32_t seed, uint32_t step, uint32_t n)
{
    if (!is_forced(seed, step, n))
        return false;
    neuron_fire(neuron);
    return true;
}

/* Takes the sum of one step's input. A refractory neuron ignores it. */
MODEL_FUNCTION void neuron_receive(struct neuron *neuron, int32_t synapses)
{
    if (neuron->refractory_steps == 0)
        neuron->g_mv += (float)synapses * SYNAPSE_MV;
}

#endif

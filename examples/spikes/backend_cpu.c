/* The reference: plain loops on one core. Its spikes define what any other back end must give. */
#include "backend.h"
#include "model.h"
#include "support.h"

#include <stdlib.h>

struct queue {
    uint32_t *neurons;
    uint32_t count;
};

struct cpu {
    const struct network *network;
    uint32_t seed;
    struct neuron *neurons;
    bool *fired;
    int32_t *input_synapses;
    struct queue ring[QUEUE_COUNT];
};

static void *cpu_open(const struct network *network, uint32_t seed)
{
    const uint32_t count = network->neuron_count;
    struct cpu *cpu = allocate(1, sizeof *cpu);
    cpu->network = network;
    cpu->seed = seed;
    cpu->neurons = allocate(count, sizeof *cpu->neurons);
    cpu->fired = allocate(count, sizeof *cpu->fired);
    cpu->input_synapses = allocate(count, sizeof *cpu->input_synapses);
    for (int i = 0; i < QUEUE_COUNT; i++)
        cpu->ring[i].neurons = allocate(count, sizeof(uint32_t));
    for (uint32_t n = 0; n < count; n++)
        cpu->neurons[n] = resting_neuron();
    return cpu;
}

static void cpu_update(void *state)
{
    struct cpu *cpu = state;
    for (uint32_t n = 0; n < cpu->network->neuron_count; n++)
        cpu->fired[n] = neuron_update(&cpu->neurons[n]);
}

static void cpu_force(void *state, uint32_t step)
{
    struct cpu *cpu = state;
    for (uint32_t n = 0; n < forced_population(cpu->network->neuron_count); n++) {
        if (neuron_force(&cpu->neurons[n], cpu->seed, step, n))
            cpu->fired[n] = true;
    }
}

static struct fired cpu_list(void *state, uint32_t step)
{
    struct cpu *cpu = state;
    struct queue *queue = &cpu->ring[departing_queue(step)];
    queue->count = 0;
    for (uint32_t n = 0; n < cpu->network->neuron_count; n++) {
        if (cpu->fired[n])
            queue->neurons[queue->count++] = n;
    }
    return (struct fired){queue->neurons, queue->count};
}

/* Sums of integers don't depend on their order, so the reference needs no sort. */
static uint32_t cpu_deliver(void *state, uint32_t step)
{
    struct cpu *cpu = state;
    const struct network *network = cpu->network;
    const struct queue *queue = &cpu->ring[arriving_queue(step)];
    uint32_t contributions = 0;
    for (uint32_t spike = 0; spike < queue->count; spike++) {
        const uint32_t source = queue->neurons[spike];
        for (uint32_t i = network->first_edge[source]; i < network->first_edge[source + 1]; i++) {
            cpu->input_synapses[network->edges[i].target] += network->edges[i].synapses;
            contributions++;
        }
    }
    for (uint32_t n = 0; n < network->neuron_count; n++) {
        neuron_receive(&cpu->neurons[n], cpu->input_synapses[n]);
        cpu->input_synapses[n] = 0;
    }
    return contributions;
}

static void cpu_close(void *state)
{
    struct cpu *cpu = state;
    for (int i = 0; i < QUEUE_COUNT; i++)
        free(cpu->ring[i].neurons);
    free(cpu->input_synapses);
    free(cpu->fired);
    free(cpu->neurons);
    free(cpu);
}

const struct backend cpu_backend = {
    .name = "cpu",
    .open = cpu_open,
    .update = cpu_update,
    .force = cpu_force,
    .list = cpu_list,
    .deliver = cpu_deliver,
    .close = cpu_close,
};

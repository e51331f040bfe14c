/* The command line. */
#ifndef SPIKES_OPTIONS_H
#define SPIKES_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum device { DEVICE_BEST, DEVICE_CPU, DEVICE_CUDA };

struct options {
    enum device device;
    bool tuned;
    uint32_t steps;
    uint32_t seed;
    const char *edges_path; /* NULL to generate a network of the size below */
    uint32_t neuron_count;
    uint32_t edge_count;
};

/* Ends the program after --help or a mistake. */
struct options parse_options(int argc, char **argv);

#endif

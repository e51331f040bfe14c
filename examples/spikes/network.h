/* Who connects to whom: a network's edges, grouped by the neuron that they leave. */
#ifndef SPIKES_NETWORK_H
#define SPIKES_NETWORK_H

#include <stdint.h>

/* These keep every count and index, and one more, inside the `int` that CUB counts with. */
enum { MAX_NEURONS = 100000000, MAX_EDGES = 2000000000 };

struct edge {
    uint32_t target;
    int32_t synapses; /* negative ones inhibit */
};

/* Neuron n owns the edges from first_edge[n] up to, but not including, first_edge[n + 1]. */
struct network {
    uint32_t neuron_count;
    uint32_t edge_count;
    uint32_t *first_edge;
    struct edge *edges;
};

/* A random network, which is the same for a seed on every machine. */
struct network network_generate(uint32_t neuron_count, uint32_t edge_count, uint32_t seed);

/* Groups edges that come in any order. `sources[i]` is the neuron that `edges[i]` leaves. */
struct network network_from_edges(uint32_t neuron_count, uint32_t edge_count,
                                  const uint32_t *sources, const struct edge *edges);

void network_free(struct network *network);

#endif

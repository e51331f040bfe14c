/* Builds a network, from a seed or from loose edges. */
#include "network.h"

#include "model.h"
#include "support.h"

#include <err.h>
#include <stdlib.h>

/* Inhibition outweighs excitation, so activity spreads and then holds itself in check. */
enum { NEURONS_PER_INHIBITOR = 4, INHIBITION_GAIN = 4, MAX_EXCITATORY_SYNAPSES = 256 };

static struct network new_network(uint32_t neuron_count, uint32_t edge_count)
{
    return (struct network){
        .neuron_count = neuron_count,
        .edge_count = edge_count,
        .first_edge = allocate(neuron_count + 1, sizeof(uint32_t)),
        .edges = allocate(edge_count, sizeof(struct edge)),
    };
}

/* Input is summed in 32 bits. If all the synapses together fit, so does any part of them. */
static void require_exact_sums(const struct network *network)
{
    long long total = 0;
    for (uint32_t i = 0; i < network->edge_count; i++)
        total += llabs(network->edges[i].synapses);
    if (total > INT32_MAX)
        errx(EXIT_BAD_INPUT,
             "the network has %lld synapses, and at most %d can be summed exactly; "
             "use fewer or lighter edges",
             total, INT32_MAX);
}

/* From 1 to `most`, with many small values and a few large ones, as in real wiring. */
static uint32_t heavy_tailed(uint32_t bits, uint32_t most)
{
    return most / (1 + bits % most);
}

static uint32_t share_of_edges(uint32_t seed, uint32_t neuron)
{
    return heavy_tailed(random_bits(seed, RANDOM_DEGREE, neuron), 32);
}

/* Deals out exactly `edge_count` edges, in proportion to each neuron's share. */
static void deal_edges(struct network *network, uint32_t seed)
{
    uint64_t all_shares = 0;
    for (uint32_t neuron = 0; neuron < network->neuron_count; neuron++)
        all_shares += share_of_edges(seed, neuron);

    uint64_t shares = 0;
    for (uint32_t neuron = 0; neuron < network->neuron_count; neuron++) {
        shares += share_of_edges(seed, neuron);
        network->first_edge[neuron + 1] = shares * network->edge_count / all_shares;
    }
}

struct network network_generate(uint32_t neuron_count, uint32_t edge_count, uint32_t seed)
{
    struct network network = new_network(neuron_count, edge_count);
    deal_edges(&network, seed);
    for (uint32_t source = 0; source < neuron_count; source++) {
        const bool inhibits = random_bits(seed, RANDOM_SIGN, source) % NEURONS_PER_INHIBITOR == 0;
        const int32_t gain = inhibits ? -INHIBITION_GAIN : 1;
        for (uint32_t i = network.first_edge[source]; i < network.first_edge[source + 1]; i++) {
            const uint64_t bits = random_bits(seed, RANDOM_EDGE, i);
            network.edges[i] = (struct edge){
                .target = (uint32_t)(bits >> 32) % neuron_count,
                .synapses = gain * (int32_t)heavy_tailed(bits, MAX_EXCITATORY_SYNAPSES),
            };
        }
    }
    require_exact_sums(&network);
    return network;
}

struct network network_from_edges(uint32_t neuron_count, uint32_t edge_count,
                                  const uint32_t *sources, const struct edge *edges)
{
    /* A counting sort: find where each neuron's edges end, then fill backwards to their start. */
    struct network network = new_network(neuron_count, edge_count);
    for (uint32_t i = 0; i < edge_count; i++)
        network.first_edge[sources[i]]++;
    for (uint32_t neuron = 1; neuron <= neuron_count; neuron++)
        network.first_edge[neuron] += network.first_edge[neuron - 1];
    for (uint32_t i = edge_count; i-- > 0;)
        network.edges[--network.first_edge[sources[i]]] = edges[i];
    require_exact_sums(&network);
    return network;
}

void network_free(struct network *network)
{
    free(network->first_edge);
    free(network->edges);
}

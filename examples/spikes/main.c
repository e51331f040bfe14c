/* A deterministic simulator of spiking networks: a program with something for an audit to find. */
#include "backend.h"
#include "edge_list.h"
#include "model.h"
#include "options.h"
#include "simulate.h"
#include "support.h"

#include <assay/marks.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

static const struct backend *choose_backend(enum device device, bool tuned)
{
    if (device == DEVICE_CPU)
        return &cpu_backend;
#ifdef SPIKES_HAVE_CUDA
    const char *obstacle = cuda_start();
    if (!obstacle)
        return tuned ? &tuned_backend : &cuda_backend;
#else
    const char *obstacle = "this program was built without nvcc";
#endif
    if (tuned)
        errx(EXIT_UNAVAILABLE, "CUDA is unavailable: %s; --tuned needs it", obstacle);
    if (device == DEVICE_CUDA)
        errx(EXIT_UNAVAILABLE, "CUDA is unavailable: %s; use --device cpu", obstacle);
    warnx("running on the CPU, because CUDA is unavailable: %s", obstacle);
    return &cpu_backend;
}

static void print_summary(const struct options *options, const struct backend *backend,
                          const struct network *network, const struct outcome *outcome)
{
    printf("{\"device\": \"%s\", \"seed\": %" PRIu32, backend->name, options->seed);
    printf(", \"neurons\": %" PRIu32 ", \"forced_neurons\": %" PRIu32 ", \"edges\": %" PRIu32,
           network->neuron_count, forced_population(network->neuron_count), network->edge_count);
    printf(", \"steps\": %" PRIu32 ", \"simulated_seconds\": %.4f", options->steps,
           options->steps * 1e-3 / STEPS_PER_MS);
    printf(", \"spikes\": %" PRIu64 ", \"unforced_spikes\": %" PRIu64, outcome->spikes,
           outcome->unforced_spikes);
    printf(", \"contributions\": %" PRIu64 ", \"digest\": \"%016" PRIx64 "\"",
           outcome->contributions, outcome->digest);
    printf(", \"loop_seconds\": %.6f}\n", outcome->loop_seconds);
}

int main(int argc, char **argv)
{
    const struct options options = parse_options(argc, argv);

    assay_phase_begin("setup");
    const struct backend *backend = choose_backend(options.device, options.tuned);
    struct network network =
        options.edges_path
            ? edge_list_read(options.edges_path)
            : network_generate(options.neuron_count, options.edge_count, options.seed);
    void *state = backend->open(&network, options.seed);
    assay_phase_end();

    const struct outcome outcome = simulate(backend, state, network.neuron_count, options.steps);
    print_summary(&options, backend, &network, &outcome);

    backend->close(state);
    network_free(&network);
    return 0;
}

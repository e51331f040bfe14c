/* Parses and checks the command line. */
#include "options.h"

#include "model.h"
#include "network.h"
#include "support.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MS = 100000000 };

static const char usage[] =
    "Usage: assay-example-spikes [OPTION]...\n"
    "Simulate a network of spiking neurons, and print a line of JSON.\n"
    "\n"
    "  --ms TIME          milliseconds to simulate, in steps of 0.1 (default 100)\n"
    "  --seed N           seed of the forced spikes and the generated network (default 1)\n"
    "  --device cuda|cpu  where to run (default: cuda if there is a device)\n"
    "  --tuned            the same spikes from a CUDA graph, with no wait in a step\n"
    "  --edges FILE       read the network from a CSV file: pre, post, synapses\n"
    "  --neurons N        neurons in the generated network (default 165000)\n"
    "  --edge-count N     edges in the generated network (default 25000000)\n";

static const struct option table[] = {
    {"ms", required_argument, NULL, 't'},
    {"seed", required_argument, NULL, 's'},
    {"device", required_argument, NULL, 'd'},
    {"edges", required_argument, NULL, 'f'},
    {"neurons", required_argument, NULL, 'n'},
    {"edge-count", required_argument, NULL, 'e'},
    {"tuned", no_argument, NULL, 'u'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static uint32_t parse_number(const char *option, const char *text, uint32_t least, uint32_t most)
{
    char *end;
    const unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        errx(EXIT_BAD_INPUT, "%s needs a whole number from %" PRIu32 " to %" PRIu32 ", not '%s'",
             option, least, most, text);
    return value;
}

static uint32_t parse_steps(const char *milliseconds)
{
    char *end;
    const double exact = strtod(milliseconds, &end) * STEPS_PER_MS;
    const double steps = round(exact);
    const bool in_range = steps >= 1 && steps <= (double)MAX_MS * STEPS_PER_MS;
    if (*end || !in_range || fabs(exact - steps) > 1e-6)
        errx(EXIT_BAD_INPUT, "--ms needs a multiple of 0.1 from 0.1 to %d, not '%s'", MAX_MS,
             milliseconds);
    return steps;
}

static enum device parse_device(const char *name)
{
    if (strcmp(name, "cpu") == 0)
        return DEVICE_CPU;
    if (strcmp(name, "cuda") == 0)
        return DEVICE_CUDA;
    errx(EXIT_BAD_INPUT, "--device needs cuda or cpu, not '%s'", name);
}

struct options parse_options(int argc, char **argv)
{
    struct options options = {
        .steps = 100 * STEPS_PER_MS, .seed = 1, .neuron_count = 165000, .edge_count = 25000000};
    bool size_given = false;
    for (int key; (key = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        switch (key) {
        case 't':
            options.steps = parse_steps(optarg);
            break;
        case 's':
            options.seed = parse_number("--seed", optarg, 0, UINT32_MAX);
            break;
        case 'd':
            options.device = parse_device(optarg);
            break;
        case 'u':
            options.tuned = true;
            break;
        case 'f':
            options.edges_path = optarg;
            break;
        case 'n':
            options.neuron_count = parse_number("--neurons", optarg, 1, MAX_NEURONS);
            size_given = true;
            break;
        case 'e':
            options.edge_count = parse_number("--edge-count", optarg, 1, MAX_EDGES);
            size_given = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_BAD_INPUT, "see --help for the options");
        }
    }
    if (optind < argc)
        errx(EXIT_BAD_INPUT, "unexpected argument '%s'; an edge list goes after --edges",
             argv[optind]);
    if (options.edges_path && size_given)
        errx(EXIT_BAD_INPUT, "--edges sets the network's size; drop --neurons and --edge-count");
    if (options.tuned && options.device == DEVICE_CPU)
        errx(EXIT_BAD_INPUT, "--tuned runs only on CUDA; drop it or --device cpu");
    return options;
}

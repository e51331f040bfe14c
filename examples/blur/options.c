/* Parses and checks the command line. */
#include "options.h"

#include "status.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIZE = 16384 };

static const char usage[] =
    "Usage: assay-example-blur [OPTION]...\n"
    "Blur a generated image with OpenCL, on a GPU if there is one, and print a line of JSON.\n"
    "\n"
    "  --size N       width and height in pixels (default 512)\n"
    "  --frames N     how many times to blur the image (default 200)\n"
    "  --seed N       seed of the image (default 1)\n"
    "  --tuned        the same image sooner: a separable kernel, and no copies between frames\n"
    "  --output FILE  save the last frame as a NumPy array (.npy)\n"
    "  --check        compare the result with a plain CPU reference; exit 1 if it differs\n";

static uint32_t parse_number(const char *option, const char *text, uint32_t least, uint32_t most)
{
    char *end;
    const unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        errx(EXIT_USAGE, "%s needs a whole number from %" PRIu32 " to %" PRIu32 ", not '%s'",
             option, least, most, text);
    return value;
}

struct options parse_options(int argc, char **argv)
{
    static const struct option table[] = {
        {"size", required_argument, NULL, 'n'}, {"frames", required_argument, NULL, 'f'},
        {"seed", required_argument, NULL, 's'}, {"check", no_argument, NULL, 'c'},
        {"tuned", no_argument, NULL, 't'},      {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    struct options options = {.size = 512, .frames = 200, .seed = 1};
    for (int key; (key = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        switch (key) {
        case 'n':
            options.size = parse_number("--size", optarg, 1, MAX_SIZE);
            break;
        case 'f':
            options.frames = parse_number("--frames", optarg, 1, INT32_MAX);
            break;
        case 's':
            options.seed = parse_number("--seed", optarg, 0, UINT32_MAX);
            break;
        case 'c':
            options.check = true;
            break;
        case 't':
            options.tuned = true;
            break;
        case 'o':
            options.output_path = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_USAGE, "see --help for the options");
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    return options;
}

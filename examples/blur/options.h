/* The command line. */
#ifndef BLUR_OPTIONS_H
#define BLUR_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

struct options {
    int size;
    int frames;
    uint32_t seed;
    bool check;
    bool tuned;
    const char *output_path; /* NULL to save nothing */
};

/* Ends the program after --help or a mistake. */
struct options parse_options(int argc, char **argv);

#endif
